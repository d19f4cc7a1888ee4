"""A cohort made ready for a logistic regression."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.problems import list_values
from colocast.data.questions import Task
from colocast.errors import InputError
from colocast.features.design import Design, Splines
from colocast.features.inputs import Inputs, Recipe, as_matrix
from colocast.models.predictors import recipe_flags, with_outcomes
from colocast.numerics.arrays import Floats
from colocast.numerics.logistic import cross_products, whiten
from colocast.numerics.logistic_sample import LogisticSample

# A term takes part in a dependency if it supplies at least this share of the other's spread.
_INVOLVED = 1e-5
_MAX_LISTED_COUNT = 6


@dataclass(frozen=True, eq=False)
class Training:
    """`values` and `sample` have a row for each distinct patient; `sample` counts the copies."""

    inputs: Inputs
    design: Design
    values: Floats
    sample: LogisticSample

    @classmethod
    def learn(
        cls, cohort: Cohort, task: Task, predictors: tuple[str, ...], splines: Splines
    ) -> Training:
        known = with_outcomes(cohort, task)[0]
        inputs = Inputs.learn(known, Recipe.of(cohort.schema, predictors), task.landmarks)
        # Imputed values crowd the middle, so knots and quartiles come from the observed ones.
        flags = np.zeros((len(known), len(inputs.recipe.flagged)))
        design = Design.learn(inputs, np.hstack([as_matrix(known, predictors), flags]), splines)
        return cls.of(cohort, task, inputs, design)

    @classmethod
    def of(cls, cohort: Cohort, task: Task, inputs: Inputs, design: Design) -> Training:
        known, outcome = with_outcomes(cohort, task)
        _, rows, counts = np.unique(known.origin, return_index=True, return_counts=True)
        values = inputs.transform(known)
        values = values if np.array_equal(rows, np.arange(len(known))) else values[rows]
        sample = LogisticSample(design.with_intercept(values), outcome[rows], counts.astype(float))
        return cls(inputs, design, values, sample)

    @property
    def variables(self) -> dict[str, list[int]]:
        """Each predictor's columns in the sample, with that of its flag for being unknown."""
        terms, recipe = self.design.terms, self.inputs.recipe
        for name, flag in recipe_flags(recipe).items():
            terms[name] += terms[flag]
        return {name: [1 + term for term in terms[name]] for name in recipe.predictors}

    def refuse_dependencies(self, cohort: Cohort) -> None:
        """`cohort` must match the sample row for row: no copies, and no unknown outcomes."""
        patient_count, coefficient_count = self.sample.matrix.shape
        if coefficient_count > patient_count:
            raise InputError(
                f"There are more predictors than patients: {len(self.inputs.recipe.predictors):,} "
                f"predictors need {coefficient_count:,} coefficients, and {patient_count:,} "
                "patients have a known outcome. Use far fewer `predictors`, or a "
                '`kind = "response_forest"` model.'
            )
        products = cross_products(self.sample.matrix, self.sample.counts)
        found = list(dict.fromkeys(self._dependencies(products)))
        # Imputed values blur a dependency, which the patients with every value still show.
        complete = ~np.isnan(as_matrix(cohort, self.inputs.recipe.predictors)).any(axis=1)
        if not found and max(len(cohort) / 2, 10 * len(products)) <= complete.sum() < len(cohort):
            among = cross_products(self.sample.matrix, self.sample.counts * complete)
            found = list(dict.fromkeys(self._dependencies(among)))
        if found:
            listed = "; ".join(
                f"{list_values(names[:-1], _MAX_LISTED_COUNT)} and {names[-1]!r}"
                for names in found[:_MAX_LISTED_COUNT]
            )
            if len(found) > _MAX_LISTED_COUNT:
                listed += f"; and {len(found) - _MAX_LISTED_COUNT:,} more sets"
            raise InputError(
                f"These predictors are collinear: {listed}. In these patients, one of them (or one "
                "of its levels) follows exactly from the rest, so their effects cannot be told "
                "apart. Remove one from `predictors`, or merge levels with `recode` under "
                "[columns.NAME]."
            )
        for block in self.design.blocks:
            own = [0, *(1 + term for term in self.design.terms[block.name])]
            if block.knots and whiten(products[np.ix_(own, own)])[1].any():
                raise InputError(
                    f"Column '{block.name}' has too few distinct values around the knots "
                    f"{', '.join(f'{knot:g}' for knot in block.knots)}. Give fewer knots in "
                    "`splines`, inside the range of its values and in its unit, or none."
                )

    def _dependencies(self, products: Floats) -> Iterator[tuple[str, ...]]:
        """Sets of predictors that determine each other. A constant or an absent level is none."""
        whitener, aliased = whiten(products)
        spread, variables = np.sqrt(np.diag(products)), self.variables
        for term in np.flatnonzero(aliased):
            shares = np.abs(whitener @ (whitener.T @ products[term])) * spread
            involved = shares > _INVOLVED * spread[term]
            involved[term] = True
            names = tuple(name for name, own in variables.items() if involved[own].any())
            if len(names) > 1:
                yield names
