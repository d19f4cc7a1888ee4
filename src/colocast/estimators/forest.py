"""The competing-risks forest as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, log2, sqrt
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from colocast.errors import InputError
from colocast.estimators.inputs import FeatureColumns, read_column, read_outcome
from colocast.estimators.warning import warn
from colocast.metrics import ipa, label_outcomes
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.checks import as_floats, refuse_rows
from colocast.numerics.forest import (
    MAX_LEVELS,
    ForestRows,
    grow_forest,
    predict_out_of_bag,
    prepare_rows,
)
from colocast.numerics.row_order import check_row_order


class CompetingRisksForest(BaseEstimator):  # type: ignore[misc]
    """A random forest for the cumulative incidence of one or more competing causes.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_features : "sqrt", "log2", int, float or None
        Columns tried at each split: a rule (rounded up), a number, a fraction, or None for all.
    min_samples_leaf, min_patients_leaf : int
        The fewest rows, and the fewest distinct patients, in a leaf.
    max_cuts : int, optional
        Random cut points tried on a number; by default, all.
    max_depth : int, optional
        The most splits on the way to a leaf.
    sample_fraction : float
        The share of patients that each tree draws, without replacement and with all their rows.
    split_rule : "logrank" or "gray"
        Split on differences in cause-specific hazards, or in cumulative incidence.
    cause_weights : sequence of float, optional
        How much each cause counts in choosing splits; equally by default.
    categorical : sequence of str or int
        Names or positions of numeric columns that hold unordered codes. Text and pandas
        categories need not be listed.
    exact_times : sequence of float
        Times at which leaves hold their exact Aalen-Johansen estimate. They also do so at up to
        256 event times, and are flat in between.
    cause, horizon : int, float
        `predict` and `score` concern the risk of `cause` by `horizon`. By default that is the
        latest of `exact_times`, or if there are none, the median event time.
    oob_score : bool
        Whether to predict each training row from the trees that never saw its patient.
    n_jobs : int
        Threads; -1 for every core. Results do not depend on it.
    random_state : int, RandomState or None

    Attributes
    ----------
    forest_ : colocast.numerics.forest.Forest
    n_causes_ : int
    horizon_ : float
    oob_prediction_, oob_score_ : array of shape (rows,), float
        With `oob_score`: `predict` and `score`, out of bag. A row whose patient was in every
        tree is NaN, and is not scored.

    Examples
    --------
    >>> forest = CompetingRisksForest(exact_times=[1, 3], random_state=0)
    >>> forest.fit(X, y, groups=patient_ids).predict_incidence(new_patients, [1, 3])
    """

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_features: str | int | float | None = "sqrt",
        min_samples_leaf: int = 15,
        min_patients_leaf: int = 5,
        max_cuts: int | None = None,
        max_depth: int | None = None,
        sample_fraction: float = 0.632,
        split_rule: str = "logrank",
        cause_weights: Sequence[float] | None = None,
        categorical: Sequence[str | int] = (),
        exact_times: Sequence[float] = (),
        cause: int = 1,
        horizon: float | None = None,
        oob_score: bool = False,
        n_jobs: int | None = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.min_patients_leaf = min_patients_leaf
        self.max_cuts = max_cuts
        self.max_depth = max_depth
        self.sample_fraction = sample_fraction
        self.split_rule = split_rule
        self.cause_weights = cause_weights
        self.categorical = categorical
        self.exact_times = exact_times
        self.cause = cause
        self.horizon = horizon
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """Grow the trees.

        `y` has columns `time` and `event` (0 censored, 1..K a cause), or is scikit-survival's
        record array. `groups` names each row's patient; without it, every row is a patient.
        """
        check_row_order(X=X, y=y, groups=groups)
        time, event = read_outcome(y)
        columns = _learn_columns(X, self.categorical)
        features = columns.codes(X)
        if len(features) != len(time):
            raise InputError(f"X has {len(features)} rows and y {len(time)}. Give one y a row.")
        _check_causes(event, self.cause)
        exact_times = _read_times(self.exact_times, "exact_times", time.max())
        horizon = self._choose_horizon(time, event, exact_times)
        rows = prepare_rows(
            features,
            time,
            event,
            patient=_patient_codes(groups, len(time)),
            n_causes=int(event.max()),
            n_levels=columns.n_levels,
            exact_times=np.append(exact_times, horizon),
        )
        self.forest_ = grow_forest(
            rows,
            n_estimators=self.n_estimators,
            max_features=_count_tried(self.max_features, features.shape[1]),
            min_samples_leaf=self.min_samples_leaf,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            split_rule=self.split_rule,
            cause_weights=self.cause_weights,
            min_patients_leaf=self.min_patients_leaf,
            sample_fraction=self.sample_fraction,
            max_cuts=self.max_cuts,
            max_depth=self.max_depth,
            jobs=self._jobs,
        )
        self.columns_, self.n_features_in_ = columns, len(columns.names)
        self.n_causes_, self.horizon_ = rows.n_causes, horizon
        if self.forest_.n_splits == 0:
            warn(
                "The forest never split, so every patient gets the same risk. "
                + self._why_no_splits(rows)
            )
        for name in ("oob_prediction_", "oob_score_"):
            self.__dict__.pop(name, None)
        if self.oob_score:
            self._score_out_of_bag(rows, time, event)
        return self

    def predict_incidence(self, X: Any, times: ArrayLike) -> Floats:
        """The chance that each cause comes first by each time, shape (rows, causes, times)."""
        check_is_fitted(self)
        asked = _read_times(times, "times", self.forest_.horizon)
        return self.forest_.predict_incidence(self.columns_.codes(X), asked, self._jobs)

    def predict(self, X: Any) -> Floats:
        """The risk of `cause` by `horizon_`, shape (rows,)."""
        check_is_fitted(self)
        return self.predict_incidence(X, [self.horizon_])[:, self.cause - 1, 0]

    def score(self, X: Any, y: Any) -> float:
        """The IPA of `predict`: 1 is perfect, and 0 no better than giving everyone the average."""
        check_row_order(X=X, y=y)
        return self._ipa(self.predict(X), *read_outcome(y))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    @property
    def _jobs(self) -> int:
        return 1 if self.n_jobs is None else self.n_jobs

    def _choose_horizon(self, time: Floats, event: Ints, exact_times: Floats) -> float:
        if self.horizon is None:
            return float(exact_times.max() if len(exact_times) else np.median(time[event > 0]))
        if np.ndim(self.horizon):
            raise InputError("horizon must be one time. List several in exact_times.")
        return float(_read_times(self.horizon, "horizon", time.max())[0])

    def _ipa(self, risk: Floats, time: Floats, event: Ints) -> float:
        return ipa(label_outcomes(time, event, self.horizon_, cause=self.cause), risk).value

    def _score_out_of_bag(self, rows: ForestRows, time: Floats, event: Ints) -> None:
        incidence = predict_out_of_bag(self.forest_, rows, [self.horizon_], self._jobs)
        risk = incidence[:, self.cause - 1, 0]
        scored = ~np.isnan(risk)
        if not scored.any():
            raise InputError(
                "Every tree saw every patient, so there is no out-of-bag score. "
                "Lower sample_fraction, or set oob_score=False."
            )
        if not scored.all():
            warn(
                f"{(~scored).sum()} rows were in every tree, and are left out of oob_score_. "
                "Raise n_estimators."
            )
        self.oob_prediction_ = risk
        self.oob_score_ = self._ipa(risk[scored], time[scored], event[scored])

    def _why_no_splits(self, rows: ForestRows) -> str:
        n_patients = self.forest_.patients_per_tree
        n_rows = round(len(rows.source_row) * n_patients / rows.n_patients)
        if len(rows.varying_features) == 0:
            return "No column of X varies."
        if n_rows < 2 * self.min_samples_leaf or n_patients < 2 * self.min_patients_leaf:
            return (
                f"A tree sees {n_patients} patients with about {n_rows} rows, too few for two "
                f"leaves of min_samples_leaf={self.min_samples_leaf} rows and min_patients_leaf="
                f"{self.min_patients_leaf} patients. Use smaller leaves, or more patients."
            )
        return (
            "No column divides the patients into two groups that are large enough for "
            f"min_samples_leaf={self.min_samples_leaf} and differ in their events. "
            "Use smaller leaves, or other columns."
        )


def _learn_columns(X: Any, categorical: Sequence[str | int]) -> FeatureColumns:
    columns = FeatureColumns.learn(X)
    levels = list(columns.levels)
    declared = [_position(name, columns) for name in np.ravel(np.array(categorical, object))]
    if declared:
        codes = columns.codes(X)
        for position in declared:
            seen = np.unique(codes[:, position])
            levels[position] = levels[position] or tuple(seen[~np.isnan(seen)].tolist()) or None
    for name, known in zip(columns.names, levels, strict=True):
        if known and len(known) > MAX_LEVELS:
            raise InputError(
                f"Column '{name}' has {len(known)} levels, and a forest takes {MAX_LEVELS}. "
                "Merge the rare ones, or drop the column if it is an identifier."
            )
    return replace(columns, levels=tuple(levels))


def _position(column: str | int, columns: FeatureColumns) -> int:
    if isinstance(column, str) and column in columns.names:
        return columns.names.index(column)
    if _is_whole(column) and 0 <= int(column) < len(columns.names):
        return int(column)
    raise InputError(
        f"categorical lists {column!r}, which is no column of X. "
        f"Use positions from 0, or these names: {', '.join(columns.names)}."
    )


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _check_causes(event: Ints, cause: int) -> None:
    seen = np.flatnonzero(np.bincount(event)[1:]) + 1
    if not _is_whole(cause) or cause not in seen:
        raise InputError(f"y has no event of cause {cause!r}. Set cause to one of {seen.tolist()}.")
    absent = np.setdiff1d(np.arange(1, seen[-1]), seen).tolist()
    if absent:
        warn(
            f"y has no event of causes {absent}, so their risks will be 0. "
            "Number the causes 1, 2, ... without gaps."
        )


def _read_times(values: ArrayLike, name: str, longest: float) -> Floats:
    times = np.atleast_1d(as_floats(values, name))
    if times.ndim != 1 or not (times >= 0).all():
        raise InputError(f"{name} must be a list of times from 0 up, none missing.")
    if (times > longest).any():
        raise InputError(
            f"{name} holds {times.max():g}, which is past the longest follow-up. "
            f"Use times up to {longest:g}, in the unit of y."
        )
    return times


def _patient_codes(groups: ArrayLike | None, n_rows: int) -> Ints:
    if groups is None:
        return np.arange(n_rows)
    codes: Ints = pd.factorize(read_column(groups, "groups", n_rows))[0]
    refuse_rows(codes < 0, "groups is missing", "Give the patient of every row.")
    return codes


def _count_tried(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if max_features in ("sqrt", "log2"):
        return max(ceil((sqrt if max_features == "sqrt" else log2)(n_features)), 1)
    if _is_whole(max_features):
        if 1 <= max_features <= n_features:
            return int(max_features)
    elif isinstance(max_features, Real) and 0 < float(max_features) <= 1:
        return max(round(float(max_features) * n_features), 1)
    raise InputError(
        f"max_features is {max_features!r}. Use 'sqrt', 'log2', None, "
        f"a whole number from 1 to {n_features}, or a fraction up to 1.0."
    )
