"""Posterior sampling for a regression with a grouped horseshoe prior.

A coefficient's prior standard deviation is the product of its group's local scale and its family's
global scale. Both scales are half-Cauchy, so the posterior adapts to sparse and to dense effects,
and includes the uncertainty of the amount of shrinkage. The log likelihood is replaced by its
quadratic expansion, so that one Gibbs iteration costs the same for any number of rows.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from colocast.numerics.arrays import Floats, Ints

# Every coefficient also has an N(0, SLAB_SD²) prior, which keeps it finite under separation.
SLAB_SD = 2.0
_SCALE_RANGE = (1e-5, 1e3)
_MAX_NEWTON_STEPS, _MAX_HALVINGS = 30, 30
# Newton's method stops when its step is under about half a posterior standard deviation.
_NEWTON_DECREMENT_TOLERANCE = 0.25
# The expansion point is updated after each warm-up phase.
_WARMUP_ITERATIONS = (40, 40)
_THINNING = 3


class Likelihood(Protocol):
    def compute_log_likelihood(self, coefficients: Floats) -> float: ...

    def compute_derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the gradient and the information matrix."""


@dataclass(frozen=True)
class HorseshoePrior:
    """The prior of every coefficient but the first, an intercept that has only the slab prior.

    Attributes
    ----------
    groups : array of int, shape (coefficients - 1,)
        Each coefficient's group index.
    families : array of int, shape (groups,)
        Each group's family index.
    family_scales : array, shape (families,)
        The prior median of each global scale.
    """

    groups: Ints
    families: Ints
    family_scales: Floats


def find_mode(
    likelihood: Likelihood, prior_sds: Floats, start: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the posterior mode under normal priors, with the likelihood's derivatives there."""
    precisions = 1 / prior_sds**2 + 1 / SLAB_SD**2

    def compute_objective(coefficients: Floats) -> float:
        penalty = float(precisions @ coefficients**2) / 2
        return likelihood.compute_log_likelihood(coefficients) - penalty

    mode, objective = start, compute_objective(start)
    gradient, information = likelihood.compute_derivatives(mode)
    for _ in range(_MAX_NEWTON_STEPS):
        score = gradient - precisions * mode
        step = cho_solve(cho_factor(information + np.diag(precisions)), score)
        if score @ step < _NEWTON_DECREMENT_TOLERANCE:
            break
        for _ in range(_MAX_HALVINGS):
            if (candidate := compute_objective(mode + step)) >= objective:
                break
            step /= 2
        mode, objective = mode + step, candidate
        gradient, information = likelihood.compute_derivatives(mode)
    return mode, gradient, information


def sample_posterior(
    likelihood: Likelihood, prior: HorseshoePrior, draw_count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the posterior mean, shape (coefficients,), and draws, shape (coefficients, draws)."""
    sampler = _GibbsSampler(prior, rng)
    mode, prior_sds = np.zeros(len(prior.groups) + 1), sampler.get_prior_sds()
    for iteration_count in (*_WARMUP_ITERATIONS, _THINNING * draw_count):
        mode, gradient, information = find_mode(likelihood, prior_sds, mode)
        linear_term = gradient + information @ mode
        precision = information + np.eye(len(mode)) / SLAB_SD**2
        iterations = [sampler.sample_next(precision, linear_term) for _ in range(iteration_count)]
        means, draws, sds = np.array(iterations).swapaxes(0, 1)
        prior_sds = np.median(sds[iteration_count // 2 :], axis=0)
    return means.mean(axis=0), draws[::_THINNING].T


class _GibbsSampler:
    """Each half-Cauchy scale is written as a mixture that makes its updates conjugate."""

    def __init__(self, prior: HorseshoePrior, rng: np.random.Generator) -> None:
        self._prior, self._rng = prior, rng
        self._coefficient_families = prior.families[prior.groups]
        self._local_scales = np.ones(len(prior.families))
        self._global_scales = prior.family_scales.copy()

    def get_prior_sds(self) -> Floats:
        sds = self._local_scales[self._prior.groups]
        sds = sds * self._global_scales[self._coefficient_families]
        return np.append(_SCALE_RANGE[1], np.clip(sds, *_SCALE_RANGE))

    def sample_next(self, precision: Floats, linear_term: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the coefficients' conditional mean, a draw, and the prior sds that gave both."""
        sds = self.get_prior_sds()
        mean, draw = self._sample_normal(precision + np.diag(1 / sds**2), linear_term)
        if len(groups := self._prior.groups):
            families = self._coefficient_families
            self._local_scales = self._sample_scales(
                draw[1:] / self._global_scales[families], groups, self._local_scales, 1.0
            )
            self._global_scales = self._sample_scales(
                draw[1:] / self._local_scales[groups],
                families,
                self._global_scales,
                self._prior.family_scales,
            )
            self._rescale_families(draw, precision, linear_term)
        return mean, draw, sds

    def _sample_normal(self, precision: Floats, linear_term: Floats) -> tuple[Floats, Floats]:
        factor = cho_factor(precision, lower=True, check_finite=False)
        mean = cho_solve(factor, linear_term, check_finite=False)
        noise = self._rng.standard_normal(len(mean))
        noise = solve_triangular(factor[0], noise, trans="T", lower=True, check_finite=False)
        return mean, mean + noise

    def _sample_scales(
        self, values: Floats, indices: Ints, scales: Floats, prior_medians: Floats | float
    ) -> Floats:
        """Update half-Cauchy `scales`, given `values` that are N(0, scales[indices]²)."""
        rates = self._rng.exponential(1 / (1 / prior_medians**2 + 1 / scales**2))
        rates += np.bincount(indices, values**2, len(scales)) / 2
        shapes = (np.bincount(indices, minlength=len(scales)) + 1) / 2
        return np.clip(np.sqrt(rates / self._rng.gamma(shapes)), *_SCALE_RANGE)

    def _rescale_families(self, draw: Floats, precision: Floats, linear_term: Floats) -> None:
        """Update the global scales as regression coefficients, with the standardised draw fixed.

        `_sample_scales` alone mixes slowly for a family of many weak effects.
        """
        scales, families = self._global_scales, self._coefficient_families
        directions = np.eye(len(scales))[families] * (draw[1:] / scales[families])[:, None]
        prior_precisions = self._rng.exponential(2 / (self._prior.family_scales**2 + scales**2))
        _, scales = self._sample_normal(
            directions.T @ precision[1:, 1:] @ directions + np.diag(prior_precisions),
            directions.T @ (linear_term[1:] - precision[1:, 0] * draw[0]),
        )
        self._global_scales = np.clip(np.abs(scales), *_SCALE_RANGE)
