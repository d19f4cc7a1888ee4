"""Who the patients were: the flow diagram, Table 1 and crude associations."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from colocast.analysis.markers import EXCLUDED, INCLUDED
from colocast.analysis.table_one import SUPPRESSED_TEST
from colocast.data.durations import DAYS_IN
from colocast.numerics.suppression import is_small
from colocast.report import plots
from colocast.report.contents import Contents
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.formats import (
    fixed,
    join,
    number,
    p_value,
    ratio,
    sentence_case,
    with_interval,
)
from colocast.report.plots.forests import MOST_ROWS
from colocast.report.ratios import measure_words
from colocast.report.suppression import MERGED_GROUPS, SUPPRESSED_MARK, format_count, format_note
from colocast.report.tables import with_counts, without_repeats
from colocast.report.terms import SAMPLES

_OF_WHOLE_GROUP = "*"
_TESTS = {
    "chi_squared": ("ᵃ", "chi-squared test"),
    "fisher": ("ᵇ", "Fisher’s exact test"),
    "wilcoxon": ("ᶜ", "Wilcoxon rank-sum test"),
    "kruskal_wallis": ("ᵈ", "Kruskal-Wallis test"),
}


def write(contents: Contents) -> Iterator[Block]:
    for sample in contents.description.sizes:
        yield Paragraph(_account(contents, sample))
    has_rules = any(len(steps) > 1 for steps in contents.flows.values())
    yield Chart(
        "flow",
        "Flow of the patients."
        + " The rules were applied in this order, so each patient is counted once." * has_rules
        + " Only each patient’s first event is counted." * (len(contents.causes) > 1),
        [partial(plots.flow, contents, sample=sample) for sample in contents.flows],
        across=1,
        height=0.145,
        by_row=True,
    )
    several = len(contents.description.sizes) > 1
    who = f"The {SAMPLES[contents.sample]}" if several else "The patients"
    table = contents.rows("cohort")
    # A merged group's label joins those of its parts.
    outcomes = {
        group: " or ".join(contents.causes.get(part, part) for part in group.split(" or "))
        for group in table["group"].unique()
    }
    by_outcome = _table_one(contents, table, "cohort", f"{who}, by outcome", outcomes)
    event_counts = list(contents.description.get_event_counts(contents.sample).values())
    no_event_count = contents.description.sizes[contents.sample] - sum(event_counts)
    if is_small([*event_counts, no_event_count]).any():
        by_outcome.footnotes.append(MERGED_GROUPS)
    if contents.task.timed:
        by_outcome.footnotes.append("These tests ignore how long each patient was followed.")
    yield by_outcome
    yield _table_one(
        contents, contents.rows("cohorts"), "cohorts", "The patients, by cohort", SAMPLES
    )
    yield Details("Included and excluded patients", list(_entry(contents)))
    yield Details("Each predictor on its own", list(_univariable(contents)))


def _account(contents: Contents, sample: str) -> str:
    description = contents.description
    size, total = description.sizes[sample], contents.flows[contents.sample][0].remaining
    if len(description.sizes) > 1:
        start = f"The {SAMPLES[sample]} had {size:,} patients."
    elif size == total:
        start = f"All {size:,} patients in the table were analysed."
    else:
        start = f"Of {total:,} patients in the table, {size:,} were analysed."
    if not (events := description.get_event_counts(sample)):
        return f"{start} They are too few for their outcomes to be shown."
    if not contents.task.timed:
        outcome = contents.outcome_words(contents.task.window)
        return f"{start} The outcome, {outcome}, occurred in {events[contents.task.event]:,}."
    fates = join(f"{contents.causes[cause]} in {n:,}" for cause, n in events.items())
    days = description.median_follow_up_days[sample]
    follow_up = "not reached"
    if math.isfinite(days):
        years = days / DAYS_IN["years"]
        follow_up = f"{fixed(years, 1)} years" if years >= 1 else f"{days:.0f} days"
    return (
        f"{start} Over all follow-up, the first event was {fates}. "
        f"Median follow-up was {follow_up} (reverse Kaplan-Meier)."
    )


def _entry(contents: Contents) -> Iterator[Block]:
    for sample in contents.flows:
        if len(table := contents.rows("entry", sample=sample)):
            source = ", in the external table" * (sample == "external")
            caption = f"Patients who had the measurements asked for, and those who did not{source}"
            yield _table_one(
                contents, table, "entry", caption, {INCLUDED: INCLUDED, EXCLUDED: EXCLUDED}
            )


def _table_one(
    contents: Contents, table: pd.DataFrame, name: str, caption: str, titles: dict[str, str]
) -> TextTable:
    sizes = dict(zip(table["group"], table["group_size"], strict=True))
    groups = [group for group in titles if group in sizes]
    lines: dict[str, dict[str, dict[str, Any]]] = {}
    for row in table.to_dict("records"):
        lines.setdefault(row["predictor"], {}).setdefault(row["level"], {})[row["group"]] = row
    rows = []
    for predictor, levels in lines.items():
        first, unit = next(iter(levels.values())), contents.schema.column(predictor).unit or ""
        label, tested = contents.predictor_label(predictor), first[groups[0]]
        p = p_value(tested["p"]) + _TESTS.get(tested["test"], ("", ""))[0]
        p = SUPPRESSED_MARK if tested["test"] == SUPPRESSED_TEST else p
        for level, own in levels.items():
            rows.append([label, level or unit, *(_describe(own[group]) for group in groups), p])
            label = p = ""
        missing = [format_count(first[group]["missing"]) for group in groups]
        if set(missing) != {"0"}:
            rows.append(["", "missing", *missing, ""])
    header = [f"{sentence_case(titles[group])} (n\xa0=\xa0{sizes[group]:,})" for group in groups]
    used = [
        f"{mark} {words}" for test, (mark, words) in _TESTS.items() if test in set(table["test"])
    ]
    note = "Patients (% of those with a value), or median (quartiles). "
    note += f"{'; '.join(used)}." * bool(used)
    notes = [note]
    if any(cell.endswith(f"%{_OF_WHOLE_GROUP})") for row in rows for cell in row):
        notes.append(f"{_OF_WHOLE_GROUP} Of the whole group, including those with no value.")
    return TextTable(caption, ["Predictor", "", *header, "p"], rows, 2, notes, name)


def _describe(row: dict[str, Any]) -> str:
    if row["level"]:
        if pd.isna(row["patients"]):
            return SUPPRESSED_MARK
        if pd.isna(row["percent"]):
            percent = 100 * row["patients"] / row["group_size"]
            return f"{row['patients']:,} ({percent:.0f}%{_OF_WHOLE_GROUP})"
        return f"{row['patients']:,} ({row['percent']:.0f}%)"
    if pd.isna(row["patients"]) and pd.isna(row["median"]):
        return SUPPRESSED_MARK
    quartiles = {"estimate": row["median"], "lower": row["q1"], "upper": row["q3"]}
    return with_interval(quartiles, number)


def _univariable(contents: Contents) -> Iterator[Block]:
    for event in contents.events:
        table = contents.rows("univariable", event=event)
        if table.empty:
            continue
        kind = f"{'cause-specific ' * (len(contents.causes) > 1)}{measure_words(table, 's')}"
        caption = f"Univariable {kind} for {contents.causes[event]}"
        if event == contents.task.event and table["estimate"].notna().any():
            cut = f" The first {MOST_ROWS} rows are shown." * (len(table) > MOST_ROWS)
            panels = [partial(plots.univariable, contents)]
            words = f"{caption}, with 95% confidence intervals.{cut}"
            yield Chart("univariable", words, panels, height=0.27, by_row=True)
        rows = [
            [contents.predictor_label(row["predictor"]), row["contrast"], row["counts"]]
            + (
                [format_note(row["note"])]
                if row["note"]
                else [with_interval(row, ratio), p_value(row["p"])]
            )
            for row in with_counts(table).to_dict("records")
        ]
        header = ["Predictor", "", "Events", sentence_case(measure_words(table)), "p"]
        curve = "" if contents.task.timed else ", unless a model has a spline of it"
        note = (
            f"Unadjusted{', over all follow-up' * contents.task.timed}, in the patients who have a "
            f"value. A number is taken as a straight line{curve}. Wald tests."
        )
        yield TextTable(caption, header, without_repeats(rows, 1), 2, [note], "univariable")
