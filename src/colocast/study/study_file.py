"""The study file: its keys, and the checks that need no data."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from colocast.core.contract import RiskModel
from colocast.data.durations import Duration
from colocast.data.files.text import as_utf8, checksum, read_bytes
from colocast.data.marker_schema import Markers
from colocast.data.patients import File
from colocast.data.problems import Findings, suggest
from colocast.data.questions import Task
from colocast.data.schema import Clock, Column, Event, FileFormat, Schema
from colocast.data.selection import Rule
from colocast.data.settings import OneOrMore, OneTable, Settings, Time
from colocast.data.spelling import header_key
from colocast.errors import InputError
from colocast.models.registry import KINDS
from colocast.study.open_questions import OMIT, validate_questions_answered
from colocast.study.study_path import validate_study_path
from colocast.study.trends import Trends
from colocast.validation.plan import Plan, updated_name

StudySource = str | os.PathLike[str] | Mapping[str, Any]

# A model's name becomes a file name.
_MODEL_NAME = re.compile(r"\w[\w \-]{0,59}")


class JoinSection(FileFormat):
    file: OneTable
    id: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_file_suffices(cls, given: object) -> object:
        return given if isinstance(given, Mapping) else {"file": given}


class MarkersSection(FileFormat, Markers):
    file: OneTable = None


class DataSection(FileFormat, Clock):
    patients: OneTable
    id: str | None = None
    join: OneOrMore[JoinSection] = ()
    max_gap: Time | None = None
    imputations: int | None = Field(default=None, ge=0, le=200, strict=True)
    time_zero: str = "the start of follow-up"
    simulated: bool = False

    @field_validator("imputations")
    @classmethod
    def _enough_to_pool(cls, imputations: int | None) -> int | None:
        if imputations == 1:
            raise ValueError("Pooling needs 2 or more. With 0, the stored imputer is used.")
        return imputations


class ReportSection(Settings):
    groups: OneOrMore[str] | None = None
    explain: bool = True
    ladder: bool | str = True


class _Document(Settings):
    title: str = "Prognosis study"
    seed: int = Field(default=0, ge=0, strict=True)
    data: DataSection
    columns: dict[str, Column] = Field(default={})
    events: dict[str, Event] = Field(min_length=1)
    markers: MarkersSection | None = None
    include: OneOrMore[Rule] = ()
    exclude: OneOrMore[Rule] = ()
    predict: Task
    models: dict[str, dict[str, Any]] = Field(min_length=1)
    validation: Plan = Plan()
    report: ReportSection = ReportSection()
    trends: Trends | None = None
    profiles: dict[str, dict[str, Any]] = Field(default={})


@dataclass(frozen=True)
class Files:
    """The tables of one cohort."""

    patients: File
    join: tuple[File, ...]
    markers: File | None


@dataclass(frozen=True)
class Study:
    """A study file that is sound in itself. `name` is what messages call it."""

    name: str
    title: str
    seed: int
    files: Files
    external: Files | None
    include: tuple[Rule, ...]
    exclude: tuple[Rule, ...]
    imputations: int | None
    simulated: bool
    time_zero: str
    schema: Schema
    task: Task
    models: dict[str, RiskModel]
    validation: Plan
    groups: tuple[str, ...] | None
    explain: bool
    ladder: bool | str
    trends: Trends | None
    profiles: dict[str, dict[str, Any]]
    checksums: dict[str, str]

    @property
    def predictors(self) -> tuple[str, ...]:
        """The predictors of any of the models."""
        used = (name for model in self.models.values() for name in model.predictor_names(self.task))
        return tuple(dict.fromkeys(used))

    @property
    def marker_models(self) -> list[str]:
        return [name for name, model in self.models.items() if model.marker_names(self.schema)]


def read_study(source: StudySource) -> Study:
    """Read a TOML file, or a dict with the same keys in which `patients` may be a data frame."""
    if isinstance(source, Mapping):
        name, folder, content = "The study", Path(), source
    else:
        path = Path(source)
        name, folder, content = path.name, path.parent, _read_toml(path)
    validate_questions_answered(content, name)
    findings = Findings()
    models = {}
    with findings.collecting():
        document = _Document.checked(content, name)
    declared = content.get("models")
    for model_name, keys in declared.items() if isinstance(declared, Mapping) else ():
        if isinstance(keys, Mapping):
            with findings.collecting():
                models[model_name] = _read_model(name, model_name, keys)
    findings.raise_problems()
    for model_name, model in dict(models).items():
        try:
            models[model_name] = model.resolve(models)
        except InputError as error:
            findings.problems.append(f"{name}, models.{model_name}: {error}")
    document = _remove_omitted_predictors(document)
    data, markers, external = document.data, document.markers, document.validation.external
    others = (external or FileFormat()).model_copy(update={"sheet": None})
    rules = {
        name: rule
        for model in models.values()
        for name, rule in model.column_rules(document.predict).items()
    }

    for key in ("landmarks", "horizons") if rules else ():
        listed = content["predict"].get(key, ())
        if (
            not isinstance(listed, str)
            and listed
            and tuple(map(Duration.parse, listed)) != getattr(document.predict, key)
        ):
            findings.problems.append(
                f"{name}, predict.{key}: list them from shortest to longest, because the columns "
                "of `risks` are taken in that order."
            )

    def file(source: Any, section: FileFormat, own_id: str | None = None) -> File:
        is_path = isinstance(source, str | os.PathLike)
        return File(folder / source if is_path else source, _part(FileFormat, section), own_id)

    study = Study(
        name=name,
        title=document.title,
        seed=document.seed,
        files=Files(
            file(data.patients, data),
            tuple(file(each.file, each, each.id) for each in data.join),
            file(markers.file, markers) if markers and markers.file is not None else None,
        ),
        external=None
        if external is None
        else Files(
            file(external.patients, external),
            tuple(file(each, others) for each in external.join),
            None if external.markers is None else file(external.markers, others),
        ),
        include=document.include,
        exclude=document.exclude,
        imputations=data.imputations,
        simulated=data.simulated,
        time_zero=data.time_zero,
        schema=Schema(
            id=data.id,
            clock=_part(Clock, data),
            columns=document.columns
            | {
                name: rule.model_copy(update={"label": document.columns.get(name, rule).label})
                for name, rule in rules.items()
            },
            events=document.events,
            markers=markers and _part(Markers, markers),
        ),
        task=document.predict.model_copy(
            update={"max_gap": data.max_gap or document.predict.max_gap}
        ),
        models=models,
        validation=document.validation,
        groups=document.report.groups,
        explain=document.report.explain,
        ladder=document.report.ladder,
        trends=document.trends,
        profiles=document.profiles,
        checksums={} if isinstance(source, Mapping) else {name: checksum(read_bytes(path))},
    )
    findings.problems += _contradictions(study)
    findings.raise_problems()
    return study


def _remove_omitted_predictors(document: _Document) -> _Document:
    """Return `document` without the columns whose `known_from` is `OMIT`."""
    omitted = {
        header_key(name) for name, spec in document.columns.items() if spec.known_from == OMIT
    }
    columns = {n: spec for n, spec in document.columns.items() if header_key(n) not in omitted}
    predictors = tuple(n for n in document.predict.predictors if header_key(n) not in omitted)
    task = document.predict.model_copy(update={"predictors": predictors})
    return document.model_copy(update={"columns": columns, "predict": task})


def _part[Part: Settings](kind: type[Part], section: Settings) -> Part:
    """The keys of a section that belong to one of its base classes."""
    return kind(**{key: getattr(section, key) for key in kind.model_fields})


def _read_toml(path: Path) -> dict[str, Any]:
    validate_study_path(path)
    text = str(as_utf8(read_bytes(path), path.name), "utf-8")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:  # Also endless digits, and endless brackets.
        raise InputError(
            f"{path.name} is not a valid study file: {error}. It is written in TOML: text needs "
            'straight quotation marks ("1y"), and a path needs / between its folders. '
            "If it is a table of patients, draft a study from it with `colocast init`."
        ) from None


def _read_model(file: str, name: str, keys: Mapping[str, Any]) -> RiskModel:
    where = f"{file}, models.{name}"
    if not _MODEL_NAME.fullmatch(name):
        raise InputError(f"{where}: use only letters, digits, spaces, _ and - in a model's name.")
    kind = str(keys.get("kind", ""))
    if kind not in KINDS:
        fault = f"there is no kind '{kind}'" if kind else "`kind` is required"
        raise InputError(f"{where}: {fault}. {suggest(kind, KINDS)}")
    arguments = {key: value for key, value in keys.items() if key != "kind"}
    return KINDS[kind].checked(arguments, file, ("models", name))


def _contradictions(study: Study) -> list[str]:
    schema, task = study.schema, study.task
    problems = [
        f"{study.name}, predict: '{event}' is not declared under [events]. "
        f"{suggest(event, schema.events)}"
        for event in (task.event, *task.competing)
        if event not in schema.events
    ]
    if len({name.casefold() for name in study.models}) < len(study.models):
        problems.append(f"{study.name}: two model names differ only in letter case. Rename one.")
    problems += [
        f"{study.name}, validation: there is no model '{name}'. {suggest(name, study.models)}"
        for name in study.validation.bootstrap_models or ()
        if name not in study.models
    ]
    if task.event in schema.events and schema.events[task.event].is_yes_no == task.timed:
        problems.append(
            f"{study.name}, predict: {task.event} is a yes/no outcome. Remove `horizons`, or give "
            "it a `time` without `within`."
            if task.timed
            else f'{study.name}, predict.horizons: this key is required, such as ["1y", "3y"].'
        )
    if study.validation.update and not (study.validation.holdout or study.external):
        problems.append(
            f"{study.name}, validation.update: add the `holdout` or `external` patients to use."
        )
    if study.validation.update and any(updated_name(name) in study.models for name in study.models):
        problems.append(f"{study.name}: a model's name is needed for an updated one. Rename it.")
    if isinstance(study.ladder, str) and study.ladder not in study.marker_models:
        problems.append(
            f"{study.name}, report.ladder: there is no model '{study.ladder}' that uses markers."
        )
    entry = schema.markers.entry if schema.markers else None
    if entry and entry.within and task.landmarks[0] < entry.within:
        problems.append(
            f"{study.name}, predict.landmarks: the entry rule counts measurements up to "
            f"{entry.within}, so at landmark {task.landmarks[0]} it would pick patients by "
            f"their future. Start the landmarks at {entry.within}, or shorten `within`."
        )
    if study.external and study.files.markers and not study.external.markers:
        problems.append(f"{study.name}, validation.external: give its `markers` file too.")
    return problems
