"""The tables of predictions: labelled rows of risks, states, visits and markers' courses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from colocast.analysis.planning import CAVEAT, plan
from colocast.core.contract import FittedModel
from colocast.core.results import Note
from colocast.data.durations import Duration
from colocast.data.questions import Question
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.study.batch import Batch

_MEAN_COURSE = "no measurement yet, so this is the mean course"
_TOO_OFTEN = "even the closest visits cannot keep the risk between them that low"
_ZERO = "no such event was seen in comparable patients: too rare to estimate, not impossible"

# From a batch and a landmark, to the notes that hold for every kind of model.
SharedNotes = Callable[[Batch, Duration], list[Note]]


def risk_table(
    fitted: FittedModel, batch: Batch, questions: Sequence[Question], shared_notes: SharedNotes
) -> pd.DataFrame:
    risks, lower, upper = fitted.predict_with_limits(batch.cohort, questions)
    notes = {
        landmark: [*fitted.notes(batch.cohort, landmark), *shared_notes(batch, landmark)]
        for landmark in {question.landmark for question in questions}
    }
    table = _table(batch, questions, risks, (lower, upper), notes, risks == 0)
    return table.rename(columns={"quantity": "event", "estimate": "risk"})


def state_table(
    fitted: FittedModel,
    batch: Batch,
    landmarks: Sequence[Duration],
    horizons: Sequence[Duration],
    shared_notes: SharedNotes,
) -> pd.DataFrame:
    days, cohort = np.array([horizon.days for horizon in horizons]), batch.cohort
    found = [fitted.predict_states(cohort, at, days) for at in landmarks]
    questions = [Question(*each) for each in product(found[0].names, landmarks, horizons)]
    values = np.stack([own.values for own in found], axis=2).reshape(len(cohort), -1)
    limits = np.stack([own.limits for own in found if own.limits is not None], axis=3)
    lower, upper = limits.reshape(2, len(cohort), -1)
    notes = {
        landmark: fitted.state_notes(cohort, landmark)
        + _select_event_notes(shared_notes(batch, landmark), fitted)
        for landmark in landmarks
    }
    # A chance that the patient's history rules out has an upper limit of 0 too.
    unseen = (values == 0) & (upper > 0) & np.array([own.horizon.days > 0 for own in questions])
    return _table(batch, questions, values, (lower, upper), notes, unseen)


def _select_event_notes(notes: Sequence[Note], fitted: FittedModel) -> list[Note]:
    """Return the predicted event's notes, extended to all that is derived from its risk."""
    return [replace(note, event=None) for note in notes if note.event in (None, fitted.task.event)]


def _table(
    batch: Batch,
    questions: Sequence[Question],
    values: Floats,
    limits: tuple[Floats, Floats],
    by_landmark: Mapping[Duration, Sequence[Note]],
    is_too_rare: Bools,
) -> pd.DataFrame:
    texts: list[str] = []
    note_indices = np.empty(values.shape, dtype=np.int64)
    is_withheld = np.empty(values.shape, dtype=bool)
    for index, question in enumerate(questions):
        notes = [
            note.at(question.horizon.days)
            for note in by_landmark[question.landmark]
            if note.event in (None, question.event)
        ]
        notes.append(Note(_ZERO, is_too_rare[:, index]))
        joined, indices, is_withheld[:, index] = _combine_notes(batch, notes)
        note_indices[:, index] = indices + len(texts)
        texts += joined
    values = np.where(is_withheld, np.nan, values)
    asked = np.tile(np.arange(len(questions)), len(batch.ids))
    return pd.DataFrame(
        {
            "id": batch.ids.array.repeat(len(questions)),
            "quantity": _spread([question.event for question in questions], asked),
            "landmark": _spread([question.landmark.text for question in questions], asked),
            "horizon": _spread([question.horizon.text for question in questions], asked),
            "estimate": values.ravel(),
            "lower": np.minimum(np.maximum(limits[0], 0), values).ravel(),
            "upper": np.maximum(np.minimum(limits[1], 1), values).ravel(),
            "note": _spread(texts, note_indices.ravel()),
        }
    )


