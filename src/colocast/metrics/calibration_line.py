"""Calibration on the logit scale: are the risks too high or low, and too extreme or timid?"""

from numpy.typing import ArrayLike

from colocast.metrics.estimate import Estimate
from colocast.metrics.inputs import check_labels, pairs_rows
from colocast.metrics.recalibration import Recalibration, log_odds
from colocast.numerics.censoring import Labels
from colocast.numerics.checks import as_probabilities


@pairs_rows
def calibration_intercept(labels: Labels, risk: ArrayLike) -> Estimate:
    """What must be added to every log odds, with the slope fixed at 1. Above 0, risks are too low.

    NaN if there are no cases or no controls.
    """
    check_labels(labels)
    risk = as_probabilities(risk, "risk", len(labels))
    return Recalibration.of_level(labels, risk).coefficient(0)


@pairs_rows
def calibration_slope(labels: Labels, risk: ArrayLike) -> Estimate:
    """The slope of observed on predicted log odds. Under 1, the risks are too extreme.

    NaN if the risks are all equal, or separate the cases from the controls.
    """
    check_labels(labels)
    risk = as_probabilities(risk, "risk", len(labels))
    return Recalibration.on(labels, log_odds(risk)).coefficient(1)
