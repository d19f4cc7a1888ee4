"""Converting the numbers that Stata, SPSS and SAS display as dates and times.

pyreadstat recognises only a few spellings of these formats, and fails a whole file on one value
that is out of range, so its own conversion is disabled.
"""

import datetime
import re

import numpy as np
import pandas as pd

from colocast.numerics.arrays import Floats

_DAY_SECONDS = 86_400
_SPSS_EPOCH, _STATA_AND_SAS_EPOCH = "1582-10-14", "1960-01-01"
_MIN_DATE, _MAX_DATE = np.datetime64("0001-01-01", "s"), np.datetime64("9999-12-31T23:59:59", "s")

_SPSS_DATE = re.compile(r"[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR")
_SAS_DATETIME = re.compile(
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|([BE]|IS)8601D[NTXZ]|NLDATM\w*"
    r"|[A-Z]{3}DFDT"
)
_SAS_DATE = re.compile(
    r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JULIAN"
    r"|([BE]|IS)8601DA|NLDATE\w*|[A-Z]{3}DF(DD|DE|MY|WDX|WKX)|MINGUO|NENGO"
)
_CLOCK_TIME = re.compile(r"TIME|TIMEAMPM|HHMM|TOD|([BE]|IS)8601TM")
_STATA_FORMAT = re.compile(r"%-?(?:t([cCdwmqh])|d)(.*)")
_STATA_DATE_CODE = re.compile(r"CC|YY|JJJ|Mon|NN|DD|[DN]", re.IGNORECASE)
_STATA_PERIODS = {
    "w": (52, "{}w{:02}"),
    "m": (12, "{}-{:02}"),
    "q": (4, "{}q{}"),
    "h": (2, "{}h{}"),
}


def apply_display_format(values: Floats, display_format: str, file_kind: str) -> pd.Series:
    """Return `values` as what `display_format` shows. A date outside years 1 to 9999 is NaT."""
    if file_kind == "dta":
        return _apply_stata_format(values, display_format)
    name = display_format.upper().rstrip("0123456789.")
    if _CLOCK_TIME.fullmatch(name):
        return _format_clock_times(values)
    if file_kind == "sav":
        if _SPSS_DATE.fullmatch(name):
            return _convert_to_dates(values, _SPSS_EPOCH)
        if name == "DTIME":
            return pd.Series(pd.to_timedelta(np.where(abs(values) < 9e9, values, np.nan), "s"))
    elif _SAS_DATETIME.fullmatch(name):
        return _convert_to_dates(values, _STATA_AND_SAS_EPOCH)
    elif _SAS_DATE.fullmatch(name):
        return _convert_to_dates(values, _STATA_AND_SAS_EPOCH, _DAY_SECONDS)
    return pd.Series(values)


def _apply_stata_format(values: Floats, display_format: str) -> pd.Series:
    if not (match := _STATA_FORMAT.fullmatch(display_format)):
        return pd.Series(values)
    unit, details = (match[1] or "d").lower(), match[2]
    if unit == "d":
        return _convert_to_dates(values, _STATA_AND_SAS_EPOCH, _DAY_SECONDS)
    if unit == "c":
        if details and not _STATA_DATE_CODE.search(details):
            return _format_clock_times(values / 1000 % _DAY_SECONDS)
        return _convert_to_dates(values / 1000, _STATA_AND_SAS_EPOCH)
    periods_per_year, template = _STATA_PERIODS[unit]

    def format_period(value: float) -> str:
        years, period = divmod(int(value), periods_per_year)
        return template.format(1960 + years, period + 1)

    finite = pd.Series(np.where(np.isfinite(values), values, np.nan))
    return finite.map(format_period, na_action="ignore").astype("str")


def _convert_to_dates(values: Floats, epoch: str, unit_seconds: int = 1) -> pd.Series:
    seconds = np.floor(np.where(abs(values) < 1e12, values, np.nan) * unit_seconds)
    dates = np.datetime64(epoch, "s") + seconds.astype("timedelta64[s]")
    return pd.Series(dates).where((dates >= _MIN_DATE) & (dates <= _MAX_DATE))


def _format_clock_times(seconds: Floats) -> pd.Series:
    def format_time(value: float) -> str:
        return str(datetime.timedelta(seconds=round(value))).zfill(8)

    bounded = pd.Series(np.where(abs(seconds) < 1e12, seconds, np.nan))
    return bounded.map(format_time, na_action="ignore").astype("str")