def plan_table(
    fitted: FittedModel,
    batch: Batch,
    landmark: Duration,
    visits: int | None,
    max_risk: float | None,
    shared_notes: SharedNotes,
) -> pd.DataFrame:
    """A patient without a prediction gets one empty row for each schedule."""
    cohort = batch.cohort
    plans = list(plan(fitted.predict_curves(cohort, landmark), landmark, visits, max_risk))
    exceeded = np.array([own["planned"].risks.max() > (max_risk or 1) for own in plans])
    notes = [*fitted.notes(cohort, landmark), *shared_notes(batch, landmark)]
    notes = [Note(_TOO_OFTEN, exceeded), *_select_event_notes(notes, fitted)]
    notes.append(Note(CAVEAT, np.ones(len(cohort), dtype=bool)))
    texts, indices, is_withheld = _combine_notes(batch, notes)
    schedules = [(row, *each) for row, own in enumerate(plans) for each in own.items()]
    sizes = [len(own.days) for _, _, own in schedules]
    patient = np.repeat([row for row, _, _ in schedules], sizes)
    table = pd.DataFrame(
        {
            "id": batch.ids.array.take(patient),
            "schedule": np.repeat([name for _, name, _ in schedules], sizes),
            "visit": np.concatenate([np.arange(size) + 1 for size in sizes]),
            "days": np.concatenate([own.days for _, _, own in schedules]).round(1),
            "risk_since_last_visit": np.concatenate([own.risks for _, _, own in schedules]),
            "expected_delay_days": np.repeat([own.delay for _, _, own in schedules], sizes),
            "note": _spread(texts, indices[patient]),
        }
    )
    if not is_withheld.any():
        return table
    is_kept: Bools = ~is_withheld[patient] | (table["visit"].to_numpy() == 1)
    table = table.astype({"visit": "Int64"})
    table.loc[is_withheld[patient], "visit":"expected_delay_days"] = np.nan
    return table[is_kept].reset_index(drop=True)


def trajectory_table(
    fitted: FittedModel, batch: Batch, landmark: Duration, marker_notes: Mapping[str, list[Note]]
) -> pd.DataFrame:
    tables, cohort = [], batch.cohort
    for marker, curves in fitted.predict_trajectories(cohort, landmark).items():
        unmeasured = cohort.as_of(landmark.days).markers[marker].counts == 0
        notes = [Note(_MEAN_COURSE, unmeasured), *marker_notes[marker]]
        texts, indices, is_withheld = _combine_notes(batch, notes)
        values = np.where(is_withheld[:, None, None], np.nan, curves.values)
        columns = {
            "id": batch.ids.array.repeat(len(curves.days)),
            "marker": marker,
            "landmark": landmark.text,
            "days": np.tile(curves.days, len(cohort)),
            **{name: values[:, index].ravel() for index, name in enumerate(curves.names)},
            "note": _spread(texts, indices.repeat(len(curves.days))),
        }
        tables.append(pd.DataFrame(columns))
    if not tables:
        raise InputError('This model has no fitted courses. They need "fpca" in `marker_features`.')
    return pd.concat(tables, ignore_index=True)


def _combine_notes(batch: Batch, notes: Sequence[Note]) -> tuple[list[str], Ints, Bools]:
    """Return `_join` of the notes, and whose numbers are withheld. Those get only the reasons."""
    is_withheld = np.zeros(len(batch.ids), dtype=bool)
    for note in notes:
        if note.withholds:
            is_withheld |= note.patients
    if is_withheld.any():
        notes = [
            note if note.withholds else replace(note, patients=note.patients & ~is_withheld)
            for note in notes
        ]
    labels = [Note(text, np.ones(len(batch.ids), dtype=bool)) for text in batch.labels]
    return *_join([*labels, *notes], len(batch.ids)), is_withheld


def _join(notes: Sequence[Note], n_patients: int) -> tuple[list[str], Ints]:
    """The distinct combinations of notes as texts, and each patient's place among them."""
    texts, places = [""], np.zeros(n_patients, dtype=np.int64)
    for note in notes:
        if note.patients.any():
            earlier, which = np.unique(places[note.patients], return_inverse=True)
            places[note.patients] = len(texts) + which
            texts += ["; ".join(filter(None, (texts[place], note.text))) for place in earlier]
    return texts, places


def _spread(texts: list[str], places: Ints) -> ExtensionArray:
    return pd.array(texts, dtype="str").take(places)
