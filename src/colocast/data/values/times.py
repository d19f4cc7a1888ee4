"""Reading time columns, whether durations or dates, as days since time zero."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np

from colocast.data.durations import DAYS_IN, Duration, TimeUnit, snap
from colocast.data.problems import Findings
from colocast.data.schema import Schema
from colocast.data.table import Table
from colocast.data.values.cells import Cells
from colocast.data.values.date_checks import validate_not_partial_dates
from colocast.data.values.dates import SERIAL_RANGE, holds_dates, read_dates
from colocast.data.values.missing_codes import refuse_suspect_codes
from colocast.data.values.numbers import read_numbers, refuse_unreadable
from colocast.data.values.units import DAYS_PER_UNIT, find_time_unit, normalize_unit
from colocast.errors import InputError
from colocast.numerics.arrays import Floats

_LONGEST_YEARS = 100
_SAMPLE_ROWS = 20
_ENDS_IN_A_UNIT = re.compile(r"(?i)^\s*[-−]?[\d.]+ ?(d|days?|m|months?|y|years?)\s*$")


class TimeReader:
    """Reads each time column of one table once, and records the times that cannot be."""

    def __init__(
        self,
        table: Table,
        schema: Schema,
        findings: Findings,
        origin: Callable[[], Floats] | None = None,
    ) -> None:
        """`origin` gives each row's date of time zero, if that is not in this table."""
        self._table, self._schema, self._findings, self._origin = table, schema, findings, origin
        self._read: dict[str, Floats] = {}

    def days(self, name: str) -> Floats:
        """Days since time zero, NaN where the cell is empty."""
        if name not in self._read:
            self._read[name] = self._read_days(name)
        return self._read[name]

    def follow_up(self, name: str) -> Floats:
        """As `days`, for a column in which a time before time zero is impossible."""
        days, origin = self.days(name), self._schema.clock.origin
        early = f"a date before '{origin}', or a negative time" if origin else "a negative time"
        with self._findings.collecting():
            self._table.refuse(name, days < 0, early, "Correct these rows.")
        with self._findings.collecting():
            self._table.refuse(
                name,
                days > _LONGEST_YEARS * DAYS_IN["years"],
                f"more than {_LONGEST_YEARS} years of follow-up",
                "Check `time_unit` under [data], or correct these rows.",
            )
        return days

    def _read_days(self, name: str) -> Floats:
        column = self._table[name]
        if column.dtype.kind == "m":
            return snap(np.asarray(column.to_numpy() / np.timedelta64(1, "D"), dtype=np.float64))
        if (spelled := _spelled_durations(self._table, name, self._schema)) is not None:
            return spelled
        if holds_dates(column, self._schema.column(name)):
            if self._schema.clock.origin is None:
                raise InputError(
                    f"{self._table.where(name)} holds dates (or "
                    f"spreadsheet date numbers, which are above {SERIAL_RANGE[0]:,}). Name the "
                    "column with each patient's time zero under [data], such as "
                    '`origin = "surgery_date"`.'
                )
            # One day allows for time zones.
            dates = read_dates(self._table, name, self._schema.column(name), max_future_days=1)
            return dates - self.origin
        has_origin = self._schema.clock.origin is not None
        validate_not_partial_dates(self._table, name, self._schema.column(name), has_origin)
        numbers = read_numbers(self._table, name, self._schema.column(name))
        refuse_unreadable(self._table, name, numbers)
        self._table.refuse(
            name, numbers.bounded, "a time written with < or >", "Give the time itself."
        )
        refuse_suspect_codes(
            self._table, name, numbers.values, self._schema.column(name), is_time=True
        )
        if np.isnan(numbers.values).all():
            return numbers.values
        return snap(numbers.values * DAYS_PER_UNIT[self._unit(name)])

    @cached_property
    def origin(self) -> Floats:
        if self._origin:
            return self._origin()
        name = str(self._schema.clock.origin)
        dates = read_dates(self._table, name, self._schema.column(name))
        self._table.refuse(name, np.isnan(dates), "no date for time zero", "Fill it in.")
        return dates

    def _unit(self, name: str) -> str:
        """The column's own unit, or else the study's, or else the one in the column's name."""
        declared, named = self._schema.clock.time_unit, find_time_unit(name)
        where = self._table.where(name)
        if (own := self._schema.column(name).unit) is not None:
            if (unit := find_time_unit(own) or normalize_unit(own)) in DAYS_PER_UNIT:
                return unit
            raise InputError(
                f"{where}: the `unit` of a time must be days, weeks, months or years, not '{own}'."
            )
        if declared and named and named != declared:
            clash = f"{where} is named as if in {named}, but `time_unit` is {declared}."
            outcomes = self._schema.outcome_columns
            is_clear = named not in DAYS_IN or declared in map(unit_in_name, outcomes)
            if name not in outcomes or is_clear:
                raise InputError(f"{clash} Give its own `unit` under [columns.{name}].")
            self._findings.notices.append(f"{clash} It is read as {declared}.")
        if found := declared or named:
            return found
        raise InputError(
            f"{where} holds times as numbers, but in what unit? Set `time_unit` under [data] to "
            '"days", "months" or "years".'
        )


def _spelled_durations(table: Table, name: str, schema: Schema) -> Floats | None:
    """Days, if every time has its own unit, as in `90d`, `-7d` or `18m`."""
    first = table[name].dropna().head(_SAMPLE_ROWS)
    if first.dtype.kind != "O" or not any(_ENDS_IN_A_UNIT.search(str(own)) for own in first):
        return None
    cells, days = Cells.read(table, name, schema.column(name)), []
    for text in cells.texts:
        try:
            sign = -1 if text.startswith("-") else 1
            days.append(sign * Duration.parse(text.removeprefix("-")).days if text else np.nan)
        except InputError:
            table.refuse(
                name,
                cells.rows((cells.texts == text).to_numpy()),
                "a time without the unit that others have",
                "Write each like 90d, 18m or 2.5y, or all as plain numbers.",
            )
    return np.asarray(cells.rows(np.array(days)))


def unit_in_name(name: str) -> TimeUnit | None:
    """Return the `time_unit` that a header clearly states, or None."""
    stated = find_time_unit(name)
    return next((unit for unit in DAYS_IN if unit == stated), None)
