import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from colocast.numerics.step_pooling import find_periods, find_pooling_edges, pool_jumps


def test_period_is_split_only_where_both_parts_hold_five_events():
    # 48 and 24 leave no event on their right; 12 leaves five on each side.
    event_times = np.array([0.0, 2, 3, 5, 12, 13, 14, 17, 19, 23])
    assert_array_equal(find_pooling_edges(event_times, [0, 96]), [0, 12, 96])
    assert_array_equal(find_pooling_edges(event_times[1:], [0, 96]), [0, 96])


def test_edges_keep_the_required_times_and_avoid_event_times():
    event_times = np.random.default_rng(0).exponential(400, 300)
    edges = find_pooling_edges(event_times, [0, 365.25, 1095.75])
    assert {0, 365.25, 1095.75} < set(edges)
    assert not set(edges) & set(event_times)
    assert np.bincount(find_periods(event_times, edges))[: len(edges) - 1].min() >= 5


def test_repeated_patient_counts_once():
    event_times = np.arange(1.0, 21)
    assert len(find_pooling_edges(event_times, [0, 20])) == 5
    assert len(find_pooling_edges(event_times, [0, 20], patients=np.arange(20) % 4)) == 2


def test_pooled_jumps_are_rounded_sums():
    times, jumps = np.array([0.0, 1, 2, 3, 9]), np.array([1 / 3, 1 / 3, 1 / 7, 1 / 7, 1])
    assert_allclose(pool_jumps(times, jumps, np.array([0.0, 1, 4, 8])), [0.6667, 0.2857, 0])
