"""Which numbers are implausibly far from a cohort's values, in training and in prediction."""

import math

import numpy as np

from colocast.data.schema import Column
from colocast.data.table import Table
from colocast.numerics.arrays import Bools, Floats

# A limit lies beyond the observed extreme by the largest of: this multiple of the extreme's
# distance from the median; this ratio; and this power of the extreme's ratio to the median.
_TAIL_MULTIPLE, _MIN_RATIO, _TAIL_POWER = 1.5, 1.5, 0.5
# A false alarm in training refuses a whole study, so its limits are wider than a prediction's.
_TRAINING_TOLERANCE, _MIN_OUTLIER_RATIO, _MIN_COUNT_GAP = 1.5, 2.0, 10
_EXTERNAL_RATIO = 2.0
_MIN_VALUE_COUNT = 30
_MAX_OUTLIER_PROPORTION = 0.02
# A minimum of at least this value, and this fraction of the median, is well above zero.
_MIN_POSITIVE_FLOOR, _MIN_FLOOR_FRACTION = 10, 0.2
# Values in another unit lie beyond a gap of this ratio from the rest. Both ranges are narrow.
_MIN_UNIT_GAP, _MAX_RANGE_RATIO = 4, 5
_MIN_MAJORITY_DISTINCT, _MIN_MINORITY_DISTINCT = 10, 3


def compute_tolerance(number_count: int) -> float:
    """Return the factor that widens the limits, to keep false alarms rare among many numbers."""
    return max(math.log10(max(number_count, 1)), 1.0)


def compute_plausible_range(
    training_range: tuple[float, float], values: Floats, tolerance: float, *, is_fitted: bool
) -> tuple[float, float]:
    """Return the lowest and the highest plausible value. Only the median of `values` is used.

    Without `is_fitted` the model was made elsewhere, on patients who may have ranged further.
    """
    lowest, highest = training_range
    if not is_fitted:
        lowest = min(lowest / _EXTERNAL_RATIO, lowest * _EXTERNAL_RATIO)
        highest = max(highest * _EXTERNAL_RATIO, highest)
    if lowest < 0:
        margin = _TAIL_MULTIPLE * tolerance * ((highest - lowest) or -lowest)
        return lowest - margin, highest + margin
    # Rounding keeps the limits from revealing a patient's value.
    median = float(f"{_get_median(values):.2g}")
    upper = _compute_upper_limit(np.array(highest), median, tolerance)
    # Zero is plausible for a count or a concentration, but not for an age or a height.
    is_near_zero = lowest <= highest / 10 and lowest < max(
        _MIN_POSITIVE_FLOOR, _MIN_FLOOR_FRACTION * median
    )
    lower = 0 if is_near_zero else _compute_lower_limit(np.array(lowest), median, tolerance)
    return float(lower), float(upper)


def find_outliers(values: Floats, tolerance: float = 1.0) -> Bools:
    """Mark the extreme values that would be implausible given all the others."""
    ordered = np.sort(values[~np.isnan(values)])
    max_count = math.ceil(_MAX_OUTLIER_PROPORTION * len(ordered))
    core = ordered[max_count:-max_count]
    if len(ordered) < _MIN_VALUE_COUNT or core[0] == core[-1]:
        return np.zeros(len(values), dtype=bool)
    # A small sample has wider gaps in its tails.
    tolerance *= _TRAINING_TOLERANCE * (1 + _MIN_VALUE_COUNT / len(ordered))
    # Each tail runs outwards, and each of its values is judged by the one before it.
    top, bottom, median = ordered[-max_count - 1 :], ordered[max_count::-1], _get_median(core)
    if core[0] < 0:
        multiple = 2 * _TAIL_MULTIPLE * tolerance
        upper, lower = top + multiple * (top - core[0]), bottom - multiple * (core[-1] - bottom)
    else:
        upper = np.maximum(_compute_upper_limit(top, median, tolerance), _MIN_OUTLIER_RATIO * top)
        lower = _compute_lower_limit(bottom.clip(0), median, tolerance)
        # A variable that can be negative approaches zero gradually.
        lower = np.minimum(lower, bottom - np.abs(median - bottom))
        is_whole = ordered % 1 == 0
        if is_whole.all():
            upper = np.maximum(upper, top + _MIN_COUNT_GAP)
        # Below a right-skewed variable, negative whole numbers are codes or sign errors.
        if is_whole[ordered < 0].all() and median < top[0] / 3:
            lower = np.maximum(lower, 0)
    too_high = top[1:][top[1:] > upper[:-1]].min(initial=np.inf)
    too_low = bottom[1:][bottom[1:] < lower[:-1]].max(initial=-np.inf)
    return np.asarray(
        (values >= too_high) | (values <= too_low) | _find_other_unit(values, ordered)
    )


def _find_other_unit(values: Floats, ordered: Floats) -> Bools:
    """Mark a minority of any size that a wide gap separates from the rest, as g/L from g/dL."""
    positive = ordered[ordered > 0]
    boundaries = np.flatnonzero(positive[1:] >= _MIN_UNIT_GAP * positive[:-1]) + 1
    majority = max(np.split(positive, boundaries), key=len)
    if not len(boundaries) or ordered[0] < 0 or 2 * len(majority) < len(ordered):
        return np.zeros(len(values), dtype=bool)
    lowest, highest = np.quantile(majority, [_MAX_OUTLIER_PROPORTION, 1 - _MAX_OUTLIER_PROPORTION])
    is_other = (values > 0) & ((values < majority[0]) | (values > majority[-1]))
    minority = np.unique(values[is_other])
    # A few repeated values are doses, scores or detection limits, and not measurements.
    is_other &= (
        len(np.unique(majority)) >= _MIN_MAJORITY_DISTINCT
        and len(minority) >= _MIN_MINORITY_DISTINCT
        and max(highest / lowest, minority[-1] / minority[0]) <= _MAX_RANGE_RATIO
    )
    return np.asarray(is_other)


def validate_no_outliers(
    table: Table, name: str, values: Floats, column: Column, tolerance: float = 1.0
) -> None:
    """Refuse a training value that is implausibly far from the rest, unless `range` admits it."""
    if column.range or not (is_outlier := find_outliers(values, tolerance)).any():
        return
    others = values[~is_outlier]
    table.refuse(
        name,
        is_outlier,
        f"implausibly far from all other values, which run from {np.nanmin(others):.4g} to "
        f"{np.nanmax(others):.4g}",
        "Correct a typing error or a wrong unit. If it is a code for a missing value, list it as "
        f"`missing` under [columns.{name}]; if it is real, give the valid `range` there.",
    )


def _get_median(values: Floats) -> float:
    """Return the median of the positive values, since a ratio to zero measures nothing."""
    positive = values[values > 0]
    return float(np.median(positive)) if len(positive) else 1.0


def _compute_upper_limit(highest: Floats, median: float, tolerance: float) -> Floats:
    ratio = np.maximum((highest / median) ** (_TAIL_POWER * tolerance), _MIN_RATIO)
    return np.maximum(highest * ratio, highest + _TAIL_MULTIPLE * tolerance * (highest - median))


def _compute_lower_limit(lowest: Floats, median: float, tolerance: float) -> Floats:
    return lowest * np.minimum((lowest / median) ** (_TAIL_MULTIPLE * tolerance), 1 / _MIN_RATIO)
