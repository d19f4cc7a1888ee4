"""Random-effects pooling of one measure over centres."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, stdtrit

from colocast.errors import InputError
from colocast.metrics.estimate import PROPORTION, UNBOUNDED
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.checks import as_floats, check_choice, refuse_rows
from colocast.numerics.row_order import check_row_order
from colocast.numerics.steps import Z_95

SEARCH_POINTS, SEARCH_ROUNDS = 101, 6
# A smaller standard error is 0 but for rounding, and would take all the weight.
NO_ERROR = 1e-12


class _Scale(NamedTuple):
    bounds: tuple[float, float]
    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


SCALES = {
    "identity": _Scale(UNBOUNDED, np.positive, np.positive, np.ones_like),
    "logit": _Scale(PROPORTION, logit, expit, lambda value: 1 / (value * (1 - value))),
    "log": _Scale((0.0, np.inf), np.log, np.exp, np.reciprocal),
}


@dataclass(frozen=True, eq=False)
class PooledEstimate:
    """The average over centres, and how much they differ.

    Attributes
    ----------
    value, lower, upper
        The average and its 95% limits, on the measure's own scale.
    prediction_lower, prediction_upper
        The 95% range of the true value in a new centre. It needs three centres.
    tau2, i2
        The variance between centres on the pooling scale, and its share (0 to 1) of all variance.
    used : (centres,)
        False for a centre left out: its value or error is NaN, its error is 0, or its value is at
        an end of the scale.
    """

    value: float
    lower: float
    upper: float
    prediction_lower: float
    prediction_upper: float
    tau2: float
    i2: float
    used: Bools


def pool_estimates(
    values: ArrayLike,
    standard_errors: ArrayLike,
    scale: Literal["identity", "logit", "log"] = "identity",
) -> PooledEstimate:
    """Pool by restricted maximum likelihood, with Hartung and Knapp's limits.

    Give both on the measure's own scale. Pool an AUC on `logit`, and observed/expected on `log`.
    """
    check_choice(scale, "scale", SCALES)
    (least, most), forward, back, slope = SCALES[scale]
    check_row_order(values=values, standard_errors=standard_errors)
    values, errors = as_floats(values, "values"), as_floats(standard_errors, "standard_errors")
    if values.ndim != 1 or values.shape != errors.shape:
        raise InputError("values and standard_errors must each hold one number a centre.")
    refuse_rows(errors < 0, "standard_errors is negative", "Correct these centres.")
    refuse_rows(
        (values < least) | (values > most),
        f"values is outside the range of the {scale} scale",
        "Give the measure itself, untransformed.",
    )
    used = (values > least) & (values < most) & (errors > NO_ERROR) & np.isfinite(errors)
    results, tau2, i2 = _pool(forward(values[used]), (errors[used] * slope(values[used])) ** 2)
    # With two centres that disagree, a limit of a ratio can be infinite.
    with np.errstate(over="ignore"):
        value, lower, upper, prediction_lower, prediction_upper = back(results).tolist()
    return PooledEstimate(value, lower, upper, prediction_lower, prediction_upper, tau2, i2, used)


def _pool(effect: Floats, variance: Floats) -> tuple[Floats, float, float]:
    """The mean with its confidence and prediction limits, then tau-squared and I-squared."""
    n = len(effect)
    tau2 = i2 = mean = margin = spread = np.nan
    if n == 1:
        mean, margin = effect[0], Z_95 * np.sqrt(variance[0])
    elif n > 1:
        tau2 = _between_variance(effect, variance)
        weight = 1 / (variance + tau2)
        mean = np.average(effect, weights=weight)
        # Centres that agree by luck must not give narrower limits than their own errors allow.
        mean_variance = max(float(weight @ (effect - mean) ** 2) / (n - 1), 1.0) / weight.sum()
        margin = stdtrit(n - 1, 0.975) * np.sqrt(mean_variance)
        if n > 2:
            spread = stdtrit(n - 2, 0.975) * np.sqrt(tau2 + mean_variance)
        precision = 1 / variance
        pair_products = 2 * precision[1:] @ np.cumsum(precision)[:-1]
        i2 = float(tau2 / (tau2 + (n - 1) * precision.sum() / pair_products))
    return mean + np.array([0, -margin, margin, -spread, spread]), tau2, i2


def _between_variance(effect: Floats, variance: Floats) -> float:
    """Search ever finer grids: the likelihood can have two peaks, on which iterations cycle."""
    low, high = 0.0, float(np.ptp(effect))
    for _ in range(SEARCH_ROUNDS):
        tau = np.linspace(low, high, SEARCH_POINTS)
        weight = 1 / (variance + tau[:, None] ** 2)
        mean = (weight @ effect / weight.sum(axis=1))[:, None]
        deviance = (weight * (effect - mean) ** 2 - np.log(weight)).sum(axis=1)
        best = int(np.argmin(deviance + np.log(weight.sum(axis=1))))
        low, high = tau[max(best - 1, 0)], tau[min(best + 1, SEARCH_POINTS - 1)]
    return float(tau[best] ** 2)
