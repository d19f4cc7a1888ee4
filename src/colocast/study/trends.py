"""The `[trends]` table of a study: reading its periods, outcomes and groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import field_validator

from colocast.analysis.trends import SHARE, Measure, describe_trends
from colocast.data.cohort import Cohort
from colocast.data.groupings import NO_GROUP, Grouping, read_subgroups
from colocast.data.incomplete_follow_up import get_timed_outcome
from colocast.data.outcomes import Outcome
from colocast.data.problems import Findings, count, list_values, suggest
from colocast.data.questions import Task
from colocast.data.schema import UNKNOWN_LEVEL, Column, Schema
from colocast.data.settings import OneOrMore, Settings
from colocast.data.small_groups import merge_small_groups
from colocast.data.spelling import YES_OR_NO, header_key, value_key
from colocast.data.table import Table
from colocast.data.values.dates import day_number, holds_dates, read_dates
from colocast.data.values.missing_codes import refuse_suspect_codes
from colocast.data.values.numbers import read_numbers, refuse_unreadable
from colocast.data.values.predictors import read_predictor
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats

MOST_PERIODS, MOST_GROUPS = 60, 7
# A stray period has great leverage on the test: 1970 or 99 among years, or 201501 after 201412.
_WIDEST_GAP, _NOTABLE_GAP = 25, 5
# So few whole numbers are more likely codes, such as 1 and 2, or 0, 1 and 9, than amounts.
_MOST_CODES = 5
_NOTABLE_MISSING, _NOTABLE_EXPECTED = 0.1, 10
_EPOCH = pd.Timestamp("1970-01-01").date()


class Trends(Settings):
    """The `[trends]` table. Without `outcomes`, it is about the predicted event."""

    time: str
    outcomes: OneOrMore[str] = ()
    by: str | None = None
    true_zeros: OneOrMore[str] = ()

    @field_validator("outcomes")
    @classmethod
    def _each_once(cls, outcomes: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(map(header_key, outcomes))) < len(outcomes):
            raise ValueError("The same outcome is listed twice. Remove one.")
        return outcomes


def read_periods(table: Table, name: str, schema: Schema, findings: Findings) -> Grouping:
    """Each patient's period. The labels are whole numbers in order; dates give calendar years."""
    values = _period_numbers(table, name, schema.column(name))
    known = ~np.isnan(values)
    distinct = np.unique(values[known])
    labels = tuple(str(int(period)) for period in distinct)
    where = f"{table.owner(name).name}, column '{name}'"
    if len(labels) < 2:
        found = f"only one period, {labels[0]}" if labels else "no values"
        raise InputError(
            f"{where} has {found}, and a change over time needs two or more. Name a column of "
            "years, dates or period numbers; within one year, number the months or quarters."
        )
    if len(labels) > MOST_PERIODS:
        raise InputError(
            f"{where} has {len(labels):,} different periods, and the most is {MOST_PERIODS}. Name "
            "a column of years or dates, or number longer periods in a new column."
        )
    gaps = np.diff(distinct)
    widest = int(gaps.argmax())
    jump = f"the periods jump from {labels[widest]} to {labels[widest + 1]}"
    if gaps[widest] > _WIDEST_GAP:
        table.refuse(
            name,
            min(values <= distinct[widest], values > distinct[widest], key=np.count_nonzero),
            jump,
            f"Correct these cells, or list a code for a missing value as `missing` under "
            f"[columns.{name}]. Write years in full, and number other periods 1, 2, 3 and so on.",
        )
    if gaps[widest] > _NOTABLE_GAP * gaps.min():
        findings.notices.append(f"In column '{name}', {jump}. Check that this is not a slip.")
    if undated := int(np.sum(~known)):
        findings.notices.append(
            f"Column '{name}' is empty for {count(undated, 'patient')}, whom the results by period "
            "leave out."
        )
    return Grouping(np.where(known, np.searchsorted(distinct, values), NO_GROUP), labels)


