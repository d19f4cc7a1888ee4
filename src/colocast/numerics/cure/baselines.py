"""Fitted baseline hazards. Each keeps its scale as a logarithm, so that terms need no centring."""

from dataclasses import dataclass

import numpy as np

from colocast.numerics.absolute_risk import MOST_STEPS
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.checks import check_array
from colocast.numerics.cure.histories import SAME_TIME
from colocast.numerics.steps import preceded_by

# A fit that leaves these limits is not identified.
SHAPE_LIMITS = (0.02, 50.0)
# Beyond any follow-up.
MAX_YEARS = 1e4
MAX_LOG_SLOPE = 7.0
_MIN_CELL_YEARS, _MAX_CELL_COUNT = 0.025, 8


@dataclass(frozen=True)
class Weibull:
    """The cumulative hazard `exp(log_scale) * t**shape`, or none at all if `is_zero`."""

    log_scale: float
    shape: float
    is_zero: bool = False

    def __post_init__(self) -> None:
        if not (
            np.isfinite(self.log_scale) and SHAPE_LIMITS[0] / 2 < self.shape < 2 * SHAPE_LIMITS[1]
        ):
            raise ValueError("a Weibull baseline needs a finite scale and a moderate shape")

    def unscaled(self, times: Floats) -> Floats:
        """The cumulative hazard without its scale."""
        return np.zeros(times.shape) if self.is_zero else np.power(times.copy(), self.shape)


@dataclass(frozen=True)
class Steps:
    """A cumulative hazard that rises by `exp(log_scale) * jumps` at the increasing `times`."""

    log_scale: float
    times: Floats
    jumps: Floats

    def __post_init__(self) -> None:
        check_array("times", self.times, (self.times.size,))
        check_array("jumps", self.jumps, (self.times.size,))
        in_order = np.all(np.diff(self.times, prepend=0) > 0) and len(self.times) <= MOST_STEPS
        if not (in_order and np.all((self.jumps > 0) & (self.jumps <= 1))):
            raise ValueError("hazard jumps are too many, out of order, or outside 0 to 1")
        if not np.isfinite(self.log_scale):
            raise ValueError("a step baseline needs a finite scale")

    @classmethod
    def through(cls, log_scale: float, times: Floats, cumulative: Floats) -> Steps:
        """The steps that reach `exp(log_scale) * cumulative` at `times`."""
        jumps = np.diff(cumulative, prepend=0.0) / cumulative[-1]
        rises = jumps > 0
        return cls(log_scale + float(np.log(cumulative[-1])), times[rises], jumps[rises])

    @property
    def is_zero(self) -> bool:
        """Whether the transition never happens."""
        return not len(self.times)

    def unscaled(self, times: Floats) -> Floats:
        """The cumulative hazard without its scale, any jump at the time itself included."""
        passed = np.searchsorted(self.times, times + SAME_TIME, "right")
        return preceded_by(0.0, np.cumsum(self.jumps))[passed]

    def jumps_on(self, grid: Floats) -> Floats:
        """The jump at each time of an increasing `grid` that holds all of `times`."""
        jumps = np.zeros(len(grid))
        jumps[np.searchsorted(grid, self.times)] = self.jumps
        return jumps


@dataclass(frozen=True)
class PiecewiseHazard:
    """A hazard whose integral between consecutive `edges` is `exp(log_scale) * totals`.

    Each period is divided into equal cells of constant hazard, whose logarithm rises linearly by
    `log_slopes` over the period. Beyond the last edge the hazard is the last period's mean.
    """

    log_scale: float
    edges: Floats
    totals: Floats
    log_slopes: Floats

    def __post_init__(self) -> None:
        check_array("totals", self.totals, (max(self.totals.size, 1),))
        check_array("log_slopes", self.log_slopes, self.totals.shape)
        check_array("edges", self.edges, (self.totals.size + 1,))
        is_ascending = self.edges[0] == 0 and np.all(np.diff(self.edges) > 0)
        if not (is_ascending and self.edges[-1] < MAX_YEARS and len(self.totals) <= MOST_STEPS):
            raise ValueError(
                f"edges must ascend from 0 to under {MAX_YEARS:g}, in at most {MOST_STEPS} periods"
            )
        if not (np.isfinite(self.log_scale) and np.all(self.totals >= 0)):
            raise ValueError("log_scale must be finite, and totals must not be negative")
        if np.abs(self.log_slopes).max() > MAX_LOG_SLOPE:
            raise ValueError(f"log_slopes must be at most {MAX_LOG_SLOPE:g} in magnitude")

    @property
    def is_zero(self) -> bool:
        """Whether the transition never happens."""
        return not self.totals.any()

    def compute_cells(self) -> tuple[Floats, Floats]:
        """Return the cells' edges, up to `MAX_YEARS`, and the unscaled cumulative hazard there."""
        widths, cell_counts = np.diff(self.edges), count_cells(self.edges)
        periods = np.arange(len(widths)).repeat(cell_counts)
        indices = np.arange(len(periods)) - (np.cumsum(cell_counts) - cell_counts)[periods]
        fractions = indices / cell_counts[periods]
        weights = np.exp(self.log_slopes[periods] * fractions)
        totals = weights * (self.totals / np.bincount(periods, weights))[periods]
        tail = self.totals[-1] / widths[-1] * (MAX_YEARS - self.edges[-1])
        starts = self.edges[periods] + fractions * widths[periods]
        edges = np.append(starts, [self.edges[-1], MAX_YEARS])
        return edges, preceded_by(0.0, np.cumsum(np.append(totals, tail)))

    def unscaled(self, times: Floats) -> Floats:
        """The cumulative hazard without its scale."""
        return np.asarray(np.interp(times, *self.compute_cells()))


def count_cells(edges: Floats) -> Ints:
    """Return the number of cells in each period of a `PiecewiseHazard`."""
    return np.clip(np.diff(edges) // _MIN_CELL_YEARS, 1, _MAX_CELL_COUNT).astype(np.int64)


Baseline = Weibull | Steps | PiecewiseHazard
