"""Reading a status column: which patients had an event."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import partial

import numpy as np

from colocast.data.problems import Findings, list_values
from colocast.data.schema import Schema
from colocast.data.spelling import YES_OR_NO, header_key, value_key
from colocast.data.table import Table
from colocast.data.unknown_cells import validate_known_cells
from colocast.data.values.categories import match_codes
from colocast.data.values.cells import Cells
from colocast.data.values.status_terms import (
    NEGATION,
    classify_status,
    is_evident_censoring,
    mentions_event,
    split_coded_label,
    suggests_unknown,
)
from colocast.errors import InputError
from colocast.numerics.arrays import Bools

_ONE_TWO_HINT = "Codes 1 and 2 are used in both directions, so neither is assumed to be the event. "


def read_status(table: Table, schema: Schema, event_name: str, findings: Findings) -> Bools:
    """Return whether each row had the event. A cell of unknown meaning is refused."""
    event = schema.events[event_name]
    name = str(event.status)
    sharing = [
        other
        for other in schema.events.values()
        if other.status and header_key(other.status) == header_key(name)
    ]
    claimed = {value_key(code) for other in sharing for code in other.value}
    censored = {value_key(code) for other in sharing for code in other.censored}
    labels = table.labels(name)
    reads_labels = not event.value and not _labels_agree_with_codes(labels)
    default = set() if event.value or reads_labels else {"0", "1"}
    cells = Cells.read(table, name, schema.column(name), claimed | censored | default)
    keys = [value_key(text) for text in cells.texts]
    with findings.collecting():
        table.refuse(
            name,
            cells.rows(np.array([not key and key not in censored for key in keys])),
            "no status",
            "Fill it in, or leave these patients out with an [[exclude]] rule that has `missing = "
            f'true`. Only if an empty cell means no event, add "" to `censored` under '
            f"[events.{event_name}].",
        )

    if "" in censored:
        with findings.collecting():
            validate_known_cells(table, schema, name, event_name, claimed | censored)

    holds = partial(_match_status_codes, cells)
    if not event.value:
        yes, no = _read_undeclared(keys, event.terminal, is_shared=len(sharing) > 1)
        if reads_labels:
            # The labels contradict the usual coding, so an unlabelled code cannot follow it.
            is_labelled = np.array([not key.isdecimal() for key in keys], dtype=bool)
            yes, no = yes & is_labelled, no & is_labelled
        hint = _ONE_TWO_HINT if set(keys) - {""} == {"1", "2"} else ""
        unclear = cells.filled & ~yes & ~no & ~holds(censored)
        table.refuse(
            name,
            cells.rows(unclear),
            f"neither yes/no nor 1/0: {cells.quote(unclear)}",
            f"{hint}Correct these cells, or give the code for this event as `value` under "
            f"[events.{event_name}]. Each other kind of event needs an [events] table of its own.",
        )
        return cells.rows(yes & ~holds(censored))

    happened = holds({value_key(code) for code in event.value})
    if event.terminal:
        _validate_labels_allow_event(table, schema, event_name, cells, happened)
    unclaimed = cells.filled & ~holds(claimed) & ~holds(censored)
    assumed = unclaimed & [not is_evident_censoring(key) for key in keys]
    # An event need not occur, unless the column has another code that may be meant for it.
    if not happened.any() and assumed.any():
        raise InputError(
            f"{table.where(name)}: no row has {list_values(event.value)}; "
            f"it holds {cells.quote(cells.filled)}. Correct `value` under [events.{event_name}]."
        )
    suspect = unclaimed & np.array([bool(censored) or _misspells(key, claimed) for key in keys])
    table.refuse(
        name,
        cells.rows(suspect),
        f"{cells.quote(suspect)} is not the code of any event",
        f"Correct these cells, or list every code that means no event as `censored` under "
        f"[events.{event_name}].",
    )
    other_codes = {key for key, is_other in zip(keys, unclaimed, strict=True) if is_other}
    # The only remaining code means no event, unless it is unknown or would end follow-up.
    is_doubtful = len(other_codes) > 1 or any(map(suggests_unknown, other_codes))
    if is_doubtful or (event.time and any(map(mentions_event, other_codes))):
        table.refuse(
            name,
            cells.rows(assumed),
            f"{cells.quote(assumed)} is neither a declared code nor evidently censoring",
            "Declare each death or other competing event under [events], and list every code that "
            f"means no event as `censored` under [events.{event_name}]. For a saved model, recode "
            "the table; for a table of risks, give the codes as `competing` and `censored`.",
        )
    if assumed.any() and event.time:
        findings.notices.append(
            f"In column '{name}', {cells.quote(assumed)} is the only code that belongs to no "
            f"declared event, so its {cells.rows(assumed).sum():,} rows are read as censored."
        )
    return cells.rows(happened)


def _match_status_codes(cells: Cells, codes: set[str]) -> Bools:
    """Return which distinct texts are among `codes`. `1:dead` also matches `1` and `dead`."""
    parts = [split_coded_label(value_key(text)) for text in cells.texts]
    matches_part = np.array([not codes.isdisjoint(pair) for pair in parts], dtype=bool)
    return np.asarray(match_codes(cells, codes) | matches_part)


def _read_undeclared(keys: list[str], is_terminal: bool, *, is_shared: bool) -> tuple[Bools, Bools]:
    """Return which keys evidently mean the event, and which mean no event."""
    yes, no = np.zeros((2, len(keys)), dtype=bool)
    event_meaning = "death" if is_terminal else "event"
    for index, key in enumerate(keys):
        code, label = split_coded_label(key)
        if is_evident_censoring(key):
            no[index] = True
        elif YES_OR_NO.get(label) == "yes" or (
            not is_shared and (label == "event" or classify_status(key) == event_meaning)
        ):
            yes[index] = True
        elif code != key:
            yes[index] = code == "1" and mentions_event(label)
            no[index] = code == "0" and bool(NEGATION.search(label)) and not mentions_event(label)
    return yes, no


def _validate_labels_allow_event(
    table: Table, schema: Schema, event_name: str, cells: Cells, happened: Bools
) -> None:
    """Refuse a `value` that is a bare code, if the file labels that code "alive" or the like."""
    event = schema.events[event_name]
    labels, declared = table.labels(str(event.status)), set(map(value_key, event.value))
    for key in map(value_key, cells.texts[happened]):
        code, label = split_coded_label(key)
        label = labels.get(code, label)
        if code.isdecimal() and code in declared and classify_status(label) == "no_event":
            raise InputError(
                f"{table.where(str(event.status))}: code {code} is labelled "
                f"{list_values([label])}, so it cannot mean {event_name}. Correct `value` under "
                f"[events.{event_name}]."
            )


def _labels_agree_with_codes(labels: Mapping[str, str]) -> bool:
    """Whether 0 is labelled as some kind of "none", and 1 is not. Otherwise the labels decide."""
    says_none = {code: bool(NEGATION.search(label)) for code, label in labels.items()}
    return says_none.get("0", "2" not in labels) and not says_none.get("1", False)


def _misspells(key: str, codes: set[str]) -> bool:
    return not any(character.isdigit() for character in key) and any(
        abs(len(key) - len(code)) <= 1 and SequenceMatcher(None, key, code).ratio() >= 0.8
        for code in codes
    )
