"""Tests of equal survival (log-rank) and equal cumulative incidence (Gray) between groups."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.checks import MAX_CAUSES, as_count, as_groups, as_outcome, rows_by_group
from colocast.numerics.row_order import check_row_order
from colocast.numerics.steps import count_at, count_at_risk, preceded_by, ratio_or_zero, sum_from
from colocast.numerics.ties import merge_near_ties

# More groups than this are almost surely a measurement or an identifier.
MAX_GROUPS = 100
# A contrast with less variance than this, in events, is rounding error.
LEAST_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class GroupTest:
    """A chi-squared test. With nothing to compare, `df` is 0, and `chisq` and `p` are NaN.

    `observed` and `expected` events, and the `variance` of their difference, follow `groups`.
    """

    chisq: float
    df: int
    p: float
    groups: tuple[Any, ...]
    observed: Floats
    expected: Floats
    variance: Floats = field(repr=False)


def log_rank_test(
    time: ArrayLike, event: ArrayLike, group: ArrayLike, strata: ArrayLike | None = None
) -> GroupTest:
    """Compare hazards between groups, within `strata` if given. `event` is 1, or 0 for censored."""
    check_row_order(time=time, event=event, group=group, strata=strata)
    time, event = as_outcome(time, event, 1)
    time = merge_near_ties(time)
    groups, codes = _read_groups(group, len(time))
    observed, expected = np.zeros((2, len(groups)))
    variance = np.zeros((len(groups), len(groups)))
    for rows in rows_by_group(strata, "strata", len(time)):
        at_risk, events, _ = _tabulate(time[rows], event[rows], codes[rows], len(groups), cause=1)
        all_at_risk, all_events = at_risk.sum(axis=1), events.sum(axis=1)
        share = at_risk / all_at_risk[:, None]
        spread = all_events * _tie_factor(all_events, all_at_risk)
        observed += events.sum(axis=0)
        expected += all_events @ share
        variance += np.diag(spread @ share) - (share.T * spread) @ share
    return _chi_squared(groups, observed, expected, variance)


def gray_test(time: ArrayLike, event: ArrayLike, group: ArrayLike, cause: int = 1) -> GroupTest:
    """Compare the cumulative incidence of `cause` between groups (Gray 1988, with rho = 0)."""
    check_row_order(time=time, event=event, group=group)
    time, event = as_outcome(time, event)
    time = merge_near_ties(time)
    cause = as_count(cause, "cause", MAX_CAUSES)
    groups, codes = _read_groups(group, len(time))
    at_risk, events, competing = _tabulate(time, event, codes, len(groups), cause)
    hazard = ratio_or_zero(events + competing, at_risk)
    survival = preceded_by(1.0, np.cumprod(1 - hazard, axis=0, dtype=np.float64))
    # How many would still be under observation if nobody had had an event.
    uncensored = ratio_or_zero(at_risk, survival[:-1])
    incidence = preceded_by(0.0, np.cumsum(ratio_or_zero(events, uncensored), axis=0))
    # Patients who had a competing event stay in this risk set until they would have been censored.
    without_cause = uncensored * (1 - incidence[:-1])
    expected = events.sum(axis=1) @ (without_cause / without_cause.sum(axis=1, keepdims=True))
    variance = _gray_variance(at_risk, events.sum(axis=1), competing, survival, uncensored)
    return _chi_squared(groups, events.sum(axis=0), expected, variance)


def _gray_variance(
    at_risk: Floats, all_events: Floats, competing: Floats, survival: Floats, uncensored: Floats
) -> Floats:
    """The scores' covariance if all groups share one incidence curve.

    An event in one group moves every score at once, and again later through that group's
    estimated risk set. A competing event acts only in the second way.
    """
    n_groups = at_risk.shape[1]
    all_uncensored = uncensored.sum(axis=1)
    pooled_step = all_events / all_uncensored
    pooled_free = 1 - preceded_by(0.0, np.cumsum(pooled_step))
    pooled_hazard = ratio_or_zero(pooled_step, pooled_free[:-1])
    share = uncensored / all_uncensored[:, None]

    variance = np.zeros((n_groups, n_groups))
    for group in range(n_groups):
        size, others = uncensored[:, group], competing[:, group]
        at_once = size[:, None] * ((np.arange(n_groups) == group) - share)
        through_hazard = at_once * pooled_hazard[:, None]
        later = sum_from(through_hazard) - through_hazard
        leverage = ratio_or_zero(pooled_free[1:], survival[1:, group])[:, None]

        event_ties = _tie_factor(all_events, all_uncensored * survival[:-1, group])
        event_variance = ratio_or_zero(pooled_step * event_ties, size)
        competing_variance = ratio_or_zero(others * _tie_factor(others, at_risk[:, group]), size**2)
        for effect, step_variance in (
            (at_once + (1 - leverage) * later, event_variance),
            (leverage * later, competing_variance),
        ):
            variance += (effect.T * step_variance) @ effect
    return variance


def _tie_factor(events: Floats, at_risk: Floats) -> Floats:
    """Tied events are drawn without replacement, which shrinks their variance."""
    return np.where(events > 1, 1 - ratio_or_zero(events - 1, at_risk - 1), 1.0)


def _read_groups(group: ArrayLike, n_patients: int) -> tuple[NDArray[Any], Ints]:
    groups, codes = as_groups(group, "group", n_patients)
    if not 2 <= len(groups) <= MAX_GROUPS:
        raise InputError(
            f"The number of distinct labels in group is {len(groups)}. "
            f"Give from 2 to {MAX_GROUPS} groups to compare."
        )
    return groups, codes


def _tabulate(
    time: Floats, event: Ints, codes: Ints, n_groups: int, cause: int
) -> tuple[Floats, Floats, Floats]:
    """Patients at risk, events of `cause` and competing events, shape (event times, groups)."""
    times = np.unique(time[event > 0])
    at_risk, events, competing = np.zeros((3, len(times), n_groups))
    for group in range(n_groups):
        member: Bools = codes == group
        own_time, own_event = time[member], event[member]
        at_risk[:, group] = count_at_risk(np.sort(own_time), times)
        events[:, group] = count_at(own_time[own_event == cause], times)
        competing[:, group] = count_at(own_time[(own_event > 0) & (own_event != cause)], times)
    return at_risk, events, competing


def _chi_squared(
    groups: NDArray[Any], observed: Floats, expected: Floats, variance: Floats
) -> GroupTest:
    # The scores sum to zero, and a group that was never at risk adds nothing to compare.
    spread, contrasts = np.linalg.eigh(variance)
    informative = spread > LEAST_VARIANCE * max(spread[-1], 1)
    df = int(informative.sum())
    scores = (observed - expected) @ contrasts[:, informative]
    chisq = float(np.sum(scores**2 / spread[informative])) if df else np.nan
    p = float(chdtrc(df, chisq))
    return GroupTest(chisq, df, p, tuple(groups.tolist()), observed, expected, variance)
