"""Finding status columns, and what each of their codes means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from colocast.analysis.predictor_timing import compute_rank_correlation
from colocast.data.column_words import normalize_words
from colocast.data.spelling import YES_OR_NO, value_key
from colocast.data.values.status_direction import infer_status_direction
from colocast.data.values.status_terms import classify_status, split_coded_label
from colocast.numerics.arrays import Bools, Floats
from colocast.study.drafting.profiles import Profile
from colocast.study.drafting.terms import COMPOSITE_ENDPOINTS, Endpoint

Meaning = Literal[
    "censored",
    "censored_or_other_death",
    "death",
    "cancer_death",
    "other_death",
    "recurrence",
    "progression",
    "transplant",
    "event",
]
DEATH_MEANINGS: tuple[Meaning, ...] = ("death", "cancer_death", "other_death")

_DEAD = (
    r"\b(dead|deaths?|died|deceased|expired|exitus|decedut[oa]|decesso|mort[oae]?|deces|decedee?|"
    r"verstorben|gestorben|tot|fallecid[oa]|muert[oa]|obito|overleden|dod|doc|dwd)\b|死亡|사망"
)
_ALIVE = (
    r"\b(alive|living|survived|surviving|survivor|survival|viv[oa]|vivente|vivante?|lebt|lebend|"
    r"levend|in leven|ned|awd)\b|存活|生存|생존"
)
_RELAPSE = r"\b(recur|relaps|recidiv|rezidiv|rechute|metasta)|复发|再発|재발"
_NEGATION = r"\b(no|not|non|none|without|never|kein|nessuna|sans|sin)\b|free\b|[无未無]|なし"
_CENSORED = r"\b(censor\w*|lost|ltfu|emigrated|withdr[ae]wn?|remission|none)\b|失访|删失"
_OTHER_CAUSE = r"\b(other|non ?cancer|unrelated|doc|not attributable|without|free)\b"
_CANCER_CAUSE = r"\b(cancer|disease|tumou?r|crc|dod)\b"
_CODE_THEN_TEXT = re.compile(r"(?<!\w)(\d)\s*[=:]\s*([^\d,;/)\]]+)")
_TEXT_THEN_CODE = re.compile(r"([^\W\d][^\d,;/(\[=:]*?)\s*=\s*(\d)(?!\d)")
_RELATIVE = re.compile(r"\b(family|father|mother|parents?|spouse|donor)\b")
_PRESENCE = {"present": "yes", "absent": "no", "有": "yes", "无": "no"}
_MAX_CODES = 8
# Rank-test z scores: the data must support a neutral name, and must not contradict a convention.
_SUPPORTING_Z, _CONTRADICTING_Z = 2.0, -2.0


@dataclass(frozen=True, eq=False)
class Status:
    """A candidate status column. `meanings` has the codes that a word, label or legend explains."""

    profile: Profile
    endpoint: Endpoint | None
    is_exact: bool
    meanings: dict[str, Meaning]

    @property
    def name(self) -> str:
        return self.profile.name

    @property
    def is_explained(self) -> bool:
        return len(self.meanings) == len(self.profile.levels)

    def get_codes(self, *meanings: Meaning) -> tuple[str, ...]:
        return tuple(code for code, meaning in self.meanings.items() if meaning in meanings)


def find_statuses(profiles: Sequence[Profile]) -> list[Status]:
    """Return the columns whose name or levels suggest that they say who had an event."""
    statuses = []
    for profile in profiles:
        terms, level_count = profile.terms, len(profile.levels)
        is_time = profile.kind == "number" and level_count > 2
        is_time = is_time and (terms.is_duration or bool((profile.known_values % 1).any()))
        if not 0 < level_count <= _MAX_CODES or is_time:
            continue
        meanings = _explain_codes(profile)
        kinds = set(meanings.values())
        is_vital = "censored" in kinds and not kinds.isdisjoint(DEATH_MEANINGS)
        is_named = bool(terms.endpoint) or terms.has_any("status", "event", "censoring", "cnsr")
        is_cause_list = terms.has_any("cause") and terms.endpoint == "death" and not is_vital
        if not (is_named or is_vital) or (level_count == 1 and not profile.missing):
            continue
        endpoint = terms.endpoint
        has_relapse = not kinds.isdisjoint(("recurrence", "progression"))
        if endpoint is None and is_vital and not has_relapse:
            endpoint = "death"
        if endpoint is None and has_relapse and kinds.isdisjoint(DEATH_MEANINGS):
            endpoint = "recurrence" if "recurrence" in kinds else "progression"
        is_exact = terms.is_exact and not is_cause_list
        # `relapse_free` may or may not count a death, where `relapse_free_survival` does.
        is_exact &= not terms.has_any("free") or terms.has_any("status", "event", "survival")
        is_relative = bool(_RELATIVE.search(normalize_words(profile.name)))
        is_exact |= (
            is_vital and terms.endpoint in (None, "death") and not (terms.has_window or is_relative)
        )
        statuses.append(Status(profile, endpoint, is_exact, meanings))
    return statuses


def _explain_codes(profile: Profile) -> dict[str, Meaning]:
    legend: dict[str, str] = {}
    for text in (profile.name, profile.label):
        legend |= dict(_CODE_THEN_TEXT.findall(text)) or {
            code: words for words, code in _TEXT_THEN_CODE.findall(text)
        }
    endpoint = profile.terms.endpoint
    meanings: dict[str, Meaning] = {}
    for code in profile.levels:
        text = legend.get(value_key(code), code)
        if meaning := _parse_level(text, endpoint) or _parse_answer(text, profile):
            meanings[code] = meaning
    return meanings


def _parse_level(text: str, endpoint: Endpoint | None) -> Meaning | None:
    """Return what a level such as `1:DECEASED` or `Alive with disease` means for `endpoint`."""
    words = normalize_words(text)
    is_dead, is_alive, is_relapse, is_negated = (
        bool(re.search(pattern, words)) for pattern in (_DEAD, _ALIVE, _RELAPSE, _NEGATION)
    )
    is_about_relapse = endpoint in ("recurrence", "progression", *COMPOSITE_ENDPOINTS)
    if is_dead and is_alive:
        return "censored_or_other_death"
    if re.search(r"\b(not?|non) (dead|death|died|deceased|alive|censored)\b", words):
        return "censored" if is_dead else "death" if is_alive else "event"
    if is_dead:
        if re.search(_OTHER_CAUSE, words):
            return "other_death"
        return "cancer_death" if re.search(_CANCER_CAUSE, words) and not is_negated else "death"
    if is_alive and not is_about_relapse:
        return "censored"
    if is_relapse or "progress" in words:
        return "censored" if is_negated else "recurrence" if is_relapse else "progression"
    if is_alive:
        return None if re.search(r"\b(with|awd)\b", words) and not is_negated else "censored"
    if re.search(rf"{_CENSORED}|\bno (event|evidence)|(disease|event|tumou?r) ?free", words):
        return "censored"
    if "transplant" in words:
        return "transplant"
    if re.fullmatch(r"(\d )?(failure|failed)", words):
        return "event"
    shared_meaning = classify_status(text)
    return "censored" if shared_meaning == "no_event" else shared_meaning


def _parse_answer(text: str, profile: Profile) -> Meaning | None:
    """Return what the word yes or no means under a name that states a fact, such as `alive`."""
    key, terms = value_key(text), profile.terms
    key = split_coded_label(key)[1]
    answer = YES_OR_NO.get(key) or _PRESENCE.get(key)
    if key.isdigit() or answer is None:
        return None
    yes_is_event = terms.has_any("death", "event", "recurrence", "progression")
    yes_is_censored = terms.has_any("alive", "censoring", "cnsr")
    if yes_is_event == yes_is_censored or terms.has_any("free", "negation"):
        return None
    return "event" if (answer == "yes") != yes_is_censored else "censored"


def resolve_codes(
    status: Status, time: Profile | None, age: Profile | None
) -> dict[str, Meaning] | None:
    """Return the meaning of every code, or None if the evidence does not settle it.

    `time` is the status's follow-up time, and `age` the patients' age, if the table has them.
    """
    profile, codes = status.profile, status.profile.levels
    if len(codes) == 1:
        return None
    if status.is_explained:
        kinds = set(status.meanings.values())
        return None if kinds <= {"censored"} else status.meanings
    if profile.terms.has_any("cnsr") and "0" in codes and all(map(str.isdigit, codes)):
        event_code: str | None = "0"
        if _compute_support(profile.select_rows(["0"]), profile, time, age) < _CONTRADICTING_Z:
            return None
    elif len(codes) == 2 and not status.meanings:
        event_code = _find_code_with_time(profile, time) or _apply_convention(status, time, age)
    else:
        return None
    if event_code is None:
        return None
    return {code: "event" if code == event_code else "censored" for code in codes}


def _find_code_with_time(profile: Profile, time: Profile | None) -> str | None:
    """Return the code whose patients are exactly those with a time of the event filled in."""
    if time is None or not time.terms.has_any("death", "recurrence", "progression"):
        return None
    is_known = ~np.isnan(profile.values)
    for code in profile.levels:
        if np.mean((profile.select_rows([code]) == time.is_filled)[is_known]) >= 0.98:
            return code if time.missing > 0.05 * len(is_known) else None
    return None


def _apply_convention(status: Status, time: Profile | None, age: Profile | None) -> str | None:
    """Return the event's code in a 0/1 column, from its name and the data."""
    profile, terms = status.profile, status.profile.terms
    # `cens` and `censor` are coded in both directions in published data sets.
    if set(profile.levels) != {"0", "1"} or terms.has_any("censoring", "negation"):
        return None
    names_event = terms.has_any("death", "event", "recurrence", "progression")
    if terms.has_any("alive") and names_event:
        return None
    code = "0" if terms.has_any("alive") else "1"
    times = time.values if time is not None and time.kind == "number" else None
    if (
        code == "1"
        and not infer_status_direction(profile.table, profile.name, times=times).is_settled
    ):
        return None
    support = _compute_support(profile.select_rows([code]), profile, time, age)
    if names_event and not terms.has_any("free", "status"):
        is_specific = terms.has_any("death", "recurrence", "progression")
        return code if is_specific or support > 2 * _CONTRADICTING_Z else None
    if names_event or terms.has_any("alive"):
        return code if support > _CONTRADICTING_Z else None
    if terms.has_any("os", "dss", *COMPOSITE_ENDPOINTS) and not terms.has_window:
        return code if support > 0 else None
    return code if support > _SUPPORTING_Z and time is not None else None


