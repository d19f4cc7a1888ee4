"""Inclusion and exclusion rules, and the count of patients that each one removes."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from colocast.data.problems import Findings, list_values
from colocast.data.schema import Column, Schema
from colocast.data.settings import Code, OneOrMore, Settings
from colocast.data.spelling import header_key, value_key
from colocast.data.table import Table
from colocast.data.values.bounds import ABOVE, BELOW, EXACT
from colocast.data.values.categories import match_codes
from colocast.data.values.cells import Cells
from colocast.data.values.dates import SERIAL_RANGE, day_number, holds_dates, read_dates
from colocast.data.values.missing_codes import refuse_suspect_codes, suspect_codes
from colocast.data.values.numbers import Numbers, read_numbers, refuse_unreadable
from colocast.errors import InputError
from colocast.numerics.arrays import Bools

Limit = float | datetime.date | None


class Rule(Settings):
    """An `[[include]]` or `[[exclude]]` table: a condition on one column."""

    column: str
    values: OneOrMore[Code] = ()
    min: Limit = None
    max: Limit = None
    missing: bool | None = None
    reason: str | None = None

    @model_validator(mode="after")
    def _needs_one_condition(self) -> Self:
        limits = [limit for limit in (self.min, self.max) if limit is not None]
        if bool(self.values) + bool(limits) + (self.missing is not None) != 1:
            raise ValueError("A rule needs one of: `values`; `min` or `max`; `missing`.")
        if len({type(limit) for limit in limits}) > 1:
            raise ValueError("`min` and `max` must both be numbers, or both be dates.")
        return self

    def describe(self, schema: Schema, negated: bool) -> str:
        """The condition in words, or its opposite."""
        low, high = (f"{end:g}" if isinstance(end, float) else end for end in (self.min, self.max))
        if self.missing is not None:
            words, negated = "missing", negated == self.missing
        elif self.values:
            words = " or ".join(self.values)
        elif low is None or high is None:
            within, beyond = ("at most", "above") if low is None else ("at least", "below")
            words, negated = (
                f"{beyond if negated else within} {high if low is None else low}",
                False,
            )
        else:
            words = f"from {low} to {high}"
        return f"{schema.label(self.column)} {'not ' * negated}{words}"


@dataclass(frozen=True)
class Step:
    """One box of the flow diagram."""

    reason: str
    excluded: int
    remaining: int


def select_patients(
    table: Table,
    schema: Schema,
    include: Sequence[Rule],
    exclude: Sequence[Rule],
    findings: Findings,
) -> tuple[Table, list[Step]]:
    """Apply the rules in order, inclusions first. Nothing else is read from a row that has gone."""
    steps = [Step(f"Patients in {table.name}", 0, len(table))]
    for rule, keeps in [*((rule, True) for rule in include), *((rule, False) for rule in exclude)]:
        with findings.collecting():
            matches, unknown = _evaluate(table, rule, schema, findings)
            kept = matches if keeps else ~matches
            reason = rule.reason or rule.describe(schema, negated=keeps)
            if not kept.any():
                raise InputError(
                    f"No patient of {table.name} is left after the rule on '{rule.column}' "
                    f"({reason}). Correct it under [[{'include' if keeps else 'exclude'}]]."
                )
            n_unknown = int(np.sum(unknown & ~kept))
            steps.append(Step(reason, int(np.sum(~kept)) - n_unknown, int(kept.sum()) + n_unknown))
            if n_unknown:
                steps.append(
                    Step(f"{schema.label(rule.column)} missing", n_unknown, int(kept.sum()))
                )
            table = table.take(kept)
    return table, steps


def _evaluate(table: Table, rule: Rule, schema: Schema, findings: Findings) -> tuple[Bools, Bools]:
    """Who meets the condition, and for whom a missing value leaves that unknown."""
    name, spec = rule.column, schema.column(rule.column)
    if rule.missing is None and schema.is_outcome_column(name):
        findings.notices.append(
            f"Patients were selected by '{name}', which is not known until follow-up is over. The "
            "risks may not hold for new patients; a later landmark avoids this."
        )
    if rule.min is None and rule.max is None:
        cells = Cells.read(table, name, spec, rule.values)
        if rule.missing is not None:
            return cells.rows(cells.filled != rule.missing), np.zeros(len(table), dtype=bool)
        unused = [v for v in rule.values if not match_codes(cells, {value_key(v)}).any()]
        if unused and header_key(name) != header_key(schema.id or ""):
            findings.notices.append(
                f"A rule lists {list_values(unused)}, which nobody has in column '{name}'. It "
                f"holds {cells.quote(cells.filled)}."
            )
        matches = match_codes(cells, set(map(value_key, rule.values)))
        return cells.rows(matches), cells.rows(~cells.filled)
    return within_limits(table, rule, spec)


def within_limits(table: Table, rule: Rule, spec: Column) -> tuple[Bools, Bools]:
    """Who lies within the rule's limits, and who has no value."""
    limits = (-np.inf if rule.min is None else rule.min, np.inf if rule.max is None else rule.max)
    low, high = (day_number(end) if isinstance(end, datetime.date) else end for end in limits)
    if any(isinstance(limit, datetime.date) for limit in limits):
        days = read_dates(table, rule.column, spec)
        return (low <= days) & (days <= high), np.isnan(days)
    are_serials = any(
        isinstance(end, float) and end > SERIAL_RANGE[0] for end in (rule.min, rule.max)
    )
    if holds_dates(table[rule.column], spec) and not are_serials:
        raise InputError(
            f"{table.where(rule.column)} holds dates. Give its limit as a date, "
            "without quotation marks, such as 2005-01-01."
        )
    numbers = read_numbers(table, rule.column, spec, allow_unit=True)
    refuse_unreadable(table, rule.column, numbers)
    is_within = _compare_with_limits(table, rule.column, numbers, low, high)
    # A rule may single out the codes for a missing value, but must not mix them with real values.
    is_code = np.isin(numbers.values, suspect_codes(table, rule.column, numbers.values))
    if (is_within & is_code).any() and (is_within & ~is_code).any():
        refuse_suspect_codes(table, rule.column, numbers.values, spec)
    return is_within, np.isnan(numbers.values)


def _compare_with_limits(
    table: Table, name: str, numbers: Numbers, low: float, high: float
) -> Bools:
    """Return who lies from `low` to `high`. A cell such as `<5` stands for all that it allows."""
    values, relations = numbers.values, numbers.relations
    floor = -np.inf if (values < 0).any() else 0.0
    lowest = np.where(relations == ABOVE, np.nextafter(values, np.inf), values)
    highest = np.where(relations == BELOW, np.nextafter(values, -np.inf), values)
    lowest = np.where(relations < EXACT, np.minimum(floor, highest), lowest)
    highest = np.where(relations > EXACT, np.inf, highest)
    is_within = (low <= lowest) & (highest <= high)
    table.refuse(
        name,
        ~is_within & (highest >= low) & (lowest <= high),
        "a bound, written with <, > or +, that may lie on either side of the rule's limit",
        f"Change the limit, or `recode` these cells to numbers under [columns.{name}].",
    )
    return np.asarray(is_within)
