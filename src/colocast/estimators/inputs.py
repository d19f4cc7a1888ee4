"""Reading and checking the `X` and `y` that the stand-alone estimators are given."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from colocast.data.files.frames import from_arrow
from colocast.errors import InputError
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.checks import ROWS_SHOWN, as_outcome, refuse_rows, showing_gaps
from colocast.numerics.ties import merge_near_ties

# Text with more distinct numbers than this is a measurement spoiled by a note such as "n.d.".
MAX_NUMERIC_LEVELS = 20


def as_pandas(table: Any) -> Any:
    """A polars or Arrow frame as a pandas one, so that its columns are matched by name.

    A dict stays a dict, and anything else is returned as it is.
    """
    if isinstance(table, Mapping):
        return {name: showing_gaps(column) for name, column in table.items()}
    is_frame = hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns")
    if not is_frame or isinstance(table, pd.DataFrame):
        return table
    arrow = pa.table(table)
    # The order of an Arrow dictionary is chance, and must not choose the reference level.
    return from_arrow(pa.table(list(map(_decoded, arrow.columns)), arrow.column_names))


def _decoded(column: Any) -> Any:
    if not pa.types.is_dictionary(column.type):
        return column
    kind = pa.large_string() if "string" in str(column.type.value_type) else column.type.value_type
    return column.cast(pa.dictionary(pa.int32(), kind)).cast(kind)


def read_column(values: Any, name: str, n_rows: int | None = None) -> pd.Series[Any]:
    """One value a row, matched by position."""
    if np.ndim(values) != 1:
        raise InputError(f"{name} must hold one value a row, but has shape {np.shape(values)}.")
    column: pd.Series[Any] = pd.Series(showing_gaps(values)).infer_objects()
    if n_rows is not None and len(column) != n_rows:
        raise InputError(f"{name} has {len(column)} rows, but X has {n_rows}. Give one for each.")
    return column


def read_numbers(values: Any, name: str, n_rows: int | None = None) -> Floats:
    """One finite number a row, such as a weight or an entry time."""
    numbers = _as_floats(read_column(values, name, n_rows), name)
    refuse_rows(np.isnan(numbers), f"{name} is missing", "Fill these in, or leave the rows out.")
    return numbers


def read_outcome(y: Any) -> tuple[Floats, Ints]:
    """Follow-up times and event codes (0 censored, 1..K a cause).

    `y` is a data frame, dict or record array with fields `time` and `event`; scikit-survival's
    record array (a boolean field and a numeric one); or an (n, 2) array of time and event.
    """
    given_time, given_event = _outcome_fields(as_pandas(y))
    time, event = as_outcome(read_numbers(given_time, "time"), read_numbers(given_event, "event"))
    if not event.any():
        raise InputError(
            "y has no events, so no risk can be estimated. "
            "Check the coding: 0 is censored, and 1, 2, ... are the causes."
        )
    return merge_near_ties(time), event


def _outcome_fields(y: Any) -> tuple[Any, Any]:
    if isinstance(y, pd.DataFrame | Mapping):
        names = list(y.keys())
    elif isinstance(y, np.ndarray) and y.dtype.names:
        names = list(y.dtype.names)
    else:
        table = np.asarray(y)
        if table.ndim != 2 or table.shape[1] != 2:
            raise InputError(
                f"y must have two columns, time and event, but has shape {table.shape}."
            )
        return table[:, 0], table[:, 1]
    if "time" in names and "event" in names:
        return y["time"], y["event"]
    flags = [name for name in names if np.asarray(y[name]).dtype == bool]
    if len(names) == 2 and len(flags) == 1:
        names.remove(flags[0])
        return y[names[0]], y[flags[0]]
    raise InputError(f"y needs fields named 'time' and 'event', but has {names}. Rename them.")


@dataclass(frozen=True)
class FeatureColumns:
    """The columns that an estimator was fitted on, to read any later `X` in the same way.

    Attributes
    ----------
    names : tuple of str
        The data frame's column names, or x0, x1, ... for an array.
    levels : tuple
        For each column None if it is numeric, or else the levels seen in fitting: in the order
        of a pandas category, otherwise sorted. The first is the reference.
    by_name : bool
        Whether the names came from the data, so that later data frames are matched on them.
    """

    names: tuple[str, ...]
    levels: tuple[tuple[Hashable, ...] | None, ...]
    by_name: bool

    @classmethod
    def learn(cls, X: Any) -> Self:
        """Record the names and levels of the training columns."""
        X = as_pandas(X)
        table = _as_table(X)
        by_name = isinstance(X, pd.DataFrame | Mapping)
        names = tuple(table.columns if by_name else (f"x{j}" for j in range(table.shape[1])))
        levels = tuple(_learn_levels(table.iloc[:, j], name) for j, name in enumerate(names))
        return cls(names, levels, by_name)

    @property
    def n_levels(self) -> Ints:
        """The number of levels of each column; 0 for a numeric one."""
        return np.array([len(levels or ()) for levels in self.levels], dtype=np.int64)

    @property
    def terms(self) -> dict[str, list[str]]:
        """For each column, the names of the terms that `indicators` makes of it."""
        return {
            name: [name] if levels is None else [f"{name}[{level}]" for level in levels[1:]]
            for name, levels in zip(self.names, self.levels, strict=True)
        }

    @property
    def term_names(self) -> list[str]:
        """The columns of `indicators`."""
        return [term for group in self.terms.values() for term in group]

    def codes(self, X: Any, *, allow_missing: bool = True) -> Floats:
        """`X` as numbers, shape (rows, columns): a level is its position, and missing is NaN."""
        table = self._matched(as_pandas(X))
        matrix = np.empty(table.shape)
        for j, (name, levels) in enumerate(zip(self.names, self.levels, strict=True)):
            column, label = table.iloc[:, j], f"Column '{name}'"
            matrix[:, j] = (
                _as_floats(column, label) if levels is None else level_codes(column, levels, label)
            )
            if not allow_missing:
                refuse_rows(
                    np.isnan(matrix[:, j]),
                    f"{label} has missing values",
                    "Impute them, or leave these rows out.",
                )
        return matrix

    def indicators(self, X: Any) -> Floats:
        """`X` for a regression: a 0/1 term for each level but the first, and nothing missing."""
        codes = self.codes(X, allow_missing=False)
        if not self.n_levels.any():
            return codes
        blocks = [
            codes[:, [j]] == np.arange(1, n_levels) if n_levels else codes[:, [j]]
            for j, n_levels in enumerate(self.n_levels)
        ]
        return np.hstack(blocks, dtype=np.float64)

    def _matched(self, X: Any) -> pd.DataFrame:
        table = _as_table(X)
        if self.by_name and isinstance(X, pd.DataFrame | Mapping):
            absent = [name for name in self.names if name not in table.columns]
            if absent:
                raise InputError(
                    f"X lacks columns that the model was fitted on: {absent}. Add them."
                )
            return table[list(self.names)]
        if table.shape[1] != len(self.names):
            raise InputError(
                f"X has {table.shape[1]} columns, but the model was fitted on {len(self.names)}. "
                f"Give these, in this order: {', '.join(self.names)}."
            )
        return table


def level_codes(column: pd.Series[Any], levels: tuple[Hashable, ...], label: str) -> Floats:
    """Each value's position in `levels`, or NaN where it is missing. Other values are refused."""
    found, values = pd.factorize(column)
    position = {level: float(code) for code, level in enumerate(levels)}
    # The last entry serves the -1 that marks a missing value.
    lookup = [np.nan if _is_blank(value) else position.get(value, -1) for value in values]
    codes: Floats = np.array([*lookup, np.nan])[found]
    unseen = [value for value, code in zip(values.tolist(), lookup, strict=True) if code == -1]
    named = ", ".join(map(repr, unseen[:ROWS_SHOWN]))
    refuse_rows(
        codes == -1,
        f"{label} has a level that the model never saw: {named}",
        f"Known levels: {', '.join(map(repr, levels))}. Correct these rows.",
    )
    return codes


