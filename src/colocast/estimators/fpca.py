"""Functional principal components of repeated measurements, as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from colocast.errors import InputError
from colocast.estimators.fpca_inputs import Histories, read_histories
from colocast.estimators.warning import warn
from colocast.numerics.arrays import Floats
from colocast.numerics.checks import as_count, as_floats
from colocast.numerics.pace import Basis, Noise, Rotation, Rule, TooFewVisits, fit_basis
from colocast.numerics.pace.fit import NOISE_FLOOR
from colocast.numerics.steps import Z_95


class _Components(BaseEstimator):  # type: ignore[misc]
    """What the two estimators share: a basis for each marker, learned with the same settings."""

    id: str
    time: str
    fve: float
    bandwidth_mean: float | None
    bandwidth_covariance: float | None
    noise: Noise
    _bases: dict[str, Basis]

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Fit, and score the same patients."""
        scores: pd.DataFrame = self.fit(X).transform(X)
        return scores

    def trajectories(self, X: Any, at: ArrayLike | None = None) -> pd.DataFrame:
        """Each patient's noise-free curve, with a pointwise 95% band; by default on the grid.

        There is a row for each marker, patient and time.
        """
        histories, tables = self._read_new(X), []
        for name, basis in self._bases.items():
            times = basis.grid if at is None else as_floats(at, "at").ravel()
            outside = ~((times >= basis.grid[0]) & (times <= basis.grid[-1]))
            if outside.any():
                raise InputError(
                    f"Nothing was learned about '{name}' at time {times[outside][0]:g}. "
                    f"Give times from {basis.grid[0]:.10g} to {basis.grid[-1]:.10g}."
                )
            fitted, error = map(np.ravel, basis.trajectories(*histories.markers[name], times))
            table = {
                self.id: histories.patients.repeat(len(times)),
                "marker": name,
                self.time: np.tile(times, len(histories.patients)),
                "fitted": fitted,
                "standard_error": error,
                "lower": fitted - Z_95 * error,
                "upper": fitted + Z_95 * error,
            }
            tables.append(pd.DataFrame(table))
        return pd.concat(tables, ignore_index=True)

    def _learn(self, histories: Histories, n_components: int | Rule) -> dict[str, Basis]:
        bases = {}
        for name, visits in histories.markers.items():
            try:
                bases[name] = fit_basis(
                    *visits,
                    n_components=n_components,
                    fve=self.fve,
                    bandwidth_mean=self.bandwidth_mean,
                    bandwidth_covariance=self.bandwidth_covariance,
                    noise=self.noise,
                )
            except TooFewVisits as fault:
                raise TooFewVisits(
                    f"Column '{name}' cannot be analysed. {fault} Check the '{self.id}' and "
                    f"'{self.time}' columns, add visits, or leave this marker out."
                ) from None
            for caution in self._cautions(bases[name], visits[1], n_components):
                warn(f"Column '{name}': {caution}")
        return bases

    def _cautions(self, basis: Basis, times: Floats, n_components: int | Rule) -> list[str]:
        cautions = []
        if outside := _outside_words(basis, times):
            cautions.append(f"{outside}, far from the rest, and took no part in the fit.")
        if self.noise == "moment" and basis.noise_variance == NOISE_FLOOR:
            cautions.append(
                "the moment estimate of the noise is negative, so the scores will follow the "
                "noise. Use noise='auto'."
            )
        if not isinstance(n_components, str) and n_components > basis.n_components:
            cautions.append(f"only {basis.n_components} of {n_components} components exist.")
        for setting in ("bandwidth_mean", "bandwidth_covariance"):
            if (getattr(self, setting) or np.inf) < (used := getattr(basis, setting)):
                cautions.append(
                    f"{setting} is too fine for the grid, and was raised to {used:g}. "
                    "Give it in the unit of the times."
                )
        return cautions

    def _read_new(self, X: Any) -> Histories:
        check_is_fitted(self)
        histories = read_histories(X, self.id, self.time, list(self._bases))
        for name, basis in self._bases.items():
            if outside := _outside_words(basis, histories.markers[name][1]):
                warn(
                    f"Column '{name}': {outside}, and were moved to the nearest end. "
                    "Check the unit of time, or leave them out."
                )
        return histories


class SparseFPCA(_Components):
    """Principal components of one marker, measured at few and irregular times (PACE).

    `X` is a table with a row for each visit, in any order; or with a row for each patient, whose
    time and value cells are arrays. Missing values are dropped and repeated times averaged.

    Parameters
    ----------
    n_components : int, "aic", "bic" or "fve"
        "fve" takes the fewest that explain the share `fve`. AIC and BIC search up to that many.
    fve : float
    bandwidth_mean, bandwidth_covariance : float, optional
        In the unit of the times. By default 5% and 10% of their range.
    noise : {"auto", "moment", "likelihood"}
        "moment" is fdapace's estimate. "auto" keeps it only when the likelihood agrees.
    id, time, value : str
        The names of the columns.

    Attributes
    ----------
    grid_, mean_ : array (51,)
    eigenvalues_, explained_variance_ratio_ : array (n_components_,)
    eigenfunctions_ : array (n_components_, 51)
    noise_variance_, bandwidth_mean_, bandwidth_covariance_ : float
    n_components_ : int
    basis_ : Basis
        All of these, with the smaller components too.
    """

    def __init__(
        self,
        *,
        n_components: int | Rule = "aic",
        fve: float = 0.99,
        bandwidth_mean: float | None = None,
        bandwidth_covariance: float | None = None,
        noise: Noise = "auto",
        id: str = "id",
        time: str = "time",
        value: str = "value",
    ) -> None:
        self.n_components = n_components
        self.fve = fve
        self.bandwidth_mean = bandwidth_mean
        self.bandwidth_covariance = bandwidth_covariance
        self.noise = noise
        self.id = id
        self.time = time
        self.value = value

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean curve, the components and the noise. `y` is ignored."""
        histories = read_histories(X, self.id, self.time, [self.value])
        self._bases = self._learn(histories, self.n_components)
        self.basis_ = basis = self._bases[self.value]
        self.grid_, self.mean_ = basis.grid, basis.mean
        self.n_components_ = basis.n_components
        self.eigenvalues_ = basis.eigenvalues[: basis.n_components]
        self.eigenfunctions_ = basis.eigenfunctions[: basis.n_components]
        self.explained_variance_ratio_ = self.eigenvalues_ / basis.eigenvalues.sum()
        self.noise_variance_ = basis.noise_variance
        self.bandwidth_mean_ = basis.bandwidth_mean
        self.bandwidth_covariance_ = basis.bandwidth_covariance
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Scores, indexed by patient in order of first appearance; zero for one with no values."""
        histories = self._read_new(X)
        (visits,) = histories.markers.values()
        return _score_table(self.basis_.scores(*visits), histories)


