"""Kernels for what becomes of a patient who is not cured, and is free of recurrence at `start`.

Each gives shape (patients, 3, times): the chances of recurrence, of death without it, and, if
`follow`, of being alive after a recurrence. `scales`, shape (patients, 3), multiplies the baselines
of recurrence, death without it and death after it. `drift` is the effect of the recurrence's time.
"""

import math

import numpy as np

from colocast.numerics.arrays import Floats
from colocast.numerics.jit import kernel

# Nobody outlasts this much cumulative hazard, so integration can stop there.
_EXHAUSTED = 25.0
# Beyond this, a difference of cumulative hazards loses its digits, and the exit is instant anyway.
_INSTANT = 1e8
_LARGEST_DRIFT = 200.0


@kernel
def weibull_exits(
    scales: Floats,
    shapes: Floats,
    drift: float,
    start: Floats,
    times: Floats,
    leaves: Floats,
    nodes: Floats,
    weights: Floats,
    follow: bool,
) -> Floats:
    """`leaves`, the chance of any exit by each time, is exact. Quadrature only shares it out."""
    exits = np.zeros((times.shape[0], 3, times.shape[1]))
    # The variable of integration is the flatter of the two cumulative hazards. That leaves no
    # infinite density, whatever the shapes.
    flat = 0 if shapes[0] <= shapes[1] else 1
    flat_shape, steep_shape = shapes[flat], shapes[1 - flat]
    power = steep_shape / flat_shape
    for i in range(times.shape[0]):
        flat_start, steep_start = start[i] ** flat_shape, start[i] ** steep_shape
        spent = scales[i, flat] * flat_start + scales[i, 1 - flat] * steep_start
        slowed = _INSTANT / spent if spent > _INSTANT else 1.0
        flat_scale, steep_scale = scales[i, flat] * slowed, scales[i, 1 - flat] * slowed
        furthest = min(
            flat_start + _EXHAUSTED / flat_scale,
            (steep_start + _EXHAUSTED / steep_scale) ** (1 / power),
        )
        for k in range(times.shape[1]):
            if not leaves[i, k] > 0:
                continue
            time = times[i, k]
            width = min(time**flat_shape, furthest) - flat_start
            recurs = dies = survives = 0.0
            for j in range(len(nodes)):
                level = max(flat_start + width * nodes[j], 1e-300)
                log_level = math.log(level)
                slope = steep_scale * math.exp((power - 1) * log_level)
                hazard = flat_scale * width * nodes[j] + slope * level - steep_scale * steep_start
                mass = weights[j] * math.exp(-hazard)
                by_flat, by_steep = mass * flat_scale, mass * slope * power
                recurrence = by_steep if flat else by_flat
                recurs += recurrence
                dies += by_flat if flat else by_steep
                if follow:
                    at = math.exp(log_level / flat_shape)
                    later = scales[i, 2] * max(time - at, 0.0) ** shapes[2]
                    later *= math.exp(min(drift * at, _LARGEST_DRIFT))
                    survives += recurrence * math.exp(-later)
            exits[i, 0, k] = leaves[i, k] * (recurs / (recurs + dies))
            exits[i, 1, k] = leaves[i, k] * (dies / (recurs + dies))
            exits[i, 2, k] = leaves[i, k] * (survives / (recurs + dies))
    return exits


@kernel
def step_exits(
    scales: Floats,
    grid: Floats,
    recurrence_jumps: Floats,
    death_jumps: Floats,
    after_times: Floats,
    after_hazard: Floats,
    drift: float,
    start: Floats,
    times: Floats,
    follow: bool,
) -> Floats:
    """Each drop in survival is shared in the ratio of the two jumps on the `grid`.

    `after_hazard` is the cumulative hazard after a recurrence: 0, and then at `after_times`.
    """
    exits = np.zeros((times.shape[0], 3, times.shape[1]))
    mass, lateness = np.zeros(len(grid)), np.zeros(len(grid))
    for j in range(len(grid)):
        lateness[j] = math.exp(min(drift * grid[j], _LARGEST_DRIFT))
    for i in range(times.shape[0]):
        first = 0
        while first < len(grid) and grid[first] <= start[i]:
            first += 1
        step, free, recurs, dies = first, 1.0, 0.0, 0.0
        for k in range(times.shape[1]):
            time = times[i, k]
            if k and time < times[i, k - 1]:
                step, free, recurs, dies = first, 1.0, 0.0, 0.0
            while step < len(grid) and grid[step] <= time:
                recurrence = scales[i, 0] * recurrence_jumps[step]
                death = scales[i, 1] * death_jumps[step]
                hazard = max(recurrence + death, 1e-300)
                drop = -free * math.expm1(-hazard)
                mass[step] = drop * (recurrence / hazard)
                recurs += mass[step]
                dies += drop * (death / hazard)
                free -= drop
                step += 1
            exits[i, 0, k], exits[i, 1, k] = recurs, dies
            if follow:
                passed, survives = len(after_times), 0.0
                for j in range(first, step):
                    while passed and after_times[passed - 1] > time - grid[j]:
                        passed -= 1
                    later = scales[i, 2] * lateness[j] * after_hazard[passed]
                    survives += mass[j] * math.exp(-later)
                exits[i, 2, k] = survives
    return exits


@kernel
def compute_piecewise_exits(
    scales: Floats,
    edges: Floats,
    recurrence_rates: Floats,
    death_rates: Floats,
    after_edges: Floats,
    after_hazard: Floats,
    drift: float,
    start: Floats,
    times: Floats,
    follow: bool,
) -> Floats:
    """Both rates are constant between consecutive `edges`, so first exits are exact.

    Survival after a recurrence uses the midpoint of each period. `after_hazard` is its cumulative
    hazard at `after_edges`. The last of each set of edges must lie beyond all `times`.
    """
    exits = np.zeros((times.shape[0], 3, times.shape[1]))
    for i in range(times.shape[0]):
        for k in range(times.shape[1]):
            time, event_free, after_index = times[i, k], 1.0, len(after_edges) - 2
            for j in range(len(edges) - 1):
                if edges[j] >= time:
                    break
                lower, upper = max(edges[j], start[i]), min(edges[j + 1], time)
                if upper <= lower:
                    continue
                recurrence = scales[i, 0] * recurrence_rates[j]
                death = scales[i, 1] * death_rates[j]
                rate = max(recurrence + death, 1e-300)
                drop = -event_free * math.expm1(-rate * (upper - lower))
                event_free -= drop
                exits[i, 0, k] += drop * (recurrence / rate)
                exits[i, 1, k] += drop * (death / rate)
                if follow:
                    midpoint = (lower + upper) / 2
                    gap = time - midpoint
                    while after_index and after_edges[after_index] > gap:
                        after_index -= 1
                    width = after_edges[after_index + 1] - after_edges[after_index]
                    rise = after_hazard[after_index + 1] - after_hazard[after_index]
                    hazard = after_hazard[after_index]
                    hazard += rise * (gap - after_edges[after_index]) / width
                    hazard *= scales[i, 2] * math.exp(min(drift * midpoint, _LARGEST_DRIFT))
                    exits[i, 2, k] += drop * (recurrence / rate) * math.exp(-hazard)
    return exits
