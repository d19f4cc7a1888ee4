"""Bagged trees of a few splits for a yes/no outcome, on plain arrays."""

from colocast.numerics.small_trees.kernels import FEWEST_IN_A_LEAF
from colocast.numerics.small_trees.screening import keep_features, rank_tests
from colocast.numerics.small_trees.trees import Grower, Trees

__all__ = ["FEWEST_IN_A_LEAF", "Grower", "Trees", "keep_features", "rank_tests"]
