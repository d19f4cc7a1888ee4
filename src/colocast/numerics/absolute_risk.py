"""From cause-specific hazards to the absolute risk of each cause."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.jit import kernel

# The most steps of a cure model's baseline: enough for every day of five years.
MOST_STEPS = 2048
_LARGEST_LOG_RATIO = 300.0
_BLOCK = 256


@dataclass(frozen=True)
class Hazards:
    """Baseline hazard `jumps`, shape (times, causes), at increasing `times`.

    `knots` holds increasing times for each cause, between which its risk is interpolated
    linearly. Without any, the risks are step functions.
    """

    times: Floats
    jumps: Floats
    knots: tuple[Floats, ...] = ()

    def __post_init__(self) -> None:
        if self.jumps.ndim != 2 or self.times.shape != self.jumps.shape[:1]:
            raise ValueError("hazard jumps do not match their times")
        if not (np.all(np.diff(self.times) > 0) and np.all(self.jumps >= 0)):
            raise ValueError("hazard jumps are negative or out of order")
        if len(self.knots) not in (0, self.jumps.shape[1]) or not all(map(are_knots, self.knots)):
            raise ValueError("knots must hold two or more increasing times for each cause")

    def incidence(self, log_ratios: Floats, times: Floats) -> Floats:
        """Product-limit risks (rows, causes, times), from log hazard ratios (rows, causes)."""
        if log_ratios.shape[1:] != self.jumps.shape[1:]:
            raise ValueError("one hazard ratio is needed for each cause")
        ratios = np.ascontiguousarray(np.exp(np.minimum(log_ratios, _LARGEST_LOG_RATIO)).T)

        def compute_step_risks(step_times: Floats) -> Floats:
            counts = np.searchsorted(self.times, step_times, "right")
            steps, indices = np.unique(counts, return_inverse=True)
            return np.minimum(_product_limit(ratios, self.jumps, steps)[:, :, indices], 1.0)

        return interpolate_risks(compute_step_risks, self.knots, times)


def are_knots(times: Floats) -> bool:
    """Whether `times` is a vector of two or more finite, increasing times."""
    is_vector = times.ndim == 1 and len(times) > 1
    return bool(is_vector and np.isfinite(times).all() and (np.diff(times) > 0).all())


def interpolate_risks(
    compute_risks: Callable[[Floats], Floats], knots: Sequence[Floats], times: Floats
) -> Floats:
    """Return risks (rows, causes, times) that are linear between each cause's `knots`.

    `compute_risks` gives that shape for any times. It is called once, with the knots that are
    needed, or with `times` if `knots` is empty.
    """
    if all(np.isin(times, cause_knots).all() for cause_knots in knots):
        return compute_risks(times)
    positions = np.array([np.interp(times, k, np.arange(len(k))) for k in knots])
    bounds = [
        cause_knots[np.array([np.floor(position), np.ceil(position)], dtype=int)]
        for cause_knots, position in zip(knots, positions, strict=True)
    ]
    required_times = np.unique(bounds)
    knot_risks = compute_risks(required_times)
    risks = np.empty((len(knot_risks), len(knots), len(times)))
    for cause, indices in enumerate(np.searchsorted(required_times, bounds)):
        lower, upper = (knot_risks[:, cause, side] for side in indices)
        risks[:, cause] = np.minimum(lower + positions[cause] % 1 * (upper - lower), upper)
    return risks


@kernel
def _product_limit(ratios: Floats, jumps: Floats, steps: Ints) -> Floats:
    """Incidence after each of the increasing numbers of jumps in `steps`."""
    n_causes, n_rows = ratios.shape
    risks = np.zeros((n_rows, n_causes, len(steps)))
    # Rows are the inner loop, a cache-sized block at a time, so that it vectorises.
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        ratio, incidence = np.zeros((n_causes, size)), np.zeros((n_causes, size))
        event_free, share, hazard = np.zeros(size), np.zeros(size), np.zeros(size)
        for i in range(size):
            event_free[i] = 1.0
            for k in range(n_causes):
                ratio[k, i] = ratios[k, start + i]
        for t in range(len(steps)):
            for j in range(steps[t - 1] if t else 0, steps[t]):
                for k in range(n_causes):
                    jump = jumps[j, k]
                    for i in range(size):
                        hazard[i] += ratio[k, i] * jump
                for i in range(size):
                    # An extreme patient's hazard can pass 1; the causes then share what is left.
                    share[i] = event_free[i] / max(hazard[i], 1.0)
                    event_free[i] *= 1.0 - min(hazard[i], 1.0)
                    hazard[i] = 0.0
                for k in range(n_causes):
                    jump = jumps[j, k]
                    for i in range(size):
                        incidence[k, i] += share[i] * ratio[k, i] * jump
            for i in range(size):
                for k in range(n_causes):
                    risks[start + i, k, t] = incidence[k, i]
    return risks