def rank_codes(status: Status, time: Profile | None, age: Profile | None) -> tuple[str, ...]:
    """Return the codes, the one that the data most suggests is the event first."""
    profile = status.profile
    return tuple(
        sorted(
            profile.levels,
            key=lambda code: -_compute_support(profile.select_rows([code]), profile, time, age),
        )
    )


def compute_time_z(profile: Profile, time: Profile) -> float:
    """Return the rank-sum z score of `time` between the two levels of `profile`."""
    is_first = profile.select_rows(profile.levels[:1])
    return _compute_rank_z(time.values[profile.is_filled], is_first[profile.is_filled])


def _compute_support(
    has_event: Bools, profile: Profile, time: Profile | None, age: Profile | None
) -> float:
    """Return a z score for `has_event`: events end follow-up early, and the old die more often.

    Either score overrides the other if it clearly points in the wrong direction.
    """
    is_known = ~np.isnan(profile.values)
    time_z = age_z = 0.0
    if time is not None and time.kind == "number":
        time_z = -_compute_rank_z(time.values[is_known], has_event[is_known])
    if age is not None and profile.terms.endpoint in (None, "death"):
        age_z = _compute_rank_z(age.values[is_known], has_event[is_known])
    if min(time_z, age_z) < _CONTRADICTING_Z:
        return min(time_z, age_z)
    return max(time_z, (time_z + age_z) / 2**0.5) if time_z else age_z


def _compute_rank_z(values: Floats, is_member: Bools) -> float:
    """Return the Wilcoxon rank-sum z score of the members' values against the others'."""
    is_known = ~np.isnan(values)
    correlation = compute_rank_correlation(values[is_known], is_member[is_known].astype(float))
    return correlation * float(np.sqrt(is_known.sum()))
