"""Finding the predictors' levels that few patients have, and suppressing their ratios."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from colocast.core.results import Effect
from colocast.data.cohort import Cohort
from colocast.data.outcomes import Outcome
from colocast.data.schema import Schema
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.suppression import SUPPRESSED_NOTE, is_small


def count_levels(values: Floats, level_count: int) -> Ints:
    """Return the number of patients with each level. NaN is not counted."""
    return np.bincount(values[~np.isnan(values)].astype(int), minlength=level_count)


def find_small_levels(values: Floats, level_count: int) -> tuple[int, ...]:
    """Return the indices of the levels that one to four patients have.

    A number (`level_count` 0) gives `(0,)` if one to four patients have a value, or a value other
    than the most frequent one.
    """
    if level_count:
        return tuple(np.flatnonzero(is_small(count_levels(values, level_count))).tolist())
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return (0,) if is_small([counts.sum(), counts.sum() - counts.max(initial=0)]).any() else ()


def list_small_levels(cohort: Cohort) -> dict[str, tuple[int, ...]]:
    """Return `find_small_levels` of each predictor that has any."""
    return {
        name: small_levels
        for name, values in cohort.values.items()
        if (small_levels := find_small_levels(values, len(cohort.schema.column(name).levels)))
    }


def list_small_causes(outcome: Outcome) -> list[str]:
    """Return the causes with one to four events."""
    event_counts = np.bincount(outcome.cause, minlength=len(outcome.causes) + 1)[1:]
    return [outcome.causes[index] for index in np.flatnonzero(is_small(event_counts))]


def is_small_contrast(contrast: str, levels: tuple[str, ...], small_levels: Sequence[int]) -> bool:
    """Return whether a ratio involves one of the `small_levels` of a predictor."""
    if 0 in small_levels:
        return True
    return any(contrast == f"{levels[index]} vs {levels[0]}" for index in small_levels)


def suppress_small_effects(
    effects: Iterable[Effect],
    schema: Schema,
    small_levels: Mapping[str, Sequence[int]],
    small_causes: Sequence[str] = (),
) -> tuple[Effect, ...]:
    """Blank the ratios of the `small_levels`, and the ratios and tests of the `small_causes`.

    The ratio for a level of one patient discloses that patient's outcome, and the ratios for a
    cause with one event disclose that patient's predictors. `Inputs` masks small levels before a
    fit, but a custom kind need not use it.
    """

    def suppress_effect(effect: Effect) -> Effect:
        name, nan = effect.predictor, math.nan
        is_disclosive = effect.part in small_causes or (
            name in small_levels
            and effect.contrast != ""
            and is_small_contrast(effect.contrast, schema.column(name).levels, small_levels[name])
        )
        if not is_disclosive:
            return effect
        return replace(effect, estimate=nan, lower=nan, upper=nan, p=nan, note=SUPPRESSED_NOTE)

    return tuple(map(suppress_effect, effects))
