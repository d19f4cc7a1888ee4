"""The `equation` kind: a published logistic or Cox model, typed into the study file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from colocast.core.contract import FittedModel, RiskModel
from colocast.core.results import Curves, Note, Row, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration, snap
from colocast.data.outcomes import competing_events
from colocast.data.problems import list_values
from colocast.data.questions import Question, Task
from colocast.data.schema import Schema
from colocast.data.settings import Time
from colocast.errors import InputError
from colocast.features.design import SPLINE_FORMULA
from colocast.features.inputs import Inputs, Recipe
from colocast.features.linear_predictor import LinearPredictor
from colocast.models.notes import input_notes
from colocast.numerics.arrays import Floats

_Chance = Annotated[float, Field(gt=0, lt=1)]
_LARGEST_LOG_RATIO = 300.0


class Formula(LinearPredictor):
    """A linear predictor with its `intercept`; or, for a Cox model, with its baseline."""

    intercept: float | None = None
    baseline_risks: dict[str, _Chance] = Field(default={})
    baseline_survival: dict[str, _Chance] = Field(default={})
    landmark: Time = Duration.parse("0y")

    @model_validator(mode="after")
    def _needs_one_baseline(self) -> Self:
        given = (self.intercept is not None, self.baseline_risks, self.baseline_survival)
        if sum(map(bool, given)) != 1:
            raise ValueError(
                "Give one of: `intercept`, for a logistic model; `baseline_risks` or "
                '`baseline_survival`, such as { "5y" = 0.3 }, for a Cox model.'
            )
        times = [*self.baseline_risks, *self.baseline_survival]
        hazards = [hazard for _, hazard in sorted(self.hazards.items())]
        if len(hazards) <= len(times) or hazards != sorted(hazards):
            raise ValueError(
                "The baseline's times must differ and be above zero. Over time its risks must "
                "rise, and its survival fall."
            )
        return self

    @property
    def hazards(self) -> dict[float, float]:
        """The baseline cumulative hazard, by days since time zero."""
        logs = {time: np.log1p(-risk) for time, risk in self.baseline_risks.items()}
        logs |= {time: np.log(chance) for time, chance in self.baseline_survival.items()}
        start = self.landmark.days
        return {start: 0.0} | {snap(start + Duration.parse(t).days): -logs[t] for t in logs}

    def hazard(self, question: Question) -> float | None:
        """Over the question's span. None unless both its ends are given: nothing is made up."""
        start, hazards = question.landmark.days, self.hazards
        end = snap(start + question.horizon.days)
        return hazards[end] - hazards[start] if {start, end} <= hazards.keys() else None


@dataclass(frozen=True)
class FittedEquation(FittedModel):
    """`inputs` only fills in missing predictors, and flags unusual ones."""

    formula: Formula
    inputs: Inputs
    has_competitors: bool

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        risks = np.empty((len(cohort), len(questions)))
        scores = {at: self._score(cohort, at) for at in {q.landmark for q in questions}}
        for place, question in enumerate(questions):
            if fault := _fault(self.formula, self.task, question, self.has_competitors):
                raise InputError(fault)
            score, hazard = scores[question.landmark], self.formula.hazard(question) or 0
            risks[:, place] = (
                -np.expm1(-hazard * np.exp(np.minimum(score, _LARGEST_LOG_RATIO)))
                if self.formula.intercept is None
                else expit(self.formula.intercept + score)
            )
        return risks

    def _score(self, cohort: Cohort, landmark: Duration) -> Floats:
        known = self._known(cohort, landmark)
        return self.formula.evaluate(known, self.inputs.transform(known))

    def _known(self, cohort: Cohort, landmark: Duration) -> Cohort:
        """A Cox model's predictors are those of its own landmark, however long ago that was."""
        return cohort.as_of(min(landmark, self.formula.landmark).days)

    def predict_curves(self, cohort: Cohort, landmark: Duration) -> Curves:
        questions = [Question(self.task.event, landmark, each) for each in self.task.horizons]
        days = np.array([horizon.days for horizon in self.task.horizons])
        return Curves(self.causes, days, self.predict_risk(cohort, questions)[:, None])

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        known = self._known(cohort, landmark)
        notes = input_notes(self.inputs, known, landmark, self.formula.missing_terms)
        text = "an entered equation says nothing of its uncertainty, so there is no interval"
        return [*notes, Note(text, np.ones(len(cohort), dtype=bool))]

    def equation(self, schema: Schema) -> dict[str, Any]:
        return self.formula.model_dump(mode="json", exclude_defaults=True)

    def summary(self, schema: Schema) -> Summary:
        formula = self.formula
        method = (
            f"A {'Cox' if formula.intercept is None else 'logistic'} model's coefficients were "
            "entered as given, and not fitted. Missing predictors were imputed from the study's "
            "training patients. It is validated fairly only if they played no part in making it."
        )
        caution = (
            "has no competing events in its equation. Unless it is a Fine-Gray model, its risks "
            "are those of a world without them, and so too high."
        )
        tables = {"equation": list(self._rows())}
        link = "1 − exp(−H × exp(LP)), where H is the baseline hazard summed over the horizon"
        if formula.intercept is not None:
            link = "1 / (1 + exp(−intercept − LP))"
        else:
            tables["baseline"] = [
                {"day": day, "cumulative_hazard": hazard}
                for day, hazard in sorted(formula.hazards.items())
            ]
        equation = f"The probability is {link}. LP is the sum of coefficient × term."
        equation += SPLINE_FORMULA * bool(formula.knots)
        return Summary(method, (caution,) * self.has_competitors, (), tables, 0, equation)

    def _rows(self) -> Iterator[Row]:
        if self.formula.intercept is not None:
            yield {"term": "intercept", "coefficient": self.formula.intercept}
        for term, value in self.formula.terms():
            yield {"term": term, "coefficient": value}


