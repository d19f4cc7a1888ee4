"""The area under the ROC curve, for a yes/no outcome or at a horizon."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from colocast.metrics.estimate import PROPORTION, Estimate
from colocast.metrics.inputs import check_labels, check_yes_no, pairs_rows
from colocast.metrics.pairs import PairSums
from colocast.numerics.censoring import Labels
from colocast.numerics.checks import as_numbers, rows_by_group

CHANCE = 0.5
CLEARLY_INVERTED = 0.4


@pairs_rows
def auc(
    labels: Labels,
    risk: ArrayLike,
    folds: ArrayLike | None = None,
    *,
    known_weights: bool = False,
    warn: bool = True,
) -> Estimate:
    """The chance that a case has a higher risk than a control; NaN if there is no such pair.

    Any score that rises with risk will do. With `folds`, only patients in the same fold are
    compared, since their risks came from the same model.
    """
    check_labels(labels)
    risk = as_numbers(risk, "risk", len(labels))
    case, control = labels.weight * labels.is_case, labels.weight * ~labels.is_case
    pairs = PairSums.empty(len(labels))
    for rows in rows_by_group(folds, "folds", len(labels)):
        pairs.add_all_pairs(rows, risk, case, control)
    share = pairs.share()
    if share is None:
        return Estimate.undefined(len(labels), PROPORTION)
    value, terms = share
    influence = labels.influence(terms, known_weights=known_weights)
    estimate = Estimate.from_influence(value, influence, PROPORTION)
    if warn and estimate.upper < CHANCE and value < CLEARLY_INVERTED:
        warnings.warn(
            f"The AUC is {value:.2f}, clearly under 0.5: patients with the event were given lower "
            "risks. If these are survival probabilities, pass 1 - survival.",
            UserWarning,
            stacklevel=3,
        )
    return estimate


@pairs_rows
def delong(labels: Labels, risk: ArrayLike, other_risk: ArrayLike | None = None) -> Estimate:
    """The AUC of a yes/no outcome, with DeLong's error; NaN under two cases or two controls.

    With `other_risk`, the AUC of `risk` minus the other's. Its `p` is DeLong's paired test.
    """
    check_yes_no(labels, "DeLong's variance", "auc, and subtract two of them to compare models")
    if other_risk is not None:
        other_risk = as_numbers(other_risk, "other_risk", len(labels))
        return delong(labels, risk) - delong(labels, other_risk)
    area, n = auc(labels, risk, warn=False), len(labels)
    n_alike = np.where(labels.is_case, labels.n_cases, n - labels.n_cases)
    if n_alike.min() < 2:
        return Estimate(area.value, np.nan, np.full(n, np.nan), PROPORTION)
    # DeLong takes a degree of freedom from the cases and one from the controls, not one from all.
    correction = np.sqrt(n_alike / (n_alike - 1) * (n - 1) / n)
    return Estimate.from_influence(area.value, area.influence * correction, PROPORTION)
