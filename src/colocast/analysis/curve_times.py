"""The times at which observed curves are tabulated, chosen so that no step dates an event."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from colocast.data.durations import DAYS_IN, snap
from colocast.data.outcomes import Outcome
from colocast.data.questions import Task
from colocast.numerics.arrays import Floats
from colocast.numerics.step_pooling import find_pooling_edges, list_candidate_edges

# No interval is split into parts shorter than the whole span divided by this.
_MAX_INTERVALS = 240
_TICK_INTERVAL_COUNTS = (6, 5, 4, 3)


@dataclass(frozen=True)
class CurveTimes:
    """Times in days from time zero. Every curve's times are a subset of the whole sample's.

    Otherwise the difference between two curves could isolate an event that each of them pools.

    Attributes
    ----------
    study : array
        Zero, the ticks, the landmarks and each landmark's horizons, in ascending order.
    required : array
        The subset at which every group's curve is given: the ticks, and the first horizons.
    by_cause : list of arrays
        The times of each cause's curve in the whole sample, coarsest first.
    """

    study: Floats
    required: Floats
    by_cause: list[Floats]

    @classmethod
    def from_outcome(cls, outcome: Outcome, task: Task) -> CurveTimes:
        study_times, ticks = _list_study_times(task), list_tick_times(task)
        study = np.union1d(study_times, ticks)
        first = [task.landmarks[0].days + horizon.days for horizon in task.horizons]
        candidates = snap(list_candidate_edges(study, study[-1] / _MAX_INTERVALS))
        by_cause = []
        for code in range(1, len(outcome.causes) + 1):
            pooled = _filter_candidates(candidates, study, outcome.days[outcome.cause == code])
            by_cause.append(np.concatenate([study, pooled]))
        return cls(study, np.union1d(ticks, snap(np.array(first))), by_cause)


def list_tick_times(task: Task) -> Floats:
    """Divide the curves' span into three to six round intervals, moved to a near study time."""
    study_times = _list_study_times(task)
    end = study_times[-1]
    round_counts = (
        count
        for unit in (DAYS_IN["years"] / 2, DAYS_IN["months"], 1)
        for count in _TICK_INTERVAL_COUNTS
        if round(end / count / unit, 6) % 1 == 0
    )
    ticks = snap(np.linspace(0, end, next(round_counts, 4) + 1))
    nearest = study_times[np.abs(study_times - ticks[:, None]).argmin(axis=1)]
    return np.where(np.abs(nearest - ticks) < ticks[1] / 3, nearest, ticks)


def select_group_times(
    event_times: Sequence[Floats], ungrouped_times: Floats, required: Floats, candidates: Floats
) -> list[Floats]:
    """Return, for each group, the `candidates` that lie five or more of its events apart.

    The groups' times are nested, from the group with most events to that with fewest. Each also
    pools the events of all later groups and the `ungrouped_times`, since the whole sample's curve
    minus those that are given at a time is the curve of these patients.
    """
    order = sorted(range(len(event_times)), key=lambda index: -len(event_times[index]))
    selected = {}
    for rank, index in enumerate(order):
        remainder = np.concatenate([ungrouped_times, *(event_times[i] for i in order[rank + 1 :])])
        for times in (remainder, event_times[index]):
            candidates = _filter_candidates(candidates, required, times)
        selected[index] = candidates
    return [selected[index] for index in range(len(event_times))]


def _list_study_times(task: Task) -> Floats:
    offsets = [0, *(horizon.days for horizon in task.horizons)]
    times = [landmark.days + offset for landmark in task.landmarks for offset in offsets]
    return np.unique(snap(np.array([0.0, *times])))


def _filter_candidates(candidates: Floats, required: Floats, event_times: Floats) -> Floats:
    """Keep, in their order, the `candidates` that pool the `event_times`, if there are any."""
    if not len(event_times):
        return candidates
    edges = find_pooling_edges(event_times, required, candidate_edges=candidates)
    return candidates[np.isin(candidates, edges)]
