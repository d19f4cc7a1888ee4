"""Who had the event by a horizon, and the weights that make up for censored patients."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.checks import (
    MAX_CAUSES,
    as_count,
    as_numbers,
    as_outcome,
    refuse_rows,
    rows_by_group,
)
from colocast.numerics.row_order import RowIndex, check_row_order, index_of
from colocast.numerics.steps import as_times, count_at_risk, preceded_by, ratio_or_zero, sum_from


@dataclass(frozen=True, eq=False)
class CensoringCurve:
    """G, the chance of remaining uncensored. A day's events leave before its censorings.

    Attributes
    ----------
    times : (steps,)
        The distinct times of censoring.
    n_at_risk, n_censored : (steps,)
        The patients followed until each time or longer, and those censored at it.
    levels : (steps + 1,)
        G before the first step, and after each.
    """

    times: Floats
    n_at_risk: Ints = field(repr=False)
    n_censored: Ints = field(repr=False)
    levels: Floats = field(repr=False)

    def at(self, times: ArrayLike) -> Floats:
        """G(t), shape (times,)."""
        return self.levels[np.searchsorted(self.times, as_times(times), side="right")]

    def before(self, times: ArrayLike) -> Floats:
        """G just before t, shape (times,)."""
        return self.levels[np.searchsorted(self.times, as_times(times), side="left")]


def censoring_curve(time: ArrayLike, event: ArrayLike) -> CensoringCurve:
    """Estimate G from times and event codes (0 censored, 1..K a cause)."""
    time, event = as_outcome(time, event)
    times, n_censored = np.unique(time[event == 0], return_counts=True)
    follow_up = np.sort(time)
    n_staying = len(time) - np.searchsorted(follow_up, times, side="right")
    levels = preceded_by(1.0, np.cumprod(n_staying / (n_staying + n_censored), dtype=np.float64))
    return CensoringCurve(times, count_at_risk(follow_up, times), n_censored, levels)


@dataclass(frozen=True, eq=False)
class CensoringGroup:
    """Patients who share a censoring curve.

    Attributes
    ----------
    rows : their positions in the cohort.
    steps_followed : for each, the number of the curve's steps at which they were at risk.
    steps_weighted : for each, the number of steps that their weight depends on.
    is_censored : whether each was censored, at their last step.
    """

    curve: CensoringCurve
    rows: Ints
    steps_followed: Ints
    steps_weighted: Ints
    is_censored: Bools

    def correction(self, terms: Floats) -> Floats:
        """How much each patient moves the sum of weighted `terms` by moving the curve."""
        at_risk, censored = self.curve.n_at_risk, self.curve.n_censored
        by_steps = np.bincount(self.steps_weighted, terms, minlength=len(at_risk) + 1)
        per_censoring = sum_from(np.asarray(by_steps, dtype=np.float64))[1:] / at_risk
        happened = preceded_by(0.0, per_censoring)[self.steps_followed] * self.is_censored
        expected = preceded_by(0.0, np.cumsum(per_censoring * censored / at_risk))
        return happened - expected[self.steps_followed]


@dataclass(frozen=True, eq=False)
class Labels:
    """The answer to one question for each patient, as every measure of performance needs it.

    Attributes
    ----------
    is_case : (patients,)
        Whether the cause came first, at or before the horizon.
    weight : (patients,)
        One over the chance that the answer is known; 0 for a patient censored too early.
    uncensored : float
        The smallest chance, over groups, of remaining uncensored at the horizon. It is 0 when a
        group's follow-up has ended by censoring before then.
    time, event, horizon
        As given; None for a yes/no outcome.
    groups
        One for each censoring curve; none for a yes/no outcome.
    index
        The outcome's pandas index, if it had one, so that risks in another order are refused.
    """

    is_case: Bools
    weight: Floats
    uncensored: float = 1.0
    time: Floats | None = field(default=None, repr=False)
    event: Ints | None = field(default=None, repr=False)
    horizon: float | None = None
    cause: int = 1
    groups: tuple[CensoringGroup, ...] = field(default=(), repr=False)
    index: RowIndex = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.is_case)

    @property
    def n_cases(self) -> int:
        """The number of patients seen to have the event by the horizon."""
        return int(self.is_case.sum())

    def influence(self, terms: Floats, *, known_weights: bool = False) -> Floats:
        """Influence values of the mean of `terms`, each of which is a multiple of its `weight`.

        They allow for the censoring curves being estimated, unless `known_weights` is set.
        """
        influence: Floats = terms - terms.mean()
        if not known_weights:
            for group in self.groups:
                influence[group.rows] += group.correction(terms[group.rows])
        return influence

    def require_follow_up(self) -> None:
        """Refuse a horizon at which no weights can stand in for the censored patients."""
        if self.uncensored == 0:
            end = min(g.curve.times[-1] for g in self.groups if g.curve.levels[-1] == 0)
            where = " in one censoring group" if len(self.groups) > 1 else ""
            raise InputError(
                f"Follow-up{where} ends at {end:g}, before the horizon {self.horizon:g}. "
                f"Use a horizon of {end:g} or less."
            )


def label_outcomes(
    time: ArrayLike,
    event: ArrayLike,
    horizon: float,
    *,
    cause: int = 1,
    groups: ArrayLike | None = None,
) -> Labels:
    """Label who had `cause` by `horizon`; `event` is 0 for censored, or 1..K.

    Patients with another cause first, and those followed past the horizon, are controls. Each of
    `groups`, such as centres or periods, gets its own censoring curve.
    """
    index = check_row_order(time=time, event=event, groups=groups)
    time, event = as_outcome(time, event)
    cause = as_count(cause, "cause", MAX_CAUSES)
    if not (isinstance(horizon, Real) and float(horizon) >= 0):
        raise InputError(f"horizon is {horizon!r}. Give a number from 0 up, in the unit of time.")
    weight = np.zeros(len(time))
    fitted = []
    for rows in rows_by_group(groups, "groups", len(time)):
        group, weight[rows] = _weigh_group(rows, time[rows], event[rows] == 0, horizon)
        fitted.append(group)
    uncensored = min(float(group.curve.at(horizon)[0]) for group in fitted)
    is_case = (event == cause) & (time <= horizon)
    return Labels(
        is_case, weight, uncensored, time, event, float(horizon), cause, tuple(fitted), index
    )


def label_binary(outcome: ArrayLike) -> Labels:
    """Label a yes/no outcome (1 or True, 0 or False), which is known for everyone."""
    values = as_numbers(outcome, "outcome")
    refuse_rows((values != 0) & (values != 1), "outcome is not 0 or 1", "Use 1 for the event.")
    return Labels(values == 1, np.ones(len(values)), index=index_of(outcome))


def fit_censoring_curve(time: Floats, is_censored: Bools) -> tuple[CensoringCurve, Floats]:
    """Return the curve that weights are read from, and the times that it was fitted to."""
    # Those censored on the very last day are known to be event-free through it. Letting them leave
    # an instant later keeps them as controls when follow-up was cut off at the horizon itself.
    last = time.max()
    time = np.where(is_censored & (time == last), np.nextafter(last, np.inf), time)
    return censoring_curve(time, ~is_censored), time


def _weigh_group(
    rows: Ints, time: Floats, is_censored: Bools, horizon: float
) -> tuple[CensoringGroup, Floats]:
    curve, time = fit_censoring_curve(time, is_censored)
    beyond = time > horizon
    steps_weighted = np.where(
        beyond,
        np.searchsorted(curve.times, horizon, side="right"),
        np.searchsorted(curve.times, time, side="left"),
    )
    steps_followed = np.searchsorted(curve.times, time, side="right")
    weight = ratio_or_zero(beyond | ~is_censored, curve.levels[steps_weighted])
    return CensoringGroup(curve, rows, steps_followed, steps_weighted, is_censored), weight
