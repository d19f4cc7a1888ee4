"""Kaplan-Meier and Aalen-Johansen curves, with their errors, limits and quantiles."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from colocast.errors import InputError
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.checks import MAX_CAUSES, as_count, as_outcome, check_choice
from colocast.numerics.steps import (
    Z_95,
    as_times,
    count_at,
    count_at_risk,
    preceded_by,
    ratio_or_zero,
)
from colocast.numerics.ties import merge_near_ties

Scale = Literal["log", "log-log", "plain"]

# A product of fractions that should equal a quantile's level misses it by rounding alone.
LEVEL_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Quantile:
    """A time with its 95% limits. Each is NaN if its curve never gets that far."""

    time: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class _Curve:
    """What both curves share. They are right-continuous, and stay level after `last_time`.

    Attributes
    ----------
    times : (steps,)
        The distinct times of events, of any cause.
    n_at_risk : (steps,)
    n_events : (steps,) for Kaplan-Meier, or (steps, causes)
    """

    times: Floats
    n_at_risk: Floats = field(repr=False)
    n_events: Floats = field(repr=False)
    _follow_up: Floats = field(repr=False)

    @property
    def last_time(self) -> float:
        """The longest follow-up. The data say nothing of later times."""
        return float(self._follow_up[-1])

    def at_risk(self, times: ArrayLike) -> Ints:
        """How many patients are followed, free of events, until each time or longer."""
        return count_at_risk(self._follow_up, as_times(times))

    def nelson_aalen(self, times: ArrayLike) -> Floats:
        """The cumulative hazard, in the shape of `at`: with causes, each one's own."""
        return self._read(np.cumsum((self.n_events.T / self.n_at_risk).T, axis=0), times)

    def _read(self, values: Floats, times: ArrayLike, start: float = 0.0) -> Floats:
        steps_taken = np.searchsorted(self.times, as_times(times), side="right")
        return preceded_by(start, values)[steps_taken]

    def _event_free(self, n_leaving: Floats) -> Floats:
        return np.cumprod(1 - n_leaving / self.n_at_risk, dtype=np.float64)

    def _greenwood_terms(self, n_leaving: Floats) -> Floats:
        return ratio_or_zero(n_leaving, self.n_at_risk * (self.n_at_risk - n_leaving))

    def _quantile(self, p: float, risk: Floats, lower: Floats, upper: Floats) -> Quantile:
        if not 0 < p < 1:
            raise InputError(f"p is {p}. Give a share between 0 and 1, such as 0.5 for the median.")
        return Quantile(*(self._time_to_reach(p, curve) for curve in (risk, upper, lower)))

    def _time_to_reach(self, p: float, risk: Floats) -> float:
        """As for a sample's median, a stretch that lies exactly at `p` gives its midpoint."""
        reached = self.times[risk >= p - LEVEL_TOLERANCE]
        if not len(reached):
            return np.nan
        passed = self.times[risk > p + LEVEL_TOLERANCE]
        return float(reached[0] + (passed[0] if len(passed) else self.last_time)) / 2


@dataclass(frozen=True, eq=False)
class KaplanMeier(_Curve):
    """The chance of remaining free of the event. Methods return one value a time."""

    def at(self, times: ArrayLike) -> Floats:
        """Survival at each time."""
        return self._read(self._event_free(self.n_events), times, start=1.0)

    def standard_error(self, times: ArrayLike) -> Floats:
        """Greenwood's error of survival, which is undefined (NaN) once the curve reaches 0."""
        survival = self.at(times)
        log_variance = self._read(np.cumsum(self._greenwood_terms(self.n_events)), times)
        return np.where(survival > 0, survival * np.sqrt(log_variance), np.nan)

    def interval(self, times: ArrayLike, scale: Scale = "log") -> tuple[Floats, Floats]:
        """Lower and upper 95% limits. Once the curve reaches 0, they are 0 and NaN."""
        check_choice(scale, "scale", get_args(Scale))
        survival, margin = self.at(times), Z_95 * self.standard_error(times)
        if scale == "plain":
            lower, upper = survival - margin, survival + margin
        elif scale == "log":
            lower, upper = _log_limits(survival, margin)
        else:
            survival_or_nan = np.where(survival > 0, survival, np.nan)
            least, most = _log_limits(-np.log(survival_or_nan), margin / survival_or_nan)
            lower, upper = np.exp(-most), np.exp(-least)
        ended = survival == 0
        return np.where(ended, 0, lower.clip(0, 1)), np.where(ended, np.nan, upper.clip(0, 1))

    def quantile(self, p: float, scale: Scale = "log") -> Quantile:
        """The time by which a share `p` has had the event."""
        lower, upper = self.interval(self.times, scale)
        return self._quantile(p, 1 - self.at(self.times), 1 - upper, 1 - lower)


