"""Finding the predictor values that too few patients have for a model to learn from.

The coefficient of a level that one patient has discloses that patient's outcome, and its
covariances disclose their other predictors.
"""

from collections.abc import Sequence

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.timing import earlier_value
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.suppression import is_small


def find_rare_levels(cohort: Cohort, predictors: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Return each category's levels that one to four patients have, if another level has five."""
    rare_levels = {}
    for name in predictors:
        if cohort.schema.columns[name].levels:
            counts = np.bincount(_get_known_values(cohort, name).astype(int), minlength=1)
            if counts.max() >= MIN_GROUP_SIZE and (is_rare := is_small(counts)).any():
                rare_levels[name] = tuple(np.flatnonzero(is_rare).tolist())
    return rare_levels


def find_near_constants(cohort: Cohort, predictors: Sequence[str]) -> dict[str, float]:
    """Return the numbers that are the same for all patients but one to four, with that value.

    A number that only one to four patients have at all is listed with the value 0.
    """
    constants = {}
    for name in predictors:
        if cohort.schema.columns[name].levels:
            continue
        values = _get_known_values(cohort, name)
        if len(values) >= MIN_GROUP_SIZE:
            majority_value = compute_majority_values(values)
            other_count = np.count_nonzero(values != majority_value)
            if is_small(other_count) and len(values) - other_count >= MIN_GROUP_SIZE:
                constants[name] = float(majority_value)
        elif len(values) and len(cohort) - len(values) >= MIN_GROUP_SIZE:
            constants[name] = 0.0
    return constants


def compute_majority_values(values: Floats) -> Floats:
    """Return, for each column, the value that all rows but at most four have, if there is one."""
    # Such a value is the median of any nine rows.
    first_rows = np.sort(values[: 2 * MIN_GROUP_SIZE - 1], axis=0)
    return np.asarray(first_rows[len(first_rows) // 2])


def has_rare_absence(cohort: Cohort, name: str) -> Bools:
    """Return whether one to four patients lack the predictor `name`."""
    return is_small(np.isnan(cohort.values[name]).sum())


def _get_known_values(cohort: Cohort, name: str) -> Floats:
    values = cohort.values[name]
    values = np.where(np.isnan(values), earlier_value(cohort.schema.columns[name]), values)
    return np.asarray(values[~np.isnan(values)])
