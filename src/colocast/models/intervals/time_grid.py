"""The periods after each landmark, within which the pilot model's hazards are constant."""

from dataclasses import dataclass

import numpy as np

from colocast.data.questions import Task
from colocast.features.stacking import Stack
from colocast.models.intervals.likelihood import Observations
from colocast.numerics.arrays import Floats

# Period edges as fractions of the window. Hazards change fastest soon after time zero.
_EDGE_FRACTIONS = np.array([1 / 36, 1 / 12, 1 / 6, 1 / 3, 1 / 2, 2 / 3, 5 / 6])
_MIN_EDGE_SEPARATION = 0.1
_MAX_BASELINE_STEPS = 24


@dataclass(frozen=True)
class TimeGrid:
    """Cells are ordered by landmark, then by period.

    Attributes
    ----------
    edges : array, shape (periods + 1,)
        Days after a landmark, from 0 to the window. Every horizon is among them.
    covariates : array, shape (covariates, landmarks, periods)
        A constant, the standardised log time since time zero and, if inputs are updated at
        landmarks, the standardised time since the landmark.
    """

    edges: Floats
    covariates: Floats

    def __post_init__(self) -> None:
        if self.covariates.shape[2:] != (len(self.edges) - 1,) or (np.diff(self.edges) <= 0).any():
            raise ValueError(
                f"edges must increase and match covariates of shape {self.covariates.shape}."
            )

    @classmethod
    def from_task(cls, task: Task, has_updated_inputs: bool) -> TimeGrid:
        horizons = np.array([horizon.days for horizon in task.horizons])
        edges = _EDGE_FRACTIONS * task.window.days
        is_separate = np.abs(np.log(edges[:, None] / horizons)).min(axis=1) > _MIN_EDGE_SEPARATION
        edges = np.union1d(edges[is_separate], [0, *horizons])
        since_landmark, since_zero = _compute_midpoints(task, edges)
        times = [np.log(since_zero + task.window.days / 6), *[since_landmark] * has_updated_inputs]
        weights = np.broadcast_to(np.diff(edges), since_zero.shape)
        times = [time - np.average(time, weights=weights) for time in times]
        return cls(edges, np.array([np.ones_like(weights), *(time / time.std() for time in times)]))

    def tabulate_outcomes(self, task: Task, stack: Stack, cause_count: int) -> list[Observations]:
        """Return each cause's observations, with a row for each of `stack.distinct`.

        Where landmarks' windows overlap, cells are weighted so that follow-up counts only once.
        """
        since_landmark, since_zero = _compute_midpoints(task, self.edges)
        elapsed = since_zero[..., None] - [landmark.days for landmark in task.landmarks]
        weights = 1 / ((elapsed > 0) & (elapsed < task.window.days)).sum(axis=2)
        shape = (len(stack.distinct), *weights.shape)
        exposures = np.zeros(shape)
        exposures[stack.source, stack.landmark] = np.clip(
            stack.days[:, None] - self.edges[:-1], 0, np.diff(self.edges)
        )
        exposures = (exposures * weights).reshape(shape[0], -1)
        periods = np.searchsorted(self.edges[1:-1], stack.days)
        steps = _build_steps(since_zero)
        if len(self.covariates) > 2:
            landmarks = np.indices(weights.shape)[0]
            steps = np.hstack([steps, _build_steps(since_landmark), _build_steps(landmarks)])
        covariates, observations = self.covariates.reshape(len(self.covariates), -1), []
        for cause in range(1, cause_count + 1):
            events = np.zeros(shape)
            events[stack.source, stack.landmark, periods] = stack.cause == cause
            events = (events * weights).reshape(shape[0], -1)
            observations.append(Observations(events, exposures, steps, covariates))
        return observations


def _compute_midpoints(task: Task, edges: Floats) -> tuple[Floats, Floats]:
    """Return each cell's days since its landmark, and since time zero."""
    landmarks = np.array([landmark.days for landmark in task.landmarks])[:, None]
    since_zero = landmarks + (edges[:-1] + edges[1:]) / 2
    return np.broadcast_to(since_zero[0] - landmarks[0], since_zero.shape), since_zero


def _build_steps(times: Floats) -> Floats:
    """Return centred step functions of `times`, shape (cells, steps), densest at early times."""
    cuts = np.unique(times.round(3))[:-1]
    if len(cuts) > _MAX_BASELINE_STEPS:
        fractions = np.linspace(0, 1, _MAX_BASELINE_STEPS) ** 1.5
        cuts = np.unique(cuts[np.round(fractions * (len(cuts) - 1)).astype(int)])
    steps = times.round(3).reshape(-1, 1) > cuts
    return np.asarray(steps - steps.mean(axis=0))
