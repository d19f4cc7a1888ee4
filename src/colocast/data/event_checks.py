"""Checks that an event's status and time columns mean what the study declares."""

import numpy as np

from colocast.data.cohort import FollowUp
from colocast.data.problems import list_values
from colocast.data.schema import Schema
from colocast.data.spelling import header_key, split_name, value_key
from colocast.data.table import Table
from colocast.data.values.cells import Cells
from colocast.data.values.status_direction import infer_status_direction, suggests_no_event
from colocast.data.values.status_terms import is_evident_censoring, mentions_death
from colocast.errors import InputError
from colocast.numerics.arrays import Floats

# The proportion of event-free patients with an empty time, from which the column is taken to hold
# event times only. Less is needed if its name says so.
_MIN_EMPTY_PROPORTION, _MIN_EMPTY_PROPORTION_IF_NAMED = 0.5, 0.2
_MIN_ZERO_COUNT, _MIN_ZERO_PROPORTION = 10, 0.5


def validate_status_direction(table: Table, schema: Schema, name: str, days: Floats | None) -> None:
    """Refuse a status whose 1 probably means no event, unless the study declares its codes."""
    event = schema.events[name]
    predicts_survival = not event.time and suggests_no_event(name)
    if not event.status or event.value or any(event.censored) or predicts_survival:
        return
    direction = infer_status_direction(table, event.status, schema.column(event.status), days)
    if direction.is_inverted:
        raise InputError(
            f"{table.where(event.status)}: the status is probably inverted, because "
            f"{direction.reason}. State the code that means {name} under [events.{name}]: "
            "`value = 0` if 0 or no marks the event, or `value = 1` if 1 or yes does."
        )


def validate_times_without_event(
    table: Table, schema: Schema, name: str, events: dict[str, FollowUp]
) -> None:
    """Refuse times that contradict a status of "no event". `events` has NaN for an empty time."""
    event, days = schema.events[name], events[name].days
    if not event.status:
        return
    if not (np.isnan(days).any() or np.count_nonzero(days == 0) >= _MIN_ZERO_COUNT):
        return
    cells = Cells.read(table, event.status, schema.column(event.status))
    is_censoring = [not text or is_evident_censoring(value_key(text)) for text in cells.texts]
    is_coded = [value_key(text).isdecimal() and not event.censored for text in cells.texts]
    is_event_free = ~events[name].happened & cells.rows(np.logical_or(is_censoring, is_coded))
    for other_name, other in events.items():
        other_event = schema.events[other_name]
        if other_event.terminal or header_key(other_event.time) == header_key(event.time):
            is_event_free &= ~(other.happened & (other.days == days))
    if not is_event_free.any():
        return
    is_zero = is_event_free & (days == 0)
    if is_zero.sum() >= max(_MIN_ZERO_COUNT, _MIN_ZERO_PROPORTION * is_event_free.sum()):
        table.refuse(
            event.time,
            is_zero,
            f"most patients without {name} have time 0, which would end their follow-up at once",
            f"If 0 stands for no event, add `missing = [0]` under [columns.{event.time}], and name "
            "the column with the last contact as `last_seen` under [data].",
        )
    is_named = event.terminal and mentions_death(" ".join(split_name(event.time)))
    min_proportion = _MIN_EMPTY_PROPORTION_IF_NAMED if is_named else _MIN_EMPTY_PROPORTION
    is_empty = np.isnan(days)
    if schema.clock.last_seen and is_empty[is_event_free].mean() >= min_proportion:
        is_contradictory = is_event_free & ~is_empty
        statuses = cells.texts[np.unique(cells.places[is_contradictory])].unique()
        table.refuse(
            (event.status, event.time),
            is_contradictory,
            f"the status {list_values(statuses, 5)} contradicts a time of {name}, which is empty "
            f"for {np.sum(is_event_free & is_empty):,} other patients without the event",
            "Correct the status or empty the time. If these patients had another event, such as "
            "death from another cause, declare it under [events].",
        )
