"""Replacing Cox baseline hazards by synthetic jumps that give the same risks at the horizons.

A product-limit risk depends on the sum of the jumps, but also on their sizes, on ties between
causes and on the order of the causes. Merely summing the jumps of a period changes a high risk by
a point or more. So each period's sum is divided again, into evenly spaced jumps, which are then
adjusted smoothly until the risks at the horizons match. No event's time or jump is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from colocast.numerics.absolute_risk import Hazards
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.hazard_matching import compute_risk_increments, match_risks
from colocast.numerics.rounding import round_significant
from colocast.numerics.step_pooling import HAZARD_DIGITS, find_periods, find_pooling_edges
from colocast.numerics.steps import ratio_or_zero
from colocast.numerics.threads import one_blas_thread

# Ascending times, and the jumps at them: shape (n_times, n_causes).
JumpRows = tuple[Floats, Floats]

# Rounding the jumps adds up to 2e-4.
_MAX_ERROR = 7e-4
_COARSE_FACTORS = (1.2, 1.03)
# Between two horizons, more jumps than this change no risk by over 2e-4.
_MAX_JUMPS = 1500
_TIME_DIGITS = 7
# The probes' hazard ratios, as fractions of the largest.
_PROBE_LEVELS = (1.0, 0.5, 0.25, 0.1, 0.03)
_MAX_PROBES = 40
# Past this cumulative hazard nobody is event-free.
_MAX_CUMULATIVE_HAZARD = 12.0
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class ExactBaseline:
    """One cause's baseline `jumps` at ascending `times`, and the events behind them.

    Attributes
    ----------
    event_times, patients : arrays, shape (n_events,)
        Each event's time, which is among `times`, and its patient's code.
    candidate_edges : array
        Where a period may end; see `find_pooling_edges`.
    max_ratio : float
        The largest hazard ratio for which the risks must match.
    """

    times: Floats
    jumps: Floats
    event_times: Floats
    patients: Ints
    candidate_edges: Floats
    max_ratio: float


def merge_causes(causes: Sequence[tuple[Floats, Floats]]) -> JumpRows:
    """Put each cause's (times, jumps) on one grid of times."""
    unit_rows = zip(causes, np.eye(len(causes)), strict=True)
    return _merge_rows([(times, np.outer(jumps, unit)) for (times, jumps), unit in unit_rows])


@one_blas_thread()
def pool_hazards(baselines: Sequence[ExactBaseline], horizons: Floats) -> Hazards:
    """Return hazards that are safe to store, from each cause's baseline up to the last horizon."""
    exact = merge_causes([(baseline.times, baseline.jumps) for baseline in baselines])
    required_edges = np.append(0.0, horizons)
    knots = [required_edges] * len(baselines)
    parts = [(np.empty(0), np.empty((0, len(baselines))))]
    # Times are grouped by the causes that occur at them, which preserves ties between causes.
    pattern_codes = (exact[1] > 0) @ 2 ** np.arange(len(baselines))
    for group_index, pattern_code in enumerate(np.unique(pattern_codes)):
        times, jumps = (values[pattern_codes == pattern_code] for values in exact)
        causes = np.flatnonzero(jumps[0]).tolist()
        edges = _find_shared_edges([baselines[cause] for cause in causes], times, required_edges)
        phase = 0.3 + 0.4 * ((group_index + 1) * _GOLDEN_RATIO % 1)
        parts.append(_distribute_jumps(times, jumps, edges, required_edges, phase))
        for cause in causes:
            knots[cause] = np.union1d(knots[cause], edges)
    max_ratios = np.array([baseline.max_ratio for baseline in baselines])
    matched = _match_horizons(_merge_rows(parts), exact, required_edges, max_ratios)
    return Hazards(*matched, tuple(knots))


def _match_horizons(
    synthetic: JumpRows, exact: JumpRows, required_edges: Floats, max_ratios: Floats
) -> JumpRows:
    """Adjust and round the `synthetic` rows, one horizon after another, to give `exact` risks."""
    exact_intervals, intervals = (find_periods(r[0], required_edges) for r in (exact, synthetic))
    result_times, result_jumps = synthetic[0][:0], synthetic[1][:0]
    for interval in np.unique(exact_intervals):
        times, initial = (values[intervals == interval] for values in synthetic)
        exact_so_far = exact[1][exact_intervals <= interval]
        with np.errstate(divide="ignore"):
            ceilings = np.minimum(max_ratios, _MAX_CUMULATIVE_HAZARD / exact_so_far.sum(axis=0))
        ratios = ceilings[:, None] * _list_probes(len(ceilings))
        earlier = compute_risk_increments(ratios, result_jumps).sum(axis=2)
        target = compute_risk_increments(ratios, exact_so_far).sum(axis=2) - earlier
        event_free = 1 - earlier.sum(axis=0)
        jumps, error = match_risks(initial, ratios, event_free, target)
        # With few events, a high risk depends on the order of the causes. Then keep that order,
        # at synthetic times, and start from jumps that are too coarse to invert.
        for factor in _COARSE_FACTORS:
            if error <= _MAX_ERROR:
                break
            ordered = _round_to_power(exact[1][exact_intervals == interval], factor)
            ordered, ordered_error = match_risks(ordered, ratios, event_free, target)
            if ordered_error < error:
                jumps, error = ordered, ordered_error
        times = _reassign_times((times, initial), jumps, required_edges[interval:][:2])
        result_times = np.append(result_times, round_significant(times, _TIME_DIGITS))
        result_jumps = np.vstack([result_jumps, round_significant(jumps, HAZARD_DIGITS)])
    return _merge_rows([(result_times, result_jumps)])


