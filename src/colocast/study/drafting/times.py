"""Choosing the columns that hold follow-up times and time zero, and their units."""

import re
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from colocast.data.column_words import normalize_words
from colocast.data.durations import DAYS_IN, TimeUnit
from colocast.data.schema import Column
from colocast.data.values.dates import read_dates
from colocast.data.values.units import find_time_unit
from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.study.drafting.profiles import Profile
from colocast.study.drafting.terms import ORIGIN_TAGS, Endpoint

# Durations and dates that describe a procedure, a test or the patient, and never follow-up.
_UNRELATED_TIME = re.compile(
    r"an(a?e)sth|\b(age|birth|dob|stay|los|icu|symptoms?|prothrombin|pro ?time|pack|wait\w*)\b|"
    r"\b(operat(ive|ing|ion)|surgery|surgical|op) (time|duration|minutes)|\b(minutes|mins?)\b"
)
_BASELINE_NUMBER = re.compile(
    r"\b(bmi|weight|height|cea|ca|nodes?|size|albumin|ha?emoglobin|hb|bp|pulse|score|count|cm|kg)\b"
)
# A first or unspecified visit is not the end of follow-up.
_EARLIER_CONTACT = re.compile(
    r"^(?!.*\b(last|latest|end|final)\b).*"
    r"(?<!from )(?<!since )(?<!after )\b(first|initial|baseline|start)\b|"
    r"^(date (of )?)?(visit|seen|contact)( date| dt)?$"
)
_MIN_PATTERN_AGREEMENT, _MIN_LATER_PROPORTION = 0.95, 0.1
_MIN_DISTINCT_TIMES = 7
# 1,000 months is 83 years, and 1,000 weeks is 19.
_MIN_LONGEST_DAYS = 1000
_MAX_MEDIAN_YEARS = 20
_MAX_STAY_DAYS = 120
_MIN_EQUIVALENT_CORRELATION = 0.98


def find_time_columns(profiles: Sequence[Profile]) -> list[Profile]:
    """Return the dates and the numbers that could be a follow-up time, whatever their names."""
    return [
        profile
        for profile in profiles
        if (profile.kind == "date" or _is_possible_duration(profile))
        and not _UNRELATED_TIME.search(normalize_words(f"{profile.name} {profile.label}"))
    ]


def _is_possible_duration(profile: Profile) -> bool:
    if profile.kind != "number":
        return False
    values = profile.known_values
    distinct_count = len(np.unique(values))
    if distinct_count < (3 if profile.terms.unit else _MIN_DISTINCT_TIMES):
        return False
    words = normalize_words(profile.name).split()
    calendar_ranges = [(1900, 2100), *[(1, 12)] * ("month" in words), *[(1, 31)] * ("day" in words)]
    is_calendar = any(low <= values.min() and values.max() <= high for low, high in calendar_ranges)
    # A year and month such as 2021.02 stays, so that reading it names the partial dates.
    return not is_calendar or bool((values % 1).any())


def get_endpoint_times(times: Sequence[Profile], endpoint: Endpoint | None) -> list[Profile]:
    """Return the columns whose names state that they hold the time of `endpoint`."""
    return [
        time
        for time in times
        if endpoint
        and time.terms.is_exact
        and time.terms.endpoint == endpoint
        and not _is_last_alive(time)
    ]


def get_follow_up_times(times: Sequence[Profile]) -> list[Profile]:
    """Return the columns whose names state that they hold the end of follow-up."""
    return [
        time
        for time in times
        if time.terms.is_exact
        and not any(_EARLIER_CONTACT.search(normalize_words(t)) for t in (time.name, time.label))
        and (
            _is_last_alive(time)
            or (time.terms.endpoint is None and time.terms.has_any("follow_up", "censoring"))
        )
    ]


def has_later_event_time(time: Profile, status: Profile, times: Sequence[Profile]) -> bool:
    """Whether one of `times` is filled in by `status`, as a date of death is, and follows `time`.

    `time` is then the last visit, and not the time of the event.
    """
    for other in times:
        both = other.is_filled & time.is_filled
        if other.kind != time.kind or not other.missing or not both.any():
            continue
        agreements = [
            np.mean(status.select_rows([code]) == other.is_filled) for code in status.levels
        ]
        if max(max(agreements), 1 - min(agreements)) >= _MIN_PATTERN_AGREEMENT:
            is_later = _read_times(other)[both] > _read_times(time)[both]
            if is_later.mean() > _MIN_LATER_PROPORTION:
                return True
    return False


def _read_times(time: Profile) -> Floats:
    """Return a column's numbers or day numbers; infinity if its dates are ambiguous or invalid."""
    if time.kind == "number":
        return time.values
    try:
        return read_dates(time.table, time.name, Column())
    except InputError:
        return np.full(len(time.is_filled), np.inf)


def _is_last_alive(time: Profile) -> bool:
    return time.terms.has_any("alive") and not time.terms.has_any("death")


