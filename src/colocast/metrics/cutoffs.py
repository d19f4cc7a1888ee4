"""What follows from calling a patient positive when their risk is strictly above a cut-off."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from colocast.errors import InputError
from colocast.metrics.estimate import Estimate
from colocast.metrics.inputs import as_risk_levels, check_labels, pairs_rows
from colocast.metrics.means import share_among
from colocast.numerics.arrays import Floats
from colocast.numerics.censoring import Labels
from colocast.numerics.checks import as_numbers, as_probabilities, check_choice
from colocast.numerics.steps import sum_from

# Cut-offs that are equally good can differ by the rounding of their summed weights.
EQUALLY_GOOD = 1e-12


@dataclass(frozen=True, eq=False)
class RocCurve:
    """Thresholds rise from -inf to inf, and lie midway between neighbouring risks."""

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats


@dataclass(frozen=True, eq=False)
class Classification:
    """Shares with Wilson's limits. One that is taken among no patients is NaN."""

    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    accuracy: Estimate


@dataclass(frozen=True, eq=False)
class NetBenefit:
    """Net true positives per patient at each threshold. Treating nobody scores 0."""

    thresholds: Floats
    model: Floats
    treat_all: Floats


@pairs_rows
def roc_curve(labels: Labels, risk: ArrayLike) -> RocCurve:
    """The curve whose area is `auc`. Sensitivity is NaN with no cases, specificity no controls."""
    check_labels(labels)
    levels, cases, controls = _positives(labels, as_numbers(risk, "risk", len(labels)))
    middle = levels[:-1] / 2 + levels[1:] / 2
    # Between adjacent floating-point numbers the middle can round up to the higher one.
    middle = np.where(middle < levels[1:], middle, levels[:-1])
    thresholds = np.concatenate([[-np.inf], middle, [np.inf]])[: len(cases)]
    return RocCurve(
        thresholds, cases / (cases[0] or np.nan), 1 - controls / (controls[0] or np.nan)
    )


@pairs_rows
def best_cutoff(
    labels: Labels, risk: ArrayLike, rule: Literal["youden", "closest_topleft"] = "youden"
) -> float:
    """The threshold with the most sensitivity plus specificity, or nearest to both being 1.

    Of equally good ones, the lowest. NaN with no cases, no controls, or only one risk.
    """
    check_choice(rule, "rule", ("youden", "closest_topleft"))
    curve = roc_curve(labels, risk)
    missed, false_alarms = 1 - curve.sensitivity[1:-1], 1 - curve.specificity[1:-1]
    loss = missed + false_alarms if rule == "youden" else missed**2 + false_alarms**2
    if np.isnan(loss).all():
        return np.nan
    return float(curve.thresholds[1:-1][loss <= loss.min() + EQUALLY_GOOD][0])


@pairs_rows
def classification(labels: Labels, risk: ArrayLike, cutoff: float) -> Classification:
    """How well `risk > cutoff` tells cases from controls; all NaN if `cutoff` is NaN.

    The errors take the cut-off as fixed. One that was chosen on these patients flatters them.
    """
    check_labels(labels)
    risk = as_numbers(risk, "risk", len(labels))
    if not isinstance(cutoff, Real):
        raise InputError(f"cutoff is {cutoff!r}. Give one number, on the scale of the risks.")
    if 1 < float(cutoff) < np.inf and risk.max() <= 1:
        raise InputError(f"cutoff is {cutoff}, but no risk is above 1. Do not give a percentage.")
    positive, is_case = risk > float(cutoff), labels.is_case
    everyone = np.full(len(labels), not np.isnan(float(cutoff)))
    groups = is_case, ~is_case, positive, ~positive, everyone
    return Classification(
        *(share_among(labels, positive == is_case, group & everyone) for group in groups)
    )


@pairs_rows
def net_benefit(labels: Labels, risk: ArrayLike, thresholds: ArrayLike) -> NetBenefit:
    """Decision curves: true positives, less false positives at the odds of the threshold.

    A treated patient who has a competing event is a false positive. NaN at a threshold of 1.
    """
    check_labels(labels)
    thresholds = as_risk_levels(thresholds, "thresholds")
    levels, cases, controls = _positives(labels, as_probabilities(risk, "risk", len(labels)))
    odds = thresholds / np.where(thresholds < 1, 1 - thresholds, np.nan)
    first = np.searchsorted(levels, thresholds, side="right")
    return NetBenefit(
        thresholds, cases[first] - odds * controls[first], cases[0] - odds * controls[0]
    )


def _positives(labels: Labels, risk: Floats) -> tuple[Floats, Floats, Floats]:
    """The distinct risks, and the share of cases and of controls from each up, ending with 0."""
    known = labels.weight > 0
    levels, rank = np.unique(risk[known], return_inverse=True)
    weight, is_case = labels.weight[known] / len(labels), labels.is_case[known]
    cases, controls = (
        sum_from(np.bincount(rank, weight * kind, len(levels) + 1).astype(np.float64))
        for kind in (is_case, ~is_case)
    )
    return levels, cases, controls
