"""Reading the table of visits that the FPCA estimators are given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from colocast.errors import InputError
from colocast.estimators.inputs import FeatureColumns, as_pandas
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.checks import refuse_rows


@dataclass(frozen=True)
class Histories:
    """Patients in order of first appearance, and each marker's counts, times and values."""

    patients: pd.Index[Any]
    markers: dict[str, tuple[Ints, Floats, Floats]]


def read_histories(X: Any, id: str, time: str, markers: list[str]) -> Histories:
    measured = [time, *markers]
    if len({id, *measured}) <= len(measured) or not all(isinstance(n, str) for n in measured):
        raise InputError(f"The columns are given as {[id, *measured]}. Name each once, as text.")
    table = _one_row_a_visit(as_pandas(X), id, measured)
    patient, patients = pd.factorize(table[id])
    refuse_rows(patient < 0, f"Column '{id}' is missing", "Fill these in, or leave the rows out.")
    numeric = FeatureColumns(tuple(measured), (None,) * len(measured), by_name=True)
    times, *columns = numeric.codes({name: table[name].array for name in measured}).T
    order = np.lexsort((times, patient))
    found: dict[str, tuple[Ints, Floats, Floats]] = {}
    for name, values in zip(markers, columns, strict=True):
        known = ~np.isnan(values)
        refuse_rows(
            known & np.isnan(times),
            f"Column '{time}' is missing where '{name}' has a value",
            "Fill these in, or leave the rows out.",
        )
        rows = order[known[order]]
        is_new = (np.diff(patient[rows], prepend=-1) > 0) | (np.diff(times[rows], prepend=0) != 0)
        visit, first = np.cumsum(is_new) - 1, rows[is_new]
        means = np.bincount(visit, values[rows]) / np.bincount(visit)
        found[name] = np.bincount(patient[first], minlength=len(patients)), times[first], means
    return Histories(patients.rename(id), found)


def _one_row_a_visit(X: Any, id: str, measured: list[str]) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame | Mapping):
        raise InputError(f"X must be a data frame or dict, with columns {[id, *measured]}.")
    try:
        table = pd.DataFrame(X)
    except ValueError:
        raise InputError("X has columns of unequal length. Give a list for each.") from None
    nested = len(table) and measured[0] in table and np.ndim(table.iloc[0][measured[0]]) > 0
    if nested and id not in table:
        # A repeated index would merge patients.
        table[id] = table.index.to_numpy() if table.index.is_unique else np.arange(len(table))
    if faulty := [name for name in (id, *measured) if list(table.columns).count(name) != 1]:
        raise InputError(
            f"X needs exactly one column named each of {faulty}, but has {list(table.columns)}. "
            "Rename them, or give their names to the estimator."
        )
    if not nested:
        return table
    sizes = table[measured].map(np.size).to_numpy()
    refuse_rows(
        np.ptp(sizes, axis=1) > 0,
        f"The arrays in {measured} differ in length",
        "Give one value for each time, and NaN where it is missing.",
    )
    return table[[id, *measured]].explode(measured)
