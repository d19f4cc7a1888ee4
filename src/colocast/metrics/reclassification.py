"""Whether a new model moves cases' risks up and controls' down, compared with an old one."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from colocast.errors import InputError
from colocast.metrics.estimate import Estimate
from colocast.metrics.inputs import check_labels, pairs_rows
from colocast.metrics.means import mean_among
from colocast.numerics.arrays import Floats
from colocast.numerics.censoring import Labels, label_outcomes
from colocast.numerics.checks import as_probabilities, check_choice

Part = Literal["total", "events", "non_events"]
PART_RANGE, TOTAL_RANGE = (-1.0, 1.0), (-2.0, 2.0)


@pairs_rows
def nri(
    labels: Labels,
    new: ArrayLike,
    old: ArrayLike,
    *,
    part: Part = "total",
    estimator: Literal["weights", "kaplan_meier"] = "weights",
) -> Estimate:
    """The category-free net reclassification improvement, from -2 to 2.

    It is the sum of two parts: the net share of `events` whose risk rose, and of `non_events`
    whose risk fell. `kaplan_meier` fits a curve for each direction of change (Aalen-Johansen's,
    under competing risks), and is NaN if the follow-up of one ends before the horizon.
    """
    check_choice(estimator, "estimator", ("weights", "kaplan_meier"))
    direction = np.sign(_change(labels, new, old, part))
    if estimator == "weights" or labels.time is None:
        return _improvement(labels, direction, part)
    if len(labels.groups) > 1:
        raise InputError("The Kaplan-Meier NRI cannot use censoring groups. Use the weights.")
    assert labels.event is not None
    assert labels.horizon is not None
    # Weighting by each direction's own censoring curve gives exactly that direction's incidence.
    by_direction = label_outcomes(
        labels.time, labels.event, labels.horizon, cause=labels.cause, groups=direction
    )
    if by_direction.uncensored == 0:
        return Estimate.undefined(len(labels), TOTAL_RANGE)
    return _improvement(labels, direction, part, by_direction)


@pairs_rows
def idi(labels: Labels, new: ArrayLike, old: ArrayLike, *, part: Part = "total") -> Estimate:
    """The integrated discrimination improvement.

    It is the sum of two parts: the mean rise in the risk of `events`, and fall for `non_events`.
    """
    return _improvement(labels, _change(labels, new, old, part), part)


def _change(labels: Labels, new: ArrayLike, old: ArrayLike, part: Part) -> Floats:
    check_labels(labels)
    check_choice(part, "part", ("total", "events", "non_events"))
    return as_probabilities(new, "new", len(labels)) - as_probabilities(old, "old", len(labels))


def _improvement(
    labels: Labels, change: Floats, part: Part, weighted_by: Labels | None = None
) -> Estimate:
    if part == "total":
        events = _improvement(labels, change, "events", weighted_by)
        return events - _improvement(labels, -change, "non_events", weighted_by)
    gain, among = (change, labels.is_case) if part == "events" else (-change, ~labels.is_case)
    return mean_among(labels, gain, among, PART_RANGE, values_weighted_by=weighted_by)
