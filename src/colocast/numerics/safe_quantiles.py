"""Quantiles for publication: exact, unless that would disclose one patient's distinctive value."""

import numpy as np
from numpy.typing import ArrayLike

from colocast.numerics.arrays import Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_distinctive


def compute_safe_quantiles(
    values: Floats, probabilities: ArrayLike, population: Floats | None = None
) -> Floats:
    """Return R's type 7 quantiles of `values`, with any patient's distinctive value rounded.

    Parameters
    ----------
    values : array
        NaNs are ignored. With under `MIN_GROUP_SIZE` other values, every quantile is NaN.
    probabilities : array
        From 0 to 1. The result has its shape. One outside the quartiles is moved inwards until
        `MIN_GROUP_SIZE` patients are at or beyond its quantile, or until it reaches a quartile.
    population : array, optional
        The whole column, if `values` is part of one. Patients who share a value are counted in it.
    """
    known = values[~np.isnan(values)]
    if len(known) < MIN_GROUP_SIZE:
        return np.full(np.shape(probabilities), np.nan)
    tail = min((MIN_GROUP_SIZE - 1) / (len(known) - 1), 0.25)
    quantiles = np.quantile(known, np.clip(np.ravel(probabilities), tail, 1 - tail))
    rounded = round_distinctive(quantiles, known if population is None else population)
    return rounded.reshape(np.shape(probabilities))
