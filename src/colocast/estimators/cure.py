"""The multi-state cure model as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from colocast.errors import InputError
from colocast.estimators.cure_inputs import data_cautions, read_histories, read_predictors
from colocast.estimators.inputs import FeatureColumns, read_numbers
from colocast.estimators.ratios import ratio_columns
from colocast.estimators.warning import warn
from colocast.numerics import cure
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.checks import as_count, as_floats, check_choice, refuse_rows
from colocast.numerics.cure import DAYS_A_YEAR, PARTS
from colocast.numerics.cure.follow_up import MOST_SLOW, AtRisk, FollowUp, recurs_slowly
from colocast.numerics.cure.histories import SAME_TIME
from colocast.numerics.cure.spec import DEATH_AFTER, DEATH_RATIO, INTERCEPT, RECURRENCE_TIME
from colocast.numerics.row_order import check_row_order
from colocast.numerics.steps import as_times
from colocast.numerics.threads import on_threads

DAYS_IN = {"days": 1.0, "months": DAYS_A_YEAR / 12, "years": DAYS_A_YEAR}
_NO_CURE = "The data cannot tell cure from slow recurrence"
_NO_LATER_DEATHS = "No patient died after a recurrence"


class MultiStateCure(BaseEstimator):  # type: ignore[misc]
    """Who is cured, when the others recur, and when each dies (Conlon and others, 2014).

    `y` has the columns `recurrence_time` (the recurrence, or the last check for one),
    `recurrence`, `death_time` (death, or the last contact) and `death`. Predictions are for
    patients alive and free of recurrence at `start`, and all times count from time zero.
    What the data cannot show is NaN, with a warning.

    Parameters
    ----------
    baseline : {"weibull", "cox"}
    death_hazards : {"same", "proportional", "same_baseline", "separate"}
        What the cured and the not cured share of the hazard of death without recurrence.
    predictors : dict, optional
        The columns of any of the parts "not_cured", "recurrence", "death_not_cured",
        "death_cured" and "death_after_recurrence". A part that is not named has all the columns.
    cured_after : float, optional
        Patients seen free of recurrence for longer than this are fitted as cured.
    recurrence_time_effect : bool
        Whether the time of a recurrence predicts death after it.
    time_unit : {"days", "months", "years"}
        That of `y`, `cured_after` and the times of predictions.
    variance : {"auto", "bootstrap", None}
        "auto" is the Hessian for Weibull baselines, and the bootstrap for Cox baselines.
    resamples, random_state, n_jobs : int
        For the bootstrap. The result does not depend on `n_jobs`.

    Attributes
    ----------
    terms_ : list of str
    parameters_ : CureParameters
        With time in years.
    spread_ : Spread or None
    loglik_, aic_ : float
        Comparable only between fits with the same `baseline` and `cured_after`.
    tells_cure_ : bool
        Whether the data tell the cured from those who recur slowly. The risks do not need that.
    not_cured_ : array (patients,)
        Each training patient's chance of not being cured, given their follow-up.
    n_iter_ : int
    """

    def __init__(
        self,
        *,
        baseline: cure.BaselineKind = "weibull",
        death_hazards: cure.DeathHazards = "same",
        predictors: Mapping[str, Sequence[str]] | None = None,
        cured_after: float | None = None,
        recurrence_time_effect: bool = False,
        time_unit: Literal["days", "months", "years"] = "days",
        variance: Literal["auto", "bootstrap"] | None = "auto",
        resamples: int = 200,
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.baseline = baseline
        self.death_hazards = death_hazards
        self.predictors = predictors
        self.cured_after = cured_after
        self.recurrence_time_effect = recurrence_time_effect
        self.time_unit = time_unit
        self.variance = variance
        self.resamples = resamples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit, or raise an `InputError` that says what the data cannot determine."""
        spec = self._read_settings()
        check_row_order(X=X, y=y)
        features = FeatureColumns.learn(X)
        matrix = features.indicators(X)
        terms = features.term_names
        columns = read_predictors(self.predictors, features, spec)
        histories = read_histories(y, len(matrix), DAYS_IN[self.time_unit])
        try:
            fit = cure.fit_cure(matrix, columns, histories, spec)
            spread = self._spread(fit, matrix, columns, histories, spec)
        except cure.NotIdentified as fault:
            fault.args = (
                f"The model is not identified. {fault.reason} {self._remedy(fault, terms)}",
            )
            raise

        self._features, self._columns, self._spec = features, columns, spec
        self._aliased = fit.aliased
        self._units_a_year = DAYS_A_YEAR / DAYS_IN[self.time_unit]
        self._follow_up = FollowUp.of(histories, spec.cured_after)
        self._last_check = float(histories.check.max())
        self._followed_after = AtRisk.of(histories.gap[histories.recurred]).years
        slow = recurs_slowly(fit.parameters, matrix, self._follow_up.last_recurrence)
        self.tells_cure_ = bool(slow.mean() <= MOST_SLOW)
        self.terms_, self.n_features_in_ = terms, len(features.names)
        self.parameters_, self.spread_ = fit.parameters, spread
        self.loglik_, self.aic_ = fit.loglik, 2 * (fit.n_parameters - fit.loglik)
        self.not_cured_ = np.where(self.tells_cure_ | histories.recurred, fit.not_cured, np.nan)
        self.n_iter_ = fit.iterations
        for caution in (*data_cautions(histories, spec), *self._fit_cautions()):
            warn(caution)
        return self

    def summary(self) -> pd.DataFrame:
        """Odds ratios of not being cured and hazard ratios, with 95% limits; NaN if unknown."""
        check_is_fitted(self)
        places = {("not_cured", "(intercept)"): INTERCEPT}
        for part, name in enumerate(PARTS):
            for term in self._columns[name]:
                places[name, self.terms_[term]] = part * len(self.terms_) + term
            if name == "death_not_cured" and self._spec.death_hazards == "proportional":
                places[name, "(against the cured)"] = DEATH_RATIO
        if self._spec.recurrence_time_effect:
            places["death_after_recurrence", "(years to recurrence)"] = RECURRENCE_TIME
        vector, chosen = self.parameters_.vector(), list(places.values())
        absent = np.append(self._aliased, vector[INTERCEPT:] == 0)[chosen]
        absent[0] = False
        if not self.tells_cure_:
            absent |= [part in ("not_cured", "recurrence") for part, _ in places]
        coef, error = np.where(absent, np.nan, vector[chosen]), np.full(len(chosen), np.nan)
        if self.spread_ is not None:
            error[~absent] = np.sqrt(np.diag(self.spread_.covariance))[chosen][~absent]
        table = ratio_columns(coef, error, "ratio")
        return pd.DataFrame(table, index=pd.MultiIndex.from_tuples(places, names=["part", "term"]))

    def predict_cure(self, X: Any, start: ArrayLike = 0.0) -> Floats:
        """The chance of being cured, shape (patients,)."""
        matrix, since = self._read_new(X, start)
        cured = self.parameters_.occupancy(matrix, since, since[:, None])[:, 0, 0]
        self._blank_late(cured, since)
        self._doubt_cure(cured, matrix)
        return cured

    def predict_occupancy(self, X: Any, times: ArrayLike, start: ArrayLike = 0.0) -> Floats:
        """The chance of each state, shape (patients, 5, times).

        They are: alive and free of recurrence, cured and then not cured; alive after a
        recurrence; dead after one; dead without one.
        """
        matrix, since, until = self._read_question(X, times, start)
        states = self.parameters_.occupancy(matrix, since, until)
        self._blank_late(states, until[:, None])
        self._doubt_cure(states[:, :2], matrix)
        _blank(states[:, 2:4], not self.parameters_.has_deaths_after_recurrence, _NO_LATER_DEATHS)
        return states

    def predict_cumulative_incidence(
        self, X: Any, times: ArrayLike, start: ArrayLike = 0.0
    ) -> Floats:
        """The risks of recurrence and of death without it, shape (patients, 2, times)."""
        matrix, since, until = self._read_question(X, times, start)
        risks = self.parameters_.first_events(matrix, since, until)
        self._blank_late(risks, until[:, None])
        return risks

    def predict_survival(
        self, X: Any, times: ArrayLike, start: ArrayLike = 0.0, *, event_free: bool = False
    ) -> Floats:
        """Overall survival, or survival free of recurrence; shape (patients, times)."""
        matrix, since, until = self._read_question(X, times, start)
        alive = self.parameters_.occupancy(matrix, since, until)[:, : 2 if event_free else 3]
        survival: Floats = np.minimum(alive.sum(axis=1), 1)
        self._blank_late(survival, until)
        if not event_free:
            _blank(survival, not self.parameters_.has_deaths_after_recurrence, _NO_LATER_DEATHS)
        return survival

    def predict_survival_after_recurrence(
        self, X: Any, recurred_at: ArrayLike, times: ArrayLike, start: ArrayLike | None = None
    ) -> Floats:
        """Survival of those alive at `start`, by default the recurrence; (patients, times)."""
        check_is_fitted(self)
        if not self.parameters_.has_deaths_after_recurrence:
            raise InputError(
                f"{_NO_LATER_DEATHS}, so survival after one cannot be estimated. "
                "Fit the model to longer follow-up."
            )
        check_row_order(X=X, recurred_at=recurred_at, start=start)
        matrix, since, until = self._read_question(
            X, times, recurred_at if start is None else start
        )
        recurrence = self._each_patient(recurred_at, "recurred_at", len(matrix))
        refuse_rows(since < recurrence, "start comes before the recurrence", "Give a later start.")
        survival = self.parameters_.survival_after_recurrence(matrix, recurrence, since, until)
        self._blank_late(survival, until)
        self._doubt_after_recurrence(survival, until - recurrence[:, None])
        return survival

    def predict_cumulative_hazard(self, X: Any, times: ArrayLike) -> Floats:
        """Shape (patients, 4, times), for the parts after "not_cured".

        The last counts from a recurrence at time 0.
        """
        matrix, _, until = self._read_question(X, times, 0.0)
        hazards = self.parameters_.cumulative_hazards(matrix, until)
        self._blank_late(hazards, until[:, None])
        _blank(hazards[:, 0], not self.tells_cure_, _NO_CURE)
        _blank(hazards[:, 3], not self.parameters_.has_deaths_after_recurrence, _NO_LATER_DEATHS)
        self._doubt_after_recurrence(hazards[:, 3], until)
        return hazards

    def _read_settings(self) -> cure.CureSpec:
        check_choice(self.time_unit, "time_unit", DAYS_IN)
        check_choice(self.variance, "variance", ("auto", "bootstrap", None))
        if not isinstance(self.random_state, int | np.integer) or self.random_state < 0:
            raise InputError(f"random_state is {self.random_state!r}. Give a whole number from 0.")
        form, effect = (self.baseline, self.death_hazards), self.recurrence_time_effect
        # Checked as given, so that a message quotes the user's own number.
        after = cure.CureSpec(*form, self.cured_after, effect).cured_after
        years = None if after is None else after * DAYS_IN[self.time_unit] / DAYS_A_YEAR
        return cure.CureSpec(*form, years, effect)

    def _spread(self, *fitted: Any) -> cure.Spread | None:
        if self.variance is None:
            return None
        if self.variance == "auto" and self.baseline == "weibull":
            return cure.hessian_spread(*fitted)
        settings: dict[str, Any] = {"seed": self.random_state, "run": on_threads(self.n_jobs)}
        settings["resamples"] = as_count(self.resamples, "resamples")
        return cure.bootstrap_spread(*fitted, **settings)

    def _remedy(self, fault: cure.NotIdentified, terms: list[str]) -> str:
        remedies = [] if self.death_hazards == "same" else ["death_hazards='same'"]
        if faulty := [f"'{terms[j]}' from '{PARTS[i]}'" for i, j in np.argwhere(fault.diverging)]:
            remedies.append(f"merging rare levels, or leaving out {', '.join(faulty)}")
        else:
            remedies.append("fewer predictors")
            if self.cured_after is None:
                remedies.append(
                    "a value for cured_after, if follow-up is long enough to justify one"
                )
        return f"Try {'; or '.join(remedies)}."

    def _fit_cautions(self) -> list[str]:
        cautions = []
        if not self.tells_cure_:
            cautions.append(
                f"{_NO_CURE}, so the chance of cure and the ratios for cure and recurrence are "
                "NaN. The risks may serve. Try fewer predictors in those parts, or cured_after."
            )
        if not self._follow_up.is_sufficient:
            cautions.append(
                "Follow-up is too short to speak of cure: recurrences were still being seen near "
                "its end, or were too few to show that they stop. The chance of cure is NaN."
            )
        for part, name in enumerate(PARTS):
            if part and self.parameters_.baseline(part).is_zero:
                verdict = "not known" if part == DEATH_AFTER else "overstated"
                cautions.append(f"'{name}' has no events, so overall survival is {verdict}.")
            elif lost := [self.terms_[j] for j in np.flatnonzero(self._aliased[part])]:
                cautions.append(
                    f"In '{name}', {lost} are constant or repeat other terms, and are held at 0."
                )
        if self.spread_ is not None and self.spread_.failed:
            cautions.append(
                f"{self.spread_.failed} of {self.resamples} bootstrap resamples gave no estimate, "
                "so the standard errors may be too small. Use fewer predictors."
            )
        return cautions

    def _read_new(self, X: Any, start: ArrayLike) -> tuple[Floats, Floats]:
        check_is_fitted(self)
        check_row_order(X=X, start=start)
        matrix = self._features.indicators(X)
        return matrix, self._each_patient(start, "start", len(matrix))

    def _each_patient(self, times: ArrayLike, name: str, n_patients: int) -> Floats:
        given = as_floats(times, name)
        each = read_numbers(given if given.ndim else np.full(n_patients, given), name, n_patients)
        refuse_rows(each < 0, f"{name} is negative", "Count from the start of follow-up.")
        return each / self._units_a_year

    def _read_question(
        self, X: Any, times: ArrayLike, start: ArrayLike
    ) -> tuple[Floats, Floats, Floats]:
        matrix, since = self._read_new(X, start)
        until = as_times(times) / self._units_a_year
        if np.isinf(until).any():
            raise InputError("times must be finite. For the long run, use predict_cure.")
        refuse_rows(
            since > until.min(initial=np.inf),
            "A time comes before the start of the prediction",
            "Count times from the start of follow-up.",
        )
        return matrix, since, np.tile(until, (len(matrix), 1))

    def _blank_late(self, values: Floats, years: Floats) -> None:
        reason = f"Follow-up for recurrence ended at time {self._last_check * self._units_a_year:g}"
        _blank(values, years > self._last_check + SAME_TIME, reason)

    def _doubt_cure(self, values: Floats, matrix: Floats) -> None:
        _blank(values, not self.tells_cure_, _NO_CURE)
        if not self.tells_cure_:
            return
        _blank(values, not self._follow_up.is_sufficient, "Follow-up is too short to speak of cure")
        if self._follow_up.is_sufficient:
            is_slow = recurs_slowly(self.parameters_, matrix, self._last_check)
            reason = (
                f"{is_slow.sum()} of these patients may recur after follow-up ended (the first is "
                f"row {is_slow.argmax() if is_slow.size else 0}, from 0)"
            )
            _blank(values.T, is_slow, reason)

    def _doubt_after_recurrence(self, values: Floats, years_after: Floats) -> None:
        """A Cox baseline is level there only for want of patients."""
        late = years_after > self._followed_after + SAME_TIME
        reason = (
            "Under five patients were followed for longer than "
            f"{self._followed_after * self._units_a_year:g} after a recurrence"
        )
        if self._spec.baseline == "cox":
            _blank(values, late, reason)
        elif late.any():
            warn(f"{reason}, so later times are extrapolated.")


def _blank(values: Floats, unknown: Bools | bool, reason: str) -> None:
    """Put NaN in `values` where they are `unknown`, and say why."""
    if np.any(unknown):
        np.copyto(values, np.nan, where=unknown)
        warn(f"{reason}, so what is not known is NaN.")
