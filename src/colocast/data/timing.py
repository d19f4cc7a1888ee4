"""Predictors that become known during follow-up: `known_from`."""

import numpy as np

from colocast.data.problems import Findings, list_values
from colocast.data.schema import Column, Schema
from colocast.data.spelling import YES_OR_NO, header_key, value_key
from colocast.data.table import Table
from colocast.data.unknown_cells import validate_known_cells
from colocast.data.values.predictors import read_predictor
from colocast.data.values.status import read_status
from colocast.data.values.times import TimeReader
from colocast.errors import InputError
from colocast.numerics.arrays import Floats


def read_timed_predictor(
    table: Table, name: str, schema: Schema, times: TimeReader, findings: Findings
) -> tuple[Floats, Column, Floats]:
    """The values, the column as found, and the day on which each value becomes known."""
    spec = schema.column(name)
    if spec.known_after is not None:
        values, column = read_predictor(table, name, spec, findings)
        return values, column, np.full(len(table), spec.known_after.days)
    when = str(spec.known_from)
    days = times.days(when)
    event = schema.events.get(name)
    if event and header_key(event.time) == header_key(when):
        if not event.status:
            validate_known_cells(table, schema, when, name)
        had = read_status(table, schema, name, findings) if event.status else ~np.isnan(days)
        values = had.astype(float)
        column = spec.model_copy(
            update={"type": "category", "levels": ("no", "yes"), "before": "no"}
        )
    else:
        values, column = read_predictor(table, name, spec, findings)
        column = _with_earlier_value(name, column, schema)
    table.refuse(
        (when, name) if name in table else when,
        np.isnan(days) & ~np.isnan(values) & (values != earlier_value(column)),
        f"a value of '{name}' without the time from which it was known",
        "Fill in the time, or empty the value.",
    )
    return values, column, np.nan_to_num(days, nan=np.inf)


def earlier_value(column: Column) -> float:
    """`before` as the cohort holds values, or NaN if the column has none."""
    if column.before is None:
        return np.nan
    if column.levels:
        return [value_key(level) for level in column.levels].index(value_key(column.before))
    return float(column.before)


def _with_earlier_value(name: str, column: Column, schema: Schema) -> Column:
    """A yes/no column is "no" until its date. Any other needs to be told, or is just unknown."""
    before = column.before
    answers = {YES_OR_NO.get(value_key(level)): level for level in column.levels}
    if before is None and answers.keys() == {"yes", "no"}:
        before = answers["no"]
    column = column.model_copy(update={"before": before})
    if before is None and schema.is_outcome_column(str(column.known_from)):
        raise InputError(
            f"'{name}' is known from '{column.known_from}'. Say what it is until then, as `before` "
            f"under [columns.{name}]."
        )
    try:
        earlier_value(column)
    except ValueError:
        expected = f"one of {list_values(column.levels)}" if column.levels else "a number"
        raise InputError(f"`before` under [columns.{name}] must be {expected}.") from None
    return column
