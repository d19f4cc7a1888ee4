"""Calibration: do as many patients have the event as the risks say?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from colocast.errors import InputError
from colocast.metrics.estimate import PROPORTION, Estimate
from colocast.metrics.inputs import check_labels, pairs_rows
from colocast.metrics.means import mean_among
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.censoring import Labels
from colocast.numerics.checks import as_count, as_probabilities
from colocast.numerics.incidence import aalen_johansen
from colocast.numerics.intervals import wilson_limits

RATIO_RANGE = (0.0, np.inf)
EVENTS_A_GROUP = 15
FEWEST_GROUPS, MOST_GROUPS = 3, 10
# A smaller group would come close to showing single patients.
FEWEST_PATIENTS = 5


@dataclass(frozen=True, eq=False)
class CalibrationGroups:
    """One entry for each group of patients, from the lowest risks to the highest.

    `lower` and `upper` are 95% limits of `observed`. All three are NaN for a group whose
    follow-up ended by censoring before the horizon.
    """

    predicted: Floats
    observed: Floats
    lower: Floats
    upper: Floats
    patients: Ints


@pairs_rows
def observed_risk(labels: Labels, *, known_weights: bool = False) -> Estimate:
    """The share who had the event by the horizon.

    This is the Aalen-Johansen estimate; with censoring groups, the mean of theirs by size.
    """
    check_labels(labels)
    terms = labels.weight * labels.is_case
    influence = labels.influence(terms, known_weights=known_weights)
    # Rounding can carry the mean of the weights just past 1.
    return Estimate.from_influence(min(terms.mean(), 1.0), influence, PROPORTION)


@pairs_rows
def observed_expected(labels: Labels, risk: ArrayLike, *, known_weights: bool = False) -> Estimate:
    """The observed risk over the mean predicted risk. Above 1, the risks are too low.

    With no events the limits are NaN; if every risk is 0, so is the value.
    """
    observed = observed_risk(labels, known_weights=known_weights)
    risk = as_probabilities(risk, "risk", len(labels))
    expected = risk.mean()
    if expected == 0:
        return Estimate.undefined(len(labels), RATIO_RANGE)
    ratio = observed.value / expected
    influence = (observed.influence - ratio * (risk - expected)) / expected
    return Estimate.from_influence(ratio, influence, RATIO_RANGE, log_scale=True)


@pairs_rows
def calibration_groups(
    labels: Labels, risk: ArrayLike, n_groups: int | None = None
) -> CalibrationGroups:
    """Predicted and observed risk in groups by quantile of risk.

    By default there are 3 to 10 groups, with an average of 15 events or more where possible.
    Equal risks stay together and no group has under five patients, so fewer may be returned.
    """
    check_labels(labels)
    risk = as_probabilities(risk, "risk", len(labels))
    if len(labels) < FEWEST_PATIENTS:
        raise InputError(
            f"A calibration group needs {FEWEST_PATIENTS} patients, but there are only "
            f"{len(labels)} in all. Score a larger cohort."
        )
    if n_groups is None:
        n_groups = min(max(labels.n_cases // EVENTS_A_GROUP, FEWEST_GROUPS), MOST_GROUPS)
    order = np.argsort(risk)
    groups = np.split(order, _cuts(risk[order], as_count(n_groups, "n_groups")))
    observed, size = np.array([_observed_and_effective_size(labels, rows) for rows in groups]).T
    predicted = np.array([risk[rows].mean() for rows in groups])
    patients = np.array([len(rows) for rows in groups])
    return CalibrationGroups(predicted, observed, *wilson_limits(observed, size), patients)


def _cuts(sorted_risk: Floats, n_groups: int) -> list[int]:
    """Where each later group starts: at the change of risk that is nearest to each quantile."""
    n = len(sorted_risk)
    n_groups = min(n_groups, n // FEWEST_PATIENTS)
    changes = np.flatnonzero(np.diff(sorted_risk)) + 1
    changes = changes[(changes >= FEWEST_PATIENTS) & (changes <= n - FEWEST_PATIENTS)]
    if not len(changes):
        return []
    quantiles = np.arange(1, n_groups) * n / n_groups
    nearest = changes[np.searchsorted((changes[:-1] + changes[1:]) / 2, quantiles)]
    cuts: list[int] = []
    for cut in nearest.tolist():
        if not cuts or cut - cuts[-1] >= FEWEST_PATIENTS:
            cuts.append(cut)
    return cuts


def _estimate_weighted_risk(labels: Labels, rows: Ints) -> tuple[float, float]:
    """Return a group's risk and effective size, when its patients span several censoring groups."""
    is_member = np.zeros(len(labels), dtype=bool)
    is_member[rows] = True
    risk = mean_among(labels, labels.is_case, is_member, PROPORTION)
    if not 0 < risk.value < 1 or np.isclose(risk.value, 1):
        return risk.value, max(int(np.count_nonzero(labels.weight[rows])), 1)
    return risk.value, risk.value * (1 - risk.value) / risk.standard_error**2


def _observed_and_effective_size(labels: Labels, rows: Ints) -> tuple[float, float]:
    """A group's risk, and the number of uncensored patients that would give it as precisely."""
    is_case = labels.is_case[rows]
    if labels.time is None or labels.event is None or labels.horizon is None:
        return float(is_case.mean()), len(rows)
    if len(labels.groups) > 1:
        return _estimate_weighted_risk(labels, rows)
    event = labels.event[rows]
    curve = aalen_johansen(labels.time[rows], event, max(labels.cause, int(event.max())))
    event_free = curve.event_free(labels.horizon)[0]
    if curve.last_time < labels.horizon and event_free > 0:
        return np.nan, np.nan
    n_known = int(np.count_nonzero(labels.weight[rows]))
    observed = float(curve.at(labels.horizon)[0, labels.cause - 1])
    if not is_case.any() or np.isclose(observed, 1):
        # The variance is 0 here, and says nothing of the precision.
        return observed, max(n_known, 1)
    error = float(curve.standard_error(labels.horizon)[0, labels.cause - 1])
    return observed, observed * (1 - observed) / error**2
