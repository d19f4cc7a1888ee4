"""Planning a patient's follow-up visits from their own curve of relapse."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use, which spares a prediction the wait.

from colocast.core.contract import RiskModel
from colocast.core.results import Curves
from colocast.data.durations import DAYS_IN, Duration
from colocast.data.questions import Task
from colocast.data.schema import Schema
from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.numerics.schedules import fewest_within, least_delay
from colocast.numerics.steps import ratio_or_zero

_USUAL_DAYS = DAYS_IN["months"] * np.array([*range(3, 25, 3), *range(30, 61, 6)])
# About a week, and a whole share of a month, so that the usual visits can be chosen too.
_STEP_DAYS = DAYS_IN["months"] / 4
_FEWEST_STEPS, _MOST_STEPS = 24, 480
# This leaves a ninth of a bunching every six months, and none of one every three.
_SMOOTHING_DAYS = 2 * DAYS_IN["months"]
MOST_VISITS = 60
# A low risk alone would allow years between visits, and so a long delay for each relapse.
_MAX_INTERVAL_DAYS = DAYS_IN["years"]
CAVEAT = (
    "the curve was smoothed, since recorded relapses bunch at the old visit times; the plan ends "
    "where the model does; an earlier finding is not shown to lengthen life"
)


@dataclass(frozen=True)
class Schedule:
    """`days` count from time zero. `delay` is the mean wait for a visit, should the event come."""

    days: Floats
    risks: Floats
    delay: float


def why_not_plan(model: RiskModel, schema: Schema, task: Task) -> str:
    if not task.timed or model.given:
        return "A plan needs a model that gives the risk over time, and this one does not."
    if schema.events[task.event].terminal:
        return f"A plan is for an event that a visit can find, such as a relapse, not {task.event}."
    return ""


def plan(
    curves: Curves, landmark: Duration, visits: int | None, max_risk: float | None
) -> Iterator[dict[str, Schedule]]:
    """Each patient's `planned` and `usual` schedule, for the first of the curves' events."""
    span = float(curves.days[-1])
    n_steps = int(np.clip(round(span / _STEP_DAYS), _FEWEST_STEPS, _MOST_STEPS))
    grid, usual = np.linspace(0, span, n_steps + 1), _usual(landmark.days, span)
    _check(visits, max_risk, min(MOST_VISITS, n_steps))
    width = min(_SMOOTHING_DAYS, span / 8) / grid[1]
    max_steps = max(int(round(_MAX_INTERVAL_DAYS / grid[1], 6)), 1)
    for patient in curves.values:
        incidence = np.array([np.interp(grid, curves.days, own) for own in patient])
        # An event on the landmark's own day falls in the first step.
        steps = np.diff(incidence[:, 1:], prepend=0)
        mass = scipy.ndimage.gaussian_filter1d(steps, width, mode="reflect")
        risk = np.insert(np.cumsum(mass, axis=1), 0, 0, axis=1)
        event_free = 1 - risk.sum(axis=0)
        if max_risk is None:
            # A trace of risk everywhere spreads out the visits that the curve has no use for.
            places = least_delay(mass[0] + 1e-12, visits or len(usual))
        else:
            places = fewest_within(mass[0], event_free, max_risk, max_steps)
        yield {
            name: _assess(days, grid, risk[0], event_free, landmark.days)
            for name, days in (("planned", grid[places]), ("usual", usual))
        }


def _check(visits: int | None, max_risk: float | None, most: int) -> None:
    if visits is not None and max_risk is not None:
        raise InputError("Give a number of visits or a highest risk between them, not both.")
    if visits is not None and not (isinstance(visits, int | np.integer) and 1 <= visits <= most):
        raise InputError(f"The number of visits must be a whole one, from 1 to {most}.")
    if max_risk is not None and not (isinstance(max_risk, float) and 0 < max_risk < 1):
        raise InputError("The highest risk between visits must lie between 0 and 1, such as 0.05.")


def _usual(start: float, span: float) -> Floats:
    """Every 3 months for 2 years, then every 6 to year 5; and, like a plan, one at the end."""
    ahead = _USUAL_DAYS - start
    return np.append(ahead[(ahead > 0.5) & (ahead < span - 0.5)], span)


def _assess(days: Floats, grid: Floats, risk: Floats, event_free: Floats, start: float) -> Schedule:
    times = np.append(0, days)
    found = np.diff(np.interp(times, grid, risk))
    mean_time = np.diff(risk) @ (grid[1:] + grid[:-1]) / 2
    delay = (found @ days - mean_time) / risk[-1] if risk[-1] > 0 else np.nan
    risks = ratio_or_zero(found, np.interp(times[:-1], grid, event_free))
    return Schedule(start + days, np.minimum(risks, 1), float(delay))
