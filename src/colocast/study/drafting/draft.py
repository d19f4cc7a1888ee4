"""Drafting a study: from the evidence in a table to the commented text of a study file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.events import read_events
from colocast.data.files.reading import read_table
from colocast.data.problems import Findings
from colocast.data.questions import Task
from colocast.data.redcap import split_repeats
from colocast.data.schema import Clock, Column, Event, FileFormat, Schema
from colocast.data.table import Table
from colocast.data.values.times import TimeReader
from colocast.study.drafting.events import EventDraft
from colocast.study.drafting.layouts import select_cdisc_parameter, select_gdc_treatment
from colocast.study.drafting.markers import draft_markers
from colocast.study.drafting.predictors import find_omission_reason
from colocast.study.drafting.profiles import Profile, profile_columns
from colocast.study.drafting.roles import Roles, assign_origin, assign_roles
from colocast.study.drafting.sections import (
    Line,
    describe_guessed_encoding,
    format_question,
    write_column,
    write_data,
    write_event,
    write_markers,
    write_models,
    write_predict,
    write_rule,
    write_time_columns,
)
from colocast.study.drafting.toml_text import comment, entry, heading
from colocast.study.open_questions import DraftQuestion

_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Draft:
    """A drafted study file's text, its unanswered questions, and warnings on reading the table."""

    text: str
    questions: tuple[DraftQuestion, ...]
    warnings: tuple[str, ...] = ()

    def answer_question(self, question: DraftQuestion, answer: str) -> Draft:
        """Return the draft with `answer` as the value of the key that `question` asks for."""
        text = self.text.replace(format_question(question), entry(question.key[-1], answer), 1)
        questions = tuple(other for other in self.questions if other != question)
        return replace(self, text=text, questions=questions)


def draft_study(
    table: str | os.PathLike[str],
    folder: str | os.PathLike[str] = ".",
    *,
    markers: str | os.PathLike[str] | None = None,
    **file_format: str | None,
) -> str:
    """Return the text of a study file for `table`, to be saved in `folder`.

    Each guess is marked GUESS. Where the table does not settle a key, its value is a QUESTION,
    and the study does not run until that is answered. `markers` is a table with one row a visit.
    """
    return create_draft(table, folder, markers=markers, **file_format).text


def create_draft(
    table: str | os.PathLike[str],
    directory: str | os.PathLike[str] = ".",
    *,
    markers: str | os.PathLike[str] | None = None,
    **file_format: str | None,
) -> Draft:
    """As `draft_study`, but return the questions as data too."""
    path, options = Path(table), FileFormat.checked(file_format, "Options")
    patients, repeats = split_repeats(read_table(path, options))
    patients, parameter_rule = select_cdisc_parameter(patients)
    patients, treatment_rule = select_gdc_treatment(patients)
    inclusions = [rule for rule in (parameter_rule, treatment_rule) if rule]
    patient_count = len(patients)
    if patient_count > _SAMPLE_ROWS:
        patients = patients.take(np.linspace(0, patient_count - 1, _SAMPLE_ROWS).astype(int))
    profiles = profile_columns(patients)
    roles = assign_roles(profiles)
    marker_lines: list[Line] = []
    if markers is not None:
        if repeats and path.resolve() == Path(markers).resolve():
            visits, location = repeats, None
            patient_columns = {profile.name for profile in profiles if profile.kind != "empty"}
        else:
            visits = read_table(markers, options.model_copy(update={"sheet": None}), of_visits=True)
            location, patient_columns = _format_path(Path(markers), directory), set()
        markers_draft = draft_markers(visits, roles.id, patient_columns)
        if markers_draft.is_dated and roles.origin is None:
            assign_origin(roles, profiles)
        marker_lines += write_markers(location, visits, markers_draft)
    elif repeats:
        marker_lines += [
            "",
            comment(f"To use REDCap's repeated rows, draft with --markers {path.name}"),
        ]
    findings = Findings()
    cohort = _read_trial_cohort(patients, profiles, roles, findings)
    candidates = [profile for profile in profiles if profile.name not in roles.columns]
    omitted = {
        profile.name: reason
        for profile in candidates
        if (reason := _explain_omission(profile, roles, cohort))
    }
    predictors = [profile for profile in candidates if profile.name not in omitted]
    task = _create_task(roles.events[0])
    counted = cohort.events if patient_count <= _SAMPLE_ROWS else {}
    statuses = {event.status for event in roles.events}
    used = [*predictors, *(profile for profile in profiles if profile.name in statuses)]
    warnings = list(patients.notices)
    if patients.guessed_encoding:
        warnings.append(describe_guessed_encoding(patients, used))
    lines = [
        comment(f"Drafted from the {patient_count:,} patients of {path.name}. Check every GUESS."),
        *(comment(f"TO DO: {problem}") for problem in dict.fromkeys(findings.problems)),
        *(comment(warning) for warning in warnings),
        entry("title", f"Prognosis in {path.name.split('.')[0].replace('_', ' ')}"),
        entry("seed", 1),
        *write_data(_format_path(path, directory), patients, roles, cohort, task),
        *(line for rule in inclusions for line in write_rule("include", rule)),
        *(line for rule in roles.exclusions for line in write_rule("exclude", rule)),
        *(line for event in roles.events for line in write_event(event, counted)),
        *write_time_columns(roles),
        *(line for profile in predictors for line in write_column(profile, cohort, task)),
        *marker_lines,
        *write_predict(predictors, omitted, cohort, task, roles),
        *write_models(task),
        heading("validation"),
        entry("folds", 5),
    ]
    texts = (line if isinstance(line, str) else format_question(line) for line in lines)
    questions = tuple(line for line in lines if isinstance(line, DraftQuestion))
    return Draft("\n".join(texts) + "\n", questions, tuple(warnings))


