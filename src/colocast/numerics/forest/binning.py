"""Features as one byte each: bin 0 is a missing value, and values or levels count from 1."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.jit import kernel
from colocast.numerics.rounding import is_distinctive, round_between

Bins = NDArray[np.uint8]

MAX_LEVELS = 255
# With the missing bin that makes 64 bins, so a split on a number is one 64-bit set.
MAX_CUTS = 62
_NARROW_GAP_RATIO = 0.05


def as_matrix(features: ArrayLike) -> Floats:
    """`features` as a float matrix, in the one layout for which the kernels are compiled."""
    matrix = np.require(features, np.float64, ["C", "W"])
    if matrix.ndim != 2:
        raise ValueError(f"Features must have shape (rows, features), not {matrix.shape}.")
    if np.isinf(matrix).any():
        raise ValueError("Features must be finite, or NaN where they are missing.")
    return matrix


def quantile_values(ascending: Floats, limit: int) -> Floats:
    """Every distinct value, or if there are over `limit`, at most that many at even quantiles.

    The largest value is always among them.
    """
    distinct = np.concatenate([ascending[:-1][ascending[:-1] < ascending[1:]], ascending[-1:]])
    if len(distinct) <= limit:
        return distinct
    return np.unique(ascending[(np.arange(1, limit + 1) * len(ascending) - 1) // limit])


def find_cuts(features: Floats, n_levels: Ints, *, avoid_narrow_gaps: bool = False) -> Floats:
    """Ascending cut points, shape (features, MAX_CUTS), padded with infinity.

    Set `avoid_narrow_gaps` for cuts that are stored: one between two nearly equal values
    discloses both.
    """
    cuts = np.full((len(n_levels), MAX_CUTS), np.inf)
    for feature in np.flatnonzero(n_levels == 0):
        values = np.sort(features[:, feature])
        values = values[: np.searchsorted(values, np.inf)]  # NaN sorts last
        if len(values) == 0:
            continue
        below = quantile_values(values[values < values[-1]], MAX_CUTS)
        if avoid_narrow_gaps and len(below):
            below = _move_to_wider_gaps(below, values)
        above = values[np.searchsorted(values, below, side="right")]
        cuts[feature, : len(below)] = round_between(below, above)
    return cuts


def _move_to_wider_gaps(below: Floats, ascending: Floats) -> Floats:
    """Replace each distinctive value of `below` whose gap is far narrower than a nearby one."""
    distinct = ascending[np.append(True, ascending[1:] > ascending[:-1])]
    indices = np.searchsorted(distinct, below)
    nearby = np.clip(indices[:, None] + np.arange(-2, 3), 0, len(distinct) - 2)
    gaps = distinct[nearby + 1] - distinct[nearby]
    is_narrow = gaps[:, 2] < _NARROW_GAP_RATIO * gaps.max(axis=1)
    widest = nearby[np.arange(len(nearby)), gaps.argmax(axis=1)]
    is_narrow[is_narrow] = is_distinctive(below[is_narrow], ascending)
    return np.unique(distinct[np.where(is_narrow, widest, indices)])


def count_bins(cuts: Floats, n_levels: Ints) -> NDArray[np.int64]:
    """The number of bins of each feature, the missing one included."""
    return np.where(n_levels > 0, n_levels + 1, np.isfinite(cuts).sum(axis=1) + 2).astype(np.int64)


def bin_features(features: Floats, cuts: Floats, n_levels: Ints) -> Bins:
    """The bin of every value, shape (rows, features)."""
    if features.shape[1] != len(n_levels):
        raise ValueError(f"Expected {len(n_levels)} features, but got {features.shape[1]}.")
    bins = np.empty(features.shape, np.uint8)
    _bin_numbers(features, np.column_stack([cuts, np.full(len(cuts), np.inf)]), bins)
    for feature in np.flatnonzero(n_levels):
        codes = features[:, feature]
        if ((codes < 0) | (codes >= n_levels[feature]) | (codes > np.floor(codes))).any():
            raise ValueError(
                f"Feature {feature} is a category, to be coded 0 to {n_levels[feature] - 1}."
            )
        bins[:, feature] = np.fmax(codes + 1, 0)
    return bins


@kernel
def _bin_numbers(features: Floats, cuts: Floats, bins: Bins) -> None:
    """Bisect 63 cuts a feature without branching, at several times the speed of searchsorted."""
    for row in range(features.shape[0]):
        for feature in range(features.shape[1]):
            value = features[row, feature]
            n_below = 0
            for level in range(6):
                step = 32 >> level
                n_below += step * (cuts[feature, np.uint8(n_below + step - 1)] < value)
            bins[row, feature] = 0 if np.isnan(value) else n_below + 1
