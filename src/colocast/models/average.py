"""The `average` kind: other models of the study, combined with weights learned in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator

from colocast.core.contract import FittedModel, MarkerUse, RiskModel
from colocast.core.resampling import assign_folds, derive_seed
from colocast.core.results import Curves, Note, Summary
from colocast.core.state import from_plain, parts_of, to_plain
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.outcomes import Outcome
from colocast.data.problems import suggest
from colocast.data.questions import Question, Task
from colocast.data.schema import Schema
from colocast.errors import InputError
from colocast.features.inputs import Inputs, Recipe
from colocast.models.intervals.interval import (
    OMITTED_BIAS_CAUTION,
    RiskInterval,
    build_omitted_bias_note,
)
from colocast.models.landmark import fit_inputs
from colocast.models.registry import KINDS
from colocast.numerics.arrays import Floats
from colocast.numerics.threads import IN_TURN, Runner

_INNER_FOLDS = 3
# How far from equal the weights are expected to be. Few events cannot move them much.
_PRIOR_SD = 0.25
_LARGEST_CENSORING_WEIGHT = 10.0


def _kind_of(saved: Any) -> type[RiskModel]:
    if not (isinstance(saved, dict) and saved.get("kind") in KINDS.keys() - {Average.kind}):
        raise ValueError("Name the models to average in `of`.")
    return KINDS[saved["kind"]]


def _load_settings(saved: Any) -> RiskModel:
    if isinstance(saved, RiskModel):
        return saved
    return _kind_of(saved).model_validate(saved.get("settings"))


def _save_fitted(fitted: FittedModel) -> dict[str, Any]:
    kind = next(name for name, own in KINDS.items() if own.fitted_type is type(fitted))
    return {"kind": kind, "state": to_plain(fitted)}


# A member is saved with its kind, because its type hint alone cannot say which it is.
_Member = Annotated[
    Any,
    PlainValidator(_load_settings),
    PlainSerializer(lambda model: {"kind": model.kind, "settings": model.model_dump()}),
]
_FittedMember = Annotated[
    Any,
    PlainValidator(lambda saved: from_plain(_kind_of(saved).fitted_type, saved["state"])),
    PlainSerializer(_save_fitted),
]


@dataclass(frozen=True)
class FittedAverage(FittedModel):
    """Members' fitted models and their weights.

    Attributes
    ----------
    has_learned_weights : bool
        False if the inner cross-validation could not be fitted, so that the weights are equal.
    interval, interval_inputs : RiskInterval and Inputs, or None
        The confidence intervals, and their inputs: all members' predictors and markers. Files of
        format 3 and earlier have neither, and average their members' limits, which omit bias.
    """

    names: tuple[str, ...]
    members: tuple[_FittedMember, ...]
    weights: tuple[float, ...]
    has_learned_weights: bool = True
    interval: RiskInterval | None = None
    interval_inputs: Inputs | None = None

    def __post_init__(self) -> None:
        sizes = {len(self.names), len(self.members), len(self.weights)}
        if len(sizes) > 1 or min(self.weights) < 0 or abs(sum(self.weights) - 1) > 1e-9:
            raise ValueError("the weights do not match the models")
        if (self.interval is None) != (self.interval_inputs is None):
            raise ValueError("interval and interval_inputs must be given together.")
        if self.interval and self.interval_inputs:
            self.interval.validate_shapes(self, self.interval_inputs)

    def _blend(self, parts: Sequence[Floats]) -> Floats:
        return np.asarray(
            np.minimum(sum(w * part for w, part in zip(self.weights, parts, strict=True)), 1.0)
        )

    @property
    def history(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for member in self.members for name in member.history))

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        return self._blend([member.predict_risk(cohort, questions) for member in self.members])

    def predict_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        return self.predict_with_limits(cohort, questions)[1:]

    def predict_with_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        if self.interval and self.interval_inputs:
            return self.interval.predict_with_limits(self, self.interval_inputs, cohort, questions)
        return self._blend(
            [member.predict_with_limits(cohort, questions) for member in self.members]
        )

    def predict_curves(self, cohort: Cohort, landmark: Duration) -> Curves:
        curves = [member.predict_curves(cohort, landmark) for member in self.members]
        return Curves(curves[0].names, curves[0].days, self._blend([own.values for own in curves]))

    def predict_trajectories(self, cohort: Cohort, landmark: Duration) -> dict[str, Curves]:
        found: list[dict[str, Curves]] = [
            member.predict_trajectories(cohort, landmark) for member in self.members
        ]
        return max(found, key=len)

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        merged: dict[tuple[str, str | None], Note] = {}
        for member, weight in zip(self.members, self.weights, strict=True):
            for note in member.notes(cohort, landmark) if weight else ():
                earlier = merged.get((note.text, note.event), note)
                merged[note.text, note.event] = replace(
                    note, patients=note.patients | earlier.patients
                )
        if self.interval is None:
            note = build_omitted_bias_note(cohort)
            merged[note.text, note.event] = note
        return list(merged.values())

    def summary(self, schema: Schema) -> Summary:
        shares = ", ".join(
            f"“{name}” {weight:.0%}" for name, weight in zip(self.names, self.weights, strict=True)
        )
        method = f"The predictions of other models were averaged: {shares}. " + (
            f"The weights minimised the Brier score in a {_INNER_FOLDS}-fold cross-validation "
            "inside the training data, and were drawn towards being equal."
            if self.has_learned_weights
            else "The weights were set equal, because the models could not be refitted in the "
            f"{_INNER_FOLDS}-fold cross-validation that would have estimated them."
        )
        members = [own.summary(schema) for own in self.members]
        history = tuple(dict.fromkeys(name for own in members for name in own.history))
        cautions = tuple(
            f"includes “{name}”, which {caution}"
            for name, own, weight in zip(self.names, members, self.weights, strict=True)
            for caution in own.cautions
            if weight and caution != OMITTED_BIAS_CAUTION
        ) + (OMITTED_BIAS_CAUTION,) * (self.interval is None)
        parameters = max(own.parameters for own in members)
        return Summary(method, cautions, parameters=parameters, history=history)


class Average(RiskModel):
    """A weighted mean of other models' risks.

    Parameters
    ----------
    of : sequence of str
        The names of those models in the study, which supplies them as `members`.
    """

    kind = "average"
    title = "Average of models"
    assumes = "What its members assume"
    read_through = "Its members"
    fitted_type = FittedAverage
    memorises = True

    of: tuple[str, ...] = Field(min_length=2)
    members: tuple[_Member, ...] = ()

    def resolve(self, models: Mapping[str, RiskModel]) -> Self:
        usable = {name: own for name, own in models.items() if not isinstance(own, Average)}
        for name in self.of:
            if name not in usable:
                raise InputError(
                    f"`of` names '{name}', which cannot be averaged. {suggest(name, usable)}"
                )
        return self.model_copy(update={"members": tuple(usable[name] for name in self.of)})

    def predictor_names(self, task: Task) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(name for own in self.members for name in own.predictor_names(task))
        )

    def marker_names(self, schema: Schema) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(name for own in self.members for name in own.marker_names(schema))
        )

    def with_markers(self, schema: Schema, task: Task, use: MarkerUse) -> Self:
        members = tuple(member.with_markers(schema, task, use) for member in self.members)
        return self.model_copy(update={"members": members})

    def check(self, schema: Schema, task: Task) -> None:
        if self.predictors is not None or len(self.members) != len(self.of):
            raise InputError("An average takes only `of`, which names other models of the study.")
        if any(member.given for member in self.members):
            raise InputError(
                "Supplied risks and equations cannot be averaged. Use their risks as a predictor."
            )

    def fit(self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1) -> FittedAverage:
        self.check(cohort.schema, task)
        fitted = tuple(member.fit(cohort, task, seed=seed, jobs=jobs) for member in self.members)
        average = partial(FittedAverage, task, fitted[0].causes, self.of, fitted)
        try:
            return average(tuple(self._learn_weights(fitted, cohort, seed, jobs).tolist()))
        except InputError:
            # A part of the cohort is too small to fit, so nothing can be learned about the weights.
            return average((1 / len(fitted),) * len(fitted), has_learned_weights=False)

    def with_intervals(
        self, fitted: FittedAverage, cohort: Cohort, seed: int = 0, run: Runner = IN_TURN
    ) -> FittedAverage:
        # Imported here because predicting does not need it.
        from colocast.models.intervals.fitting import fit_interval

        inputs = self._fit_combined_inputs(fitted, cohort)
        interval = fit_interval(fitted, inputs, cohort, seed, run)
        return replace(fitted, interval=interval, interval_inputs=inputs)

    def _fit_combined_inputs(self, fitted: FittedAverage, cohort: Cohort) -> Inputs:
        """Return inputs with every member's predictors, marker summaries and scored markers."""
        task, members = fitted.task, [part for part in parts_of(fitted) if isinstance(part, Inputs)]
        recipes = [inputs.recipe for inputs in members if inputs.recipe.measured]
        recipe = Recipe.of(cohort.schema, self.predictor_names(task))
        if recipes:
            recipe = replace(
                max(recipes, key=lambda recipe: len(recipe.scored)),
                predictors=recipe.predictors,
                flagged=recipe.flagged,
                markers=tuple(dict.fromkeys(chain(*(recipe.markers for recipe in recipes)))),
                scored=tuple(dict.fromkeys(chain(*(recipe.scored for recipe in recipes)))),
            )
        for inputs in members:
            if inputs.recipe == recipe:
                return inputs
        return fit_inputs(cohort, task, recipe)

    def _learn_weights(
        self, fitted: Sequence[FittedModel], cohort: Cohort, seed: int, jobs: int
    ) -> Floats:
        task = fitted[0].task
        outcome, questions = Outcome.of(cohort, task), task.questions((task.event,))
        folds = assign_folds(cohort, outcome, _INNER_FOLDS, seed)
        risks = np.empty((len(cohort), len(questions), len(fitted)))
        for fold in range(_INNER_FOLDS):
            for place, (model, own) in enumerate(zip(self.members, fitted, strict=True)):
                inner = model.refit(own, cohort[folds != fold], derive_seed(seed, fold), jobs)
                risks[folds == fold, :, place] = inner.predict_risk(
                    cohort[folds == fold], questions
                )
        answers = [outcome.answer(question) for question in questions]
        is_case = np.concatenate([answer.labels.is_case for answer in answers])
        weight = np.concatenate([answer.labels.weight for answer in answers])
        cases = np.concatenate([answer.eligible[answer.labels.is_case] for answer in answers])
        # A patient's event answers several questions, and must count once.
        weight = np.minimum(weight, _LARGEST_CENSORING_WEIGHT) * len(np.unique(cases)) / len(cases)
        stacked = np.vstack([risks[answer.eligible, at] for at, answer in enumerate(answers)])
        return _simplex_weights(stacked, is_case.astype(float), weight)


def _simplex_weights(risks: Floats, outcome: Floats, weight: Floats) -> Floats:
    """Least squares under a prior of equal weights, with none negative and a sum of 1."""
    from scipy.optimize import nnls

    n_models, middle = risks.shape[1], risks.mean(axis=1)
    root = np.sqrt(weight / np.average((outcome - middle) ** 2, weights=weight))
    # A heavy row of ones holds the sum at 1.
    heavy = 1e3 * np.sqrt(len(outcome))
    matrix = np.vstack(
        [root[:, None] * risks, np.eye(n_models) / _PRIOR_SD, np.full(n_models, heavy)]
    )
    target = np.concatenate([root * outcome, np.full(n_models, 1 / n_models / _PRIOR_SD), [heavy]])
    weights = nnls(matrix, target)[0]
    return np.asarray(weights / weights.sum())
