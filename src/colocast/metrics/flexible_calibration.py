"""A smooth calibration curve, and its mean distance from the predicted risks."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from colocast.metrics.calibration import FEWEST_PATIENTS
from colocast.metrics.estimate import PROPORTION, Estimate
from colocast.metrics.inputs import as_risk_levels, check_labels, pairs_rows
from colocast.metrics.recalibration import Recalibration, log_odds, with_intercept
from colocast.numerics.arrays import Floats
from colocast.numerics.censoring import Labels
from colocast.numerics.checks import as_probabilities
from colocast.numerics.splines import harrell_knots, spline_basis
from colocast.numerics.steps import Z_95

# The cases, and controls, that each number of knots needs. Fewer get a line on the logit scale.
NEEDED_FOR_KNOTS = {5: 500, 4: 100, 3: 20}
GRID_POINTS = 50
HIDDEN_TAIL = 0.01
SIMULATED_CURVES, SIMULATED_POINTS, SEED = 400, 100, 0


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """The risk observed at each predicted risk, with pointwise 95% limits."""

    predicted: Floats
    observed: Floats
    lower: Floats
    upper: Floats


@pairs_rows
def calibration_curve(
    labels: Labels, risk: ArrayLike, grid: ArrayLike | None = None
) -> CalibrationCurve:
    """Regress the outcome on a restricted cubic spline of the log odds of `risk`.

    The curve stays within the 1st to 99th percentile of the risks, and the fifth patient from
    each end. It is NaN at points of `grid` beyond those, and everywhere if it cannot be fitted.
    """
    check_labels(labels)
    risk = as_probabilities(risk, "risk", len(labels))
    lowest, highest = compute_curve_range(risk)
    if grid is None:
        grid = np.unique(np.linspace(lowest, highest, GRID_POINTS)) if lowest <= highest else []
    predicted = as_risk_levels(grid, "grid")
    curves = np.full((3, len(predicted)), np.nan)
    if spline := _fit_spline(labels, risk):
        shown = (predicted >= lowest) & (predicted <= highest)
        matrix = spline.matrix_at(predicted[shown])
        centre = matrix @ spline.model.fit.coef
        margin = Z_95 * np.linalg.norm(matrix @ spline.covariance_root(), axis=1)
        curves[:, shown] = expit([centre, centre - margin, centre + margin])
    return CalibrationCurve(predicted, *curves)


@pairs_rows
def ici(labels: Labels, risk: ArrayLike) -> Estimate:
    """The integrated calibration index: the mean gap between the risks and the calibration curve.

    Noise alone opens a gap, so normal limits would convict a perfect model. But the index errs by
    no more than the mean gap between the fitted and the true curve, and the limits lie that gap's
    simulated 95th percentile to each side. They are conservative, and can reach 0.
    """
    check_labels(labels)
    risk = as_probabilities(risk, "risk", len(labels))
    spline = _fit_spline(labels, risk)
    if spline is None:
        return Estimate.undefined(len(labels), PROPORTION)
    observed = spline.model.fitted_risk
    gap = np.abs(observed - risk)
    value = float(gap.mean())
    gradient = (np.sign(observed - risk) * observed * (1 - observed)) @ spline.model.matrix
    influence = gap - value + spline.influence @ gradient / len(risk)
    margin = _simulated_gap(spline, risk)
    limits = max(value - margin, 0.0), min(value + margin, 1.0)
    return replace(Estimate.from_influence(value, influence, PROPORTION), limits=limits)


@dataclass(frozen=True, eq=False)
class _Spline:
    """A fitted curve. `influence`, shape (patients, terms), is that of its coefficients."""

    knots: Floats | None
    model: Recalibration
    influence: Floats

    def matrix_at(self, risk: Floats) -> Floats:
        return with_intercept(_terms(log_odds(risk), self.knots))

    def covariance_root(self) -> Floats:
        """R, for which `R @ R.T` is the coefficients' covariance."""
        variances, axes = np.linalg.eigh(self.influence.T @ self.influence)
        # A symmetric root does not depend on the signs of the axes, and so neither do the draws.
        root: Floats = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T / len(self.influence)
        return root


def _fit_spline(labels: Labels, risk: Floats) -> _Spline | None:
    """The most flexible curve that the events allow and that has a finite fit."""
    score = log_odds(risk)
    n_rarer = min(labels.n_cases, int(np.count_nonzero(labels.weight)) - labels.n_cases)
    allowed = [n_knots for n_knots, needed in NEEDED_FOR_KNOTS.items() if n_rarer >= needed]
    for n_knots in (*allowed, None):
        try:
            knots = harrell_knots(score, n_knots) if n_knots else None
        except ValueError:
            continue
        model = Recalibration.on(labels, _terms(score, knots))
        if model.fit.converged:
            influence = [model.influence(term) for term in range(len(model.fit.coef))]
            return _Spline(knots, model, np.column_stack(influence))
    return None


def _terms(score: Floats, knots: Floats | None) -> Floats:
    return score if knots is None else spline_basis(score, knots)


def compute_curve_range(risk: Floats) -> tuple[float, float]:
    """Return the lowest and highest risk at which the curve is given; NaN for few patients."""
    if len(risk) < 2 * FEWEST_PATIENTS:
        return np.nan, np.nan
    tail = max(HIDDEN_TAIL, (FEWEST_PATIENTS - 1) / (len(risk) - 1))
    lowest, highest = np.quantile(risk, [tail, 1 - tail])
    return float(lowest), float(highest)


def _simulated_gap(spline: _Spline, risk: Floats) -> float:
    """The 95th percentile of the mean gap between the fitted curve and those drawn around it."""
    # Evenly spaced ranks stand in for the patients, so that the cost does not grow with them.
    ranks = (np.arange(SIMULATED_POINTS) + 0.5) / SIMULATED_POINTS * len(risk)
    matrix = spline.matrix_at(np.sort(risk)[ranks.astype(np.int64)])
    centre = (matrix @ spline.model.fit.coef)[:, None]
    noise = np.random.default_rng(SEED).standard_normal((matrix.shape[1], SIMULATED_CURVES))
    drawn = expit(centre + matrix @ spline.covariance_root() @ noise)
    return float(np.quantile(np.abs(drawn - expit(centre)).mean(axis=0), 0.95))
