"""A fitted model of any kind, wrapped in an update."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from colocast.analysis.updating.adjustment import Update, log_odds
from colocast.core.contract import FittedModel
from colocast.core.results import Curves, Note, Row, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.questions import Question
from colocast.data.schema import Schema
from colocast.numerics.arrays import Floats
from colocast.numerics.intervals import says_nothing, widen_fully
from colocast.numerics.steps import Z_95, ratio_or_zero

_SCALED = {"coefficients", "if_missing"}


def risks_at_horizons(fitted: FittedModel, cohort: Cohort, landmark: Duration) -> Floats:
    """Shape (patients, causes, the task's horizons)."""
    horizons = fitted.task.horizons
    questions = [Question(cause, landmark, each) for cause in fitted.causes for each in horizons]
    return fitted.predict_risk(cohort, questions).reshape(-1, len(fitted.causes), len(horizons))


@dataclass(frozen=True)
class Updated(FittedModel):
    """It is saved as its `base` and its `update`, since `base` may be of any kind."""

    base: FittedModel
    update: Update

    @classmethod
    def of(cls, base: FittedModel, update: Update) -> Self:
        shapes = [own.intercepts.shape for own in update.adjustments]
        if shapes != [(len(base.causes), len(base.task.horizons))] * len(base.task.landmarks):
            raise ValueError("the update does not match the model's landmarks and horizons")
        return cls(base.task, base.causes, base, update)

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        risks = self.base.predict_risk(cohort, questions)
        for landmark in {question.landmark for question in questions}:
            asked = [place for place, own in enumerate(questions) if own.landmark == landmark]
            causes = [self.causes.index(questions[place].event) for place in asked]
            days = [questions[place].horizon.days for place in asked]
            risks[:, asked] = self._move(cohort, landmark, risks[:, asked], causes, days)
        return risks

    def _move(
        self, cohort: Cohort, landmark: Duration, risks: Floats, causes: Any, days: Any
    ) -> Floats:
        """Between horizons, the updated risk rises in step with the original one."""
        old = risks_at_horizons(self.base, cohort, landmark)
        shares = self.task.neighbours(landmark).items()
        new = sum(share * self.update.adjustments[at].apply(old) for at, share in shares)
        old, new = (np.insert(each, 0, 0, axis=2) for each in (old, new))
        start = self._interval(days)
        rise = old[:, causes, start + 1] - old[:, causes, start]
        left = ratio_or_zero(old[:, causes, start + 1] - risks, rise)
        return np.asarray(new[:, causes, start + 1] * (1 - left) + new[:, causes, start] * left)

    def _interval(self, days: Any) -> Any:
        ends = [horizon.days for horizon in self.task.horizons]
        return np.minimum(np.searchsorted(ends, days), len(ends) - 1)

    def predict_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        """The original interval in log odds, widened by the update's own error."""
        original = self.base.predict_with_limits(cohort, questions)
        old, limits = log_odds(original[0]), original[1:]
        risks, unknown = self.predict_risk(cohort, questions), says_nothing(limits)
        ends = [Question(self.causes[0], own.landmark, self.task.window) for own in questions]
        at_window = log_odds(self.base.predict_risk(cohort, ends))
        for place, question in enumerate(questions):
            cause, reach = self.causes.index(question.event), np.zeros((2, len(cohort)))
            for at, share in self.task.neighbours(question.landmark).items():
                own = self.update.adjustments[at]
                slope, slope_error = (1, 0) if cause else (own.slope, own.slope_error)
                error = own.errors[cause, self._interval(question.horizon.days)]
                added = Z_95 * np.hypot(error, slope_error * (at_window[:, place] - own.centre))
                carried = slope * (log_odds(limits[:, :, place]) - old[:, place])
                reach += share * np.hypot(carried, added)
            moved = expit(log_odds(risks[:, place]) + reach * [[-1], [1]])
            # A risk of 0 has no log odds to move, and keeps the limits that it had.
            limits[:, :, place] = np.where(risks[:, place] > 0, moved, limits[:, :, place])
        return widen_fully(limits, unknown)

    def predict_curves(self, cohort: Cohort, landmark: Duration) -> Curves:
        curves = self.base.predict_curves(cohort, landmark)
        causes, days = np.meshgrid(range(len(self.causes)), curves.days, indexing="ij")
        return Curves(
            curves.names, curves.days, self._move(cohort, landmark, curves.values, causes, days)
        )

    def predict_trajectories(self, cohort: Cohort, landmark: Duration) -> dict[str, Curves]:
        return self.base.predict_trajectories(cohort, landmark)

    @property
    def original(self) -> FittedModel:
        return self.base.original

    @property
    def history(self) -> tuple[str, ...]:
        return self.base.history

    def needs(self, predictors: tuple[str, ...]) -> tuple[str, ...]:
        return self.base.needs(predictors)

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        notes, everyone = self.original.notes(cohort, landmark), np.ones(len(cohort), dtype=bool)
        for at in self.task.neighbours(landmark):
            for cause, reached in zip(
                self.causes, self.update.adjustments[at].reached, strict=True
            ):
                if gap := self._gap(at, reached):
                    notes.append(Note(f"the latest update {gap}", everyone, cause))
        return notes

    def _gap(self, at: int, reached: int) -> str:
        """What the update's patients could not show at one landmark, if anything."""
        where = f" at landmark {self.task.landmarks[at]}" * self.task.timed
        if not reached:
            return f"had too few events to change this prediction{where}"
        if reached == len(self.task.horizons):
            return ""
        last = self.task.horizons[reached - 1]
        return f"rests{where} on horizons up to {last}, and is extrapolated beyond"

    def equation(self, schema: Schema) -> dict[str, Any] | None:
        keys, own = self.base.equation(schema), self.update.adjustments[0]
        if keys is None or self.task.timed:
            return None
        scaled = {key: _times(keys[key], own.slope) for key in keys.keys() & _SCALED}
        return keys | scaled | {"intercept": own.slope * keys["intercept"] + own.intercepts.item()}

    def summary(self, schema: Schema) -> Summary:
        """The original's effects, equation and nomogram are left out: they give the old risks."""
        base, update = self.base.summary(schema), self.update
        what = "intercept" if update.method == "intercept" else "intercept and slope"
        method = (
            f"{base.method} Its {what} on the log-odds scale "
            f"{'was' if update.method == 'intercept' else 'were'} then updated in "
            f"{update.patients:,} other patients"
            f"{', at each landmark, with weights for censoring' * self.task.timed}. The parent "
            f"model is “{update.parent_name}”, with SHA-256 {update.parent}."
        )
        tables = {"update": list(self._rows())}
        cautions = (*base.cautions, *self._cautions())
        return Summary(
            method, cautions, tables=tables, parameters=base.parameters, history=base.history
        )

    def _cautions(self) -> Iterator[str]:
        pairs = list(zip(self.task.landmarks, self.update.adjustments, strict=True))
        for at, own in enumerate(self.update.adjustments):
            if gap := self._gap(at, own.reached[0]):
                yield f"has an update that {gap}."
        flat = [at.text for at, own in pairs if own.errors[0].any() and not own.slope_error]
        if flat and self.update.method == "slope":
            yield (
                f"had only its level updated at landmark {', '.join(flat)}, where its slope was "
                "not clearly above zero."
            )

    def _rows(self) -> Iterator[Row]:
        for landmark, own in zip(self.task.landmarks, self.update.adjustments, strict=True):
            for (cause, place), intercept in np.ndenumerate(own.intercepts):
                yield {
                    "event": self.causes[cause],
                    "landmark": landmark.text,
                    "horizon": self.task.horizons[place].text,
                    "intercept": float(intercept),
                    "slope": 1.0 if cause else own.slope,
                }


def _times(coefficients: Any, factor: float) -> Any:
    if isinstance(coefficients, dict):
        return {name: _times(own, factor) for name, own in coefficients.items()}
    return np.multiply(coefficients, factor).tolist()
