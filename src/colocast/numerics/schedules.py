"""Placing visits on a grid of times, so that an event waits least until the next of them.

`mass[i]` is the chance of the event in step i, which ends at position i + 1. A visit at a position
finds every event before it. The last visit is always at the end, so that none is left unfound.
"""

import numpy as np

from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.jit import kernel


@kernel
def least_delay(mass: Floats, n_visits: int) -> Ints:
    """The best positions for `n_visits`, at most one to a step, by dynamic programming."""
    n_steps = len(mass)
    total = np.zeros(n_steps + 1)
    for step in range(n_steps):
        total[step + 1] = total[step] + mass[step]
    # The events' own mean time is the same for any schedule, so only the visits' times count.
    cost = np.full((n_visits + 1, n_steps + 1), np.inf)
    before = np.zeros((n_visits + 1, n_steps + 1), dtype=np.int64)
    cost[0, 0] = 0.0
    for visit in range(1, n_visits + 1):
        for at in range(visit, n_steps + 1):
            for last in range(visit - 1, at):
                trial = cost[visit - 1, last] + at * (total[at] - total[last])
                if trial < cost[visit, at]:
                    cost[visit, at], before[visit, at] = trial, last
    positions, at = np.empty(n_visits, dtype=np.int64), n_steps
    for visit in range(n_visits, 0, -1):
        positions[visit - 1] = at
        at = before[visit, at]
    return positions


@kernel
def fewest_within(mass: Floats, event_free: Floats, most: float, max_steps: int) -> Ints:
    """Each visit as late as keeps the risk since the last at `most`; 1 to `max_steps` later."""
    positions, count, last, gathered = np.empty(len(mass), dtype=np.int64), 0, 0, 0.0
    for step in range(len(mass)):
        is_too_risky = step > last and gathered + mass[step] > most * event_free[last]
        if is_too_risky or step - last >= max_steps:
            positions[count], count, last, gathered = step, count + 1, step, 0.0
        gathered += mass[step]
    positions[count] = len(mass)
    return positions[: count + 1]
