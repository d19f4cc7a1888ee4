"""Units of measurement, written after a number (`67 years`) or in a column's name."""

import re
from itertools import pairwise

import pandas as pd

from colocast.data.durations import DAYS_IN
from colocast.data.spelling import split_name, tidy

DAYS_PER_UNIT: dict[str, float] = {
    "minutes": 1 / 1440,
    "hours": 1 / 24,
    "weeks": 7.0,
    **{str(unit): days for unit, days in DAYS_IN.items()},
}
# For each unit of time, the words that only state a unit, and those that may also name a
# calendar field, as in `death_year`.
_TIME_WORDS = {
    "minutes": ("minutes mins minuti minuten minutos", ""),
    "hours": ("hours hrs stunden heures horas", "hour"),
    "weeks": ("weeks wks wochen semaines semanas settimane weken", "week"),
    "days": ("days tage tagen jours giorni dias días dagen dagar", "day 天 日 일"),
    "months": (
        "months mths mos monate monaten mesi meses maanden 个月 個月 ヶ月 か月 ヵ月 개월",
        "month mois 月",
    ),
    "years": ("years yrs jahre jahren ans anni años anos jaren 岁 歲 歳 세", "year yr 年 년"),
}
_CLEAR_UNITS = {word: unit for unit, words in _TIME_WORDS.items() for word in words[0].split()}
_TIME_UNITS = _CLEAR_UNITS | {
    word: unit for unit, words in _TIME_WORDS.items() for word in words[1].split()
}
_CALENDAR_WORDS = re.compile(
    r"\b(?:death|died|birth|diagnos\w+|dx|surgery|operation|op|recurrence|relapse|contact|date"
    r"|admission|discharge|calendar|décès|naissance)\b"
)
_DURATION_WORDS = re.compile(r"\b(?:to|from|since|after|until|time|survival|free|duration|in)\b")
_CJK_DURATION = re.compile(r"(天|日|月|年)[数數]|(일|개월)수")
_ABBREVIATIONS = {"y": "years", "yo": "years", "y/o": "years", "years old": "years", "mo": "months"}
_AMOUNT = r"(?:[mμunpk]?(?:g|mol|i?u|l)|cells)"
_MEASUREMENT_UNIT = rf"[cm]?m[23]?|k?g(?:/m\^?2)?|lbs?|[md]l|cc|gy|%|mmhg|min|{_AMOUNT}/[mdμu]?l"
_UNIT_SUFFIX = rf"^(.*[\d+]) ?({'|'.join([*_TIME_UNITS, *_ABBREVIATIONS])}|{_MEASUREMENT_UNIT})\.?$"


def normalize_unit(unit: str) -> str:
    """Return one spelling for each unit: `years` for `Year`, `yrs` or `岁`; `ng/ml` for `ng/mL`."""
    key = tidy(unit).lower().replace("^", "").replace("ug", "μg").replace("umol", "μmol")
    return _TIME_UNITS.get(key) or _ABBREVIATIONS.get(key, key)


def split_units(texts: pd.Series) -> tuple[pd.Series, pd.Series] | None:
    """Return each text without its unit, and that unit or NaN; None if no text has a unit."""
    may_have_unit = texts.str.contains(r"\d.*[^\d.,+]$")
    if not may_have_unit.any():
        return None
    parts = texts[may_have_unit].str.extract(_UNIT_SUFFIX, flags=re.IGNORECASE).reindex(texts.index)
    return (parts[0].fillna(texts).astype("str"), parts[1]) if parts[1].notna().any() else None


def name_states_unit(name: str, unit: str) -> bool:
    """Return whether a header states the normalized `unit`. An age is taken to be in years."""
    words = split_name(name)
    stated = find_time_unit(name)
    if unit in DAYS_PER_UNIT:
        return stated == unit or (stated is None and unit == "years" and "age" in words)
    return f" {' '.join(split_name(unit.upper())) or unit} " in f" {' '.join(words).lower()} "


def find_time_unit(name: str) -> str | None:
    """Return the key of `DAYS_PER_UNIT` that a header clearly states as its unit, or None.

    `os_months` and `Survival (month)` state one; `year_of_death` and `5_year_os` do not.
    """
    words = split_name(name)
    text = " ".join(words)
    is_bracketed = re.search(r"[(\[]\s*\w+\s*[)\]]\s*$", tidy(name)) is not None
    is_calendar = _CALENDAR_WORDS.search(text) and not _DURATION_WORDS.search(text)
    units = {_TIME_UNITS[match[1] or match[2]] for match in _CJK_DURATION.finditer(text)}
    neighbours = list(pairwise(["", *words, ""]))
    for (previous, token), (_, following) in pairwise(neighbours):
        # Digits may be attached: `pfs2months` has a unit, and `5year` has a horizon.
        word = re.sub(r"^[a-z]+\d+(?=[a-z])|\d+$", "", token)
        if (unit := _TIME_UNITS.get(word)) is None or previous.isdecimal():
            continue
        is_field = following in ("of", "de", "du") or (is_calendar and unit != "days")
        if word in _CLEAR_UNITS or (is_bracketed and not following) or not is_field:
            units.add(unit)
    return units.pop() if len(units) == 1 else None
