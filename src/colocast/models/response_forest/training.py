"""A cohort made ready for small trees, and the screening of its features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from colocast import metrics
from colocast.core.results import Row
from colocast.data.cohort import Cohort
from colocast.data.questions import Task
from colocast.data.schema import Schema
from colocast.features.inputs import Inputs, Recipe
from colocast.models.predictors import with_outcomes
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.small_trees import FEWEST_IN_A_LEAF, Grower, keep_features, rank_tests
from colocast.numerics.suppression import is_small


@dataclass(frozen=True)
class Feature:
    """A column of the inputs or, for a category, whether it has one `level`."""

    column: str
    level: int | None = None

    def keys(self, schema: Schema) -> Row:
        level = "" if self.level is None else schema.column(self.column).levels[self.level]
        return {"predictor": self.column, "level": level}


def learn_inputs(known: Cohort, task: Task, predictors: tuple[str, ...]) -> Inputs:
    return Inputs.learn(known, Recipe.of(known.schema, predictors), task.landmarks)


def list_features(inputs: Inputs) -> Iterator[Feature]:
    for name, n_levels in zip(inputs.names, inputs.n_levels, strict=True):
        # Of two levels, each says all that the other does.
        levels = range(n_levels == 2, n_levels) if n_levels else [None]
        yield from (Feature(name, level) for level in levels)


def feature_values(inputs: Inputs, features: Sequence[Feature], known: Cohort) -> Floats:
    """Shape (patients, features), with nothing missing."""
    columns = dict(zip(inputs.names, inputs.transform(known).T, strict=True))
    values = np.empty((len(features), len(known)))
    for place, feature in enumerate(features):
        own = columns[feature.column]
        values[place] = own if feature.level is None else own == feature.level
    return values.T


@dataclass(frozen=True)
class Screening:
    """For each feature: its AUC with DeLong's limits, shape (features, 3); its p; and its fate."""

    features: tuple[Feature, ...]
    areas: Floats
    p: Floats
    kept: Bools
    level: float | None

    def __post_init__(self) -> None:
        size = len(self.features)
        if (self.areas.shape, self.p.shape, self.kept.shape) != ((size, 3), (size,), (size,)):
            raise ValueError("the screening table's columns differ in size")

    @property
    def nothing_passed(self) -> bool:
        return self.level is not None and not (self.p < self.level).any()

    def rows(self, schema: Schema) -> Iterator[Row]:
        for feature, area, p, kept in zip(
            self.features, self.areas, self.p, self.kept, strict=True
        ):
            found = dict(zip(("auc", "lower", "upper"), area.tolist(), strict=True))
            yield feature.keys(schema) | found | {"p": float(p), "kept": bool(kept)}


@dataclass(frozen=True, eq=False)
class Training:
    """`known` has a row for each copy of a patient, and `grower.rows` says whose it is.

    `observed`, like the grower, has each distinct patient once. It has NaN for an imputed value.
    """

    known: Cohort
    inputs: Inputs
    features: tuple[Feature, ...]
    observed: Floats
    grower: Grower

    @classmethod
    def learn(cls, cohort: Cohort, task: Task, predictors: tuple[str, ...]) -> Training:
        known, outcome = with_outcomes(cohort, task)
        _, first, rows = np.unique(known.origin, return_index=True, return_inverse=True)
        distinct = known[first]
        inputs = learn_inputs(distinct, task, predictors)
        features = tuple(list_features(inputs))
        values = feature_values(inputs, features, distinct)
        observed = values.copy()
        for place, feature in enumerate(features):
            if feature.column in predictors:
                observed[np.isnan(distinct.values[feature.column]), place] = np.nan
        # Too few values to fill two leaves are too few to test, or to print an AUC of.
        observed[:, (~np.isnan(observed)).sum(axis=0) < 2 * FEWEST_IN_A_LEAF] = np.nan
        grower = replace(Grower.of(values, outcome[first], avoid_narrow_gaps=True), rows=rows)
        return cls(known, inputs, features, observed, grower)

    @property
    def outcome(self) -> Bools:
        """For each row of `known`."""
        return self.grower.outcome[self.grower.rows]

    @property
    def has_rare_outcome(self) -> bool:
        """Whether one to four patients have one of the outcomes. Splits would describe them."""
        return bool(is_small(np.bincount(self.grower.outcome)).any())

    def screened(self, level: float | None, among: Bools | slice = slice(None)) -> Grower:
        """A grower for these rows of `known`, with the features that pass the screen in them."""
        rows = self.grower.rows[among]
        return replace(self.grower, rows=rows, kept=self._keep_features(self._p(rows), level))

    def screening(self, level: float | None) -> Screening:
        rows = self.grower.rows
        p, areas = self._p(rows), np.full((len(self.features), 3), np.nan)
        for place in np.flatnonzero(~np.isnan(p)):
            values = self.observed[rows, place]
            has = ~np.isnan(values)
            area = metrics.delong(metrics.label_binary(self.outcome[has]), values[has])
            areas[place] = area.value, area.lower, area.upper
        kept = np.isin(np.arange(len(p)), self._keep_features(p, level))
        return Screening(self.features, areas, p, kept, level)

    def _keep_features(self, p: Floats, level: float | None) -> Ints:
        return np.arange(0) if self.has_rare_outcome else keep_features(p, level)

    def _p(self, rows: Ints) -> Floats:
        if self.has_rare_outcome:
            return np.full(len(self.features), np.nan)
        return rank_tests(self.observed[rows], self.grower.outcome[rows])
