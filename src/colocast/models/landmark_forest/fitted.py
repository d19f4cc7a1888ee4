"""A fitted landmark forest."""

from dataclasses import asdict, dataclass

import numpy as np

from colocast.core.results import Note, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.schema import Schema
from colocast.models.landmark import FittedLandmarkModel, Measure
from colocast.models.landmark_forest.recalibration import Recalibration, Risks
from colocast.models.landmark_forest.tuning import Trial
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.curve_timing import CurveTiming, interpolate_curves
from colocast.numerics.forest import Forest


def with_landmark(values: Floats, position: Ints | int) -> Floats:
    """The forest's features: the predictors, then the landmark's position."""
    return np.column_stack([values, np.broadcast_to(position, len(values))])


@dataclass(frozen=True)
class FittedLandmarkForest(FittedLandmarkModel):
    """`trials` lists the settings that were tried, the chosen ones first.

    The leaves hold risks at the horizons only, and `timings`, for each landmark and cause, fills in
    the curves between them. Without `timings`, the leaves hold whole curves.
    """

    forest: Forest
    recalibration: Recalibration | None
    trials: tuple[Trial, ...]
    timings: tuple[tuple[CurveTiming, ...], ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        expected = (len(self.task.landmarks), len(self.causes))
        if self.recalibration and self.recalibration.intercepts.shape != expected:
            raise ValueError("the recalibration does not match the landmarks and causes")
        if tuple(self.forest.n_levels[:-1]) != self.inputs.n_levels:
            raise ValueError("the forest does not match the predictors' levels")
        final_positions = [[timing.positions[-1] for timing in row] for row in self.timings]
        if final_positions not in ([], np.full(expected, len(self.task.horizons)).tolist()):
            raise ValueError("timings does not match the landmarks, causes and horizons")

    def _incidence(self, values: Floats, position: int, days: Floats) -> Floats:
        return self._risks_of(values)(position, days)

    def _risks_of(self, values: Floats) -> Measure:
        window, first = np.array([self.task.window.days]), None

        def measure(position: int, days: Floats) -> Floats:
            nonlocal first
            times = np.append(days, window)
            incidence = self.forest.predict_incidence(with_landmark(values, position), times)
            if self.recalibration is None:
                return incidence[:, :, :-1]
            if position == 0:
                first = incidence[:, :, -1]
            elif first is None:
                first = self.forest.predict_incidence(with_landmark(values, 0), window)[:, :, 0]
            return self.recalibration.apply(Risks(incidence, first), position)[:, :, :-1]

        def interpolate_measure(position: int, days: Floats) -> Floats:
            risks = measure(position, np.array([horizon.days for horizon in self.task.horizons]))
            return interpolate_curves(risks, self.timings[position], days)

        return interpolate_measure if self.timings else measure

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        text = "the forest never split, so this is the average risk of all patients and landmarks"
        constant = Note(text, np.full(len(cohort), self.forest.n_splits == 0))
        return [*super().notes(cohort, landmark), constant]

    def _summary(self, schema: Schema) -> Summary:
        cautions = ("never split, so everyone gets the same risk.",) * (self.forest.n_splits == 0)
        tables = {"tuning": [asdict(trial) for trial in self.trials]} if self.trials[1:] else {}
        # A forest needs at least as many patients as a regression on its predictors.
        parameters = sum(max(levels - 1, 1) for levels in self.inputs.n_levels)
        return Summary("", cautions, tables=tables, parameters=parameters)
