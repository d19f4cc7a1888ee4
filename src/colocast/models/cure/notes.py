"""The notes on a cure model's predictions, and the cautions on the model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from colocast.core.results import Note
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.problems import count
from colocast.data.schema import Schema
from colocast.models.cure.effects import FEW_EVENTS_NOTE
from colocast.models.cure.states import (
    HAZARDS,
    NEEDS_LATER_DEATHS,
    NEEDS_OTHER_DEATHS,
    YEAR,
    History,
)
from colocast.models.notes import describe_rare_values, input_labels, input_notes
from colocast.numerics.arrays import Bools
from colocast.numerics.cure import Steps
from colocast.numerics.cure.spec import NOT_CURED, RECURRENCE
from colocast.numerics.privacy import MIN_GROUP_SIZE

if TYPE_CHECKING:
    from colocast.models.cure.fitted import FittedCure

_NO_OTHER_DEATHS = (
    "no training patient died without a recurrence, so that risk rests on half a death"
)
_ZERO_OTHER_DEATHS = "no training patient died without a recurrence, so that risk is taken as 0"


def format_patient_count(patient_count: int) -> str:
    if patient_count < MIN_GROUP_SIZE:
        return f"under {MIN_GROUP_SIZE} patients"
    return count(patient_count, "patient")


def list_risk_notes(fitted: FittedCure, cohort: Cohort, landmark: Duration) -> list[Note]:
    notes = _list_fit_notes(fitted, cohort, landmark)
    if fitted.task.event != fitted.recurrence:
        notes += _list_history_notes(fitted, cohort, landmark, "is not allowed for")
        # Steps, in files before format 4, stay level beyond follow-up; other hazards continue.
        is_level = isinstance(fitted.parameters.baselines[0], Steps)
        note = _build_late_note(
            fitted, cohort, landmark, "is not known" if is_level else "is an extrapolation"
        )
        notes.append(replace(note, withholds=is_level))
        free = ~History.of(cohort, fitted.recurrence, landmark).recurred
        notes += _list_other_death_notes(fitted, free, [None])
    else:
        everyone = np.ones(len(cohort), dtype=bool)
        notes += _list_other_death_notes(fitted, everyone, fitted.causes[1:])
    return notes


def _list_other_death_notes(
    fitted: FittedCure, patients: Bools, events: Sequence[str | None]
) -> list[Note]:
    is_zero = not fitted.parameters.has_deaths_without_recurrence
    if not (is_zero or fitted.get_regularization().has_pseudo_death):
        return []
    text = _ZERO_OTHER_DEATHS if is_zero else _NO_OTHER_DEATHS
    return [Note(text, patients, event) for event in events]


def _list_fit_notes(fitted: FittedCure, cohort: Cohort, landmark: Duration) -> list[Note]:
    known, everyone = cohort.as_of(0), np.ones(len(cohort), dtype=bool)
    notes = input_notes(fitted.terms.inputs, known, landmark)
    labels = input_labels(fitted.terms.inputs, cohort.schema)
    values = fitted.terms.inputs.transform(known)
    matrix = fitted.terms.design.transform(values)
    is_seen = ~fitted.terms.inputs.having_any(fitted.absent_levels, values)
    is_unseen = fitted.terms.find_unseen_combinations(values, fitted.aliased, fitted.sparse)
    text = "the training data cannot separate this patient's levels, so the interval is wider"
    notes.append(Note(text, is_unseen & is_seen))
    for block in fitted.terms.design.blocks:
        term_indices = fitted.terms.design.terms[block.name]
        flags = fitted.separated[:, term_indices]
        patients = np.asarray(matrix[:, term_indices][:, flags.any(axis=0)].any(axis=1))
        # When every level's ratio runs upwards, it is the reference that has no events.
        # And where cure or recurrence rests on the prior, so does every level's share.
        upwards = (flags & (fitted.parameters.coef[:, term_indices] > 0)).all(axis=1).any()
        if upwards or flags[[NOT_CURED, RECURRENCE]].any():
            patients = everyone
        text = f"too few events to estimate every effect of this patient's {labels[block.name]}"
        notes.append(Note(text, patients))
    if landmark.days / YEAR > fitted.follow_up.last_recurrence:
        text = (
            f"under {MIN_GROUP_SIZE} training patients recurred this late, so this is an "
            "extrapolation"
        )
        notes.append(Note(text, everyone))
    is_undetermined = fitted.find_undetermined_patients(cohort, landmark)
    text = "no prediction, because the training data do not determine this risk at this landmark"
    return [*notes, Note(text, is_undetermined, withholds=True)]


def list_state_notes(fitted: FittedCure, cohort: Cohort, landmark: Duration) -> list[Note]:
    everyone = np.ones(len(cohort), dtype=bool)
    notes = _list_fit_notes(fitted, cohort, landmark)
    notes += _list_history_notes(fitted, cohort, landmark, "is allowed for")
    free = ~History.of(cohort, fitted.recurrence, landmark).recurred
    notes += _list_cure_notes(fitted, cohort, free)
    if not fitted.parameters.has_deaths_after_recurrence:
        text = "no training patient died after a recurrence, so this is not known"
        notes += [Note(text, everyone, name) for name in NEEDS_LATER_DEATHS]
    else:
        verdict = "is not known" if fitted.spec.baseline == "cox" else "is an extrapolation"
        late = _build_late_note(fitted, cohort, landmark, verdict)
        notes += [replace(late, event=name) for name in NEEDS_LATER_DEATHS]
    names = (*NEEDS_OTHER_DEATHS, "event_free", "overall_survival")
    return notes + _list_other_death_notes(fitted, free, names)


def _list_cure_notes(fitted: FittedCure, cohort: Cohort, free: Bools) -> list[Note]:
    reason = fitted.cure_withholding_reason
    is_unknown = fitted.find_slow_recurrers(fitted.terms.matrix(cohort)) | bool(reason)
    text = f"{reason or 'such a patient may recur after follow-up ended'}, so this is not known"
    return [Note(text, free & is_unknown, "cured"), Note(text, is_unknown, HAZARDS[0])]


def _build_late_note(fitted: FittedCure, cohort: Cohort, landmark: Duration, verdict: str) -> Note:
    history = History.of(cohort, fitted.recurrence, landmark)
    text = (
        f"too few training patients were followed beyond {fitted.after_recurrence.years:g}y "
        f"after a {cohort.schema.label(fitted.recurrence)}, so this {verdict}"
    )
    return Note(text, history.recurred, beyond=fitted.get_days_followed(history))


def _list_history_notes(
    fitted: FittedCure, cohort: Cohort, landmark: Duration, unseen: str
) -> Iterator[Note]:
    history = History.of(cohort, fitted.recurrence, landmark)
    label = cohort.schema.label(fitted.recurrence)
    if fitted.recurrence not in cohort.events and landmark.days:
        text = f"{label} is not in the table, so none is assumed by the landmark"
        yield Note(text, np.ones(len(cohort), dtype=bool))
    yield Note(f"given the patient's {label} by the landmark", history.recurred)
    text = f"last checked before the landmark, and a {label} since then {unseen}"
    yield Note(text, ~history.recurred & (history.check < history.landmark))


def list_cautions(fitted: FittedCure, schema: Schema) -> Iterator[str]:
    yield from describe_rare_values(fitted.terms.inputs, schema)
    for part, reason in fitted.find_unknown_parts(fitted.tells_cure).items():
        if reason == FEW_EVENTS_NOTE:
            yield (
                f"uses no predictor for {part.replace('_', ' ')}, which rests on under "
                f"{MIN_GROUP_SIZE} events."
            )
    follow_up = fitted.follow_up
    if not follow_up.is_sufficient:
        yield (
            "rests on follow-up that is too short to speak of cure, or on too few recurrences "
            "to show that they stop. It gives risks, but no chance of cure."
        )
    if not fitted.tells_cure:
        yield (
            "cannot tell cure from slow recurrence in these data, so it gives risks, but no "
            "chance of cure and no ratios for cure or recurrence."
        )
    elif fitted.slow_patients and not fitted.cure_withholding_reason:
        yield (
            "gives no chance of cure to a patient who, if not cured, has over a 10% "
            "probability of staying free of recurrence beyond follow-up."
        )
    if follow_up.late_recurrences:
        yield (
            "takes patients as cured after a set time without recurrence, but "
            f"{format_patient_count(follow_up.late_recurrences)} recurred later, so it gives "
            "no chance of cure."
        )
    if not fitted.parameters.has_deaths_after_recurrence:
        yield "saw no death after a recurrence, so it gives no survival after one, or overall."
    if fitted.get_regularization().has_pseudo_death:
        yield "saw no death without a recurrence, so that hazard is that of half a death."
    elif not fitted.parameters.has_deaths_without_recurrence:
        yield "saw no death without a recurrence, so it takes that risk as 0. Fit it again."
    labels = input_labels(fitted.terms.inputs, schema)
    for part, names in fitted.unidentified().items():
        yield (
            f"cannot identify how {part.replace('_', ' ')} depends on "
            f"{', '.join(labels[name] for name in names)}: a group has no such events. Those "
            "ratios are left out, and that group's risks are uncertain."
        )
    if fitted.spread and not fitted.has_intervals:
        yield (
            f"could not be identified in {fitted.spread.failed:,} of "
            f"{count(fitted.resamples, 'bootstrap resample')}, so its intervals run from 0 to 1."
        )
