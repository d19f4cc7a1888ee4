"""The rival that knows only the tumour's volume. It is validated, and never saved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from colocast.core.contract import FittedYesOrNo, RiskModel
from colocast.core.results import Note, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.questions import Question, Task
from colocast.data.schema import Schema
from colocast.errors import InputError
from colocast.models.predictors import with_outcomes
from colocast.numerics.arrays import Floats
from colocast.numerics.logistic import fit_logistic


@dataclass(frozen=True)
class FittedRank(FittedYesOrNo):
    """`ranks`, from -0.5 to 0.5, are those of the training patients' distinct `values`."""

    column: str
    values: Floats
    ranks: Floats
    coef: Floats

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        self.check_questions(questions)
        own = cohort.as_of(0).values[self.column]
        rank = np.where(np.isnan(own), 0, np.interp(own, self.values, self.ranks))
        return np.repeat(expit(self.coef[0] + self.coef[1] * rank)[:, None], len(questions), axis=1)

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        return []

    def summary(self, schema: Schema) -> Summary:
        return Summary(f"A logistic regression on the rank of {schema.label(self.column)}.")


class RankAlone(RiskModel):
    """Logistic regression on one column's rank. A missing value counts as the median.

    On the volumes themselves, a few huge tumours can turn the line against the column's own ROC
    curve, which would make it too easy to beat.
    """

    kind = "rank_alone"
    title = "One predictor alone"
    assumes = "A probability that only rises, or only falls"
    read_through = "Its AUC"
    fitted_type = FittedRank

    column: str

    def fit(self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1) -> FittedRank:
        known, outcome = with_outcomes(cohort, task)
        has = ~np.isnan(known.values[self.column])
        values, at, counts = np.unique(
            known.values[self.column][has], return_inverse=True, return_counts=True
        )
        if len(values) < 2 or len(set(outcome[has].tolist())) < 2:
            raise InputError(f"Column '{self.column}' is constant, or has too few values.")
        ranks = (np.cumsum(counts) - counts / 2) / len(at) - 0.5
        fit = fit_logistic(np.column_stack([np.ones(len(at)), ranks[at]]), outcome[has])
        return FittedRank(task, (task.event,), self.column, values, ranks, fit.coef)
