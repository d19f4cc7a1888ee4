"""The design matrix of the cure model, and the levels whose effects it cannot estimate."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import null_space

from colocast.data.cohort import Cohort
from colocast.features.design import Design
from colocast.features.inputs import Inputs
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.checks import check_array
from colocast.numerics.cure import PARTS, CureSpec

_COLLINEARITY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Terms:
    """How patients become the matrix, and which predictors each part has.

    With one baseline and two sets of coefficients, the two death hazards are equal where the terms
    are zero. So there the terms are not `centred`, and the model is the one that R fits.

    Attributes
    ----------
    level_constraints : array, shape (1 + indicators, constraints), optional
        Its columns span the null space of a constant and the training patients' indicator terms.
        Files before format 4 have none.
    """

    inputs: Inputs
    design: Design
    predictors: dict[str, tuple[str, ...]]
    centred: bool
    level_constraints: Floats | None = None

    def __post_init__(self) -> None:
        named = {name for part_predictors in self.predictors.values() for name in part_predictors}
        if tuple(self.predictors) != PARTS or not named <= self.design.terms.keys():
            raise ValueError("the cure model's parts do not match its predictors")
        constraints = self.level_constraints
        if constraints is not None:
            shape = (1 + int(self.is_indicator.sum()), *constraints.shape[-1:])
            check_array("level_constraints", constraints, shape)

    def fit_level_constraints(self, values: Floats) -> Self:
        indicators = self._get_indicators(values)
        constraints = null_space(indicators.T @ indicators, rcond=1e-12)
        if constraints.size:
            # The projection is unique. A basis's orientation would depend on the levels' counts.
            constraints = (constraints @ constraints.T).round(10)
        return replace(self, level_constraints=constraints)

    @property
    def columns(self) -> dict[str, list[int]]:
        terms = self.design.terms
        return {
            part: [term for name in part_predictors for term in terms[name]]
            for part, part_predictors in self.predictors.items()
        }

    @property
    def is_used(self) -> Bools:
        """Shape (parts, terms): whether the part has the term."""
        indices = np.arange(self.design.width)
        return np.array([np.isin(indices, columns) for columns in self.columns.values()])

    @property
    def is_indicator(self) -> Bools:
        blocks = self.design.blocks
        return np.repeat([block.n_levels for block in blocks], [b.width for b in blocks]) > 0

    def get_values(self, cohort: Cohort) -> Floats:
        return self.inputs.transform(cohort.as_of(0))

    def matrix(self, cohort: Cohort) -> Floats:
        return self.expand(self.get_values(cohort))

    def expand(self, values: Floats) -> Floats:
        matrix = self.design.transform(values)
        return matrix if self.centred else matrix - self.design.transform(0 * values[:1])

    def find_unseen_combinations(self, values: Floats, aliased: Bools, sparse: Bools) -> Bools:
        """The patients whose levels are no linear combination of the training patients'."""
        is_unseen = np.zeros(len(values), dtype=bool)
        if self.level_constraints is None:
            for name, levels in self.unseen_levels(aliased, sparse).items():
                is_unseen |= np.isin(values[:, self.inputs.names.index(name)], levels)
            return is_unseen
        residuals = self._get_indicators(values) @ self.level_constraints
        return np.asarray((np.abs(residuals) > _COLLINEARITY_TOLERANCE).any(axis=1))

    def _get_indicators(self, values: Floats) -> Floats:
        return np.column_stack([np.ones(len(values)), self.expand(values)[:, self.is_indicator]])

    def unseen_levels(self, aliased: Bools, sparse: Bools) -> dict[str, list[int]]:
        """Each category's levels that no part could learn about. Flags are (parts, terms).

        Files before format 4 show this only by their flags. Without the reference, it is another
        level's term that is left out. So the reference is listed too wherever a term is, unless
        it is known to have had events.
        """
        levels_by_predictor = {}
        for block in self.design.blocks:
            parts = [
                index
                for index, part_predictors in enumerate(self.predictors.values())
                if block.name in part_predictors
            ]
            cells = np.ix_(parts, self.design.terms[block.name])
            if block.n_levels and parts and (left_out := aliased[cells].all(axis=0)).any():
                unseen = np.append(sparse[cells].all(), left_out)
                levels_by_predictor[block.name] = np.flatnonzero(unseen).tolist()
        return levels_by_predictor

    def absent_levels(self, cohort: Cohort) -> dict[str, tuple[int, ...]]:
        """The levels that none of these patients has, of each category that some part uses."""
        used = {name for part_predictors in self.predictors.values() for name in part_predictors}
        levels_by_predictor = {}
        values = self.get_values(cohort)
        for block, column in zip(self.design.blocks, values.T, strict=True):
            if block.n_levels and block.name in used:
                counts = np.bincount(column.astype(int), minlength=block.n_levels)
                levels_by_predictor[block.name] = tuple(np.flatnonzero(counts == 0).tolist())
        return levels_by_predictor

    def only(self, name: str) -> Terms:
        kept = {
            part: (name,) * (name in part_predictors)
            for part, part_predictors in self.predictors.items()
        }
        return replace(self, predictors=kept)


def count_terms(terms: Terms, spec: CureSpec, predicts_recurrence: bool) -> int:
    """Count the coefficients of the parts that model the predicted event."""
    counts = {part: len(columns) for part, columns in terms.columns.items()}
    if predicts_recurrence:
        return counts["not_cured"] + counts["recurrence"]
    shared_count = counts["death_cured"] * spec.shares_death_coef
    extra_count = (spec.death_hazards == "proportional") + spec.recurrence_time_effect
    return sum(counts.values()) - shared_count + extra_count
