"""The `supplied_risks` kind: someone else's predictions, read from columns of the table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from colocast.core.contract import FittedModel, RiskModel
from colocast.core.results import Curves, Note, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.questions import Question, Task
from colocast.data.schema import Column, Schema
from colocast.data.settings import OneOrMore
from colocast.errors import InputError
from colocast.numerics.arrays import Floats


@dataclass(frozen=True)
class FittedSuppliedRisks(FittedModel):
    columns: tuple[str, ...]

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        supplied = dict(zip(self.task.questions(self.causes), self.columns, strict=True))
        if not supplied.keys() >= set(questions):
            raise InputError(
                "Supplied risks exist only for the study's own landmarks and horizons."
            )
        return np.array([cohort.values[supplied[q]] for q in questions]).reshape(-1, len(cohort)).T

    def predict_curves(self, cohort: Cohort, landmark: Duration) -> Curves:
        questions = [Question(self.task.event, landmark, each) for each in self.task.horizons]
        days = np.array([horizon.days for horizon in self.task.horizons])
        return Curves(self.causes, days, self.predict_risk(cohort, questions)[:, None])

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        return []

    def summary(self, schema: Schema) -> Summary:
        return Summary(
            f"These predictions were made elsewhere, and read from {', '.join(self.columns)}. "
            "They are validated fairly only if these patients played no part in making them."
        )


class SuppliedRisks(RiskModel):
    """Risks that were predicted elsewhere, to be validated and compared like any model's.

    Parameters
    ----------
    risks : sequence of str
        A column for each horizon of the first landmark, then for each of the next, and so on.
    """

    kind = "supplied_risks"
    title = "Supplied model"
    assumes = "Not known"
    read_through = "Its source"
    given = True
    fitted_type = FittedSuppliedRisks

    risks: OneOrMore[str]

    def predictor_names(self, task: Task) -> tuple[str, ...]:
        return self.risks

    def column_rules(self, task: Task) -> dict[str, Column]:
        """A risk is known from its landmark, and everyone still at risk then must have one."""
        asked = zip(task.questions((task.event,)), self.risks, strict=False)
        return {
            name: Column(
                type="number", range=(0, 1), required=True, known_from=q.landmark.text or "0d"
            )
            for q, name in reversed(list(asked))
        }

    def answers(self, task: Task, question: Question) -> bool:
        return question in task.questions((task.event,))

    def check(self, schema: Schema, task: Task) -> None:
        if self.predictors is not None:
            raise InputError("Supplied risks have no `predictors`. Remove that key.")
        if len(self.risks) != (needed := len(task.landmarks) * len(task.horizons)):
            raise InputError(
                f"`risks` names {len(self.risks)} columns, and needs {needed}: one for each "
                "landmark and horizon, in order of landmark and then of horizon."
            )

    def fit(
        self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1
    ) -> FittedSuppliedRisks:
        self.check(cohort.schema, task)
        return FittedSuppliedRisks(task, (task.event,), self.risks)
