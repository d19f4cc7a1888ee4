"""Growing small trees, sending patients down them, and scoring many forests.

A tree always makes its best split next, and split `k` makes nodes `2k + 1` and `2k + 2`. So its
first `k` splits are the tree that a limit of `k` would have given, and one tree serves every limit.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.jit import kernel

Bins = NDArray[np.uint8]
State = NDArray[np.uint64]
# The fields of `Trees`: node, feature, cut, share and patients.
Arrays = tuple[Ints, Ints, Floats, Floats, Ints]

FEWEST_IN_A_LEAF = 5
# As many as `forest.binning` makes, counting bin 0 for missing values, which is empty here.
N_BINS = 64
# A tally packs draws, events and distinct patients into one integer: one addition, not three.
_BITS = 21
MOST_ROWS = _MASK = (1 << _BITS) - 1
_LEAST_GAIN = 1e-9


@kernel
def _mix(bits: Any) -> Any:
    """The output function of Steele, Lea and Flood's SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _below(state: State, limit: int) -> int:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(((_mix(state[0]) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)))


@kernel
def _unpack(tally: int) -> tuple[int, int, int]:
    return tally & _MASK, (tally >> _BITS) & _MASK, tally >> (2 * _BITS)


@kernel
def _best_cut(histogram: Ints, total: int, to_beat: float) -> tuple[float, int, int]:
    """The fall in Gini impurity, the last bin on the left (0 if none wins), and the left tally."""
    drawn, events, patients = _unpack(total)
    best, best_left, left = 0, 0, 0
    for at in range(1, N_BINS):
        left += histogram[at]
        n_left, events_left, patients_left = _unpack(left)
        if patients - patients_left < FEWEST_IN_A_LEAF:
            break
        excess = float(events_left * drawn - events * n_left)
        scale = float(n_left * (drawn - n_left)) * drawn
        if excess * excess > to_beat * scale and patients_left >= FEWEST_IN_A_LEAF:
            # Rounding must not let an equal split, or the same one over an empty bin, win.
            best, best_left, to_beat = at, left, excess * excess / scale + _LEAST_GAIN
    if best:
        # Cut in the middle of the gap between this node's patients.
        above = best + 1
        while histogram[above] == 0:
            above += 1
        best = (best + above - 1) // 2
    return to_beat, best, best_left


@kernel
def _best_split(
    bins: Bins,
    members: Ints,
    tallies: Ints,
    total: int,
    features: Ints,
    n_tried: int,
    state: State,
    histogram: Ints,
) -> tuple[float, int, int, int]:
    """Among `n_tried` features drawn at random: the gain, feature, bin and left tally."""
    drawn, events, patients = _unpack(total)
    gain, feature, last_bin, left = _LEAST_GAIN, -1, 0, 0
    if events == 0 or events == drawn or patients < 2 * FEWEST_IN_A_LEAF:
        return 0.0, feature, last_bin, left
    for tried in range(n_tried):
        other = tried + _below(state, len(features) - tried)
        features[tried], features[other] = features[other], features[tried]
        column = bins[features[tried]]
        histogram[:] = 0
        for place in range(len(members)):
            patient = np.uint32(members[place])
            histogram[column[patient]] += tallies[patient]
        gain, at, own_left = _best_cut(histogram, total, gain)
        if at:
            feature, last_bin, left = features[tried], at, own_left
    return gain if feature >= 0 else 0.0, feature, last_bin, left


@kernel
def _draw(rows: Ints, outcome: Bools, state: State, tallies: Ints, members: Ints) -> None:
    """A bootstrap sample: each patient's tally, and a list of its distinct `members`."""
    tallies[:] = 0
    for _ in range(len(rows)):
        tallies[rows[_below(state, len(rows))]] += 1
    n_members = 0
    for patient in range(len(outcome)):
        copies = tallies[patient]
        members[n_members] = patient
        n_members += copies > 0
        tallies[patient] += ((copies * outcome[patient]) << _BITS) + ((copies > 0) << (2 * _BITS))


@kernel
def _partition(members: Ints, column: Bins, last_bin: int) -> None:
    n_left = 0
    for place in range(len(members)):
        patient = members[place]
        members[place], members[n_left] = members[n_left], patient
        n_left += column[patient] <= last_bin


