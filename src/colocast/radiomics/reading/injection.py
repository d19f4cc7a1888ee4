"""The time from the injection to a scan, where dates may be missing or anonymised."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydicom import Dataset

from colocast.errors import InputError
from colocast.radiomics.reading.tags import common, get_value, items, named, text
from colocast.radiomics.reading.timestamps import (
    DAY,
    drop_days,
    get_time_of_day,
    parse_date,
    parse_time,
    read_date_time,
    read_time_zone,
)

START_DATE_TIME, START_TIME = "RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"
# A dynamic scan may start this long before the injection.
MAX_LEAD_TIME = timedelta(hours=1)
# From this half-life, in seconds, a scan may be over a day after the injection.
LONG_HALF_LIFE = 41_400
_MANIFEST_TIME = re.compile(
    r"(?:(\w+[-/. ]+\w+[-/., ]+\d+),?[ T])?"
    r"(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?|\d{6}(?:\.\d+)?) ?([AP]M)?"
)
_LAST_SPREADSHEET_EPOCH_YEAR = 1904
_MAX_ROUNDING = timedelta(minutes=1)


@dataclass(frozen=True)
class Timestamp:
    """A time of day, with the midnight that starts its `date` if that is known."""

    time_of_day: timedelta
    date: datetime | None = None


def parse_manifest_time(value: object, column: str) -> Timestamp:
    """Parse a time of day, and any date before it that starts with its year.

    Another date, such as 01/03/2024, may be day-first or month-first, and is treated as unknown.
    """
    if match := _MANIFEST_TIME.fullmatch(str(value).strip().upper()):
        date_text, time_text, meridiem = match.groups()
        time_of_day = parse_time(time_text if time_text[1] != ":" else f"0{time_text}")
        year_first = re.fullmatch(r"(\d{4})\D(\d\d?)\D(\d\d?)", date_text or "")
        date = year_first and parse_date("".join(part.zfill(2) for part in year_first.groups()))
        if time_of_day is not None and (date or not year_first):
            if meridiem and time_of_day < timedelta(hours=13):
                time_of_day = time_of_day % (DAY / 2) + DAY / 2 * (meridiem == "PM")
            # A spreadsheet stores a time without a date on its epoch.
            has_date = date is not None and date.year > _LAST_SPREADSHEET_EPOCH_YEAR
            return Timestamp(time_of_day, date if has_date else None)
    raise InputError(
        f"Column '{column}' is not a time. Write it as 09:45, 09:45:30 or 2024-01-31 09:45."
    )


def get_radiopharmaceutical(tags: Dataset) -> Dataset:
    """Return the item that describes the slice's injection, or an empty one."""
    key, agent_key = "RadiopharmaceuticalInformationSequence", "RadiopharmaceuticalAgentNumber"
    candidates = [item for item in items(tags, key) if len(item)]
    if len(candidates) > 1 and (agent := get_value(tags, agent_key)):
        candidates = [item for item in candidates if get_value(item, agent_key) == agent]
    if len(candidates) > 1:
        raise InputError(
            f"{named(key)} lists {len(candidates)} injections, and SUV needs one. Export the "
            "series in body-weight SUV."
        )
    return candidates[0] if candidates else Dataset()


def read_injection_time(drugs: Sequence[Dataset], tags: Dataset, notes: list[str]) -> Timestamp:
    """Return the injection time in `drugs`, the radiopharmaceutical items of a slice's series."""
    for key in (START_DATE_TIME, START_TIME):
        common(drugs, key)
    hint = "Give it in the manifest's 'injection_time' column."
    stated_time = parse_time(text(drugs[0], START_TIME))
    if moment := read_date_time(drugs[0], START_DATE_TIME, tags):
        time_of_day = get_time_of_day(moment)
        # Midnight is what pads a date that has no time, and what anonymisers write.
        if stated_time and not time_of_day:
            notes.append(f"Injection time from {named(START_TIME)}.")
            return Timestamp(stated_time, moment)
        notes.append(f"Injection time from {named(START_DATE_TIME)}.")
        if re.search("[+-]", text(drugs[0], START_DATE_TIME)) and not read_time_zone(tags):
            notes.append("Warning: the scan states no time zone, so the injection's was assumed.")
        if stated_time and (offset := abs(drop_days(stated_time - time_of_day))) > _MAX_ROUNDING:
            notes.append(
                f"Warning: {named(START_TIME)} differs by {offset.total_seconds() / 60:.0f} min "
                f"from {named(START_DATE_TIME)}, which was used. Give the right time in the "
                "manifest's 'injection_time' column."
            )
        return Timestamp(time_of_day, moment - time_of_day)
    if text(tags, "DecayCorrected"):
        raise InputError(f"Enhanced PET needs the injection's {named(START_DATE_TIME)}. {hint}")
    if stated_time is None:
        raise InputError(
            f"SUV needs the injection time, but neither {named(START_DATE_TIME)} nor "
            f"{named(START_TIME)} gives it. {hint}"
        )
    notes.append(f"Injection time from {named(START_TIME)}.")
    return Timestamp(stated_time)


def compute_elapsed_seconds(
    injection: Timestamp, moment: datetime, half_life: float, notes: list[str]
) -> float:
    """Return the seconds from `injection` to `moment`, which are negative if that came first."""
    dated = moment - (injection.date + injection.time_of_day) if injection.date else None
    if dated is not None and dated >= -MAX_LEAD_TIME and dated.total_seconds() < 2 * half_life:
        return dated.total_seconds()
    if half_life >= LONG_HALF_LIFE:
        reason = "has no date" if dated is None else "has a date that does not fit the scan's"
        raise InputError(
            f"The injection {reason}. With a half-life of {half_life / 3600:.1f} hours the scan "
            "may be days later, so SUV cannot be computed. Give its date in the manifest's "
            "'injection_time' column, as 2024-01-31 09:45, shifted as the scan's dates were."
        )
    difference = get_time_of_day(moment) - injection.time_of_day
    elapsed = (difference + MAX_LEAD_TIME) % DAY - MAX_LEAD_TIME
    day = "the day before the scan" if difference < -MAX_LEAD_TIME else "the day of the scan"
    if dated is None:
        notes.append(f"The injection has no date, and was put on {day}.")
    elif dated != elapsed:
        notes.append(
            f"Warning: the injection's date does not fit the scan, so it was put on {day}."
        )
    return elapsed.total_seconds()
