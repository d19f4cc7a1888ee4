"""Cox regression as a scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any, Literal, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from colocast.errors import InputError
from colocast.estimators.inputs import (
    FeatureColumns,
    level_codes,
    read_column,
    read_numbers,
    read_outcome,
)
from colocast.estimators.ratios import ratio_columns
from colocast.estimators.warning import warn
from colocast.metrics import harrell_c, label_outcomes
from colocast.numerics import cox
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.checks import as_count, as_floats, as_groups, check_choice, refuse_rows
from colocast.numerics.row_order import check_row_order
from colocast.numerics.steps import as_times, preceded_by
from colocast.numerics.ties import merge_near_ties

# A log relative risk beyond this is a certainty either way, and its exponential stays finite.
LARGEST_LOG_RISK = 300.0


@dataclass(frozen=True)
class _Outcome:
    time: Floats
    event: Bools
    entry: Floats | None
    has_competing_events: bool


class CoxRegression(BaseEstimator):  # type: ignore[misc]
    """Cox's proportional-hazards model. The fitted object keeps its training rows.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        The rule for tied event times, in the likelihood, the baseline and the residuals alike.
    penalty : float, or one for each term
        A ridge: `sum(penalty * coef**2) / 2` is taken from the log-likelihood.
    robust : bool, optional
        Whether to use the sandwich variance. By default, when clusters are given.
    cause : int, optional
        The event code to model, with other causes censored. Needed when codes exceed 1.

    Attributes
    ----------
    terms_ : list of str
        A numeric column is one term; any other has one for each level but its first.
    coef_, standard_errors_, covariance_, model_covariance_ : array
        Log hazard ratios, and their uncertainty by the variance that `variance_` names.
    variance_ : {"model", "robust", "cluster-robust"}
    separated_, aliased_ : array of bool
        Terms with no finite estimate, which a weak prior holds; and terms held at zero.
    loglik_, loglik_null_, aic_ : float
    likelihood_ratio_test_, wald_test_, score_test_ : (chisq, df, p)
        Tests that all coefficients are zero. Only Wald's allows for clusters.
    """

    def __init__(
        self,
        *,
        ties: cox.Ties = "efron",
        penalty: ArrayLike = 0.0,
        robust: bool | None = None,
        cause: int | None = None,
    ) -> None:
        self.ties = ties
        self.penalty = penalty
        self.robust = robust
        self.cause = cause

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        strata: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
    ) -> Self:
        """Fit to `y`, with fields `time` and `event`. A row is at risk when entry < t <= time."""
        check_choice(self.robust, "robust", (None, True, False))
        check_row_order(
            X=X,
            y=y,
            sample_weight=sample_weight,
            strata=strata,
            offset=offset,
            entry=entry,
            cluster=cluster,
        )
        columns = FeatureColumns.learn(X)
        matrix = columns.indicators(X)
        n_rows, terms = len(matrix), columns.term_names
        outcome = self._read_outcome(y, entry, n_rows)
        weights = _read_weights(sample_weight, outcome.event)
        levels, stratum = as_groups(
            np.zeros(n_rows) if strata is None else strata, "strata", n_rows
        )
        data = cox.CoxData.build(
            matrix,
            outcome.time,
            outcome.event,
            entry=outcome.entry,
            weights=weights,
            strata=stratum,
            offset=None if offset is None else _read_offset(offset, n_rows),
            ties=self.ties,
        )
        fit = cox.fit_cox_data(
            data,
            cluster=self._read_cluster(cluster, n_rows),
            penalty=self._read_penalty(terms),
            robust=bool(self.robust) or None,
        )

        self._columns, self._outcome, self._data, self._fit = columns, outcome, data, fit
        self._strata = None if strata is None else tuple(levels.tolist())
        self._has_offset = offset is not None
        self._follow_up = np.zeros(len(levels))
        np.maximum.at(self._follow_up, stratum, outcome.time * (weights > 0))
        self.terms_ = terms
        self.n_features_in_ = len(columns.names)
        self.variance_ = "robust" if self.robust else "model"
        if cluster is not None:
            self.variance_ = "cluster-robust"
        self._report(fit)
        return self

    def summary(self) -> pd.DataFrame:
        """Each term's hazard ratio, with 95% limits and a Wald p-value. Aliased terms are NaN."""
        check_is_fitted(self)
        coef = np.where(self.aliased_, np.nan, self.coef_)
        error = np.where(self.aliased_, np.nan, self.standard_errors_)
        notes = {"aliased": self.aliased_, "separated": self.separated_}
        table = ratio_columns(coef, error, "hazard_ratio")
        table["variance"] = self.variance_
        table["note"] = np.select(list(notes.values()), list(notes), "")
        return pd.DataFrame(table, index=pd.Index(self.terms_, name="term"))

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> Floats:
        """The linear predictor, `terms @ coef_ + offset`. Higher means an earlier event."""
        check_is_fitted(self)
        check_row_order(X=X, offset=offset)
        matrix = self._columns.indicators(X)
        return matrix @ self.coef_ + self._offset_for(offset, len(matrix))

    def baseline_cumulative_hazard(self, times: ArrayLike, *, stratum: Any = None) -> Floats:
        """The cumulative hazard at `times` with every term, and the offset, at zero."""
        check_is_fitted(self)
        code = self._stratum_for(None if stratum is None else [stratum], 1)[0]
        hazard = self._hazard_at_centre(as_times(times), int(code))
        log_risk = -float(self._fit.centre @ self.coef_)
        if abs(log_risk) > LARGEST_LOG_RISK:
            raise InputError(
                "All terms at zero is too far from the data for its hazard to be a number. "
                "Centre columns such as the calendar year, or use predict_survival."
            )
        return hazard * float(np.exp(log_risk))

    @overload
    def predict_survival(
        self, X: Any, times: ArrayLike, *, strata: Any = ..., offset: Any = ...
    ) -> Floats: ...

    @overload
    def predict_survival(
        self, X: Any, times: ArrayLike, *, strata: Any = ..., offset: Any = ..., return_std: bool
    ) -> Floats | tuple[Floats, Floats]: ...

    def predict_survival(
        self,
        X: Any,
        times: ArrayLike,
        *,
        strata: Any = None,
        offset: Any = None,
        return_std: bool = False,
    ) -> Floats | tuple[Floats, Floats]:
        """The chance of no event by `times`, shape (rows, times); if asked, its standard error."""
        check_is_fitted(self)
        if self._outcome.has_competing_events:
            raise InputError(
                "y had competing events, so one minus this curve would overstate the risk. Use "
                "the landmark_cox model for absolute risks, or recode the other causes as 0."
            )
        check_row_order(X=X, strata=strata, offset=offset)
        matrix, wanted, fit = self._columns.indicators(X), as_times(times), self._fit
        stratum = self._stratum_for(strata, len(matrix))
        log_risk = (matrix - fit.centre) @ fit.coef + self._offset_for(offset, len(matrix))
        risk = np.exp(np.minimum(log_risk, LARGEST_LOG_RISK))[:, None]
        survival = np.empty((len(matrix), len(wanted)))
        error = np.empty_like(survival)
        for code in np.unique(stratum).tolist():
            rows = stratum == code
            survival[rows] = np.exp(-risk[rows] * self._hazard_at_centre(wanted, code))
            if return_std:
                unit = cox.cumulative_hazard_error(fit, self._data, matrix[rows], wanted, code)
                error[rows] = survival[rows] * risk[rows] * unit
        return (survival, error) if return_std else survival

    def residuals(self, kind: Literal["martingale", "score"] = "martingale") -> Floats:
        """Unweighted residuals of the training rows; score residuals have a column a term."""
        check_is_fitted(self)
        kinds = {"martingale": cox.martingale_residuals, "score": cox.score_residuals}
        check_choice(kind, "kind", kinds)
        return kinds[kind](self._fit, self._data)

    def test_proportional_hazards(
        self, transform: cox.Transform = "km", *, by: Literal["column", "term"] = "column"
    ) -> pd.DataFrame:
        """Score tests for effects that drift with time, for each column or term and `GLOBAL`."""
        check_is_fitted(self)
        check_choice(by, "by", ("column", "term"))
        data, outcome = self._data, self._outcome
        clock = cox.transform_times(
            data.times, transform, outcome.time, outcome.event, outcome.entry
        )
        names, groups = self.terms_, None
        if by == "column":
            names = list(self._columns.terms)
            edges = np.cumsum([0, *map(len, self._columns.terms.values())])
            groups = list(map(range, edges[:-1], edges[1:], strict=True))
        tests = cox.proportional_hazards_test(self._fit, data, clock, groups)
        return pd.DataFrame(tests, index=pd.Index([*names, "GLOBAL"], name=by))

    def score(
        self, X: Any, y: Any, *, strata: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> float:
        """Harrell's C of the linear predictor, comparing rows within strata."""
        check_row_order(X=X, y=y, strata=strata, offset=offset)
        risk = self.predict(X, offset=offset)
        outcome = self._read_outcome(y, None, len(risk))
        labels = label_outcomes(outcome.time, outcome.event, np.inf)
        return harrell_c(labels, risk, self._stratum_for(strata, len(risk))).value

    def _report(self, fit: cox.CoxFit) -> None:
        self.coef_, self.covariance_ = fit.coef, fit.covariance
        self.model_covariance_ = fit.model_covariance
        self.standard_errors_ = np.sqrt(np.maximum(np.diag(fit.covariance), 0))
        self.separated_, self.aliased_ = fit.separated, fit.aliased
        self.loglik_, self.loglik_null_ = fit.loglik, fit.loglik_null
        n_free = int((~fit.aliased).sum())
        effective_df = n_free - float(fit.penalty @ np.diag(fit.model_covariance))
        self.aic_ = 2 * (effective_df - fit.loglik)
        self.likelihood_ratio_test_ = cox.chi_square(2 * (fit.loglik - fit.loglik_null), n_free)
        self.wald_test_ = cox.wald_test(fit.coef, fit.covariance)
        self.score_test_ = cox.score_test(fit, self._data)
        terms = np.array(self.terms_)
        if fit.separated.any():
            warn(
                f"No finite estimate exists for {', '.join(terms[fit.separated])}, as when a level "
                "has no events. A weak prior keeps them finite, so read them as directions only. "
                "Merge rare levels, drop terms or set a penalty."
            )
        if fit.aliased.any():
            warn(
                f"Nothing can be learned about {', '.join(terms[fit.aliased])}: constant among "
                "the rows at risk, or a combination of earlier terms. They are held at zero."
            )

    def _read_outcome(self, y: Any, entry: ArrayLike | None, n_rows: int) -> _Outcome:
        time, codes = read_outcome(y)
        if len(time) != n_rows:
            raise InputError(f"y has {len(time)} rows, but X has {n_rows}. Give one for each.")
        if self.cause is None:
            refuse_rows(
                codes > 1,
                "event has codes above 1",
                "Say which is meant, as in CoxRegression(cause=1), or recode to 0 and 1.",
            )
        event = codes == (1 if self.cause is None else as_count(self.cause, "cause"))
        if not event.any():
            raise InputError(
                f"y has no events of cause {self.cause}. Its codes are {np.unique(codes).tolist()}."
            )
        start = None if entry is None else read_numbers(entry, "entry", n_rows)
        if start is not None:
            start, time = np.split(merge_near_ties(np.concatenate([start, time])), 2)
            refuse_rows(
                start >= time,
                "entry is not before time",
                "Correct these rows, or leave them out. To count an event at 0, enter before 0.",
            )
        return _Outcome(time, event, start, bool((codes[~event] > 0).any()))

    def _read_cluster(self, cluster: ArrayLike | None, n_rows: int) -> Ints | None:
        if cluster is None:
            return None
        if self.robust is not None and not self.robust:
            raise InputError(
                "Clusters act only through the robust variance, but robust=False. Drop one of them."
            )
        labels, codes = as_groups(cluster, "cluster", n_rows)
        if len(labels) < 2:
            raise InputError("cluster has one value, which gives no variance. Give patients' ids.")
        return codes

    def _read_penalty(self, terms: list[str]) -> Floats:
        penalty = as_floats(self.penalty, "penalty")
        if penalty.shape not in ((), (len(terms),)) or not np.all(
            (penalty >= 0) & (penalty < np.inf)
        ):
            raise InputError(
                f"penalty is {self.penalty!r}. Give a number from 0 up, or one for each of {terms}."
            )
        return penalty

    def _offset_for(self, offset: ArrayLike | None, n_rows: int) -> Floats:
        _check_as_fitted("offset", offset, self._has_offset)
        return np.zeros(n_rows) if offset is None else _read_offset(offset, n_rows)

    def _stratum_for(self, strata: ArrayLike | None, n_rows: int) -> Ints:
        _check_as_fitted("strata", strata, self._strata is not None)
        if self._strata is None:
            return np.zeros(n_rows, dtype=np.intp)
        codes = level_codes(read_column(strata, "strata", n_rows), self._strata, "strata")
        refuse_rows(np.isnan(codes), "strata is missing", "Fill these in.")
        return codes.astype(np.intp)

    def _hazard_at_centre(self, times: Floats, stratum: int) -> Floats:
        event_times, jumps = self._fit.baselines[stratum]
        where = "" if self._strata is None else f" in stratum {self._strata[stratum]!r}"
        if not len(event_times):
            raise InputError(f"There were no events{where}, so no risk is known. Merge strata.")
        outside = (times < 0) | (times > self._follow_up[stratum])
        if outside.any():
            raise InputError(
                f"Time {times[outside][0]:g} is outside the follow-up{where}. "
                f"Give times from 0 to {self._follow_up[stratum]:.10g}."
            )
        passed = np.searchsorted(event_times, times, side="right")
        return preceded_by(0.0, np.cumsum(jumps))[passed]


def _check_as_fitted(name: str, given: object, fitted_with: bool) -> None:
    if fitted_with and given is None:
        raise InputError(f"The model was fitted with {name}. Give the same here.")
    if not fitted_with and given is not None:
        raise InputError(f"The model was fitted without {name}. Leave it out here.")


def _read_offset(offset: ArrayLike, n_rows: int) -> Floats:
    numbers = read_numbers(offset, "offset", n_rows)
    refuse_rows(
        np.abs(numbers) > LARGEST_LOG_RISK / 3,
        "offset is too large for a log hazard ratio",
        "Take its logarithm, or subtract a constant.",
    )
    return numbers


def _read_weights(sample_weight: ArrayLike | None, event: Bools) -> Floats:
    if sample_weight is None:
        return np.ones(len(event))
    weights = read_numbers(sample_weight, "sample_weight", len(event))
    refuse_rows(weights < 0, "sample_weight is negative", "Give weights from 0 up.")
    if not weights[event].any():
        raise InputError("Every event has weight 0, so nothing can be fitted. Check the weights.")
    return weights
