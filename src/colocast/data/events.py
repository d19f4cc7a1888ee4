"""Reading each event's follow-up, and refusing histories that cannot have happened."""

from itertools import combinations, product

import numpy as np

from colocast.data.cohort import FollowUp
from colocast.data.event_checks import (
    validate_status_direction,
    validate_times_without_event,
)
from colocast.data.problems import Findings
from colocast.data.schema import Schema
from colocast.data.table import Table
from colocast.data.time_alignment import align_to_terminal_events
from colocast.data.unknown_cells import validate_known_cells
from colocast.data.values.status import read_status
from colocast.data.values.times import TimeReader
from colocast.numerics.arrays import Floats

_FEWEST_TO_JUDGE = 20


def read_events(
    table: Table, schema: Schema, times: TimeReader, findings: Findings
) -> dict[str, FollowUp]:
    """Every event that could be read. What is wrong goes to `findings`."""
    events = {}
    for name, event in schema.events.items():
        days = happened = None
        with findings.collecting():
            days = times.follow_up(event.time) if event.time else np.zeros(len(table))
            happened = ~np.isnan(days)
        if not event.status:
            with findings.collecting():
                validate_known_cells(table, schema, event.time, name)
        else:
            happened = None
            with findings.collecting():
                validate_status_direction(table, schema, name, days if event.time else None)
                happened = read_status(table, schema, name, findings)
        if days is not None and happened is not None:
            events[name] = FollowUp(days, happened)
    timed = {name: own for name, own in events.items() if schema.events[name].time}
    timed = align_to_terminal_events(schema, timed)
    events |= timed
    for name in timed:
        with findings.collecting():
            validate_times_without_event(table, schema, name, timed)
    _check_order(table, schema, timed, findings)
    complete = {}
    with findings.collecting():
        last_seen = _last_seen(table, schema, times, timed)
        for name, follow_up in events.items():
            with findings.collecting():
                complete[name] = _fill_times(table, schema, name, follow_up, last_seen)
    return complete


def _check_order(
    table: Table, schema: Schema, events: dict[str, FollowUp], findings: Findings
) -> None:
    terminal = [name for name in events if schema.events[name].terminal]
    for name, end in product([name for name in events if name not in terminal], terminal):
        with findings.collecting():
            table.refuse(
                (schema.events[name].time, schema.events[end].time),
                events[end].happened & (events[name].days > events[end].days),
                f"{name}, or the last check for it, comes after {end}",
                f"Correct these rows or, if patients are still followed after {end}, remove "
                f"`terminal` from [events.{end}].",
            )
    for first, second in combinations(terminal, 2):
        one, other = events[first], events[second]
        with findings.collecting():
            table.refuse(
                (
                    schema.events[name].status or schema.events[name].time
                    for name in (first, second)
                ),
                one.happened & other.happened & (one.days == other.days),
                f"both {first} and {second} end follow-up on the same day",
                "Terminal events must exclude each other: correct these rows, or declare only one.",
            )


def _last_seen(
    table: Table, schema: Schema, times: TimeReader, events: dict[str, FollowUp]
) -> Floats:
    """When follow-up ended, for events with no time of their own; NaN where nothing says."""
    if schema.clock.last_seen is None:
        return np.full(len(table), np.nan)
    ended = np.full(len(table), np.nan)
    for name, follow_up in events.items():
        if schema.events[name].terminal:
            ended = np.fmin(ended, np.where(follow_up.happened, follow_up.days, np.nan))
    # A record is often last updated after the death that it reports.
    return np.asarray(np.fmin(times.follow_up(schema.clock.last_seen), ended))


def _fill_times(
    table: Table, schema: Schema, name: str, follow_up: FollowUp, last_seen: Floats
) -> FollowUp:
    column, last_seen_column = schema.events[name].time, schema.clock.last_seen
    days = np.where(np.isnan(follow_up.days) & ~follow_up.happened, last_seen, follow_up.days)
    table.refuse(
        (column, last_seen_column or column),
        np.isnan(days),
        f"no time for {name}, or for the end of follow-up without it",
        "Fill it in. For patients without the event, `last_seen` under [data] can name a column "
        "with their last contact.",
    )
    event, happened = schema.events[name], follow_up.happened
    at_last_contact = np.mean(days[happened] == last_seen[happened]) if happened.any() else 0
    implausible = happened.mean() > 0.99 or (at_last_contact > 0.3 and not event.terminal)
    if event.status is None and happened.sum() >= _FEWEST_TO_JUDGE and implausible:
        table.refuse(
            column,
            follow_up.happened,
            f"each time here would count as {name}, but many look like the end of follow-up",
            f"Name the column that says who had it, as `status` under [events.{name}].",
        )
    return FollowUp(days, follow_up.happened)


def read_history(table: Table, schema: Schema, name: str, findings: Findings) -> FollowUp | None:
    """One event of new patients, or None if the table says nothing of it.

    A patient who has not had it needs no time, and is then free of it until `last_seen` or,
    without that, at any landmark.
    """
    event = schema.events[name]
    has_time, has_status = event.time in table, bool(event.status and event.status in table)
    if not (has_time or has_status):
        return None
    days = np.full(len(table), np.nan)
    if has_time:
        days = TimeReader(table, schema, findings).follow_up(event.time)
    if not event.status:
        validate_known_cells(table, schema, event.time, name)
    happened = read_status(table, schema, name, findings) if event.status else ~np.isnan(days)
    table.refuse(
        event.status or event.time,
        happened & np.isnan(days),
        f"{name} without its time",
        f"Give that in column '{event.time}'.",
    )
    origin, last_seen = schema.clock.origin, schema.clock.last_seen
    if last_seen and last_seen in table and (origin is None or origin in table):
        seen = TimeReader(table, schema, findings).follow_up(last_seen)
        days = np.where(np.isnan(days), seen, days)
    return FollowUp(np.nan_to_num(days, nan=np.inf), happened)
