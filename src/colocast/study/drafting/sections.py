"""Writing each table of a drafted study file, with a comment on every guess."""

from collections.abc import Iterator, Sequence

import numpy as np

from colocast.data.cohort import Cohort, FollowUp
from colocast.data.outcomes import Outcome, gaps_before_events
from colocast.data.problems import list_values
from colocast.data.questions import Task
from colocast.data.selection import Rule
from colocast.data.table import Table
from colocast.data.values.missing_codes import suspect_codes
from colocast.features.inputs import rounded_range
from colocast.numerics.arrays import Floats
from colocast.numerics.rounding import is_distinctive
from colocast.report.formats import number
from colocast.study.drafting.events import EventDraft
from colocast.study.drafting.horizons import choose_times
from colocast.study.drafting.levels import find_unknown_stage_codes, is_coded_category, order_levels
from colocast.study.drafting.markers import MarkersDraft
from colocast.study.drafting.predictors import ask_known_from
from colocast.study.drafting.profiles import Profile
from colocast.study.drafting.roles import Roles
from colocast.study.drafting.toml_text import comment, entry, heading, quoted
from colocast.study.open_questions import DraftQuestion

MODELS: dict[str, dict[str, object]] = {
    "average": {"kind": "average", "of": ["shrunken_cox", "forest"]},
    "shrunken_cox": {"kind": "landmark_cox", "penalty": "auto"},
    "forest": {"kind": "landmark_forest"},
    "cox": {"kind": "landmark_cox"},
}
_YES_OR_NO_MODELS: dict[str, dict[str, object]] = {"logistic": {"kind": "logistic"}}
_REMARKS = {
    "logistic": "for curves, add such as splines = { age = 4 }",
    "average": "recommended for predicting",
    "shrunken_cox": "guards against too few events",
    "forest": "finds curves and interactions",
    "cox": "for hazard ratios",
}

type Line = str | DraftQuestion


def format_question(question: DraftQuestion) -> str:
    key = question.key[-1]
    example = f", as in: {key} = {quoted(question.options[0])}" if question.options else "."
    instruction = comment(f"TO DO: replace the question below with its answer{example}")
    return f"{instruction}\n{entry(key, question.placeholder)}"


def _write_entry(key: str, value: object, remark: str) -> Line:
    return value if isinstance(value, DraftQuestion) else entry(key, value, remark)


def _write_format(table: Table) -> Iterator[str]:
    for key, value in table.format.model_dump(exclude_none=True).items():
        yield entry(key, value, "GUESS: the largest sheet" if key == "sheet" else "")
    if encoding := table.guessed_encoding:
        yield entry("encoding", encoding, "GUESS: the file does not state it")


def describe_guessed_encoding(table: Table, profiles: Sequence[Profile] = ()) -> str:
    """Return a warning that quotes the decoded levels of `profiles`, and the headers."""
    texts = [*(level for profile in profiles for level in profile.levels), *table.headers]
    decoded = [text for text in dict.fromkeys(texts) if not text.isascii()]
    examples = f", such as {list_values(decoded, most=8)}," if decoded else ""
    return (
        f"{table.name} is not UTF-8, so the `encoding` key holds a guess, "
        f"{table.guessed_encoding}. If names or levels{examples} are misspelt in this draft, "
        "draft it again with --encoding, such as gbk or cp1251."
    )


def write_data(path: str, table: Table, roles: Roles, cohort: Cohort, task: Task) -> Iterator[Line]:
    yield heading("data")
    yield entry("patients", path)
    yield from _write_format(table)
    remarks = {
        "id": "identifies the patient",
        "time_unit": "days, months or years",
        "origin": "time zero",
        "time_zero": "as the report names it",
        "last_seen": "the end of follow-up",
    }
    for key, remark in remarks.items():
        if value := getattr(roles, key):
            yield _write_entry(key, value, f"GUESS: {remark}")
    if cohort.events and gaps_before_events(cohort, task).any():
        yield DraftQuestion(
            "max_gap",
            ("data", "max_gap"),
            f"Some patients died after their last check for {task.event}. How far apart are "
            "routine checks? A later death is censored at the last check.",
            ("6m", "3m", "12m"),
        )


def write_rule(kind: str, rule: Rule) -> Iterator[str]:
    yield f"\n[[{kind}]]"
    for key, value in rule.model_dump(exclude_defaults=True).items():
        yield entry(key, value, "GUESS: these few have no outcome" * (key == "missing"))


