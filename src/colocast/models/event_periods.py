"""The periods over which a landmark model may pool its events."""

import numpy as np

from colocast.data.durations import snap
from colocast.data.questions import Task
from colocast.features.stacking import Stack
from colocast.numerics.arrays import Floats
from colocast.numerics.step_pooling import MAX_PERIODS, find_pooling_edges, list_candidate_edges


def list_horizon_edges(task: Task) -> Floats:
    """Return day 0 and the horizons, in days: the times at which risks must be exact."""
    return np.array([0.0, *(horizon.days for horizon in task.horizons)])


def list_landmark_edges(stack: Stack, task: Task, cause_code: int) -> list[Floats]:
    """Return, for each landmark, the days after it on which a period of one cause may end.

    Landmarks share events. Their edges are therefore all taken from one partition of the time
    since time zero, so that subtracting two overlapping periods leaves whole periods.
    """
    landmark_days = np.array([landmark.days for landmark in task.landmarks])
    rows = np.flatnonzero(stack.cause == cause_code)
    rows = rows[np.unique(stack.patient[rows], return_index=True)[1]]
    required_edges = np.unique(snap(landmark_days[:, None] + list_horizon_edges(task)))
    edges = find_pooling_edges(
        snap(landmark_days[stack.landmark[rows]] + stack.days[rows]),
        required_edges,
        candidate_edges=list_candidate_edges(required_edges, task.window.days / MAX_PERIODS),
    )
    return [snap(edges - days) for days in landmark_days]
