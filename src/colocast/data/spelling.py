"""What counts as the same word: in headers, levels, yes/no answers and missing values."""

import datetime
import re
import unicodedata
from functools import lru_cache

import numpy as np
import pandas as pd


def _expand_markers(terms: str) -> frozenset[str]:
    """Return each `|`-separated term plain, in square brackets and with underscores."""
    return frozenset(
        spelling
        for term in terms.split("|")
        for spelling in (term, f"[{term}]", term.replace(" ", "_"))
    )


# A value exists, but is not known. Unlike an empty cell, these never mean "no event".
UNKNOWN_MARKERS = frozenset(
    {"?", "??", "???", "nd", "n/d", "n.d.", "n.d", "k.a.", "k.a", "nask", "asku", "#n/a", "#n/d"}
    | {"#nv", "#null!", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#spill!", "#calc!"}
    | {"#error!", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#valore!", "#rif!", "#¡valor!"}
    | {"[discrepancy]", "[pending]", "[completed]"}
) | _expand_markers(
    "unknown|unk|missing|not known|not recorded|not available|not reported|not stated|no data"
    "|not documented|not evaluated|not collected|not allowed to collect|no information|unavailable"
    "|not assessed|recode not available|unknown/not applicable"
    "|unbekannt|keine angabe|inconnu|inconnue|non renseigné|desconocido|desconocida|desconhecido"
    "|ignorado|sconosciuto|non noto|non disponibile|onbekend|okänd|ukendt|ukjent|brak danych"
    "|neznámo|bilinmiyor|неизвестно|нет данных|不详|不詳|未知|不明|缺失|미상|모름"
)
# "none" is absent: it is a real answer, as in "complications: none".
MISSING_MARKERS = (
    UNKNOWN_MARKERS
    | {"", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "nat", "null", "(null)", "\\n", ".", ".."}
    | {"-", "--", "---", "'--", "/", "blank(s)", "(blank)", "[not applicable]"}
)

_YES = (
    "yes y true t 1 si sì sí s ja j oui sim da tak vero wahr vrai verdadero checked verdadeiro waar"
    " ano áno igen kyllä evet ya да так ναι نعم כן بله"  # noqa: RUF001
    " 是 有 はい あり 有り 예 네 유 있음 có ใช่"
)
_NO = (
    "no n false f 0 nein non nee nej não nao ne nie falso falsch faux unchecked onwaar nei nu nem"
    " ei hayır hayir tidak нет не ні όχι لا לא خیر 否 无 無 いいえ なし 無し 아니오 아니요 무 없음"  # noqa: RUF001
    " không ไม่ใช่"
)
YES_OR_NO = dict.fromkeys(_YES.split(), "yes") | dict.fromkeys(_NO.split(), "no")

_PUNCTUATION = str.maketrans("−–—‑’‘“”", "----''\"\"", "\0\x1a\u200b\ufeff")  # noqa: RUF001
_OTHER_DIGIT = re.compile(r"[^\D0-9]")  # such as Arabic-Indic ones
_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)(?:[.,]0*)?")
_FRACTION = re.compile(r"(-?\d+)[.,](\d*[1-9])0*")


def tidy(text: str) -> str:
    """The text with one form for each character, and no stray spaces."""
    text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    return " ".join(_OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text).split())


def value_key(text: str) -> str:
    """Equal for two spellings of one value: ` Male` and `male`, or `2.0` and `2`."""
    key = tidy(text).casefold()
    if whole := _WHOLE_NUMBER.fullmatch(key):
        return whole[1] + whole[2]
    if fraction := _FRACTION.fullmatch(key):
        return f"{fraction[1]}.{fraction[2]}"
    return key.rstrip(".") or key


@lru_cache(maxsize=65_536)
def header_key(name: str) -> str:
    """Equal for two spellings of one column name: `Positive Nodes` and `positive_nodes`."""
    return re.sub(r"[ _.\-]", "", tidy(name).casefold())


def split_name(name: str) -> list[str]:
    """Return the lower-case words of a header: `os`, `months` for `OS_MONTHS` or `OSMonths`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", tidy(name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def natural_order(key: str) -> list[tuple[int, int | str]]:
    """A sort key that puts `stage 2` before `stage 10`."""
    parts = re.findall(r"\d{1,18}|\D+", key)
    return [(0, int(part)) if part.isdecimal() else (1, part) for part in parts]


def as_text(value: object) -> str:
    """A typed cell in a spelling that the parsers cannot misread."""
    if (
        value is None
        or value is pd.NA
        or value is pd.NaT
        or (isinstance(value, float | np.floating) and value != value)
    ):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, datetime.date):
        return value.isoformat()[:10]
    if isinstance(value, float | np.floating):
        text = np.format_float_positional(value, trim="-")
        # With exactly three decimals it would look like a number with a thousands point.
        return f"{text}0" if text[-4:-3] == "." else text
    return str(value)
