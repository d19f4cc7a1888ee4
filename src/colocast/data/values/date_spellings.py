"""Parsing the text of one date cell."""

import datetime
import re

# Dates are held as spreadsheet serials, which count days from here.
SERIAL_ZERO = datetime.date(1899, 12, 30)
# 1954 to 2118. Smaller numbers are more likely to be durations.
SERIAL_RANGE = (20_000, 80_000)

_MERIDIEM = r"(?:[ap]\.? ?m\.?|上午|下午|午前|午後|오전|오후)"
_CLOCK = (
    r"\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)?"
    r"|\d{1,2}[时時点시] ?(?:\d{1,2}[分분]? ?(?:\d{1,2}[秒초])?)?"
)
_ZONE = r"(?: ?(?:Z|UTC|GMT|[A-Z]{1,3}[SD]?T|[A-Z]+/[A-Z_]+))?(?: ?[+-][\d:]{2,5})?"
_WEEKDAY = (
    r" ?(?:\([月火水木金土日월화수목금토일]\)|(?:星期|周)[一二三四五六日天]|[월화수목금토일]요일)"
)
# Group 1 is the end of the date. Oracle and Db2 separate hours from minutes with a point.
TIME_OF_DAY = (
    rf"(?i)(\d\d\.?|[-/. ]\d\.?|[日일号])(?:{_WEEKDAY})?"
    rf"(?:(?:,? |[T:])(?:{_MERIDIEM} ?)?(?:{_CLOCK})|[ -]\d\d?\.\d\d\.\d\d(?:[.,]\d+)?)"
    rf" ?{_MERIDIEM}?{_ZONE}$"
)
_THREE_NUMBERS = re.compile(r"(\d{1,4})[-/. ] ?(\d{1,2})[-/. ] ?(\d{4}|\d\d?)\.?")
_COMPACT = re.compile(r"((?:19|20|29|99)\d\d)(\d\d)(\d\d)(?:T?\d{6})?")
_SERIAL = re.compile(r"(\d{5})(?:[.,]\d+)?")
# The Gregorian year before year 1 of each Japanese era, and of the Republic of China.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911}
_ERAS |= {"R": 2018, "H": 1988, "S": 1925}
_EAST_ASIAN = re.compile(
    rf"(?P<era>{'|'.join(_ERAS)})? ?(?P<y>\d{{1,4}}|元) ?[年년./-] ?(?P<m>\d\d?) ?[月월./-] ?"
    rf"(?P<d>\d\d?) ?[日일号]?(?:{_WEEKDAY})?(?:{_MERIDIEM}? ?(?:{_CLOCK}))?"
)
_ORACLE_EAST_ASIAN = re.compile(r"(?P<d>\d\d)-(?P<m>\d\d?) ?[月월] ?-(?P<y>\d{4}|\d\d)")
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[^\W\d_]{3,})", r"(?P<y>\d{4}|\d\d)"
_NAMED_MONTH = [
    re.compile(r"(?:[^\W\d_]{3,}, )?" + "(?: de |[-/., ]*)".join(parts))
    for parts in (
        (_DAY, _MONTH, _YEAR),
        (_MONTH, _DAY + "[-/., ]", _YEAR),
        (r"(?P<y>\d{4})", _MONTH, _DAY),
    )
]
# How the months begin in English, Italian, German, French, Spanish, Portuguese and Dutch.
_MONTH_STEMS = [
    ("jan", "gen", "ene", "jän"),
    ("feb", "fév", "fev"),
    ("mar", "mär", "mrz", "mrt", "maa"),
    ("apr", "avr", "abr"),
    ("may", "mag", "mai", "mei"),
    ("jun", "giu", "juin"),
    ("jul", "lug", "juil"),
    ("aug", "ago", "aoû", "aou"),
    ("sep", "set"),
    ("oct", "ott", "okt", "out"),
    ("nov",),
    ("dec", "dic", "dez", "déc"),
]
_FULL_YEAR, _MONTH_NUMBER = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])"
_MONTH_NAME = rf"(?:{'|'.join(stem for stems in _MONTH_STEMS for stem in stems)})[^\W\d_]*"
_UNKNOWN_PART = r"(?:00|99|unk?|uk|nk|xx+|--|\?\?+)"
_ANY_MONTH = rf"(?:{_MONTH_NUMBER}|{_MONTH_NAME}|{_UNKNOWN_PART})"
_PARTIAL = re.compile(
    rf"{_FULL_YEAR} ?[-/.,m年년] ?{_MONTH_NUMBER} ?[月월]?|{_FULL_YEAR}(?:0[1-9]|1[0-2])"
    rf"|{_FULL_YEAR}[- ]?[qwh]\d\d?"
    rf"|{_FULL_YEAR}[年년]?|{_MONTH_NUMBER}[-/.]{_FULL_YEAR}|{_MONTH_NAME}[-/. ]*(?:\d\d){{1,2}}"
    rf"|{_FULL_YEAR}[-/. ]{_MONTH_NAME}|{_FULL_YEAR}[-/.]?{_ANY_MONTH}[-/.]?{_UNKNOWN_PART}"
    rf"|(?:{_UNKNOWN_PART}[-/. ]?{_ANY_MONTH}|{_ANY_MONTH}[-/.]{_UNKNOWN_PART})[-/. ]?{_FULL_YEAR}",
    re.IGNORECASE,
)


