"""A model's inputs: its predictors as one complete matrix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.schema import Column, Schema
from colocast.data.timing import earlier_value
from colocast.features.imputation import Imputer, typical_value
from colocast.features.marker_scores import Fpca, MarkerScores
from colocast.features.markers import MarkerSummary, summarise
from colocast.features.rare_values import find_near_constants, find_rare_levels, has_rare_absence
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import is_distinctive, round_distinctive

# Far more than any column has. A damaged count would otherwise take all the memory.
_MOST_LEVELS = 100_000


def check_levels(*counts: int) -> None:
    if not all(0 <= count <= _MOST_LEVELS for count in counts):
        raise ValueError("a number of levels is out of range")


@dataclass(frozen=True)
class Recipe:
    """The columns of the matrix: predictors, flags, marker summaries, and scores of the `scored`.

    A predictor is flagged where its being unknown may itself say something: a number with
    `missing_level`, and a value that each patient learns at a different time.
    """

    predictors: tuple[str, ...]
    flagged: tuple[str, ...]
    markers: tuple[tuple[str, MarkerSummary], ...]
    scored: tuple[str, ...] = ()
    fpca: Fpca = field(default_factory=Fpca)
    damping: float = 0.0

    @classmethod
    def of(cls, schema: Schema, predictors: tuple[str, ...]) -> Recipe:
        flagged = tuple(name for name in predictors if _needs_flag(schema.columns[name]))
        return cls(predictors, flagged, ())

    @property
    def measured(self) -> tuple[str, ...]:
        """The markers that any column is made from."""
        return tuple(dict.fromkeys([*(marker for marker, _ in self.markers), *self.scored]))

    @property
    def names(self) -> tuple[str, ...]:
        """All but the scores, whose number is learned."""
        flags = (f"{name}_unknown" for name in self.flagged)
        return (*self.predictors, *flags, *self.marker_names)

    @property
    def marker_names(self) -> tuple[str, ...]:
        return tuple(f"{marker}_{feature}" for marker, feature in self.markers)


def _needs_flag(column: Column) -> bool:
    is_dated = column.known_from is not None and column.known_after is None
    return (is_dated and column.before is None) or (column.missing_level and not column.levels)


@dataclass(frozen=True)
class Inputs:
    """What was learned about the predictors, without looking at any outcome.

    Attributes
    ----------
    n_levels : tuple of int
        For each column, its number of levels, or 0 for a number.
    ranges : dict
        For each number, the training range, rounded outwards so as to point to no patient.
    marker_medians : tuple of float
        What stands in for each marker summary, for a patient without measurements.
    masked_levels : dict
        Each category's levels that one to four patients had. They are imputed, as if missing.
    constants : dict
        The numbers and flags that set only one to four patients apart, each with the one value
        that stands in for every patient's.
    """

    recipe: Recipe
    n_levels: tuple[int, ...]
    ranges: dict[str, tuple[float, float]]
    imputer: Imputer
    marker_medians: tuple[float, ...]
    scores: MarkerScores | None = None
    masked_levels: dict[str, tuple[int, ...]] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_levels(*self.n_levels)
        sizes = (len(self.n_levels), len(self.imputer.typical), len(self.marker_medians))
        if sizes != (len(self.names), len(self.recipe.predictors), len(self.recipe.markers)):
            raise ValueError("the imputer does not match the predictors")
        if not {*self.masked_levels, *self.constants} <= set(self.recipe.names):
            raise ValueError("masked_levels or constants names a column that is no predictor")

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.recipe.names, *(self.scores.names if self.scores else ()))

    @property
    def from_markers(self) -> tuple[str, ...]:
        return self.names[len(self.recipe.predictors) + len(self.recipe.flagged) :]

    def is_rare_contrast(self, name: str, level: int) -> bool:
        """Whether the effect of a number, or of `level` against level 0, involves a rare value."""
        return name in self.constants or not {0, level}.isdisjoint(self.masked_levels.get(name, ()))

    def having(
        self, levels: Mapping[str, Sequence[int]], values: Floats
    ) -> Iterator[tuple[str, Bools]]:
        """Each category with listed levels, and which rows of `values` have one of them."""
        for name, own in levels.items():
            if own:
                yield name, np.isin(values[:, self.names.index(name)], own)

    def having_any(self, levels: Mapping[str, Sequence[int]], values: Floats) -> Bools:
        found = np.zeros(len(values), dtype=bool)
        for _, patients in self.having(levels, values):
            found |= patients
        return found

    @classmethod
    def learn(
        cls,
        cohort: Cohort,
        recipe: Recipe,
        landmarks: Sequence[Duration],
        *,
        at_risk: Cohort | None = None,
        is_prefitted: bool = False,
    ) -> Inputs:
        """Fit the imputer, the marker scores and the ranges to `cohort`.

        Parameters
        ----------
        at_risk : Cohort, optional
            The patients that the model will be fitted to, if not all. Rare values are counted here.
        is_prefitted : bool
            Whether the model's coefficients come from elsewhere, so that no value is too rare.
        """
        cohort = _select_distinct_patients(cohort, landmarks[-1])
        counted = cohort if at_risk is None else _select_distinct_patients(at_risk, landmarks[-1])
        checked = () if is_prefitted else recipe.predictors
        masked_levels = find_rare_levels(counted, checked)
        constants = find_near_constants(counted, checked) | {
            f"{name}_unknown": 0.0
            for name in recipe.flagged
            if name in checked and name not in cohort.known_at and has_rare_absence(counted, name)
        }
        n_levels = [len(cohort.schema.columns[name].levels) for name in recipe.predictors]
        # A predictor that is known late must not help to fill in one that is used early.
        usable = [name not in cohort.known_at for name in recipe.predictors]
        values = as_matrix(cohort, recipe.predictors)
        _mask_rare_values(values, cohort.schema, recipe, masked_levels, constants)
        imputer = Imputer.learn(values, n_levels, usable)
        numbers = {
            n: cohort.values[n] for n in recipe.predictors if not cohort.schema.columns[n].levels
        }
        known = [cohort.as_of(landmark.days) for landmark in landmarks] if recipe.measured else []
        for name, (marker, feature) in zip(recipe.marker_names, recipe.markers, strict=True):
            numbers[name] = np.concatenate(
                [summarise(own.markers[marker], feature, recipe.damping) for own in known]
            )
        scores = MarkerScores.learn(cohort, recipe.scored, recipe.fpca)
        if scores:
            scored = np.vstack([scores.transform(own) for own in known])
            numbers |= dict(zip(scores.names, scored.T, strict=True))
        n_derived = len(recipe.names) - len(n_levels) + (scores.n_scores if scores else 0)
        return cls(
            recipe,
            (*n_levels, *[0] * n_derived),
            {name: rounded_range(own) for name, own in numbers.items() if not np.isnan(own).all()},
            imputer,
            tuple(
                _compute_marker_median(numbers[name], len(cohort)) for name in recipe.marker_names
            ),
            scores,
            masked_levels,
            constants,
        )

    def transform(self, known: Cohort) -> Floats:
        """Shape (patients, columns), with nothing missing, for a cohort `as_of` some time."""
        recipe, values = self.recipe, as_matrix(known, self.recipe.predictors)
        flags = []
        for place, name in enumerate(recipe.predictors):
            unknown = _not_to_impute(known, name)
            stand_in = earlier_value(known.schema.columns[name])
            values[unknown, place] = self.imputer.typical[place] if np.isnan(stand_in) else stand_in
            if name in recipe.flagged:
                flags.append(unknown & (f"{name}_unknown" not in self.constants))
        _mask_rare_values(values, known.schema, recipe, self.masked_levels, self.constants)
        summaries = [
            np.nan_to_num(summarise(known.markers[marker], feature, recipe.damping), nan=median)
            for (marker, feature), median in zip(recipe.markers, self.marker_medians, strict=True)
        ]
        summaries += [self.scores.transform(known)] if self.scores else []
        filled = self.imputer.fill(values)
        return np.column_stack([filled, *flags, *summaries]) if flags or summaries else filled


def _select_distinct_patients(cohort: Cohort, landmark: Duration) -> Cohort:
    """Bootstrap copies must not pass for the several patients of a level or of a donor pool."""
    return cohort[np.unique(cohort.origin, return_index=True)[1]].as_of(landmark.days)


def _mask_rare_values(
    values: Floats,
    schema: Schema,
    recipe: Recipe,
    masked_levels: Mapping[str, Sequence[int]],
    constants: Mapping[str, float],
) -> None:
    """Overwrite the rare values in `values`, which has a column for each predictor."""
    for name, column in zip(recipe.predictors, values.T, strict=True):
        if name in constants:
            column[:] = constants[name]
        elif levels := masked_levels.get(name):
            stand_in = earlier_value(schema.columns[name])
            column[np.isin(column, levels)] = np.nan if stand_in in levels else stand_in


def _compute_marker_median(summaries: Floats, patient_count: int) -> float:
    """Return the rounded median of `summaries`: all patients, for each landmark in turn."""
    by_patient = np.sort(summaries.reshape(-1, patient_count), axis=0)
    # A value that a patient keeps over several landmarks is still one patient's.
    is_new = np.diff(by_patient, axis=0, prepend=np.nan) != 0
    return float(round_distinctive([typical_value(summaries, 0)], by_patient[is_new])[0])


def as_matrix(cohort: Cohort, names: Sequence[str]) -> Floats:
    matrix = np.empty((len(cohort), len(names)))
    for place, name in enumerate(names):
        matrix[:, place] = cohort.values[name]
    return matrix


def _not_to_impute(known: Cohort, name: str) -> Bools:
    """Who lacks a value that is not due yet, or whose absence has a meaning of its own."""
    column, absent = known.schema.columns[name], np.isnan(known.values[name])
    if column.missing_level or column.before is not None:
        return absent
    return absent & np.isinf(known.known_at.get(name, 0.0))


def rounded_range(values: Floats) -> tuple[float, float]:
    """Return round bounds of `values`, of which neither is one patient's distinctive value."""
    known = values[~np.isnan(values)]
    lowest, highest = known.min(), known.max()
    max_step = (highest - lowest) / 10 or abs(highest) or 1
    if len(known) < MIN_GROUP_SIZE:
        max_step = max(max_step, abs(lowest), abs(highest))
    digits = -int(np.floor(np.log10(max_step)))
    factor = max(size for size in (1, 2, 5) if size == 1 or size <= max_step * 10.0**digits)
    step = factor * 10.0**-digits
    bounds = step * np.array([np.floor(round(lowest / step, 9)), np.ceil(round(highest / step, 9))])
    extremes = np.sort(known[(known == lowest) | (known == highest)])
    bounds += step * np.array([-1, 1]) * is_distinctive(bounds, extremes)
    return round(float(bounds[0]), digits), round(float(bounds[1]), digits)
