"""A measured value with its uncertainty, and how such values are compared and combined."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.numerics.row_order import RowIndex, in_another_order
from colocast.numerics.steps import Z_95

PROPORTION = (0.0, 1.0)
UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Estimate:
    """One measure on one cohort. `a - b` is the paired difference on the same patients.

    Attributes
    ----------
    value, standard_error : float
        NaN where the measure is undefined.
    influence : (patients,)
        Each patient's pull on the value: leaving one out lowers it by about `influence / n`.
    bounds : (float, float)
        The measure's range, to which the limits are clipped.
    log_scale : bool
        Whether the limits are symmetric on the log scale, as for a ratio.
    repeats : tuple of Estimate
        What this is the average of, if it came from `average_repeats`.
    limits : (float, float), optional
        The 95% limits, for a measure that normal ones would not suit.
    index
        The patients' pandas index, if they had one, so that another order cannot be paired with it.
    """

    value: float
    standard_error: float
    influence: Floats = field(repr=False)
    bounds: tuple[float, float] = field(default=UNBOUNDED, repr=False)
    log_scale: bool = field(default=False, repr=False)
    repeats: tuple[Estimate, ...] = field(default=(), repr=False)
    limits: tuple[float, float] | None = field(default=None, repr=False)
    index: RowIndex = field(default=None, repr=False)

    @classmethod
    def from_influence(
        cls,
        value: float,
        influence: Floats,
        bounds: tuple[float, float],
        *,
        log_scale: bool = False,
        ddof: int = 1,
    ) -> Self:
        """The error is that of the mean of `influence`; the variance's divisor is `n - ddof`."""
        n = len(influence)
        error = np.sqrt(influence.var(ddof=ddof) / n) if n > 1 else np.nan
        return cls(float(value), float(error), influence, bounds, log_scale)

    @classmethod
    def undefined(cls, n_patients: int, bounds: tuple[float, float]) -> Self:
        """A measure that these patients cannot give."""
        return cls(np.nan, np.nan, np.full(n_patients, np.nan), bounds)

    @property
    def lower(self) -> float:
        """The lower 95% limit."""
        return self.limits[0] if self.limits else self._limit(-Z_95)

    @property
    def upper(self) -> float:
        """The upper 95% limit."""
        return self.limits[1] if self.limits else self._limit(Z_95)

    @property
    def p(self) -> float:
        """The two-sided p-value against a true value of 0, which is of use for a difference."""
        if not self.standard_error > 0:
            return np.nan
        return float(2 * ndtr(-abs(self.value) / self.standard_error))

    def __sub__(self, other: Estimate) -> Estimate:
        if not isinstance(other, Estimate):
            return NotImplemented
        _check_same_patients([self, other])
        if self.repeats or other.repeats:
            # Subtracting the averaged influence values would let repeats narrow the interval.
            ours = self.repeats or (self,) * len(other.repeats)
            theirs = other.repeats or (other,) * len(self.repeats)
            if len(ours) != len(theirs):
                raise InputError(
                    f"One estimate averages {len(ours)} repeats and the other {len(theirs)}. "
                    "Score both on the same folds."
                )
            return average_repeats(a - b for a, b in zip(ours, theirs, strict=True))
        bounds = self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]
        difference = Estimate.from_influence(
            self.value - other.value, self.influence - other.influence, bounds
        )
        return replace(difference, index=other.index if self.index is None else self.index)

    def _limit(self, z: float) -> float:
        if not self.log_scale:
            limit = self.value + z * self.standard_error
        elif self.value > 0:
            limit = self.value * np.exp(z * self.standard_error / self.value)
        else:
            limit = np.nan
        return float(np.clip(limit, *self.bounds))


def average_repeats(estimates: Iterable[Estimate]) -> Estimate:
    """Combine repeats of cross-validation: the mean value, and the mean of the variances.

    The repeats score the same patients, so more of them do not narrow the interval. If one is
    undefined, so is the average. Limits that a measure sets itself are averaged.
    """
    repeats = tuple(estimates)
    if not repeats:
        raise InputError("There are no estimates to average. Give one for each repeat.")
    _check_same_patients(repeats)
    if len(repeats) == 1:
        return repeats[0]
    lower, upper = np.mean([(repeat.lower, repeat.upper) for repeat in repeats], axis=0).tolist()
    return replace(
        repeats[0],
        value=float(np.mean([repeat.value for repeat in repeats])),
        standard_error=float(np.sqrt(np.mean([repeat.standard_error**2 for repeat in repeats]))),
        influence=np.mean([repeat.influence for repeat in repeats], axis=0),
        repeats=repeats,
        limits=(lower, upper) if repeats[0].limits else None,
    )


def _check_same_patients(estimates: Sequence[Estimate]) -> None:
    sizes = sorted({len(estimate.influence) for estimate in estimates})
    if len(sizes) > 1:
        raise InputError(
            f"The estimates come from different numbers of patients: {sizes}. "
            "Score the same patients, in the same order."
        )
    indexes = [estimate.index for estimate in estimates if estimate.index is not None]
    if any(in_another_order(indexes[0], other) for other in indexes[1:]):
        raise InputError(
            "The estimates come from the same index labels in a different order, so patients "
            "would be mixed up. Score the same patients, in the same order."
        )
