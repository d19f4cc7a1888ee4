"""Firth's correction, the quick Newton steps, stepwise selection and the shrinkage factor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import chi2

from colocast.numerics.firth import fit_firth
from colocast.numerics.logistic import fit_logistic
from colocast.numerics.logistic_sample import LogisticSample
from colocast.numerics.stepwise import backward_by_aic, columns_of, forward_by_likelihood_ratio
from colocast.numerics.uniform_shrinkage import bootstrap_shrinkage, resampled_slope

VARIABLES = {"a": [1], "b": [2, 3], "c": [4], "d": [5], "rare": [6], "e": [7, 8]}


def draw(seed, n):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(n, 8)) + 0.5 * rng.normal(size=(n, 1))
    terms[:, 5] = rng.random(n) < 0.04
    outcome = rng.random(n) < expit(-1.5 + terms @ [0.8, 0.4, -0.3, 0.2, 0, 1, 0, 0.1])
    counts = rng.integers(1, 3, n).astype(float)
    return LogisticSample(np.column_stack([np.ones(n), terms]), outcome, counts)


def plain_fit(sample, names):
    matrix = sample.matrix[:, columns_of(VARIABLES, names)]
    fit = fit_logistic(matrix, sample.outcome, weights=sample.counts)
    return -2 * fit.loglik, np.sum(~fit.aliased)


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    # Unexposed: 3 of 20 died. Exposed: 0 of 10. The log odds ratio and its variance are Haldane's.
    matrix, died = np.array([[1.0, 0], [1, 0], [1, 1]]), np.array([True, False, False])
    fit = LogisticSample(matrix, died, np.array([3.0, 17, 10])).estimate()
    assert fit.diverging.tolist() == [False, True]
    assert_allclose(fit.coef, np.log([3.5 / 17.5, (0.5 / 10.5) / (3.5 / 17.5)]), rtol=1e-7)
    assert_allclose(fit.covariance[1, 1], 1 / 3.5 + 1 / 17.5 + 1 / 0.5 + 1 / 10.5, rtol=1e-7)


def test_firth_maximises_the_penalised_likelihood_under_complete_separation():
    x = np.linspace(-2, 2, 30)
    matrix, outcome = np.column_stack([np.ones(30), x, np.cos(7 * x)]), x > 0.5

    def loss(coef):
        risk = expit(matrix @ coef)
        penalty = np.linalg.slogdet(matrix.T * risk * (1 - risk) @ matrix)[1] / 2
        return -log_expit((2 * outcome - 1) * (matrix @ coef)).sum() - penalty

    expected = minimize(loss, np.zeros(3), method="BFGS", jac="3-point", tol=1e-9).x
    assert_allclose(fit_firth(matrix, outcome, np.ones(30)).coef, expected, atol=1e-5)


def test_every_small_resample_has_a_finite_estimate_that_agrees_with_the_careful_solver():
    separated = 0
    for seed in range(80):
        sample = draw(seed, 25 + seed)
        fit = sample.estimate()
        careful = fit_logistic(sample.matrix, sample.outcome, weights=sample.counts)
        assert fit.converged
        assert fit.diverging.any() != careful.converged
        separated += fit.diverging.any()
        if careful.converged:
            assert_allclose(fit.coef, careful.coef, atol=1e-6)
            assert_allclose(fit.covariance, careful.covariance, rtol=1e-4, atol=1e-6)
        risks = expit(sample.matrix @ sample.rescaled(fit.coef, 0.8))
        assert_allclose(sample.counts @ risks, sample.counts @ sample.outcome)
    assert 10 < separated < 70


@pytest.mark.parametrize("seed", range(8))
def test_backward_selection_is_that_of_refitting_everything(seed):
    sample, kept = draw(seed, 80 + 60 * seed), list(VARIABLES)

    def aic(names):
        deviance, rank = plain_fit(sample, names)
        return deviance + 2 * rank

    while kept:
        without = {name: aic(set(kept) - {name}) for name in kept}
        if min(without.values()) >= aic(kept):
            break
        kept.remove(min(without, key=without.get))
    assert list(backward_by_aic(sample, VARIABLES)[0].kept) == kept


@pytest.mark.parametrize("seed", range(8))
def test_forward_selection_is_that_of_a_plain_loop(seed):
    sample, entered = draw(seed, 80 + 60 * seed), {}
    while others := [name for name in VARIABLES if name not in entered]:
        deviance = plain_fit(sample, entered)[0]
        p = {
            name: chi2.sf(deviance - plain_fit(sample, [*entered, name])[0], len(VARIABLES[name]))
            for name in others
        }
        best = min(p, key=p.get)
        if p[best] >= 0.1:
            break
        entered[best] = p[best]
    steps = forward_by_likelihood_ratio(sample, VARIABLES, 0.1)[0].steps
    assert [step.variable for step in steps] == list(entered)
    assert_allclose([step.p for step in steps], list(entered.values()), rtol=1e-5)


def test_the_shrinkage_factor_is_the_mean_slope_of_many_more_resamples():
    sample, rng = draw(0, 400), np.random.default_rng(5)
    coef = sample.estimate().coef

    def procedure(resample):
        return resample.estimate(start=coef).coef

    total = int(sample.counts.sum())
    draws = rng.multinomial(total, sample.counts / total, size=1500)
    expected = np.mean([resampled_slope(sample, counts, procedure) for counts in draws])
    found = [bootstrap_shrinkage(sample, coef, procedure, seed) for seed in range(20)]
    assert np.mean([each.factor for each in found]) == pytest.approx(expected, abs=0.01)
    assert np.std([each.factor for each in found]) < 2 * np.mean([each.error for each in found])
    assert np.mean([each.resamples for each in found]) < 80
