"""Fitting one cause's pilot regression."""

import numpy as np
from scipy.special import ndtri

from colocast.models.intervals.basis import NO_COLUMN, Basis
from colocast.models.intervals.likelihood import Observations, PilotLikelihood
from colocast.models.intervals.pilot import PilotRegression
from colocast.models.intervals.selection import MAX_LINEAR_TERMS, TermGroup, TermSelector
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.horseshoe import HorseshoePrior, sample_posterior
from colocast.numerics.suppression import is_small

DRAW_COUNT = 63
# For each family, the prior median of the standard deviation that it adds to the linear predictor.
_FAMILY_SDS = {
    "baseline": 0.5,
    "linear": 0.7,
    "smooth": 0.3,
    "rough": 0.2,
    "interaction": 0.3,
    "surface": 0.3,
    "time": 0.2,
}
_TAIL_PROBABILITY = 0.99
_COMPONENT_COUNT, _MAX_COMPONENT_ROWS = 200, 1000
# Principal components miss effects of single columns that are too weak to be significant. This is
# the prior sd of their sum on the logit scale, which fades as patients come to outnumber columns.
_UNRESOLVED_SD = 1.2


def fit_regression(
    basis: Basis,
    encoded: Floats,
    patients: Ints,
    observations: Observations,
    available_count: int,
    seed: int,
) -> PilotRegression:
    """Fit on all columns of `encoded`, to predict from only the first `available_count`.

    A kind that screens its predictors needs only some at prediction. A pilot fitted on those alone
    would inherit the screen's overfitting.
    """
    rng, selector = (
        np.random.default_rng(seed),
        TermSelector(basis, encoded, patients, observations),
    )
    columns, linear_columns, components = _reduce_columns(selector, basis, available_count, rng)
    covariate_count = len(observations.time_covariates)
    # Terms that followed the few patients with a rare outcome would describe them.
    event_count = len(np.unique(patients[observations.events.any(axis=1)]))
    if is_small([event_count, len(np.unique(patients)) - event_count]).any():
        groups, components = [], components[:0]
    else:
        groups = selector.select_groups(columns, covariate_count)
    matrices = [
        selector.evaluate_groups([group for group in groups if group.time_covariate == covariate])
        for covariate in range(covariate_count)
    ]
    matrices[0] = np.vstack([components, matrices[0]])
    likelihood = PilotLikelihood(observations, matrices)
    prior = _build_prior(likelihood.baseline_size - 1, len(components), groups)
    posterior = np.column_stack(sample_posterior(likelihood, prior, DRAW_COUNT, rng))
    baseline, posterior = (
        likelihood.compute_baseline(posterior),
        posterior[likelihood.baseline_size :],
    )

    terms, covariates, weights = _flatten_groups(groups)
    is_available = terms[:, ::2].max(axis=1, initial=NO_COLUMN) < available_count
    coefficients = (posterior[len(components) :] * weights[:, None])[is_available]
    terms, covariates = terms[is_available], covariates[is_available]
    is_omitted = np.append(np.ones(len(components), bool), ~is_available)[: len(matrices[0])]
    if is_omitted.any():
        omitted_effects = matrices[0][is_omitted].T @ posterior[: len(is_omitted)][is_omitted]
        linear_groups = [selector.build_linear_group(column) for column in linear_columns]
        unresolved_variance = 0.0
        if len(components):
            column_count = len(basis.level_counts)
            unresolved_variance = _UNRESOLVED_SD**2 * column_count / (column_count + len(patients))
        intercepts, slopes = _project_effects(
            omitted_effects, selector.evaluate_groups(linear_groups), unresolved_variance, rng
        )
        linear_terms, linear_covariates, weights = _flatten_groups(linear_groups)
        baseline += intercepts
        terms, covariates = (
            np.vstack([terms, linear_terms]),
            np.append(covariates, linear_covariates),
        )
        coefficients = np.vstack([coefficients, slopes * weights[:, None]])
    return PilotRegression(terms, covariates, baseline, coefficients)


