"""Rounding the numbers that are stored, so that none equals one patient's value."""

import numpy as np
from numpy.typing import ArrayLike

from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE

# A value with at most this many significant digits, such as 67 or 3.4, identifies no patient.
MAX_PLAIN_DIGITS = 3
# Beyond this many digits, values differ only by floating-point error.
MAX_DIGITS = 14
_STEPS_IN_A_SPAN = 50
_MAX_OFFSETS = 4
_GRID_NEIGHBOURS = 11


def round_significant(values: ArrayLike, digits: int) -> Floats:
    """Round each value to `digits` significant decimal digits, keeping the shape."""
    array = np.array(values, dtype=float)
    is_nonzero = array != 0
    array[is_nonzero] = [float(f"{value:.{digits}g}") for value in array[is_nonzero].tolist()]
    return array


def round_between(below: Floats, above: Floats) -> Floats:
    """Return a round number near the middle of each gap. An exact midpoint can be inverted."""
    with np.errstate(all="ignore"):
        step = 10.0 ** np.floor(np.log10(above / 2 - below / 2))
        rounded = np.round((below / 2 + above / 2) / step) * step
    # Neighbouring floats have nothing between them.
    return np.where((below <= rounded) & (rounded < above), rounded, below)


def round_means(means: Floats, spans: Floats) -> Floats:
    """Round each mean to a power of ten of at most 1/50 of its variable's span (its range).

    The exact mean of a term that is zero for all patients but one gives that patient's value.
    """
    with np.errstate(divide="ignore"):
        decimals = -np.floor(np.log10(spans / _STEPS_IN_A_SPAN))
    return np.array(
        [
            round(mean, int(decimal)) + 0.0 if np.isfinite(decimal) else mean
            for mean, decimal in zip(means.tolist(), decimals, strict=True)
        ]
    )


def is_distinctive(values: Floats, sorted_population: Floats) -> Bools:
    """Whether each value has over `MAX_PLAIN_DIGITS` digits, and one to four patients have it.

    `sorted_population` has one value for each patient, in ascending order, without NaNs.
    """
    margin = np.abs(values) * 10.0**-MAX_DIGITS
    counts = np.searchsorted(sorted_population, values + margin, "right")
    counts -= np.searchsorted(sorted_population, values - margin)
    result: Bools = (counts > 0) & (counts < MIN_GROUP_SIZE)
    if result.any():
        error = np.abs(round_significant(values[result], MAX_PLAIN_DIGITS) - values[result])
        result[result] = error > margin[result]
    if result.any():
        result[result] = ~_is_on_shared_grid(values[result], sorted_population)
    return result


def _is_on_shared_grid(values: Floats, sorted_population: Floats) -> Bools:
    """Whether most of each value's distinct neighbours are shared, like ages in days in a registry.

    Nearly every value of such a grid occurs, so that one does says nothing about a patient.
    """
    distinct, counts = np.unique(sorted_population, return_counts=True)
    if len(distinct) < _GRID_NEIGHBOURS:
        return np.zeros(len(values), dtype=bool)
    first = np.searchsorted(distinct, values) - _GRID_NEIGHBOURS // 2
    first = np.clip(first, 0, len(distinct) - _GRID_NEIGHBOURS)
    neighbour_counts = counts[first[:, None] + np.arange(_GRID_NEIGHBOURS)]
    return np.asarray(
        (np.median(neighbour_counts, axis=1) > 1) & (np.ptp(neighbour_counts, axis=1) > 0)
    )


def round_distinctive(values: ArrayLike, population: Floats) -> Floats:
    """Return the vector `values`, with each one that `is_distinctive` replaced by a round number.

    The rounding step is about the span of the five nearest values in `population`, which has one
    value or NaN for each patient. Signs are kept. If under five patients have a value, one
    significant digit is kept.
    """
    result, known = np.array(values, dtype=float), np.sort(population[~np.isnan(population)])
    if len(known) < MIN_GROUP_SIZE:
        return round_significant(result, 1)
    indices = np.flatnonzero(is_distinctive(result, known))
    if not len(indices):
        return result
    exact = result[indices]
    first = np.searchsorted(known, exact) - MIN_GROUP_SIZE // 2
    first = np.clip(first, 0, len(known) - MIN_GROUP_SIZE)
    spans = np.minimum(known[first + MIN_GROUP_SIZE - 1] - known[first], np.abs(exact) / 2)
    powers = 10.0 ** np.floor(np.log10(spans))
    steps = powers * np.where(spans >= 5 * powers, 5, np.where(spans >= 2 * powers, 2, 1))
    rounded = np.round(exact / steps) * steps
    # Where values are dense, as consecutive integers are, a round number may be one of them.
    for _ in range(_MAX_OFFSETS):
        if not (is_taken := is_distinctive(rounded, known)).any():
            break
        steps /= 2
        rounded += steps * is_taken
    result[indices] = round_significant(rounded, MAX_DIGITS)
    return result
