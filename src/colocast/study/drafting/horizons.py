"""Choosing the landmarks and horizons that a cohort's follow-up supports."""

from functools import partial
from itertools import takewhile

import numpy as np

from colocast.data.durations import Duration
from colocast.data.outcomes import Outcome

# The usual fitting windows, each with its step between landmarks.
_WINDOWS = {"3y": "1y", "2y": "1y", "1y": "6m", "3m": "1m", "30d": "7d"}
_MAX_LANDMARKS = 4
_MIN_LANDMARK_EVENTS = 25
_MIN_FOLLOWED_PROPORTION = 0.25


def choose_times(outcome: Outcome) -> tuple[list[str], list[str]]:
    """The longest usual window that follow-up supports, and the landmarks with enough events."""

    def is_supported(landmark: Duration, window: Duration, events: int) -> bool:
        since = outcome.since(landmark)
        ended = (since.cause > 0) & (since.days <= window.days)
        followed = np.sum(since.days > window.days) / max(int(np.sum(~ended)), 1)
        return bool(
            followed >= _MIN_FOLLOWED_PROPORTION and np.sum(ended & (since.cause == 1)) >= events
        )

    options = []
    for window, step_text in _WINDOWS.items():
        horizon, step = Duration.parse(window), Duration.parse(step_text)
        later = (step.times(number) for number in range(1, _MAX_LANDMARKS))
        kept = takewhile(partial(is_supported, window=horizon, events=_MIN_LANDMARK_EVENTS), later)
        if is_supported(step.times(0), horizon, 1):
            options.append(([time.text for time in (step.times(0), *kept)], [step_text, window]))
    # The longest window that leaves a later landmark, if one of a year or more does.
    dynamic = (option for option in options[:3] if len(option[0]) > 1)
    return next(dynamic, options[0] if options else (["0d"], ["30d"]))
