"""Reconciling the times of two events that were recorded in different units."""

from itertools import product

import numpy as np

from colocast.data.cohort import FollowUp
from colocast.data.durations import DAYS_IN
from colocast.data.schema import Schema
from colocast.numerics.arrays import Floats

# Decimal fractions of a month or year that are under four days, the coarsest first.
_STEP_DAYS = sorted(
    [DAYS_IN["months"] / 10**digits for digits in (1, 2, 3, 4)]
    + [DAYS_IN["years"] / 10**digits for digits in (2, 3, 4, 5)],
    reverse=True,
)
_GRID_TOLERANCE_DAYS = 1e-5
_MIN_DISTINCT_TIMES = 10


def align_to_terminal_events(schema: Schema, events: dict[str, FollowUp]) -> dict[str, FollowUp]:
    """Return `events`, with times that differ from a terminal event's only by rounding set to it.

    A last check on day 100 and a death at 3.3 months (day 100.4) are the same day.
    """
    aligned = dict(events)
    terminal = [name for name in events if schema.events[name].terminal]
    for name, end in product([name for name in events if name not in terminal], terminal):
        days, end_days = aligned[name].days, events[end].days
        steps = {_find_step_days(days), _find_step_days(end_days)}
        if len(steps) == 2:
            is_same_day = events[end].happened & (np.abs(days - end_days) <= sum(steps) / 2 + 1e-9)
            aligned[name] = FollowUp(np.where(is_same_day, end_days, days), events[name].happened)
    return aligned


def _find_step_days(days: Floats) -> float:
    """Return the step in `_STEP_DAYS` to which the times were rounded, or 0 if there is none."""
    distinct = np.unique(days[np.isfinite(days)][:1000])
    if len(distinct) < _MIN_DISTINCT_TIMES:
        return 0.0
    for step in _STEP_DAYS:
        if np.all(np.abs(distinct - step * np.round(distinct / step)) < _GRID_TOLERANCE_DAYS):
            return step
    return 0.0
