"""Times that differ only by floating-point error, which R's `timefix` treats as tied."""

import numpy as np

from colocast.numerics.arrays import Floats

_TOLERANCE = float(np.sqrt(np.finfo(np.float64).eps))


def merge_near_ties(times: Floats) -> Floats:
    """Return finite `times`, with each run of near-equal values replaced by its smallest.

    Neighbouring distinct values are near-equal if they differ by at most 1.5e-8, either absolutely
    or relative to the mean absolute distinct value.
    """
    distinct = np.unique(times)
    if len(distinct) < 2:
        return times
    is_gap = np.diff(distinct) > _TOLERANCE * max(1.0, float(np.abs(distinct).mean()))
    if is_gap.all():
        return times
    # Only the values that change are looked up, since they are usually few.
    run_starts = distinct[np.append(True, is_gap)]
    is_merged = np.isin(times, distinct[1:][~is_gap])
    merged = times.copy()
    merged[is_merged] = run_starts[np.searchsorted(run_starts, times[is_merged]) - 1]
    return merged
