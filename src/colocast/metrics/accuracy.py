"""Overall accuracy of predicted risks: the Brier score, and its gain over a reference."""

import numpy as np
from numpy.typing import ArrayLike

from colocast.metrics.calibration import observed_risk
from colocast.metrics.estimate import PROPORTION, Estimate
from colocast.metrics.inputs import check_labels, pairs_rows
from colocast.numerics.censoring import Labels
from colocast.numerics.checks import as_probabilities

IPA_RANGE = (-np.inf, 1.0)
# A reference with a smaller Brier score than this is perfect but for rounding.
NO_ERROR = 1e-20


@pairs_rows
def brier(labels: Labels, risk: ArrayLike, *, known_weights: bool = False) -> Estimate:
    """The mean squared gap between risk and outcome, weighted for censoring. Lower is better."""
    check_labels(labels)
    return _brier(labels, risk, "risk", known_weights)


@pairs_rows
def ipa(
    labels: Labels,
    risk: ArrayLike,
    reference: ArrayLike | None = None,
    *,
    known_weights: bool = False,
) -> Estimate:
    """The index of prediction accuracy: the share of the reference's Brier score that is removed.

    `reference` is one risk for all, or one for each patient; by default, the risk observed in
    these patients. The result is NaN if the reference makes no error.
    """
    model = brier(labels, risk, known_weights=known_weights)
    if reference is None:
        # This risk minimises the Brier score, so estimating it adds nothing to the influence.
        reference = observed_risk(labels, known_weights=True).value
    if np.ndim(reference) == 0:
        reference = np.full(len(labels), reference)
    null = _brier(labels, reference, "reference", known_weights)
    if null.value < NO_ERROR:
        return Estimate.undefined(len(labels), IPA_RANGE)
    ratio = model.value / null.value
    influence = (ratio * null.influence - model.influence) / null.value
    return Estimate.from_influence(1 - ratio, influence, IPA_RANGE)


def _brier(labels: Labels, risk: ArrayLike, name: str, known_weights: bool) -> Estimate:
    terms = labels.weight * (labels.is_case - as_probabilities(risk, name, len(labels))) ** 2
    influence = labels.influence(terms, known_weights=known_weights)
    return Estimate.from_influence(terms.mean(), influence, PROPORTION)