def write_event(event: EventDraft, counted: dict[str, FollowUp]) -> Iterator[Line]:
    is_counted = counted and not event.asks_for_codes
    event_count = f"; {counted[event.name].happened.sum():,} had it" if is_counted else ""
    yield heading("events", event.name)
    if event.label:
        yield entry("label", event.label)
    if isinstance(event.time, DraftQuestion):
        yield comment(
            "If the table has no follow-up time, delete `time`, `time_unit`, `landmarks` and "
            '`horizons`, and replace the models with one of kind = "logistic".'
        )
    if event.time:
        how = "" if event.status else ": it happened where this is filled in"
        yield _write_entry("time", event.time, f"GUESS{how}{event_count}")
    if event.status:
        remark = "GUESS" if event.time else f"GUESS: yes or no{event_count}"
        yield _write_entry("status", event.status, remark)
    if codes := event.value:
        value = codes[0] if isinstance(codes, tuple) and len(codes) == 1 else codes
        yield _write_entry("value", value, "GUESS: the code for this event")
    if event.censored:
        yield _write_entry("censored", event.censored, "GUESS: the codes for no event")
    if event.terminal:
        yield entry("terminal", True, "GUESS: nothing can follow it")


def write_time_columns(roles: Roles) -> Iterator[str]:
    for name, column in roles.time_columns.items():
        yield heading("columns", name)
        for key, value in column.model_dump(exclude_defaults=True).items():
            yield entry(key, value, "GUESS")


def write_column(profile: Profile, cohort: Cohort, task: Task) -> Iterator[Line]:
    missing = f"; {profile.missing:,} missing" if profile.missing else ""
    yield heading("columns", profile.name)
    if profile.display_label:
        yield entry("label", profile.display_label)
    if profile.kind != "number" or is_coded_category(profile):
        yield entry("levels", order_levels(profile), f"GUESS: the first is the reference{missing}")
        if unknown_codes := find_unknown_stage_codes(profile):
            yield entry("missing", unknown_codes, "GUESS: the usual code for unknown")
    else:
        codes = suspect_codes(profile.table, profile.name, profile.values)
        span = _describe_span(profile.known_values[~np.isin(profile.known_values, codes)])
        hint = '; if these are codes, write "category"' if 0 < len(profile.levels) <= 6 else ""
        yield entry("type", "number", f"GUESS: {span}{missing}{hint}")
        if profile.unit:
            yield entry("unit", profile.unit)
        if codes:
            yield entry("missing", codes, "GUESS: far from all other values")
    if question := ask_known_from(profile, cohort, task.timed):
        yield question


def _describe_span(values: Floats) -> str:
    """Return the extremes of `values`, rounded outwards if one would identify a patient."""
    extremes = np.array([values.min(), values.max()])
    if not is_distinctive(extremes, np.sort(values)).any():
        return " to ".join(map(number, extremes))
    return "within " + " to ".join(f"{bound:,.15g}" for bound in rounded_range(values))


def write_markers(path: str | None, visits: Table, markers: MarkersDraft) -> Iterator[Line]:
    if markers.unit:
        yield heading("columns", str(markers.time))
        yield _write_entry("unit", markers.unit, "GUESS: of the times of the visits")
    yield heading("markers")
    if path:
        yield entry("file", path)
        if visits.guessed_encoding:
            yield comment(describe_guessed_encoding(visits))
        yield from _write_format(visits)
    yield _write_entry("time", markers.time, "GUESS: when each was measured")
    yield heading("markers", "columns")
    for name, is_logged in markers.is_logged.items():
        yield entry(
            name, {"log": is_logged}, "GUESS: " + ("skewed" if is_logged else "as measured")
        )
    yield from (comment(f"Left out '{name}': {reason}") for name, reason in markers.omitted.items())


def write_predict(
    predictors: Sequence[Profile], omitted: dict[str, str], cohort: Cohort, task: Task, roles: Roles
) -> Iterator[str]:
    yield heading("predict")
    yield entry("event", task.event, "GUESS")
    yield comment("GUESS: keep only what is known at time zero, or give it a `known_from`.")
    yield entry("predictors", [profile.name for profile in predictors])
    for reason in dict.fromkeys(omitted.values()):
        names = [name for name in omitted if omitted[name] == reason]
        yield comment(f"Left out {', '.join(map(repr, names))}: {reason}")
    if not task.timed:
        return
    landmarks, horizons = ["0y"], ["1y", "3y"]
    if cohort.events and not isinstance(roles.time_unit, DraftQuestion):
        landmarks, horizons = choose_times(Outcome.of(cohort, task))
    yield entry("landmarks", landmarks, "GUESS: when predictions are made")
    yield entry("horizons", horizons, "GUESS: how far ahead they look")


def write_models(task: Task) -> Iterator[str]:
    for name, keys in (MODELS if task.timed else _YES_OR_NO_MODELS).items():
        yield heading("models", name)
        yield from (
            entry(key, value, _REMARKS[name] * (key == "kind")) for key, value in keys.items()
        )
