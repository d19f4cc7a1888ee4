"""A fitted cure model: its risks and states, with their confidence intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import numpy as np

from colocast.core.contract import FittedModel
from colocast.core.results import Curves, Effect, Note, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.questions import Question, by_landmark
from colocast.data.schema import Schema
from colocast.errors import InputError
from colocast.models.cure import states
from colocast.models.cure.effects import (
    Estimates,
    Screened,
    TermFlags,
    blank,
    list_effects,
    part_names,
    remove_interval,
    unknown_parts,
)
from colocast.models.cure.notes import list_cautions, list_risk_notes, list_state_notes
from colocast.models.cure.regularization import Regularization, propagate_variance
from colocast.models.cure.states import (
    CHANCES,
    HAZARDS,
    NEEDS_LATER_DEATHS,
    YEAR,
    History,
)
from colocast.models.cure.terms import Terms, count_terms
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cure import PARTS, CureParameters, CureSpec, Spread
from colocast.numerics.cure.follow_up import AtRisk, FollowUp, recurs_slowly
from colocast.numerics.cure.pooling import fill_empty_periods
from colocast.numerics.intervals import logit_limits, widen_fully

# More than this would hide a tail of a 95% interval.
_TOLERATED_FAILURES = 0.025
_Measure = Callable[[CureParameters], Floats]
_QUANTITIES = (*CHANCES, *HAZARDS)
# The lowest upper limit of a probability, in events among the patients at risk.
_MIN_UPPER_EVENT_COUNT = 0.1
_NEGLIGIBLE_RISK, _SUBSTANTIAL_RISK = 1e-5, 0.15
_SATURATED_PROBABILITY = 1e-60


@dataclass(frozen=True)
class FittedCure(FittedModel):
    """`aliased`, `separated` and `sparse` flag coefficients, in the shape (parts, terms).

    Attributes
    ----------
    tells_cure : bool
        Whether the data tell the cured from those who recur slowly. The risks do not need that.
    slow_patients : int
        The training patients who, if not cured, might well outlast the last recurrence. Any
        positive count under five is stored as 4.
    moved_days : float
        The furthest that a tied event was moved, in days.
    absent_levels : dict
        Each category's levels that no training patient had. Files before format 3 list none.
    regularization : Regularization, optional
    candidate_term_count : int, optional
        The coefficients that model the predicted event, before any screening. Files before format
        4 have neither.
    """

    recurrence: str
    terms: Terms
    spec: CureSpec
    parameters: CureParameters
    aliased: Bools
    separated: Bools
    sparse: Bools
    follow_up: FollowUp
    event_free: AtRisk
    after_recurrence: AtRisk
    tells_cure: bool
    slow_patients: int
    screening: tuple[Screened, ...]
    moved_days: float
    resamples: int
    spread: Spread | None = None
    absent_levels: dict[str, tuple[int, ...]] = field(default_factory=dict)
    regularization: Regularization | None = None
    candidate_term_count: int | None = None

    def __post_init__(self) -> None:
        variants = (self.parameters, *(self.spread.variants if self.spread else ()))
        shrunk = self.get_regularization().shrunk_terms
        arrays = (
            self.aliased,
            self.separated,
            self.sparse,
            shrunk,
            *(own.coef for own in variants),
        )
        if {own.shape for own in arrays} != {(len(PARTS), self.terms.design.width)}:
            raise ValueError("the cure model's coefficients do not match its terms")
        if not self.absent_levels.keys() <= set(self.terms.inputs.names):
            raise ValueError("the cure model's levels do not match its predictors")

    def get_regularization(self) -> Regularization:
        return self.regularization or Regularization.create_empty(self.terms.design.width)

    @property
    def cure_withholding_reason(self) -> str:
        """Why no patient gets a probability of cure; empty if patients do."""
        if not self.tells_cure:
            return "the training data cannot tell cure from slow recurrence"
        if not self.follow_up.is_sufficient:
            return (
                "follow-up was too short, or recurrences too few, to show that any patient is cured"
            )
        if self.follow_up.late_recurrences:
            return "training patients recurred after the time from which they were taken as cured"
        return ""

    def find_slow_recurrers(self, matrix: Floats) -> Bools:
        """The patients who, if not cured, might well stay free of recurrence beyond follow-up."""
        years = max(self.follow_up.last_recurrence, self.follow_up.longest)
        return recurs_slowly(self.parameters, matrix, years)

    @property
    def has_intervals(self) -> bool:
        """Failed resamples are the extreme ones, so many of them make the spread too small."""
        return bool(self.spread and self.spread.failed <= _TOLERATED_FAILURES * self.resamples)

    @property
    def history(self) -> tuple[str, ...]:
        return (self.recurrence,)

    def needs(self, predictors: tuple[str, ...]) -> tuple[str, ...]:
        return self.terms.inputs.recipe.predictors

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        return self._answers(cohort, questions)(self.parameters)

    def predict_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        answers = self._answers(cohort, questions)
        at_risk = np.empty((len(cohort), len(questions)))
        unknown = np.zeros(at_risk.shape, dtype=bool)
        for landmark, places, _, horizons, days in by_landmark(questions, self.causes):
            history = self._risk_history(cohort, landmark)
            at_risk[:, places] = self._at_risk(history, days)[:, horizons]
            unknown[:, places] = self._is_past_steps(history, days)[:, horizons]
        limits = self._limits(answers, at_risk, self.terms.get_values(cohort))
        limits[1, unknown] = 1
        return limits

    def find_undetermined_patients(self, cohort: Cohort, landmark: Duration) -> Bools:
        """The patients whose risk of recurrence is practically 0, but may as well be substantial.

        Such a patient, if not cured, is expected to have recurred long before the landmark. The
        risk then rests on the far tail of a hazard that the data do not determine.
        """
        values, days = self.terms.get_values(cohort), np.array([self.task.window.days])
        matrix, years = self.terms.expand(values), landmark.days / YEAR

        def predict(parameters: CureParameters, rows: Bools) -> Floats:
            start = np.full(rows.sum(), years)
            return parameters.first_events(matrix[rows], start, start[:, None] + days / YEAR)[:, 0]

        is_free = ~History.of(cohort, self.recurrence, landmark).recurred
        risks = predict(self.parameters, np.ones_like(is_free))[:, 0]
        is_undetermined = is_free & (risks < _NEGLIGIBLE_RISK)
        # A Cox baseline gives exactly 0 in a period without events; a Weibull only by underflow.
        has_underflow = is_undetermined & (risks == 0) & (self.spec.baseline == "weibull")
        is_undetermined &= risks > 0
        if is_undetermined.any():
            at_risk = self.event_free.through(years + days / YEAR)
            measure = partial(predict, rows=is_undetermined.copy())
            upper = self._limits(measure, at_risk, values[is_undetermined])[1, :, 0]
            is_undetermined[is_undetermined] = upper > _SUBSTANTIAL_RISK
        return np.asarray(is_undetermined | has_underflow)

    def _risk_history(self, cohort: Cohort, landmark: Duration) -> History:
        """Only a risk of death can follow a recurrence."""
        history = History.of(cohort, self.recurrence, landmark)
        if self.task.event == self.recurrence:
            history = replace(history, recurred=np.zeros(len(cohort), dtype=bool))
        return history.checked_at_landmark()

    def _at_risk(self, history: History, days: Floats) -> Floats:
        """Shape (patients, days): the training patients followed for so long in the same state."""
        years = history.clock[:, None] + days / YEAR
        after, free = self.after_recurrence.through(years), self.event_free.through(years)
        return np.where(history.recurred[:, None], after, free)

    def get_days_followed(self, history: History) -> Floats:
        """How far past the landmark follow-up after a recurrence reaches, for those with one."""
        left = (self.after_recurrence.years - history.clock) * YEAR
        return np.where(history.recurred, left + 1e-6, np.inf)

    def _is_past_steps(self, history: History, days: Floats) -> Bools:
        """Shape (patients, days): where a Cox baseline is level only for want of patients."""
        return (days > self.get_days_followed(history)[:, None]) & (self.spec.baseline == "cox")

    def _answers(self, cohort: Cohort, questions: Sequence[Question]) -> _Measure:
        for question in questions:
            self.task.check(question, self.causes)
        matrix = self.terms.matrix(cohort)
        # An interval asks again for each variant of the parameters, so all else is done once.
        groups = [
            (places, causes, horizons, self._incidence(cohort, matrix, landmark, days))
            for landmark, places, causes, horizons, days in by_landmark(questions, self.causes)
        ]

        def answer(parameters: CureParameters) -> Floats:
            risks = np.empty((len(cohort), len(questions)))
            for places, causes, horizons, incidence in groups:
                risks[:, places] = incidence(parameters)[:, causes, horizons]
            return risks

        return answer

    def _incidence(self, cohort: Cohort, matrix: Floats, at: Duration, days: Floats) -> _Measure:
        """Its values have the shape (patients, causes, days)."""
        history = self._risk_history(cohort, at)

        def first_events(parameters: CureParameters) -> Floats:
            return parameters.first_events(matrix, history.check, history.times(days))

        def deaths(parameters: CureParameters) -> Floats:
            found = states.chances(parameters, matrix, history, days)
            return np.minimum(found[:, 3:4] + found[:, 4:5], 1)

        return first_events if self.task.event == self.recurrence else deaths

    def _limits(self, measure: _Measure, at_risk: Floats, values: Floats) -> Floats:
        probability = measure(self.parameters)
        if self.spread is None:
            return np.full((2, *probability.shape), np.nan)
        errors = self.spread.standard_error(measure, self.parameters)
        omitted_variance = self._compute_omitted_variance(values)
        if omitted_variance.any():
            errors = np.sqrt(
                errors**2 + propagate_variance(measure, self.parameters, omitted_variance)
            )
        lower, upper = logit_limits(probability, errors, at_risk)
        if (is_zero := probability == 0).any():
            # Wilson's limit is the average patient's, and too low for one with a high hazard.
            upper = np.maximum(upper, is_zero * measure(fill_empty_periods(self.parameters)))
        # Log hazards are clipped, so a probability that far out has a standard error of 0.
        upper[(probability > 0) & (probability < _SATURATED_PROBABILITY)] = 1
        # The delta method fails in a far tail, where it would rule out more than any sample can.
        resolution = _MIN_UPPER_EVENT_COUNT / at_risk
        limits = np.array([np.minimum(lower, 1 - resolution), np.maximum(upper, resolution)])
        return widen_fully(limits, np.asarray(not self.has_intervals))

    def _compute_omitted_variance(self, values: Floats) -> Floats:
        terms = self.terms
        is_unseen = terms.find_unseen_combinations(values, self.aliased, self.sparse)
        return self.get_regularization().compute_omitted_variance(
            terms, terms.design.transform(values), is_unseen
        )

    def predict_curves(self, cohort: Cohort, landmark: Duration) -> Curves:
        self.task.check(Question(self.causes[0], landmark, self.task.window), self.causes)
        days, matrix = self.task.curve_days, self.terms.matrix(cohort)
        return Curves(
            self.causes, days, self._incidence(cohort, matrix, landmark, days)(self.parameters)
        )

    def predict_states(self, cohort: Cohort, landmark: Duration, days: Floats) -> Curves:
        longest = max(
            self.follow_up.longest * YEAR, (self.task.landmarks[-1].days + self.task.window.days)
        )
        if landmark.days + days.max() > longest:
            raise InputError(
                f"The model's patients were followed for {Duration.at_most(longest)}. Choose a "
                "landmark and horizon that end by then."
            )
        history = History.of(cohort, self.recurrence, landmark)
        return self.states(self.terms.get_values(cohort), history, days)

    def states(self, inputs: Floats, history: History, days: Floats) -> Curves:
        matrix = self.terms.expand(inputs)

        def chances(parameters: CureParameters) -> Floats:
            return states.chances(parameters, matrix, history, days)

        hazards = states.hazards(self.parameters, matrix, history, days)
        values = np.hstack([chances(self.parameters), hazards])
        limits = self._limits(chances, self._at_risk(history, days)[:, None], inputs)
        # At the landmark itself, the state of a patient who was checked then is certain.
        is_known = history.recurred | (history.check >= history.landmark)
        is_start = is_known[:, None, None] & (np.array(CHANCES) != "cured")[:, None] & (days == 0)
        limits = np.where(is_start & ~np.isnan(limits), values[:, : len(CHANCES)], limits)
        limits = np.concatenate([limits, np.nan * np.stack([hazards] * 2)], axis=2)
        # What a recurrence rules out is certain, and has no interval.
        certain = np.isin(_QUANTITIES, ("cured", "event_free", "death_without_recurrence"))
        limits[:, history.recurred[:, None] & certain] = 0
        unknown = np.zeros(values.shape, dtype=bool)
        late = self._is_past_steps(history, days) | (
            not self.parameters.has_deaths_after_recurrence
        )
        unknown[:, np.isin(_QUANTITIES, NEEDS_LATER_DEATHS)] = late[:, None]
        is_unknown = self.find_slow_recurrers(matrix) | bool(self.cure_withholding_reason)
        unknown[is_unknown & ~history.recurred, _QUANTITIES.index("cured")] = True
        unknown[is_unknown, _QUANTITIES.index(HAZARDS[0])] = True
        values[unknown], limits[:, unknown] = np.nan, np.nan
        return Curves(_QUANTITIES, days, values, limits)

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        return list_risk_notes(self, cohort, landmark)

    def state_notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        return list_state_notes(self, cohort, landmark)

    def effects(self, schema: Schema, refits: Sequence[FittedCure]) -> tuple[Effect, ...]:
        """Refits have no spread of their own: one fit's errors serve for every imputation."""
        if self.spread is None:
            return ()
        covariance = self.spread.covariance
        fits = [Estimates.of(own.parameters.vector(), covariance, own.aliased) for own in refits]
        separated = np.any([own.separated for own in (self, *refits)], axis=0)
        shrunk = np.any([fit.get_regularization().shrunk_terms for fit in (self, *refits)], axis=0)
        unknown = self.find_unknown_parts(all(own.tells_cure for own in (self, *refits)))
        absent_levels: Mapping[str, Sequence[int]] = self.absent_levels
        if self.terms.level_constraints is None:
            absent_levels = self.terms.unseen_levels(self.aliased, self.sparse)
        flags = TermFlags(separated, shrunk, self.sparse)
        effects = list_effects(fits, self.terms, self.spec, flags, absent_levels, schema)
        if not self.has_intervals:
            effects = map(remove_interval, effects)
        return tuple(
            blank(own, unknown[own.part]) if own.part in unknown else own for own in effects
        )

    def find_unknown_parts(self, tells_cure: bool) -> dict[str, str]:
        regularization = self.get_regularization()
        return unknown_parts(
            self.spec, self.parameters, tells_cure, regularization, self.aliased, self.terms
        )

    def summary(self, schema: Schema) -> Summary:
        screening = [
            asdict(own) | {"p": np.nan if own.p is None else own.p} for own in self.screening
        ]
        n_terms = self.candidate_term_count
        if n_terms is None:
            n_terms = count_terms(self.terms, self.spec, self.task.event == self.recurrence)
        failed = self.spread.failed if self.spread else 0
        return Summary(
            f"Of those, {failed:,} gave no estimate." * bool(failed),
            tuple(list_cautions(self, schema)),
            self.effects(schema, [self]),
            {"screening": screening} if screening else {},
            n_terms,
            history=self.history if self.task.event != self.recurrence else (),
        )

    def unidentified(self) -> dict[str, list[str]]:
        """For each part that has ratios, any predictors whose effect there rests on the prior."""
        unknown, found = self.find_unknown_parts(self.tells_cure), {}
        for part, name in part_names(self.spec).items():
            flags = self.separated[PARTS.index(part)] & (name not in unknown)
            if names := [n for n, own in self.terms.design.terms.items() if flags[own].any()]:
                found[name] = names
        return found
