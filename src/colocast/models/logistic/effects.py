"""The unshrunk coefficients, and the odds ratios and tests that follow from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from colocast.core.results import Effect
from colocast.data.schema import Schema
from colocast.features.design import Design
from colocast.features.inputs import Inputs
from colocast.features.pooled_fits import RARE_VALUE_NOTE, PooledFits
from colocast.models.logistic.training import Training
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.logistic import LogisticFit
from colocast.numerics.logistic_sample import LogisticSample

FEWEST_EVENTS = 5
_SEPARATED = "separation: the estimate is held finite by Firth's correction"
_SPARSE = f"a level has under {FEWEST_EVENTS} patients with the event, or without it"
_ABSENT = "cannot be estimated: no patient has one of these levels"


@dataclass(frozen=True)
class Estimates:
    """What is kept of the fit before shrinkage. The arrays begin with the intercept.

    Attributes
    ----------
    separated : array of bool
        The terms that have no maximum-likelihood estimate. If any, the fit is Firth's.
    absent_levels, pure_levels, sparse_levels : dict
        Each category's levels with no patients; with one outcome only; and with few of either.
    events : int
        The patients with the rarer of the two outcomes.
    """

    coef: Floats
    covariance: Floats
    separated: Bools
    aliased: Bools
    absent_levels: dict[str, tuple[int, ...]]
    pure_levels: dict[str, tuple[int, ...]]
    sparse_levels: dict[str, tuple[int, ...]]
    events: int

    def __post_init__(self) -> None:
        vectors = (self.coef, self.separated, self.aliased)
        if {vector.shape * 2 for vector in vectors} != {self.covariance.shape}:
            raise ValueError("a logistic fit's arrays differ in size")
        if self.separated.dtype != bool or self.aliased.dtype != bool:
            raise ValueError("a logistic fit's flags are not true or false")
        if not (np.isfinite(self.coef).all() and np.isfinite(self.covariance).all()):
            raise ValueError("a logistic fit holds a value that is not a number")

    @classmethod
    def of(cls, fit: LogisticFit, training: Training) -> Estimates:
        sample, absent, pure, sparse = training.sample, {}, {}, {}
        for block, column in zip(training.design.blocks, training.values.T, strict=True):
            if block.n_levels:
                cells = 2 * column.astype(int) + sample.outcome
                table = np.bincount(cells, sample.counts, 2 * block.n_levels).reshape(-1, 2)
                seen, rarer = table.sum(axis=1) > 0, table.min(axis=1)
                absent[block.name] = _positions(~seen)
                pure[block.name] = _positions(seen & (rarer == 0))
                sparse[block.name] = _positions(seen & (rarer < FEWEST_EVENTS))
        events = int(min(sample.counts @ sample.outcome, sample.counts @ ~sample.outcome))
        return cls(
            fit.coef, fit.covariance, fit.diverging, fit.aliased, absent, pure, sparse, events
        )


def _positions(chosen: Bools) -> tuple[int, ...]:
    return tuple(np.flatnonzero(chosen).tolist())


def list_effects(
    event: str,
    fits: Sequence[Estimates],
    inputs: Inputs,
    design: Design,
    stepped: Sequence[str],
    schema: Schema,
) -> Iterator[Effect]:
    """Each predictor's odds ratios and Wald tests, from one fit or pooled over imputations."""
    sparse = np.zeros(1 + design.width, dtype=bool)
    terms = {name: [1 + term for term in own] for name, own in design.terms.items()}
    for name, levels in fits[0].sparse_levels.items():
        sparse[terms[name]] = [0 in levels or 1 + at in levels for at in range(len(terms[name]))]
    pooled = PooledFits(
        fits, {_SEPARATED: np.any([fit.separated for fit in fits], axis=0), _SPARSE: sparse}
    )
    for block in design.blocks:
        own, absent = terms[block.name], fits[0].absent_levels.get(block.name, ())
        contrasts = block.odds_contrasts(schema.column(block.name), block.name in stepped)
        for level, (contrast, difference) in enumerate(contrasts.items(), 1):
            row = (event, block.name, contrast, "", "odds_ratio")
            weights = np.zeros(len(sparse))
            weights[own] = difference
            if inputs.is_rare_contrast(block.name, level):
                yield Effect(*row, math.nan, note=RARE_VALUE_NOTE)
            elif 0 in absent or level in absent:
                yield Effect(*row, math.nan, note=_ABSENT)
            else:
                yield pooled.ratio(row, weights, own)
        yield from pooled.test((event, block.name, "", "", "global_test"), own)
        if block.knots:
            yield from pooled.test((event, block.name, "", "", "nonlinearity_test"), own[1:])


def overall_fit(sample: LogisticSample, fit: Estimates, design: Design) -> dict[str, float]:
    """The unshrunk model against none, and Wald tests of all its terms and of all its curves."""
    log_odds, counts = sample.matrix @ fit.coef, sample.counts
    deviance = 2 * float(counts @ np.logaddexp(0, np.where(sample.outcome, -log_odds, log_odds)))
    patients, sizes = counts.sum(), np.bincount(sample.outcome, counts)
    null = -2 * float(sizes @ np.log(sizes / patients))
    row = {
        "null_deviance": null,
        "deviance": deviance,
        "aic": deviance + 2 * int(np.sum(~fit.aliased)),
        "nagelkerke_r2": float(np.expm1((deviance - null) / patients) / np.expm1(-null / patients)),
    }
    curved = [term for b in design.blocks if b.knots for term in design.terms[b.name][1:]]
    for name, terms in (("overall", range(design.width)), ("nonlinearity", curved)):
        for test in PooledFits([fit], {}).test(("",) * 5, [1 + term for term in terms]):
            row |= {f"{name}_chisq": test.estimate, f"{name}_df": test.df or 0, f"{name}_p": test.p}
    return row
