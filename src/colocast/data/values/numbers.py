"""Reading numbers: decimal commas, thousands marks and laboratory bounds such as `<0.5`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from colocast.data.numeric_labels import apply_numeric_labels
from colocast.data.schema import Column
from colocast.data.spelling import MISSING_MARKERS, value_key
from colocast.data.table import Table
from colocast.data.values.bounds import EXACT, split_bounds
from colocast.data.values.cells import Cells, missing_codes
from colocast.data.values.units import DAYS_PER_UNIT, name_states_unit, normalize_unit, split_units
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints

_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_OTHER_MARK = {".": ",", ",": "."}
_COMMON_MARKERS = pa.array(sorted({*MISSING_MARKERS, *map(str.upper, MISSING_MARKERS), "NaN"}))
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers.

    Attributes
    ----------
    values : ndarray
        NaN where a cell is missing or `unreadable`; the limit where it is a bound.
    relations : ndarray
        Each cell's relation to its value: `EXACT`, or `BELOW` for `<5`, and so on.
    examples : str
        Some unreadable cells, quoted.
    unit : str or None
        The unit that was written after the numbers, as in `67 years`.
    has_other_unit : bool
        Whether a cell is unreadable only because its unit is not known to be the column's.
    """

    values: Floats
    unreadable: Bools
    relations: Ints
    examples: str = ""
    unit: str | None = None
    has_other_unit: bool = False

    @property
    def bounded(self) -> Bools:
        return np.asarray(self.relations != EXACT)

    @property
    def mostly_text(self) -> bool:
        return bool(self.unreadable.sum() > np.isfinite(self.values).sum())


def read_numbers(table: Table, name: str, spec: Column, *, allow_unit: bool = False) -> Numbers:
    """Read what can be read, and leave the caller to judge the rest.

    With `allow_unit`, the column's unit may follow each number.
    """
    table = table.owner(name) if spec.recode else apply_numeric_labels(table, name)
    labelled = missing_codes(table.labels(name), spec.missing)
    spec = spec.model_copy(update={"missing": (*spec.missing, *labelled)})
    values = None if spec.recode else _read_plain(table[name], table.format.decimal)
    if values is None:
        return _read_spelled(table, name, Cells.of(table[name], spec), spec if allow_unit else None)
    if spec.missing:
        keys = pd.Series([value_key(code) for code in spec.missing], dtype=object)
        values = np.where(np.isin(values, pd.to_numeric(keys, errors="coerce")), np.nan, values)
    nowhere = np.zeros(len(values), dtype=bool)
    return Numbers(values, nowhere, np.zeros(len(values), dtype=np.int8))


def refuse_unreadable(table: Table, name: str, numbers: Numbers, other_remedy: str = "") -> None:
    found = "true or false" if table[name].dtype.kind == "b" else numbers.examples
    remedy = correct_or_declare(name) + other_remedy
    if numbers.has_other_unit:
        remedy = (
            "Write every value in the column's one unit, without the unit; or state that `unit` "
            f"under [columns.{name}]."
        )
    table.refuse(name, numbers.unreadable, f"not a number: {found}", remedy)


def correct_or_declare(name: str) -> str:
    return (
        "Correct these cells, or list codes for a missing value as `missing` under "
        f"[columns.{name}]."
    )


def _read_plain(column: pd.Series, declared: str | None) -> Floats | None:
    """The quick way, for a column of nothing but ordinary numbers; otherwise None."""
    values = None
    if column.dtype.kind in "iuf":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    elif isinstance(column.dtype, pd.StringDtype):
        # A failed cast is slow, and the top of the column usually shows that it would fail.
        top = column.head(_SAMPLE_ROWS)
        marks = {declared} if declared else _marks_shown(top)
        markers = pc.any(pc.is_in(pa.array(top), _COMMON_MARKERS)).as_py()
        if _cast(pa.array(top), marks, markers) is not None:
            values = _cast(pa.array(column), marks, markers)
    return None if values is None or np.isinf(values).any() else values


def _cast(texts: Any, marks: set[str], has_markers: bool) -> Floats | None:
    if has_markers:
        texts = pc.if_else(pc.is_in(texts, _COMMON_MARKERS), None, texts)
    if marks != {"."} and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    if marks == {","}:
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):
        return np.asarray(pc.cast(texts, pa.float64()))
    return None


