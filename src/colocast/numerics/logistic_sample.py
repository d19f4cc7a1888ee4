"""The rows of a logistic regression, and the estimate that always exists for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.firth import fit_firth
from colocast.numerics.logistic import LogisticFit
from colocast.numerics.logistic_kernels import fit_columns, fit_line

# A narrower model is rarely separated, and its failed search costs little.
_MIN_WIDTH_FOR_SEPARATION_CHECK = 30


@dataclass(frozen=True, eq=False)
class LogisticSample:
    """`matrix` begins with the intercept's column. Each row stands for `counts` patients."""

    matrix: Floats
    outcome: Bools
    counts: Floats

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.outcome.any() and not self.outcome.all())

    def counted(self, counts: Ints) -> LogisticSample:
        """A resample, without the rows that were not drawn."""
        rows = np.flatnonzero(counts > 0)
        matrix = self.matrix.take(rows, axis=0)
        return LogisticSample(matrix, self.outcome[rows], counts[rows].astype(np.float64))

    def maximise(self, columns: Sequence[int], start: Floats | None = None) -> LogisticFit:
        """Maximum likelihood. Under separation, `loglik` is the value that is approached.

        `start` has a coefficient for every column of the matrix.
        """
        chosen = np.array(columns, dtype=np.int64)
        if start is None:
            events = self.counts @ self.outcome
            start = np.zeros(self.matrix.shape[1])
            start[0] = np.log((events + 0.5) / (self.counts.sum() - events + 0.5))
        return fit_columns(self.matrix, chosen, self.outcome, self.counts, start[chosen])

    def estimate(
        self, columns: Sequence[int] | None = None, start: Floats | None = None
    ) -> LogisticFit:
        """Maximum likelihood or, if any term is `diverging`, Firth's estimate."""
        columns = range(self.matrix.shape[1]) if columns is None else columns
        plain = self.maximise(columns, start)
        if plain.converged:
            return plain
        return replace(self._fit_firth(columns), diverging=plain.diverging)

    def estimate_coefficients(self, columns: Sequence[int], start: Floats) -> Floats:
        """Return `estimate(...).coef`, without the search for a maximum that evidently is none."""
        if len(columns) >= _MIN_WIDTH_FOR_SEPARATION_CHECK:
            matrix = self.matrix.take(columns, axis=1)
            # A non-negative column that is positive for only one outcome separates the outcomes.
            occurs_with_event = (self.counts * self.outcome) @ matrix > 0
            occurs_without_event = (self.counts * ~self.outcome) @ matrix > 0
            if ((occurs_with_event != occurs_without_event) & (matrix.min(axis=0) >= 0)).any():
                return self._fit_firth(columns).coef
        return self.estimate(columns, start).coef

    def _fit_firth(self, columns: Sequence[int]) -> LogisticFit:
        # Firth's likelihood need not be concave, so a warm start might change the answer.
        fit = fit_firth(self.matrix.take(columns, axis=1), self.outcome, self.counts)
        if not fit.converged:
            raise ArithmeticError("The logistic model did not converge, even by Firth's method.")
        return fit

    def spread(self, columns: Sequence[int], coef: Floats) -> Floats:
        """A coefficient for every column, which is 0 for those that are not among `columns`."""
        wide = np.zeros(self.matrix.shape[1])
        wide[list(columns)] = coef
        return wide

    def rescaled(self, coef: Floats, factor: float) -> Floats:
        """The slopes times `factor`, and the intercept that makes the mean risk the observed."""
        scaled = np.append(coef[0], factor * coef[1:])
        scaled[0] += fit_line(self.matrix @ scaled, self.outcome, self.counts, free_slope=False)[0]
        return scaled
