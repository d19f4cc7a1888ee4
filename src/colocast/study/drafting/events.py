"""Pairing status columns with their times, and drafting the `[events]` tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from colocast.analysis.predictor_timing import classify_name
from colocast.data.column_words import normalize_words
from colocast.data.spelling import YES_OR_NO, value_key
from colocast.numerics.arrays import Bools
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.study.drafting.profiles import Profile
from colocast.study.drafting.statuses import (
    DEATH_MEANINGS,
    Meaning,
    Status,
    compute_time_z,
    find_statuses,
    rank_codes,
    resolve_codes,
)
from colocast.study.drafting.terms import COMPOSITE_ENDPOINTS, Endpoint, parse_terms
from colocast.study.drafting.times import (
    find_time_columns,
    get_endpoint_times,
    get_follow_up_times,
    get_generic_times,
    has_later_event_time,
    is_baseline_number,
    rank_time_options,
    select_equivalent_time,
)
from colocast.study.open_questions import DraftQuestion

_RELAPSES: tuple[Endpoint, ...] = ("recurrence", "progression")
_NO_EVENT: tuple[Meaning, ...] = ("censored", "censored_or_other_death")
# A composite's time ends at its relapse, so it is that relapse's time too.
_COMPOSITES_BY_RELAPSE: dict[Endpoint | None, tuple[Endpoint, ...]] = {
    "recurrence": ("rfs", "dfs"),
    "progression": ("pfs",),
}
# More missing outcomes than this may follow a pattern, so they are not excluded unasked.
MAX_EXCLUDED_PROPORTION = 0.05
_MIN_STATUS_Z, _MAX_UNNAMED_STATUSES = 3.0, 3
_RESPONSE = re.compile(r"(pathologic\w* )?(complete )?respon(se|der)|p ?cr")


@dataclass(frozen=True, eq=False)
class EventDraft:
    """An `[events.NAME]` table. `is_censored` marks the rows without any event, if known."""

    name: str
    time: str | DraftQuestion | None
    status: str | DraftQuestion | None = None
    value: tuple[str, ...] | DraftQuestion = ()
    censored: tuple[str, ...] | DraftQuestion = ()
    terminal: bool = False
    label: str | None = None
    is_censored: Bools | None = None

    @property
    def asks_for_codes(self) -> bool:
        return any(isinstance(codes, DraftQuestion) for codes in (self.value, self.censored))


class EventDrafter:
    """Drafts the events of one table. A column is used unasked only if its name is exact."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._profiles = profiles
        self._statuses = find_statuses(profiles)
        status_names = {status.name for status in self._statuses if status.is_exact}
        self.times = [t for t in find_time_columns(profiles) if t.name not in status_names]
        numbers = (profile for profile in profiles if profile.kind == "number")
        self._age = next((p for p in numbers if _is_baseline_age(p)), None)
        self._assign_generic_statuses()

    def draft_events(self) -> list[EventDraft]:
        """Return the events, the one to predict first.

        A relapse is preferred to death, and death to a composite, whose definition varies.
        """
        deaths = self._draft_endpoint("death")
        for relapse in _RELAPSES:
            events = self._draft_endpoint(relapse)
            if events and _has_time(events) and (self._is_recorded(events[0]) or not deaths):
                is_shared = any(event.terminal for event in events)
                return events if is_shared else [*events, *(deaths or self._draft_competing())]
        for status in self._get_statuses(None):
            has_relapse = not set(status.meanings.values()).isdisjoint(_RELAPSES)
            if has_relapse and _has_time(events := self._draft_status(status, None)):
                return events
        if deaths and _has_time(deaths):
            return self._split_causes_of_death(deaths)
        fallbacks = [deaths]
        for endpoint in (*COMPOSITE_ENDPOINTS, "cancer_death", None, *_RELAPSES):
            fallbacks.append(self._draft_endpoint(endpoint))
            if fallbacks[-1] and _has_time(fallbacks[-1]):
                is_cause_specific = endpoint == "cancer_death" and len(fallbacks[-1]) == 1
                competing = self._draft_endpoint("other_death") if is_cause_specific else []
                return [*fallbacks[-1], *competing]
        unsettled = next(filter(None, fallbacks), [])
        if unsettled and self._may_have_follow_up():
            return unsettled
        has_death = any(
            status.endpoint == "death" and not status.profile.terms.has_window
            for status in self._statuses
        )
        if self._get_survival_times() or (has_death and not deaths and self._may_have_follow_up()):
            return self._ask_outcome()
        return self._draft_binary_outcome() or unsettled or self._ask_outcome()

    def _get_survival_times(self) -> list[Profile]:
        """Return the durations whose names, exact or not, mention death or follow-up."""
        return [
            time
            for time in self.times
            if time.kind == "number"
            and (time.terms.endpoint == "death" or time.terms.has_any("follow_up"))
            and time.is_filled.mean() > 0.9
        ]

    def _find_unnamed_statuses(self) -> list[str]:
        """Return the binary columns, whatever their names, that split a possible time sharply."""
        times = [
            time for time in self.times if time.kind == "number" and not is_baseline_number(time)
        ]
        scores = {
            profile.name: max((abs(compute_time_z(profile, time)) for time in times), default=0)
            for profile in self._profiles
            if len(profile.levels) == 2
            and not (profile.terms.endpoint or classify_name(profile.name))
        }
        ranked = sorted(scores, key=lambda name: -scores[name])
        return [name for name in ranked if scores[name] > _MIN_STATUS_Z][:_MAX_UNNAMED_STATUSES]

    def _is_recorded(self, event: EventDraft) -> bool:
        """Whether the event's status, if it has one, is filled in for nearly every patient."""
        profiles = (profile for profile in self._profiles if profile.name == event.status)
        return all(p.is_filled.mean() >= 1 - MAX_EXCLUDED_PROPORTION for p in profiles)

    def _draft_competing(self) -> list[EventDraft]:
        """Ask about the columns that may record death, since censoring it overstates a relapse."""
        names = [
            status.name
            for status in self._statuses
            if (
                status.endpoint in ("death", "cancer_death") and not status.profile.terms.has_window
            )
            or (status.endpoint is None and status.is_exact)
        ]
        has_time = any(time.terms.endpoint == "death" for time in self._get_survival_times())
        if self._get_survival_times():
            names = list(dict.fromkeys([*names, *self._find_unnamed_statuses()]))
        times = get_endpoint_times(self.times, "death") or get_follow_up_times(self.times)
        time = select_equivalent_time(times)
        return [self._ask_status("death", time, names, "death")] if names or has_time else []

    def _get_statuses(self, endpoint: Endpoint | None) -> list[Status]:
        return [s for s in self._statuses if s.is_exact and s.endpoint == endpoint]

    def _assign_generic_statuses(self) -> None:
        """Give a status named like `event` the endpoint of the only time that has no status."""
        timed = {
            time.terms.endpoint
            for time in self.times
            if time.terms.is_exact
            and (time.terms.endpoint == "death" or time.is_filled.mean() > 0.9)
        }
        for relapse, composites in _COMPOSITES_BY_RELAPSE.items():
            if self._get_statuses(relapse) and relapse not in timed:
                timed -= set(composites)
        unpaired = [endpoint for endpoint in timed if endpoint and not self._get_statuses(endpoint)]
        if len(unpaired) != 1 or get_generic_times(self.times):
            return
        is_composite = unpaired[0] in COMPOSITE_ENDPOINTS
        self._statuses = [
            replace(status, endpoint=unpaired[0])
            if status.endpoint is None
            and (is_composite or set(status.meanings.values()).isdisjoint(_RELAPSES))
            else status
            for status in self._statuses
        ]

    def _draft_endpoint(self, endpoint: Endpoint | None) -> list[EventDraft]:
        statuses = self._get_statuses(endpoint)
        if not statuses:
            return self._draft_without_status(endpoint)
        time = self._select_time(statuses[0], endpoint)
        resolved = [
            (status, status.profile.select_rows([c for c in codes if codes[c] not in _NO_EVENT]))
            for status in sorted(statuses, key=lambda status: status.profile.missing)
            if (codes := resolve_codes(status, time, self._age))
        ]
        if len(statuses) == 1 or (
            resolved and all(_mark_same_events(resolved[0], other) for other in resolved[1:])
        ):
            return self._draft_status(resolved[0][0] if resolved else statuses[0], endpoint)
        name = _get_event_name(endpoint)
        return [self._ask_status(name, time, [status.name for status in statuses], endpoint)]

    def _draft_without_status(self, endpoint: Endpoint | None) -> list[EventDraft]:
        """Draft an event that happened where its time is filled in, as with a date of death."""
        time = select_equivalent_time(get_endpoint_times(self.times, endpoint))
        if time is None or not time.terms.has_any("death", "recurrence", "progression"):
            return []
        if endpoint in COMPOSITE_ENDPOINTS or time.terms.has_any("or", "follow_up", "censoring"):
            return []
        if time.is_filled.mean() > (0.99 if time.kind == "date" else 0.9):
            return []
        name = str(endpoint)
        columns = [
            profile.name
            for profile in self._profiles
            if profile.terms.endpoint == endpoint and _has_undated_events(profile, time)
        ]
        if not columns:
            return [EventDraft(name, time.name, terminal=endpoint not in _RELAPSES)]
        event = self._ask_status(name, time, columns, endpoint)
        text = (
            f"'{columns[0]}' suggests that some patients {_describe_occurrence(name)} but have no "
            f"time in '{time.name}'. Which column says whether each patient did? If an empty time "
            "always means no event, delete `status` and `value`."
        )
        question = DraftQuestion("status", ("events", name, "status"), text, tuple(columns))
        return [replace(event, status=question)]

    def _select_time(self, status: Status, endpoint: Endpoint | None) -> Profile | None:
        """Return the time that belongs to `status`, or None if the names do not settle it."""
        groups = [get_endpoint_times(self.times, endpoint)]
        groups += [
            get_endpoint_times(self.times, composite)
            for composite in _COMPOSITES_BY_RELAPSE.get(endpoint, ())
        ]
        if endpoint in ("cancer_death", "other_death"):
            groups.append(get_endpoint_times(self.times, "death"))
        if endpoint in (None, "death", "cancer_death", "other_death"):
            groups.append(get_follow_up_times(self.times))
        # A column named `time` belongs to a status only if no other event could claim it.
        rivals = {
            other.endpoint
            for other in self._statuses
            if other.is_exact and not get_endpoint_times(self.times, other.endpoint)
        }
        if rivals - {None, "cancer_death", "other_death"} <= {endpoint}:
            groups.append(get_generic_times(self.times))
        time = select_equivalent_time(next(filter(None, groups), []))
        if time and time.terms.endpoint is None:
            excluded = get_follow_up_times(self.times)
            others = [
                other
                for other in self.times
                if other.terms.endpoint in (None, "death") and other not in excluded
            ]
            if has_later_event_time(time, status.profile, others):
                return None
        return time

    def _draft_status(self, status: Status, endpoint: Endpoint | None) -> list[EventDraft]:
        time = self._select_time(status, endpoint)
        return [
            replace(event, time=time.name if time else self._ask_time(event.name))
            for event in self._draft_codes(status, endpoint, time)
        ]

    def _draft_codes(
        self, status: Status, endpoint: Endpoint | None, time: Profile | None
    ) -> list[EventDraft]:
        """Return the events of one status column, without their time."""
        name, profile = _get_event_name(endpoint), status.profile
        event = EventDraft(name, None, status.name, terminal=endpoint not in _RELAPSES)
        if endpoint in COMPOSITE_ENDPOINTS:
            event = replace(event, label=f"{str(endpoint).upper()} event")
        meanings = resolve_codes(status, time, self._age)
        if meanings is None:
            return self._ask_codes(event, status, time)
        status = replace(status, meanings=meanings)
        censored = status.get_codes(*_NO_EVENT)
        event = replace(event, censored=censored, is_censored=profile.select_rows(censored))
        if mixed := status.get_codes("censored_or_other_death"):
            text = (
                f"Code '{mixed[0]}' of '{status.name}' includes deaths of other causes, and "
                "censoring them overstates the risk. Add the vital status to the table and draft "
                "again, or answer with that code to censor them."
            )
            key = ("events", name, "censored")
            event = replace(event, censored=DraftQuestion("censoring", key, text, mixed))
        groups = _group_event_codes(status, endpoint)
        if len(groups) > 1:
            return [
                replace(
                    event,
                    name="relapse" if value_key(codes[0]) == "relapse" else meaning,
                    value=codes,
                    terminal=meaning not in _RELAPSES,
                )
                for meaning, codes in groups.items()
            ]
        (codes,) = groups.values()
        is_plain = [YES_OR_NO.get(value_key(code)) for code in (*codes, *censored)] == ["yes", "no"]
        if is_plain and profile.terms.has_any("death", "event", "recurrence", "progression"):
            return [replace(event, censored=())]
        return [replace(event, value=codes)]

    def _split_causes_of_death(self, deaths: list[EventDraft]) -> list[EventDraft]:
        """Use a cause-specific status that, as SEER's, puts other deaths among the living."""
        if get_endpoint_times(self.times, "cancer_death"):
            return deaths
        for status in self._get_statuses("cancer_death"):
            codes, censored = status.get_codes("cancer_death"), status.get_codes(*_NO_EVENT)
            is_complete = len(codes) + len(censored) == len(status.profile.levels)
            if len(deaths) == 1 and codes and is_complete and not status.profile.missing:
                # It is not terminal, so that it takes precedence over the death on the same day.
                return [
                    EventDraft("cancer_death", deaths[0].time, status.name, codes, censored),
                    *deaths,
                ]
        return deaths

    def _draft_binary_outcome(self) -> list[EventDraft]:
        """Draft a yes/no outcome, such as `death_30d`."""
        deaths = [
            status
            for status in self._statuses
            if status.endpoint == "death" and len(status.profile.levels) == 2
        ]
        for status in sorted(deaths, key=lambda status: not status.profile.terms.has_window):
            if status.profile.terms.has_window or status.is_exact:
                return [
                    replace(e, terminal=False) for e in self._draft_codes(status, "death", None)
                ]
        if not any(status.is_exact for status in self._statuses):
            for profile in self._profiles:
                if profile.kind == "yes/no" and _RESPONSE.fullmatch(normalize_words(profile.name)):
                    return [EventDraft("response", None, profile.name)]
        return []

    def _may_have_follow_up(self) -> bool:
        """Whether any date, or any number that is not a known measurement, could be the time."""
        # An age at exit or a year of death is no usable time, but shows that follow-up varies.
        return bool(rank_time_options(self.times)) or any(
            profile.kind == "number"
            and (profile.is_age or profile.terms.unit == "years")
            and (profile.terms.endpoint == "death" or profile.terms.has_any("follow_up"))
            for profile in self._profiles
        )

    def _ask_outcome(self) -> list[EventDraft]:
        named_times = [time for time in self.times if time.terms.is_exact and time.terms.endpoint]
        endpoint = named_times[0].terms.endpoint if len(named_times) == 1 else None
        names = [status.name for status in self._statuses if status.endpoint or status.is_exact]
        names.sort(key=lambda name: parse_terms(name).has_window)
        names = list(dict.fromkeys([*names, *self._find_unnamed_statuses()]))
        names = names or [
            profile.name for profile in self._profiles if profile.levels == ("0", "1")
        ]
        time = named_times[0] if endpoint else None
        return [self._ask_status(_get_event_name(endpoint), time, names, endpoint)]

    def _ask_status(
        self, name: str, time: Profile | None, options: list[str], endpoint: Endpoint | None
    ) -> EventDraft:
        subject = _describe_occurrence(name)
        status_text = f"Which column says whether each patient {subject}?"
        value_text = f"Which code of that column means that the patient {subject}?"
        by_name = {profile.name: profile for profile in self._profiles}
        codes = dict.fromkeys(code for option in options[:3] for code in by_name[option].levels)
        return EventDraft(
            name,
            time.name if time else self._ask_time(name),
            DraftQuestion("status", ("events", name, "status"), status_text, tuple(options)),
            DraftQuestion("event_code", ("events", name, "value"), value_text, tuple(codes)),
            terminal=endpoint not in _RELAPSES,
        )

    def _ask_time(self, name: str) -> DraftQuestion:
        text = f"Which column holds the time to {_describe_event(name)}, or to the last contact?"
        return DraftQuestion("time", ("events", name, "time"), text, rank_time_options(self.times))

    def _ask_codes(
        self, event: EventDraft, status: Status, time: Profile | None
    ) -> list[EventDraft]:
        profile = status.profile
        counts = "; ".join(
            f"'{code}': {_format_count(int(profile.select_rows([code]).sum()))}"
            for code in profile.levels
        )
        text = (
            f"Which code of '{status.name}' means that the patient "
            f"{_describe_occurrence(event.name)}? Patients with each code: {counts}."
        )
        options = rank_codes(status, time, self._age)
        value = DraftQuestion("event_code", ("events", event.name, "value"), text, options)
        if len(options) <= 2:
            return [replace(event, value=value, censored=("",) * (len(options) == 1))]
        if len(options) == 3 and options == tuple(filter(str.isdigit, options)):
            text = (
                f"Which code of '{status.name}' means another event that ended follow-up, such as "
                "death from another cause? The third code is read as censored. If there is no such "
                "event, delete this table and list the codes as `censored` under "
                f"[events.{event.name}]."
            )
            key = ("events", "competing_event", "value")
            other = DraftQuestion("event_code", key, text, (*options[1:], options[0]))
            return [
                replace(event, value=value),
                replace(event, name="competing_event", value=other, terminal=True, label=None),
            ]
        text = (
            f"Which code of '{status.name}' means that the patient was last seen without an event? "
            "Each remaining code needs an [events] table of its own."
        )
        key = ("events", event.name, "censored")
        censored = DraftQuestion("censoring", key, text, options[::-1])
        return [replace(event, value=value, censored=censored)]


