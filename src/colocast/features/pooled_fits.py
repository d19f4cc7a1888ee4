"""Effects from a regression's fits to completed cohorts, pooled by Rubin's rules."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from colocast.core.results import Effect
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rubin import pool_estimate, pool_test

RARE_VALUE_NOTE = f"not estimated, to protect a group of under {MIN_GROUP_SIZE} patients"
_ALIASED = "cannot be estimated: constant, or determined by other predictors"
# The fields of an `Effect` that come before its estimate.
_Row = tuple[str, str, str, str, str]


class _Fit(Protocol):
    @property
    def coef(self) -> Floats: ...
    @property
    def covariance(self) -> Floats: ...
    @property
    def aliased(self) -> Bools: ...


class PooledFits:
    """Ratios and Wald tests from a regression's fits to one or more completed cohorts.

    `notes` gives the terms that each remark is about. The first that applies is used.
    """

    def __init__(self, fits: Sequence[_Fit], notes: Mapping[str, Bools]) -> None:
        self._coefs = np.array([fit.coef for fit in fits])
        self._covariances = np.array([fit.covariance for fit in fits])
        self._aliased = np.all([fit.aliased for fit in fits], axis=0)
        self._notes = notes

    def ratio(self, row: _Row, weights: Floats, main: list[int]) -> Effect:
        variances = self._covariances @ weights @ weights
        if variances.mean() <= 0 or self._aliased[main][weights[main] != 0].all():
            return Effect(*row, math.nan, note=_ALIASED)
        *logs, p = pool_estimate(self._coefs @ weights, variances)
        with np.errstate(over="ignore"):
            ratio, lower, upper = np.exp(logs).tolist()
        return Effect(*row, ratio, lower, upper, p, note=self._note(weights != 0))

    def test(self, row: _Row, terms: list[int]) -> Iterator[Effect]:
        if tested := [term for term in terms if not self._aliased[term]]:
            covariances = self._covariances[:, tested][:, :, tested]
            chisq, df, p = pool_test(self._coefs[:, tested], covariances)
            yield Effect(*row, chisq, p=p, df=df, note=self._note(tested))

    def _note(self, terms: Bools | list[int]) -> str:
        return next((note for note, about in self._notes.items() if about[terms].any()), "")
