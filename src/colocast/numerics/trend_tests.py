"""Tests for a trend over ordered periods: in proportions, and in any series of values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from colocast.numerics.row_order import check_row_order

# R's `cor.test` changes to the normal approximation beyond this length.
_LONGEST_EXACT = 49


@dataclass(frozen=True)
class ProportionTrend:
    """`z` is positive when the proportions rise. All is NaN if everyone has the same outcome."""

    z: float
    chi_squared: float
    p: float


@dataclass(frozen=True)
class MannKendall:
    """`s` is the rising pairs less the falling ones, and its `variance` allows for ties.

    `p` is two-sided. Unless it is `exact`, it is `p_normal`, which has a continuity correction.
    """

    s: int
    variance: float
    tau: float
    p: float
    p_normal: float
    exact: bool


def trend_in_proportions(
    events: ArrayLike, totals: ArrayLike, scores: ArrayLike | None = None
) -> ProportionTrend:
    """The Cochran-Armitage test, as R's `prop.trend.test`. `scores` default to 1, 2, 3, ..."""
    check_row_order(events=events, totals=totals, scores=scores)
    had, of = np.asarray(events, dtype=float), np.asarray(totals, dtype=float)
    at = np.arange(had.size, dtype=float) if scores is None else np.asarray(scores, dtype=float)
    if had.ndim != 1 or not had.shape == of.shape == at.shape or not np.isfinite([of, at]).all():
        raise ValueError("events, totals and scores need one finite number for each period")
    if not np.all((had >= 0) & (had <= of)):
        raise ValueError("events must lie between 0 and their totals")
    if not 0 < had.sum() < of.sum() or np.ptp(at[of > 0]) == 0:
        return ProportionTrend(np.nan, np.nan, np.nan)
    share, centred = had.sum() / of.sum(), at - np.average(at, weights=of)
    z = float((had - share * of) @ centred / np.sqrt(share * (1 - share) * (of @ centred**2)))
    return ProportionTrend(z, z**2, _two_sided(z))


def mann_kendall(series: ArrayLike) -> MannKendall:
    """Test values, earliest first, for a monotonic trend. It is exact if none are tied."""
    values = np.asarray(series, dtype=float)
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise ValueError("the Mann-Kendall test needs a series of two or more finite values")
    n, ties = len(values), np.unique(values, return_counts=True)[1]
    if len(ties) == 1:
        return MannKendall(0, 0.0, np.nan, 1.0, 1.0, exact=True)
    # Importing scipy.stats is slow, and most studies have no trends.
    from scipy.stats import kendalltau

    s = int(np.triu(np.sign(values - values[:, None])).sum())
    variance = float(n * (n - 1) * (2 * n + 5) - np.sum(ties * (ties - 1) * (2 * ties + 5))) / 18
    p_normal = _two_sided((s - np.sign(s)) / np.sqrt(variance))
    exact = len(ties) == n <= _LONGEST_EXACT
    ranked = kendalltau(np.arange(n), values, method="exact" if exact else "asymptotic")
    p = float(ranked.pvalue) if exact else p_normal
    return MannKendall(s, variance, float(ranked.statistic), p, p_normal, exact)


def _two_sided(z: float) -> float:
    return float(2 * ndtr(-abs(z)))
