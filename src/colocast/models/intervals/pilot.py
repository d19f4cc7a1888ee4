"""The pilot model: a flexible Bayesian regression that is stored beside a model's own state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from colocast.core.contract import FittedModel
from colocast.data.cohort import Cohort
from colocast.data.questions import Question, by_landmark
from colocast.features.inputs import Inputs
from colocast.models.intervals.basis import Basis
from colocast.models.intervals.time_grid import TimeGrid
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.posterior_risk import compute_logit_moments, sum_terms

_BLOCK_SIZE = 2048


@dataclass(frozen=True)
class PilotRegression:
    """One cause's linear predictor. Column 0 of its arrays is the posterior mean; others are draws.

    Draws are stored in place of a covariance matrix, whose inverse would give the training rows'
    cross products, and so the rows themselves where there are fewer patients than terms.

    Attributes
    ----------
    terms : array of int, shape (terms, 4)
        See `basis.Term`.
    time_covariates : array of int, shape (terms,)
        The index of the time covariate that multiplies each term.
    baseline : array, shape (cells, 1 + draws)
    coefficients : array, shape (terms, 1 + draws)
    """

    terms: Ints
    time_covariates: Ints
    baseline: Floats
    coefficients: Floats

    def __post_init__(self) -> None:
        term_count = len(self.terms)
        shapes = (self.terms.shape, self.time_covariates.shape, self.coefficients.shape)
        if self.baseline.ndim != 2 or self.baseline.shape[1] < 2:
            raise ValueError(f"baseline must have shape (cells, draws); got {self.baseline.shape}.")
        if shapes != ((term_count, 4), (term_count,), (term_count, self.baseline.shape[1])):
            raise ValueError(f"terms, time_covariates and coefficients do not match: {shapes}.")
        if not (np.isfinite(self.baseline).all() and np.isfinite(self.coefficients).all()):
            raise ValueError("baseline and coefficients must be finite.")


@dataclass(frozen=True)
class Pilot:
    """`regressions` has an entry for each cause. A yes/no outcome has no `time_grid`."""

    basis: Basis
    regressions: tuple[PilotRegression, ...]
    time_grid: TimeGrid | None

    def __post_init__(self) -> None:
        cell_count = self.time_grid.covariates[0].size if self.time_grid else 1
        for regression in self.regressions:
            self.basis.validate_terms(regression.terms)
            if regression.baseline.shape != (cell_count, self.regressions[0].baseline.shape[1]):
                raise ValueError(f"A baseline of {cell_count} cells has another shape.")
            if not np.isin(regression.time_covariates, range(self._covariate_count)).all():
                raise ValueError(f"time_covariates must be in range({self._covariate_count}).")

    @property
    def _covariate_count(self) -> int:
        return len(self.time_grid.covariates) if self.time_grid else 1

    def predict_logits(
        self, model: FittedModel, inputs: Inputs, cohort: Cohort, questions: Sequence[Question]
    ) -> Floats:
        """Return the posterior mean and sd of each logit risk, shape (2, patients, questions)."""
        moments = np.empty((2, len(cohort), len(questions)))
        for start in range(0, len(cohort), _BLOCK_SIZE):
            block, effects = slice(start, start + _BLOCK_SIZE), None
            for landmark, indices, causes, horizons, days in by_landmark(questions, model.causes):
                if effects is None or cohort.known_at or cohort.markers:
                    values = inputs.transform(cohort[block].as_of(landmark.days))
                    effects = self._compute_effects(values)
                moments[:, block, indices] = sum(
                    weight * self._compute_moments(effects, index, days)[..., causes, horizons]
                    for index, weight in model.task.neighbours(landmark).items()
                )
        return moments

    def _compute_effects(self, values: Floats) -> Floats:
        """Return the sums of terms, shape (causes, rows, time covariates, 1 + draws)."""
        encoded = self.basis.encode_values(values)
        return np.array(
            [
                sum_terms(
                    self.basis.evaluate_terms(encoded, regression.terms),
                    np.ascontiguousarray(regression.coefficients),
                    regression.time_covariates,
                    self._covariate_count,
                )
                for regression in self.regressions
            ]
        )

    def _compute_moments(self, effects: Floats, landmark_index: int, days: Floats) -> Floats:
        """Return shape (2, rows, causes, days)."""
        baselines = np.array([regression.baseline for regression in self.regressions])
        if (grid := self.time_grid) is None:
            logits = effects[0, :, 0] + baselines[0]
            variances = np.mean((logits[:, 1:] - logits[:, :1]) ** 2, axis=1)
            return np.array([logits[:, 0], np.sqrt(variances)])[..., None, None]
        baselines = baselines.reshape(len(baselines), *grid.covariates.shape[1:], -1)
        return compute_logit_moments(
            baselines[:, landmark_index].copy(),
            effects,
            grid.covariates[:, landmark_index].copy(),
            grid.edges,
            days,
        )
