"""A model as its users hold it: predicting for a table of patients, saving and loading."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import chain, product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from colocast.analysis.background import Background
from colocast.analysis.contributions import contributions
from colocast.analysis.domain import Domain
from colocast.analysis.planning import why_not_plan
from colocast.analysis.updating import Update, Updated
from colocast.core.contract import FittedModel, RiskModel
from colocast.core.files import write_file
from colocast.core.fingerprint import CohortFingerprint
from colocast.core.results import Note, Summary
from colocast.core.state import from_plain, to_plain
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.files.reading import Source
from colocast.data.files.text import checksum
from colocast.data.outcomes import competing_events
from colocast.data.questions import Question
from colocast.data.schema import Schema
from colocast.data.table import Table
from colocast.errors import InputError
from colocast.models.registry import KINDS
from colocast.study.batch import Batch
from colocast.study.card import write_card
from colocast.study.model_format.document import open_document, write_document
from colocast.study.new_patients import NewPatients
from colocast.study.record import Record
from colocast.study.record_text import RecordText
from colocast.study.risk_table import plan_table, risk_table, state_table, trajectory_table
from colocast.study.soundness import check_sound

_CURVE_STEPS = 24
# About how many rows of predictions are made at a time.
_ROWS_IN_A_BLOCK = 250_000


@dataclass(frozen=True)
class Provenance:
    """Where a model came from."""

    title: str
    simulated: bool
    patients: int
    time_zero: str
    fingerprints: tuple[CohortFingerprint, ...] = ()


@dataclass(frozen=True, repr=False)
class Model:
    """A fitted model of any kind, with all that is needed to read and score new patients."""

    settings: RiskModel
    fitted: FittedModel
    schema: Schema
    events: tuple[str, ...]
    provenance: Provenance
    background: Background
    record: Record = field(default_factory=Record)
    domain: Domain = field(default_factory=Domain)

    @property
    def kind(self) -> str:
        return self.settings.kind

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.fitted.needs(self.settings.predictor_names(self.fitted.task))

    @property
    def updates(self) -> tuple[Update, ...]:
        """Each time that it was updated, the earliest first. Each names its `parent`."""
        return self._unwrapped()[1]

    def _unwrapped(self) -> tuple[FittedModel, tuple[Update, ...]]:
        fitted, updates = self.fitted, []
        while isinstance(fitted, Updated):
            updates.append(fitted.update)
            fitted = fitted.base
        return fitted, tuple(reversed(updates))

    def predict(
        self,
        patients: Source,
        markers: Source | None = None,
        landmarks: str | Iterable[str] | None = None,
        horizons: str | Iterable[str] | None = None,
        *,
        join: Sequence[Source] = (),
        **file_format: str | int | None,
    ) -> pd.DataFrame:
        """Each patient's risks, supposing that they are event-free at the landmark.

        Parameters
        ----------
        patients : path, data frame or dict
            One row a patient. Columns are matched by name, and others are ignored.
        markers : path or data frame, optional
            One row a visit, for a model that uses repeated measurements.
        landmarks, horizons : str or sequence of str, optional
            Times such as "18m". By default, those of the study.
        join : sequence of paths or data frames
            More tables with one row a patient, matched by identifier.
        **file_format
            `sheet`, `encoding`, `decimal` or `date_order`, for a file that is ambiguous.

        Returns
        -------
        DataFrame
            Columns `id, event, landmark, horizon, risk, lower, upper, note`.
        """
        blocks = self._blocks(
            "risks", self.reader, patients, markers, landmarks, horizons, join=join, **file_format
        )
        return pd.concat(blocks, ignore_index=True)

    def predict_curves(
        self,
        patients: Source,
        markers: Source | None = None,
        landmarks: str | Iterable[str] | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """As `predict`, at evenly spaced horizons up to the longest, with each one's `days`."""
        blocks = self._blocks("curves", self.reader, patients, markers, landmarks, None, **options)
        return pd.concat(blocks, ignore_index=True)

    def predict_states(
        self,
        patients: Source,
        markers: Source | None = None,
        landmarks: str | Iterable[str] | None = None,
        horizons: str | Iterable[str] | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """A cure model's chance of cure, state occupancy, survival and cumulative hazards.

        They are for a patient alive at the landmark, given any recurrence that the table shows by
        then. The times may be any that the training patients were followed for.

        Returns
        -------
        DataFrame
            Columns `id, quantity, landmark, horizon, estimate, lower, upper, note`.
        """
        blocks = self._blocks(
            "states", self.reader, patients, markers, landmarks, horizons, **options
        )
        return pd.concat(blocks, ignore_index=True)

    def predict_blocks(
        self,
        patients: Source,
        markers: Source | None = None,
        landmarks: str | Iterable[str] | None = None,
        horizons: str | Iterable[str] | None = None,
        what: Literal["risks", "curves", "states"] = "risks",
        *,
        join: Sequence[Source] = (),
        **file_format: str | int | None,
    ) -> Iterator[pd.DataFrame]:
        """The table of `predict`, `predict_curves` or `predict_states`, some patients at a time.

        All patients are read and checked first. Each block is computed when it is asked for.
        Meanwhile a large file is kept in nameless temporary files, and not in memory.
        """
        if what not in ("risks", "curves", "states"):
            raise InputError(f'`what` is {what!r}. Use "risks", "curves" or "states".')
        reader = replace(self.reader, may_use_disk=True)
        return self._blocks(
            what, reader, patients, markers, landmarks, horizons, join=join, **file_format
        )

    def _blocks(
        self,
        what: str,
        reader: NewPatients,
        /,
        patients: Source,
        markers: Source | None,
        landmarks: str | Iterable[str] | None,
        horizons: str | Iterable[str] | None,
        *,
        join: Sequence[Source] = (),
        **file_format: str | int | None,
    ) -> Iterator[pd.DataFrame]:
        task = self.fitted.task
        days = self._curve_horizons() if what == "curves" else {}
        starts = _parse_times(landmarks) or task.landmarks
        ahead = _parse_times(days or horizons) or task.horizons
        questions = [Question(*each) for each in product(self.events, starts, ahead)]
        tabulate: Callable[..., pd.DataFrame] = partial(risk_table, questions=questions)
        ended_by = competing_events(self.schema, task)
        if what == "states":
            tabulate = partial(state_table, landmarks=starts, horizons=ahead)
            ended_by = [name for name, event in self.schema.events.items() if event.terminal]
        batch = reader.read_batch(patients, markers, join, file_format, ended_by)
        size = max(_ROWS_IN_A_BLOCK // len(questions), 1)

        def block(start: int) -> pd.DataFrame:
            rows = tabulate(self.fitted, batch[start : start + size], shared_notes=self._list_notes)
            batch.table.store.release()
            if days:
                rows.insert(4, "days", rows["horizon"].map(days))
            return rows

        # A question that the model cannot answer is refused before any warning or output.
        first = block(0)
        batch.warn_of_past_events(max(starts))
        return chain([first], map(block, range(size, len(batch.ids), size)))

    def _curve_horizons(self) -> dict[str, float]:
        task = self.fitted.task
        if not task.timed:
            raise InputError("A yes/no outcome has one risk, and no curve. Use `predict`.")
        steps = np.linspace(0, task.window.days, _CURVE_STEPS, endpoint=False).astype(int)
        return {f"{day}d": float(day) for day in steps if day} | {
            task.window.text: task.window.days
        }

    def trajectories(
        self,
        patients: Source,
        markers: Source,
        landmark: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Each marker's fitted course and its 95% band, from the values known at `landmark`.

        By default that is the last landmark. The course runs on to it, in the marker's own units.

        Returns
        -------
        DataFrame
            Columns `id, marker, landmark, days, fitted, lower, upper, note`.
        """
        (at,) = _parse_times(landmark) or self.fitted.task.landmarks[-1:]
        batch, notes = self._read_batch(patients, markers, **options), defaultdict(list)
        for name, note in self.domain.list_notes(batch.cohort, at):
            notes[name].append(note)
        return trajectory_table(self.fitted, batch, at, notes)

    def explain(
        self,
        patients: Source,
        markers: Source | None = None,
        landmark: str | None = None,
        horizon: str | None = None,
        *,
        event: str | None = None,
        join: Sequence[Source] = (),
        **file_format: str | int | None,
    ) -> pd.DataFrame:
        """Why each patient's risk differs from the training cohort's average at that landmark.

        By default it is the predicted event's risk, at the first landmark and longest horizon.

        Returns
        -------
        DataFrame
            Columns `id, event, landmark, horizon, risk, average, predictor, contribution, note`.
            A patient's contributions sum to `risk - average`. They are associations, not causes.
        """
        task = self.fitted.task
        (at,), (ahead,) = (
            _parse_times(landmark) or task.landmarks[:1],
            _parse_times(horizon) or [task.window],
        )
        question = Question(event or task.event, at, ahead)
        comparators, average = self.background.at(task, self.events, question)
        batch = self._read_batch(patients, markers, join=join, **file_format)
        batch.warn_of_past_events(at)
        names, shares = contributions(self.fitted, comparators, batch.cohort, question, average)
        risks = risk_table(self.fitted, batch, [question], self._list_notes)
        shares[risks["risk"].isna()] = np.nan
        table = risks.loc[risks.index.repeat(len(names))].reset_index(drop=True)
        explained: dict[str, Any] = {
            "average": average,
            "predictor": names * len(risks),
            "contribution": shares.ravel(),
        }
        return table.drop(columns=["lower", "upper", "note"]).assign(
            **explained, note=table["note"]
        )

    def plan_follow_up(
        self,
        patients: Source,
        markers: Source | None = None,
        landmark: str | None = None,
        *,
        visits: int | None = None,
        max_risk: float | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Visits from the landmark to the longest horizon, beside the usual schedule.

        Parameters
        ----------
        visits : int, optional
            How many to place, so that a relapse waits least. By default, as many as are usual.
        max_risk : float, optional
            Instead, as few as keep the risk from one to the next under this.

        Returns
        -------
        DataFrame
            Columns `id, schedule, visit, days, risk_since_last_visit, expected_delay_days, note`.
        """
        task = self.fitted.task
        if reason := why_not_plan(self.settings, self.schema, task):
            raise InputError(reason)
        (at,) = _parse_times(landmark) or task.landmarks[:1]
        batch = self._read_batch(patients, markers, **options)
        plans = plan_table(self.fitted, batch, at, visits, max_risk, self._list_notes)
        batch.warn_of_past_events(at)
        return plans

    def card(self) -> dict[str, Any]:
        """Plain values that say what it needs, what it offers, and how it was validated."""
        return write_card(self)

    @property
    def made_up_patient(self) -> Cohort:
        return self.background.comparators[0].first(self.schema)

    def read(
        self,
        patients: Source,
        markers: Source | None = None,
        *,
        join: Sequence[Source] = (),
        **file_format: str | int | None,
    ) -> tuple[Table, pd.Series, Cohort]:
        """The table, the patients' identifiers, and their predictors as a checked cohort."""
        return self.reader.read(patients, markers, join, file_format)

    @property
    def reader(self) -> NewPatients:
        markers = self.settings.marker_names(self.schema)
        history, is_simulated = self.fitted.history, self.provenance.simulated
        return NewPatients(self.schema, self.predictors, markers, history, is_simulated)

    def _read_batch(
        self,
        patients: Source,
        markers: Source | None,
        *,
        join: Sequence[Source] = (),
        **file_format: str | int | None,
    ) -> Batch:
        ending_events = competing_events(self.schema, self.fitted.task)
        return self.reader.read_batch(patients, markers, join, file_format, ending_events)

    @cached_property
    def record_text(self) -> RecordText:
        return RecordText(self)

    def _list_notes(self, batch: Batch, landmark: Duration) -> list[Note]:
        """Return the notes, and the reasons to withhold a prediction, that every kind shares."""
        return [
            *batch.list_notes(landmark),
            *(note for _, note in self.domain.list_notes(batch.cohort, landmark)),
            *self.record_text.list_notes(landmark, len(batch.ids)),
        ]

    def summary(self) -> Summary:
        return self.settings.summarize(self.fitted, self.schema)

    def equation(self) -> dict[str, Any]:
        """A logistic model or an equation, as the keys of a study's `[models.NAME]` table."""
        if (keys := self.fitted.equation(self.schema)) is None:
            raise InputError(
                "Only logistic models, and Cox equations as they were entered, can be written as "
                "an `equation`. A landmark Cox model is in tables/equation_NAME.csv."
            )
        return {"kind": "equation"} | keys

    def to_bytes(self) -> bytes:
        original, updates = self._unwrapped()
        return write_document(
            {
                "kind": self.kind,
                "provenance": to_plain(self.provenance),
                "events": self.events,
                "settings": self.settings.model_dump(),
                "schema": self.schema.model_dump(),
                "background": to_plain(self.background),
                "record": to_plain(self.record),
                "domain": to_plain(self.domain),
                "state": to_plain(original),
                "updates": [to_plain(update) for update in updates],
            }
        )

    @property
    def checksum(self) -> str:
        return checksum(self.to_bytes())

    def save(self, path: str | os.PathLike[str]) -> None:
        write_file(Path(path), self.to_bytes())

    def __repr__(self) -> str:
        patients = (
            f"{self.provenance.patients:,}{' simulated' * self.provenance.simulated} patients"
        )
        patients += "".join(f", updated on {update.patients:,}" for update in self.updates)
        return f"<{self.settings.title} for {', '.join(self.events)}, fitted on {patients}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Open a `.colocast` file. It predicts exactly as the fitted model did."""
    with open_document(Path(path)) as document:
        settings = KINDS[document["kind"]].model_validate(document["settings"])
        updates = from_plain(tuple[Update, ...], document["updates"])
        model = Model(
            settings,
            reduce(Updated.of, updates, from_plain(settings.fitted_type, document["state"])),
            Schema.model_validate(document["schema"]),
            tuple(document["events"]),
            from_plain(Provenance, document["provenance"]),
            from_plain(Background, document["background"]),
            from_plain(Record, document["record"]),
            from_plain(Domain, document["domain"]),
        )
        check_sound(model)
    return model


def _parse_times(times: str | Iterable[str] | None) -> tuple[Duration, ...]:
    if times is None:
        return ()
    listed = times if isinstance(times, Iterable) and not isinstance(times, str) else [times]
    return tuple(dict.fromkeys(Duration.parse(time) for time in listed))
