"""The tests of a "Table 1": does a category or a measurement differ between groups?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, gammaln

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.numerics.checks import as_floats, as_groups, as_numbers
from colocast.numerics.row_order import check_row_order

FEWEST_EXPECTED = 5
# Tables that are equally likely can differ by rounding in their log probabilities.
EQUALLY_LIKELY = 1e-7


@dataclass(frozen=True)
class TableTest:
    """A two-sided test. `p` is NaN where there is nothing to compare.

    Attributes
    ----------
    name : str
        `chi_squared`, `fisher`, `wilcoxon` or `kruskal_wallis`.
    chisq, df
        The statistic and its degrees of freedom. An exact test has a `chisq` of NaN.
    sparse : bool
        Whether an expected count under 5 makes a chi-squared test's `p` unreliable.
    """

    name: str
    chisq: float
    df: int
    p: float
    sparse: bool = False


def contingency_test(table: ArrayLike) -> TableTest:
    """Fisher's test for a 2 x 2 table with an expected count under 5, and else the chi-squared."""
    test = chi_squared_test(table)
    return fisher_exact_test(table) if test.sparse and test.df == 1 else test


def chi_squared_test(table: ArrayLike) -> TableTest:
    """Pearson's test, with no continuity correction. Empty rows and columns are left out."""
    counts = _occupied(table)
    if min(counts.shape) < 2:
        return TableTest("chi_squared", np.nan, 0, np.nan)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chisq = float(((counts - expected) ** 2 / expected).sum())
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    sparse = bool(expected.min() < FEWEST_EXPECTED)
    return TableTest("chi_squared", chisq, df, float(chdtrc(df, chisq)), sparse)


def fisher_exact_test(table: ArrayLike) -> TableTest:
    """The chance, given its margins, of a 2 x 2 table that is no more likely than this one."""
    counts = _occupied(table)
    if max(counts.shape) > 2:
        raise InputError(f"Fisher's test needs 2 x 2 counts, not {counts.shape}. Use chi-squared.")
    if min(counts.shape) < 2:
        return TableTest("fisher", np.nan, 0, np.nan)
    # With the margins fixed, what is added to one diagonal is taken from the other.
    (a, b), (c, d) = counts
    shift = np.arange(-min(a, d), min(b, c) + 1)
    log_chance = -gammaln(np.array([a + shift, b - shift, c - shift, d + shift]) + 1).sum(axis=0)
    chance = np.exp(log_chance - log_chance.max())
    as_extreme = log_chance <= log_chance[shift == 0] + EQUALLY_LIKELY
    return TableTest("fisher", np.nan, 1, float(chance[as_extreme].sum() / chance.sum()))


def kruskal_wallis_test(values: ArrayLike, group: ArrayLike) -> TableTest:
    """Compare mean ranks, allowing for ties.

    For two groups this is Wilcoxon's rank-sum test, with no continuity correction.
    """
    check_row_order(values=values, group=group)
    numbers = as_numbers(values, "values")
    levels, codes = as_groups(group, "group", len(numbers))
    name = "wilcoxon" if len(levels) == 2 else "kruskal_wallis"
    _, position, n_tied = np.unique(numbers, return_inverse=True, return_counts=True)
    if len(levels) < 2 or len(n_tied) < 2:
        return TableTest(name, np.nan, 0, np.nan)
    centred_rank = (np.cumsum(n_tied) - n_tied / 2 - len(numbers) / 2)[position]
    between = (np.bincount(codes, centred_rank) ** 2 / np.bincount(codes)).sum()
    chisq, df = float(between / centred_rank.var(ddof=1)), len(levels) - 1
    return TableTest(name, chisq, df, float(chdtrc(df, chisq)))


def _occupied(table: ArrayLike) -> Floats:
    counts = as_floats(table, "table")
    is_count = np.isfinite(counts) & (counts >= 0) & (counts == np.round(counts))
    if counts.ndim != 2 or not is_count.all():
        raise InputError("table must hold rows and columns of whole counts, not percentages.")
    occupied: Floats = counts[np.ix_(counts.any(axis=1), counts.any(axis=0))]
    return occupied