def _round_to_power(jumps: Floats, base: float) -> Floats:
    """Round each jump to an integer power of `base`. Zeros stay zero."""
    with np.errstate(divide="ignore"):
        return np.asarray(base ** np.rint(np.log(jumps) / np.log(base)))


def _reassign_times(initial: JumpRows, jumps: Floats, bounds: Floats) -> Floats:
    """Return times within `bounds` at which `jumps` accrue at the same pace as the `initial` rows.

    Matching moves hazard between rows, which would otherwise distort the curves between horizons.
    """
    times, initial_jumps = initial
    # Each cause counts by its number of jumps.
    weights = ratio_or_zero(np.count_nonzero(initial_jumps, axis=0), initial_jumps.sum(axis=0))
    initial_positions, positions = (
        (np.cumsum(sizes) - sizes / 2) / sizes.sum()
        for sizes in (initial_jumps @ weights, jumps @ weights)
    )
    padded_times = np.concatenate([bounds[:1], times, bounds[1:]])
    padded_positions = np.concatenate([[0], initial_positions, [1]])
    return np.asarray(np.interp(positions, padded_positions, padded_times))


def _merge_rows(parts: Sequence[JumpRows]) -> JumpRows:
    """Put several (times, jumps) in one ascending sequence, adding the jumps at equal times."""
    all_times, all_jumps = map(np.concatenate, zip(*parts, strict=True))
    times, rows = np.unique(all_times, return_inverse=True)
    jumps = [np.bincount(rows, column, len(times)) for column in all_jumps.T]
    return times, np.column_stack(jumps).astype(float)


def _find_shared_edges(
    baselines: Sequence[ExactBaseline], times: Floats, required_edges: Floats
) -> Floats:
    """Return periods in which each of `baselines` has enough of its events at `times`."""
    baselines = sorted(baselines, key=lambda baseline: len(baseline.event_times))
    edges = baselines[0].candidate_edges
    for baseline in baselines:
        is_included = np.isin(baseline.event_times, times)
        edges = find_pooling_edges(
            baseline.event_times[is_included],
            required_edges,
            patients=baseline.patients[is_included],
            candidate_edges=edges,
        )
    return edges


def _distribute_jumps(
    times: Floats, jumps: Floats, edges: Floats, required_edges: Floats, phase: float
) -> JumpRows:
    """Divide each period's sum into evenly spaced jumps with about the same sum of squares.

    `phase`, between 0 and 1, offsets the new times, so that those of two calls do not coincide.
    """
    periods, first_rows = np.unique(find_periods(times, edges), return_index=True)
    totals, squares = (np.add.reduceat(values, first_rows) for values in (jumps, jumps**2))
    effective_counts = np.divide(totals**2, squares, out=np.zeros_like(totals), where=squares > 0)
    counts = np.ceil(effective_counts.max(axis=1) - 0.05)
    intervals = find_periods(edges[periods + 1], required_edges)
    thinning = np.minimum(_MAX_JUMPS / np.bincount(intervals, counts)[intervals], 1)
    counts = np.ceil(counts * thinning).astype(int)
    # Tied events make unequal jumps. Alternating sizes stand in for them.
    excess = counts[:, None] / np.where(squares > 0, effective_counts, np.inf) - 1
    variation = np.round(np.sqrt(np.clip(excess, 0, 0.8)), 1)
    period = np.repeat(np.arange(len(counts)), counts)
    starts = np.cumsum(counts) - counts
    index = np.arange(len(period)) - starts[period]
    # Each cause that is present alternates with a period of its own: 2, 4, 8, ...
    signs = 1 - 2 * (index[:, None] >> np.maximum(np.cumsum(jumps[0] > 0) - 1, 0) & 1)
    weights = 1 + signs * variation[period]
    new_jumps = weights * (totals / np.add.reduceat(weights, starts))[period]
    fractions = (index + phase) / counts[period]
    new_times = edges[periods][period] + fractions * np.diff(edges)[periods][period]
    return new_times, new_jumps


@cache
def _list_probes(cause_count: int) -> Floats:
    """Return combinations of `_PROBE_LEVELS`, shape (cause_count, n_probes)."""
    if len(_PROBE_LEVELS) ** cause_count <= _MAX_PROBES:
        return np.array(list(product(_PROBE_LEVELS, repeat=cause_count))).T
    return np.random.default_rng(0).choice(_PROBE_LEVELS, (cause_count, _MAX_PROBES))
