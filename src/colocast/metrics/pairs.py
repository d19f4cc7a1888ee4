"""Sums over pairs of patients, found in O(n log n) time without listing the pairs.

A pair has a case, who should have the higher risk, and a partner. Its weight is the case's weight
times the partner's, and it scores 1 if the case has the higher risk, or 1/2 if the risks are equal.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.jit import kernel

_ENTRIES_IN_A_STEP = 250_000


@dataclass(frozen=True, eq=False)
class PairSums:
    """For each patient, the weighted score and the weight of all the pairs that they are in."""

    score: Floats
    weight: Floats

    @classmethod
    def empty(cls, n_patients: int) -> Self:
        return cls(np.zeros(n_patients), np.zeros(n_patients))

    def add_all_pairs(self, rows: Ints, risk: Floats, case: Floats, partner: Floats) -> None:
        """Among `rows`, pair every case with every partner."""
        rank, case, partner = _ranks(risk[rows]), case[rows], partner[rows]
        partners_below = weight_below(rank, partner)
        cases_above = weight_below(rank.max() - rank, case)
        self.score[rows] += case * partners_below + partner * cases_above
        self.weight[rows] += case * partner.sum() + partner * case.sum()

    def add_later_pairs(
        self, rows: Ints, risk: Floats, case: Floats, partner: Floats, position: Ints
    ) -> None:
        """Among `rows`, pair every case with the partners at a strictly later `position`."""
        rows = rows[(case[rows] > 0) | (partner[rows] > 0)]
        if not len(rows):
            return
        rows = rows[np.argsort(position[rows])]
        rank = _ranks(risk[rows])
        for ordered, ordered_rank, own, other in (
            (rows[::-1], rank[::-1].copy(), case, partner),
            (rows, rank.max() - rank, partner, case),
        ):
            below, total = _sweep(position[ordered], ordered_rank, other[ordered])
            self.score[ordered] += own[ordered] * below
            self.weight[ordered] += own[ordered] * total

    def share(self) -> tuple[float, Floats] | None:
        """The weighted mean score and its influence values for fixed weights; None if no pairs."""
        # Every pair was counted for both of its patients.
        total = self.weight.sum() / 2
        if total == 0:
            return None
        value = min(float(self.score.sum() / 2 / total), 1.0)
        return value, len(self.weight) * (self.score - value * self.weight) / total


def _ranks(risk: Floats) -> Ints:
    return np.unique(risk, return_inverse=True)[1]


def weight_below(rank: Ints, weight: Floats) -> Floats:
    """For each patient, the weight at lower ranks and half of that at their own."""
    at_rank = np.bincount(rank, weight)
    below: Floats = (np.cumsum(at_rank) - at_rank / 2)[rank]
    return below


def _sweep(position: Ints, rank: Ints, weight: Floats) -> tuple[Floats, Floats]:
    """As `weight_below`, and the whole weight, but only of entries at positions already passed.

    Equal positions must be adjacent.
    """
    is_first = np.diff(position, prepend=position[0] - 1) != 0
    n_passed = np.maximum.accumulate(np.where(is_first, np.arange(len(rank)), 0))
    n_ranks = rank.max() + 1
    tree, at_rank, below = np.zeros(n_ranks + 1), np.zeros(n_ranks), np.zeros(len(rank))
    # In steps, since Ctrl-C is heard only between them.
    for start in range(0, len(rank), _ENTRIES_IN_A_STEP):
        stop = min(start + _ENTRIES_IN_A_STEP, len(rank))
        _sweep_step(start, stop, n_passed, rank, weight, tree, at_rank, below)
    return below, np.cumulative_sum(weight, include_initial=True)[n_passed]


@kernel
def _sweep_step(
    start: int,
    stop: int,
    n_passed: Ints,
    rank: Ints,
    weight: Floats,
    tree: Floats,
    at_rank: Floats,
    below: Floats,
) -> None:
    """Fill in part of `below`. `tree` is a Fenwick tree of the passed weight by rank."""
    for entry in range(start, stop):
        for passed in range(n_passed[max(entry - 1, 0)], n_passed[entry]):
            if weight[passed] > 0:
                at_rank[rank[passed]] += weight[passed]
                node = rank[passed] + 1
                while node < len(tree):
                    tree[node] += weight[passed]
                    node += node & -node
        node = rank[entry]
        lower = at_rank[node] / 2
        while node > 0:
            lower += tree[node]
            node -= node & -node
        below[entry] = lower
