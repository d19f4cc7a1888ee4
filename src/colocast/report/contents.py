"""Everything that a report is written from."""

import re
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from colocast.analysis.description import Description
from colocast.core.contract import RiskModel
from colocast.core.results import Effect, Summary
from colocast.data.durations import Duration
from colocast.data.outcomes import name_causes
from colocast.data.questions import Question, Task
from colocast.data.schema import Schema
from colocast.data.selection import Step
from colocast.errors import InputError
from colocast.features.marker_scores import ALL_MARKERS
from colocast.features.markers import SUMMARY_WORDS
from colocast.report.formats import sentence_case
from colocast.report.terms import VALIDATIONS
from colocast.validation.failures import DISQUALIFYING_STAGES, ModelFailure, Stage
from colocast.validation.ladder import Ladder
from colocast.validation.plan import Plan, UpdateMethod
from colocast.validation.rivals import Contest

_UPDATED_TABLES = ("performance", "calibration", "calibration_curve", "drift")


@dataclass(frozen=True)
class ModelContents:
    title: str
    summary: Summary
    memorises: bool
    assumes: str
    read_through: str
    is_prefitted: bool = False

    @classmethod
    def of(cls, model: RiskModel, summary: Summary) -> ModelContents:
        return cls(
            model.title, summary, model.memorises, model.assumes, model.read_through, model.given
        )


