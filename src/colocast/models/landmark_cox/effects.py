"""One cause's coefficients, and the hazard ratios and tests that follow from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from colocast.core.results import Effect
from colocast.data.durations import Duration
from colocast.data.schema import Schema
from colocast.features.inputs import Inputs
from colocast.features.pooled_fits import RARE_VALUE_NOTE, PooledFits
from colocast.features.stacking import Stack
from colocast.models.landmark_cox.terms import Terms
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cox import CoxFit, widen_covariance
from colocast.numerics.suppression import is_small

FEWEST_EVENTS = 5
_SPARSE = f"a level has under {FEWEST_EVENTS} events, so the variance is widened"
_SEPARATED = "too few events: the estimate is held finite by a weak prior"
_NOT_KNOWN = "not yet known at this landmark"
_NO_REFERENCE = "cannot be estimated: no patient at risk has the reference level"


@dataclass(frozen=True)
class CauseFit:
    """What is kept of one cause's Cox fit. Events are counted in patients, not stacked rows.

    `sparse_levels` lists each category's levels with few events, and `sparse` their terms.
    `pull` is how far a penalty has drawn the coefficients towards zero, to first order.
    `absent_levels` lists those that no patient at risk had. Files before format 3 list none.
    """

    coef: Floats
    covariance: Floats
    pull: Floats
    centre: Floats
    separated: Bools
    aliased: Bools
    sparse: Bools
    sparse_levels: dict[str, tuple[int, ...]]
    events: int
    absent_levels: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vectors = (self.coef, self.pull, self.centre, self.separated, self.aliased, self.sparse)
        if {vector.shape * 2 for vector in vectors} != {self.covariance.shape}:
            raise ValueError("a Cox fit's arrays differ in size")
        if not np.isfinite([self.coef, self.centre]).all():
            raise ValueError("a Cox fit holds a value that is not a number")

    @classmethod
    def of(cls, fit: CoxFit, terms: Terms, stack: Stack, cause: int) -> CauseFit:
        had_it = stack.cause == cause
        events = len(np.unique(stack.patient[had_it]))
        sparse, sparse_levels = np.zeros(terms.width, dtype=bool), {}
        absent_levels, everyone = {}, np.ones(len(had_it), dtype=bool)
        for place, block in enumerate(terms.design.blocks):
            if block.n_levels:
                counts = stack.patients_by_level(place, block.n_levels, had_it)
                few = counts < FEWEST_EVENTS
                if not counts.all():
                    counts = stack.patients_by_level(place, block.n_levels, everyone)
                absent_levels[block.name] = tuple(np.flatnonzero(counts == 0).tolist())
                sparse_levels[block.name] = tuple(np.flatnonzero(few).tolist())
                for own in filter(None, (terms.main(block.name), terms.interaction(block.name))):
                    sparse[own] = few[1:] | few[0]
        # A robust variance needs several patients to differ; with one or two it is near zero. The
        # model's variance does not, but counts each event once for every landmark that it is in.
        floor = fit.model_covariance * stack.rows_of_an_event(had_it)
        covariance = widen_covariance(fit.covariance, floor, sparse & ~fit.aliased)
        return cls(
            fit.coef,
            covariance,
            fit.model_covariance @ (fit.penalty * fit.coef),
            fit.centre,
            fit.separated,
            fit.aliased,
            sparse,
            sparse_levels,
            events,
            absent_levels,
        )

    @property
    def has_only_baseline(self) -> bool:
        """Whether the terms were left out, because one to four patients had this cause."""
        return bool(is_small(self.events) and len(self.aliased) and self.aliased.all())

    def lacks_reference(self, name: str, main: list[int]) -> bool:
        if name in self.absent_levels:
            return 0 in self.absent_levels[name]
        # An older file has only each level's share of the typical rows, which may omit a rare one.
        return bool(self.centre[main].sum() > 1 - 1e-9)


def list_effects(
    cause: str,
    fits: Sequence[CauseFit],
    terms: Terms,
    inputs: Inputs,
    landmarks: tuple[Duration, ...],
    schema: Schema,
) -> Iterator[Effect]:
    """Each predictor's hazard ratios and Wald tests, from one fit or pooled over imputations."""
    separated = np.any([fit.separated for fit in fits], axis=0)
    sparse = np.any([fit.sparse for fit in fits], axis=0)
    pooled = PooledFits(fits, {_SEPARATED: separated, _SPARSE: sparse})
    for block in terms.design.blocks:
        main, interaction = terms.main(block.name), terms.interaction(block.name)
        column = schema.column(block.name)
        # Without the reference, another level takes its place.
        lacks_reference = block.n_levels and fits[0].lacks_reference(block.name, main)
        for level, (contrast, difference) in enumerate(block.contrasts(column).items(), 1):
            main_effects = np.zeros((1, terms.design.width))
            main_effects[0, main] = difference
            for landmark in landmarks:
                weights = terms.expand(main_effects, landmark.days)[0]
                weights[terms.landmark] = 0
                row = (cause, block.name, contrast, landmark.text, "hazard_ratio")
                if column.known_after and landmark < column.known_after:
                    yield Effect(*row, math.nan, note=_NOT_KNOWN)
                elif fits[0].has_only_baseline or inputs.is_rare_contrast(block.name, level):
                    yield Effect(*row, math.nan, note=RARE_VALUE_NOTE)
                elif lacks_reference:
                    yield Effect(*row, math.nan, note=_NO_REFERENCE)
                else:
                    yield pooled.ratio(row, weights, main)
        tests = {"global_test": main + interaction, "interaction_test": interaction}
        if block.knots:
            tests["nonlinearity_test"] = main[1:] + interaction[1:]
        for measure, tested in tests.items():
            yield from pooled.test((cause, block.name, "", "", measure), tested)
    yield from pooled.test((cause, "landmark", "", "", "global_test"), terms.landmark)