def get_generic_times(times: Sequence[Profile]) -> list[Profile]:
    """Return the columns named like `time` or `months`, unless they look like an age or a stay."""
    return [
        time
        for time in times
        if time.terms.is_exact
        and time.kind == "number"
        and time.terms.endpoint is None
        and time.terms.has_any("time", *DAYS_IN)
        and not time.terms.has_any("follow_up", "censoring", *ORIGIN_TAGS)
        and not (time.terms.unit == "years" and np.median(time.known_values) > _MAX_MEDIAN_YEARS)
        and not (time.terms.unit == "days" and time.known_values.max() <= _MAX_STAY_DAYS)
    ]


def select_equivalent_time(candidates: Sequence[Profile]) -> Profile | None:
    """Return the best of `candidates` if they all record the same time, and otherwise None."""
    numbers = [time for time in candidates if time.kind == "number"]
    if not numbers:
        return candidates[0] if len(candidates) == 1 else None
    best = min(
        numbers,
        key=lambda time: (time.missing, not infer_unit(time), -len(np.unique(time.known_values))),
    )
    for time in numbers:
        both = time.is_filled & best.is_filled
        if time is not best and not _are_proportional(time.values[both], best.values[both]):
            return None
    return best


def _are_proportional(first: Floats, second: Floats) -> bool:
    if len(first) < _MIN_DISTINCT_TIMES or not (np.ptp(first) and np.ptp(second)):
        return False
    return bool(np.corrcoef(first, second)[0, 1] >= _MIN_EQUIVALENT_CORRELATION)


def rank_time_options(times: Sequence[Profile]) -> tuple[str, ...]:
    """Return the names to offer in a question, those that mention time or follow-up first."""

    def get_rank(time: Profile) -> tuple[bool, bool, bool]:
        terms = time.terms
        is_origin = terms.has_any(*ORIGIN_TAGS) and not terms.endpoint
        is_outcome = bool(terms.endpoint) or terms.has_any("follow_up")
        return is_origin, not is_outcome, not is_named_as_time(time)

    options = [time for time in times if is_named_as_time(time) or not is_baseline_number(time)]
    return tuple(time.name for time in sorted(options, key=get_rank))


def is_baseline_number(profile: Profile) -> bool:
    return bool(_BASELINE_NUMBER.search(normalize_words(profile.name)))


def is_named_as_time(time: Profile) -> bool:
    terms = time.terms
    return (
        time.kind == "date"
        or terms.is_duration
        or bool(terms.endpoint)
        or terms.has_any("follow_up")
    )


def infer_unit(time: Profile, others: Sequence[Profile] = ()) -> str | None:
    """Return the unit that the cells, name or label state, or the only one that the values allow.

    A column of `others` with a stated unit settles it if most patients have the same value in both,
    and so does the same time in another unit.
    """
    if time.terms.has_any("other_unit"):
        return time.unit or find_time_unit(time.label) or find_time_unit(time.name)
    if unit := time.unit or time.terms.unit:
        return unit
    for other in others:
        is_related = other.kind == "number" and other.terms.endpoint == time.terms.endpoint
        if is_related and time.terms.endpoint and (unit := _infer_unit_from_ratio(time, other)):
            return unit
        if (
            other.kind == "number"
            and other.terms.unit
            and np.mean(other.values == time.values) > 0.3
        ):
            return other.terms.unit
    # A percentile, so that a few missing-value codes such as 9999 do not decide.
    values = time.known_values
    longest = np.percentile(values[~np.isin(values, (9998, 9999, 99999))], 95)
    return "days" if longest > _MIN_LONGEST_DAYS else None


def _infer_unit_from_ratio(time: Profile, other: Profile) -> str | None:
    """Return the unit of `time` if `other` is the same time in another unit."""
    both = time.is_filled & other.is_filled
    if not _are_proportional(time.values[both], other.values[both]):
        return None
    ratio = other.values[both].sum() / time.values[both].sum()
    for unit, other_unit in permutations(DAYS_IN, 2):
        if np.isclose(ratio, DAYS_IN[unit] / DAYS_IN[other_unit], rtol=0.05):
            return unit
    return None


def rank_units(time: Profile) -> tuple[TimeUnit, ...]:
    """Return the units, the one that makes the longest follow-up nearest to 8 years first."""
    longest = max(float(time.known_values.max()), 1.0)
    return tuple(sorted(DAYS_IN, key=lambda unit: abs(np.log(longest * DAYS_IN[unit] / 2922))))


def select_origin(dates: Sequence[Profile]) -> tuple[Profile, str] | None:
    """Return the date of time zero and its tag, if the names settle it."""
    for tag in ORIGIN_TAGS:
        matches = [
            date
            for date in dates
            if date.terms.is_exact
            and date.terms.has_any(tag)
            and not (date.terms.endpoint or date.terms.has_any("follow_up"))
            and date.is_filled.mean() >= 0.95
        ]
        if matches:
            return (matches[0], tag) if len(matches) == 1 else None
    return None