@dataclass(frozen=True)
class Updating:
    """Models that were updated in the `sample`, with their tables of evidence, all apparent."""

    method: UpdateMethod
    sample: str
    models: dict[str, ModelContents]
    tables: dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Contents:
    """A study's aggregate results. Nothing here is about a single patient, but `real_profiles`.

    Attributes
    ----------
    seed : int or None
        None when nothing was fitted, as in the validation of a saved model.
    flows : dict
        For `development` and for `external`, how the table's patients became the sample.
    evidence : dict
        The tables of `validation/evidence.py`, which may be empty, and `sample_size` if fitted.
    contests : dict
        For each model that has rivals or a cut-off of its own, how it fared.
    failures : tuple
        What failed for each model, and why. `models` omits those that could not be fitted.
    informative_events : dict
        As in `Record`, for the models that were fitted here.
    """

    title: str
    seed: int | None
    simulated: bool
    time_zero: str
    schema: Schema
    task: Task
    plan: Plan
    folds: int
    events: tuple[str, ...]
    flows: dict[str, tuple[Step, ...]]
    checksums: dict[str, str]
    notices: tuple[str, ...]
    description: Description
    models: dict[str, ModelContents]
    evidence: dict[str, pd.DataFrame]
    ladder: Ladder | None = None
    updating: Updating | None = None
    real_profiles: tuple[str, ...] = ()
    contests: dict[str, Contest] = field(default_factory=dict)
    failures: tuple[ModelFailure, ...] = ()
    informative_events: dict[str, int] = field(default_factory=dict)

    @property
    def performance(self) -> pd.DataFrame:
        return self.evidence["performance"]

    @cached_property
    def rungs(self) -> Contents:
        """The same study, with the ladder's models and scores in place of its own."""
        if self.ladder is None:
            raise InputError("These results have no ladder: it needs markers, and a validation.")
        models = dict.fromkeys(self.ladder.rungs, self.models[self.ladder.model])
        return replace(self, models=models, evidence=self.ladder.tables, ladder=None)

    def rivals(self, model: str) -> Contents:
        """The same study, with one model and its rivals, and their scores, in place of its own."""
        if model not in self.contests:
            raise InputError(f"These results have no rivals for a model called '{model}'.")
        contest = self.contests[model]
        models = {model: self.models[model]} | {
            name: ModelContents.of(*rival) for name, rival in contest.rivals.items()
        }
        return replace(self, models=models, evidence=contest.tables, contests={})

    @cached_property
    def updated(self) -> Contents:
        """The same study, with the updated models and their scores in place of its own."""
        if self.updating is None:
            raise InputError("These results have no updated model. Ask for one with `update`.")
        models, evidence = self.updating.models, self.updating.tables
        return replace(self, models=models, evidence=evidence, updating=None)

    @cached_property
    def validations(self) -> list[str]:
        """Those that were run, the most demanding first."""
        return [kind for kind in VALIDATIONS if kind in set(self.performance["validation"])]

    @cached_property
    def validation(self) -> str:
        """The one that the verdict rests on: the most demanding that could be scored."""
        return self._most_demanding(self.validations)

    @cached_property
    def curve_validation(self) -> str:
        """The same, among those that give each patient a risk, and so have curves."""
        return self._most_demanding([k for k in self.validations if VALIDATIONS[k].has_curves])

    def _most_demanding(self, kinds: list[str]) -> str:
        honest = [kind for kind in kinds if kind != "apparent"]
        return next(filter(self.is_scored, honest), honest[0] if honest else "apparent")

    def is_scored(self, validation: str) -> bool:
        return validation in self._scored

    @cached_property
    def _scored(self) -> dict[str, set[tuple[str, str]]]:
        """For each validation, the landmarks and horizons at which it scored the event."""
        rows = self.rows("performance").dropna(subset="estimate")
        return {
            str(validation): set(zip(own["landmark"], own["horizon"], strict=True))
            for validation, own in rows.groupby("validation")
        }

    def get_failed_stages(self, model: str) -> tuple[Stage, ...]:
        return tuple(failure.stage for failure in self.failures if failure.model == model)

    def is_recommendable(self, model: str) -> bool:
        """Whether `model` was fitted, completed its validations, and can be saved."""
        return DISQUALIFYING_STAGES.isdisjoint(self.get_failed_stages(model))

    def rows(self, table: str, **values: object) -> pd.DataFrame:
        """Part of a table of evidence or description; by default, about the predicted event."""
        whole = self.evidence.get(table, self.description.tables.get(table, pd.DataFrame()))
        if "event" in whole:
            values = {"event": self.task.event} | values
        return where(whole, **values) if len(whole.columns) else whole

    def own_table(self, table: str, model: str | None) -> pd.DataFrame:
        """A table of that model's summary, or of the first to have it, or else of a rival's."""
        names = [name for name in self.models if model in (None, name)]
        summaries = [self.models[name].summary for name in names]
        for name in filter(self.contests.__contains__, names):
            summaries += [summary for _, summary in self.contests[name].rivals.values()]
        found = (own.tables[table] for own in summaries if table in own.tables)
        return pd.DataFrame(next(found, []))

    @property
    def risk(self) -> str:
        """The word for the event's probability. A yes/no outcome may be a good one."""
        event = self.schema.events[self.task.event]
        return "risk" if event.time or event.terminal else "chance"

    @cached_property
    def causes(self) -> dict[str, str]:
        """Each cause in words."""
        return name_causes(self.schema, self.task)

    @cached_property
    def effects(self) -> pd.DataFrame:
        rows = [
            {"model": name} | asdict(effect)
            for name, model in self.models.items()
            for effect in model.summary.effects
        ]
        columns = ["model", *(each.name for each in fields(Effect))]
        return pd.DataFrame(rows, columns=columns).astype({"df": "Int64"})

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The predicted event's rows of `performance`, under the most honest validation."""
        return self.rows("performance", validation=self.validation)

    @property
    def sample(self) -> str:
        """The sample that is described: `development`, or `external` if nothing was fitted."""
        return next(iter(self.description.sizes))

    def score(
        self,
        model: str,
        question: Question,
        metric: str,
        validation: str | None = None,
    ) -> dict[Any, Any]:
        """One row of `performance`; empty if the model was not asked this."""
        keys = (question.event, question.landmark.text, question.horizon.text)
        return self._rows.get((model, validation or self.validation, *keys, metric), {})

    @cached_property
    def _rows(self) -> dict[Any, dict[Any, Any]]:
        keys = ["model", "validation", "event", "landmark", "horizon", "metric"]
        return self.performance.set_index(keys).to_dict("index")

    def featured_landmarks(self, most: int) -> list[Duration]:
        """Up to `most` landmarks, spread over those that have enough events to be scored."""
        scored = {landmark for landmark, _ in self._scored.get(self.validation, ())}
        landmarks = list(self.task.landmarks)
        if len(landmarks) > most:
            landmarks = [each for each in landmarks if each.text in scored] or landmarks
        return _spread(landmarks, most)

    def featured_questions(self, most: int, validation: str) -> list[Question]:
        """Up to `most` scored questions, all with the longest horizon that has any."""
        pairs = self._scored.get(validation, ())
        for horizon in reversed(self.task.horizons):
            if scored := {landmark for landmark, ahead in pairs if ahead == horizon.text}:
                landmarks = _spread([at for at in self.task.landmarks if at.text in scored], most)
                return [Question(self.task.event, at, horizon) for at in landmarks]
        return []

    def predictor_label(self, name: str) -> str:
        """The label of a column, or of a marker summary or indicator that was made from one."""
        columns, markers = self.schema.columns, self.schema.markers
        source, _, suffix = name.rpartition("_")
        if name not in columns and markers and source in (*markers.columns, ALL_MARKERS):
            if suffix in SUMMARY_WORDS and source in markers.columns:
                scale = " (log)" if markers.columns[source].log else ""
                return f"{self.predictor_label(source)}{scale}, {SUMMARY_WORDS[suffix]}"
            if re.fullmatch(r"pc\d+", suffix):
                return f"{self.predictor_label(source)}, component {suffix[2:]} (SD)"
        if name not in columns and source in columns:
            return f"{self.predictor_label(source)} {suffix}"
        return sentence_case(self.schema.column(name).label or name.replace("_", " "))

    def cause_words(self, cause: str) -> str:
        """A cause, or any other part of a model, in words."""
        return self.causes.get(cause, cause.replace("_", " "))

    def outcome_words(self, horizon: Duration, event: str | None = None) -> str:
        """`recurrence within 3 years`, or just `death` for a plain yes/no outcome."""
        within = horizon if self.task.timed else self.schema.events[self.task.event].within
        words = self.causes[event or self.task.event]
        return f"{words} within {within.words}" if within else words

    def when(self, landmark: Duration) -> str:
        """`At surgery`, or `After 2 years`."""
        return f"After {landmark.words}" if landmark.days else f"At {self.time_zero}"

    def question_words(self, question: Question) -> str:
        """`recurrence within 3 years, predicted at surgery`."""
        when = self.when(question.landmark)
        made = f", predicted {when[0].lower()}{when[1:]}" if self.task.timed else ""
        return self.outcome_words(question.horizon) + made

    def model_name(self, name: str) -> str:
        """The model's kind in words, with its name in the study if two share a kind."""
        title = self.models[name].title
        shared = sum(model.title == title for model in self.models.values()) > 1
        return f"{title[0].lower()}{title[1:]}" + (f" “{name}”" if shared else "")

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its file."""
        flows = [
            {"sample": name} | asdict(step) for name, steps in self.flows.items() for step in steps
        ]
        tables = {"flow": pd.DataFrame(flows)} | self.evidence | self.description.tables
        tables["failures"] = pd.DataFrame([asdict(failure) for failure in self.failures])
        models = self.models
        if self.updating:
            models = models | self.updating.models
            for name in _UPDATED_TABLES:
                tables[name] = _with_updated(
                    tables[name], self.updating.tables[name], self.updating.sample
                )
        if self.ladder:
            tables |= {f"ladder_{name}": own for name, own in self.ladder.tables.items()}
        for name, contest in self.contests.items():
            for title, own in (contest.tables | contest.rivals_own_tables()).items():
                tables[f"rivals_{title}_{name}"] = own
        tables = {"effects": self.effects} | {name: own for name, own in tables.items() if len(own)}
        for name, model in models.items():
            for title, rows in model.summary.tables.items():
                if title != "advice":
                    tables[f"{title}_{name}"] = pd.DataFrame(rows)
        return tables


def _with_updated(table: pd.DataFrame, updated: pd.DataFrame, sample: str) -> pd.DataFrame:
    if "note" in updated:
        note = f"in the {sample} patients, who were used to update it"
        updated = updated.assign(note=updated["note"].replace("", note))
    return pd.concat([table, updated], ignore_index=True) if len(updated) else table


def where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows that have these values."""
    chosen = np.ones(len(table), dtype=bool)
    for name, value in values.items():
        chosen &= table[name].to_numpy() == value
    return table[chosen]


def asked(question: Question) -> dict[str, str]:
    """The keys of a question's rows."""
    return {"landmark": question.landmark.text, "horizon": question.horizon.text}


def _spread(landmarks: list[Duration], most: int) -> list[Duration]:
    places = np.linspace(0, len(landmarks) - 1, min(most, len(landmarks))).round()
    return [landmarks[int(place)] for place in places]