def read_trends(
    trends: Trends,
    table: Table,
    cohort: Cohort,
    task: Task,
    findings: Findings,
    is_held_out: Bools | None = None,
) -> dict[str, pd.DataFrame]:
    """The tables `trends` and `trend_tests`; or none, if `findings` has been told why not."""
    periods = groups = None
    with findings.collecting():
        periods = read_periods(table, trends.time, cohort.schema, findings)
    with findings.collecting():
        groups = _read_groups(table, trends.by, cohort.schema, findings) if trends.by else None
    names, measures = trends.outcomes or (task.event,), []
    for name in names:
        with findings.collecting():
            if measure := _read_measure(table, name, cohort, task, findings):
                measures.append(measure)
    if periods is None or (trends.by and groups is None) or len(measures) < len(names):
        return {}
    tables = describe_trends(measures, trends.time, periods, trends.by or "", groups, is_held_out)
    overall = tables["trends"][tables["trends"]["by"] == ""]
    for name in names:
        has_true_zeros = header_key(name) in map(header_key, trends.true_zeros)
        _review(name, overall[overall["outcome"] == name], has_true_zeros, findings)
    return tables


def _period_numbers(table: Table, name: str, spec: Column) -> Floats:
    if holds_dates(table[name], spec):
        days = read_dates(table, name, spec) - day_number(_EPOCH)
        dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
        years = dates.astype("datetime64[Y]").astype(np.int64) + _EPOCH.year
        return np.where(np.isnan(days), np.nan, years)
    numbers = read_numbers(table, name, spec)
    refuse_unreadable(table, name, numbers, " A period is a year, a whole number or a date.")
    table.refuse(
        name,
        numbers.bounded | (numbers.values % 1 > 0),
        "not a whole number, so not one period",
        "Give each patient a year or a date, or number the periods 1, 2, 3 and so on.",
    )
    lowest, highest = spec.range or (-np.inf, np.inf)
    table.refuse(
        name,
        (numbers.values < lowest) | (numbers.values > highest),
        f"outside the valid range of {lowest:g} to {highest:g}",
        f"Correct these cells, or `range` under [columns.{name}].",
    )
    return numbers.values


def _read_groups(table: Table, name: str, schema: Schema, findings: Findings) -> Grouping:
    groups = read_subgroups(table, name, schema)
    if not 1 <= (found := len(groups.members())) <= MOST_GROUPS:
        raise InputError(
            f"{table.owner(name).name}, column '{name}' has {count(found, 'group')}, and trends "
            f"can be drawn for 1 to {MOST_GROUPS}. Merge some under [columns.{name}.recode], or "
            "change `by` under [trends]."
        )
    groups = merge_small_groups(groups)
    if without := int(np.sum(groups.codes == NO_GROUP)):
        findings.notices.append(
            f"Column '{name}' is empty for {count(without, 'patient')}, who count in the overall "
            "trends but in no group's."
        )
    return groups


def _read_measure(
    table: Table, name: str, cohort: Cohort, task: Task, findings: Findings
) -> Measure | None:
    """None if the events could not be read, which has been reported already."""
    schema = cohort.schema
    event = _event_named(name, schema)
    if event is None:
        if name not in table:
            headers = [header for own in (table, *table.joined) for header in own.headers if header]
            raise InputError(
                f"trends.outcomes: '{name}' is neither an event nor a column of {table.name}. "
                f"{suggest(name, [*headers, *schema.events])}"
            )
        is_predictor = header_key(name) in map(header_key, cohort.values)
        return replace(
            _read_column(table, name, schema, findings), has_published_total=is_predictor
        )
    if cohort.events.keys() != schema.events.keys():
        return None
    asked = task if event == task.event else Task.model_validate({"event": event})
    asked = asked.model_copy(update={"max_gap": task.max_gap})
    cause = Outcome.of(cohort, asked).cause
    declared = schema.events[event]
    label = schema.label(event) + (f" within {declared.within.words}" if declared.within else "")
    measure = Measure(name, label, np.where(cause < 0, np.nan, cause), f"the event '{event}'")
    if declared.within is None:
        return measure
    follow_up = get_timed_outcome(cohort, asked, declared.within)
    return replace(measure, follow_up=follow_up, within_days=declared.within.days)


def _event_named(name: str, schema: Schema) -> str | None:
    """The yes/no event with this name or status column. What depends on follow-up is refused."""
    key, events = header_key(name), schema.events
    named = [name] if name in events else [each for each in events if header_key(each) == key]
    recorded = [
        each
        for each, event in events.items()
        if key in {header_key(column) for column in (event.time, event.status) if column}
    ]
    if len(named) == 1 and events[named[0]].is_yes_no:
        return named[0]
    if not (related := named or recorded):
        return None
    if len(related) == 1 and not events[related[0]].time:
        return related[0]
    if usable := [each for each in related if events[each].is_yes_no]:
        raise InputError(
            f"trends.outcomes: '{name}' is a column that {list_values(usable)} is read from. Name "
            "the event itself, so that its codes and its time limit apply."
        )
    raise InputError(
        f"trends.outcomes: '{name}' depends on how long patients were followed, which is less in "
        f"later periods, so its trend would mislead. Declare an event like '{related[0]}' with a "
        'time limit, such as `within = "30d"`, and list that as `outcomes` under [trends].'
    )


