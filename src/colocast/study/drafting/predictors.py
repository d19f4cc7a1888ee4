"""Deciding which columns a draft uses as predictors, leaves out, or asks about."""

import re

import numpy as np

from colocast.analysis.predictor_timing import classify_name, has_early_events
from colocast.analysis.screening import gives_outcome_away, has_immortal_time
from colocast.data.cohort import Cohort
from colocast.data.column_words import normalize_words
from colocast.data.spelling import YES_OR_NO, value_key
from colocast.study.drafting.levels import has_too_many_codes
from colocast.study.drafting.profiles import Profile, is_probable_identifier
from colocast.study.drafting.times import find_time_columns
from colocast.study.open_questions import OMIT, DraftQuestion

_RECORD_KEEPING = re.compile(
    r"^redcap |^(row ?names?|unnamed \d+|x|index|param|paramcd|paramn|avalu|studyid|srcseq)$|"
    r"^trt \d+ (pn|an?)$|"
    r"\b(uuid|guid|barcode|mrn|ssn|surname|(first|last|family|patient|full) name|initials|"
    r"(tele)?phone|e ?mail|address|post ?code|zip|form completion|consent|sample count)\b|"
    r"^name$|姓名|住院号"
)
_OUTCOME_DESCRIPTION = re.compile(r"^(evntdesc|cnsdtdsc|srcdom|srcvar)$")
_BIRTH = re.compile(r"\b(dob|(date|year|days) (of|to) birth|birth ?(date|year|days?))\b")
_PATIENT_HISTORY = re.compile(r"\b(family|history|prior|previous)\b")
_MAX_MISSING_PROPORTION = 0.5
_MAX_BINOMIAL_P = 1e-4
_KIND_DESCRIPTIONS = {"empty": "empty", "date": "dates", "text": "free text"}


def find_omission_reason(profile: Profile, cohort: Cohort) -> str:
    """Return why a column is not drafted as a predictor, or an empty text."""
    words = normalize_words(profile.name)
    is_form_status = profile.name.endswith("_complete") and not classify_name(profile.name)
    if _RECORD_KEEPING.search(words) or is_form_status:
        return "record keeping"
    if _BIRTH.search(words):
        return "the time of birth"
    if profile.kind in _KIND_DESCRIPTIONS:
        return profile.problem or _KIND_DESCRIPTIONS[profile.kind]
    if is_probable_identifier(profile):
        return "it looks like an identifier: whole numbers that differ for nearly every patient"
    if has_too_many_codes(profile):
        return "codes of many groups, such as centres"
    if np.ptp(profile.known_values) == 0:
        return "the same for everyone"
    if _is_named_as_outcome(profile) or classify_name(profile.name, profile.label) == "follow_up":
        return "recorded after time zero, judging by the name"
    if profile.missing > _MAX_MISSING_PROPORTION * len(profile.values):
        return "missing for most patients"
    return gives_outcome_away(cohort, profile.name)


def _is_named_as_outcome(profile: Profile) -> bool:
    words, terms = normalize_words(profile.name), profile.terms
    if _PATIENT_HISTORY.search(words):
        return False
    is_outcome = bool(terms.endpoint) or terms.has_any("follow_up", "censoring", "cnsr", "event")
    is_bare_status = terms.is_exact and terms.tags <= {"status", "neutral", "disease", "cause"}
    is_bare_time = terms.is_exact and terms.is_duration and bool(find_time_columns([profile]))
    return bool(
        is_outcome
        or (is_bare_status and terms.has_any("status", "cause"))
        or is_bare_time
        or _OUTCOME_DESCRIPTION.search(words)
    )


def ask_known_from(profile: Profile, cohort: Cohort, is_timed: bool) -> DraftQuestion | None:
    """Return a question if the column's name or the data leave it unclear when it is known."""
    name, timing = profile.name, classify_name(profile.name, profile.label)
    if has_immortal_time(cohort, name):
        reason = "One of its groups has none of the earliest events (immortal time)."
    elif not is_timed and _contains_every_event(profile, cohort):
        reason = "Every patient with the outcome has the same value, as if it recorded the outcome."
    elif profile.is_from_later_event:
        reason = "It was recorded at a later REDCap event."
    elif timing == "unclear":
        reason = "It could describe the disease at diagnosis, or a later relapse."
    elif timing == "course" or (
        timing == "treatment" and not (is_timed and _is_assigned_at_baseline(profile, cohort))
    ):
        reason = "Only survivors can have a later treatment or test, which biases its effect."
    else:
        return None
    later = ", a time such as 6m if it is known for everyone by then," if is_timed else ","
    return DraftQuestion(
        "known_from",
        ("columns", name, "known_from"),
        f"When is '{name}' known? {reason} Answer 0d if at time zero{later} or {OMIT} to leave "
        "it out.",
        (OMIT, "0d", "6m") if is_timed else (OMIT, "0d"),
    )


def _contains_every_event(profile: Profile, cohort: Cohort) -> bool:
    """Whether all events fall in one level of a binary column, beyond what chance explains."""
    values = cohort.values[profile.name]
    for follow_up in cohort.events.values() if len(profile.levels) == 2 else ():
        event_values = values[follow_up.happened & ~np.isnan(values)]
        if len(event_values) and np.ptp(event_values) == 0:
            return bool(np.mean(values == event_values[0]) ** len(event_values) < _MAX_BINOMIAL_P)
    return False


def _is_assigned_at_baseline(profile: Profile, cohort: Cohort) -> bool:
    """Whether a yes/no treatment is recorded even for patients with the earliest events."""
    if profile.kind != "yes/no":
        return False
    answers = [YES_OR_NO[value_key(level)] for level in profile.levels]
    return has_early_events(cohort, cohort.values[profile.name] == answers.index("yes"))