def _seen_levels(column: pd.Series[Any]) -> tuple[Hashable, ...]:
    """The distinct values of a column: in the order of a pandas category, otherwise sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = column.cat.remove_unused_categories().cat.categories.tolist()
    else:
        values = sorted(column.dropna().unique().tolist(), key=lambda v: (isinstance(v, str), v))
    return tuple(value for value in values if not _is_blank(value))


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def _as_table(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame | Mapping):
        # Lists go through object arrays, so that numbers beside text stay numbers.
        X = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        if X.ndim != 2:
            raise InputError(
                f"X must be a table of rows and columns, but has shape {X.shape}. "
                "For one patient, give a table of one row."
            )
    elif isinstance(X, Mapping) and all(np.ndim(value) == 0 for value in X.values()):
        X = [X]
    table = pd.DataFrame(X, copy=False).rename(columns=str).infer_objects()
    repeated = [name for name, count in Counter(table.columns).items() if count > 1]
    if repeated:
        raise InputError(f"X has more than one column named {repeated}. Rename or drop them.")
    return table


def _learn_levels(column: pd.Series[Any], name: str) -> tuple[Hashable, ...] | None:
    if column.dtype.kind in "iufmM":
        return None
    levels = _seen_levels(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return levels or None
    if all(isinstance(level, int | float) and not isinstance(level, bool) for level in levels):
        return None
    as_text = pd.Series(levels, dtype=str).str.replace(",", ".")
    if pd.to_numeric(as_text, errors="coerce").notna().sum() > MAX_NUMERIC_LEVELS:
        raise InputError(
            f"Column '{name}' holds numbers as text. Convert it to numbers, "
            "or to a pandas category if each value really is a level."
        )
    return levels


def _as_floats(column: pd.Series[Any], label: str) -> Floats:
    if column.dtype.kind in "mM":
        raise InputError(f"{label} holds dates or durations. Convert it to numbers, such as days.")
    parsed = pd.to_numeric(column, errors="coerce")
    numbers: Floats = parsed.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    text = np.isnan(numbers) & column.notna().to_numpy()
    refuse_rows(text, f"{label} is not a number", "Correct these rows.")
    refuse_rows(np.isinf(numbers), f"{label} is infinite", "Correct these rows.")
    return numbers
