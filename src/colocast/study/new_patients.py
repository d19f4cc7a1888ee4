"""Reading new patients' tables as a saved model needs them."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from colocast.core.results import Note
from colocast.data.cohort import Cohort
from colocast.data.events import read_history
from colocast.data.extraction import list_extraction_warnings
from colocast.data.files.reading import Source
from colocast.data.identifiers import find_ids
from colocast.data.patients import File, Tables, open_tables, read_cohort
from colocast.data.problems import Findings
from colocast.data.schema import FileFormat, Schema
from colocast.data.table import RowError, Table
from colocast.data.values.status import read_status
from colocast.data.values.times import TimeReader
from colocast.errors import InputError, InputWarning
from colocast.numerics.arrays import Bools, Floats
from colocast.study.batch import Batch

_MAX_STATUS_CODES, _MAX_READ_ATTEMPTS = 50, 10
_SIMULATED = "the model was fitted on simulated data"
_NUMBERED = "the table has no evident identifier, so id numbers its patients from 1"


@dataclass(frozen=True)
class NewPatients:
    """A model's predictors, its markers, and the events of a patient's `history` that it reads."""

    schema: Schema
    predictors: tuple[str, ...]
    markers: tuple[str, ...]
    history: tuple[str, ...]
    is_simulated: bool
    may_use_disk: bool = False

    def read(
        self,
        patients: Source,
        markers: Source | None,
        join: Sequence[Source],
        file_format: Mapping[str, Any],
    ) -> tuple[Table, pd.Series, Cohort]:
        findings = Findings()
        tables, schema = self.open(patients, markers, join, file_format, findings)
        ids, cohort = read_cohort(tables, schema, self.predictors, findings, outcomes=False)
        for name in self.history:
            with findings.collecting():
                if history := read_history(tables.patients, schema, name, findings):
                    cohort = replace(cohort, events=cohort.events | {name: history})
        findings.raise_problems()
        for notice in dict.fromkeys(findings.notices):
            warnings.warn(notice, InputWarning, stacklevel=4)
        return tables.patients, ids, cohort

    def open(
        self,
        patients: Source,
        markers: Source | None,
        join: Sequence[Source],
        file_format: Mapping[str, Any],
        findings: Findings,
    ) -> tuple[Tables, Schema]:
        """New patients' tables, and the schema without the markers that this model does not use."""
        used = self.markers
        if markers is not None and not used:
            raise InputError("This model was fitted without markers. Leave them out.")
        declared = self.schema.markers.only(used) if self.schema.markers and used else None
        schema = self.schema.model_copy(update={"markers": declared})
        own_format = FileFormat.checked(file_format, "Options")
        other_format = own_format.model_copy(update={"sheet": None})
        file = partial(File, may_use_disk=self.may_use_disk, default_encoding=schema.encoding)
        tables = open_tables(
            file(patients, own_format),
            [file(source, other_format) for source in join],
            None if markers is None else file(markers, other_format),
            schema,
            self.predictors,
            findings,
        )
        if used and tables.visits is None:
            raise InputError(
                f"This model uses measurements of {', '.join(used)}. Give them as `markers`, or "
                "with --markers."
            )
        return tables, schema

    def read_batch(
        self,
        patients: Source,
        markers: Source | None,
        join: Sequence[Source],
        file_format: Mapping[str, Any],
        ending_events: Sequence[str],
    ) -> Batch:
        """As `read`, with the user's identifiers and the times of any of `ending_events`."""
        table, ids, cohort = self.read(patients, markers, join, file_format)
        is_numbered = False
        if not (self.schema.id and self.schema.id in table):
            if found := find_ids(table, self.predictors):
                ids = table.store.hold(found[1])
            elif is_numbered := len(table) > 1:
                warnings.warn(
                    f"{table.name} has no column '{self.schema.id or 'id'}', so `id` in the output "
                    "numbers its patients from 1. To keep an identifier, give it that name.",
                    InputWarning,
                    stacklevel=4,
                )
        event_days = {
            name: table.store.hold(days)
            for name in ending_events
            if (days := _read_event_days(table, self.schema, name)) is not None
        }
        labels = (_SIMULATED,) * self.is_simulated + (_NUMBERED,) * is_numbered
        warned = list_extraction_warnings(table, self.predictors, self.schema)
        return Batch(table, ids, cohort, labels, tuple(starmap(Note, warned)), event_days)


def _read_event_days(table: Table, schema: Schema, name: str) -> Floats | None:
    """Return `Batch.event_days` for one event, or None if the table does not record it.

    Outcome columns play no part in a risk, so a fault in them refuses nothing.
    """
    event = schema.events[name]
    if not event.time or (event.status or event.time) not in table:
        return None
    days, is_unreadable = _read_days_leniently(table, schema, event.time)
    happened = is_unreadable | ~np.isnan(days)
    if event.status:
        happened, is_unreadable = _read_status_leniently(table, schema, name)
        days = np.where(is_unreadable, np.nan, days)
    return np.where(happened, days, np.inf)


def _read_days_leniently(table: Table, schema: Schema, name: str) -> tuple[Floats, Bools]:
    """Return the times in column `name`, and whose cannot be read.

    One unreadable time must not hide the other patients' events, so faulty rows are left out.
    """
    days, is_readable = np.full(len(table), np.nan), np.ones(len(table), dtype=bool)
    with suppress(InputError):
        for _ in range(_MAX_READ_ATTEMPTS):
            try:
                reader = TimeReader(table.take(is_readable), schema, Findings())
                days[is_readable] = reader.follow_up(name)
                return days, ~is_readable
            except RowError as error:
                is_readable[np.flatnonzero(is_readable)[error.rows]] = False
                if not is_readable.any():
                    break
    return days, np.ones(len(table), dtype=bool)


def _read_status_leniently(table: Table, schema: Schema, name: str) -> tuple[Bools, Bools]:
    """Return who may have had the event, and whose status cannot be read.

    One unreadable code must not hide the other patients' events, so each code is then tried alone.
    """
    happened, is_unreadable = np.ones(len(table), dtype=bool), np.ones(len(table), dtype=bool)
    with suppress(InputError):
        return read_status(table, schema, name, Findings()), ~is_unreadable
    with suppress(InputError):
        codes, distinct = pd.factorize(
            table[str(schema.events[name].status)], use_na_sentinel=False
        )
        for code in range(min(len(distinct), _MAX_STATUS_CODES)):
            with suppress(InputError):
                rows = codes == code
                first_row = table.take(np.flatnonzero(rows)[:1])
                happened[rows] = read_status(first_row, schema, name, Findings())[0]
                is_unreadable[rows] = False
    return happened, is_unreadable
