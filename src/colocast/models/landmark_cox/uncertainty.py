"""The uncertainty of one patient's risks under the Cox supermodel, by the delta method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from colocast.features.stacking import Stack
from colocast.models.landmark_cox.baselines import compute_term_spans
from colocast.models.landmark_cox.effects import CauseFit
from colocast.numerics.absolute_risk import Hazards
from colocast.numerics.arrays import Floats
from colocast.numerics.cox import Matrix
from colocast.numerics.rounding import round_means, round_significant
from colocast.numerics.steps import count_at_risk, ratio_or_zero

_STEPS = 24
_DIGITS = 2
_NUDGE = 1e-4
_FEWEST_EVENTS = 0.5


@dataclass(frozen=True)
class Uncertainty:
    """What is needed beside the coefficients' covariance, for one landmark.

    Attributes
    ----------
    pivots : array, shape (causes, terms)
        The terms of the patient whose hazard does not depend on the coefficients: the mean of
        all, weighted by their expected events.
    events : array, shape (causes, steps)
        One over the variance of the log baseline, at evenly spaced times through the window.
    """

    pivots: Floats
    events: Floats
    window: float

    def __post_init__(self) -> None:
        if self.events.shape != (len(self.pivots), _STEPS + 1):
            raise ValueError("the baselines' precision has the wrong shape")

    @classmethod
    def learn(
        cls, matrix: Matrix, rows: Stack, fits: Sequence[CauseFit], knots: Sequence[Floats]
    ) -> Uncertainty:
        """`matrix`, `rows` and each cause's `knots` are those of one landmark.

        `events` is computed at the knots alone, since its increments count the events in between.
        """
        window, term_spans = float(knots[0][-1]), compute_term_spans(matrix)
        grid, follow_up = np.linspace(0, window, _STEPS + 1), np.sort(rows.days)
        pivots, events = [], []
        for code, (fit, cause_knots) in enumerate(zip(fits, knots, strict=True), 1):
            log_ratios = matrix @ fit.coef
            expected = np.exp(log_ratios - log_ratios.max()) * (rows.days + 1)
            pivots.append(round_means(matrix.sums(expected) / expected.sum(), term_spans))
            times = np.sort(rows.days[rows.cause == code])
            jumps = np.append(0, 1 / count_at_risk(follow_up, times))
            so_far = np.append(0, np.searchsorted(times, cause_knots[1:], side="right"))
            precision = ratio_or_zero(np.cumsum(jumps)[so_far] ** 2, np.cumsum(jumps**2)[so_far])
            events.append(np.interp(grid, cause_knots, round_significant(precision, _DIGITS)))
        return cls(np.array(pivots), np.array(events), window)

    def errors(
        self,
        matrix: Floats,
        log_ratios: Floats,
        risks: Floats,
        fits: Sequence[CauseFit],
        hazards: Hazards,
        days: Floats,
    ) -> Floats:
        """Standard errors, shape (patients, causes, days), if the causes err independently."""
        grid, variance = np.linspace(0, self.window, _STEPS + 1), np.zeros(risks.shape)
        for cause, fit in enumerate(fits):
            away = matrix - self.pivots[cause]
            # einsum, unlike BLAS, rounds a row in the same way whatever its neighbours are.
            from_coef = (np.einsum("ij,jk->ik", away, fit.covariance) * away).sum(axis=1)
            # A shrunken risk is off by its bias too, most of all for an unusual patient.
            from_coef += np.einsum("ij,j->i", away, fit.pull) ** 2
            from_baseline = 1 / np.maximum(
                np.interp(days, grid, self.events[cause]), _FEWEST_EVENTS
            )
            nudged = log_ratios + _NUDGE * (np.arange(len(fits)) == cause)
            slope = (hazards.incidence(nudged, days) - risks) / _NUDGE
            variance += slope**2 * (np.maximum(from_coef, 0)[:, None, None] + from_baseline)
        return np.sqrt(variance)