def _reduce_columns(
    selector: TermSelector, basis: Basis, available_count: int, rng: np.random.Generator
) -> tuple[list[int], list[int], Floats]:
    """Return the columns to model, those to project onto, and principal components of all.

    With more than `MAX_LINEAR_TERMS`, only significant columns have terms, and components stand in
    for the others. Otherwise there are no components.
    """
    widths, columns = np.maximum(basis.level_counts, 1), list(range(len(basis.level_counts)))
    if widths.sum() <= MAX_LINEAR_TERMS:
        return columns, columns[:available_count], selector.evaluate_groups([])

    def truncate_columns(ranked: list[int]) -> list[int]:
        ranked = [column for column in ranked if widths[column] <= MAX_LINEAR_TERMS]
        return ranked[: np.searchsorted(np.cumsum(widths[ranked]), MAX_LINEAR_TERMS, "right")]

    ranked, significant_count = selector.rank_columns()
    matrix = selector.evaluate_groups([selector.build_linear_group(column) for column in columns])
    matrix -= matrix.mean(axis=1, keepdims=True)
    sample = matrix[:, rng.permutation(matrix.shape[1])[:_MAX_COMPONENT_ROWS]]
    components = np.linalg.svd(sample, full_matrices=False)[0].T[:_COMPONENT_COUNT] @ matrix
    components /= max(components.std(), np.finfo(float).eps)
    available = [column for column in ranked if column < available_count]
    return truncate_columns(ranked[:significant_count]), truncate_columns(available), components


def _build_prior(step_count: int, component_count: int, groups: list[TermGroup]) -> HorseshoePrior:
    """Each baseline step and each principal component is a group of one coefficient."""
    names = ["baseline"] * step_count + ["linear"] * component_count
    sizes = [1] * len(names) + [len(group.terms) for group in groups]
    family_names, families, counts = np.unique(
        names + [group.family for group in groups], return_inverse=True, return_counts=True
    )
    scales = np.array([_FAMILY_SDS[name] for name in family_names]) / np.sqrt(counts)
    return HorseshoePrior(np.repeat(np.arange(len(sizes)), np.array(sizes, int)), families, scales)


def _flatten_groups(groups: list[TermGroup]) -> tuple[Ints, Ints, Floats]:
    """Return every term, with its time covariate and its weight."""
    return (
        np.array([term for group in groups for term in group.terms], int).reshape(-1, 4),
        np.array([group.time_covariate for group in groups for _ in group.terms], int),
        np.array([weight for group in groups for weight in group.weights]),
    )


def _project_effects(
    effects: Floats, matrix: Floats, unresolved_variance: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Regress `effects`, shape (rows, 1 + draws), on `matrix`, shape (terms, rows), by ridge.

    The spread of the leave-one-out residuals is added to the draws of the returned intercepts. If
    they are skewed, it is the sd of the normal distribution that has the same upper tail. So is
    `unresolved_variance`, which stands for effects that are in no term.
    """
    design = np.vstack([np.ones(len(effects)), matrix])
    penalties = np.append(0, np.full(len(matrix), len(matrix) / 4))
    projection = np.linalg.solve(design @ design.T + np.diag(penalties), design)
    coefficients, leverages = projection @ effects, (design * projection).sum(axis=0)
    residuals = (effects - design.T @ coefficients) / (1 - leverages[:, None])
    means, deviations = residuals[:, 0], residuals[:, 1:] - residuals[:, :1]
    tail_sd = np.quantile(means, _TAIL_PROBABILITY) / ndtri(_TAIL_PROBABILITY)
    variance = max(means.std(), tail_sd) ** 2 + np.mean(deviations**2) + unresolved_variance
    noise = np.sqrt(variance) * rng.choice([-1, 1], DRAW_COUNT)
    return coefficients[0] + np.append(0, noise), coefficients[1:]