def _pattern(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[decimal]} ']\d{{3}})+"
    return rf"[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d{{1,2}})?"


def _matches(texts: Any, pattern: str) -> Bools:
    """Not pandas' own, which slows down, and takes any script's digits, if a cell is not ASCII."""
    array = pa.array(texts, pa.large_string()) if isinstance(texts, pd.Series) else texts
    found = pc.match_substring_regex(array, f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False))


def _marks_shown(texts: pd.Series) -> set[str]:
    """The decimal marks of those cells that can be read in only one way."""
    array = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
    point, comma = _matches(array, _pattern(".")), _matches(array, _pattern(","))
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _strip_unit(cells: Cells, name: str, spec: Column) -> tuple[pd.Series, str | None, bool]:
    """Return the texts without the column's unit, that unit, and whether other units remain.

    A saved model has `type` set, and must not take its unit from new patients' cells.
    """
    if (parts := split_units(cells.texts)) is None:
        return cells.texts, None, False
    bare_texts, suffixes = parts
    has_suffix = suffixes.notna()
    units = suffixes.map({suffix: normalize_unit(suffix) for suffix in suffixes.dropna().unique()})
    unit = spec.unit
    if unit is None and units.nunique() == 1:
        written, normalized = suffixes.dropna().iloc[0], units.dropna().iloc[0]
        is_throughout = has_suffix[cells.texts.str.contains(r"\d")].all()
        if (is_throughout and spec.type is None) or name_states_unit(name, normalized):
            unit = normalized if normalized in DAYS_PER_UNIT else written
    matches = has_suffix & (units == normalize_unit(unit or ""))
    texts = bare_texts.where(matches, cells.texts)
    return texts, unit if matches.any() else None, bool((has_suffix & ~matches).any())


def _read_spelled(table: Table, name: str, cells: Cells, unit_spec: Column | None) -> Numbers:
    texts, unit, has_other_unit = (
        _strip_unit(cells, name, unit_spec) if unit_spec else (cells.texts, None, False)
    )
    texts, relations = split_bounds(texts)
    point, comma = _matches(texts, _pattern(".")), _matches(texts, _pattern(","))
    either_way = _matches(texts, _EITHER_WAY)
    as_comma = comma & ~point
    if either_way.any() and _settle_decimal(table, name, cells, texts, either_way) == ",":
        as_comma |= either_way
    values = np.full(len(texts), np.nan)
    for decimal, chosen in ((".", point & ~as_comma), (",", as_comma)):
        if not chosen.any():
            continue
        digits = texts[chosen].str.replace(rf"[{_OTHER_MARK[decimal]} '+]", "", regex=True)
        values[chosen] = pc.cast(pa.array(digits.str.replace(decimal, ".")), pa.float64())
    readable = np.isfinite(values)
    unreadable = cells.filled & ~readable
    return Numbers(
        cells.rows(np.where(readable, values, np.nan)),
        cells.rows(unreadable),
        cells.rows(np.where(readable, relations, EXACT).astype(np.int8)),
        cells.quote(unreadable),
        unit,
        has_other_unit,
    )


def _settle_decimal(
    table: Table, name: str, cells: Cells, texts: pd.Series, either_way: Bools
) -> str:
    """Whether `1.234` is about one or about a thousand, from the column and then the file."""
    if table.format.decimal:
        return table.format.decimal
    marks = _marks_shown(texts)
    if len(marks) == 1:
        return marks.pop()
    used = {mark for mark in ".," if texts[either_way].str.contains(mark, regex=False).any()}
    # Three decimals in some cells and none in the others is how thousands marks look.
    like_thousands = _matches(texts, r"[+-]?[1-9]\d{0,2}").any()
    if not marks:
        for column in table.columns:
            if table.separator or isinstance(column.dtype, pd.StringDtype):
                marks |= _marks_shown(column.head(_SAMPLE_ROWS).astype("str"))
        if not marks and used == {"."} and table.separator != ";":
            marks = {"."}
        if len(marks) == 1 and not (like_thousands and used == marks):
            return marks.pop()
    raise InputError(
        table.fault(
            name,
            cells.rows(either_way),
            f"cannot tell a decimal mark from a thousands mark in {cells.quote(either_way)}",
            'Name the decimal mark: `decimal = "."` or `decimal = ","` under [data], or --decimal.',
        )
    )
