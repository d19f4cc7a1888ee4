"""Risk curves between horizons, from the risks at the horizons and the cohort's pooled hazard."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from colocast.numerics.absolute_risk import are_knots
from colocast.numerics.arrays import Floats
from colocast.numerics.step_pooling import find_periods, pool_jumps
from colocast.numerics.steps import count_at_risk

_DECIMALS = 3
# The bounds of a patient's cumulative hazard between two horizons, which keep the curve finite.
_MIN_HAZARD, _MAX_HAZARD = 1e-6, 5.0


@dataclass(frozen=True)
class CurveTiming:
    """When one cause's hazard accrues.

    `positions` has, for each of the increasing `knots`, the number of horizons passed plus the
    proportion of the cumulative hazard up to the next one that has accrued. It is linear between.
    """

    knots: Floats
    positions: Floats

    def __post_init__(self) -> None:
        if not (are_knots(self.knots) and self.positions.shape == self.knots.shape):
            raise ValueError("knots must be increasing times, with one position for each")
        if not (self.positions[0] == 0 and (np.diff(self.positions) >= 0).all()):
            raise ValueError("positions must start at 0 and must not decrease")

    @classmethod
    def fit(
        cls, event_times: Floats, follow_up: Floats, knots: Floats, horizon_edges: Floats
    ) -> CurveTiming:
        """Pool the Nelson-Aalen hazard between `knots`, which include all `horizon_edges`.

        `follow_up` has the time of every patient at risk, and `horizon_edges` starts with 0.
        """
        jumps = 1 / count_at_risk(np.sort(follow_up), event_times)
        # An interval without events is a single period, which any positive hazard fills.
        hazards = pool_jumps(event_times, jumps, knots)
        hazards[hazards == 0] = 1
        intervals = find_periods(knots[1:], horizon_edges)
        proportions = hazards / np.bincount(intervals, hazards)[intervals]
        return cls(knots, np.append(0, np.cumsum(proportions).round(_DECIMALS)))


def interpolate_curves(risks: Floats, timings: Sequence[CurveTiming], times: Floats) -> Floats:
    """Return risks (rows, causes, times), from `risks` (rows, causes, horizons).

    Between two horizons, a row's hazard is proportional to the cohort's, so a high risk accrues
    earlier than a low one. At a horizon the given risk is returned unchanged.
    """
    padded = np.concatenate([np.zeros((*risks.shape[:2], 1)), risks], axis=2)
    result = np.empty((*risks.shape[:2], len(times)))
    for cause, timing in enumerate(timings):
        positions = np.interp(times, timing.knots, timing.positions)
        result[:, cause] = padded[:, cause, np.ceil(positions).astype(int)]
        between = np.flatnonzero(positions % 1)
        if len(between):
            intervals, proportions = positions[between].astype(int), positions[between] % 1
            log_survival = np.log(np.maximum(1 - padded.sum(axis=1), np.finfo(float).tiny))
            hazard = np.clip(-np.diff(log_survival), _MIN_HAZARD, _MAX_HAZARD)[:, intervals]
            weights = np.expm1(-hazard * proportions) / np.expm1(-hazard)
            lower, upper = padded[:, cause, intervals], padded[:, cause, intervals + 1]
            result[:, cause, between] = np.minimum(lower + weights * (upper - lower), upper)
    return result
