"""Finding the update under which predicted and observed risks agree."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from colocast import metrics
from colocast.analysis.updating.adjustment import Adjustment, log_odds
from colocast.analysis.updating.updated import risks_at_horizons
from colocast.core.contract import FittedModel
from colocast.core.sample import Sample
from colocast.data.durations import Duration
from colocast.data.questions import Question
from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.validation.plan import MIN_SCORED_EVENTS, UpdateMethod
from colocast.validation.scoring import Scorer

# Observed and expected events must agree to this share.
_TOLERANCE = 1e-8


def learn_update(
    fitted: FittedModel, sample: Sample, method: UpdateMethod
) -> tuple[Adjustment, ...]:
    """An adjustment for each landmark. What too few events bear on is left as it was."""
    found = tuple(_learn(fitted, sample, at, method) for at in fitted.task.landmarks)
    if not any(own.errors[0].any() for own in found):
        raise InputError(
            f"The model cannot be updated: that needs {MIN_SCORED_EVENTS} patients with "
            f"{fitted.task.event}, and enough followed for as long. Add patients."
        )
    if method == "slope" and not any(own.slope_error for own in found):
        raise InputError(
            "The slope cannot be updated: in these patients, a higher predicted risk does not "
            "clearly go with more events, or tells them apart perfectly. Update the intercept, or "
            "fit a new model."
        )
    return found


def _learn(
    fitted: FittedModel, sample: Sample, landmark: Duration, method: UpdateMethod
) -> Adjustment:
    horizons = fitted.task.horizons
    scorers = [
        [Scorer(sample, Question(cause, landmark, horizon)) for horizon in horizons]
        for cause in fitted.causes
    ]
    ends = [_interval_ends(own) for own in scorers]
    nothing = np.zeros((len(scorers), len(horizons)))
    start = Adjustment(nothing, nothing, tuple(own[-1] + 1 if own else 0 for own in ends))
    if not any(ends):
        return start
    eligible = sample.outcome.eligible(landmark)
    risks = risks_at_horizons(fitted, sample.cohort[eligible], landmark)
    targets = [
        (cause, end, scorers[cause][end].labels) for cause, own in enumerate(ends) for end in own
    ]
    # Each horizon is scored on the patients whose censoring strata can be followed to it.
    rows = {
        end: np.searchsorted(eligible, scorers[cause][end].eligible) for cause, end, _ in targets
    }
    # Each interval takes the intercept of the next end, and those past the last take the last's.
    shares = np.zeros((*nothing.shape, len(targets)))
    for number, (cause, end, _) in reversed(list(enumerate(targets))):
        shares[cause, : None if end == ends[cause][-1] else end + 1] = np.eye(len(targets))[number]
    last = len(ends[0]) - 1
    if method == "slope" and ends[0]:
        _, end, labels = targets[last]
        scored = risks[rows[end], 0]
        slope = metrics.calibration_slope(labels, scored[:, end])
        if slope.lower > 0:
            information = labels.weight * scored[:, end] * (1 - scored[:, end])
            centre = float(np.average(log_odds(scored[:, -1]), weights=information))
            start = replace(
                start, slope=slope.value, slope_error=slope.standard_error, centre=centre
            )
    spread = log_odds(risks[:, 0, -1]) - start.centre

    def adjust(trial: Floats) -> Adjustment:
        slope = float(np.exp(trial[-1])) if start.slope_error else 1.0
        intercepts = shares @ trial[: len(targets)]
        # About the centre, so that a change in the slope hardly moves the level.
        intercepts[0] -= (slope - 1) * start.centre
        return replace(start, intercepts=intercepts, slope=slope)

    def gaps(trial: Floats) -> Floats:
        new = adjust(trial).apply(risks)
        misses = [
            own.weight * (own.is_case - new[rows[end], cause, end]) / own.n_cases
            for cause, end, own in targets
        ]
        if start.slope_error:
            misses.append(misses[last] * spread[rows[targets[last][1]]])
        return np.array([own.sum() for own in misses])

    solved = adjust(
        _solve(gaps, [0.0] * len(targets) + [np.log(start.slope)] * bool(start.slope_error))
    )
    new = solved.apply(risks)
    errors = [
        metrics.calibration_intercept(own, new[rows[end], k, end]).standard_error
        for k, end, own in targets
    ]
    return replace(solved, errors=shares @ np.array(errors))


def _interval_ends(scorers: Sequence[Scorer]) -> list[int]:
    """The horizons that end an interval of their own, each with enough new events."""
    usable = [place for place, scorer in enumerate(scorers) if not scorer.reason]
    ends: list[int] = []
    counted = 0
    for place in usable:
        if (cases := scorers[place].labels.n_cases) - counted >= MIN_SCORED_EVENTS:
            ends, counted = [*ends, place], cases
    # A few events that are left over join the last interval.
    return [*ends[:-1], *usable[-1:]]


def _solve(gaps: Callable[[Floats], Floats], start: list[float]) -> Floats:
    from scipy.optimize import least_squares

    found = least_squares(gaps, start, bounds=(-30, 30), xtol=1e-14, ftol=None, gtol=1e-14)
    if not np.abs(found.fun).max() < _TOLERANCE:
        raise InputError(
            "The model cannot be updated: no change of level brings its risks to those observed, "
            "as when it gives a risk of exactly 0 or everyone has the event. Fit a new model."
        )
    return found.x
