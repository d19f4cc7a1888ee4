"""Assigning columns to the identifier, the clock and the events, or asking for them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from colocast.data.column_words import normalize_words
from colocast.data.durations import DAYS_IN
from colocast.data.schema import Column
from colocast.data.selection import Rule
from colocast.study.drafting.events import MAX_EXCLUDED_PROPORTION, EventDraft, EventDrafter
from colocast.study.drafting.profiles import Profile
from colocast.study.drafting.times import (
    get_follow_up_times,
    infer_unit,
    is_named_as_time,
    rank_time_options,
    rank_units,
    select_equivalent_time,
    select_origin,
)
from colocast.study.open_questions import DraftQuestion

_PATIENT_ID = re.compile(
    r"((patient|subject|case|record|study|bcr patient|cases?( case)?|unique subject) ?)?"
    r"(submitter )?(id|identifier|barcode)|usubjid|subjid|pid|patid|patient( (no|number|code))?"
)
_ANY_ID = re.compile(r"\b(id|mrn|nhs|codice|code|subject|patient|paziente|paciente|record)\b|编号")


@dataclass
class Roles:
    """The drafted keys. Each is a value, or the question that stands in its place.

    `time_columns` holds the settings of time columns, and `options` the columns that a question
    offers as part of the outcome. The first of `events` is the one to predict.
    """

    id: str | None = None
    origin: str | DraftQuestion | None = None
    time_zero: str | None = None
    last_seen: str | DraftQuestion | None = None
    time_unit: str | DraftQuestion | None = None
    events: list[EventDraft] = field(default_factory=list)
    time_columns: dict[str, Column] = field(default_factory=dict)
    exclusions: list[Rule] = field(default_factory=list)
    options: set[str] = field(default_factory=set)

    @property
    def columns(self) -> set[str]:
        outcomes = (name for event in self.events for name in (event.time, event.status))
        names = (self.id, self.origin, self.last_seen, *outcomes)
        return {name for name in names if isinstance(name, str)}


def assign_roles(profiles: Sequence[Profile]) -> Roles:
    roles = Roles(id=find_id(profiles))
    drafter = EventDrafter([profile for profile in profiles if profile.name != roles.id])
    roles.events = drafter.draft_events()
    by_name = {profile.name: profile for profile in profiles}
    times = []
    for event in roles.events:
        if isinstance(event.time, DraftQuestion):
            offered = [by_name[name] for name in event.time.options]
            times += [time for time in offered if is_named_as_time(time)] or offered
            roles.options |= {time.name for time in times if is_named_as_time(time)}
        elif event.time:
            times.append(by_name[event.time])
            _assign_last_seen(roles, event, by_name, drafter.times)
        if isinstance(event.status, DraftQuestion):
            roles.options |= set(event.status.options)
    if isinstance(roles.last_seen, str):
        times.append(by_name[roles.last_seen])
    if any(time.kind == "date" for time in times):
        assign_origin(roles, profiles)
    _assign_units(roles, [time for time in times if time.kind == "number"], drafter.times)
    roles.exclusions = _exclude_unknown_outcomes(roles, by_name)
    return roles


def find_id(profiles: Sequence[Profile]) -> str | None:
    """Return the patient's identifier. It may repeat, so that `check` reports repeated patients."""
    for profile in profiles:
        is_varied = profile.unique or not profile.levels
        if (
            _PATIENT_ID.fullmatch(normalize_words(profile.name))
            and is_varied
            and not profile.missing
        ):
            return profile.name
    for index, profile in enumerate(profiles):
        if _ANY_ID.search(normalize_words(profile.name)) and (
            profile.unique or (index == 0 and not profile.levels and not profile.terms.endpoint)
        ):
            return profile.name
    for first in profiles[:1]:
        is_code = first.kind == "text" or (first.kind == "number" and not (first.values % 1).any())
        if first.unique and is_code and not is_named_as_time(first):
            return first.name
    return None


