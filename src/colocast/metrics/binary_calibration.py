"""The calibration statistics that papers report for a yes/no outcome."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, entr, log_expit, ndtr

from colocast.metrics.estimate import Estimate
from colocast.metrics.inputs import check_yes_no, pairs_rows
from colocast.metrics.recalibration import Recalibration, log_odds
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.censoring import Labels
from colocast.numerics.checks import as_probabilities
from colocast.numerics.lowess import lowess


@dataclass(frozen=True, eq=False)
class BinaryCalibration:
    """Whatever these patients cannot give is NaN.

    Attributes
    ----------
    intercept, slope, free_intercept : Estimate
        The intercept with the slope fixed at 1, then the slope and the intercept fitted together.
        Their errors are Wald's, which assume that the fitted line is right.
    e_max, e_90, e_avg
        The maximum, 90th percentile and mean of the gaps between the risks and a lowess curve.
    r2
        Nagelkerke's R-squared of the risks as given.
    discrimination_chisq, discrimination_p
        The likelihood ratio of the risks as given against the observed mean risk.
    unreliability_chisq, unreliability_p
        The likelihood-ratio test of intercept 0 and slope 1.
    discrimination, unreliability, quality
        Harrell's D and U, each a chi-squared less its degrees of freedom over n, and Q = D - U.
    spiegelhalter_z, spiegelhalter_p
        The test that the Brier score is what calibrated risks would give.
    """

    intercept: Estimate
    slope: Estimate
    free_intercept: Estimate
    e_max: float
    e_90: float
    e_avg: float
    r2: float
    discrimination_chisq: float
    discrimination_p: float
    unreliability_chisq: float
    unreliability_p: float
    discrimination: float
    unreliability: float
    quality: float
    spiegelhalter_z: float
    spiegelhalter_p: float


@pairs_rows
def binary_calibration(labels: Labels, risk: ArrayLike) -> BinaryCalibration:
    """Describe and test the calibration of risks of a yes/no outcome."""
    check_yes_no(labels, "binary_calibration", "calibration_intercept, calibration_slope and ici")
    risk = as_probabilities(risk, "risk", len(labels))
    n, score, share = len(labels), log_odds(risk), labels.is_case.mean()
    line = Recalibration.on(labels, score)
    slope = _with_wald_error(line, 1)
    gap = np.abs(risk - lowess(risk, labels.is_case.astype(np.float64)))

    as_given = float(log_expit(np.where(labels.is_case, score, -score)).sum())
    mean_only = -n * float(entr(share) + entr(1 - share)) or np.nan
    gained = 2 * (as_given - mean_only)
    lost = np.nan if np.isnan(slope.value) else max(2 * (line.fit.loglik - as_given), 0.0)
    discrimination, unreliability = (gained - 1) / n, (lost - 2) / n
    z = _spiegelhalter_z(labels.is_case, risk)
    return BinaryCalibration(
        intercept=_with_wald_error(Recalibration.of_level(labels, risk), 0),
        slope=slope,
        free_intercept=_with_wald_error(line, 0),
        e_max=float(gap.max()),
        e_90=float(np.quantile(gap, 0.9)),
        e_avg=float(gap.mean()),
        r2=float(np.expm1(-gained / n) / np.expm1(2 * mean_only / n)),
        discrimination_chisq=gained,
        discrimination_p=float(chdtrc(1, np.maximum(gained, 0))),
        unreliability_chisq=lost,
        unreliability_p=float(chdtrc(2, lost)),
        discrimination=discrimination,
        unreliability=unreliability,
        quality=discrimination - unreliability,
        spiegelhalter_z=z,
        spiegelhalter_p=float(2 * ndtr(-abs(z))),
    )


def _with_wald_error(model: Recalibration, term: int) -> Estimate:
    estimate = model.coefficient(term)
    if np.isnan(estimate.value):
        return estimate
    return replace(estimate, standard_error=float(np.sqrt(model.fit.covariance[term, term])))


def _spiegelhalter_z(is_case: Bools, risk: Floats) -> float:
    lever = 1 - 2 * risk
    variance = (lever**2 * risk * (1 - risk)).sum()
    return float(((is_case - risk) * lever).sum() / np.sqrt(variance)) if variance else np.nan
