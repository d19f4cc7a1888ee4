"""Pooling a step function over periods, so that it discloses no event time and no single jump."""

from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike

from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_significant

# The relative rounding error is at most 5e-4, which changes a risk by at most 2e-4.
HAZARD_DIGITS = 4
MAX_PERIODS = 48


def find_pooling_edges(
    event_times: Floats,
    required_edges: ArrayLike,
    *,
    patients: Ints | None = None,
    candidate_edges: Floats | None = None,
) -> Floats:
    """Return the ascending edges of periods that each hold `MIN_GROUP_SIZE` events or more.

    A period includes its end, and one from time 0 also its start. Only a period between two
    consecutive `required_edges` can hold fewer events.

    Parameters
    ----------
    event_times : array, shape (n_events,)
        One time for each event, in any order.
    required_edges : array
        The start, the end, and every time at which the pooled function must be exact.
    patients : array, shape (n_events,), optional
        Events with the same code count once in a period.
    candidate_edges : array, optional
        The edges to try, in order of preference. By default, `list_candidate_edges`, which do
        not depend on `event_times`. Step functions that share events must draw on one set of
        edges, or the difference of two overlapping periods could isolate an event.
    """
    edges = np.unique(np.asarray(required_edges, dtype=float))
    if candidate_edges is None:
        candidate_edges = list_candidate_edges(edges)
    order = np.argsort(event_times, kind="stable")
    times = event_times[order]
    has_repeats = patients is not None and len(np.unique(patients)) < len(patients)
    codes = order if patients is None else patients[order]
    candidates = candidate_edges[(candidate_edges > edges[0]) & (candidate_edges < edges[-1])]

    def has_enough_patients(start: int, stop: int) -> bool:
        if not has_repeats or stop - start < MIN_GROUP_SIZE:
            return stop - start >= MIN_GROUP_SIZE
        return len(np.unique(codes[start:stop])) >= MIN_GROUP_SIZE

    accepted: list[float] = edges.tolist()
    event_counts: list[int] = np.searchsorted(times, edges, "right").tolist()
    event_counts[0] = 0 if edges[0] <= 0 else event_counts[0]
    candidate_counts = np.searchsorted(times, candidates, "right").tolist()
    for edge, count in zip(candidates.tolist(), candidate_counts, strict=True):
        index = bisect_left(accepted, edge)
        start, stop = event_counts[index - 1], event_counts[index]
        if has_enough_patients(start, count) and has_enough_patients(count, stop):
            accepted.insert(index, edge)
            event_counts.insert(index, count)
    return np.array(accepted)


def list_candidate_edges(required_edges: Floats, min_width: float | None = None) -> Floats:
    """Bisect the periods between the ascending `required_edges` repeatedly, coarsest level first.

    No period becomes narrower than `min_width`, by default 1/48 of the whole span.
    """
    if min_width is None:
        min_width = (required_edges[-1] - required_edges[0]) / MAX_PERIODS
    edges, levels = required_edges, [np.empty(0)]
    while min_width > 0 and (is_wide := np.diff(edges) >= 2 * min_width).any():
        levels.append(((edges[:-1] + edges[1:]) / 2)[is_wide])
        edges = np.union1d(edges, levels[-1])
    return np.concatenate(levels)


def find_periods(times: Floats, edges: Floats) -> Ints:
    """Return the index of the period of each time; `len(edges) - 1` after the last edge."""
    return np.searchsorted(edges[1:], times)


def pool_jumps(times: Floats, jumps: Floats, edges: Floats) -> Floats:
    """Return the rounded sum of the `jumps` in each period, shape (len(edges) - 1,).

    Interpolate their cumulative sum linearly between the `edges`. Jumps after the last edge are
    dropped. Rounding matters: a Cox jump is the reciprocal of a sum over the risk set, so the
    difference of two exact reciprocals is the hazard ratio of the patients who left in between.
    """
    totals = np.bincount(find_periods(times, edges), jumps, len(edges))[:-1]
    return round_significant(totals, HAZARD_DIGITS)