def _assign_last_seen(
    roles: Roles, event: EventDraft, by_name: dict[str, Profile], times: Sequence[Profile]
) -> None:
    """Name the end of follow-up if patients without `event` have no time for it."""
    time = by_name[str(event.time)]
    has_no_time = ~time.is_filled
    if event.is_censored is not None and time.kind == "number":
        is_zero = time.values[event.is_censored] == 0
        if len(is_zero) and is_zero.mean() > 0.9:
            roles.time_columns[time.name] = Column(missing=("0",))
            has_no_time |= time.values == 0
    if event.is_censored is not None:
        has_no_time = has_no_time[event.is_censored]
    if roles.last_seen or (event.status and has_no_time.sum() <= 0.5 * len(has_no_time)):
        return
    others = [other for other in times if other is not time]
    candidates = get_follow_up_times(others)
    # Registries often have `days_to_last_known_alive` too, filled in for a few patients.
    if time.missing:
        candidates = [
            other for other in candidates if other.is_filled[~time.is_filled].mean() > 0.8
        ]
    same_kind = [other for other in candidates if other.kind == time.kind]
    if selected := select_equivalent_time(same_kind or candidates):
        roles.last_seen = selected.name
        return
    death_times = [other.time for other in roles.events if other.terminal and other is not event]
    for name in death_times:
        if isinstance(name, str) and by_name[name].is_filled.mean() > 0.9:
            roles.last_seen = name
            return
    roles.last_seen = DraftQuestion(
        "last_seen",
        ("data", "last_seen"),
        f"Which column says when follow-up ended for the patients with no time in '{time.name}'?",
        rank_time_options(others),
    )
    roles.options |= {other.name for other in others if is_named_as_time(other)}


def assign_origin(roles: Roles, profiles: Sequence[Profile]) -> None:
    dates = [p for p in profiles if p.kind == "date" and p.name not in roles.columns]
    if selected := select_origin(dates):
        roles.origin = selected[0].name
        roles.time_zero = selected[1] if selected[1] in ("surgery", "diagnosis") else None
        return
    roles.origin = DraftQuestion(
        "origin",
        ("data", "origin"),
        "Which column holds the date on which follow-up starts, such as the date of surgery?",
        tuple(date.name for date in sorted(dates, key=lambda date: date.missing)),
    )


def _assign_units(roles: Roles, times: Sequence[Profile], all_times: Sequence[Profile]) -> None:
    units = {time.name: infer_unit(time, all_times) for time in times}
    distinct_units = set(units.values())
    if len(distinct_units) == 1 and distinct_units <= DAYS_IN.keys():
        roles.time_unit = distinct_units.pop()
        return
    for name, unit in units.items():
        if unit:
            column = roles.time_columns.get(name, Column())
            roles.time_columns[name] = column.model_copy(update={"unit": unit})
    unknown = list({time.name: time for time in times if units[time.name] is None}.values())
    is_asked = any(isinstance(event.time, DraftQuestion) for event in roles.events)
    if unknown:
        names = " and ".join(f"'{time.name}'" for time in unknown)
        subject = "is the follow-up time" if is_asked else f"are the times in {names}"
        roles.time_unit = DraftQuestion(
            "time_unit",
            ("data", "time_unit"),
            f"In what unit {subject}?",
            rank_units(unknown[0]),
        )


def _exclude_unknown_outcomes(roles: Roles, by_name: dict[str, Profile]) -> list[Rule]:
    """Return rules that exclude the few patients who have no status or no follow-up time."""
    names = [event.status for event in roles.events]
    if not roles.last_seen:
        names += [event.time for event in roles.events]
    incomplete = [
        by_name[name]
        for name in dict.fromkeys(names)
        if isinstance(name, str) and by_name[name].missing
    ]
    is_excluded = np.any([~profile.is_filled for profile in incomplete], axis=0)
    if not incomplete or is_excluded.mean() > MAX_EXCLUDED_PROPORTION:
        return []
    return [Rule(column=profile.name, missing=True) for profile in incomplete]
