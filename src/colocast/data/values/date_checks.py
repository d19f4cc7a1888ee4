"""Checks for cells that parse, but are not real dates: partial, placeholder or swapped ones."""

import datetime
import re

import numpy as np

from colocast.data.schema import Column
from colocast.data.spelling import split_name
from colocast.data.table import Table
from colocast.data.values.cells import SAMPLE_VALUE_COUNT, Cells, sample_cells
from colocast.data.values.date_spellings import SERIAL_ZERO, day_number, is_partial_date
from colocast.data.values.units import find_time_unit
from colocast.numerics.arrays import Bools, Floats

_MIN_YEAR, _MAX_YEAR, _MIN_YEAR_COUNT = 1950, 2099, 5
_DURATION = re.compile(r"\d{1,4}(?:[.,]\d+)?")
_LAST_PAST_PLACEHOLDER = day_number(datetime.date(1900, 1, 1))
_FIRST_FUTURE_PLACEHOLDER = day_number(datetime.date(2500, 1, 1))
# Zero in Unix, and in SAS and Stata.
_EPOCHS = [day_number(datetime.date(year, 1, 1)) for year in (1970, 1960)]
_MIN_EPOCH_GAP_DAYS = 3650
# De-identified files shift dates into the future. They have many distinct ones, and no heap.
_MIN_SHIFTED_COUNT, _MIN_HEAP_COUNT, _MIN_HEAP_PROPORTION = 10, 5, 0.1
_AMBIGUOUS_DAY_PROBABILITY, _MAX_COINCIDENCE_PROBABILITY = 12 / 30.4, 0.005


def raise_for_partial_dates(table: Table, name: str, cells: Cells, is_partial: Bools) -> None:
    """Refuse the distinct texts that `is_partial` marks, if there are any."""
    table.refuse(
        name,
        cells.rows(is_partial),
        f"partial dates, with only a year and month (as in YYYYMM) or a year: "
        f"{cells.quote(is_partial)}",
        "Write full dates like 2015-03-28. Where the day is not known, use day 15 of the month.",
    )


def validate_not_partial_dates(table: Table, name: str, spec: Column, has_origin: bool) -> None:
    """Refuse a time column of partial dates or calendar years, which would pass for durations."""
    column = table[name]
    sample = sample_cells(column, spec)
    texts = sample.texts[sample.filled].head(SAMPLE_VALUE_COUNT).tolist()
    is_partial = [is_partial_date(text) or _is_decimal_year(text) for text in texts]
    if not texts or np.mean(is_partial) < 0.9:
        return
    # 2019 and 2019.04 are also possible numbers of days, so they need more evidence.
    is_evident = sample.counts[sample.filled].sum() >= _MIN_YEAR_COUNT and len(texts) > 1
    is_evident |= has_origin and "date" in split_name(name)
    states_days = spec.unit is not None or find_time_unit(name) == "days"
    if (is_evident and not states_days) or not all(map(_DURATION.fullmatch, texts)):
        cells = Cells.of(column, spec)
        is_partial = [is_partial_date(text) or _is_decimal_year(text) for text in cells.texts]
        raise_for_partial_dates(table, name, cells, np.array(is_partial))


def validate_no_placeholders(
    table: Table, name: str, cells: Cells, days: Floats, max_future_days: int
) -> None:
    """Refuse dates such as 2099-12-31 and 1900-01-01. `days` has one for each distinct text."""
    is_future = days > day_number(datetime.date.today()) + max_future_days
    if np.count_nonzero(is_future) >= _MIN_SHIFTED_COUNT:
        counts = cells.counts
        is_heap = counts >= max(_MIN_HEAP_COUNT, _MIN_HEAP_PROPORTION * counts[is_future].sum())
        is_future &= is_heap | (days >= _FIRST_FUTURE_PLACEHOLDER)
    is_past, is_epoch = days <= _LAST_PAST_PLACEHOLDER, np.isin(days, _EPOCHS)
    if (is_other := (days > _LAST_PAST_PLACEHOLDER) & ~is_epoch).any():
        is_past |= is_epoch & (days < days[is_other].min() - _MIN_EPOCH_GAP_DAYS)
    for is_invalid, description in ((is_future, "a future date"), (is_past, "too early a date")):
        table.refuse(
            name,
            cells.rows(is_invalid),
            f"{description}, probably a placeholder or a typing error: {cells.quote(is_invalid)}",
            f"Correct these cells or, if it stands for no date, list it as `missing` under "
            f"[columns.{name}], in quotation marks.",
        )


def validate_not_half_converted(
    table: Table, name: str, cells: Cells, days: Floats, needs_order: Bools
) -> None:
    """Refuse a column in which a spreadsheet has converted only the dates that it could misread.

    A spreadsheet that expects month first turns 08/12/2015 into 12 August, and leaves 22/05/2015
    as text. `days` and `needs_order` have one entry for each distinct text.
    """
    is_typed = ~np.isnan(days) & ~needs_order
    if not (needs_order.any() and is_typed.any()):
        return
    dates = np.datetime64(SERIAL_ZERO, "D") + np.nan_to_num(days).astype("timedelta64[D]")
    day_of_month = (dates - dates.astype("datetime64[M]")).astype(int) + 1
    typed_count, text_count = np.count_nonzero(is_typed), np.count_nonzero(needs_order)
    probability = (
        _AMBIGUOUS_DAY_PROBABILITY**typed_count * (1 - _AMBIGUOUS_DAY_PROBABILITY) ** text_count
    )
    is_split = (day_of_month[is_typed] <= 12).all() and (day_of_month[needs_order] > 12).all()
    if is_split and probability < _MAX_COINCIDENCE_PROBABILITY:
        table.refuse(
            name,
            cells.rows(is_typed),
            "half-converted dates. Every cell stored as a date has a day of 12 or less, and every "
            "text cell has a later day, so a spreadsheet has swapped day and month in cells such "
            f"as {cells.quote(is_typed)}",
            "Export the column again from its source as text, or swap day and month back in these "
            "rows and write every date like 2015-03-28.",
        )


def _is_decimal_year(text: str) -> bool:
    year, _, fraction = text.replace(",", ".").partition(".")
    is_number = len(year) == 4 and (year + fraction).isdecimal()
    return is_number and _MIN_YEAR <= int(year) <= _MAX_YEAR
