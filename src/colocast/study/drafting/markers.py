"""Drafting `[markers]` from a table with one row for each visit."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from colocast.data.column_words import normalize_words
from colocast.data.spelling import header_key
from colocast.data.table import Table
from colocast.errors import InputError
from colocast.study.drafting.profiles import Profile, profile_columns
from colocast.study.drafting.times import infer_unit, rank_units
from colocast.study.open_questions import DraftQuestion

_MIN_DISTINCT_VALUES = 7
_MIN_LOG_SKEWNESS = 1.0
_NON_MARKER_WORDS = {"id", "age", "instance", "number", "no", "visit"}
_TEST_NAME_WORDS = {"test", "marker", "analyte", "parameter", "param", "paramcd", "lbtestcd"}


@dataclass(frozen=True)
class MarkersDraft:
    """The drafted `[markers]`. `is_logged` has each marker; `unit` is that of a numeric time."""

    time: str | DraftQuestion
    is_dated: bool
    unit: str | DraftQuestion | None
    is_logged: dict[str, bool]
    omitted: dict[str, str]


def draft_markers(visits: Table, id_name: str | None, ignored: Collection[str]) -> MarkersDraft:
    """Draft the markers of `visits`, whose rows column `id_name` links to the patients.

    The `ignored` columns are those of the patients themselves, in an export that holds both.
    """
    if id_name is None or id_name not in visits:
        expected = f"'{id_name}'" if id_name else "an identifier, such as 'id',"
        raise InputError(
            f"{visits.name} cannot be linked to the patients. Both tables need {expected} under "
            "the same column name."
        )
    profiles = [
        p
        for p in profile_columns(visits)
        if header_key(p.name) != header_key(id_name) and p.kind != "empty" and p.name not in ignored
    ]
    for profile in profiles:
        words = set(normalize_words(profile.name).split())
        if profile.kind == "category" and words - {"name", "lab"} <= _TEST_NAME_WORDS:
            raise InputError(
                f"{visits.where(profile.name)} names the test on each row. Reshape the table to "
                "one row for each visit, with a column for each marker."
            )
    times = [p for p in profiles if p.kind == "date" or (p.kind == "number" and _is_time(p))]
    visit_times = [time for time in times if not time.terms.endpoint]
    omitted = {
        profile.name: reason
        for profile in profiles
        if profile not in times and (reason := _find_omission_reason(profile))
    }
    markers = [p for p in profiles if p not in times and p.name not in omitted]
    if not markers:
        raise InputError(f"{visits.name} has no numeric column that could be a marker.")
    is_logged = {marker.name: _is_skewed(marker) for marker in markers}
    if len(visit_times) != 1:
        options = visit_times or [profile for profile in profiles if profile.kind == "number"]
        text = f"Which column of {visits.name} holds the time or date of each measurement?"
        question = DraftQuestion("time", ("markers", "time"), text, tuple(p.name for p in options))
        is_dated = any(option.kind == "date" for option in options)
        return MarkersDraft(question, is_dated, None, is_logged, omitted)
    (time,) = visit_times
    if time.kind == "date":
        return MarkersDraft(time.name, True, None, is_logged, omitted)
    unit = infer_unit(time) or DraftQuestion(
        "time_unit",
        ("columns", time.name, "unit"),
        f"In what unit are the times in column '{time.name}' of {visits.name}?",
        rank_units(time),
    )
    return MarkersDraft(time.name, False, unit, is_logged, omitted)


def _is_time(profile: Profile) -> bool:
    terms = profile.terms
    return terms.is_duration and (terms.is_exact or bool(terms.unit))


def _find_omission_reason(profile: Profile) -> str:
    if profile.kind != "number" or len(np.unique(profile.known_values)) < _MIN_DISTINCT_VALUES:
        return "not a continuous measurement"
    if profile.terms.endpoint or _NON_MARKER_WORDS & set(normalize_words(profile.name).split()):
        return "not a marker, by its name"
    return ""


def _is_skewed(profile: Profile) -> bool:
    """Whether the values are positive and right-skewed, so that their logarithm suits a model."""
    values = profile.known_values
    skewness = np.mean(((values - values.mean()) / values.std()) ** 3)
    return bool(values.min() > 0 and skewness > _MIN_LOG_SKEWNESS)
