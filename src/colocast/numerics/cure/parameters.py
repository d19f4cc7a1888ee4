"""A fitted cure model, and its predictions."""

from dataclasses import dataclass

import numpy as np

from colocast.numerics.arrays import Floats
from colocast.numerics.checks import check_array
from colocast.numerics.cure.baselines import Baseline, PiecewiseHazard, Steps, Weibull
from colocast.numerics.cure.first_exit import compute_piecewise_exits, step_exits, weibull_exits
from colocast.numerics.cure.histories import SAME_TIME
from colocast.numerics.cure.quadrature import tanh_sinh
from colocast.numerics.cure.spec import (
    DEATH_AFTER,
    DEATH_CURED,
    DEATH_NOT_CURED,
    NOT_CURED,
    PARTS,
    RECURRENCE,
)
from colocast.numerics.steps import preceded_by

# A log hazard beyond this is a certainty either way, and products of such hazards stay finite.
LARGEST_LOG_HAZARD = 200.0
_RULE = tanh_sinh(0.1, 28)
# In years: the grid of the midpoint rule for survival after a recurrence.
_MIDPOINT_GRID = np.append(np.arange(0, 10, 1 / 24), np.arange(10, 50, 1 / 4))


@dataclass(frozen=True)
class CureParameters:
    """Everything learned. It holds no patient rows.

    A prediction depends neither on the other patients in the call nor on the other times. In
    every method `matrix` is (patients, terms), `start` is (patients,) and `times` is
    (patients, k), in years from time zero, with `times >= start`.

    Attributes
    ----------
    coef : (parts, terms)
        Log odds ratios of not being cured, then log hazard ratios; 0 where a part lacks a term.
    intercept
        The log odds of not being cured when all terms are 0.
    log_death_ratio
        Added to the log hazard of `death_not_cured`, under proportional death hazards.
    recurrence_time_coef
        Added to the log hazard of death after a recurrence, for each year before the recurrence.
    baselines
        One for each of `PARTS[1:]`, for a patient whose terms are all 0.
    """

    coef: Floats
    intercept: float
    log_death_ratio: float
    recurrence_time_coef: float
    baselines: tuple[Weibull | Steps | PiecewiseHazard, ...]

    def __post_init__(self) -> None:
        check_array("coef", self.coef, (len(PARTS), self.coef.size // len(PARTS)))
        check_array("the estimates", self.vector(), (self.coef.size + 3,))
        if len(self.baselines) != len(PARTS) - 1 or len(set(map(type, self.baselines))) != 1:
            raise ValueError("a cure model needs four baselines of one kind")
        if self.baseline(RECURRENCE).is_zero:
            raise ValueError("a cure model needs a hazard of recurrence")

    @property
    def has_deaths_after_recurrence(self) -> bool:
        """False if none was seen, so that the hazard is zero."""
        return not self.baseline(DEATH_AFTER).is_zero

    @property
    def has_deaths_without_recurrence(self) -> bool:
        """False if none was seen, so that both hazards are zero."""
        return not self.baseline(DEATH_CURED).is_zero

    def baseline(self, part: int) -> Baseline:
        """The baseline of the transition at this position in `PARTS`."""
        return self.baselines[part - 1]

    def vector(self) -> Floats:
        """The estimates that get standard errors: `coef.ravel()`, then the three single ones."""
        singles = [self.intercept, self.log_death_ratio, self.recurrence_time_coef]
        return np.concatenate([self.coef.ravel(), singles])

    def occupancy(self, matrix: Floats, start: Floats, times: Floats) -> Floats:
        """The chance of each state, shape (patients, 5, k), if recurrence-free at `start`.

        They are: alive and free of recurrence, cured and then not cured; alive after a
        recurrence; dead after one; dead without one.
        """
        return self._states(matrix, start, times, follow=True)[0]

    def first_events(self, matrix: Floats, start: Floats, times: Floats) -> Floats:
        """The risks of recurrence and of death without it, shape (patients, 2, k)."""
        states, recurrence = self._states(matrix, start, times, follow=False)
        return np.stack([recurrence, states[:, -1]], axis=1)

    def survival_after_recurrence(
        self, matrix: Floats, recurred_at: Floats, start: Floats, times: Floats
    ) -> Floats:
        """Survival, shape (patients, k), of those alive at `start` after a recurrence."""
        start, times = _checked_times(len(matrix), start, times)
        recurred_at = _checked_times(len(matrix), recurred_at, start[:, None])[0]
        log_scale = self._predictors(matrix)[DEATH_AFTER] + self.recurrence_time_coef * recurred_at
        before, by = (
            self.baseline(DEATH_AFTER).unscaled(np.maximum(at - recurred_at[:, None], 0))
            for at in (start[:, None], times)
        )
        return np.exp(-_bounded_exp(log_scale)[:, None] * (by - before))

    def cumulative_hazards(self, matrix: Floats, times: Floats) -> Floats:
        """Shape (patients, 4, k), for `PARTS[1:]`. The last counts from a recurrence at time 0."""
        times = _checked_times(len(matrix), np.zeros(len(matrix)), times)[1]
        scales = _bounded_exp(self._predictors(matrix))
        return np.stack([self._hazard(part, scales, times) for part in range(1, len(PARTS))], 1)

    def _predictors(self, matrix: Floats) -> Floats:
        """Shape (parts, patients): the log odds of not being cured, then the log scales."""
        matrix = np.asarray(matrix, dtype=np.float64)
        check_array("matrix", matrix, (len(matrix), self.coef.shape[1]))
        constants = np.array([self.intercept, *(line.log_scale for line in self.baselines)])
        constants[DEATH_NOT_CURED] += self.log_death_ratio
        total = np.repeat(constants[:, None], len(matrix), axis=1)
        # A matrix product would round differently for different numbers of patients.
        for coef, column in zip(self.coef.T, matrix.T, strict=True):
            total += coef[:, None] * column
        return total

    def _hazard(self, part: int, scales: Floats, times: Floats) -> Floats:
        hazard: Floats = scales[part][:, None] * self.baseline(part).unscaled(times)
        return hazard

    def _states(
        self, matrix: Floats, start: Floats, times: Floats, *, follow: bool
    ) -> tuple[Floats, Floats]:
        """Occupancy, and the risk of recurrence. Without `follow`, who survives it is not known."""
        start, times = _checked_times(len(matrix), start, times)
        predictors = self._predictors(matrix)
        scales = _bounded_exp(predictors)
        recurrence, death, death_cured = (
            self._hazard(part, scales, np.column_stack([start, times]))
            for part in (RECURRENCE, DEATH_NOT_CURED, DEATH_CURED)
        )
        # Equal hazards of death must cancel first, as they may dwarf all else.
        log_odds = predictors[NOT_CURED][:, None] - recurrence[:, :1] - (death - death_cured)[:, :1]
        cured, not_cured = 1 / (1 + _bounded_exp(log_odds)), 1 / (1 + _bounded_exp(-log_odds))
        log_free = (recurrence[:, :1] - recurrence[:, 1:]) + (death[:, :1] - death[:, 1:])
        exits = self._exits(scales, start, times, -np.expm1(log_free), follow)
        recurs, dies, survives = not_cured * exits.swapaxes(0, 1)
        log_alive = death_cured[:, :1] - death_cured[:, 1:]
        states = [
            cured * np.exp(log_alive),
            not_cured * np.exp(log_free),
            survives,
            recurs - survives,
            dies - cured * np.expm1(log_alive),
        ]
        return np.clip(np.stack(states, axis=1), 0, 1), np.minimum(recurs, 1)

    def _exits(
        self, scales: Floats, start: Floats, times: Floats, leaves: Floats, follow: bool
    ) -> Floats:
        parts = [RECURRENCE, DEATH_NOT_CURED, DEATH_AFTER]
        lines = [self.baseline(part) for part in parts]
        own = np.ascontiguousarray(scales[parts].T * [not line.is_zero for line in lines])
        drift = float(self.recurrence_time_coef)
        if shapes := [float(line.shape) for line in lines if isinstance(line, Weibull)]:
            return weibull_exits(
                own,
                np.array(shapes),
                drift,
                start,
                times,
                np.ascontiguousarray(leaves),
                _RULE.nodes,
                _RULE.weights,
                follow,
            )
        if pooled := [line for line in lines if isinstance(line, PiecewiseHazard)]:
            cells = [line.compute_cells() for line in pooled]
            grid = _MIDPOINT_GRID if follow else np.zeros(0)
            edges = np.unique(np.concatenate([cells[0][0], cells[1][0], grid]))
            recurrence_rates, death_rates = (
                (np.diff(hazard) / np.diff(knots))[np.searchsorted(knots, edges[:-1], "right") - 1]
                for knots, hazard in cells[:2]
            )
            return compute_piecewise_exits(
                own,
                edges,
                recurrence_rates,
                death_rates,
                *cells[2],
                drift,
                start,
                times,
                follow,
            )
        recurrence, death, after = (line for line in lines if isinstance(line, Steps))
        grid = np.union1d(recurrence.times, death.times)
        return step_exits(
            own,
            grid,
            recurrence.jumps_on(grid),
            death.jumps_on(grid),
            after.times.copy(),
            preceded_by(0.0, np.cumsum(after.jumps)),
            drift,
            start + SAME_TIME,
            times + SAME_TIME,
            follow,
        )


def _bounded_exp(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, -LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD))


def _checked_times(n_patients: int, start: Floats, times: Floats) -> tuple[Floats, Floats]:
    start, times = (np.array(given, dtype=np.float64, order="C") for given in (start, times))
    check_array("start", start, (n_patients,))
    check_array("times", times, (n_patients, times.shape[-1] if times.ndim else 1))
    if (start < 0).any() or (times < start[:, None] - SAME_TIME).any():
        raise ValueError("a time must not come before its start, nor a start before 0")
    return start, np.maximum(times, start[:, None])
