"""The small trees and their screen, against scikit-learn, SciPy and sums by hand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import mannwhitneyu
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from colocast.numerics.forest.binning import MAX_CUTS
from colocast.numerics.small_trees import Grower, Trees, keep_features, kernels, rank_tests


def simulated(patients=120, features=6, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(patients, features))
    return values, values[:, 0] + rng.normal(size=patients) > 0.6


def bootstrap_counts(grower, seed):
    """Those of the first tree of the first forest."""
    state = np.uint64(seed)
    for _ in range(3):
        state = np.uint64(kernels._mix(state))
    tallies, members = np.zeros((2, len(grower.outcome)), np.int64)
    kernels._draw(grower.rows, grower.outcome, np.array([state]), tallies, members)
    return tallies & kernels.MOST_ROWS


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_is_scikit_learns_on_the_same_bootstrap_sample(seed):
    # One feature leaves nothing to chance, and 60 values need no binning.
    values, outcome = simulated(60, 1, seed)
    grower = Grower.of(values, outcome)
    counts = bootstrap_counts(grower, seed)
    peer = DecisionTreeClassifier(max_leaf_nodes=4, min_samples_leaf=5)
    expected = peer.fit(values, outcome, counts).predict_proba(values)[:, 1]
    assert counts.sum() == 60
    assert_allclose(grower.grow(3, 1, seed).predict(values)[counts > 0], expected[counts > 0])


def test_a_forest_averages_its_leaves():
    # Tree 1 splits at x = 0, then its right side at y = 1. Tree 2 never splits.
    trees = Trees(
        node=np.array([[0, 2], [-1, -1]]),
        feature=np.array([[0, 1], [0, 0]]),
        cut=np.array([[0.0, 1.0], [0.0, 0.0]]),
        share=np.array([[0.3, 0.1, 0.5, 0.4, 0.8], [0.2, 0, 0, 0, 0]]),
        patients=np.full((2, 5), 5),
    )
    assert_allclose(trees.predict(np.array([[0, 9], [1, 1], [1, 2]])), [0.15, 0.3, 0.5])


@pytest.mark.parametrize("patients", [120, 600])
def test_the_search_scores_the_forests_that_would_be_grown_alone(patients):
    values, outcome = simulated(patients)
    grower = Grower.of(values, outcome)
    areas = grower.apparent_areas([1, 4], [2, 5], 2, seed=3)
    for (row, column, forest), area in np.ndenumerate(areas):
        alone = grower.grow((1, 4)[row], (2, 5)[column], 3, forest)
        assert area == pytest.approx(roc_auc_score(outcome, alone.predict(values)))


def test_leaves_hold_five_distinct_patients_and_cuts_are_nobodys_value():
    values, outcome = simulated(40)
    copied = replace(Grower.of(values, outcome), rows=np.repeat(np.arange(40), 6))
    trees = copied.grow(20, 30, 0)
    assert trees.patients[trees.patients > 0].min() == 5
    assert trees.patients.max() <= 40
    assert not np.isin(trees.cut[trees.node >= 0], values).any()
    tiny = Grower.of(values[:6], outcome[:6]).grow(2, 200, 0)
    assert tiny.patients[:, 0].min() == 5


@pytest.mark.parametrize(
    ("field", "value"),
    [("node", 7), ("node", -2), ("feature", -1), ("feature", 6), ("cut", np.nan), ("share", 2)],
)
def test_damaged_trees_are_refused(field, value):
    values, outcome = simulated()
    trees = Grower.of(values, outcome).grow(3, 2, 0)
    damaged = getattr(trees, field).copy()
    damaged[0, 0] = value
    with pytest.raises(ValueError, match=r"forest|trees"):
        replace(trees, **{field: damaged}).predict(values)


def test_the_screen_is_mann_whitneys_test_with_ties_and_gaps():
    values, outcome = simulated()
    values = values.round()
    values[::4, 1], values[:, 5] = np.nan, 1
    expected = mannwhitneyu(
        values[outcome, :5], values[~outcome, :5], False, method="asymptotic", nan_policy="omit"
    )
    assert_allclose(rank_tests(values, outcome), [*expected.pvalue, np.nan])


def test_the_smallest_p_is_kept_when_nothing_passes():
    p = np.array([0.4, np.nan, 0.04, 0.2])
    assert_array_equal(keep_features(p, 0.3), [2, 3])
    assert_array_equal(keep_features(p, 0.01), [2])
    assert_array_equal(keep_features(p, None), [0, 1, 2, 3])


def test_the_histogram_has_room_for_every_bin():
    # The kernels do not check bounds, and the bins are the competing-risks forest's.
    assert Grower.of(*simulated(patients=1000)).bins.max() == MAX_CUTS + 1 < kernels.N_BINS


def test_a_split_tries_7_of_42_features():
    outcome = np.arange(200) % 2 == 0
    values = np.random.default_rng(0).normal(size=(200, 42))
    values[:, 0] += 10 * outcome
    trees = Grower.of(values, outcome).grow(1, 20_000, 0)
    assert np.mean(trees.feature[:, 0] == 0) == pytest.approx(7 / 42, abs=0.008)
