"""Weakly informative priors for the estimates that the data do not determine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from colocast.models.cure.terms import Terms
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cure import PARTS, CureParameters, PiecewiseHazard, Prior, Weibull
from colocast.numerics.cure.spec import (
    DEATH_AFTER,
    DEATH_CURED,
    DEATH_NOT_CURED,
    NOT_CURED,
    RECURRENCE,
)

# Of a log ratio between two levels, or over 2 SDs of a number: 95% of ratios are within 1/12 to 12.
EFFECT_SD = 1.25
# Of a level without events, whose effect the data show to be large.
_SEPARATED_EFFECT_SD = 2.5
_CURE_INTERCEPT_SD, _LOG_SHAPE_SD = 2.0, 0.5
# Of the log hazard ratio for each year before a recurrence.
_RECURRENCE_TIME_SD = 0.5
# Jeffreys' prior for a Poisson rate. The log rate then has about the reciprocal as its variance.
_PSEUDO_DEATH_COUNT = 0.5
_DIFFERENCE_STEP = 1e-4
_DEATH_PARTS = (DEATH_NOT_CURED, DEATH_CURED)
_PART_GROUPS = ((NOT_CURED,), (RECURRENCE,), _DEATH_PARTS, (DEATH_AFTER,))


@dataclass(frozen=True)
class Regularization:
    """Which estimates have a prior.

    Attributes
    ----------
    shrunk_terms : (parts, terms)
    shrunk_parts : (parts,)
        The parts in which every term has one, as does the intercept or the Weibull shape.
    omitted_terms : (parts, terms)
        Held at 0, because the part's events or patients at risk are too few.
    has_pseudo_death : bool
        Whether no death without recurrence was seen, so that its hazard is that of half a death.
    """

    shrunk_terms: Bools
    shrunk_parts: Bools
    omitted_terms: Bools
    has_pseudo_death: bool = False

    def __post_init__(self) -> None:
        shapes = self.shrunk_parts.shape, self.shrunk_terms.shape, self.omitted_terms.shape
        if shapes[0] != (len(PARTS),) or shapes[1] != shapes[2]:
            raise ValueError(f"shrunk_parts, shrunk_terms and omitted_terms have shapes {shapes}")

    @classmethod
    def create_empty(cls, n_terms: int) -> Self:
        flags = np.zeros((len(PARTS), n_terms), dtype=bool)
        return cls(flags, np.zeros(len(PARTS), dtype=bool), flags)

    def shrink_parts(self, parts: Bools | bool) -> Self:
        shrunk_parts = self.shrunk_parts | parts
        shrunk_terms = self.shrunk_terms | shrunk_parts[:, None]
        return replace(self, shrunk_terms=shrunk_terms, shrunk_parts=shrunk_parts)

    def shrink_predictors(self, flags: Bools, terms: Terms) -> Self:
        """Shrink each predictor in each part in which `flags` has any of its terms."""
        shrunk_terms = self.shrunk_terms.copy()
        for columns in terms.design.terms.values():
            shrunk_terms[:, columns] |= flags[:, columns].any(axis=1, keepdims=True)
        return replace(self, shrunk_terms=shrunk_terms)

    def build_prior(self, terms: Terms, matrix: Floats, separated: Bools) -> Prior:
        """`separated`, shape (parts, terms), gets a wider prior unless it is shrunk."""
        is_shrunk = self.shrunk_terms & terms.is_used
        prior = Prior.from_diagonal((separated & ~is_shrunk) / _SEPARATED_EFFECT_SD**2)
        coef_precision = prior.coef_precision
        if is_shrunk.any():
            coef_precision += _build_precision(terms, matrix) * is_shrunk[:, :, None] / EFFECT_SD**2
        baseline_sd = np.where(np.arange(len(PARTS)), _LOG_SHAPE_SD, _CURE_INTERCEPT_SD)
        time_precision = float(self.shrunk_parts[DEATH_AFTER]) / _RECURRENCE_TIME_SD**2
        return Prior(coef_precision, self.shrunk_parts / baseline_sd**2, time_precision)

    def compute_omitted_variance(
        self, terms: Terms, matrix: Floats, has_unseen_combination: Bools
    ) -> Floats:
        """The prior variance of what each linear predictor omits, shape (parts, patients)."""
        is_omitted = np.tile(has_unseen_combination, (len(PARTS), 1))
        for block in terms.design.blocks:
            columns = terms.design.terms[block.name]
            # If the reference has no patient at risk, another level's term is the one omitted.
            is_reference = ~matrix[:, columns].any(axis=1)
            for part, flags in enumerate(self.omitted_terms[:, columns]):
                if flags.any():
                    is_omitted[part] |= is_reference | matrix[:, columns][:, flags].any(axis=1)
        variance = np.where(is_omitted, EFFECT_SD**2, 0.0)
        variance[list(_DEATH_PARTS)] += self.has_pseudo_death / _PSEUDO_DEATH_COUNT
        return variance


def _build_precision(terms: Terms, matrix: Floats) -> Floats:
    """The block-diagonal precision of a prior in which each predictor's effect has variance 1."""
    precision = np.zeros((matrix.shape[1],) * 2)
    for block in terms.design.blocks:
        columns = terms.design.terms[block.name]
        values = matrix[:, columns]
        if block.n_levels:
            # Levels are exchangeable, so the choice of reference does not matter.
            is_seen = np.append(not values.any(axis=1).all(), values.any(axis=0))
            level_precision = np.diag(is_seen) - np.outer(is_seen, is_seen) / is_seen.sum()
            block_precision = 2 * level_precision[1:, 1:]
        else:
            # Over 2 SDs; or half the range if that is wider, to bound the effect on an outlier.
            variance = max(values[:, 0].var(), np.finfo(float).tiny)
            scale = max(4.0, np.ptp(values[:, 0]) ** 2 / 4 / variance)
            block_precision = scale * np.cov(values, rowvar=False, bias=True)
        precision[np.ix_(columns, columns)] = block_precision
    return precision


def add_pseudo_death(parameters: CureParameters, person_years: float) -> CureParameters:
    """Give death without recurrence the constant hazard of half a death in `person_years`."""
    log_rate = round(float(np.log(_PSEUDO_DEATH_COUNT / person_years)), 2)
    recurrence, _, _, death_after = parameters.baselines
    death = (
        Weibull(log_rate, 1.0)
        if isinstance(recurrence, Weibull)
        else PiecewiseHazard(log_rate, np.array([0.0, 1.0]), np.ones(1), np.zeros(1))
    )
    return replace(parameters, baselines=(recurrence, death, death, death_after))


def propagate_variance(
    predict: Callable[[CureParameters], Floats], parameters: CureParameters, variance: Floats
) -> Floats:
    """Apply the delta method to the `variance` of the linear predictors, (parts, patients).

    `predict` returns an array with the patients on its first axis.
    """
    estimate = predict(parameters)
    total = np.zeros(estimate.shape)
    for parts in _PART_GROUPS:
        part_variance = variance[list(parts)].max(axis=0)
        if not part_variance.any():
            continue
        shifts = _DIFFERENCE_STEP * np.isin(np.arange(len(PARTS)), parts)
        baselines = tuple(
            replace(baseline, log_scale=baseline.log_scale + shift)
            for baseline, shift in zip(parameters.baselines, shifts[1:], strict=True)
        )
        intercept = parameters.intercept + shifts[NOT_CURED]
        shifted = predict(replace(parameters, intercept=intercept, baselines=baselines))
        total += (((shifted - estimate).T / _DIFFERENCE_STEP) ** 2 * part_variance).T
    return total
