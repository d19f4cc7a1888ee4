"""The pilot model's basis functions of one input column, and terms that multiply two of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_distinctive

# A term is (column, function, column, function). A category's function index is its level. A
# number's is LINEAR, QUADRATIC, or QUADRATIC + k for the cosine of frequency k in its rank.
type Term = tuple[int, int, int, int]
LINEAR, QUADRATIC = 0, 1
NO_COLUMN = -1
MAX_FREQUENCY = 12

_KNOT_PROBABILITIES = ndtr(np.linspace(-2.5, 2.5, 15))
_MAX_SCORE = 3.5


@dataclass(frozen=True)
class Basis:
    """Maps each number to its normal score, so that no function depends on units or skewness.

    Attributes
    ----------
    level_counts : array of int, shape (columns,)
        The number of levels, or 0 for a number.
    knots, scores : arrays, shape (columns, knots)
        Rounded quantiles in ascending order, and their normal scores. Tied knots share a score.
    """

    level_counts: Ints
    knots: Floats
    scores: Floats

    def __post_init__(self) -> None:
        expected_shape = (len(self.level_counts), len(_KNOT_PROBABILITIES))
        if {self.knots.shape, self.scores.shape} != {expected_shape}:
            raise ValueError(
                f"knots and scores must have shape {expected_shape}; "
                f"got {self.knots.shape} and {self.scores.shape}."
            )

    @classmethod
    def fit(cls, values: Floats, level_counts: Ints) -> Basis:
        """`values` has one row for each patient. At least five lie beyond each outer knot."""
        margin = min((MIN_GROUP_SIZE + 0.5) / len(values), 0.5)
        probabilities = np.clip(_KNOT_PROBABILITIES, margin, 1 - margin)
        knots, scores = np.zeros((2, values.shape[1], len(probabilities)))
        for column in np.flatnonzero(level_counts == 0):
            quantiles = np.quantile(values[:, column], probabilities, method="inverted_cdf")
            knots[column] = np.sort(round_distinctive(quantiles, values[:, column]))
            is_tied = knots[column][:, None] == knots[column]
            first, last = is_tied.argmax(axis=1), -1 - is_tied[:, ::-1].argmax(axis=1)
            scores[column] = ndtri((probabilities[first] + probabilities[last]) / 2)
        return cls(level_counts, knots, scores)

    def select_first(self, column_count: int) -> Basis:
        return Basis(*(array[:column_count] for array in vars(self).values()))

    def validate_terms(self, terms: Ints) -> None:
        columns, functions = terms.reshape(-1, 2).T
        if not np.isin(columns, range(NO_COLUMN, len(self.level_counts))).all():
            raise ValueError(f"A term names a column outside range({len(self.level_counts)}).")
        level_counts = np.append(self.level_counts, 1)[columns]
        function_counts = np.where(level_counts, level_counts, QUADRATIC + MAX_FREQUENCY + 1)
        if ((functions < 0) | (functions >= function_counts)).any():
            raise ValueError("A term names a function that its column does not have.")

    def encode_values(self, values: Floats) -> Floats:
        """Return shape (columns, rows): each number's normal score, or each category's level."""
        encoded = values.T.copy()
        for column in np.flatnonzero(self.level_counts == 0):
            knots, indices = np.unique(self.knots[column], return_index=True)
            encoded[column] = _interpolate_scores(
                encoded[column], knots, self.scores[column, indices]
            )
        return encoded

    def evaluate_terms(self, encoded: Floats, terms: Ints) -> Floats:
        """Return shape (terms, rows), for `terms` of shape (terms, 4)."""
        functions, indices = np.unique(terms.reshape(-1, 2), axis=0, return_inverse=True)
        values = np.ones((len(functions), encoded.shape[1]))
        for column in np.unique(functions[functions[:, 0] != NO_COLUMN, 0]):
            is_selected = functions[:, 0] == column
            values[is_selected] = self._evaluate_functions(
                encoded[column], int(self.level_counts[column]), functions[is_selected, 1:]
            )
        return np.asarray(values[indices[0::2]] * values[indices[1::2]])

    def _evaluate_functions(self, encoded: Floats, level_count: int, functions: Ints) -> Floats:
        if level_count:
            return np.asarray((encoded == functions) - 1 / level_count)
        values = [encoded, (encoded**2 - 1) / np.sqrt(2)]
        if (max_frequency := functions.max() - QUADRATIC) > 0:
            cosines = np.polynomial.chebyshev.chebvander(
                np.cos(np.pi * ndtr(encoded)), max_frequency
            )
            values += list(np.sqrt(2) * cosines.T[1:])
        return np.array([values[function] for function in functions[:, 0]])


def _interpolate_scores(values: Floats, knots: Floats, scores: Floats) -> Floats:
    """Interpolate linearly between the knots, and extrapolate sublinearly up to `_MAX_SCORE`."""
    if len(knots) == 1:
        return np.zeros(len(values))
    slopes = np.diff(scores) / np.diff(knots)
    excess = slopes[0] * np.minimum(values - knots[0], 0)
    excess += slopes[-1] * np.maximum(values - knots[-1], 0)
    result: Floats = np.interp(values, knots, scores) + np.arcsinh(excess)
    return np.clip(result, -_MAX_SCORE, _MAX_SCORE)
