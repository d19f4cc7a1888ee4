"""A model's card: what a form must ask for, what it can be asked, and what it rests on."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from colocast.analysis.planning import why_not_plan
from colocast.data.durations import Duration
from colocast.data.extraction import EXTRACTION
from colocast.data.outcomes import name_causes
from colocast.data.schema import Column, Schema
from colocast.data.spelling import header_key
from colocast.data.values.categories import match_levels
from colocast.data.values.cells import Cells
from colocast.errors import InputError
from colocast.report.formats import number as format_number
from colocast.report.formats import sentence_case
from colocast.report.terms import VALIDATIONS
from colocast.study.record import PredictorSummary

if TYPE_CHECKING:
    from colocast.study.model import Model


def write_card(model: Model) -> dict[str, Any]:
    card, schema = describe_use(model), model.schema
    return card | {
        "predictors": [_coded_predictor(own, schema) for own in card["predictors"]],
        "history": [_coded_history(own, schema) for own in card["history"]],
        "about": _about(model),
    }


def describe_use(model: Model) -> dict[str, Any]:
    """What the model needs and offers. Unlike finding the codes, this fails for no sound model."""
    task, schema, origin = model.fitted.task, model.schema, model.provenance
    causes, markers = name_causes(schema, task), model.reader.markers
    within = schema.events[task.event].within
    suffix = f" within {within.words}" if within else ""
    extraction = {schema.column(name).extraction for name in model.predictors} - {None}
    return {
        "title": origin.title,
        "kind": model.kind,
        "kind_title": model.settings.title,
        "simulated": origin.simulated,
        "time_zero": origin.time_zero,
        "given": model.settings.given,
        "timed": task.timed,
        "event": task.event,
        "terminal": schema.events[task.event].terminal,
        "events": [{"name": name, "label": causes[name] + suffix} for name in model.events],
        "landmarks": list(map(_time, task.landmarks)),
        "horizons": list(map(_time, task.horizons)),
        "predictors": [_predictor(model, name) for name in dict.fromkeys(model.predictors)],
        "fixed": {EXTRACTION: extraction.pop()} if extraction else {},
        "markers": _markers(schema, markers) if markers else None,
        "history": [_history(schema, name) for name in model.fitted.history],
        "offers": _offers(model),
        "between_landmarks": task.timed and len(task.landmarks) > 1 and not model.settings.given,
    }


def _time(time: Duration) -> dict[str, Any]:
    return {"text": time.text, "days": time.days, "words": time.words if time.text else ""}


def _predictor(model: Model, name: str) -> dict[str, Any]:
    column, event = model.schema.column(name), model.schema.events.get(name)
    when = None if column.known_after else column.known_from
    number = model.domain.numbers.get(name)
    field = {
        "name": name,
        "label": sentence_case(model.schema.label(name)),
        "unit": column.unit,
        "levels": list(column.levels),
        "range": column.range,
        "usual_range": number.training if number else None,
        "can_be_unknown": not column.required,
        "known_from": when,
    }
    if event and when and header_key(when) == header_key(event.time):
        # An event that predicts another is read from its own status column, in its own codes.
        codes = _history(model.schema, name)
        field |= {
            "name": event.status,
            "levels": [codes["no"], codes["yes"]] if event.status else [],
        }
        field |= {"can_be_unknown": not event.status}
        if not event.status:
            field |= {
                "name": event.time,
                "known_from": None,
                "unit": "when, such as 14m; empty if not",
            }
    return field


def _coded_predictor(field: dict[str, Any], schema: Schema) -> dict[str, Any]:
    name, column = field["name"], schema.column(field["name"])
    return field | {
        "is_time": any(name == event.time for event in schema.events.values()),
        "codes": _codes_for(name, field["levels"], column) if field["levels"] else [],
        "can_be_unknown": field["can_be_unknown"] and _blank_is_unknown(column),
    }


def _coded_history(event: dict[str, Any], schema: Schema) -> dict[str, Any]:
    if not (status := event["status"]):
        return event
    no, yes = _codes_for(status, [event["no"], event["yes"]], schema.column(status))
    return event | {"no": no, "yes": yes}


def _codes_for(name: str, levels: Sequence[str], column: Column) -> list[str]:
    """For each level, a text that is read as that level.

    After `recode = { 1 = "0", 2 = "1" }`, sending the level "1" would score the patient as "0".
    """
    texts = [*levels, *column.recode]
    cells = Cells.of(pd.Series(texts, dtype="str"), column, levels)
    read_as = cells.rows(match_levels(cells, levels, digits=not column.labelled))
    codes = []
    for place, level in enumerate(levels):
        if not len(found := np.flatnonzero(read_as == place)):
            raise InputError(
                f"No form can offer {name} = '{level}', since the study's `recode` or `missing` "
                "turns it into something else. Correct those, and run the study again."
            )
        codes.append(texts[found[0]])
    return codes


def _blank_is_unknown(column: Column) -> bool:
    """Not where the study recodes an empty cell to an answer, such as "no"."""
    return not Cells.of(pd.Series([""], dtype="str"), column).filled[0]


def _markers(schema: Schema, names: tuple[str, ...]) -> dict[str, Any]:
    assert schema.markers is not None
    columns = [
        {
            "name": name,
            "label": sentence_case(schema.label(name)),
            "unit": schema.column(name).unit,
            "upper_limit": schema.markers.columns[name].upper_limit,
            "log": schema.markers.columns[name].log,
        }
        for name in names
    ]
    return {"time": schema.markers.time, "columns": columns}


def _history(schema: Schema, name: str) -> dict[str, Any]:
    event = schema.events[name]
    return {
        "name": name,
        "label": sentence_case(schema.label(name)),
        "status": event.status,
        "time": event.time,
        "yes": next(iter(event.value), "yes"),
        "no": next((code for code in event.censored if code), "none" if event.value else "no"),
    }


def _offers(model: Model) -> list[str]:
    task, patient = model.fitted.task, model.made_up_patient
    try:
        model.fitted.predict_states(patient, task.landmarks[0], task.curve_days[-1:])
        has_states = True
    except InputError:
        has_states = False
    offers = {
        "curves": task.timed and not model.settings.given,
        "states": has_states,
        "trajectories": bool(model.fitted.predict_trajectories(patient, task.landmarks[0])),
        "explain": bool(
            model.background.comparators and (model.predictors or model.reader.markers)
        ),
        "plan": not why_not_plan(model.settings, model.schema, task),
    }
    return [name for name, is_offered in offers.items() if is_offered]


def _about(model: Model) -> dict[str, Any]:
    summary, record, text = model.summary(), model.record, model.record_text
    cautions = [*text.list_cautions(), *(f"The model {caution}" for caution in summary.cautions)]
    if model.updates:
        cautions.append(
            "The model was updated after its study, and has not been validated since. The scores "
            "and the calibration here are from before that."
        )
    updates = [
        {"method": own.method, "patients": own.patients, "parent": own.parent}
        for own in model.updates
    ]
    return {
        "patients": model.provenance.patients,
        "events": record.events,
        "cohort": tuple(_describe_predictor(row, model.schema) for row in record.cohort),
        "validation": VALIDATIONS[record.validation].phrase if record.validation else "",
        "apparent_only": record.validation == "apparent",
        "performance": tuple(
            asdict(score) | {"verdict": text.judge_score(score)}
            for score in record.performance
            if score.validation == record.validation
        ),
        "calibration": tuple(map(asdict, record.calibration)),
        "verdict": text.write_verdict(),
        "cautions": cautions,
        "method": summary.method,
        "updates": updates,
        "colocast_version": record.colocast_version,
        "checksum": model.checksum,
    }


def _describe_predictor(row: PredictorSummary, schema: Schema) -> dict[str, str]:
    parts = [
        f"{level} {value:.0f}%" for level, value in row.percentages.items() if value is not None
    ]
    if (
        len(quartiles := [format_number(value) for value in row.quartiles if value is not None])
        == 3
    ):
        parts.append("median {1}, quartiles {0} to {2}".format(*quartiles))
    label = sentence_case(schema.column(row.predictor).label or row.predictor.replace("_", " "))
    return {"predictor": label, "summary": ", ".join(parts) or "too few patients to describe"}
