"""Validating a saved model, or someone else's risks, on a cohort that had no part in them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from colocast.analysis.background import Background
from colocast.analysis.description import describe
from colocast.core.sample import Sample
from colocast.core.work import Workers
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.files.reading import Source
from colocast.data.files.text import checksum, read_bytes
from colocast.data.groupings import read_labels
from colocast.data.patients import read_cohort
from colocast.data.problems import Findings
from colocast.data.schema import Schema
from colocast.data.selection import Step
from colocast.data.time_rounding import correct_rounded_times
from colocast.data.visit_times import review_visit_times
from colocast.errors import InputError
from colocast.report.contents import Contents, ModelContents
from colocast.study.drift import read_drift_periods
from colocast.study.implausible_patients import exclude_implausible_patients
from colocast.study.model import Model, Provenance, load
from colocast.study.origin import Origin
from colocast.study.overlap import has_training_patients
from colocast.study.result import StudyResult
from colocast.study.samples import (
    admit,
    read_groupings,
    read_outcome,
    usual_subgroups,
)
from colocast.study.study_file import read_study
from colocast.study.update import update_models
from colocast.validation.evidence import Evidence
from colocast.validation.failures import FailureLog
from colocast.validation.plan import Plan, UpdateMethod
from colocast.validation.predictions import Predictions

_NAME, _USUAL_PERIOD = "model", "year"


def validate(
    model: Model | str | os.PathLike[str],
    patients: Source,
    markers: Source | None = None,
    *,
    join: Sequence[Source] = (),
    subgroups: Sequence[str] | None = None,
    censoring_by: Sequence[str] = (),
    cutoffs: Sequence[float] = (),
    period: str | None = None,
    update: UpdateMethod | None = None,
    simulated: bool = False,
    name: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
    **file_format: str | int | None,
) -> StudyResult:
    """Score a model on new patients, whose table has the columns that its study used.

    Nothing is refitted. The arguments are those of `Model.predict` and of `[validation]`. With
    `update`, the result's `models` holds a recalibrated copy, and the model itself is unchanged.
    If the patients are recognised as those of the model's training, the scores are `apparent`.
    """
    origin = Origin.from_validation(model, patients, markers, join)
    digest = model.checksum if isinstance(model, Model) else checksum(read_bytes(Path(model)))
    if not isinstance(model, Model):
        name = name or Path(model).stem
        model = load(model)
    name, task, findings = name or _NAME, model.fitted.task, Findings()
    keys = {"folds": 0, "subgroups": subgroups, "censoring_by": censoring_by, "cutoffs": cutoffs}
    plan = Plan.checked(keys | {"period": period, "update": update}, "Options")
    tables, schema = model.reader.open(patients, markers, join, file_format, findings)
    table, checksums = tables.patients, {f"model '{name}'": digest} | tables.checksums
    cohort = read_cohort(tables, schema, model.predictors, findings, outcomes=True)[1]
    cohort = correct_rounded_times(table, cohort, task, findings)
    review_visit_times(cohort, tables.visit_file, task.landmarks[-1], findings)
    _notice_narrower_entry(model.schema, schema, findings)
    table_cohort, flow = cohort, [Step(f"Patients in {table.name}", 0, len(table))]
    table, cohort = exclude_implausible_patients(table, cohort, model.domain, task, flow, findings)
    chosen = usual_subgroups(cohort) if plan.subgroups is None else plan.subgroups
    groupings = read_groupings(table, schema, chosen, None, findings)
    periods = read_drift_periods(table, schema, plan.period, [_USUAL_PERIOD], findings)
    findings.raise_problems()
    if not (schema.events[task.event].time or model.provenance.patients) and "time" in table:
        raise InputError(
            f"{table.name} has a column 'time'. Say how far ahead the risks look, such as "
            "--horizon 3y, or else censored patients would count as free of the event."
        )
    censoring = read_labels(table, plan.censoring_by, schema) if plan.censoring_by else None
    whole = Sample(
        cohort, read_outcome(table, cohort, task, findings), censoring, groupings, periods
    )
    sample = admit(whole, task, flow)[0]
    sample.outcome.check_has_events(task, table.name)
    workers = Workers.asked_for(jobs, progress, cluster)
    evidence = Evidence(task, model.events, workers)
    questions = [q for q in evidence.questions if model.settings.answers(task, q)]
    is_seen = has_training_patients(model, table_cohort, sample)
    validation, role = ("apparent", "development") if is_seen else ("external", "external")
    if is_seen:
        findings.notices.append(
            f"{table.name} has patients on whom the model was fitted or updated, so these scores "
            "are apparent, and too optimistic. An external validation needs other patients."
        )
    run = Predictions.of(validation, model.fitted, sample.cohort, questions)
    evidence.score(sample, {name: run}, subgroups=chosen, cutoffs=plan.cutoffs)
    contents = Contents(
        title=f"{validation.capitalize()} validation: {model.provenance.title}",
        seed=None,
        simulated=simulated or model.provenance.simulated,
        time_zero=model.provenance.time_zero,
        schema=cohort.schema,
        task=task,
        plan=plan,
        folds=0,
        events=model.events,
        flows={role: tuple(flow)},
        checksums=checksums,
        notices=tuple(dict.fromkeys(findings.notices)),
        description=describe(
            {role: sample},
            {role: whole},
            task,
            model.events,
            model.predictors,
            (),
            [model.summary()],
        ),
        models={name: ModelContents.of(model.settings, model.summary())},
        evidence=evidence.tables(),
    )
    if plan.update is None:
        return StudyResult(contents, {}, {name: [run]}, origin=origin)
    labelled = replace(model, provenance=replace(model.provenance, simulated=contents.simulated))
    log = FailureLog()
    children, updating = update_models(
        {name: labelled}, {name: digest}, sample, role, plan.update, workers, log
    )
    log.raise_for_failures(with_model_names=True)
    contents = replace(contents, updating=updating)
    return StudyResult(contents, children, {name: [run]}, origin=origin)


def _notice_narrower_entry(study: Schema, model: Schema, findings: Findings) -> None:
    asked, read = (own.markers.entry_markers if own.markers else () for own in (study, model))
    if unread := [name for name in asked if name not in read]:
        findings.notices.append(
            f"The study's entry rule also asked for measurements of {', '.join(unread)}, which "
            "this model does not read. That part is not applied, so more patients may be scored "
            "than for the study's other models."
        )


def validate_risks(
    table: Source,
    risk: str | Sequence[str] = "risk",
    *,
    status: str = "event",
    time: str | None = None,
    horizons: str | Sequence[str] = (),
    landmark: str | None = None,
    time_unit: str | None = None,
    event: str | int | None = None,
    competing: str | int | Sequence[str | int] = (),
    censored: str | int | Sequence[str | int] = (),
    **options: Any,
) -> StudyResult:
    """The same report for a table of outcomes and risks that were predicted elsewhere.

    Parameters
    ----------
    risk : str or sequence of str
        The column of predicted risks, from 0 to 1; or one column for each of `horizons`.
    status, time : str
        The outcome's columns. Without `horizons` it is a yes/no outcome, and has no time.
    event, competing, censored : str, sequence of str
        The status codes of the predicted event, of competing ones, and of censoring. They may be
        left out when the status is yes/no, and `censored` also when one evident code remains.
    **options
        As for `validate`.
    """
    if options.get("update"):
        raise InputError(
            "A table of risks has no model to update. Enter the model as an `equation`, or the "
            "risks as `supplied_risks`, in a study."
        )
    columns: dict[str, Any] = {"time": time or ("time" if horizons else ""), "status": status}
    events = {"event": columns | {"value": () if event is None else event, "terminal": True}}
    events["event"]["label"] = "the event"
    events["event"]["censored"] = censored
    if competing not in ((), []):
        events["event"] |= {"value": "1" if event is None else event}
        events["competing_event"] = columns | {
            "value": competing,
            "terminal": True,
            "label": "a competing event",
        }
    times: dict[str, Any] = {"horizons": horizons} if horizons else {}
    names = [risk] if isinstance(risk, str) else list(risk)
    if not isinstance(horizons, str) and len(horizons) == len(names):
        ordered = sorted(zip(map(Duration.parse, horizons), names, strict=True))
        times["horizons"], names = [each.text for each, _ in ordered], [own for _, own in ordered]
    study = read_study(
        {
            "data": {"patients": None, "time_unit": time_unit},
            "events": events,
            "predict": {"event": "event", **times, **({"landmarks": landmark} if landmark else {})},
            "models": {"supplied": {"kind": "supplied_risks", "risks": names}},
        }
    )
    settings = study.models["supplied"]
    fitted = settings.fit(Cohort(study.schema, {}, {}, np.arange(0)), study.task)
    provenance = Provenance("supplied risks", False, 0, study.time_zero)
    return validate(
        Model(settings, fitted, study.schema, ("event",), provenance, Background()),
        table,
        name="supplied",
        **options,
    )
