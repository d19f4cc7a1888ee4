"""Reading dates in their usual spellings, and as spreadsheet serial numbers."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from colocast.data.schema import Column
from colocast.data.table import Table
from colocast.data.values.cells import SAMPLE_VALUE_COUNT, Cells, sample_cells
from colocast.data.values.date_checks import (
    raise_for_partial_dates,
    validate_no_placeholders,
    validate_not_half_converted,
)
from colocast.data.values.date_spellings import (
    SERIAL_RANGE,
    SERIAL_ZERO,
    TIME_OF_DAY,
    day_number,
    is_partial_date,
    parse_date,
)
from colocast.numerics.arrays import Floats

__all__ = ["SERIAL_RANGE", "convert_to_datetimes", "day_number", "holds_dates", "read_dates"]

_ORDER_KEY = '`date_order = "dmy"` (day first), "mdy" or "ymd" under [data], or --date-order'
# Time zero may be an operation that is only planned.
_DEFAULT_MAX_FUTURE_DAYS = 366


def convert_to_datetimes(day_numbers: Floats) -> np.ndarray:
    """Return finite day numbers as `datetime64[D]` dates."""
    return np.asarray(np.datetime64(SERIAL_ZERO, "D") + day_numbers.astype("timedelta64[D]"))


def holds_dates(column: pd.Series, spec: Column) -> bool:
    """Whether most of the column's first values can only be dates."""
    if column.dtype.kind == "M":
        return True
    sample = _date_texts(sample_cells(column, spec))
    texts = sample[sample != ""].head(SAMPLE_VALUE_COUNT).tolist()
    return 2 * sum(bool(parse_date(text)) for text in texts) > len(texts)


def read_dates(
    table: Table, name: str, spec: Column, max_future_days: int = _DEFAULT_MAX_FUTURE_DAYS
) -> Floats:
    """Return each date as a day number, NaN where missing. The time of day is dropped.

    A date more than `max_future_days` after today is refused as a placeholder.
    """
    table = table.owner(name)
    cells = Cells.of(table[name], spec)
    places, texts = pd.factorize(_date_texts(cells))
    cells = Cells(pd.Series(texts), cells.rows(places))
    readings = [parse_date(text, table.serial_offset) for text in texts]
    # A placeholder that `missing` lists matches in any spelling.
    if missing_days := {parse_date(code).get("any") for code in spec.missing} - {None}:
        is_missing = [not missing_days.isdisjoint(reading.values()) for reading in readings]
        cells = Cells(cells.texts.mask(np.array(is_missing, dtype=bool), ""), cells.places)
        readings = [{} if drop else day for drop, day in zip(is_missing, readings, strict=True)]
    unreadable = cells.filled & np.array([not reading for reading in readings], dtype=bool)
    if unreadable.any():
        is_partial = unreadable & np.array([is_partial_date(text) for text in texts])
        raise_for_partial_dates(table, name, cells, is_partial)
    table.refuse(
        name,
        cells.rows(unreadable),
        f"not a date: {cells.quote(unreadable)}",
        "Write these cells like 2015-03-28, or leave them empty.",
    )
    order = table.format.date_order or _settle_order(table, name, cells, readings)
    days = np.array([each.get(order, each.get("any", np.nan)) for each in readings], dtype=float)
    table.refuse(
        name,
        cells.rows(contrary := cells.filled & np.isnan(days)),
        f"dates that are not in the order '{order}', as the others are: {cells.quote(contrary)}",
        "Write every date in one order, best like 2015-03-28.",
    )
    needs_order = np.array([order in reading for reading in readings], dtype=bool)
    validate_not_half_converted(table, name, cells, days, needs_order)
    validate_no_placeholders(table, name, cells, days, max_future_days)
    return cells.rows(days)


def _date_texts(cells: Cells) -> pd.Series:
    return cells.texts.str.replace(TIME_OF_DAY, r"\1", regex=True)


def _orders_that_fit(readings: Iterable[dict[str, int]]) -> list[str]:
    """The orders under which the most of these dates exist."""
    listed = list(readings)
    fits = {order: sum(order in each for each in listed) for order in ("dmy", "mdy", "ymd")}
    return [order for order, fit in fits.items() if fit == max(fits.values())]


def _settle_order(table: Table, name: str, cells: Cells, readings: list[dict[str, int]]) -> str:
    """The order of day and month, from the column or else from the file's other dates."""
    orders = _orders_that_fit(readings)
    differ = np.array([len({each.get(order) for order in orders}) > 1 for each in readings])
    if differ.any():
        others = [column for column in table.columns if holds_dates(column, Column())]
        texts = (text for column in others for text in _date_texts(Cells.of(column, Column())))
        orders = [order for order in _orders_that_fit(map(parse_date, texts)) if order in orders]
        if len(orders) != 1:
            table.refuse(
                name,
                cells.rows(differ),
                f"dates that read both ways, such as {cells.quote(differ)}",
                f"Give their order: {_ORDER_KEY}.",
            )
    return orders[0]
