"""Each part's odds or hazard ratios, and the univariable screening that is built on them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from colocast.core.results import Effect
from colocast.data.schema import Schema
from colocast.features.pooled_fits import RARE_VALUE_NOTE, PooledFits
from colocast.models.cure.problem import FEWEST_EVENTS, Problem, Unidentified
from colocast.models.cure.regularization import Regularization
from colocast.models.cure.terms import Terms
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cure import PARTS, CureParameters, CureSpec
from colocast.numerics.cure.spec import DEATH_CURED, DEATH_NOT_CURED, DEATH_RATIO, RECURRENCE_TIME
from colocast.numerics.privacy import MIN_GROUP_SIZE

_SEPARATED = "not identified: a group has no such events, so a weak prior stands in for the data"
_NO_CURE = "not identified: cure cannot be told from slow recurrence"
_NO_EVENTS = "not estimable: no such event was seen"
FEW_EVENTS_NOTE = f"not estimable: under {MIN_GROUP_SIZE} such events were seen"
_SHRUNK = "shrunk towards 1 by a weakly informative prior, as the data do not determine it"
_NO_INTERVAL = "no standard error: too many bootstrap resamples gave no estimate"
_NO_REFERENCE = "not estimable: the reference level has too few patients, or none"
_SPARSE = f"a level has under {FEWEST_EVENTS} such events"


@dataclass(frozen=True)
class Estimates:
    """A fit's `CureParameters.vector()`, with its covariance."""

    coef: Floats
    covariance: Floats
    aliased: Bools

    @classmethod
    def of(cls, coef: Floats, covariance: Floats, aliased: Bools) -> Estimates:
        return cls(coef, covariance, _as_vector(aliased, len(coef)))


class TermFlags(NamedTuple):
    """The coefficients that get a note, each with shape (parts, terms), in order of precedence."""

    separated: Bools
    shrunk: Bools
    sparse: Bools


@dataclass(frozen=True)
class Screened:
    """A predictor on its own: the part on which its effect was clearest, and that p value."""

    predictor: str
    part: str
    p: float | None
    kept: bool


def part_names(spec: CureSpec) -> dict[str, str]:
    """What tables call each part. Two that share their coefficients are shown once."""
    deaths = {"death_cured": "death_if_cured", "death_not_cured": "death_if_not_cured"}
    if spec.shares_death_coef:
        deaths = {"death_cured": "death_without_recurrence"}
    return {
        "not_cured": "not_being_cured",
        "recurrence": "recurrence_if_not_cured",
        **deaths,
        "death_after_recurrence": "death_after_recurrence",
    }


def list_effects(
    fits: Sequence[Estimates],
    terms: Terms,
    spec: CureSpec,
    flags: TermFlags,
    absent_levels: Mapping[str, Sequence[int]],
    schema: Schema,
) -> Iterator[Effect]:
    size, width = len(fits[0].coef), terms.design.width
    texts = _SEPARATED, _SHRUNK, _SPARSE
    notes = {text: _as_vector(mask, size) for text, mask in zip(texts, flags, strict=True)}
    pooled, unit = PooledFits(fits, notes), np.eye(size)
    for part, name in part_names(spec).items():
        measure = "odds_ratio" if part == "not_cured" else "hazard_ratio"
        found = []
        for block in (b for b in terms.design.blocks if b.name in terms.predictors[part]):
            own = [PARTS.index(part) * width + term for term in terms.design.terms[block.name]]
            ratios = [
                pooled.ratio((name, block.name, contrast, "", measure), weights @ unit[own], own)
                for contrast, weights in block.contrasts(schema.column(block.name)).items()
            ]
            for level, effect in enumerate(ratios, 1):
                if terms.inputs.is_rare_contrast(block.name, level):
                    found.append(blank(effect, RARE_VALUE_NOTE))
                elif 0 in absent_levels.get(block.name, ()):
                    found.append(blank(effect, _NO_REFERENCE))
                else:
                    found.append(effect)
            found += pooled.test((name, block.name, "", "", "global_test"), own)
        if part == "death_cured" and spec.death_hazards == "proportional":
            row = (name, "cure", "not cured vs cured", "", measure)
            found.append(pooled.ratio(row, unit[DEATH_RATIO], [DEATH_RATIO]))
        if part == "death_after_recurrence" and spec.recurrence_time_effect:
            row = (name, "time_to_recurrence", "per 1 year", "", measure)
            found.append(pooled.ratio(row, unit[RECURRENCE_TIME], [RECURRENCE_TIME]))
        yield from map(_without_prior, found)


def unknown_parts(
    spec: CureSpec,
    parameters: CureParameters,
    tells_cure: bool,
    regularization: Regularization,
    aliased: Bools,
    terms: Terms,
) -> dict[str, str]:
    """Why whole parts have no ratios, by their names in tables."""
    names = part_names(spec)
    found = {} if tells_cure else {names[part]: _NO_CURE for part in ("not_cured", "recurrence")}
    is_omitted = regularization.omitted_terms.any(axis=1) & (aliased == terms.is_used).all(axis=1)
    for index, part in enumerate(PARTS):
        is_pseudo = regularization.has_pseudo_death and index in (DEATH_NOT_CURED, DEATH_CURED)
        if part in names and (is_pseudo or (index and parameters.baseline(index).is_zero)):
            found[names[part]] = _NO_EVENTS
        elif part in names and is_omitted[index]:
            found[names[part]] = FEW_EVENTS_NOTE
    return found


def blank(effect: Effect, note: str) -> Effect:
    nan = math.nan
    return replace(effect, estimate=nan, lower=nan, upper=nan, p=nan, note=note)


def remove_interval(effect: Effect) -> Effect:
    if math.isnan(effect.estimate) or effect.measure == "global_test":
        return blank(effect, effect.note or _NO_INTERVAL)
    return replace(blank(effect, _NO_INTERVAL), estimate=effect.estimate)


def _without_prior(effect: Effect) -> Effect:
    """A number that comes from the prior is no finding."""
    return blank(effect, _SEPARATED) if effect.note == _SEPARATED else effect


def _as_vector(flags: Bools, size: int) -> Bools:
    return np.pad(flags.ravel(), (0, size - flags.size))


def screen(problem: Problem, level: float, schema: Schema) -> tuple[Screened, ...]:
    """The paper's rule: keep a predictor that, on its own, is significant in any part.

    These fits have Weibull baselines whatever the model's, since their errors need no bootstrap.
    """
    spec, found = replace(problem.spec, baseline="weibull"), []
    for name in problem.terms.inputs.recipe.predictors:
        alone = replace(problem, terms=problem.terms.only(name), spec=spec)
        try:
            solution = alone.find_finite_fit()
            covariance = alone.spread(solution).covariance
        except Unidentified:
            found.append(Screened(name, "", None, kept=False))
            continue
        fit = Estimates.of(solution.fit.parameters.vector(), covariance, solution.fit.aliased)
        nowhere = np.zeros_like(solution.fit.aliased)
        effects = list_effects(
            [fit], alone.terms, spec, TermFlags(nowhere, nowhere, nowhere), {}, schema
        )
        tests = [(own.p, own.part) for own in effects if own.measure == "global_test"]
        p, part = min(tests, default=(1.0, ""))
        found.append(Screened(name, part, p, p < level))
    return tuple(found)
