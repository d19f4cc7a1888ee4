"""The pilot model's sampler and kernel, against quadrature and closed forms."""

from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logit

from colocast.numerics.horseshoe import SLAB_SD, HorseshoePrior, sample_posterior
from colocast.numerics.posterior_risk import compute_logit_moments


def test_the_sampler_matches_the_exact_posterior_of_one_coefficient():
    estimates, precision, global_scale = np.array([0.0, 0.5]), 25.0, 0.2
    likelihood = SimpleNamespace(
        compute_log_likelihood=lambda values: -precision * np.sum((values - estimates) ** 2) / 2,
        compute_derivatives=lambda values: (
            precision * (estimates - values),
            precision * np.eye(2),
        ),
    )
    prior = HorseshoePrior(np.zeros(1, int), np.zeros(1, int), np.array([global_scale]))
    mean, draws = sample_posterior(likelihood, prior, 1000, np.random.default_rng(0))
    # Midpoint quadrature over the quantiles of the two half-Cauchy scales.
    quantiles = np.tan(np.pi / 2 * (np.arange(500) + 0.5) / 500)
    prior_variances = (global_scale * np.outer(quantiles, quantiles)) ** 2
    variances = 1 / (precision + 1 / SLAB_SD**2 + 1 / prior_variances)
    means = variances * precision * estimates[1]
    weights = np.sqrt(variances / prior_variances) * np.exp(means**2 / variances / 2)
    expected_mean = np.average(means, weights=weights)
    expected_sd = np.sqrt(np.average(variances + (means - expected_mean) ** 2, weights=weights))
    assert_allclose([mean[1], draws[1].std()], [expected_mean, expected_sd], atol=0.02)


def test_logit_moments_match_the_closed_form_for_constant_competing_hazards():
    rng, days = np.random.default_rng(0), np.array([30.0, 365.0, 500.0])
    log_hazards = np.log([[1e-3], [4e-4]]) + np.insert(rng.normal(0, 1e-5, (2, 8)), 0, 0, axis=1)
    total = np.exp(log_hazards).sum(axis=0)
    logits = logit(np.exp(log_hazards)[:, None] / total * -np.expm1(-total * days[:, None]))
    baselines = np.repeat(log_hazards[:, None] / 2, 3, axis=1)
    edges = np.array([0.0, 100.0, 365.0, 730.0])
    means, sds = compute_logit_moments(
        baselines, log_hazards[:, None, None] / 2, np.ones((1, 3)), edges, days
    )[:, 0]
    assert_allclose(means, logits[..., 0])
    assert_allclose(sds, np.sqrt(np.mean((logits[..., 1:] - logits[..., :1]) ** 2, -1)), rtol=1e-3)
