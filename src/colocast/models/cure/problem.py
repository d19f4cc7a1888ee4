"""A cohort made ready for the cure model, and fitting it or saying why that cannot be done."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from colocast.errors import InputError
from colocast.models.cure.regularization import Regularization
from colocast.models.cure.terms import Terms
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cure import (
    PARTS,
    CureFit,
    CureParameters,
    CureSpec,
    Histories,
    NotIdentified,
    Prior,
    Spread,
    bootstrap_spread,
    fit_cure,
    hessian_spread,
)
from colocast.numerics.cure.design import Columns
from colocast.numerics.cure.spec import DEATH_CURED, DEATH_NOT_CURED, NOT_CURED, RECURRENCE
from colocast.numerics.logistic import whiten
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.threads import IN_TURN, Runner

FEWEST_EVENTS = 5
# With fewer, a Cox baseline is too coarse for sensible risks, and Weibull baselines replace it.
MIN_COX_RECURRENCES = 25
# With fewer, a part is shrunk. Recurrences must determine two parts, and tell them apart.
_MIN_EVENTS_PER_PARAMETER = np.array([5, 5, 3, 3, 3])
# With this many in every part, and no sparse level, the priors cannot matter.
_AMPLE_EVENTS_PER_PARAMETER = 50
# An estimate is undetermined if the priors move a patient's linear predictor further than this.
_MAX_PREDICTOR_SHIFT, _MAX_CURE_INTERCEPT_SHIFT = 1.0, 0.5
_MAX_DIVERGENT_FITS = 2
_IS_RECURRENCE_PART = np.isin(np.arange(len(PARTS)), (NOT_CURED, RECURRENCE))


@dataclass(frozen=True)
class Solution:
    """A fit and its priors.

    Attributes
    ----------
    is_cure_identified : bool
        False if the likelihood is as high with patients who are never cured, and recur slowly.
    """

    fit: CureFit
    regularization: Regularization
    is_cure_identified: bool = True


@dataclass(frozen=True)
class Problem:
    terms: Terms
    matrix: Floats
    histories: Histories
    spec: CureSpec

    def solve(self, start: CureParameters | None = None) -> Solution:
        """Maximise the likelihood, with priors on the estimates that it does not determine."""
        return self._flag_omitted_terms(self._shrink_undetermined(self.find_finite_fit(start)))

    def find_finite_fit(self, start: CureParameters | None = None) -> Solution:
        """Fit with priors only where events are few, or an estimate would be infinite.

        No prior stands in for a difference between the death hazards of the hidden states.
        """
        has_few_events = self._events_per_parameter < _MIN_EVENTS_PER_PARAMETER
        regularization = Regularization.create_empty(self.terms.design.width)
        regularization = regularization.shrink_parts(has_few_events)
        is_cure_identified, failure_count = True, 0
        while True:
            try:
                fit = self._fit(regularization, start)
            except NotIdentified as error:
                failure_count += 1
                regularization = self._extend_priors(regularization, error, failure_count)
                is_cure_identified &= not (error.is_structural or error.diverging[NOT_CURED].any())
            else:
                return Solution(fit, regularization, is_cure_identified)

    def _fit(self, regularization: Regularization, start: CureParameters | None) -> CureFit:
        return fit_cure(*self._arguments, penalty=self._build_prior(regularization), start=start)

    def _build_prior(self, regularization: Regularization) -> Prior:
        return regularization.build_prior(self.terms, self.matrix, self.separated_terms)

    def _extend_priors(
        self, regularization: Regularization, error: NotIdentified, failure_count: int
    ) -> Regularization:
        """Return the priors for the next attempt after `error`, or raise `Unidentified`."""
        is_shared = self.spec.death_hazards == "same"
        is_new = error.diverging & ~regularization.shrunk_terms
        can_shrink = is_shared or not error.diverging[[DEATH_NOT_CURED, DEATH_CURED]].any()
        is_local = not error.is_structural and failure_count <= _MAX_DIVERGENT_FITS
        if is_local and can_shrink and is_new.any():
            return regularization.shrink_predictors(is_new, self.terms)
        if is_shared and not regularization.shrunk_parts.all():
            return regularization.shrink_parts(True)
        raise Unidentified(error.reason, self._remedy(error.diverging)) from None

    def _shrink_undetermined(self, solution: Solution) -> Solution:
        """Shrink the estimates that priors on everything would move far."""
        regularization, parameters = solution.regularization, solution.fit.parameters
        is_ample = self._events_per_parameter.min() >= _AMPLE_EVENTS_PER_PARAMETER
        if regularization.shrunk_parts.all() or (is_ample and not self.sparse_terms.any()):
            return solution
        with suppress(NotIdentified):
            shrunk = self._fit(regularization.shrink_parts(True), parameters).parameters
            change, means = shrunk.coef - parameters.coef, self.matrix.mean(axis=0)
            change[self.separated_terms] = 0
            is_moved = np.zeros(change.shape, dtype=bool)
            for columns in self.terms.design.terms.values():
                shifts = (self.matrix[:, columns] - means[columns]) @ change[:, columns].T
                is_moved[:, columns] = (np.abs(shifts).max(axis=0) > _MAX_PREDICTOR_SHIFT)[:, None]
            intercept_shift = shrunk.intercept - parameters.intercept + change[NOT_CURED] @ means
            is_cure_moved = not (
                abs(intercept_shift) <= _MAX_CURE_INTERCEPT_SHIFT
                or self.separated_terms[NOT_CURED].any()
            )
            if is_cure_moved or (is_moved & ~regularization.shrunk_terms).any():
                regularization = regularization.shrink_predictors(is_moved, self.terms)
                regularization = regularization.shrink_parts(_IS_RECURRENCE_PART & is_cure_moved)
                is_cure_identified = solution.is_cure_identified and not is_cure_moved
                fit = self._fit(regularization, shrunk)
                return Solution(fit, regularization, is_cure_identified)
        return solution

    def _flag_omitted_terms(self, solution: Solution) -> Solution:
        """Flag the terms that the cohort could estimate, but the patients in one part cannot."""
        fit, is_used = solution.fit, self.terms.is_used
        aliased = fit.aliased | (is_used & (self._event_counts < MIN_GROUP_SIZE)[:, None])
        omitted = aliased.copy()
        for part in np.flatnonzero(aliased.any(axis=1)):
            values = self.matrix[:, is_used[part]]
            centred = values - values[:1]
            omitted[part, is_used[part]] &= ~whiten(centred.T @ centred)[1]
        regularization = replace(
            solution.regularization,
            shrunk_terms=solution.regularization.shrunk_terms & is_used,
            omitted_terms=omitted,
            has_pseudo_death=not fit.parameters.has_deaths_without_recurrence,
        )
        return replace(solution, fit=replace(fit, aliased=aliased), regularization=regularization)

    def spread(
        self, solution: Solution, resamples: int = 0, seed: int = 0, run: Runner = IN_TURN
    ) -> Spread:
        fit, prior = solution.fit, self._build_prior(solution.regularization)
        try:
            if not resamples:
                return hessian_spread(fit, *self._arguments, prior)
            fallback = self._build_prior(solution.regularization.shrink_parts(True))
            return bootstrap_spread(fit, *self._arguments, prior, resamples, seed, run, fallback)
        except NotIdentified as error:
            raise Unidentified(error.reason, self._remedy(error.diverging)) from None

    @property
    def _arguments(self) -> tuple[Floats, Columns, Histories, CureSpec]:
        """A part with under `MIN_GROUP_SIZE` events has no terms, which would disclose theirs."""
        columns = {
            part: terms if event_count >= MIN_GROUP_SIZE else []
            for (part, terms), event_count in zip(
                self.terms.columns.items(), self._event_counts, strict=True
            )
        }
        return self.matrix, columns, self.histories, self.spec

    @cached_property
    def _events(self) -> Bools:
        """Shape (parts, patients)."""
        recurred, died = self.histories.recurred, self.histories.died
        return np.array([recurred, recurred, died & ~recurred, died & ~recurred, died & recurred])

    @property
    def _event_counts(self) -> Floats:
        return np.asarray(self._events.sum(axis=1), dtype=float)

    @property
    def _events_per_parameter(self) -> Floats:
        parameter_counts = 1 + self.terms.is_used.sum(axis=1)
        parameter_counts[_IS_RECURRENCE_PART] = parameter_counts[_IS_RECURRENCE_PART].sum()
        return np.asarray(self._event_counts / parameter_counts)

    @cached_property
    def separated_terms(self) -> Bools:
        """Shape (parts, terms): a category's terms where it or its reference has no events."""
        return self._find_sparse_terms(1) & (self._event_counts >= MIN_GROUP_SIZE)[:, None]

    @cached_property
    def sparse_terms(self) -> Bools:
        """Shape (parts, terms): a category's terms where it or its reference has few events."""
        return self._find_sparse_terms(FEWEST_EVENTS)

    def _find_sparse_terms(self, min_event_count: int) -> Bools:
        sparse = np.zeros((len(PARTS), self.matrix.shape[1]), dtype=bool)
        for block in (block for block in self.terms.design.blocks if block.n_levels):
            columns = self.terms.design.terms[block.name]
            values = self.matrix[:, columns]
            has_level = np.column_stack([~values.any(axis=1), values > 0])
            patient_counts = has_level.sum(axis=0)
            counts = self._events.astype(float) @ has_level
            # The odds of cure also need patients without a recurrence.
            counts[NOT_CURED] = np.minimum(counts[NOT_CURED], patient_counts - counts[NOT_CURED])
            is_sparse = (counts < min_event_count) & (patient_counts > 0)
            # Without the reference, the fit leaves out the last level's term.
            reference = 0 if patient_counts[0] else np.flatnonzero(patient_counts).max(initial=0)
            sparse[:, columns] = is_sparse[:, 1:] | is_sparse[:, [reference]]
            sparse[:, columns] &= patient_counts[1:] > 0
        return sparse & self.terms.is_used

    def _remedy(self, diverging: Bools) -> str:
        names = [name for name, own in self.terms.design.terms.items() if diverging[:, own].any()]
        deaths = int(np.sum(self.histories.died & ~self.histories.recurred))
        options = []
        if self.spec.death_hazards != "same":
            options.append(
                f'`death_hazards = "same"`, since only the {deaths:,} deaths without recurrence '
                "tell the cured patients' hazard from the others'"
            )
        if names:
            options.append(f"leaving {', '.join(names)} out of some `parts`")
        if self.spec.cured_after is None:
            options.append("`cured_after`, if recurrence is known to be rare after some time")
        return f"Try {'; or '.join([*options, 'a landmark model, which assumes no cure'])}."


class Unidentified(InputError):
    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(f"These data cannot identify the cure model. {reason} {remedy}")
        self.reason = reason
