"""The meaning of the terms in a status column: `Alive`, `Dead`, `0:LIVING`, `1:Recurred`."""

import re
from typing import Literal

from colocast.data.spelling import UNKNOWN_MARKERS, YES_OR_NO, value_key

StatusMeaning = Literal["no_event", "death", "event"]

_ALIVE = (
    r"alive|living|survived|viv[oa]|vivante?|vivente|lebt|lebend|am leben|levend|żyje"
    r"|жива?|存活|生存|健在|생존"
)
_CENSORED = r"censor(?:ed|ing)?|zensiert|censurad[oa]|censurée?|censurat[oa]|删失|打ち切り|중도절단"
_DEAD = (
    r"dead|deaths?|died|deceased|expired|mort[oae]?|muert[oa]|fallecid[oa]|decedut[oa]|décédée?"
    r"|décès|decede|tot|verstorben|gestorben|overleden|óbito|obito|exitus|zmarła?|умер(?:ла)?"
    r"|死亡|已故|사망"
)
_DISEASE = r"(?:disease|recurrence|relapse|progression|event|tumou?r)"
_NO_EVENT = re.compile(
    rf"{_ALIVE}|{_CENSORED}|none|ned|ltfu|lost(?: to follow ?up)?|失访|not dead"
    rf"|(?:alive )?(?:{_DISEASE} ?free|(?:no|without) {_DISEASE})|no evidence of disease"
    r"|not recurred|无复发|未复发|再発なし"
)
_DEATH = re.compile(_DEAD)
_EVENT = re.compile(
    r"event|recurr(?:ed|ence)(?: progressed)?|relapsed?|progress(?:ed|ion)|复发|再発|재발"
)
NEGATION = re.compile(
    rf"(?i)\b(?:no|not|non|none|without|(?:{_DISEASE})?free|censor\w*|ned|{_ALIVE}|{_CENSORED})\b"
)
_MENTIONS_DEATH = re.compile(rf"(?<!no )(?<!not )\b(?:{_DEAD})\b|死亡|사망")
_MENTIONS_EVENT = re.compile(r"\b(?:recur|relaps|progress|metasta|transplant)")
_UNKNOWN_CODE = re.compile(r"-?9+|-1|9+[78]|88+|#.+|.*\bunknown\b.*")
_CODED_LABEL = re.compile(r"\(?(\d{1,2}) ?[-:=.,)] ?([^\W\d].*)")


def split_coded_label(key: str) -> tuple[str, str]:
    """Return the code and the label of a key such as `0:living`; otherwise `key` twice."""
    match = _CODED_LABEL.fullmatch(key)
    return (value_key(match[1]), match[2]) if match else (key, key)


def classify_status(text: str) -> StatusMeaning | None:
    """Return what a status cell or value label states. Bare codes and yes/no words give None."""
    words = _normalize_tokens(split_coded_label(value_key(text))[1])
    if _NO_EVENT.fullmatch(words):
        return "no_event"
    if _DEATH.fullmatch(words):
        return "death"
    return "event" if _EVENT.fullmatch(words) else None


def is_evident_censoring(key: str) -> bool:
    """Return whether a cell's `value_key` means "no event" without any declaration."""
    label = split_coded_label(key)[1]
    return YES_OR_NO.get(label) == "no" or classify_status(key) == "no_event"


def suggests_unknown(key: str) -> bool:
    """Return whether a `value_key` looks like an unknown status: `9`, `9:unknown` or an error."""
    label = split_coded_label(key)[1]
    return label in UNKNOWN_MARKERS or bool(_UNKNOWN_CODE.fullmatch(label))


def mentions_death(text: str) -> bool:
    """Return whether `text` contains a term for death that is not negated."""
    return bool(_MENTIONS_DEATH.search(_normalize_tokens(text)))


def mentions_event(text: str) -> bool:
    """Return whether `text` contains a term for death, recurrence or another clinical event."""
    words = _normalize_tokens(text)
    return mentions_death(text) or bool(
        _MENTIONS_EVENT.search(words) and not NEGATION.search(words)
    )


def _normalize_tokens(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text.casefold()).strip()
