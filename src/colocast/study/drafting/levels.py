"""Drafting a category's levels: which numbers are codes, and the order of the levels."""

import re

import numpy as np

from colocast.data.column_words import normalize_words
from colocast.data.spelling import natural_order, value_key
from colocast.study.drafting.profiles import Profile

_STAGE_NAME = re.compile(
    r"^(y?[pc]? ?[tnm]|(path\w*|clin\w*|ajcc \w+) [tnm])( (stage|category|cat|class\w*))?$|"
    r"\b([ycp]{0,2}[tnm]?stage|stadio|stadium|stade|estadio|dukes|tnm|uicc|ajcc|grad(e|o|ing)|"
    r"differ\w*|asa|ecog)\b|分期|分化"
)
_NOMINAL_NAME = re.compile(
    r"\b(sex|gender|site|subsite|side|location|region|hospital|inst(itution)?|cent(er|re)|surgeon|trial|race|"
    r"ethnicity|histology|type|arm|group|approach|treatment|marital)$"
)
_MAX_STAGE_COUNT = 8
_UNKNOWN_STAGE_CODES = ("9", "88", "98", "99", "999")
_ROMAN_NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
_STAGE_WORD = r"(?:stage|stadio|stadium|stade|estadio|grade|grado|dukes|asa|ajcc|uicc)"
_STAGE = re.compile(
    rf"(?:{_STAGE_WORD} ?|y?[pc]? ?[tnm] ?|g ?)?(is|x|\d|iv|v|i{{1,3}})( ?[a-d]( \d)?)?"
    r"( (\d|iv|i{1,3}))?( 期)?"
)
_LETTER_STAGE = re.compile(rf"(?:{_STAGE_WORD} )?[a-d]( \d)?")
# Each scale lists patterns for its levels, from the lowest.
_SCALES = (
    (
        r"well|bene|gut|高分化",
        r"mod|mass|中分化",
        r"poor|scars|schlecht|低分化",
        r"undiff|anapl|未分化",
    ),
    (r"^no(ne)?$|absent", r"mild|low|minor", r"moderate|intermediate|medium", r"severe|high|major"),
    (r"in situ", r"locali[sz]ed", r"regional", r"distant"),
    (r"^mucosa", r"submucosa", r"musc", r"subserosa", r"^serosa", r"contiguous|adjacent"),
    (r"never", r"former|^ex\b", r"current"),
)


def is_coded_category(profile: Profile) -> bool:
    """Whether a column of a few whole numbers is named as a stage, a grade or a nominal code."""
    if profile.kind != "number" or not profile.levels or (profile.known_values % 1).any():
        return False
    if _is_named(_STAGE_NAME, profile):
        return len(profile.levels) <= _MAX_STAGE_COUNT
    return _is_named(_NOMINAL_NAME, profile)


def has_too_many_codes(profile: Profile) -> bool:
    """Whether a column is named as a nominal code, but has too many values to list as levels."""
    is_integer = profile.kind == "number" and not (profile.known_values % 1).any()
    return is_integer and not profile.levels and _is_named(_NOMINAL_NAME, profile)


def find_unknown_stage_codes(profile: Profile) -> list[str]:
    """Return the registry codes for "unknown" in a numbered stage or grade."""
    is_stage = _is_named(_STAGE_NAME, profile) and "8" not in profile.levels
    return [level for level in profile.levels if is_stage and level in _UNKNOWN_STAGE_CODES]


def _is_named(pattern: re.Pattern[str], profile: Profile) -> bool:
    return any(pattern.search(normalize_words(text)) for text in (profile.name, profile.label))


def order_levels(profile: Profile) -> list[str]:
    """Return the levels in their natural order, or the file's, or with the commonest first."""
    levels = [level for level in profile.levels if level not in find_unknown_stage_codes(profile)]
    if any(re.match(r"[<>≤≥]|-$|\d+\+$", level) for level in levels):
        return levels
    if ordered := _order_stages(levels) or _order_by_scale(levels):
        return ordered
    table, name = profile.table, profile.name
    if declared := [*table.labels(name).values(), *table.get_level_order(name)]:
        order = [value_key(level) for level in (*declared, *levels)]
        return sorted(levels, key=lambda level: order.index(value_key(level)))
    is_numbered = all(re.search(r"\d|^[-+±]+$", level) for level in levels)
    if len(levels) <= 2 or is_numbered:
        return levels
    commonest = max(levels, key=lambda level: int(np.sum(profile.select_rows([level]))))
    return sorted(levels, key=lambda level: level != commonest)


def _order_stages(levels: list[str]) -> list[str] | None:
    """Order levels like `IIA`, `pT4b` or `Dukes C`, with `Tis` after `T0` and `TX` last."""
    # Lower case first, since `IIa` and `pT3` are not camel case.
    words = {level: normalize_words(level.lower()) for level in levels}
    if all(map(_LETTER_STAGE.fullmatch, words.values())):
        return sorted(levels, key=lambda level: natural_order(words[level]))
    keys = {}
    for level in levels:
        if match := _STAGE.fullmatch(words[level]):
            number = {"is": "0z", "x": "99", **_ROMAN_NUMERALS}.get(match[1], match[1])
            keys[level] = natural_order(number + words[level][match.end(1) :].strip())
    if len(keys) < max(len(levels) - 1, 2):
        return None
    return [*sorted(keys, key=keys.__getitem__), *(level for level in levels if level not in keys)]


def _order_by_scale(levels: list[str]) -> list[str] | None:
    for scale in _SCALES:
        ranks = {}
        for level in levels:
            words = normalize_words(level)
            if matches := [rank for rank, pattern in enumerate(scale) if re.search(pattern, words)]:
                ranks[level] = float(np.mean(matches))
        if len(ranks) == len(levels):
            return sorted(levels, key=ranks.__getitem__)
    return None
