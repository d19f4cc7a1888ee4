"""Landmark stacking: one row for each patient at each landmark that they reach event-free."""

from dataclasses import dataclass, replace

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.outcomes import Outcome
from colocast.data.questions import Task
from colocast.features.inputs import Inputs
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.suppression import is_small


@dataclass(frozen=True)
class Stack:
    """Rows in order of landmark and, within it, of `Outcome.eligible`.

    Attributes
    ----------
    distinct : array, shape (at most rows, predictors)
        A patient's predictors, held again only at a landmark by which they have changed.
    source : array of int
        Where in `distinct` the predictors are, as they were known at the row's landmark.
    patient, landmark : array of int
        The patient's `origin`, and the landmark's position in the task.
    days, cause : arrays
        The outcome, counted from the landmark and censored at the end of the window.
    """

    distinct: Floats
    source: Ints
    patient: Ints
    landmark: Ints
    days: Floats
    cause: Ints

    def __getitem__(self, rows: Bools) -> Stack:
        by_row = ("source", "patient", "landmark", "days", "cause")
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})

    @property
    def values(self) -> Floats:
        """A copy of every row's predictors, shape (rows, predictors)."""
        return self.distinct[self.source]

    def column(self, place: int, rows: Bools | slice = slice(None)) -> Floats:
        return np.ascontiguousarray(self.distinct[:, place])[self.source[rows]]

    def rows_of_an_event(self, with_event: Bools) -> float:
        """How many times over the stack counts these events, since windows overlap."""
        patients = self.patient[with_event]
        return len(patients) / len(np.unique(patients)) if len(patients) else 1.0

    def is_rare_cause(self, code: int) -> bool:
        """Whether one to four patients have this cause. Effects on it would describe them."""
        return bool(is_small(len(np.unique(self.patient[self.cause == code]))))

    def patients_by_level(self, column: int, n_levels: int, rows: Bools) -> Ints:
        """The number of distinct patients at each level of a category, among `rows`."""
        pairs = np.unique(self.patient[rows] * n_levels + self.column(column, rows).astype(int))
        return np.bincount(pairs % n_levels, minlength=n_levels)


def stack_landmarks(cohort: Cohort, outcome: Outcome, task: Task, inputs: Inputs) -> Stack:
    recipe = inputs.recipe
    can_change = bool(recipe.measured) or any(name in cohort.known_at for name in recipe.predictors)
    latest, source = np.full((len(cohort), len(inputs.names)), np.nan), np.zeros(len(cohort), int)
    distinct: list[Floats] = []
    parts = []
    for position, landmark in enumerate(task.landmarks):
        eligible, since = outcome.eligible(landmark), outcome.since(landmark)
        # Whoever reaches a landmark has reached the first.
        if can_change or not position:
            values = inputs.transform(cohort[eligible].as_of(landmark.days))
            changed = (values != latest[eligible]).any(axis=1) | (position == 0)
            source[eligible[changed]] = sum(map(len, distinct)) + np.arange(changed.sum())
            distinct.append(values[changed])
            latest[eligible] = values
        parts.append(
            (
                source[eligible],
                cohort.origin[eligible],
                np.full(len(eligible), position),
                np.minimum(since.days, task.window.days),
                np.where(since.days <= task.window.days, since.cause, 0),
            )
        )
    by_row = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return Stack(np.concatenate(distinct), *by_row)