class MultivariateFPCA(_Components):
    """Joint principal components of several markers (Happ and Greven 2018).

    `X` is as for `SparseFPCA`, with a column for each marker. A visit may lack some of them.

    Parameters
    ----------
    markers : sequence of str
        The markers' columns.
    n_components : int, optional
        How many joint scores to keep. By default all, which only rotates the markers' own.
    weights : one number for each marker, optional
        By default one over the sum of the marker's eigenvalues, so that no marker dominates.
    marker_components : int, "aic", "bic" or "fve"
        `n_components` of each marker's `SparseFPCA`.
    fve, bandwidth_mean, bandwidth_covariance, noise, id, time
        As for `SparseFPCA`.

    Attributes
    ----------
    eigenvalues_, explained_variance_ratio_ : array (n_components_,)
    eigenfunctions_ : dict of array (n_components_, 51)
        Each marker's part of the joint components.
    grid_, mean_, noise_variance_, weights_, bases_ : dict
        By marker.
    n_components_ : int
    """

    def __init__(
        self,
        *,
        markers: Sequence[str] = (),
        n_components: int | None = None,
        weights: ArrayLike | Mapping[str, float] | None = None,
        marker_components: int | Rule = "aic",
        fve: float = 0.99,
        bandwidth_mean: float | None = None,
        bandwidth_covariance: float | None = None,
        noise: Noise = "auto",
        id: str = "id",
        time: str = "time",
    ) -> None:
        self.markers = markers
        self.n_components = n_components
        self.weights = weights
        self.marker_components = marker_components
        self.fve = fve
        self.bandwidth_mean = bandwidth_mean
        self.bandwidth_covariance = bandwidth_covariance
        self.noise = noise
        self.id = id
        self.time = time

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each marker's components, and then the joint ones. `y` is ignored."""
        if isinstance(self.markers, str) or not len(self.markers):
            raise InputError(
                f"markers is {self.markers!r}. List their columns, as in markers=['cea', 'ca199']."
            )
        histories = read_histories(X, self.id, self.time, list(self.markers))
        bases = self._learn(histories, self.marker_components)
        rotation = Rotation.learn(_blocks(bases, histories), self._read_weights(bases))
        size = len(rotation.eigenvalues)
        if self.n_components is not None:
            size = as_count(self.n_components, "n_components", size)
        parts = rotation.eigenfunctions(list(bases.values()))

        self.bases_ = self._bases = bases
        self._rotation, self.n_components_ = rotation, size
        self.eigenvalues_ = rotation.eigenvalues[:size]
        self.explained_variance_ratio_ = self.eigenvalues_ / rotation.eigenvalues.sum()
        self.eigenfunctions_ = {name: part[:size] for name, part in zip(bases, parts, strict=True)}
        self.weights_ = dict(zip(bases, rotation.weights.tolist(), strict=True))
        self.grid_ = {name: basis.grid for name, basis in bases.items()}
        self.mean_ = {name: basis.mean for name, basis in bases.items()}
        self.noise_variance_ = {name: basis.noise_variance for name, basis in bases.items()}
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Joint scores, indexed by patient in order of first appearance."""
        histories = self._read_new(X)
        joint = self._rotation.apply(_blocks(self._bases, histories))
        return _score_table(joint[:, : self.n_components_], histories)

    def _read_weights(self, bases: dict[str, Basis]) -> Floats:
        given: Any = self.weights
        if given is None:
            return np.array([1 / b.eigenvalues[: b.n_components].sum() for b in bases.values()])
        if isinstance(given, Mapping | pd.Series):
            given = [given.get(name, np.nan) for name in bases]
        weights = as_floats(given, "weights")
        if weights.shape != (len(bases),) or not np.all((weights > 0) & (weights < np.inf)):
            raise InputError(
                f"weights is {self.weights!r}. Give a positive number for each of {list(bases)}."
            )
        return weights


def _blocks(bases: dict[str, Basis], histories: Histories) -> list[Floats]:
    return [basis.scores(*histories.markers[name]) for name, basis in bases.items()]


def _score_table(scores: Floats, histories: Histories) -> pd.DataFrame:
    names = [f"score_{k + 1}" for k in range(scores.shape[1])]
    return pd.DataFrame(scores, index=histories.patients, columns=names)


def _outside_words(basis: Basis, times: Floats) -> str:
    """The start of a sentence on the visits beyond the grid, or nothing if there are none."""
    first, last = basis.grid[[0, -1]]
    count = np.count_nonzero((times < first) | (times > last))
    return f"{count} of the visits lie outside times {first:g} to {last:g}" if count else ""
