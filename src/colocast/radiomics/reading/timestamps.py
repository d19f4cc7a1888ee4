"""Dates and times of a scan, as naive date-times in the scan's own time zone."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from pydicom import Dataset

from colocast.radiomics.reading.tags import Key, text, unusable

DAY = timedelta(days=1)
# With every date removed, any one day will do.
PLACEHOLDER_DATE = datetime(2000, 1, 1)
_TIME = re.compile(r"(\d\d):?(\d\d)(?::?(\d\d(?:\.\d*)?))?")
_DATE_TIME = re.compile(r"(\d{8})(\d{4}[\d.]*)([+-]\d{4})?")
_TIME_ZONE_KEYS = (
    "TimezoneOffsetFromUTC",
    "AcquisitionDateTime",
    "DecayCorrectionDateTime",
    "FrameAcquisitionDateTime",
    "FrameReferenceDateTime",
)


@lru_cache(maxsize=64)
def parse_time(value: str) -> timedelta | None:
    """Return the time since midnight, if `value` gives it at least to the minute."""
    if not (match := _TIME.fullmatch(value)):
        return None
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    valid = hours < 24 and minutes < 60 and seconds < 61
    return timedelta(hours=hours, minutes=minutes, seconds=seconds) if valid else None


@lru_cache(maxsize=64)
def parse_date(value: str) -> datetime | None:
    try:
        return datetime.combine(date.fromisoformat(value.replace(".", "")), time())
    except ValueError:
        return None


def get_time_of_day(moment: datetime) -> timedelta:
    return moment - datetime.combine(moment.date(), time())


def drop_days(difference: timedelta) -> timedelta:
    """Return `difference` less the nearest whole number of days, so within ±12 hours."""
    return (difference + DAY / 2) % DAY - DAY / 2


def read_date_time(holder: Dataset, key: Key, tags: Dataset) -> datetime | None:
    """Return the DT value of `key` in `holder`, converted to the time zone of the slice `tags`."""
    if not (match := _DATE_TIME.fullmatch(text(holder, key))):
        return None
    day, time_of_day = parse_date(match[1]), parse_time(match[2])
    if day is None or time_of_day is None:
        return None
    if match[3] and (time_zone := read_time_zone(tags)):
        time_of_day += _parse_utc_offset(time_zone) - _parse_utc_offset(match[3])
    return day + time_of_day


def read_time_zone(tags: Dataset) -> str:
    """Return the slice's UTC offset, such as '+0100', or an empty string if it states none."""
    matches = (re.search(r"[+-]\d{4}$", text(tags, key)) for key in _TIME_ZONE_KEYS)
    return next((match[0] for match in matches if match), "")


def read_series_time(tags: Dataset) -> datetime | None:
    return _read_date_and_time(tags, "SeriesTime", "SeriesDate", "AcquisitionDate")


def read_acquisition_times(slices: Sequence[Dataset]) -> list[datetime | None]:
    moments = [
        read_date_time(tags, "FrameAcquisitionDateTime", tags)
        or _read_date_and_time(tags, "AcquisitionTime", "AcquisitionDate", "SeriesDate")
        or read_date_time(tags, "AcquisitionDateTime", tags)
        for tags in slices
    ]
    # A scan may run past midnight while its date, or the one borrowed for it, stays the same.
    series_time = None if text(slices[0], "AcquisitionDate") else read_series_time(slices[0])
    known = sorted(moment for moment in {*moments, series_time} if moment)
    last_of_day = {moment.date(): moment for moment in known}
    return [
        moment + DAY if moment and last_of_day[moment.date()] - moment > DAY * 0.85 else moment
        for moment in moments
    ]


def _read_date_and_time(tags: Dataset, time_key: str, *date_keys: str) -> datetime | None:
    if not (value := text(tags, time_key)):
        return None
    time_of_day = parse_time(value)
    if time_of_day is None:
        raise unusable(time_key)
    days = (parse_date(text(tags, key)) for key in (*date_keys, "StudyDate"))
    return next(filter(None, days), PLACEHOLDER_DATE) + time_of_day


@lru_cache(maxsize=64)
def _parse_utc_offset(time_zone: str) -> timedelta:
    return datetime.strptime(time_zone, "%z").utcoffset() or timedelta()
