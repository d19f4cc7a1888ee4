"""Turning tables into a cohort. Each fault goes to `findings`, so that all are seen at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from colocast.data.cohort import Cohort, Series
from colocast.data.events import read_events
from colocast.data.extraction import with_extraction
from colocast.data.files.notices import list_file_notices
from colocast.data.files.reading import Source, read_table
from colocast.data.identifiers import join_table, read_ids
from colocast.data.measurements import read_measurements
from colocast.data.problems import Findings
from colocast.data.redcap import notice_unfilled_checkboxes, split_repeats
from colocast.data.schema import Column, FileFormat, Schema
from colocast.data.table import Table
from colocast.data.text_encoding import TextEncoding
from colocast.data.timing import read_timed_predictor
from colocast.data.values.missing_codes import refuse_suspect_codes
from colocast.data.values.plausibility import compute_tolerance, validate_no_outliers
from colocast.data.values.predictors import read_predictor, review_column
from colocast.data.values.times import TimeReader
from colocast.errors import InputError
from colocast.numerics.arrays import Floats


@dataclass(frozen=True)
class File:
    """A table to be read. `id` names its identifier column, if that differs from the patients'."""

    source: Source
    format: FileFormat
    id: str | None = None
    may_use_disk: bool = False
    default_encoding: TextEncoding | None = None

    def read(self, wanted: Collection[str], *, of_visits: bool = False) -> Table:
        return read_table(
            self.source,
            self.format,
            wanted,
            of_visits=of_visits,
            may_use_disk=self.may_use_disk,
            default_encoding=self.default_encoding,
        )


@dataclass(frozen=True)
class Tables:
    """One row for each patient, with whatever is joined to it; and one for each visit."""

    patients: Table
    visits: Table | None

    @property
    def visit_file(self) -> str:
        return self.visits.name if self.visits is not None else ""

    @property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file. A data frame has none."""
        tables = (self.patients, *self.patients.joined, self.visits)
        return {
            table.name: table.checksum for table in tables if table is not None and table.checksum
        }


def open_tables(
    patients: File,
    join: Sequence[File],
    markers: File | None,
    schema: Schema,
    wanted: Collection[str],
    findings: Findings,
) -> Tables:
    wanted = [*wanted, schema.id or ""]
    table, visits = split_repeats(patients.read(wanted), wanted)
    if visits is not None and not schema.markers and table.layout != "redcap_events":
        findings.notices.append(
            f"{table.name} has {len(visits):,} of REDCap's repeating rows, which are not patients. "
            "To use their measurements, declare [markers] without a file."
        )
    if (join or schema.markers) and schema.id is None:
        raise InputError("Tables are matched by patient. Name that column as `id` under [data].")
    for file in join:
        other_id = file.id or str(schema.id)
        other = file.read([*wanted, other_id])
        table = join_table(table, str(schema.id), other, other_id, findings)
    if markers and schema.markers:
        visits = markers.read(schema.marker_columns, of_visits=True)
    findings.notices += list_file_notices([table, *table.joined, visits], wanted, schema.id)
    return Tables(table, visits)


def read_cohort(
    tables: Tables, schema: Schema, names: Sequence[str], findings: Findings, *, outcomes: bool
) -> tuple[pd.Series, Cohort]:
    """The identifiers, and a cohort of whatever could be read of the columns `names`.

    The cohort's schema has the type and levels of each column, which are found where not declared.
    """
    table = tables.patients
    times = TimeReader(table, schema, findings)
    ids, markers, clipped = None, dict[str, Series](), dict[str, Series]()
    # New patients need no identifiers, unless they have to be told apart in another table.
    must_match = tables.visits is not None and len(table) > 1
    if schema.id and (outcomes or schema.id in table or must_match):
        with findings.collecting():
            ids = table.store.hold(read_ids(table, schema.id))
    if schema.markers and tables.visits is not None and not findings.problems:
        with findings.collecting():
            markers, clipped = read_measurements(
                tables.visits, schema.markers, schema, ids, times, findings, outcomes
            )
    findings.problems += [
        f"No patient has a value of marker '{name}'. Check that both tables identify patients in "
        f"the same way, in column '{schema.id}'."
        for name, series in markers.items()
        if outcomes and not len(series.values)
    ]

    def read(name: str, own: Findings) -> tuple[Floats, Column, Floats | None]:
        if schema.column(name).known_from:
            return read_timed_predictor(table, name, schema, TimeReader(table, schema, own), own)
        values, column = read_predictor(table, name, schema.column(name), own)
        # A prediction flags such a value on its own row; in a cohort it would spoil everyone's.
        if outcomes and not column.levels:
            refuse_suspect_codes(table, name, values, column)
        return values, with_extraction(table, name, values, column, own), None

    found = findings.gather(lambda *each: table.store.hold(read(*each)), names, len(table))
    values = {name: each[0] for name, each in found.items()}
    columns = schema.columns | {name: each[1] for name, each in found.items()}
    known_at = {name: each[2] for name, each in found.items() if each[2] is not None}
    notice_unfilled_checkboxes(table, list(values), findings)
    events = read_events(table, schema, times, findings) if outcomes else {}
    found_schema = schema.model_copy(update={"columns": columns})
    ids = pd.Series(np.arange(len(table)) + 1) if ids is None else ids
    origin = np.arange(len(table))
    return ids, Cohort(found_schema, values, events, origin, known_at, markers, clipped)


def read_development_cohort(
    tables: Tables, declared: Schema, names: Sequence[str], findings: Findings
) -> Cohort:
    """As `read_cohort`, with the checks that only a whole cohort allows."""
    table = tables.patients
    for name in declared.columns.keys() - {*names, *declared.marker_columns}:
        with findings.collecting():
            table.owner(name)
    if declared.markers and tables.visits is None:
        findings.problems.append("[markers] needs a `file` with one row for each visit.")
    _, cohort = read_cohort(tables, declared, names, findings, outcomes=True)
    tolerance = compute_tolerance(
        sum(not cohort.schema.columns[name].levels for name in cohort.values)
    )

    def review(name: str, own: Findings) -> tuple[Floats, Column]:
        values, column = cohort.values[name], cohort.schema.columns[name]
        # Extracted features are computed, so they have no typing errors, and their tails are long.
        if not (column.levels or column.extraction):
            validate_no_outliers(table, name, values, column, tolerance)
        return review_column(table, name, values, column, own)

    reviewed = findings.gather(review, list(cohort.values), len(table))
    values = {name: each[0] for name, each in reviewed.items()}
    columns = cohort.schema.columns | {name: each[1] for name, each in reviewed.items()}
    schema = declared.model_copy(update={"columns": columns, "encoding": table.encoding})
    return replace(cohort, values=values, schema=schema)