def _read_column(table: Table, name: str, schema: Schema, findings: Findings) -> Measure:
    spec, where = schema.column(name), f"{table.owner(name).name}, column '{name}'"
    label = spec.label or name.replace("_", " ")
    as_yes_no = (
        f'say which value means yes under [columns.{name}], such as `recode = {{ "2" = "yes", '
        '"1" = "no" }`, and list any code for a missing value as `missing`'
    )
    values, found = read_predictor(table, name, spec, findings)
    distinct = np.unique(values[~np.isnan(values)])
    if not len(distinct):
        raise InputError(f"{where} is empty. Fill it in, or remove it from [trends].")
    if not found.levels and set(distinct) <= {0, 1}:
        # Read again, since a file's value labels decide which of the two means yes.
        as_category = spec.model_copy(update={"type": "category", "range": None})
        values, found = read_predictor(table, name, as_category, findings)
    if not found.levels:
        refuse_suspect_codes(table, name, values, spec)
        if not (spec.type or spec.range or len(distinct) > _MOST_CODES or np.any(distinct % 1)):
            raise InputError(
                f"{where} holds only {list_values(f'{each:g}' for each in distinct)}, which may be "
                f'codes. For a share, {as_yes_no}. For a median, set `type = "number"` there.'
            )
        return Measure(name, label, values)
    levels = [level for level in found.levels if value_key(level) != UNKNOWN_LEVEL]
    answers = {level: YES_OR_NO.get(value_key(level)) for level in levels}
    if None in answers.values():
        raise InputError(
            f"{where} holds {list_values(levels, 8)}, which is neither yes/no nor a number. To "
            f"follow it over time, {as_yes_no}."
        )
    meanings = [{"yes": 1, "no": 0}.get(answers.get(level) or "", np.nan) for level in found.levels]
    values = np.array([*meanings, np.nan])[np.nan_to_num(values, nan=-1).astype(int)]
    if np.isnan(values).any() and not np.any(values == 0):
        raise InputError(
            f'{where} holds only "yes" and missing values, so every share would be 100%. If an '
            f'empty cell means "no", say so under [columns.{name}]: `recode = {{ "" = "no" }}`.'
        )
    yes = next((level for level in levels if answers[level] == "yes"), "yes")
    return Measure(name, label, values, f"'{yes}' in column '{name}'")


def _review(name: str, rows: pd.DataFrame, has_true_zeros: bool, findings: Findings) -> None:
    """Point out what could make a change in recording pass for a change in the outcome."""
    if len(rows) < 2:
        findings.notices.append(
            f"'{name}' is recorded in {count(len(rows), 'period')}, so it has no trend."
        )
        return
    # The other rows are suppressed, or allow for their censored patients.
    rows = rows[rows["note"] == ""].astype({"patients": int, "missing": int})
    patchy = rows["missing"] > _NOTABLE_MISSING * (rows["patients"] + rows["missing"])
    if patchy.any():
        findings.notices.append(
            f"'{name}' is not known for over {_NOTABLE_MISSING:.0%} of patients in "
            f"{_listed(rows[patchy])}. They are left out, which biases the trend if they differ "
            "from the rest."
        )
    some = rows[(rows["kind"] == SHARE) & (rows["estimate"] > 0)]
    if len(some) and not has_true_zeros:
        expected = rows["patients"] * np.average(some["estimate"], weights=some["patients"])
        if (none := (rows["estimate"] == 0) & (expected >= _NOTABLE_EXPECTED)).any():
            findings.problems.append(
                f"Nobody has '{name}' in {_listed(rows[none])}, though many do at other times. If "
                "it was not recorded then, leave those cells empty. If the zeros are real, list "
                f"'{name}' as `true_zeros` under [trends]."
            )


def _listed(rows: pd.DataFrame) -> str:
    return ", ".join(map(str, rows["period"]))
