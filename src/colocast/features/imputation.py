"""The stored imputer: deterministic chained predictive mean matching, blind to outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from colocast.features.rare_values import compute_majority_values
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.matching import Terms, choose_terms, regress
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_between, round_distinctive
from colocast.numerics.suppression import is_small

_SWEEPS = 4
_DONORS_IN_A_POOL = 25
_MOST_POOLS = 20
# Twenty pools are placed no better by more patients than this.
_MOST_PATIENTS = 20_000


def typical_value(values: Floats, n_levels: int) -> float:
    """The commonest level, or a median that is itself a possible value."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return 0.0
    return float(np.bincount(known.astype(int)).argmax() if n_levels else known[len(known) // 2])


def compute_typical_values(groups: Sequence[Floats], population: Floats, n_levels: int) -> Floats:
    """Return each group's `typical_value`, rounded where it would be one patient's number.

    `population` has the variable's value, or NaN, for each patient.
    """
    values = np.array([typical_value(group, n_levels) for group in groups])
    return values if n_levels else round_distinctive(values, population)


@dataclass(frozen=True)
class Matcher:
    """Imputes one variable. Donors are pooled by their score, between `edges`.

    Only each pool's typical value is kept, so nothing here describes a single patient.
    """

    terms: Terms
    coef: Floats
    edges: Floats
    pool_values: Floats

    def __post_init__(self) -> None:
        lengths = {len(self.terms.variable), len(self.terms.level), len(self.coef)}
        if len(lengths) > 1 or len(self.pool_values) != len(self.edges) + 1:
            raise ValueError("an imputer's arrays differ in size")

    @classmethod
    def learn(
        cls, terms: Terms, donors: Floats, variable: int, n_levels: int, population: Floats
    ) -> Matcher:
        """`population` has the variable's value for every patient, whether a donor or not."""
        target = donors[:, variable]
        n_pools = min(len(donors) // _DONORS_IN_A_POOL, _MOST_POOLS)
        if n_pools < 2:
            none = terms[np.empty(0, np.int64)]
            values = compute_typical_values([target], population, n_levels)
            return cls(none, np.empty(0), np.empty(0), values)
        matrix = terms.expand(donors)
        if len(kept := _find_common_terms(terms, matrix)) < matrix.shape[1]:
            terms, matrix = terms[kept], matrix[:, kept]
        coef = regress(matrix, target, n_levels)[0]
        scores = (matrix * coef).sum(axis=1)
        order = np.argsort(scores)
        ranked = scores[order]
        edges = _pool_edges(ranked, n_pools)
        pools = np.split(target[order], np.searchsorted(ranked, edges, "right"))
        return cls(terms, coef, edges, compute_typical_values(pools, population, n_levels))

    def impute(self, filled: Floats) -> Floats:
        # Not a matrix product: BLAS rounds a row differently according to its neighbours.
        scores = (self.terms.expand(filled) * self.coef).sum(axis=1)
        return np.asarray(self.pool_values[np.searchsorted(self.edges, scores)])


def _find_common_terms(terms: Terms, matrix: Floats) -> Ints:
    """Return the indices of the terms that do not set one to four donors apart from the rest.

    The coefficient of such a term is those donors' own residual.
    """
    is_kept = ~is_small(np.count_nonzero(matrix != compute_majority_values(matrix), axis=0))
    for variable in np.unique(terms.variable[terms.level >= 0]):
        indices = np.flatnonzero(is_kept & (terms.variable == variable))
        counts = np.count_nonzero(matrix[:, indices], axis=0)
        # Levels without a term form the reference group. If it is small, another level joins it.
        if is_small(len(matrix) - counts.sum()):
            is_kept[indices[counts.argmax()]] = False
    return np.flatnonzero(is_kept)


def _pool_edges(ranked: Floats, n_pools: int) -> Floats:
    """Near-equal pools of at least `MIN_GROUP_SIZE`, never dividing equal scores."""
    stops, start = [], 0
    for pool in range(1, n_pools):
        stop = int(np.searchsorted(ranked, ranked[pool * len(ranked) // n_pools - 1], "right"))
        if min(stop - start, len(ranked) - stop) >= MIN_GROUP_SIZE:
            stops.append(stop)
            start = stop
    indices = np.array(stops, dtype=int)
    return round_between(ranked[indices - 1], ranked[indices])


@dataclass(frozen=True)
class Imputer:
    """Fills each row from its own other values, so one new patient can be imputed alone."""

    typical: Floats
    matchers: tuple[Matcher, ...]

    def __post_init__(self) -> None:
        if len(self.typical) != len(self.matchers):
            raise ValueError("the imputer does not match its variables")

    @classmethod
    def learn(cls, values: Floats, n_levels: Sequence[int], usable: Sequence[bool]) -> Imputer:
        """`values` has one row for each patient. Only `usable` variables predict the others."""
        columns = values.T
        typical = np.array(
            [
                compute_typical_values([column], column, level_count)[0]
                for column, level_count in zip(columns, n_levels, strict=True)
            ]
        )
        if len(values) > _MOST_PATIENTS:
            values = values[np.random.default_rng(0).permutation(len(values))[:_MOST_PATIENTS]]
        missing = np.isnan(values)
        filled = np.where(missing, typical, values)
        terms = choose_terms(filled, n_levels, usable)

        def learn_matcher(variable: int) -> Matcher:
            gaps = missing[:, variable]
            donors = filled[~gaps] if gaps.any() else filled
            return Matcher.learn(
                terms[variable], donors, variable, n_levels[variable], columns[variable]
            )

        incomplete = np.flatnonzero(missing.any(axis=0)).tolist()
        for _ in range(_SWEEPS if len(incomplete) > 1 else 1):
            for variable in incomplete:
                rows = missing[:, variable]
                filled[rows, variable] = learn_matcher(variable).impute(filled[rows])
        # Complete variables need a matcher too: a new patient may lack any of them.
        return cls(typical, tuple(map(learn_matcher, range(len(n_levels)))))

    def fill(self, values: Floats) -> Floats:
        missing = np.isnan(values)
        filled = np.where(missing, self.typical, values)
        gaps = {at: np.flatnonzero(missing[:, at]) for at in np.flatnonzero(missing.any(axis=0))}
        for _ in range(_SWEEPS if len(gaps) > 1 else 1):
            for variable, rows in gaps.items():
                filled[rows, variable] = self.matchers[variable].impute(filled[rows])
        return filled
