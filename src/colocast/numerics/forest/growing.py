"""Growing a forest on samples of patients, and predicting for those that a tree left out."""

import threading
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.numerics.checks import as_count, as_floats, check_choice
from colocast.numerics.forest.binning import MAX_LEVELS
from colocast.numerics.forest.fitted import Forest
from colocast.numerics.forest.lanes import N_LANES
from colocast.numerics.forest.layout import BLOCK, Rules, make_scratch
from colocast.numerics.forest.leaves import leaf_jumps
from colocast.numerics.forest.rows import ForestRows
from colocast.numerics.forest.splitting import grow_tree
from colocast.numerics.threads import map_on_threads


class _Tree(NamedTuple):
    feature: NDArray[np.uint32]
    left_child: NDArray[np.uint32]
    right_bins: NDArray[np.uint64]
    n_jumps: NDArray[np.int64]
    jump_step: NDArray[np.uint16]
    jump_cause: NDArray[np.uint8]
    jump_size: Floats


def grow_forest(
    rows: ForestRows,
    *,
    n_estimators: int,
    max_features: int,
    min_samples_leaf: int,
    seed: int,
    split_rule: str = "logrank",
    cause_weights: ArrayLike | None = None,
    always_try: Sequence[int] = (),
    max_cuts: int | None = None,
    min_patients_leaf: int = 5,
    sample_fraction: float = 0.632,
    max_depth: int | None = None,
    jobs: int = 1,
) -> Forest:
    """Grow a competing-risks forest.

    Parameters
    ----------
    max_features : int
        Features drawn at each split from those that vary and are not in `always_try`; all of
        them, if there are fewer.
    min_samples_leaf, min_patients_leaf : int
        The fewest rows, and the fewest distinct patients, in a leaf.
    seed : int
        A tree's sample depends only on this, the tree's number and the patients.
    split_rule : "logrank" or "gray"
        Compare cause-specific hazards, or cumulative incidences.
    cause_weights : array, shape (causes,), optional
        The weight of each cause's statistic in the score of a split; equal by default.
    always_try : sequence of int
        Features offered at every split, besides those drawn.
    max_cuts : int, optional
        Try only this many random cut points of a drawn number. Given all its cuts, a noisy
        measurement beats a useful yes/no predictor by luck.
    sample_fraction : float
        The share of patients that each tree draws, without replacement and with all their rows.
    """
    n_estimators = as_count(n_estimators, "n_estimators")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    min_patients_leaf = as_count(min_patients_leaf, "min_patients_leaf")
    patients_per_tree = _sample_size(rows.n_patients, sample_fraction, min_patients_leaf)
    features, n_fixed = _candidate_features(rows, always_try)
    staying, leaving = _competing_weights(rows, split_rule)
    rules = Rules(
        features=features,
        n_fixed=n_fixed,
        n_tried=min(n_fixed + as_count(max_features, "max_features"), len(features)),
        most_cuts=MAX_LEVELS if max_cuts is None else as_count(max_cuts, "max_cuts"),
        min_rows=as_count(min_samples_leaf, "min_samples_leaf"),
        min_patients=min_patients_leaf,
        max_depth=len(rows.source_row) if max_depth is None else as_count(max_depth, "max_depth"),
        cause_weights=_weights_in_blocks(cause_weights, rows.n_causes),
        staying=staying,
        leaving=leaving,
    )

    samples, own = rows.samples(int(seed), n_estimators, patients_per_tree), threading.local()

    def grow(tree: int) -> _Tree:
        if not hasattr(own, "scratch"):
            own.scratch = make_scratch(rows.binned, rules)
        binned, exits, members = rows.of_tree(samples.seen_by(tree), patients_per_tree)
        feature, left_child, right_bins, node_size, leaf_of_row = grow_tree(
            binned, rules, own.scratch, members, samples.random_states[tree]
        )
        jumps = leaf_jumps(exits, leaf_of_row, node_size, rows.n_causes)
        return _Tree(feature, left_child, right_bins, *jumps)

    trees = map_on_threads(grow, range(n_estimators), jobs)
    joined = _Tree(*map(np.concatenate, zip(*trees, strict=True)))
    return Forest(
        n_causes=rows.n_causes,
        horizon=rows.horizon,
        cuts=rows.cuts,
        n_levels=rows.n_levels,
        grid=rows.grid,
        tree_start=_offsets([len(tree.feature) for tree in trees]),
        feature=joined.feature,
        left_child=joined.left_child,
        right_bins=joined.right_bins,
        jump_start=_offsets(joined.n_jumps),
        jump_step=joined.jump_step,
        jump_cause=joined.jump_cause,
        jump_size=joined.jump_size,
        seed=int(seed),
        n_patients=rows.n_patients,
        patients_per_tree=patients_per_tree,
    )


