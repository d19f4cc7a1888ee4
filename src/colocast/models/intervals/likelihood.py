"""The pilot model's likelihood: piecewise exponential for an event time, or logistic."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from scipy.special import expit

from colocast.numerics.arrays import Floats
from colocast.numerics.logistic import cross_products

_MAX_LOG_HAZARD = 30.0


@dataclass(frozen=True)
class Observations:
    """One cause's outcomes. A cell is a period after a landmark; a yes/no outcome has one cell.

    Attributes
    ----------
    events : array, shape (rows, cells)
    exposures : array, shape (rows, cells), or None for a yes/no outcome
        Days at risk.
    baseline_steps : array, shape (cells, steps)
        Step functions of time that make up the log baseline hazard.
    time_covariates : array, shape (covariates, cells)
        The functions of time that multiply terms. The first is constant.
    """

    events: Floats
    exposures: Floats | None
    baseline_steps: Floats
    time_covariates: Floats

    def compute_offset(self) -> float:
        """Return the crude log hazard or log odds, with half an event added to keep it finite."""
        event_count = self.events.sum()
        total = len(self.events) - event_count if self.exposures is None else self.exposures.sum()
        return float(np.log((event_count + 0.5) / (total + 0.5)))


class PilotLikelihood:
    """Coefficients are ordered: intercept, baseline steps, then each time covariate's terms.

    `matrices` holds the values of each time covariate's terms, shape (terms, rows).
    """

    def __init__(self, observations: Observations, matrices: list[Floats]) -> None:
        self._observations, self._matrices = observations, matrices
        self._offset = observations.compute_offset()
        self._baseline = np.insert(observations.baseline_steps, 0, 1.0, axis=1)
        self._covariates = observations.time_covariates[: len(matrices)]
        stops = list(accumulate(map(len, matrices), initial=self._baseline.shape[1]))
        self._slices = [slice(*bounds) for bounds in pairwise(stops)]
        self.baseline_size, self.size = stops[0], stops[-1]

    def compute_baseline(self, coefficients: Floats) -> Floats:
        """Return each cell's linear predictor where all terms are 0."""
        return self._offset + self._baseline @ coefficients[: self.baseline_size]

    def compute_log_likelihood(self, coefficients: Floats) -> float:
        predictor, exposures = self._compute_predictor(coefficients), self._observations.exposures
        cumulant = (
            np.logaddexp(0, predictor) if exposures is None else exposures * np.exp(predictor)
        )
        return float(np.vdot(self._observations.events, predictor) - cumulant.sum())

    def compute_residuals(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return observed minus expected events, and their variances, each shape (rows, cells)."""
        predictor, exposures = self._compute_predictor(coefficients), self._observations.exposures
        expected = expit(predictor) if exposures is None else exposures * np.exp(predictor)
        variances = expected * (1 - expected) if exposures is None else expected
        return self._observations.events - expected, variances

    def compute_derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        residuals, variances = self.compute_residuals(coefficients)
        gradient, information = np.empty(self.size), np.zeros((self.size, self.size))
        baseline = slice(self.baseline_size)
        gradient[baseline] = residuals.sum(axis=0) @ self._baseline
        information[baseline, baseline] = cross_products(self._baseline, variances.sum(axis=0))
        blocks = list(zip(self._slices, self._matrices, self._covariates, strict=True))
        for index, (block, matrix, covariate) in enumerate(blocks):
            gradient[block] = matrix @ (residuals @ covariate)
            information[block, baseline] = (matrix @ variances * covariate) @ self._baseline
            information[block, block] = cross_products(matrix.T, variances @ covariate**2)
            for other_block, other_matrix, other_covariate in blocks[:index]:
                weights = variances @ (covariate * other_covariate)
                information[block, other_block] = (matrix * weights) @ other_matrix.T
        return gradient, np.tril(information) + np.tril(information, -1).T

    def _compute_predictor(self, coefficients: Floats) -> Floats:
        blocks = zip(self._slices, self._matrices, strict=True)
        effects = np.column_stack([coefficients[block] @ matrix for block, matrix in blocks])
        predictor = effects @ self._covariates + self.compute_baseline(coefficients)
        return np.minimum(predictor, _MAX_LOG_HAZARD)
