"""A column as its distinct values, so that each spelling is interpreted only once."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from colocast.data.problems import list_values
from colocast.data.schema import Column
from colocast.data.spelling import MISSING_MARKERS, as_text, tidy, value_key
from colocast.data.table import Table
from colocast.numerics.arrays import Bools, Ints

_MARKER_KEYS = {marker: value_key(marker) for marker in MISSING_MARKERS}
SAMPLE_VALUE_COUNT, _MIN_SAMPLE_COUNT = 200, 100
_EMPTY = pa.scalar("", pa.large_string())
# Beside any of these test results, `-` is the negative result.
_POSITIVE_GRADES = ("+", "++", "+++", "1+", "2+", "±", "+/-", "+-", "(+)", "(1+)", "(2+)")


@dataclass(frozen=True)
class Cells:
    """Row `i` holds `texts[places[i]]`. Missing values have become empty texts."""

    texts: pd.Series
    places: Ints

    @classmethod
    def read(cls, table: Table, name: str, spec: Column, answers: Collection[str] = ()) -> Cells:
        """As `of`, with the file's value labels in place of codes, unless the study uses those."""
        labels = table.labels(name)
        named = {value_key(text) for text in (*answers, *spec.levels, *spec.recode)}
        if (named & labels.keys()) - set(map(value_key, labels.values())):
            labels = {code: "" for code in missing_codes(labels) if code not in named}
        return cls.of(table[name], spec, answers, labels)

    @classmethod
    def of(
        cls,
        column: pd.Series,
        spec: Column,
        answers: Collection[str] = (),
        labels: Mapping[str, str] | None = None,
    ) -> Cells:
        """Tidy and recode a column. `answers` are never taken for missing-value markers."""
        if column.dtype == object:
            column = column.map(as_text).astype("str")
        places, distinct = _factorize(column)
        texts = _tidy_all(pd.Series(distinct))
        if labels:
            shown = {**labels, **dict.fromkeys(map(value_key, spec.missing), "")}
            texts = _tidy_all(texts.map(lambda text: shown.get(value_key(text), text)))
        kept = {value_key(answer) for answer in (*answers, *spec.levels, *spec.recode.values())}
        if spec.type != "number" and (
            kept.intersection(_POSITIVE_GRADES) or _is_in(_to_arrow(texts), _POSITIVE_GRADES).any()
        ):
            kept.add("-")
        missing = {marker for marker, key in _MARKER_KEYS.items() if key not in kept}
        missing |= {value_key(marker) for marker in spec.missing}
        if spec.recode or spec.missing:
            recode = {value_key(old): new for old, new in spec.recode.items()}
            replacement = dict.fromkeys(missing, "") | recode
            texts = texts.map(lambda text: replacement.get(value_key(text), text)).astype("str")
        else:
            array = _to_arrow(texts)
            if (is_missing := _is_in(pc.utf8_lower(array), missing)).any():
                texts = pd.Series(pc.if_else(is_missing, _EMPTY, array), dtype="str")
        return cls(texts, places)

    @cached_property
    def filled(self) -> Bools:
        """For each distinct text, whether it holds a value."""
        return np.asarray(pc.not_equal(_to_arrow(self.texts), ""))

    @property
    def counts(self) -> Ints:
        return np.bincount(self.places, minlength=len(self.texts))

    def rows(self, of_texts: NDArray[Any]) -> NDArray[Any]:
        """Spread one value for each distinct text over the rows."""
        return of_texts.take(self.places)

    def quote(self, chosen: Bools) -> str:
        return list_values(self.texts[chosen].unique(), most=5) if np.any(chosen) else ""


def sample_cells(column: pd.Series, spec: Column) -> Cells:
    """Return the fewest first rows that show what a column holds. Its top may well be empty."""
    for row_count in (SAMPLE_VALUE_COUNT, 10 * SAMPLE_VALUE_COUNT):
        cells = Cells.of(column.head(row_count), spec)
        if row_count >= len(column) or cells.counts[cells.filled].sum() >= _MIN_SAMPLE_COUNT:
            return cells
    return cells if cells.filled.any() else Cells.of(column, spec)


def missing_codes(labels: Mapping[str, str], declared: Collection[str] = ()) -> list[str]:
    """The codes whose label says that the value is missing."""
    markers = MISSING_MARKERS | set(map(value_key, declared))
    return [
        code for code, label in labels.items() if {tidy(label).lower(), value_key(label)} & markers
    ]


def _factorize(column: pd.Series) -> tuple[Ints, Any]:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.factorize(column, use_na_sentinel=False)
    codes = np.add(column.cat.codes.to_numpy(), 1, dtype=np.intp)
    used = np.bincount(codes) > 0
    distinct = column.cat.categories.array.take(np.flatnonzero(used) - 1, allow_fill=True)
    return (np.cumsum(used) - 1).take(codes), distinct


def _to_arrow(texts: pd.Series) -> Any:
    return pa.array(texts, pa.large_string())


def _is_in(array: Any, texts: Collection[str]) -> Bools:
    """Return which of `array` are among `texts`. `Series.isin` converts each text on its own."""
    return np.asarray(pc.is_in(array, pa.array(list(texts), pa.large_string())))


def _tidy_all(values: pd.Series) -> pd.Series:
    if not isinstance(values.dtype, pd.StringDtype):
        values = pd.Series([as_text(value) for value in values], dtype="str")
    array = pc.utf8_trim_whitespace(_to_arrow(values).fill_null(_EMPTY))
    texts = pd.Series(array, dtype="str")
    unusual = np.asarray(pc.match_substring_regex(array, r"[^ -~]|  "))
    if unusual.any():
        texts[unusual] = texts[unusual].map(tidy)
    return texts
