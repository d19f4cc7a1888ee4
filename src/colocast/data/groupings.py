"""Columns that divide patients into groups: centres, folds, periods and subgroups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from colocast.data.problems import Findings
from colocast.data.schema import Schema
from colocast.data.spelling import natural_order, value_key
from colocast.data.table import Table
from colocast.data.values.cells import Cells
from colocast.data.values.predictors import read_predictor
from colocast.numerics.arrays import Bools, Ints
from colocast.numerics.safe_quantiles import compute_safe_quantiles

NO_GROUP = -1
_MOST_NUMBERS_AS_GROUPS = 6


@dataclass(frozen=True)
class Grouping:
    """Each patient's place among `labels`, or `NO_GROUP`. `cut` is where a number was halved."""

    codes: Ints
    labels: tuple[str, ...]
    cut: float | None = None

    def __getitem__(self, patients: Ints | Bools) -> Grouping:
        return Grouping(self.codes[patients], self.labels, self.cut)

    def members(self) -> dict[str, Bools]:
        """The patients of each group that has any."""
        return {
            self.labels[code]: self.codes == code for code in np.unique(self.codes) if code >= 0
        }


def read_labels(table: Table, names: Sequence[str], schema: Schema) -> Grouping:
    """A group for each combination of these columns' values. Every patient must have one."""
    columns, labels = [], []
    for name in names:
        cells = Cells.read(table, name, schema.column(name))
        table.refuse(name, cells.rows(~cells.filled), "no group", "Every patient needs one.")
        keys = [value_key(text) for text in cells.texts]
        spelled = dict(zip(keys, cells.texts, strict=True))
        ordered = sorted(spelled, key=natural_order)
        columns.append(cells.rows(pd.Index(ordered).get_indexer(pd.Index(keys))))
        labels.append([spelled[key] for key in ordered])
    found, codes = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    joined = (", ".join(own[at] for own, at in zip(labels, row, strict=True)) for row in found)
    return Grouping(codes.ravel(), tuple(joined))


def read_subgroups(table: Table, name: str, schema: Schema, cut: float | None = None) -> Grouping:
    """A category's levels, a number's few values, or else the two sides of `cut` or its median."""
    values, column = read_predictor(table, name, schema.column(name), Findings())
    known = ~np.isnan(values)
    distinct = np.unique(values[known])
    codes: ArrayLike
    if column.levels:
        codes, labels = np.nan_to_num(values), column.levels
    elif cut is None and len(distinct) <= _MOST_NUMBERS_AS_GROUPS:
        codes, labels = np.searchsorted(distinct, values), tuple(f"{n:g}" for n in distinct)
    else:
        cut = float(f"{compute_safe_quantiles(values, 0.5):.4g}") if cut is None else cut
        codes, labels = values > cut, (f"{cut:g} or less", f"over {cut:g}")
    return Grouping(np.where(known, codes, NO_GROUP).astype(np.int64), labels, cut)
