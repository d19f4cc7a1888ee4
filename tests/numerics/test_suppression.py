import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import linprog

from colocast.data.groupings import Grouping
from colocast.data.small_groups import merge_small_groups
from colocast.numerics.suppression import find_suppressed_cells, find_suppressed_counts, is_small


@pytest.mark.parametrize(
    ("counts", "unlisted_count", "expected"),
    [
        ([5, 0, 40], 0, []),
        ([1, 0, 40, 9], 0, [0, 3]),
        ([2, 3, 40], 0, [0, 1]),
        ([2, 2, 40], 0, [0, 1, 2]),
        ([30, 40], 2, [0]),
        ([1, 40], 12, [0]),
    ],
)
def test_small_counts_get_the_smallest_complement(counts, unlisted_count, expected):
    assert_array_equal(np.flatnonzero(find_suppressed_counts(counts, unlisted_count)), expected)


def test_small_cell_costs_three_other_cells():
    counts = np.array([[90, 60, 20], [40, 30, 2], [50, 35, 9]])
    assert_array_equal(find_suppressed_cells(counts), [[0, 0, 0], [0, 1, 1], [0, 1, 1]])
    assert not find_suppressed_cells(np.array([[90, 0], [5, 30]])).any()


def test_zeros_of_a_small_row_are_suppressed():
    counts = np.array([[90, 60, 20], [0, 1, 0], [50, 35, 9]])
    assert_array_equal(find_suppressed_cells(counts).all(axis=1), [False, True, True])


def test_margins_determine_no_suppressed_cell():
    rng = np.random.default_rng(0)
    margins = np.vstack([np.kron(np.eye(4), np.ones(3)), np.kron(np.ones(4), np.eye(3))])
    for _ in range(25):
        counts = rng.poisson(np.outer([60, 25, 8, 1], [1, 0.6, 0.2]))
        suppressed = find_suppressed_cells(counts)
        assert suppressed[is_small(counts)].all()
        assert not is_small((counts * suppressed).sum(axis=0)).any()
        constraints = {"A_eq": margins[:, suppressed.ravel()]}
        constraints["b_eq"] = constraints["A_eq"] @ counts[suppressed]
        for objective in np.eye(suppressed.sum()):
            minimum, maximum = (
                sign * linprog(sign * objective, **constraints).fun for sign in (1, -1)
            )
            assert maximum - minimum > 0.99


def test_small_groups_and_few_missing_values_are_merged():
    grouping = Grouping(np.repeat([0, 1, 2, -1], [40, 1, 9, 2]), ("a", "b", "c"))
    members = merge_small_groups(grouping).members()
    assert {label: mask.sum() for label, mask in members.items()} == {
        "a": 40,
        "b or c or missing": 12,
    }
    grouping = Grouping(np.repeat([0, 1, -1], [40, 5, 5]), ("a", "b"))
    assert merge_small_groups(grouping) is grouping
