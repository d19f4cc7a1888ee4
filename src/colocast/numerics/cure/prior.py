"""Normal priors that turn maximum likelihood into maximum a posteriori estimation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from colocast.numerics.arrays import Floats
from colocast.numerics.cure.spec import PARTS


@dataclass(frozen=True, eq=False)
class Prior:
    """The precisions of normal priors with mean 0. A precision of 0 is a flat prior.

    Attributes
    ----------
    coef_precision : (parts, terms, terms)
        A coefficient that two parts share is penalised once, by the part with the larger trace.
    baseline_precision : (parts,)
        For the first part, that of the mean log odds of not being cured. For each transition, that
        of the log of its Weibull shape; Cox baselines ignore it.
    recurrence_time_precision
        That of `CureParameters.recurrence_time_coef`.
    """

    coef_precision: Floats
    baseline_precision: Floats
    recurrence_time_precision: float = 0.0

    @classmethod
    def from_diagonal(cls, precision: Floats) -> Self:
        """Independent priors on the coefficients only. `precision` has shape (parts, terms)."""
        return cls(precision[:, :, None] * np.eye(precision.shape[1]), np.zeros(len(PARTS)))

    @property
    def is_flat(self) -> bool:
        has_precision = self.coef_precision.any() or self.baseline_precision.any()
        return not (has_precision or self.recurrence_time_precision)


# An array is the argument of `Prior.from_diagonal`.
Penalty = Prior | Floats | None


def convert_to_prior(penalty: Penalty, n_terms: int) -> Prior:
    if isinstance(penalty, Prior):
        return penalty
    shape = len(PARTS), n_terms
    precision = np.zeros(shape) if penalty is None else np.asarray(penalty, dtype=np.float64)
    if precision.shape != shape or not (np.isfinite(precision) & (precision >= 0)).all():
        raise ValueError(f"penalty must be finite and not negative, in shape {shape}")
    return Prior.from_diagonal(precision)
