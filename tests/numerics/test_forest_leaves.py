"""What a forest predicts, given its splits."""

import numpy as np
import pytest
from forest_support import grow, leaves_of, noisy_cohort, prepare, textbook_incidence
from numpy.testing import assert_allclose, assert_array_equal

from colocast.numerics.forest import grow_forest, predict_out_of_bag
from colocast.numerics.forest import rows as rows_module


def test_a_tree_on_a_copy_of_its_patients_is_the_same_tree(monkeypatch):
    features, time, event = noisy_cohort(3000, decimals=1)
    patient = np.random.default_rng(0).integers(1000, size=3000)
    rows, risks = prepare(features, time, event, patient=patient, horizon=1.0), []
    for share in (0, 1):
        monkeypatch.setattr(rows_module, "_SHARE_WORTH_COPYING", share)
        forest = grow(rows, trees=5, leaf=10, tried=2, fraction=0.2, floor=5)
        risks.append(forest.predict_incidence(features, [0.3, 1.0]))
    assert forest.n_splits > 50
    assert_array_equal(*risks)


def test_a_single_leaf_worked_by_hand():
    # Day 0: one relapse of 6, so 5/6 stay event-free. Day 3: a relapse and a death among 5, one
    # of whom is censored that day; 1/2 stay. Day 5: one censored. Day 8: the last one relapses.
    rows = prepare(np.zeros((6, 1)), [8, 3, 0, 3, 5, 3], [1, 0, 1, 2, 0, 1])
    risks = grow(rows).predict_incidence([[0.0]], [0, 2.9, 3, 7, 8])
    assert_allclose(risks[0], [[1 / 6, 1 / 6, 1 / 3, 1 / 3, 5 / 6], [0, 0, 1 / 6, 1 / 6, 1 / 6]])


@pytest.mark.parametrize("n_causes", [1, 3, 5])
def test_leaves_are_exact_at_the_named_times_however_coarse_the_grid(n_causes):
    features, time, event = noisy_cohort(900, n_causes=n_causes, decimals=2)
    named = [0.0, 0.123, 0.5, 1.0]
    forest = grow(prepare(features, time, event, exact_times=named, grid_size=3), leaf=40)
    risks = forest.predict_incidence(features, named)
    leaf = leaves_of(forest, features)
    assert len(forest.grid) <= 7 < len(set(leaf))
    for inside in leaf == np.unique(leaf)[:, None]:
        truth = textbook_incidence(time[inside], event[inside], named, n_causes)
        assert_allclose(risks[inside], np.broadcast_to(truth, risks[inside].shape), atol=1e-13)


def test_few_event_times_are_all_exact():
    features, time, event = noisy_cohort(400, decimals=1)
    times = np.linspace(0, time.max(), 50)
    forest = grow(prepare(features, time, event), leaf=len(time))
    truth = textbook_incidence(time, event, times, 2)
    assert_allclose(forest.predict_incidence(features[:1], times)[0], truth, atol=1e-13)


def test_many_event_times_are_close_on_a_bounded_grid():
    features, time, event = noisy_cohort(3000)
    times = np.linspace(0, 1, 23)
    forest = grow(prepare(features, time, event), leaf=len(time))
    truth = textbook_incidence(time, event, times, 2)
    assert len(forest.grid) <= 256
    assert_allclose(forest.predict_incidence(features[:1], times)[0], truth, atol=0.005)


def test_the_horizon_censors_later_events_and_keeps_those_on_it():
    rows = prepare(np.zeros((4, 1)), [1, 2, 3, 4], [1, 1, 1, 1], horizon=2)
    forest = grow(rows)
    assert_allclose(forest.predict_incidence([[0.0]], [2]), 0.5)
    for time in (2.1, -1, np.nan):
        with pytest.raises(ValueError, match="from 0 to 2"):
            forest.predict_incidence([[0.0]], [time])


def test_risks_are_probabilities_even_when_everyone_has_an_event():
    features, time, event = noisy_cohort(500, n_causes=3)
    forest = grow(prepare(features, time, np.maximum(event, 1)), trees=30, leaf=7, fraction=0.6)
    risks = forest.predict_incidence(features, np.linspace(0, time.max(), 9))
    assert risks.min() >= 0
    assert risks.sum(axis=1).max() <= 1
    assert_allclose(risks[:, :, -1].sum(axis=1), 1)
    assert (np.diff(risks) > -1e-15).all()


def test_a_risk_does_not_depend_on_the_other_rows_or_times_or_on_jobs():
    features, time, event = noisy_cohort(300)
    forest = grow(prepare(features, time, event), trees=10, leaf=10, fraction=0.6)
    times = [0.9, 0.1, 0.5, 0.1]
    together = forest.predict_incidence(features, times)
    assert_array_equal(forest.predict_incidence(features, times, jobs=3), together)
    assert_array_equal(forest.predict_incidence(features[[7]], [0.5]), together[7:8, :, 2:3])
    many = forest.predict_incidence(np.tile(features, (60, 1)), times)
    assert_array_equal(many[-300:], together)
    assert forest.predict_incidence(features[:0], times).shape == (0, 2, 4)
    assert forest.predict_incidence(features, []).shape == (300, 2, 0)


def test_out_of_bag_risks_never_depend_on_the_patients_own_outcomes():
    features, time, event = noisy_cohort(400, decimals=1)
    patient = np.random.default_rng(1).integers(60, size=400) * 7
    own = patient == patient[0]

    def out_of_bag(event):
        rows = prepare(features, time, event, patient=patient)
        return predict_out_of_bag(grow(rows, trees=20, leaf=10, fraction=0.6), rows, [0.3, 1.0])

    before, after = out_of_bag(event), out_of_bag(np.where(own & (event > 0), 3 - event, event))
    assert np.isfinite(before).all()
    assert_array_equal(before[own], after[own])
    assert not np.array_equal(before[~own], after[~own])


def test_a_tree_takes_whole_patients_and_the_same_ones_under_any_settings():
    features, time, event = noisy_cohort(400, decimals=1)
    patient = np.random.default_rng(1).integers(50, size=400)
    rows = prepare(features, time, event, patient=patient)
    stump = grow(rows, fraction=0.6, leaf=len(time))
    risks = predict_out_of_bag(stump, rows, [1.0])
    seen = np.isnan(risks[:, 0, 0])
    assert len(set(patient[seen])) == 30
    assert set(patient[seen]).isdisjoint(patient[~seen])
    assert_allclose(risks[~seen][0], textbook_incidence(time[seen], event[seen], [1.0], 2))

    deep = grow(rows, fraction=0.6, leaf=5, tried=1, split_rule="gray")
    risks = predict_out_of_bag(deep, rows, [1.0], jobs=2)
    assert_array_equal(np.isnan(risks[:, 0, 0]), seen)
    assert_array_equal(risks[~seen], deep.predict_incidence(features[~seen], [1.0]))


def test_out_of_bag_refuses_other_rows():
    forest = grow_forest(
        prepare(*noisy_cohort(99)), n_estimators=2, max_features=1, min_samples_leaf=9, seed=0
    )
    with pytest.raises(ValueError, match="rows on which"):
        predict_out_of_bag(forest, prepare(*noisy_cohort(99, seed=1)), [0.5])
