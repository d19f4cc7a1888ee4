"""The `landmark_cox` kind: its arguments, and fitting one supermodel for each cause."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from colocast.core.contract import MarkerUse
from colocast.data.cohort import Cohort
from colocast.data.durations import snap
from colocast.data.problems import suggest
from colocast.data.questions import Task
from colocast.data.schema import Schema
from colocast.data.settings import OneOrMore
from colocast.errors import InputError
from colocast.features.design import Design, check_splines
from colocast.features.inputs import Inputs
from colocast.features.stacking import Stack
from colocast.models.landmark import LandmarkModel, Training, fit_inputs
from colocast.models.landmark_cox.baselines import (
    BaselineMode,
    compute_term_spans,
    list_exact_hazards,
    pool_baselines,
    round_centre,
)
from colocast.models.landmark_cox.effects import CauseFit
from colocast.models.landmark_cox.fitted import FittedLandmarkCox
from colocast.models.landmark_cox.shrinkage import fit_shrunken
from colocast.models.landmark_cox.terms import Terms
from colocast.models.landmark_cox.uncertainty import Uncertainty
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.cox import CoxData, CoxFit, Dense, Matrix, fit_cox_data
from colocast.numerics.threads import IN_TURN, Runner

_BEFORE_DAY_ZERO = -1.0


class LandmarkCox(LandmarkModel):
    """Cause-specific Cox models for the patients who are event-free at each landmark.

    Parameters
    ----------
    baseline : {"stratified", "shared", "reset"}
        A baseline hazard for each landmark; one on the original clock, which patients enter at
        each landmark; or one on a clock that restarts at each landmark.
    ties : {"efron", "breslow"}
    splines : dict
        The number of knots, for each predictor that is not to be a straight line.
    penalty : float or "auto"
        Ridge penalty on the standardised terms. "auto" chooses one for the main effects, and a
        larger one for their changes with the landmark, and the same for the markers' terms. Even
        at 0, those are shrunk where FPCA scores are combined with other summaries.
    time_varying : sequence of str, optional
        The predictors whose effect changes linearly with the landmark. By default, all.
    landmark_degree : {1, 2}
        With one baseline, whether the landmark's own effect is linear or quadratic.
    """

    kind = "landmark_cox"
    title = "Landmark Cox model"
    assumes = "Proportional cause-specific hazards; additive effects"
    read_through = "Hazard ratios"
    fitted_type = FittedLandmarkCox

    baseline: BaselineMode = "stratified"
    ties: Literal["efron", "breslow"] = "efron"
    splines: dict[str, Annotated[int, Field(ge=3, le=7)]] = Field(default={})
    penalty: Annotated[float, Field(ge=0)] | Literal["auto"] = 0.0
    time_varying: OneOrMore[str] | None = None
    landmark_degree: Literal[1, 2] = 1

    @model_validator(mode="after")
    def _refuse_idle_argument(self) -> Self:
        if self.baseline == "stratified" and self.landmark_degree != 1:
            raise ValueError('`landmark_degree` needs `baseline = "shared"` or "reset".')
        return self

    def with_markers(self, schema: Schema, task: Task, use: MarkerUse) -> Self:
        model = super().with_markers(schema, task, use)
        names = model.recipe(schema, task).names
        splines = {name: knots for name, knots in self.splines.items() if name in names}
        varying = self.time_varying and tuple(name for name in self.time_varying if name in names)
        return model.model_copy(update={"splines": splines, "time_varying": varying})

    def check(self, schema: Schema, task: Task) -> None:
        super().check(schema, task)
        names = self.recipe(schema, task).names
        check_splines(self.splines, names, schema)
        for name in self.time_varying or ():
            if name not in names:
                raise InputError(
                    f"`time_varying` names '{name}', which is no predictor. {suggest(name, names)}"
                )

    def refit(
        self, fitted: FittedLandmarkCox, cohort: Cohort, seed: int = 0, jobs: int = 1
    ) -> FittedLandmarkCox:
        """The baselines are exact: a refit gives only effects or scores, and is never stored."""
        training = Training.of(cohort, fitted.task, fitted.inputs)
        return self._fit_terms(training, fitted.terms, is_stored=False)

    def resampler(self, cohort: Cohort, task: Task) -> Callable[[Ints, int], Floats]:
        """Skip the pooling of the baselines, which changes no risk by over 0.001."""

        def predict_resample(drawn: Ints, _seed: int) -> Floats:
            resample = cohort[drawn]
            inputs = fit_inputs(resample, task, self.recipe(cohort.schema, task))
            training = Training.of(resample, task, inputs)
            fitted = self._fit_terms(training, self._choose_terms(training), is_stored=False)
            return fitted.predict_risk(cohort, task.questions((task.event,)))

        return predict_resample

    def with_intervals(
        self, fitted: FittedLandmarkCox, cohort: Cohort, seed: int = 0, run: Runner = IN_TURN
    ) -> FittedLandmarkCox:
        task, stack = fitted.task, Training.of(cohort, fitted.task, fitted.inputs).stack
        uncertainty = []
        for position, landmark in enumerate(task.landmarks):
            rows = stack[stack.landmark == position]
            matrix = fitted.terms.of_stack(rows, landmark.days)
            knots = fitted.hazards[position].knots
            uncertainty.append(Uncertainty.learn(matrix, rows, fitted.fits, knots))
        # A risk of exactly 0 has no error to go by, and is bounded by the number of patients.
        patients = np.outer(np.bincount(stack.landmark), np.ones(len(fitted.causes)))
        return replace(fitted, uncertainty=tuple(uncertainty), effective_patients=patients)

    def _fit_stack(self, training: Training, seed: int, jobs: int) -> FittedLandmarkCox:
        return self._fit_terms(training, self._choose_terms(training), is_stored=True)

    def _fit_terms(self, training: Training, terms: Terms, *, is_stored: bool) -> FittedLandmarkCox:
        task, stack, causes = training.task, training.stack, training.outcome.causes
        landmark_days = np.array([landmark.days for landmark in task.landmarks])[stack.landmark]
        matrix = terms.of_stack(stack, landmark_days)
        shrunken = self._shrunken(training.inputs)
        term_spans = compute_term_spans(matrix)
        fits = [
            round_centre(
                self._fit_cause(matrix, stack, landmark_days, terms, shrunken, code), term_spans
            )
            for code in range(1, len(causes) + 1)
        ]
        hazards = (
            pool_baselines(fits, self.baseline, matrix, stack, task)
            if is_stored
            else list_exact_hazards(fits, self.baseline, task)
        )
        cause_fits = tuple(CauseFit.of(fit, terms, stack, code) for code, fit in enumerate(fits, 1))
        return FittedLandmarkCox(
            **training.shared_state(),
            terms=terms,
            fits=cause_fits,
            hazards=hazards,
        )

    def _shrunken(self, inputs: Inputs) -> list[tuple[str, ...]]:
        """The families of predictors whose penalties are learned.

        Scores beside summaries say much the same twice, which no unpenalised fit can share out.
        """
        derived = inputs.from_markers
        if self.penalty == "auto":
            return [tuple(name for name in inputs.names if name not in derived), derived]
        return [derived] if inputs.scores and inputs.recipe.markers and not self.penalty else []

    def _fit_cause(
        self,
        matrix: Matrix,
        stack: Stack,
        landmark_days: Floats,
        terms: Terms,
        shrunken: list[tuple[str, ...]],
        code: int,
    ) -> CoxFit:
        shared, had_it = self.baseline == "shared", stack.cause == code
        is_rare = stack.is_rare_cause(code)
        data = CoxData.build(
            # Constant terms are left out of a fit, so a rare cause gets only a baseline.
            Dense(np.zeros((len(had_it), 1))) if is_rare else matrix,
            snap(landmark_days + stack.days) if shared else stack.days,
            had_it,
            entry=np.where(landmark_days, landmark_days, _BEFORE_DAY_ZERO) if shared else None,
            strata=stack.landmark if self.baseline == "stratified" else None,
            ties=self.ties,
        )

        if is_rare:
            return _repeat_aliased_term(fit_cox_data(data), terms.width)

        def fit(penalty: Floats, start: Floats | None = None) -> CoxFit:
            return fit_cox_data(data, cluster=stack.patient, penalty=penalty, start=start)

        variances = matrix.variances() if self.penalty or shrunken else np.zeros(terms.width)
        variances[terms.landmark] = 0
        if shrunken:
            return fit_shrunken(fit, terms, shrunken, variances, stack.rows_of_an_event(had_it))
        return fit(float(self.penalty) * variances)

    def _choose_terms(self, training: Training) -> Terms:
        n_landmarks, stack = len(training.task.landmarks), training.stack
        # Each patient once, at their last landmark, when the most is known of them.
        latest = len(stack.patient) - 1 - np.unique(stack.patient[::-1], return_index=True)[1]
        design = Design.learn(training.inputs, stack.distinct[stack.source[latest]], self.splines)
        varying = tuple(
            name
            for name in training.inputs.names
            if n_landmarks > 1 and (self.time_varying is None or name in self.time_varying)
        )
        degree = 0 if self.baseline == "stratified" else min(self.landmark_degree, n_landmarks - 1)
        return Terms(design, varying, degree)

    def describe_method(self, fitted: FittedLandmarkCox) -> str:
        terms = fitted.terms
        baseline = {
            "stratified": "a baseline hazard for each landmark",
            "shared": "one baseline hazard that patients enter at each landmark",
            "reset": "one baseline hazard on the time since the landmark",
        }[self.baseline]
        sentences = [
            f"One Cox model for each cause was fitted to the stacked landmarks, with {baseline}, "
            f"{self.ties.capitalize()}'s method for ties, and robust variances clustered by "
            "patient."
        ]
        if len(terms.time_varying) == len(terms.design.blocks) > 0:
            sentences.append("Every effect could change linearly with the landmark.")
        elif terms.time_varying:
            varying = ", ".join(terms.time_varying)
            sentences.append(f"The effects of {varying} could change linearly with the landmark.")
        if self.splines:
            splines = ", ".join(f"{name} ({knots} knots)" for name, knots in self.splines.items())
            sentences.append(f"Restricted cubic splines were used for {splines}.")
        if self.penalty == "auto":
            sentences.append(
                "Ridge penalties chosen by marginal likelihood shrank the effects, and more so "
                "their changes over time. The hazard ratios are therefore drawn towards 1."
            )
        elif self._shrunken(fitted.inputs):
            sentences.append(
                "The markers' summaries and scores overlap, so ridge penalties chosen by marginal "
                "likelihood drew their hazard ratios towards 1. No other effect was shrunk."
            )
        elif self.penalty:
            sentences.append(f"A ridge penalty of {self.penalty:g} shrank the standardised terms.")
        return " ".join(sentences)


def _repeat_aliased_term(fit: CoxFit, term_count: int) -> CoxFit:
    """Return `fit`, whose only term is aliased, with `term_count` such terms."""
    vectors = ("coef", "centre", "aliased", "separated", "penalty")
    changes: dict[str, Any] = {name: np.repeat(getattr(fit, name), term_count) for name in vectors}
    zeros = np.zeros((term_count, term_count))
    return replace(fit, covariance=zeros, model_covariance=zeros, **changes)
