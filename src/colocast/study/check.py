"""`colocast check`: an account of how a study's data was read, without fitting anything."""

import re
import textwrap
from collections.abc import Iterator

import numpy as np

from colocast.data.durations import DAYS_IN, Duration
from colocast.data.observed_risk import fit_incidence
from colocast.data.outcomes import Outcome, competing_events, name_causes
from colocast.data.problems import abridge, count
from colocast.data.questions import Task
from colocast.numerics.incidence import median_follow_up
from colocast.report.formats import align, join, number
from colocast.study.prepare import Prepared, prepare
from colocast.study.study_file import StudySource, read_study
from colocast.validation.plan import MIN_SCORED_EVENTS

_WIDTH = 100
_MOST_LEVELS_SHOWN = 12
_MAX_LEVEL_LENGTH, _MAX_NOTICE_COUNT = 60, 30
_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_NO_GAP = Duration.parse("0d")


def check(study: StudySource) -> str:
    """Return the observed risks, the models' inputs, how each column was read, and any warnings.

    Problems and unanswered questions raise one `InputError`.
    """
    ready = prepare(read_study(study))
    sections = [
        _patients(ready),
        _describe_outcomes(ready),
        _describe_model_inputs(ready),
        _events(ready),
        _predictors(ready),
    ]
    if ready.study.task.timed:
        sections.append(_landmarks(ready))
    if ready.notices:
        sections.append(_format_notices(ready.notices))
    warned = f", and {count(len(ready.notices), 'warning')}" if ready.notices else ""
    text = "\n\n".join([*sections, f"No problems{warned}. The study is ready to run."])
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def _format_notices(notices: tuple[str, ...]) -> str:
    shown = list(notices[:_MAX_NOTICE_COUNT])
    if omitted_count := len(notices) - len(shown):
        shown.append(f"... and {omitted_count:,} more, which the report lists.")
    lines = (textwrap.fill(f"- {notice}", _WIDTH, subsequent_indent="  ") for notice in shown)
    return "\n".join(["Warnings", *lines])


def _patients(ready: Prepared) -> str:
    first, *rules = ready.flows["development"]
    simulated = " (simulated data)" * ready.study.simulated
    lines = [f"{ready.file}: {count(first.remaining, 'patient')}{simulated}"]
    lines += [f"  {s.excluded:,} excluded, leaving {s.remaining:,}: {s.reason}" for s in rules]
    lines += [
        f"{name.capitalize()} cohort: {count(len(own), 'patient')}"
        for name, own in ready.design.unseen.items()
    ]
    return "\n".join(lines)


def _describe_outcomes(ready: Prepared) -> str:
    """Return each event's count and observed risk from time zero, with the median follow-up."""
    task, outcome = ready.study.task, ready.outcome
    labels = list(name_causes(ready.cohort.schema, task).values())
    counts = np.bincount(outcome.cause, minlength=len(labels) + 1)[1:]
    if not task.timed:
        risk = f"{counts[0] / len(outcome.cause):.1%}"
        return align([["Outcome", "Patients", "Risk"], [labels[0], f"{counts[0]:,}", risk]])
    rows = [["Outcome", "Patients", "Median follow-up", *(f"Risk at {h}" for h in task.horizons)]]
    rows += _summarize_outcome(outcome, labels, task)
    # An event that follows another, as death follows recurrence, also has a row for all its cases.
    names = competing_events(ready.cohort.schema, task)
    for name, event in ready.cohort.schema.events.items():
        is_complete = (
            name in names and ready.cohort.events[name].happened.sum() == counts[names.index(name)]
        )
        if event.time and not is_complete:
            event_task = task.model_copy(
                update={"event": name, "competing": (), "max_gap": task.max_gap or _NO_GAP}
            )
            label = f"{ready.cohort.schema.label(name)}, in all"
            rows += _summarize_outcome(Outcome.of(ready.cohort, event_task), [label], task)
    return f"Observed from time zero\n{align(rows)}"


