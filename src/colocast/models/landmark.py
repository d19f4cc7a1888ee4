"""What all landmark models share: stacking, the limits of their answers, and interpolation."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from pydantic import Field

from colocast.core.contract import FittedModel, MarkerUse, RiskModel
from colocast.core.results import Curves, Note, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.outcomes import Outcome
from colocast.data.questions import Question, Task, by_landmark
from colocast.data.schema import Schema
from colocast.data.settings import OneOrMore
from colocast.errors import InputError
from colocast.features.inputs import Inputs, Recipe
from colocast.features.marker_scores import Fpca, possible_score_names
from colocast.features.markers import MarkerFeature, slope_damping
from colocast.features.stacking import Stack, stack_landmarks
from colocast.models.intervals.interval import (
    OMITTED_BIAS_CAUTION,
    RiskInterval,
    build_omitted_bias_note,
)
from colocast.models.marker_account import describe_markers
from colocast.models.notes import input_notes
from colocast.models.predictors import check_names
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.intervals import wilson_limits
from colocast.numerics.steps import Z_95
from colocast.numerics.threads import IN_TURN, Runner

# For some patients: from the position of a landmark and the days after it, to their risks.
Measure = Callable[[int, Floats], Floats]

_FEWEST_PATIENTS = 5
# Predictions are made in blocks, so that memory holds the terms of only so many patients.
_PATIENTS_AT_ONCE = 8192
_USUAL_FEATURES: tuple[MarkerFeature, ...] = ("last", "slope", "fpca")


@dataclass(frozen=True)
class FittedLandmarkModel(FittedModel):
    """`rare_levels` lists, for each landmark, the levels that hardly anyone still had there.

    `interval` gives the confidence intervals, unless the kind overrides `_limits` with its own
    formula. Files of format 3 and earlier have only `effective_patients`, shape (landmarks,
    causes): the sample sizes of Wilson intervals, which omit bias.
    """

    inputs: Inputs
    rare_levels: tuple[dict[str, tuple[int, ...]], ...]
    effective_patients: Floats | None
    interval: RiskInterval | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        sizes, shape = self.effective_patients, (len(self.task.landmarks), len(self.causes))
        if len(self.rare_levels) != shape[0] or not (sizes is None or sizes.shape == shape):
            raise ValueError("the model's tables do not match its landmarks and causes")
        if self.interval:
            self.interval.validate_shapes(self, self.inputs)

    @property
    def _omits_bias(self) -> bool:
        has_formula = type(self)._limits is not FittedLandmarkModel._limits
        return self.effective_patients is not None and not has_formula

    @abstractmethod
    def _incidence(self, values: Floats, position: int, days: Floats) -> Floats:
        """Risks, shape (patients, causes, days), from the task's landmark at `position`."""

    @abstractmethod
    def _summary(self, schema: Schema) -> Summary: ...

    def summary(self, schema: Schema) -> Summary:
        summary = describe_markers(self._summary(schema), self.inputs, schema)
        cautions = summary.cautions + (OMITTED_BIAS_CAUTION,) * self._omits_bias
        return replace(summary, cautions=cautions)

    def _risks_of(self, values: Floats) -> Measure:
        """`_incidence` for these patients. A kind may share work between their landmarks."""
        return partial(self._incidence, values)

    def _limits(self, values: Floats, position: int, days: Floats, risks: Floats) -> Floats:
        """Shape (2, patients, causes, days)."""
        if self.effective_patients is None:
            return np.full((2, *risks.shape), np.nan)
        return np.array(wilson_limits(risks, self.effective_patients[position, :, None]))

    def _risks_and_limits_of(self, values: Floats) -> Measure:
        incidence = self._risks_of(values)

        def measure(position: int, days: Floats) -> Floats:
            risks = incidence(position, days)
            return np.array([risks, *self._limits(values, position, days, risks)])

        return measure

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        out = np.empty((len(cohort), len(questions)))
        return self._answer(self._risks_of, cohort, questions, out)

    def predict_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        return self.predict_with_limits(cohort, questions)[1:]

    def predict_with_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        if self.interval:
            return self.interval.predict_with_limits(self, self.inputs, cohort, questions)
        out = np.empty((3, len(cohort), len(questions)))
        return self._answer(self._risks_and_limits_of, cohort, questions, out)

    def _answer(
        self,
        measure_of: Callable[[Floats], Measure],
        cohort: Cohort,
        questions: Sequence[Question],
        out: Floats,
    ) -> Floats:
        for question in questions:
            self.task.check(question, self.causes)
        for start in range(0, len(cohort), _PATIENTS_AT_ONCE):
            block, measure = slice(start, start + _PATIENTS_AT_ONCE), None
            patients = cohort[block]
            for landmark, places, causes, horizons, days in by_landmark(questions, self.causes):
                if measure is None or cohort.known_at or cohort.markers:
                    measure = measure_of(self.inputs.transform(patients.as_of(landmark.days)))
                found = self._interpolate(measure, landmark, days)
                out[..., block, places] = found[..., causes, horizons]
        return out

    def predict_curves(self, cohort: Cohort, landmark: Duration) -> Curves:
        self.task.check(Question(self.causes[0], landmark, self.task.window), self.causes)
        days = self.task.curve_days
        measure = self._risks_of(self.inputs.transform(cohort.as_of(landmark.days)))
        return Curves(self.causes, days, self._interpolate(measure, landmark, days))

    def predict_trajectories(self, cohort: Cohort, landmark: Duration) -> dict[str, Curves]:
        self.task.check(Question(self.causes[0], landmark, self.task.window), self.causes)
        scores, declared, found = self.inputs.scores, cohort.schema.markers, {}
        if scores is None or declared is None:
            return {}
        for name in scores.bases:
            fitted, error = scores.trajectories(cohort.as_of(landmark.days), name)
            band = np.stack([fitted, fitted - Z_95 * error, fitted + Z_95 * error], axis=1)
            values = declared.columns[name].unscale(band)
            found[name] = Curves(("fitted", "lower", "upper"), scores.days(name), values)
        return found

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        known = cohort.as_of(landmark.days)
        notes, label = input_notes(self.inputs, known, landmark), cohort.schema.label
        for position in self.task.neighbours(landmark):
            for name, rare_levels in self.rare_levels[position].items():
                levels = list(set(rare_levels) - set(self.inputs.masked_levels.get(name, ())))
                text = (
                    f"under {_FEWEST_PATIENTS} training patients had this {label(name)} at "
                    f"landmark {self.task.landmarks[position]}, so this risk is an extrapolation"
                )
                notes.append(Note(text, np.isin(known.values[name], levels)))
        neighbours = [self.task.landmarks[position] for position in self.task.neighbours(landmark)]
        if len(neighbours) > 1:
            text = f"interpolated between landmarks {neighbours[0]} and {neighbours[1]}"
            notes.append(Note(text, np.ones(len(cohort), dtype=bool)))
        return notes + [build_omitted_bias_note(cohort)] * self._omits_bias

    def _interpolate(self, measure: Measure, landmark: Duration, days: Floats) -> Floats:
        shares = self.task.neighbours(landmark).items()
        return np.asarray(sum(share * measure(at, days) for at, share in shares))


