"""Cumulative incidence when censoring is independent only within strata."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.censoring import fit_censoring_curve
from colocast.numerics.checks import rows_by_group
from colocast.numerics.incidence import AalenJohansen, aalen_johansen
from colocast.numerics.intervals import logit_limits
from colocast.numerics.positivity import get_max_exclusion, has_positivity
from colocast.numerics.steps import as_times, preceded_by, ratio_or_zero

_GRID_SIZE = 240


class StratifiedIncidence:
    """The size-weighted mean of the strata's Aalen-Johansen curves, up to `horizon`.

    It has the methods of `AalenJohansen` that describe a cohort. After a stratum loses positivity,
    the curve continues with the other strata's hazards. It is NaN once too many patients are in
    such strata.
    """

    def __init__(
        self, time: Floats, event: Ints, cause_count: int, strata: Ints, horizon: float
    ) -> None:
        stratum_rows = rows_by_group(strata, "strata", len(time))
        self._horizon, self._patient_count = horizon, len(time)
        self._proportions = np.array([len(rows) for rows in stratum_rows]) / len(time)
        self._curves: list[AalenJohansen] = [
            aalen_johansen(time[rows], event[rows], cause_count) for rows in stratum_rows
        ]
        self._censoring_curves = [
            fit_censoring_curve(time[rows], event[rows] == 0)[0] for rows in stratum_rows
        ]
        is_excluded = np.zeros(len(time), dtype=bool)
        for rows, supported in zip(
            stratum_rows, self._check_support(as_times(horizon)), strict=True
        ):
            is_excluded[rows] = not supported[0]
        self._max_exclusion = get_max_exclusion(time, (event == 1) & (time <= horizon), is_excluded)

    def at(self, times: ArrayLike) -> Floats:
        """Return each cause's cumulative incidence, shape (times, causes)."""
        times = as_times(times)
        grid = np.union1d(np.linspace(0, self._horizon, _GRID_SIZE + 1), times)
        weights = self._proportions[:, None] * self._check_support(grid)
        # Shape (strata, 1 + grid, causes), starting before time zero.
        incidence = np.array([preceded_by(0.0, curve.at(grid)) for curve in self._curves])
        events = np.einsum("st,stc->tc", weights, np.diff(incidence, axis=1))
        at_risk = np.einsum("st,st->t", weights, 1 - incidence[:, :-1].sum(axis=2))
        hazards = ratio_or_zero(events, at_risk[:, None]).clip(0, 1)
        survival = preceded_by(1.0, np.cumprod(1 - hazards.sum(axis=1).clip(max=1)))[:-1]
        result = np.cumsum(survival[:, None] * hazards, axis=0).clip(max=1)
        result[1 - weights.sum(axis=0) > self._max_exclusion] = np.nan
        return np.asarray(result[np.searchsorted(grid, times)])

    def standard_error(self, times: ArrayLike) -> Floats:
        """Return the standard error, with the variance both within and between strata."""
        times = as_times(times)
        weights = self._proportions[:, None] * self._check_support(times)
        included = weights.sum(axis=0)[:, None]
        weights = ratio_or_zero(weights[:, :, None], included)
        risks = np.array([curve.at(times) for curve in self._curves])
        errors = np.array([curve.standard_error(times) for curve in self._curves])
        between = (weights * (risks - (weights * risks).sum(axis=0)) ** 2).sum(axis=0)
        within = ((weights * errors) ** 2).sum(axis=0)
        return np.sqrt(within + ratio_or_zero(between, included * self._patient_count))

    def interval(self, times: ArrayLike) -> tuple[Floats, Floats]:
        """Return the 95% confidence interval, which is symmetric in the log odds."""
        lower, upper = logit_limits(self.at(times), self.standard_error(times), self._patient_count)
        return lower, upper

    def at_risk(self, times: ArrayLike) -> Ints:
        return np.asarray(np.sum([curve.at_risk(times) for curve in self._curves], axis=0))

    def _check_support(self, times: Floats) -> Bools:
        """Return whether each stratum has positivity at each time, shape (strata, times)."""
        pairs = zip(self._censoring_curves, self._curves, strict=True)
        return np.array([has_positivity(left, right.last_time, times) for left, right in pairs])


@dataclass(frozen=True)
class StratifiedSurvival:
    """One minus a single-cause `StratifiedIncidence`, with the methods of `KaplanMeier`."""

    incidence: StratifiedIncidence

    def at(self, times: ArrayLike) -> Floats:
        return 1 - self.incidence.at(times)[:, 0]

    def interval(self, times: ArrayLike) -> tuple[Floats, Floats]:
        lower, upper = self.incidence.interval(times)
        return 1 - upper[:, 0], 1 - lower[:, 0]

    def at_risk(self, times: ArrayLike) -> Ints:
        return self.incidence.at_risk(times)
