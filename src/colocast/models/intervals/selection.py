"""Choosing a bounded set of terms for one cause's pilot model.

Non-linear terms and interactions go to the columns with the largest effects, and to any others
whose score test passes a Bonferroni threshold, which noise rarely does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.special import chdtri

from colocast.models.intervals.basis import LINEAR, MAX_FREQUENCY, NO_COLUMN, QUADRATIC, Basis, Term
from colocast.models.intervals.likelihood import Observations, PilotLikelihood
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.horseshoe import find_mode
from colocast.numerics.privacy import MIN_GROUP_SIZE

MAX_LINEAR_TERMS = 400
_MAX_CURVED_COLUMNS, _MAX_ROUGH_COLUMNS, _MAX_INTERACTING_COLUMNS = 10, 5, 6
_MAX_TIME_VARYING_COLUMNS, _MAX_SCREENED_PAIRS, _MAX_SURFACES = 10, 6, 3
_MAX_INTERACTING_LEVELS, _MIN_KNOTS_FOR_CURVE = 5, 4
_SMOOTH_FREQUENCIES, _ROUGH_FREQUENCIES = range(1, 4), range(4, MAX_FREQUENCY + 1)
_FAMILYWISE_ERROR_RATE = 0.1
_SCREENING_PRIOR_SD = 0.3


@dataclass(frozen=True)
class TermGroup:
    """Terms that share a prior scale. Their `weights` give the group a variance of about 1."""

    family: str
    terms: list[Term]
    weights: list[float]
    time_covariate: int = 0


class TermSelector:
    """`encoded` is the result of `basis.encode_values` for the rows of `observations`."""

    def __init__(
        self, basis: Basis, encoded: Floats, patients: Ints, observations: Observations
    ) -> None:
        self._basis, self._encoded, self._observations = basis, encoded, observations
        self._patients = patients

    def build_linear_group(self, column: int) -> TermGroup:
        return _build_main_effect("linear", column, self._get_linear_functions(column))

    def evaluate_groups(self, groups: list[TermGroup]) -> Floats:
        """Return the weighted terms, shape (terms, rows)."""
        terms = np.array([term for group in groups for term in group.terms], int).reshape(-1, 4)
        weights = np.array([weight for group in groups for weight in group.weights])
        return np.asarray(self._basis.evaluate_terms(self._encoded, terms) * weights[:, None])

    def rank_columns(self) -> tuple[list[int], int]:
        """Return the columns in order of marginal association, and how many are significant."""
        _, residuals, variances = self._fit_ridge([])
        groups = map(self.build_linear_group, range(len(self._encoded)))
        excesses = np.array(
            [self._compute_excess_score(group, residuals, variances) for group in groups]
        )
        return np.argsort(-excesses, kind="stable").tolist(), int(np.sum(excesses > 0))

    def select_groups(self, columns: list[int], covariate_count: int) -> list[TermGroup]:
        """Return all groups for `columns`, in order of time covariate."""
        linear = {column: self.build_linear_group(column) for column in columns}
        effects, residuals, variances = self._fit_ridge(list(linear.values()))
        importances = {
            column: variances @ _subtract_mean(effect, variances) ** 2
            for column, effect in zip(columns, effects, strict=True)
        }
        curves = {
            column: _build_smooth_group(column) for column in columns if self._can_bend(column)
        }
        for column, group in curves.items():
            if (excess := self._compute_excess_score(group, residuals, variances)) > 0:
                importances[column] += excess + self._compute_threshold(len(group.terms))
        ranked = sorted(columns, key=importances.__getitem__, reverse=True)
        curved = [column for column in ranked if column in curves][:_MAX_CURVED_COLUMNS]
        groups = [*linear.values(), *(curves[column] for column in curved)]
        groups += [
            _build_main_effect("rough", column, _get_cosines(_ROUGH_FREQUENCIES))
            for column in curved[:_MAX_ROUGH_COLUMNS]
        ]
        directions = dict(zip(columns, effects, strict=True))
        groups += self._select_interactions(ranked, directions, residuals, variances)
        return groups + [
            TermGroup("time", linear[column].terms, linear[column].weights, covariate)
            for covariate in range(1, covariate_count)
            for column in self._filter_interacting(ranked)[:_MAX_TIME_VARYING_COLUMNS]
        ]

    def _select_interactions(
        self, ranked: list[int], effects: dict[int, Floats], residuals: Floats, variances: Floats
    ) -> Iterator[TermGroup]:
        if len(columns := self._filter_interacting(ranked)) < 2:
            return
        directions = _subtract_mean(np.array([effects[column] for column in columns]), variances)
        information = (directions**2 * variances) @ (directions**2).T
        scores = ((directions * residuals) @ directions.T) ** 2 / np.maximum(information, 1e-300)
        pairs = sorted(combinations(range(len(columns)), 2), key=scores.__getitem__, reverse=True)
        threshold = chdtri(1, _FAMILYWISE_ERROR_RATE / len(pairs))
        selected = [
            (columns[first], columns[second])
            for rank, (first, second) in enumerate(pairs)
            if second < _MAX_INTERACTING_COLUMNS
            or (rank < _MAX_SCREENED_PAIRS and scores[first, second] > threshold)
        ]
        selected = [pair for pair in selected if not self._has_small_cell(*pair)]
        for pair in selected:
            yield _build_interaction("interaction", pair, *map(self._get_linear_functions, pair))
        for pair in [pair for pair in selected if any(map(self._can_bend, pair))][:_MAX_SURFACES]:
            yield _build_interaction("surface", pair, *map(self._get_surface_functions, pair))

    def _fit_ridge(self, groups: list[TermGroup]) -> tuple[list[Floats], Floats, Floats]:
        """Return each group's contribution to each row, and each row's residual and variance."""
        matrix = self.evaluate_groups(groups)
        likelihood = PilotLikelihood(self._observations, [matrix])
        prior_sds = np.append(np.inf, np.full(likelihood.size - 1, _SCREENING_PRIOR_SD))
        mode, _, _ = find_mode(likelihood, prior_sds, np.zeros(likelihood.size))
        stops = np.cumsum([len(group.terms) for group in groups], dtype=int)
        contributions = np.split(mode[likelihood.baseline_size :, None] * matrix, stops)[:-1]
        residuals, variances = (array.sum(axis=1) for array in likelihood.compute_residuals(mode))
        return [terms.sum(axis=0) for terms in contributions], residuals, variances

    def _compute_excess_score(
        self, group: TermGroup, residuals: Floats, variances: Floats
    ) -> float:
        """Return the group's score statistic minus its Bonferroni threshold."""
        matrix = _subtract_mean(self.evaluate_groups([group]), variances)
        score, information = matrix @ residuals, (matrix * variances) @ matrix.T
        statistic = score @ np.linalg.solve(information + 1e-3 * np.eye(len(score)), score)
        return float(statistic - self._compute_threshold(len(score)))

    def _compute_threshold(self, term_count: int) -> float:
        return float(chdtri(term_count, _FAMILYWISE_ERROR_RATE / len(self._encoded)))

    def _get_linear_functions(self, column: int) -> dict[int, float]:
        level_count = self._basis.level_counts[column]
        if level_count == 2:
            return {1: np.sqrt(2)}
        return dict.fromkeys(range(level_count), 1.0) or {LINEAR: 1.0}

    def _get_surface_functions(self, column: int) -> dict[int, float]:
        if self._can_bend(column):
            return _get_cosines(range(1, 5))
        return self._get_linear_functions(column)

    def _can_bend(self, column: int) -> bool:
        return len(np.unique(self._basis.knots[column])) >= _MIN_KNOTS_FOR_CURVE

    def _filter_interacting(self, columns: list[int]) -> list[int]:
        level_counts = self._basis.level_counts
        return [column for column in columns if level_counts[column] <= _MAX_INTERACTING_LEVELS]

    def _has_small_cell(self, first: int, second: int) -> bool:
        """Whether an interaction of two discrete columns would describe under five patients."""
        if self._can_bend(first) or self._can_bend(second):
            return False
        first_codes, second_codes = (
            np.unique(self._encoded[column].round(), return_inverse=True)[1]
            for column in (first, second)
        )
        cells = first_codes * (second_codes.max() + 1) + second_codes
        cell_count = cells.max() + 1
        sizes = np.bincount(np.unique(self._patients * cell_count + cells) % cell_count)
        return bool(np.any((sizes > 0) & (sizes < MIN_GROUP_SIZE)))


def _subtract_mean(values: Floats, weights: Floats) -> Floats:
    return np.asarray(values - (values @ weights)[..., None] / weights.sum())


def _get_cosines(frequencies: range) -> dict[int, float]:
    """Return cosines with weights of 1 / frequency, the spectrum of a step or a random walk."""
    weights = 1 / np.array(frequencies)
    weights /= np.linalg.norm(weights)
    return {QUADRATIC + k: weight for k, weight in zip(frequencies, weights, strict=True)}


def _build_smooth_group(column: int) -> TermGroup:
    functions = {QUADRATIC: 1.0} | _get_cosines(_SMOOTH_FREQUENCIES)
    return _build_main_effect("smooth", column, functions)


def _build_main_effect(family: str, column: int, functions: dict[int, float]) -> TermGroup:
    return _build_interaction(family, (column, NO_COLUMN), functions, {0: 1.0})


def _build_interaction(
    family: str, columns: tuple[int, int], first: dict[int, float], second: dict[int, float]
) -> TermGroup:
    pairs = list(product(first, second))
    terms = [(columns[0], one, columns[1], other) for one, other in pairs]
    return TermGroup(family, terms, [first[one] * second[other] for one, other in pairs])
