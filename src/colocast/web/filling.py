"""Reading one patient's uploaded file into the form, by the same rules as a prediction would."""

import io
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from colocast.data.extraction import format_warning_note, list_extraction_warnings
from colocast.data.files.reading import read_table
from colocast.data.identifiers import read_ids
from colocast.data.problems import Findings, list_values
from colocast.data.schema import Column, FileFormat
from colocast.data.spelling import as_text, value_key
from colocast.data.values.predictors import read_predictor
from colocast.data.values.times import TimeReader
from colocast.errors import InputError, InputWarning
from colocast.study.model import Model


def read_row(model: Model, card: dict[str, Any], file: io.BytesIO) -> dict[str, Any]:
    """The predictors and events that the file has, with times in days. It need not have all."""
    table = read_table(file, FileFormat(), model.predictors)
    if len(table) > 1:
        raise InputError(
            f"{table.name} has {len(table):,} rows, and the form is for one patient. Keep one "
            "row, or score them all as a batch."
        )
    # An event that is a predictor has a field under the name of its own column.
    fields = dict(zip(dict.fromkeys(model.predictors), card["predictors"], strict=True))
    present = tuple(name for name, field in fields.items() if field["name"] in table)
    if not present:
        raise InputError(f"{table.name} has none of the columns {list_values(model.predictors)}.")
    file.seek(0)
    cohort = replace(model.reader, predictors=present, markers=()).read(file, None, (), {})[2]
    values: dict[str, str | float | None] = {}
    times = {}
    for name in present:
        field, value = fields[name], _number(cohort.values[name][0])
        if field["is_time"]:
            value = _number(cohort.known_at[name][0])
        elif field["known_from"]:
            times[field["known_from"]] = _number(cohort.known_at[name][0])
        if not (levels := field["levels"]):
            _refuse_recoding_twice(name, value, model.schema.column(name))
        values[field["name"]] = levels[int(value)] if levels and value is not None else value
    # Reading has checked the settings of those features that the file has.
    bound = [name for name in fields if model.schema.column(name).extraction]
    scan_warnings = [text for text, _ in list_extraction_warnings(table, bound, model.schema)]
    for text in scan_warnings:
        warnings.warn(text, InputWarning, stacklevel=1)
    return {
        "values": values,
        "times": times,
        "history": {
            name: {"happened": bool(own.happened[0]), "days": _number(own.days[0])}
            for name, own in cohort.events.items()
        },
        "vouched_for": bound if set(bound) <= set(present) else [],
        # The form sends this back as the patient's `note`. A request's text has 1,000 characters.
        "extraction_note": format_warning_note(scan_warnings)[:1000],
    }


def read_visits(model: Model, card: dict[str, Any], file: io.BytesIO) -> list[dict[str, Any]]:
    """Each visit's day, and its values in the markers' own units."""
    if not card["markers"]:
        raise InputError("This model was fitted without markers. Leave them out.")
    schema, findings, time = model.schema, Findings(), card["markers"]["time"]
    names = [own["name"] for own in card["markers"]["columns"]]
    table = read_table(file, FileFormat(), [time, *names])
    if schema.id and schema.id in table and read_ids(table, schema.id, unique=False).nunique() > 1:
        raise InputError(f"{table.name} holds the visits of several patients. Keep only one's.")
    days = TimeReader(table, schema, findings).days(time)
    specs = {name: schema.column(name).model_copy(update={"type": "number"}) for name in names}
    values = {name: read_predictor(table, name, spec, findings)[0] for name, spec in specs.items()}
    findings.raise_problems()
    for name, own in values.items():
        for value in own:
            _refuse_recoding_twice(name, _number(value), specs[name])
    for notice in findings.notices:
        warnings.warn(notice, InputWarning, stacklevel=1)
    return [
        {"days": _number(days[row]), "values": {name: _number(values[name][row]) for name in names}}
        for row in np.argsort(days, kind="stable")
    ]


def _refuse_recoding_twice(name: str, value: float | None, column: Column) -> None:
    """A number that was read from a file is read again when the form sends it."""
    recode = {value_key(old): value_key(new) for old, new in column.recode.items()}
    if value is not None and recode.get(key := value_key(as_text(value)), key) != key:
        raise InputError(
            f"The study's `recode` would change '{name}' twice on its way through the form. Type "
            "the value, or score the file as a batch."
        )


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