def predict_out_of_bag(forest: Forest, rows: ForestRows, times: ArrayLike, jobs: int = 1) -> Floats:
    """Incidence of the training rows, each from the trees that never saw its patient.

    The shape is (rows, causes, times), with rows in the order given to `prepare_rows`. A row
    whose patient was in every tree gets NaN.
    """
    if not (
        forest.n_patients == rows.n_patients
        and np.array_equal(forest.cuts, rows.cuts)
        and np.array_equal(forest.n_levels, rows.n_levels)
        and np.array_equal(forest.grid, rows.grid)
    ):
        raise ValueError("Out-of-bag predictions need the rows on which the forest was grown.")
    samples = rows.samples(forest.seed, forest.n_trees, forest.patients_per_tree)
    left_out = ~samples.seen_by(slice(None))
    by_patient = forest.average_leaves(
        rows.binned.bins, times, jobs, lambda batch: left_out.take(rows.binned.patient[batch], 1)
    )
    incidence = np.empty_like(by_patient)
    incidence[rows.source_row] = by_patient
    return incidence


def _sample_size(n_patients: int, fraction: object, min_patients: int) -> int:
    if not (isinstance(fraction, Real) and 0 < float(fraction) <= 1):
        raise InputError(f"sample_fraction is {fraction!r}. Give a number above 0, up to 1.")
    if n_patients < min_patients:
        raise InputError(
            f"A leaf must pool {min_patients} patients, so that it discloses none, "
            f"but there are only {n_patients}. Fit on more patients."
        )
    return max(round(float(fraction) * n_patients), min_patients)


def _candidate_features(
    rows: ForestRows, always_try: Sequence[int]
) -> tuple[NDArray[np.uint32], int]:
    """The features always tried, followed by the others that vary, and the number of the former."""
    fixed = np.unique(np.asarray(always_try, np.int64))
    if ((fixed < 0) | (fixed >= len(rows.n_levels))).any():
        raise ValueError(f"always_try must hold features from 0 to {len(rows.n_levels) - 1}.")
    drawn = np.setdiff1d(rows.varying_features, fixed)
    return np.concatenate([fixed, drawn]).astype(np.uint32), len(fixed)


def _competing_weights(rows: ForestRows, split_rule: str) -> tuple[Floats, Floats]:
    check_choice(split_rule, "split_rule", ("logrank", "gray"))
    if split_rule == "gray":
        return rows.uncensored, 1 / rows.uncensored
    return np.zeros_like(rows.uncensored), np.zeros_like(rows.uncensored)


def _weights_in_blocks(cause_weights: ArrayLike | None, n_causes: int) -> Floats:
    weights = (
        np.ones(n_causes) if cause_weights is None else as_floats(cause_weights, "cause_weights")
    )
    if weights.shape != (n_causes,) or not (weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise InputError(f"cause_weights must be {n_causes} numbers, none negative and not all 0.")
    blocks = np.zeros((-(-n_causes // BLOCK), N_LANES))
    blocks[divmod(np.arange(n_causes), BLOCK)] = weights / weights.max()
    return blocks


def _offsets(counts: Sequence[int] | NDArray[Any]) -> NDArray[np.int64]:
    return np.append(0, np.cumsum(counts)).astype(np.int64)