def day_number(date: datetime.date) -> int:
    """Return the spreadsheet serial of a date."""
    return (date - SERIAL_ZERO).days


def is_partial_date(text: str) -> bool:
    """Return whether a text could be a date without its day: `2019.04`, `201904`, `UN-APR-2019`."""
    return bool(_PARTIAL.fullmatch(text))


def parse_date(text: str, serial_offset: int = 0) -> dict[str, int]:
    """Return the day number under each order of the text's parts; key `any` if it needs none.

    `serial_offset` is added to a spreadsheet serial, for a workbook with another epoch.
    """
    parts: dict[str, tuple[str, str, str]] = {}
    if match := _THREE_NUMBERS.fullmatch(text) or _COMPACT.fullmatch(text):
        first, second, third = match.groups()
        if len(first) == 4:
            parts["any"] = (first, second, third)
        else:
            parts = {"dmy": (third, second, first), "mdy": (third, first, second)}
            if len(third) == 2:
                parts["ymd"] = (first, second, third)
    elif match := _SERIAL.fullmatch(text):
        serial = int(match[1]) + serial_offset
        return {"any": serial} if SERIAL_RANGE[0] <= serial <= SERIAL_RANGE[1] else {}
    elif match := _ORACLE_EAST_ASIAN.fullmatch(text):
        parts["any"] = (match["y"], match["m"], match["d"])
    elif match := _EAST_ASIAN.fullmatch(text):
        year = match["y"].replace("元", "1")
        year = str(_ERAS[match["era"]] + int(year)) if match["era"] else year
        parts["any"] = (year, match["m"], match["d"])
    for pattern in _NAMED_MONTH:
        if not parts and (match := pattern.fullmatch(text.lower())):
            for month, stems in enumerate(_MONTH_STEMS, 1):
                if match["m"].startswith(stems):
                    parts["any"] = (match["y"], str(month), match["d"])
    days = {order: _compute_day_number(*fields) for order, fields in parts.items()}
    return {order: day for order, day in days.items() if day is not None}


def _compute_day_number(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4):
        return None
    this_year = datetime.date.today().year
    # A two-digit year is the latest such year that is not in the future.
    full_year = int(year) if len(year) == 4 else this_year - (this_year - int(year)) % 100
    try:
        return day_number(datetime.date(full_year, int(month), int(day)))
    except ValueError:
        return None