@dataclass(frozen=True, eq=False)
class AalenJohansen(_Curve):
    """The chance that each cause has come first. Methods return shape (times, causes)."""

    def at(self, times: ArrayLike) -> Floats:
        """Each cause's cumulative incidence at each time."""
        return self._read(self._incidence(), times)

    def event_free(self, times: ArrayLike) -> Floats:
        """The chance of no event of any cause, shape (times,)."""
        return self._read(self._event_free(self.n_events.sum(axis=1)), times, start=1.0)

    def standard_error(self, times: ArrayLike) -> Floats:
        """The delta-method error, which here equals the infinitesimal jackknife's."""
        incidence, share = self._incidence(), self._share_of_one_patient()
        greenwood = self._greenwood_terms(self.n_events.sum(axis=1))[:, None]
        crossed = share * self.n_events / self.n_at_risk[:, None]
        own = share**2 * self.n_events - share * crossed * self.n_events
        # Step u adds greenwood * rise**2 - 2 * crossed * rise + own to the variance at t, where
        # rise is F(t) - F(u). Expanding in powers of F(t) leaves only running sums.
        variance = (
            incidence**2 * np.cumsum(greenwood, axis=0)
            - 2 * incidence * np.cumsum(greenwood * incidence + crossed, axis=0)
            + np.cumsum(greenwood * incidence**2 + 2 * crossed * incidence + own, axis=0)
        )
        return self._read(np.sqrt(variance.clip(min=0)), times)

    def interval(self, times: ArrayLike) -> tuple[Floats, Floats]:
        """Lower and upper 95% limits, on the log scale. Before a cause's first event both are 0."""
        lower, upper = _log_limits(self.at(times), Z_95 * self.standard_error(times))
        return lower, upper.clip(max=1)

    def quantile(self, p: float, cause: int = 1) -> Quantile:
        """The time by which a share `p` has had `cause`."""
        column = as_count(cause, "cause", self.n_events.shape[1]) - 1
        curves = (self.at(self.times), *self.interval(self.times))
        return self._quantile(p, *(curve[:, column] for curve in curves))

    def _share_of_one_patient(self) -> Floats:
        # Tied causes share the survival from just before their time.
        before = preceded_by(1.0, self._event_free(self.n_events.sum(axis=1)))[:-1]
        return (before / self.n_at_risk)[:, None]

    def _incidence(self) -> Floats:
        # Rounding can carry the sum just past 1.
        return np.cumsum(self._share_of_one_patient() * self.n_events, axis=0).clip(max=1)


def kaplan_meier(time: ArrayLike, event: ArrayLike) -> KaplanMeier:
    """Survival from one kind of event: `event` is 1, or 0 for censored."""
    times, at_risk, events, follow_up = _tabulate(*as_outcome(time, event, 1), n_causes=1)
    return KaplanMeier(times, at_risk, events[:, 0], follow_up)


def aalen_johansen(time: ArrayLike, event: ArrayLike, n_causes: int | None = None) -> AalenJohansen:
    """Cumulative incidence of competing causes: `event` is 1, 2, ..., or 0 for censored.

    Give `n_causes` to keep a column for causes that these patients happen not to have had.
    """
    most = MAX_CAUSES if n_causes is None else as_count(n_causes, "n_causes")
    time, event = as_outcome(time, event, most)
    return AalenJohansen(*_tabulate(time, event, n_causes or max(int(event.max()), 1)))


def median_follow_up(time: ArrayLike, event: ArrayLike) -> float:
    """The median time to censoring, by reverse Kaplan-Meier; NaN if it is not reached."""
    time, event = as_outcome(time, event)
    return kaplan_meier(time, event == 0).quantile(0.5).time


def _tabulate(time: Floats, event: Ints, n_causes: int) -> tuple[Floats, Floats, Floats, Floats]:
    time = merge_near_ties(time)
    times, follow_up = np.unique(time[event > 0]), np.sort(time)
    events = [count_at(time[event == cause], times) for cause in range(1, n_causes + 1)]
    at_risk = count_at_risk(follow_up, times).astype(np.float64)
    return times, at_risk, np.stack(events, axis=1, dtype=np.float64), follow_up


def _log_limits(value: Floats, margin: Floats) -> tuple[Floats, Floats]:
    factor = np.exp(ratio_or_zero(margin, value))
    return value / factor, value * factor