def _fault(formula: Formula, task: Task, question: Question, has_competitors: bool) -> str:
    """Why the equation cannot answer this, or nothing if it can."""
    if question.event != task.event:
        return f"The equation gives the risk of {task.event} alone."
    if not task.timed:
        is_own = question == task.first_question and not question.landmark.text
        return "" if is_own else "A yes/no outcome has no landmark or horizon. Leave them out."
    if has_competitors and question.landmark != formula.landmark:
        return (
            f"With competing events, the equation holds only at its own landmark, "
            f"{formula.landmark}. Remove the others."
        )
    if formula.hazard(question) is None or not question.horizon.days:
        times = list_values([*formula.baseline_risks, *formula.baseline_survival])
        return (
            f"The equation's baseline is given at {times} after {formula.landmark}, so it has no "
            f"risk within {question.horizon} of landmark {question.landmark}. Ask for times that "
            "start and end at those, or add to the baseline."
        )
    return ""


class Equation(RiskModel, Formula):
    """A model that was fitted elsewhere, to be validated, updated and used like any other.

    Parameters
    ----------
    coefficients, knots, centres, if_missing : dict
        The terms; see `LinearPredictor`.
    intercept : float
        For a logistic model.
    baseline_risks, baseline_survival : dict
        For a Cox model, at each time, for a patient whose terms sum to zero.
    landmark : str
        When a Cox model's clock starts.
    """

    kind = "equation"
    title = "Published equation"
    assumes = "That its coefficients and baseline hold here"
    read_through = "Its coefficients"
    given = True
    fitted_type = FittedEquation

    def predictor_names(self, task: Task) -> tuple[str, ...]:
        return tuple(self.coefficients)

    def answers(self, task: Task, question: Question) -> bool:
        return not _fault(self, task, question, has_competitors=False)

    def check(self, schema: Schema, task: Task) -> None:
        if self.predictors is not None:
            raise InputError("An equation's predictors are its `coefficients`. Remove that key.")
        if task.timed == (self.intercept is not None):
            raise InputError(
                "An `intercept` is for a yes/no outcome. Give the event a `within` and remove "
                "`horizons`, or give `baseline_risks` for a Cox model."
                if task.timed
                else "A yes/no outcome needs an `intercept`, and no baseline."
            )
        self.check_columns(schema)
        for question in task.questions((task.event,)):
            if fault := _fault(self, task, question, _has_competitors(schema, task)):
                raise InputError(fault)

    def fit(self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1) -> FittedEquation:
        self.check(cohort.schema, task)
        recipe = Recipe.of(cohort.schema, self.predictor_names(task))
        return FittedEquation(
            task,
            (task.event,),
            Formula(**self.model_dump(exclude={"predictors"})),
            Inputs.learn(cohort, recipe, task.landmarks, is_prefitted=True),
            _has_competitors(cohort.schema, task),
        )


def _has_competitors(schema: Schema, task: Task) -> bool:
    return task.timed and len(competing_events(schema, task)) > 1
