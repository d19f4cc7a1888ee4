"""Whether patients were followed for long enough to speak of cure."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtr

from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cure.histories import Histories
from colocast.numerics.cure.parameters import CureParameters
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_significant
from colocast.numerics.steps import count_at_risk

# With a larger share of patients who recur slowly, the whole cure part is in doubt.
MOST_SLOW = 0.1
# The share of the not cured who may outlast the last recurrence, before they pass for cured.
_MOST_LINGERING = 0.1
_FEWEST_ON_THE_PLATEAU = 10
_LEVEL = 0.05
# Bounds on the ratio of the late rate of recurrence to the early one: with a significant
# Maller-Zhou test, and without. That test alone is often significant when nobody is cured.
_MAX_LATE_RATE_RATIOS = 0.5, 0.2
_STEP = 0.25


@dataclass(frozen=True)
class FollowUp:
    """Times are in years. Only the result of `coarsen` may be stored.

    Attributes
    ----------
    on_plateau : int
        Those still free of recurrence, and checked, after the last recurrence.
    p : float
        Maller and Zhou's test. A small value says that follow-up outlasts the recurrences.
    late_recurrences : int
        Those after `cured_after`.
    unequal : int
        Those followed for death beyond their last check for recurrence.
    has_plateau : bool, optional
        Whether recurrences had all but stopped. Files before format 4 have only the test above.
    """

    last_recurrence: float
    longest: float
    on_plateau: int
    p: float
    late_recurrences: int
    unequal: int
    moved_recurrences: int
    moved_from_zero: int
    has_plateau: bool | None = None

    @classmethod
    def of(cls, histories: Histories, cured_after: float | None) -> FollowUp:
        check, recurred = histories.check, histories.recurred
        times = check[recurred]
        last, plateau = float(times.max()), float(check.max() - times.max())
        just_before = int(np.sum(times > last - plateau))
        follow_up = cls(
            round(last, 1),
            float(np.floor(10 * check.max()) / 10),
            int(np.sum(check > last)),
            (1 - just_before / len(check)) ** len(check),
            int(np.sum(times > (np.inf if cured_after is None else cured_after))),
            int(np.sum(~recurred & (histories.end > check))),
            int(histories.moved_recurrences),
            int(histories.moved_from_zero),
        )
        max_ratio = _MAX_LATE_RATE_RATIOS[not follow_up.is_sufficient]
        return replace(follow_up, has_plateau=_test_late_rate(histories, max_ratio) < _LEVEL)

    def coarsen(self, histories: Histories) -> FollowUp:
        """Return the facts that describe no group of under `MIN_GROUP_SIZE` patients.

        `last_recurrence` becomes the first quarter-year after which fewer recurred, and `longest`
        the last until which that many were checked. `on_plateau` counts from the former, and is
        rounded down to a multiple of that size.
        """
        times = np.sort(histories.check[histories.recurred])
        last = times[-MIN_GROUP_SIZE] if len(times) >= MIN_GROUP_SIZE else 0.0
        last = _STEP * float(np.ceil(last / _STEP))
        return replace(
            self,
            last_recurrence=last,
            longest=AtRisk.of(histories.check).years,
            on_plateau=_round_down(int(np.sum(histories.check > last))),
            p=float(round_significant(self.p, 2)),
            late_recurrences=coarsen_count(self.late_recurrences),
            unequal=coarsen_count(self.unequal),
            moved_recurrences=coarsen_count(self.moved_recurrences),
            moved_from_zero=coarsen_count(self.moved_from_zero),
        )

    @property
    def is_sufficient(self) -> bool:
        if self.has_plateau is not None:
            return self.has_plateau
        return self.p < _LEVEL and self.on_plateau >= _FEWEST_ON_THE_PLATEAU


def _test_late_rate(histories: Histories, max_ratio: float) -> float:
    """Return the exact p value against a late rate of recurrence of `max_ratio` times the early.

    Late is the second half of the time for which `_FEWEST_ON_THE_PLATEAU` patients were checked.
    """
    check, recurred = histories.check, histories.recurred
    midpoint = np.sort(check)[-_FEWEST_ON_THE_PLATEAU:].min() / 2
    late_years = max_ratio * np.maximum(check - midpoint, 0).sum()
    late_proportion = late_years / (late_years + np.minimum(check, midpoint).sum())
    return float(bdtr(np.sum(check[recurred] > midpoint), recurred.sum(), late_proportion))


def coarsen_count(count: int) -> int:
    """Return `count`; or, for any positive count under `MIN_GROUP_SIZE`, the largest such."""
    return count and max(count, MIN_GROUP_SIZE - 1)


def _round_down(count: int) -> int:
    return count - count % MIN_GROUP_SIZE


@dataclass(frozen=True)
class AtRisk:
    """The patients still followed at each quarter of a year, while there are at least five.

    Each count is rounded down to a multiple of five, so that no difference isolates a patient.
    """

    counts: tuple[int, ...]

    @classmethod
    def of(cls, years: Floats) -> AtRisk:
        counts = count_at_risk(np.sort(years), np.arange(0, years.max() + _STEP, _STEP))
        return cls(tuple(_round_down(int(count)) for count in counts if count >= MIN_GROUP_SIZE))

    @property
    def years(self) -> float:
        return _STEP * max(len(self.counts) - 1, 0)

    def through(self, years: Floats) -> Floats:
        """How many were followed for at least so long; 1 stands for too few to count."""
        steps = np.clip(np.ceil(years / _STEP - 1e-9), 0, len(self.counts)).astype(int)
        return np.asarray(np.array([*self.counts, 1], dtype=float)[steps])


def recurs_slowly(parameters: CureParameters, matrix: Floats, last_recurrence: float) -> Bools:
    """Who, if not cured, might well stay free of recurrence beyond the last that was seen."""
    # That time is rounded to a tenth of a year, and a Cox baseline's last jump must count.
    times = np.full((len(matrix), 1), last_recurrence + 0.05)
    return np.exp(-parameters.cumulative_hazards(matrix, times)[:, 0, 0]) > _MOST_LINGERING