@dataclass(frozen=True)
class Training:
    """A cohort made ready for a landmark model."""

    cohort: Cohort
    task: Task
    outcome: Outcome
    inputs: Inputs
    stack: Stack

    @classmethod
    def of(cls, cohort: Cohort, task: Task, inputs: Inputs) -> Training:
        outcome = Outcome.of(cohort, task)
        outcome.check_supports(task)
        return cls(cohort, task, outcome, inputs, stack_landmarks(cohort, outcome, task, inputs))

    def sample(self, most: int, seed: int) -> tuple[Training, Bools]:
        """At most so many random patients, with their share of the events; and their rows here."""
        origins = np.flatnonzero(np.bincount(self.cohort.origin))
        if len(origins) <= most:
            return self, np.ones(len(self.stack.patient), dtype=bool)
        origins = np.random.default_rng(seed).permutation(origins)
        spared = ~np.isin(origins, self.stack.patient[self.stack.cause == 1])
        chosen = origins[np.argsort(spared, kind="stable")][np.arange(most) * len(origins) // most]
        kept, rows = np.isin(self.cohort.origin, chosen), np.isin(self.stack.patient, chosen)
        cohort, outcome = self.cohort[kept], self.outcome[kept]
        return replace(self, cohort=cohort, outcome=outcome, stack=self.stack[rows]), rows

    def shared_state(self) -> dict[str, Any]:
        """The fields that every `FittedLandmarkModel` has."""
        rare_levels = tuple(map(self._rare_levels, range(len(self.task.landmarks))))
        state = {"task": self.task, "causes": self.outcome.causes, "inputs": self.inputs}
        return state | {"rare_levels": rare_levels, "effective_patients": None}

    def _rare_levels(self, position: int) -> dict[str, tuple[int, ...]]:
        rows, rare = self.stack.landmark == position, {}
        for place, name in enumerate(self.inputs.names):
            if not (n_levels := self.inputs.n_levels[place]):
                continue
            counts = np.bincount(self.stack.column(place, rows).astype(int), minlength=n_levels)
            if levels := np.flatnonzero(counts < _FEWEST_PATIENTS).tolist():
                rare[name] = tuple(levels)
        return rare


def fit_inputs(cohort: Cohort, task: Task, recipe: Recipe) -> Inputs:
    outcome = Outcome.of(cohort, task)
    eligible = cohort[outcome.eligible(task.landmarks[0])]
    # What a marker does after the event would distort the basis of those who are free of it.
    cohort = cohort.measured_before(outcome.days) if cohort.markers else cohort
    return Inputs.learn(cohort, recipe, task.landmarks, at_risk=eligible)


class LandmarkModel(RiskModel):
    """A model fitted on the stack of all landmarks. A kind supplies only `_fit_stack`.

    Parameters
    ----------
    markers : sequence of str, optional
        The repeated measurements to use. By default, all that are declared.
    marker_features : sequence of {"baseline", "first", "last", "slope", "fpca"}
        How each one's history up to the landmark is summarised.
    fpca : dict
        The keys of `Fpca`.
    """

    markers: OneOrMore[str] | None = None
    marker_features: OneOrMore[MarkerFeature] = Field(default=_USUAL_FEATURES, min_length=1)
    fpca: Fpca = Fpca()

    def marker_names(self, schema: Schema) -> tuple[str, ...]:
        declared = schema.markers.columns if schema.markers else {}
        return tuple(dict.fromkeys(declared if self.markers is None else self.markers))

    def with_markers(self, schema: Schema, task: Task, use: MarkerUse) -> Self:
        follows = not set(self.marker_features).isdisjoint(_USUAL_FEATURES)
        history = self.marker_features if follows else _USUAL_FEATURES
        features = (*use.features, *(history if use.whole_history else ()))
        # Naming the predictors lets there be none, as in a model of markers alone without them.
        update = {"markers": use.markers, "marker_features": features}
        return self.model_copy(update=update | {"predictors": self.predictor_names(task)})

    def recipe(self, schema: Schema, task: Task) -> Recipe:
        markers, features = self.marker_names(schema), dict.fromkeys(self.marker_features)
        return replace(
            Recipe.of(schema, self.predictor_names(task)),
            markers=tuple((name, own) for name in markers for own in features if own != "fpca"),
            scored=markers if "fpca" in features else (),
            fpca=self.fpca,
            damping=slope_damping(task.landmarks[-1].days),
        )

    def check(self, schema: Schema, task: Task) -> None:
        super().check(schema, task)
        if not task.timed:
            raise InputError(f"`{self.kind}` needs an event with a `time`, and `horizons`.")
        for name in self.marker_names(schema):
            if schema.markers is None or name not in schema.markers.columns:
                raise InputError(f"`markers` names '{name}', which [markers] does not declare.")
        recipe = self.recipe(schema, task)
        check_names(recipe, possible_score_names(recipe.scored))

    def fit(
        self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1
    ) -> FittedLandmarkModel:
        self.check(cohort.schema, task)
        inputs = fit_inputs(cohort, task, self.recipe(cohort.schema, task))
        if inputs.recipe.scored and not (inputs.scores or inputs.recipe.markers):
            raise InputError(
                f"FPCA needs markers that vary, and are measured repeatedly by the last landmark "
                f"({task.landmarks[-1]}), and too few patients have that. Add a later landmark, or "
                'add "last" to `marker_features`.'
            )
        return self._fit_stack(Training.of(cohort, task, inputs), seed, jobs)

    def with_intervals(
        self, fitted: Any, cohort: Cohort, seed: int = 0, run: Runner = IN_TURN
    ) -> FittedModel:
        # Imported here because predicting does not need it.
        from colocast.models.intervals.fitting import fit_interval

        interval = fit_interval(fitted, fitted.inputs, cohort, seed, run)
        return cast(FittedModel, replace(fitted, interval=interval))

    @abstractmethod
    def _fit_stack(self, training: Training, seed: int, jobs: int) -> FittedLandmarkModel: ...
