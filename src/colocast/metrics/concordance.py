"""Concordance: of two patients, does the one who has the event first have the higher risk?

Only events up to the labels' horizon start a pair, and the horizon may be infinite. Any score that
rises with risk will do. With `folds`, only patients in the same fold are compared. The errors are
the infinitesimal jackknife's, with the censoring weights held fixed.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from colocast.errors import InputError
from colocast.metrics.estimate import PROPORTION, Estimate
from colocast.metrics.inputs import check_labels, pairs_rows
from colocast.metrics.pairs import PairSums
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.censoring import CensoringCurve, Labels
from colocast.numerics.checks import as_numbers, rows_by_group
from colocast.numerics.steps import ratio_or_zero


@dataclass(frozen=True, eq=False)
class _Pairing:
    """Each case is paired with the partners at later positions; weight 0 leaves a patient out."""

    case: Floats
    partner: Floats
    position: Ints


@pairs_rows
def harrell_c(labels: Labels, risk: ArrayLike, folds: ArrayLike | None = None) -> Estimate:
    """Harrell's C, with no weights. A competing event counts as censoring."""
    _, _, position = _timeline(labels)
    return _concordance(labels, risk, folds, [_unweighted(labels, position)])


@pairs_rows
def uno_c(labels: Labels, risk: ArrayLike, folds: ArrayLike | None = None) -> Estimate:
    """Uno's C: Harrell's pairs, weighted by the chance that both were still under observation."""
    time, _, position = _timeline(labels)
    pairings = _weighted(labels, time, position, CensoringCurve.before)
    return _concordance(labels, risk, folds, pairings)


@pairs_rows
def wolbers_c(
    labels: Labels, risk: ArrayLike, folds: ArrayLike | None = None, *, weighted: bool = True
) -> Estimate:
    """Wolbers' C: a patient who had a competing event is also compared with every later case."""
    time, event, position = _timeline(labels)
    weight = labels.weight if weighted else np.ones(len(labels))
    competing = (event > 0) & (event != labels.cause)
    # A competing event on a case's own day counts as the earlier of the two.
    position = position - 2 * competing
    earlier = _Pairing(weight * labels.is_case, weight * competing, -position)
    later = (
        _weighted(labels, time, position, CensoringCurve.at)
        if weighted
        else [_unweighted(labels, position)]
    )
    return _concordance(labels, risk, folds, chain([earlier], later))


def _timeline(labels: Labels) -> tuple[Floats, Ints, Ints]:
    """Times, events, and positions in time that put a day's cases before its other patients.

    Cases of the same day share a position, so they are not compared with each other.
    """
    check_labels(labels, followed_to_horizon=False)
    if labels.time is None or labels.event is None:
        raise InputError("Concordance needs times, but these labels are yes/no. Use auc.")
    day = np.unique(labels.time, return_inverse=True)[1]
    # Three places a day leave one free before the cases.
    return labels.time, labels.event, 3 * day + ~labels.is_case


def _unweighted(labels: Labels, position: Ints) -> _Pairing:
    return _Pairing(labels.is_case.astype(np.float64), np.ones(len(labels)), position)


def _weighted(
    labels: Labels, time: Floats, position: Ints, read: Callable[[CensoringCurve, Floats], Floats]
) -> Iterator[_Pairing]:
    """A pairing for each group of partners, whose curve is read at the time of the case's event."""
    cases = labels.is_case
    for group in labels.groups:
        case, partner = np.zeros(len(labels)), np.zeros(len(labels))
        case[cases] = ratio_or_zero(labels.weight[cases], read(group.curve, time[cases]))
        partner[group.rows] = 1
        yield _Pairing(case, partner, position)


def _concordance(
    labels: Labels, risk: ArrayLike, folds: ArrayLike | None, pairings: Iterable[_Pairing]
) -> Estimate:
    risk = as_numbers(risk, "risk", len(labels))
    rows_of_folds = rows_by_group(folds, "folds", len(labels))
    pairs = PairSums.empty(len(labels))
    for pairing in pairings:
        for rows in rows_of_folds:
            pairs.add_later_pairs(rows, risk, pairing.case, pairing.partner, pairing.position)
    share = pairs.share()
    if share is None:
        return Estimate.undefined(len(labels), PROPORTION)
    return Estimate.from_influence(*share, PROPORTION, ddof=0)