def _format_path(path: Path, directory: str | os.PathLike[str]) -> str:
    return (path if path.is_absolute() else Path(os.path.relpath(path, directory))).as_posix()


def _read_trial_cohort(
    table: Table, profiles: Sequence[Profile], roles: Roles, findings: Findings
) -> Cohort:
    """Read the cohort as the draft would, with the likeliest unit and code where it asks for them.

    The cohort has no events if any cannot be read, or if the draft asks for a column.
    """
    usable = [profile for profile in profiles if len(profile.values)]
    columns = {
        profile.name: Column(
            label=profile.label or None, levels=() if profile.kind == "number" else profile.levels
        )
        for profile in usable
    }
    values = {profile.name: profile.values for profile in usable}
    cohort = Cohort(Schema(columns=columns), values, {}, np.arange(len(table)))
    names = [roles.origin, roles.last_seen]
    names += [name for event in roles.events for name in (event.time, event.status)]
    if any(isinstance(name, DraftQuestion) for name in names):
        return cohort
    unit = roles.time_unit
    clock = {"origin": roles.origin, "last_seen": roles.last_seen}
    clock["time_unit"] = unit.options[0] if isinstance(unit, DraftQuestion) else unit
    events = {event.name: _create_trial_event(event) for event in roles.events}
    schema = Schema(clock=Clock.model_validate(clock), columns=roles.time_columns, events=events)
    is_included = np.ones(len(table), dtype=bool)
    for profile in profiles:
        if any(rule.column == profile.name for rule in roles.exclusions):
            is_included &= profile.is_filled
    table, trial = table.take(is_included), Findings()
    follow_up = read_events(table, schema, TimeReader(table, schema, trial), trial)
    if not any(event.asks_for_codes for event in roles.events):
        findings.problems += trial.problems
    if trial.problems:
        return cohort
    cohort = cohort[is_included]
    schema = schema.model_copy(update={"columns": columns})
    return Cohort(schema, cohort.values, follow_up, cohort.origin)


def _create_trial_event(event: EventDraft) -> Event:
    value, censored = event.value, event.censored
    if isinstance(value, DraftQuestion):
        others = value.options[1:]
        value, censored = value.options[:1], others or censored
    keys = {"time": event.time or "", "status": event.status, "terminal": event.terminal}
    censored = censored.options if isinstance(censored, DraftQuestion) else censored
    return Event.model_validate({**keys, "value": value, "censored": censored})


def _explain_omission(profile: Profile, roles: Roles, cohort: Cohort) -> str:
    if profile.name in roles.options:
        return "it may be part of the outcome"
    return find_omission_reason(profile, cohort)


def _create_task(event: EventDraft) -> Task:
    times = {"horizons": "3y", "max_gap": "6m"} if event.time else {}
    return Task.model_validate({"event": event.name, **times})