def _group_event_codes(status: Status, endpoint: Endpoint | None) -> dict[str, tuple[str, ...]]:
    """Return the codes of each event in a status column, the event to predict first."""
    order: tuple[Meaning, ...] = (
        "recurrence",
        "progression",
        *DEATH_MEANINGS,
        "event",
        "transplant",
    )
    groups: dict[str, tuple[str, ...]] = {m: codes for m in order if (codes := status.get_codes(m))}
    if endpoint in COMPOSITE_ENDPOINTS:
        return {"event": sum(groups.values(), ())}
    if "death" in groups:
        # Deaths of unspecified cause leave the causes of the others unusable.
        groups["death"] = status.get_codes(*DEATH_MEANINGS)
        return {m: codes for m, codes in groups.items() if m not in ("cancer_death", "other_death")}
    return groups


def _mark_same_events(first: tuple[Status, Bools], second: tuple[Status, Bools]) -> bool:
    """Whether two statuses mark the same patients as having an event, wherever both are filled."""
    both = first[0].profile.is_filled & second[0].profile.is_filled
    return bool(np.array_equal(first[1][both], second[1][both]))


def _has_undated_events(profile: Profile, time: Profile) -> bool:
    """Whether a level of `profile`, or its being filled in, marks more events than `time` has.

    The group must hold nearly every patient with a time, and some but under half of the others.
    """
    groups = [profile.is_filled]
    if len(profile.levels) == 2:
        groups += [profile.select_rows([level]) for level in profile.levels]
    return (profile.kind != "number" or len(profile.levels) == 2) and any(
        is_member[time.is_filled].mean() >= 0.95 and 0 < is_member[~time.is_filled].mean() < 0.5
        for is_member in groups
    )


def _has_time(events: Sequence[EventDraft]) -> bool:
    return isinstance(events[0].time, str)


def _is_baseline_age(profile: Profile) -> bool:
    return profile.is_age and not (profile.terms.endpoint or profile.terms.has_any("follow_up"))


def _get_event_name(endpoint: Endpoint | None) -> str:
    return f"{endpoint}_event" if endpoint in COMPOSITE_ENDPOINTS else endpoint or "event"


def _describe_event(name: str) -> str:
    if name.removesuffix("_event") in COMPOSITE_ENDPOINTS:
        return f"the {name.removesuffix('_event').upper()} event"
    return "the event (such as death)" if name == "event" else name.replace("_", " ")


def _describe_occurrence(name: str) -> str:
    verbs = {"death": "died", "cancer_death": "died of the cancer"}
    return verbs.get(name, f"had {_describe_event(name)}")


def _format_count(patient_count: int) -> str:
    return f"{patient_count:,}" if patient_count >= MIN_GROUP_SIZE else f"under {MIN_GROUP_SIZE}"
