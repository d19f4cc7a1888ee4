"""Positivity: which censoring strata are followed long enough to be weighted to a horizon."""

import numpy as np
from scipy.special import chdtrc, xlogy

from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.censoring import CensoringCurve, Labels
from colocast.numerics.steps import as_times, count_at_risk, preceded_by, ratio_or_zero

MIN_UNCENSORED = 0.1
# Without an observed survivor, the weights need most outcomes to be known.
_MIN_UNCENSORED_WITHOUT_SURVIVORS = 0.5
_NEGLIGIBLE_EXCLUSION, _MAX_EXCLUSION = 0.1, 0.5
_EVENT_RATE_ALPHA = 0.01


def has_positivity(curve: CensoringCurve, last_time: float, horizons: Floats) -> Bools:
    """Return whether a stratum, whose longest follow-up is `last_time`, supports each horizon."""
    minimum = np.where(horizons <= last_time, MIN_UNCENSORED, _MIN_UNCENSORED_WITHOUT_SURVIVORS)
    return np.asarray(curve.at(horizons) >= minimum)


def find_supported_groups(labels: Labels) -> Bools:
    """Return whether each censoring group of timed `labels` supports their horizon."""
    time, horizon = np.asarray(labels.time), as_times(labels.horizon or 0.0)
    return np.concatenate(
        [has_positivity(group.curve, time[group.rows].max(), horizon) for group in labels.groups]
    )


def get_max_exclusion(time: Floats, has_event: Bools, is_excluded: Bools) -> float:
    """Return the largest proportion of patients that an estimate for the cohort may omit.

    It is small if the event rate of the excluded patients differs from that of the others during
    their common follow-up, because the others are then not representative.
    """
    event_times, event_counts = np.unique(time[has_event], return_counts=True)
    increments = event_counts / count_at_risk(np.sort(time), event_times)
    cumulative_hazard = preceded_by(0.0, np.cumsum(increments))
    exposure = cumulative_hazard[np.searchsorted(event_times, time, side="right")]
    observed, expected = (np.bincount(is_excluded, values) for values in (has_event, exposure))
    deviance = 2 * xlogy(observed, ratio_or_zero(observed, expected)).sum()
    differs = chdtrc(1, max(deviance, 0)) < _EVENT_RATE_ALPHA
    return _NEGLIGIBLE_EXCLUSION if differs else _MAX_EXCLUSION
