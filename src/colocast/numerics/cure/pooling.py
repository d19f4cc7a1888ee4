"""Replacing Cox baselines by pooled hazards that disclose no event time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from colocast.numerics.arrays import Floats
from colocast.numerics.cure.baselines import (
    MAX_LOG_SLOPE,
    Baseline,
    PiecewiseHazard,
    Steps,
    count_cells,
)
from colocast.numerics.cure.follow_up import AtRisk
from colocast.numerics.cure.histories import SAME_TIME, Histories
from colocast.numerics.cure.parameters import CureParameters
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.step_pooling import (
    find_periods,
    find_pooling_edges,
    list_candidate_edges,
    pool_jumps,
)

# In years: about two weeks.
_MIN_PERIOD_WIDTH = 0.04
# The upper limit of an empty period's rate, over its transition's mean rate. Such a period would
# typically hold one or two events, and the 95% limit of a Poisson count of 0 is 3.
_EMPTY_PERIOD_RATE_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class BaselinePooling:
    """The periods, in years, and the log slopes of each of `PARTS[1:]`.

    Resampled fits share both with the fit, so they disclose nothing more about event times.
    """

    edges: tuple[Floats, ...]
    log_slopes: tuple[Floats, ...]

    @classmethod
    def from_fit(
        cls, parameters: CureParameters, histories: Histories, exact_times: Floats
    ) -> Self:
        """Choose periods that keep the cumulative hazards of first events exact at `exact_times`.

        A transition with under `MIN_GROUP_SIZE` events has a single period.
        """
        recurred, died = histories.recurred, histories.died
        end = max(AtRisk.of(histories.check).years, exact_times.max())
        required_edges = np.unique([0.0, *exact_times, end])
        gaps, death_times = histories.gap[recurred & died], histories.end[died & ~recurred]
        gap_end = AtRisk.of(histories.gap[recurred]).years
        if np.sum(gaps <= gap_end) < MIN_GROUP_SIZE:
            gap_end = end
        event_times = [
            times - SAME_TIME
            for times in (histories.check[recurred], death_times, death_times, gaps)
        ]
        required = [required_edges] * 3 + [np.array([0.0, gap_end])]
        edges = tuple(map(_find_edges, event_times, required, strict=True))
        log_slopes = map(_fit_log_slopes, parameters.baselines, event_times, edges, strict=True)
        return cls(edges, tuple(log_slopes))

    def pool_parameters(self, parameters: CureParameters) -> CureParameters:
        baselines = map(
            _pool_baseline, parameters.baselines, self.edges, self.log_slopes, strict=True
        )
        return replace(parameters, baselines=tuple(baselines))


def fill_empty_periods(parameters: CureParameters) -> CureParameters:
    """Give each period without events the upper limit of its rate."""

    def fill_baseline(baseline: Baseline) -> Baseline:
        if not isinstance(baseline, PiecewiseHazard):
            return baseline
        expected = np.diff(baseline.edges) * baseline.totals.sum() / baseline.edges[-1]
        totals = np.where(baseline.totals > 0, baseline.totals, _EMPTY_PERIOD_RATE_RATIO * expected)
        return replace(baseline, totals=totals)

    return replace(parameters, baselines=tuple(map(fill_baseline, parameters.baselines)))


def _find_edges(event_times: Floats, required_edges: Floats) -> Floats:
    if len(event_times) < MIN_GROUP_SIZE:
        return required_edges[[0, -1]]
    candidates = list_candidate_edges(required_edges, _MIN_PERIOD_WIDTH)
    return find_pooling_edges(event_times, required_edges, candidate_edges=candidates)


def _fit_log_slopes(baseline: Baseline, event_times: Floats, edges: Floats) -> Floats:
    """Match the hazard's mean time in each period, coarsely where it has few events.

    That preserves the order of competing transitions within the period, to first order.
    """
    log_slopes, cell_counts = np.zeros(len(edges) - 1), count_cells(edges)
    if not isinstance(baseline, Steps) or len(event_times) < MIN_GROUP_SIZE:
        return log_slopes
    event_counts = np.bincount(find_periods(event_times, edges), minlength=len(edges))[:-1]
    periods = find_periods(baseline.times - SAME_TIME, edges)
    for period in np.flatnonzero(cell_counts > 1):
        if (is_inside := periods == period).any():
            candidates = _list_log_slopes(event_counts[period])
            mean_time = np.average(baseline.times[is_inside], weights=baseline.jumps[is_inside])
            fractions = (np.arange(cell_counts[period]) + 0.5) / cell_counts[period]
            mean_fractions = softmax(np.outer(candidates, fractions), axis=1) @ fractions
            mean_times = edges[period] + mean_fractions * (edges[period + 1] - edges[period])
            log_slopes[period] = candidates[np.abs(mean_times - mean_time).argmin()]
    return log_slopes


def _list_log_slopes(event_count: int) -> Floats:
    """Return the permitted slopes. A single event's slope tells only its third of the period."""
    step = 0.2 if event_count >= MIN_GROUP_SIZE else 2.0 if event_count > 1 else 5.0
    max_multiple = int(MAX_LOG_SLOPE / step)
    return np.round(step * np.arange(-max_multiple, max_multiple + 1), 1)


def _pool_baseline(baseline: Baseline, edges: Floats, log_slopes: Floats) -> Baseline:
    if not isinstance(baseline, Steps):
        return baseline
    log_scale = float(round(baseline.log_scale))
    jumps = baseline.jumps * np.exp(baseline.log_scale - log_scale)
    totals = pool_jumps(baseline.times - SAME_TIME, jumps, edges)
    return PiecewiseHazard(log_scale, edges, totals, log_slopes)