def _summarize_outcome(outcome: Outcome, labels: list[str], task: Task) -> Iterator[list[str]]:
    median_days = median_follow_up(outcome.days, outcome.cause > 0)
    follow_up = "not reached" if np.isnan(median_days) else _format_days(median_days)
    risks = [fit_incidence(outcome, horizon.days).at(horizon.days)[0] for horizon in task.horizons]
    for index, label in enumerate(labels):
        shown = ["not known" if np.isnan(risk[index]) else f"{risk[index]:.1%}" for risk in risks]
        yield [label, f"{np.sum(outcome.cause == index + 1):,}", follow_up, *shown]


def _format_days(days: float) -> str:
    return (
        f"{days / DAYS_IN['years']:.1f} years" if days >= DAYS_IN["years"] else f"{days:.0f} days"
    )


def _describe_model_inputs(ready: Prepared) -> str:
    """Return each model's predictors and markers. Models with the same inputs share a line."""
    study = ready.study
    names_by_inputs: dict[str, list[str]] = {}
    for name, model in study.models.items():
        inputs = abridge(model.predictor_names(study.task)) or "no predictors"
        if markers := model.marker_names(study.schema):
            inputs += f"; markers {abridge(markers)}"
        names_by_inputs.setdefault(inputs, []).append(name)
    lines = (
        textwrap.fill(f"Inputs of {join(names)}: {inputs}", _WIDTH, subsequent_indent="  ")
        for inputs, names in names_by_inputs.items()
    )
    return "\n".join(lines)


def _predictors(ready: Prepared) -> str:
    return align([["Predictor", "Read as", "Missing", "Values"], *_predictor_rows(ready)])


def _predictor_rows(ready: Prepared) -> Iterator[list[str]]:
    cohort = ready.cohort
    for name, values in cohort.values.items():
        column, known = cohort.schema.columns[name], values[~np.isnan(values)]
        if column.levels:
            counts = np.bincount(known.astype(int), minlength=len(column.levels))
            shown = [
                f"{level[:_MAX_LEVEL_LENGTH]} {patient_count:,}"
                for level, patient_count in zip(column.levels, counts, strict=True)
            ]
            more = len(shown) - _MOST_LEVELS_SHOWN
            held = ", ".join(shown[:_MOST_LEVELS_SHOWN]) + (f" and {more} more" if more > 0 else "")
        else:
            lowest, median, highest = map(number, (known.min(), np.median(known), known.max()))
            held = f"{lowest} to {highest}, median {median}"
        if column.known_from:
            held += f"; known from {column.known_from}"
        absent = len(values) - len(known)
        yield [
            name,
            str(column.type),
            f"{absent:,} ({absent / len(values):.0%})" if absent else "0",
            held,
        ]
    for name, series in cohort.markers.items():
        first, last = np.percentile(series.days, [0, 100]) if len(series.days) else (0, 0)
        held = (
            f"{count(len(series.values), 'measurement')}, median {np.median(series.counts):g} each"
        )
        held += f", from day {number(first)} to {number(last)}"
        yield [name, "marker", f"{np.sum(series.counts == 0):,}", held]


def _events(ready: Prepared) -> str:
    rows = [["Event", "Patients", "Longest follow-up", "Read from"]]
    for name, follow_up in ready.cohort.events.items():
        event = ready.cohort.schema.events[name]
        status = "happened where filled in" if event.status is None else f"status '{event.status}'"
        status += f" = {' or '.join(event.value)}" if event.value else ""
        longest = f"{follow_up.days.max() / DAYS_IN['years']:.1f} years" if event.time else "yes/no"
        source = (
            f"time '{event.time}', " * bool(event.time) + status + ", terminal" * event.terminal
        )
        rows.append([name, f"{follow_up.happened.sum():,}", longest, source])
    return align(rows)


def _landmarks(ready: Prepared) -> str:
    task = ready.study.task
    rows = [["Landmark", "Event-free", *ready.outcome.causes, ""]]
    for landmark in task.landmarks:
        since = ready.outcome.since(landmark)
        within = since.cause[since.days <= task.window.days]
        events = np.bincount(within, minlength=len(since.causes) + 1)[1:]
        remark = "too few events to validate" if events[0] < MIN_SCORED_EVENTS else ""
        rows.append([landmark.text, f"{len(since.days):,}", *(f"{n:,}" for n in events), remark])
    return f"First events within {task.window.words} of each landmark\n{align(rows)}"
