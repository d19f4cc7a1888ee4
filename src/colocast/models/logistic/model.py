"""The `logistic` kind: its arguments, and the steps of fitting it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from scipy.special import expit

from colocast.core.contract import RiskModel
from colocast.data.cohort import Cohort
from colocast.data.outcomes import Outcome
from colocast.data.questions import Task
from colocast.data.schema import Schema
from colocast.errors import InputError
from colocast.features.design import Design, check_splines, sets_step
from colocast.features.inputs import Recipe, as_matrix
from colocast.features.rare_values import find_near_constants, find_rare_levels
from colocast.models.logistic.displays import choose_ticks
from colocast.models.logistic.effects import Estimates, overall_fit
from colocast.models.logistic.fitted import FittedLogistic
from colocast.models.logistic.training import Training
from colocast.models.predictors import check_names
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.logistic import LogisticFit
from colocast.numerics.logistic_kernels import sum_terms
from colocast.numerics.logistic_sample import LogisticSample
from colocast.numerics.splines import MIN_KNOTS
from colocast.numerics.stepwise import (
    Search,
    Selection,
    Variables,
    backward_by_aic,
    columns_of,
    forward_by_likelihood_ratio,
)
from colocast.numerics.suppression import is_small
from colocast.numerics.threads import one_blas_thread
from colocast.numerics.uniform_shrinkage import Shrinkage, bootstrap_shrinkage

_MOST_KNOTS = 7
# A resample all but never holds under five of this many patients.
_MIN_SAFE_COUNT = 50
_USUAL_ENTRY_LEVEL = 0.05


def _knots(given: object) -> int | tuple[float, ...]:
    if isinstance(given, int) and MIN_KNOTS <= given <= _MOST_KNOTS:
        return given
    if isinstance(given, list | tuple) and all(isinstance(knot, int | float) for knot in given):
        rising = all(-np.inf < low < high < np.inf for low, high in pairwise(given))
        if rising and len(given) >= MIN_KNOTS:
            return tuple(map(float, given))
    raise ValueError(
        f"Give a number of knots from {MIN_KNOTS} to {_MOST_KNOTS}, or a list of at least "
        f"{MIN_KNOTS} knots in increasing order, not {given!r}."
    )


class Logistic(RiskModel):
    """Logistic regression for a yes/no outcome, such as death within 30 days.

    Parameters
    ----------
    splines : dict
        For each predictor that is not to be a straight line, a number of knots or the knots.
    select : {"none", "aic", "forward"}
        Keep every predictor; drop them by AIC; or add them by the likelihood-ratio test.
    entry_level : float
        With "forward", the p value under which a predictor enters.
    shrink : bool
        Multiply the coefficients by a bootstrap estimate of their calibration slope.
    """

    kind = "logistic"
    title = "Logistic model"
    assumes = "Effects that add up on the log odds"
    read_through = "Odds ratios, nomogram"
    fitted_type = FittedLogistic

    splines: dict[str, Annotated[int | tuple[float, ...], BeforeValidator(_knots)]] = Field(
        default={}
    )
    select: Literal["none", "aic", "forward"] = "none"
    entry_level: float = Field(default=_USUAL_ENTRY_LEVEL, gt=0, lt=1)
    shrink: bool = True

    @model_validator(mode="after")
    def _refuse_idle_argument(self) -> Self:
        if self.select != "forward" and self.entry_level != _USUAL_ENTRY_LEVEL:
            raise ValueError('`entry_level` needs `select = "forward"`.')
        return self

    def check(self, schema: Schema, task: Task) -> None:
        self.check_yes_or_no(schema, task, instead="landmark_cox")
        if not task.predictors and self.predictors is None:
            super().check(schema, task)
        predictors = self.predictor_names(task)
        check_splines(self.splines, predictors, schema)
        check_names(Recipe.of(schema, predictors))

    def check_cohort(self, cohort: Cohort, task: Task) -> None:
        """Refuse collinear predictors. `fit` must not, since a fold may have them by chance."""
        self._prepare(cohort, task).refuse_dependencies(cohort)

    def fit(self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1) -> FittedLogistic:
        self.check(cohort.schema, task)
        with one_blas_thread():
            training = self._prepare(cohort, task)
            offered = training.design.width
            if _has_rare_outcome(training.sample.outcome):
                training = Training.learn(cohort, task, (), {})
            selection, shrinkage, start = self._search(training.sample, training.variables, seed)
            if selection and selection.kept != training.inputs.recipe.predictors:
                # A predictor that was dropped must not be needed to impute one that was kept.
                del training
                training, start = Training.learn(cohort, task, selection.kept, self.splines), None
            fit = training.sample.estimate(start=start)
            coef = _final(training.sample, fit.coef, fit, shrinkage)
        predictors = training.inputs.recipe.predictors
        return FittedLogistic(
            task=task,
            causes=(task.event,),
            inputs=training.inputs,
            design=training.design,
            coef=coef,
            estimates=Estimates.of(fit, training),
            shrinkage=shrinkage,
            selection=selection,
            offered_terms=offered,
            stepped=tuple(name for name in predictors if sets_step(cohort.schema.columns[name])),
            ticks=choose_ticks(training),
        )

    def refit(
        self, fitted: FittedLogistic, cohort: Cohort, seed: int = 0, jobs: int = 1
    ) -> FittedLogistic:
        training = Training.of(cohort, fitted.task, fitted.inputs, fitted.design)
        fit = training.sample.estimate(start=fitted.estimates.coef)
        coef = _final(training.sample, fit.coef, fit, fitted.shrinkage)
        return replace(fitted, coef=coef, estimates=Estimates.of(fit, training))

    def describe(self, fitted: FittedLogistic, cohort: Cohort) -> dict[str, list[dict[str, Any]]]:
        sample = Training.of(cohort, fitted.task, fitted.inputs, fitted.design).sample
        return {"fit": [overall_fit(sample, fitted.estimates, fitted.design)]}

    def resampler(self, cohort: Cohort, task: Task) -> Callable[[Ints, int], Floats] | None:
        """`fit` on the drawn patients and `predict_risk` for all, where none needs imputing."""
        predictors = self.predictor_names(task)
        is_whole = (np.diff(cohort.origin) > 0).all() and Outcome.of(cohort, task).cause.min() >= 0
        if not is_whole or np.isnan(as_matrix(cohort.as_of(0), predictors)).any():
            return None
        whole = self._prepare(cohort, task)
        if whole.inputs.masked_levels or whole.inputs.constants:
            return None
        scarce = [
            name
            for name, column in zip(predictors, whole.values.T, strict=False)
            if _count_smallest_group(column, bool(cohort.schema.columns[name].levels))
            < _MIN_SAFE_COUNT
        ]
        has_own_knots = any(isinstance(knots, int) for knots in self.splines.values())
        start = whole.sample.estimate().coef

        def risks(drawn: Ints, seed: int) -> Floats:
            counts = np.bincount(drawn, minlength=len(cohort))
            has_rare_value = _has_rare_outcome(whole.sample.outcome[counts > 0])
            if scarce and not has_rare_value:
                distinct = cohort[counts > 0].as_of(0)
                has_rare_value = bool(
                    find_rare_levels(distinct, scarce) or find_near_constants(distinct, scarce)
                )
            if has_rare_value:
                fitted = self.fit(cohort[drawn], task, seed=seed)
                return fitted.predict_risk(cohort, [task.first_question])
            own = whole
            if has_own_knots:
                design = Design.learn(whole.inputs, whole.values[drawn], self.splines)
                sample = replace(whole.sample, matrix=design.with_intercept(whole.values))
                own = replace(whole, design=design, sample=sample)
            resample = own.sample.counted(counts)
            if not resample.has_both_outcomes:
                raise InputError("Every patient in the resample has the same outcome.")
            guess = start if own.design.terms == whole.design.terms else None
            selection, shrinkage, guess = self._search(resample, own.variables, seed, guess)
            columns = columns_of(own.variables, selection.kept if selection else predictors)
            fit = resample.estimate(columns, guess)
            coef = _final(resample, resample.spread(columns, fit.coef), fit, shrinkage)
            return np.asarray(expit(sum_terms(own.sample.matrix, coef)))[:, None]

        return risks

    def _prepare(self, cohort: Cohort, task: Task) -> Training:
        return Training.learn(cohort, task, self.predictor_names(task), self.splines)

    def _search(
        self, sample: LogisticSample, variables: Variables, seed: int, start: Floats | None = None
    ) -> tuple[Selection | None, Shrinkage, Floats | None]:
        """Which variables to keep, how far to shrink them, and a start for fitting them."""
        search = self._select(sample, variables, start)
        selection = search[0] if search else None
        if not self.shrink or not (selection.kept if selection else variables):
            return selection, Shrinkage(), start
        full = sample.estimate(start=start).coef
        coef = _coefficients(sample, variables, search, full) if search else full
        procedure = partial(self._select_and_fit, variables=variables, start=full)
        return selection, bootstrap_shrinkage(sample, coef, procedure, seed), coef

    def _select(
        self, sample: LogisticSample, variables: Variables, start: Floats | None
    ) -> Search | None:
        if self.select == "aic":
            return backward_by_aic(sample, variables, start)
        if self.select == "forward":
            return forward_by_likelihood_ratio(sample, variables, self.entry_level)
        return None

    def _select_and_fit(
        self, sample: LogisticSample, variables: Variables, start: Floats
    ) -> Floats:
        return _coefficients(sample, variables, self._select(sample, variables, start), start)

    def describe_method(self, fitted: FittedLogistic) -> str:
        design = fitted.design
        sentences = ["A logistic regression was fitted by maximum likelihood."]
        if curved := [f"{b.name} ({len(b.knots)} knots)" for b in design.blocks if b.knots]:
            sentences.append(f"Restricted cubic splines were used for {', '.join(curved)}.")
        if self.select != "none":
            how = "dropped one at a time while that lowered Akaike's criterion (AIC)"
            if self.select == "forward":
                how = (
                    f"added one at a time while a likelihood-ratio p was under {self.entry_level:g}"
                )
            sentences.append(
                f"Whole predictors were {how}. The intervals and p values take no account of that "
                "choice, and so overstate the certainty."
            )
        return " ".join(sentences)


def _has_rare_outcome(outcome: Bools) -> bool:
    """Whether one to four patients have one outcome. Coefficients would describe those patients."""
    event_count = np.count_nonzero(outcome)
    return bool(is_small([event_count, len(outcome) - event_count]).any())


def _count_smallest_group(column: Floats, is_category: bool) -> int:
    """Return the patients in the smallest level, or those without a number's commonest value."""
    counts = np.unique(column, return_counts=True)[1]
    return int(counts.min() if is_category else counts.sum() - counts.max())


def _coefficients(
    sample: LogisticSample, variables: Variables, search: Search | None, start: Floats
) -> Floats:
    """One for each column of the sample; 0 for those that were not selected."""
    columns = columns_of(variables, search[0].kept if search else variables)
    if search and search[1].converged:
        return sample.spread(columns, search[1].coef)
    return sample.spread(columns, sample.estimate_coefficients(columns, start))


def _final(sample: LogisticSample, coef: Floats, fit: LogisticFit, shrinkage: Shrinkage) -> Floats:
    """Shrinkage and Firth's correction both move the mean risk, so the intercept is put right."""
    if shrinkage.factor == 1 and not fit.diverging.any():
        return coef
    return sample.rescaled(coef, shrinkage.factor)
