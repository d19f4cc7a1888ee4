"""Spreading rounded follow-up times over their intervals.

A rounded time stands for an interval. The patients who share one are spread evenly over it, which
gives the life-table estimate in every model and score.
"""

from dataclasses import dataclass, replace

import numpy as np

from colocast.data.cohort import Cohort, FollowUp
from colocast.data.durations import snap
from colocast.data.questions import Task
from colocast.data.spelling import header_key
from colocast.data.time_grid import TimeGrid
from colocast.numerics.arrays import Bools, Floats

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_MAX_SORT_PREDICTORS = 8


@dataclass(frozen=True)
class CoarseColumn:
    """A time column on a grid. `happened` marks the patients with any event that is timed by it."""

    name: str
    grid: TimeGrid
    days: Floats
    happened: Bools


def spread_times(
    cohort: Cohort, task: Task, corrections: dict[str, tuple[CoarseColumn, float]]
) -> Cohort:
    """`corrections` has each column, and its intervals' start in steps from the recorded time."""
    schema, recorded = cohort.schema, cohort.events
    timed = [name for name in recorded if schema.events[name].time]
    terminal = [name for name in timed if schema.events[name].terminal]
    non_terminal = [name for name in timed if name not in terminal]
    positions = _assign_positions(cohort, task)
    days = {name: event.days for name, event in recorded.items()}
    for name in timed:
        if correction := corrections.get(header_key(schema.events[name].time)):
            # A death in the same unit as an earlier event lies in the rest of that unit.
            follows = np.zeros(len(cohort), dtype=bool)
            for other in non_terminal if name in terminal else ():
                follows |= recorded[other].happened & (recorded[other].days == days[name])
            later = np.where(follows & recorded[name].happened, (1 + positions) / 2, positions)
            days[name] = _spread_column(*correction, days[name], later)
    for end in terminal:
        for name in timed:
            # Follow-up that ended with a terminal event still ends with it.
            ends_there = ~recorded[name].happened & (recorded[name].days == recorded[end].days)
            is_past = (days[name] > days[end]) & (name in non_terminal)
            days[name] = np.where(
                recorded[end].happened & (ends_there | is_past), days[end], days[name]
            )
    known_at = dict(cohort.known_at)
    for predictor, known_days in cohort.known_at.items():
        for name in timed:
            source = schema.column(predictor).known_from or ""
            if header_key(source) == header_key(schema.events[name].time):
                known_at[predictor] = np.where(
                    known_days == recorded[name].days, days[name], known_days
                )
    events = {name: FollowUp(days[name], event.happened) for name, event in recorded.items()}
    return replace(cohort, events=events, known_at=known_at)


def _assign_positions(cohort: Cohort, task: Task) -> Floats:
    """Return each patient's position in (0, 1) within an interval, whatever the order of rows.

    Multiples of the golden ratio are evenly spread in every run of consecutive ranks, so the
    positions are uniform among patients with the same outcome, and unrelated to the predictors.
    """
    keys: list[Floats | Bools] = []
    for name in sorted(cohort.events, key=lambda name: name != task.event):
        keys += [cohort.events[name].days, cohort.events[name].happened]
    keys += [cohort.values[name] for name in sorted(cohort.values)[:_MAX_SORT_PREDICTORS]]
    positions = np.empty(len(cohort))
    positions[np.lexsort(keys[::-1])] = np.arange(1, len(cohort) + 1) * _GOLDEN_RATIO % 1
    return positions


def _spread_column(
    column: CoarseColumn, interval_start: float, days: Floats, positions: Floats
) -> Floats:
    grid, happened = column.grid, column.happened
    is_rounded, points = grid.contains(days), grid.round_days(days)
    # Last contacts may be exact although the events are not.
    if not grid.is_partial and 2 * is_rounded[~happened].sum() < np.sum(~happened):
        is_rounded &= happened
    start = points + interval_start * grid.step_days
    stop = start + grid.step_days
    # Follow-up that was cut off at a round time, such as 5 years, did reach that time.
    is_last = (points == points.max()) & (not grid.is_midpoint)
    if interval_start < 0 or not happened[is_last].any():
        start = np.where(is_last & ~happened, points, start)
        stop = np.where(is_last, points, stop)
    start = start.clip(min=0)
    return np.where(is_rounded, snap(start + positions * (stop - start)), days)
