"""What is particular to REDCap exports: events, repeating rows and unshown checkboxes."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from colocast.data.problems import Findings, count, list_rows, list_values
from colocast.data.schema import Column
from colocast.data.spelling import YES_OR_NO, header_key, value_key
from colocast.data.table import ABSENT, Table, is_blank
from colocast.data.values.cells import Cells
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Ints

# In an export of raw values, and in one of labels.
_INSTANCE_COLUMNS = ("redcap_repeat_instance", "Repeat Instance")
_EVENT_COLUMNS = ("redcap_event_name", "Event Name")
_ARM = r"_arm_\d+$| \(Arm \d+.*\)$"
_CHECKBOX = "___"


def split_repeats(
    table: Table, required_columns: Collection[str] = ()
) -> tuple[Table, Table | None]:
    """Return one row for each patient, and the rows of repeating forms or events if there are any.

    A study whose `required_columns` name the event column selects its own event by a rule.
    """
    patients, visits = _split_instances(table)
    event_column = next((name for name in _EVENT_COLUMNS if name in table), None)
    if event_column is None or header_key(event_column) in map(header_key, required_columns):
        return patients, visits
    # REDCap exports the record's identifier as the first field.
    id_column = next(header for header in table.headers if header)
    records = pd.factorize(patients[id_column], use_na_sentinel=False)[0]
    pairs = pd.DataFrame({"record": records, "event": patients[event_column]})
    if records.max() + 1 == len(records) or pairs.duplicated().any():
        return patients, visits
    return _combine_events(patients, records, event_column), table


def _split_instances(table: Table) -> tuple[Table, Table | None]:
    for name in _INSTANCE_COLUMNS:
        if name in table and (repeats := ~is_blank(table[name])).any():
            if repeats.all():
                raise InputError(
                    f"{table.name} holds only REDCap's repeating rows. Export it again with the "
                    "forms that are filled in once for each patient."
                )
            return table.take(~repeats), table.take(repeats)
    return table, None


def _combine_events(table: Table, records: Ints, event_column: str) -> Table:
    """Return one row for each record, with each field that has one value in a record.

    A field that varies is available only as `NAME_baseline` and `NAME_last`. Those are aliases of
    unnamed columns, so that no pattern or draft takes a later value for a predictor.
    """
    first_rows = np.unique(records, return_index=True)[1]
    events = table[event_column].astype("str").str.replace(_ARM, "", regex=True).to_numpy()
    is_baseline = events == pd.Series(events[first_rows]).mode().get(0)
    sources: list[tuple[str, int, Ints]] = []
    aliases, ambiguous_columns, later_events = {}, {}, {}
    for index, (header, column) in enumerate(zip(table.headers, table.columns, strict=True)):
        is_filled = ~is_blank(column)
        if index in table.unknown_cells:
            is_filled |= table.unknown_cells[index].notna().to_numpy()
        last_rows = _find_last_rows(records, is_filled)
        values = pd.factorize(column, use_na_sentinel=False)[0]
        if header_key(header) == header_key(event_column):
            sources.append((header, index, first_rows))
        elif np.all((values == values[last_rows[records]])[is_filled]):
            sources.append((header, index, last_rows))
            if is_filled.any() and not is_baseline[is_filled].any():
                later_events[header] = f"REDCap event {events[is_filled][0]}"
        else:
            baseline_rows = _find_last_rows(records, is_filled & is_baseline)
            for suffix, rows in (("baseline", baseline_rows), ("last", last_rows)):
                aliases[len(sources)] = [f"{header}_{suffix}"]
                sources.append(("", index, rows))
            ambiguous_columns[header_key(header)] = (
                f"{table.name}, column '{header}' differs between a patient's REDCap events "
                f"('{event_column}'). Use '{header}_baseline' for its value at the first event or "
                f"'{header}_last' for its last value, or declare it under [markers]."
            )

    def take_cells(column: pd.Series, rows: Ints) -> pd.Series:
        return table.store.hold(pd.Series(column.array.take(rows, allow_fill=True)))

    notice = (
        f"{table.name} has a row for each REDCap event ('{event_column}'), and these were combined "
        f"into {count(len(first_rows), 'patient')}."
    )
    if later_events:
        notice += f" Recorded only after the first event: {list_values(later_events, most=10)}."
    return replace(
        table,
        headers=[header for header, _, _ in sources],
        columns=[take_cells(table.columns[index], rows) for _, index, rows in sources],
        row_numbers=table.row_numbers[first_rows],
        descriptions=later_events | dict(table.descriptions),
        layout="redcap_events",
        notices=(*table.notices, notice),
        aliases=aliases,
        ambiguous_columns=ambiguous_columns,
        unknown_cells={
            new_index: take_cells(table.unknown_cells[index], rows)
            for new_index, (_, index, rows) in enumerate(sources)
            if index in table.unknown_cells
        },
        typed_dates={
            new_index: take_cells(table.typed_dates[index], rows)
            for new_index, (_, index, rows) in enumerate(sources)
            if index in table.typed_dates
        },
        level_orders={
            new_index: table.level_orders[index]
            for new_index, (_, index, _) in enumerate(sources)
            if index in table.level_orders
        },
    )


def _find_last_rows(records: Ints, mask: Bools) -> Ints:
    """Return the index of each record's last row in `mask`, or `ABSENT`."""
    last_rows = np.full(records.max() + 1, ABSENT)
    np.maximum.at(last_rows, records[mask], np.flatnonzero(mask))
    return last_rows


def notice_unfilled_checkboxes(table: Table, names: list[str], findings: Findings) -> None:
    """REDCap exports 0 for every box of a form that nobody opened, which reads as "no"."""
    groups = {
        name.split(_CHECKBOX)[0]: name for name in names if _CHECKBOX in name and name in table
    }
    for group, name in groups.items():
        headers = list(table.owner(name).headers)
        boxes = [h for h in headers if header_key(h.split(_CHECKBOX)[0]) == header_key(group)]
        # A form's fields are followed by its status.
        later = headers[headers.index(boxes[-1]) :] if boxes else []
        status = next((header for header in later if header.endswith("_complete")), None)
        if status is None:
            continue
        no = {word for word, answer in YES_OR_NO.items() if answer == "no"}
        unfilled = np.all([_holds(table, box, no) for box in boxes], axis=0)
        unfilled &= _holds(table, status, {"", "0", "incomplete"})
        if unfilled.any():
            findings.notices.append(
                f"For {count(int(unfilled.sum()), 'patient')} "
                f"({list_rows(table.row_numbers[unfilled], most=10)}), every '{group}' checkbox is "
                f"0 and '{status}' says that the form is incomplete. They count as \"no\", but may "
                "never have been asked. If so, empty those cells."
            )


def _holds(table: Table, name: str, keys: set[str]) -> Bools:
    cells = Cells.of(table[name], Column())
    return cells.rows(np.array([value_key(text) in keys for text in cells.texts]))