@kernel
def grow(
    bins: Bins,
    cuts: Floats,
    outcome: Bools,
    rows: Ints,
    kept: Ints,
    seed: int,
    forest: int,
    n_trees: int,
    n_splits: int,
) -> Arrays:
    """`bins` has shape (features, patients). Samples are drawn from `rows`, a list of patients.

    A tree depends on `seed`, the number of its `forest` and its own number, and on no other tree.
    """
    n_nodes, n_tried = 2 * n_splits + 1, int(np.ceil(np.sqrt(len(kept))))
    node, feature = np.full((n_trees, n_splits), -1), np.zeros((n_trees, n_splits), np.int64)
    cut, share = np.zeros((n_trees, n_splits)), np.zeros((n_trees, n_nodes))
    patients = np.zeros((n_trees, n_nodes), np.int64)
    tallies, members = np.empty(len(outcome), np.int64), np.empty(len(outcome), np.int64)
    start, total = np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int64)
    gains, plans = np.zeros(n_nodes), np.zeros((n_nodes, 3), np.int64)
    state, histogram, features = np.zeros(1, np.uint64), np.zeros(N_BINS, np.int64), kept.copy()
    for tree in range(n_trees):
        state[0] = _mix(_mix(_mix(np.uint64(seed)) + np.uint64(forest)) + np.uint64(tree))
        features[:] = kept
        total[0] = 0
        while _unpack(total[0])[2] < FEWEST_IN_A_LEAF:  # the root may be a leaf too
            _draw(rows, outcome, state, tallies, members)
            total[0] = tallies.sum()
        for split in range(n_splits + 1):
            for new in range(max(2 * split - 1, 0), 2 * split + 1):
                drawn, events, size = _unpack(total[new])
                share[tree, new], patients[tree, new] = events / drawn, size
                if split < n_splits:
                    own = members[start[new] : start[new] + size]
                    gains[new], plans[new, 0], plans[new, 1], plans[new, 2] = _best_split(
                        bins, own, tallies, total[new], features, n_tried, state, histogram
                    )
            at = np.argmax(gains[: 2 * split + 1])
            if split == n_splits or gains[at] == 0:
                break
            chosen, last_bin, left = plans[at, 0], plans[at, 1], plans[at, 2]
            node[tree, split], feature[tree, split] = at, chosen
            cut[tree, split], gains[at] = cuts[chosen, last_bin - 1], 0
            _partition(members[start[at] : start[at] + patients[tree, at]], bins[chosen], last_bin)
            start[2 * split + 1], start[2 * split + 2] = start[at], start[at] + _unpack(left)[2]
            total[2 * split + 1], total[2 * split + 2] = left, total[at] - left
    return node, feature, cut, share, patients


@kernel
def staged_shares(values: Floats, arrays: Arrays, splits: Ints, trees: Ints) -> Floats:
    """Mean leaf shares, shape (splits, trees, patients), for each pair of two ascending limits.

    `values` has shape (features, patients).
    """
    node, feature, cut, share, _ = arrays
    n_patients = values.shape[1]
    means, sums = (
        np.empty((len(splits), len(trees), n_patients)),
        np.zeros((len(splits), n_patients)),
    )
    at, stage = np.empty(n_patients, np.int64), 0
    for tree in range(trees[-1]):
        at[:] = 0
        split, shares = 0, share[tree]
        for limit in range(len(splits)):
            while split < splits[limit] and node[tree, split] >= 0:
                parent, column = node[tree, split], values[feature[tree, split]]
                threshold = cut[tree, split]
                for patient in range(n_patients):
                    child = 2 * split + 1 + (column[patient] > threshold)
                    at[patient] += (at[patient] == parent) * (child - parent)
                split += 1
            for patient in range(n_patients):
                sums[limit, patient] += shares[np.uint32(at[patient])]
        while stage < len(trees) and trees[stage] == tree + 1:
            for limit in range(len(splits)):
                for patient in range(n_patients):
                    means[limit, stage, patient] = sums[limit, patient] / (tree + 1)
            stage += 1
    return means


@kernel
def _area(score: Floats, cases: Ints, controls: Ints) -> float:
    """The AUC. With few pairs, comparing them all is several times as quick as sorting."""
    others, twice_won = score[controls], np.int64(0)
    if len(cases) <= 128:
        for case in cases:
            own = score[case]
            for place in range(len(others)):
                twice_won += np.int64(own > others[place]) + np.int64(own >= others[place])
    else:
        others.sort()
        for case in cases:
            twice_won += np.searchsorted(others, score[case], "left")
            twice_won += np.searchsorted(others, score[case], "right")
    return float(twice_won) / (2 * len(cases) * len(controls))


@kernel
def apparent_areas(
    values: Floats,
    bins: Bins,
    cuts: Floats,
    outcome: Bools,
    rows: Ints,
    kept: Ints,
    seed: int,
    n_forests: int,
    splits: Ints,
    trees: Ints,
) -> Floats:
    """Each forest's AUC on the patients that it was grown on, shape (splits, trees, forests)."""
    cases, controls = rows[outcome[rows]], rows[~outcome[rows]]
    areas = np.empty((len(splits), len(trees), n_forests))
    for forest in range(n_forests):
        arrays = grow(bins, cuts, outcome, rows, kept, seed, forest, trees[-1], splits[-1])
        shares = staged_shares(values, arrays, splits, trees)
        for limit in range(len(splits)):
            for stage in range(len(trees)):
                areas[limit, stage, forest] = _area(shares[limit, stage], cases, controls)
    return areas
