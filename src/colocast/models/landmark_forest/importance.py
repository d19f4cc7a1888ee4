"""Which predictors a forest leans on: minimal depth, and permutation importance out of bag."""

from collections.abc import Callable, Iterator

import numpy as np

from colocast.core.resampling import derive_seed
from colocast.core.results import Row
from colocast.features.stacking import stack_landmarks
from colocast.models.landmark import Training
from colocast.numerics.arrays import Floats
from colocast.numerics.forest import Forest


def minimal_depths(forest: Forest) -> Floats:
    """For each feature, the mean over trees of the depth at which it first splits.

    A tree that never uses a feature gives it the depth of its deepest leaf.
    """
    tree = np.repeat(np.arange(forest.n_trees), np.diff(forest.tree_start))
    first = np.full((forest.n_trees, len(forest.n_levels)), np.inf)
    deepest, nodes, depth = np.zeros(forest.n_trees), forest.tree_start[:-1], 0
    while len(nodes):
        deepest[tree[nodes]] = depth
        nodes = nodes[forest.left_child[nodes] > 0]
        np.minimum.at(first, (tree[nodes], forest.feature[nodes]), depth)
        left = forest.tree_start[tree[nodes]] + forest.left_child[nodes]
        nodes, depth = np.concatenate([left, left + 1]), depth + 1
    return np.asarray(np.minimum(first, deepest[:, None]).mean(axis=0))


def permutation_importance(
    training: Training, squared_errors: Callable[[Floats], Floats], seed: int
) -> Iterator[Row]:
    """The rise in each cause's out-of-bag Brier score when a variable is given to other patients.

    `squared_errors` takes the stack's values, and gives weighted errors of shape (rows, causes).
    A variable moves as a whole, with all its columns and all of a patient's rows.
    """
    cohort, stack, recipe = training.cohort, training.stack, training.inputs.recipe
    baseline = squared_errors(stack.values)
    variables = dict.fromkeys([*recipe.predictors, *recipe.measured])
    for number, name in enumerate(variables):
        donors = np.random.default_rng(derive_seed(seed, number)).permutation(len(cohort))
        shuffled = cohort.with_variable(name, cohort[donors])
        values = stack_landmarks(shuffled, training.outcome, training.task, training.inputs).values
        rises = squared_errors(values) - baseline
        for cause, rise in zip(training.outcome.causes, rises.T, strict=True):
            yield {"event": cause, "predictor": name, "estimate": float(rise.mean())}
