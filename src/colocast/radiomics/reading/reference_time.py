"""The moment to which each slice's activities refer."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from pydicom import Dataset

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.tags import common, get_value, named, number, text, unusable
from colocast.radiomics.reading.timestamps import (
    drop_days,
    get_time_of_day,
    read_acquisition_times,
    read_date_time,
    read_series_time,
)
from colocast.radiomics.reading.vendors import (
    GE,
    SIEMENS,
    can_use_private_tags,
    find_private_tag,
    identify_vendor,
)

_SCAN_START_ELEMENTS = {SIEMENS: 0x22, GE: 0x0D}
# Scan starts that change SUV by less than the first proportion agree; beyond the second, the
# disagreement is a warning.
_NEGLIGIBLE_DECAY, _SERIOUS_DECAY = 0.002, 0.01
# A slice where two bed positions overlap may have one tag from each.
_MIN_AGREEMENT = 0.9
# How long after a vendor's scan start a slice's acquisition can begin.
_MIN_ACQUISITION_DELAY, _MAX_ACQUISITION_DELAY = timedelta(minutes=-5), timedelta(hours=3)


def compute_frame_mean_times(slices: Sequence[Dataset], decay_rate: float) -> list[datetime]:
    """Return when each slice's decaying activity equalled its mean over the frame."""
    return [
        _require_acquisition_time(acquired) + _compute_mean_delay(tags, decay_rate)
        for tags, acquired in zip(slices, read_acquisition_times(slices), strict=True)
    ]


def read_enhanced_reference_times(
    slices: Sequence[Dataset], decay_rate: float
) -> tuple[list[datetime], str]:
    """Return each Enhanced PET frame's reference time, and the rule that gave it."""
    corrected = common(slices, "DecayCorrected")
    if corrected not in ("YES", "NO"):
        raise unusable("DecayCorrected")
    key = "DecayCorrectionDateTime" if corrected == "YES" else "FrameReferenceDateTime"
    stated = [read_date_time(tags, key, tags) for tags in slices]
    if all(stated):
        return [moment for moment in stated if moment], named(key)
    if corrected == "YES":
        raise unusable(key)
    mean_times = compute_frame_mean_times(slices, decay_rate)
    moments = [moment or fallback for moment, fallback in zip(stated, mean_times, strict=True)]
    return moments, "each frame's acquisition time"


def find_scan_starts(
    slices: Sequence[Dataset], decay_rate: float, notes: list[str]
) -> tuple[list[datetime], str]:
    """Return the moment to which the scanner corrected each slice, and the rules that gave it."""
    vendor = identify_vendor(slices[0])
    private_elements = {
        candidate: element
        for candidate, element in _SCAN_START_ELEMENTS.items()
        if can_use_private_tags(slices[0], candidate)
    }

    def find_start(tags: Dataset, acquired: datetime | None) -> tuple[datetime, str]:
        for candidate, element in private_elements.items():
            tag = find_private_tag(tags, candidate, element)
            moment = read_date_time(tags, tag, tags) if tag else None
            # Anonymisers replace a date-time with some day's midnight.
            if moment and (get_time_of_day(moment) or _is_consistent_start(moment, acquired)):
                label = f"({candidate.private_group:04X},10{element:02X})"
                return moment, f"the {candidate.name} scan start {label}"
        acquired = _require_acquisition_time(acquired)
        series_time = read_series_time(tags)
        # One of the two tags may drop the fraction of a second.
        if series_time and abs(acquired - series_time) < timedelta(seconds=1):
            return acquired, "the acquisition time, which equals the series time"
        start = acquired - timedelta(seconds=_read_frame_offset(tags))
        if vendor is GE:
            return start, "GE's acquisition time less its frame reference time"
        mean_delay = _compute_mean_delay(tags, decay_rate)
        return start + mean_delay, "the frame's mean time less the frame reference time"

    acquisition_times = read_acquisition_times(slices)
    results = list(map(find_start, slices, acquisition_times, strict=True))
    starts = [start for start, _ in results]
    rules = " or ".join(dict.fromkeys(rule for _, rule in results))
    if vendor is None and (text(slices[0], "Manufacturer") or "frame reference" in rules):
        notes.append(
            f"Warning: {named('Manufacturer')} is none of Siemens, GE and Philips, so the rule "
            "for the scan's start is unverified for this scanner."
        )
    has_fitting_start = any(map(_is_consistent_start, starts, acquisition_times, strict=True))
    if "scan start" in rules and not has_fitting_start:
        notes.append(
            "Warning: the vendor's scan start, which was used, does not fit the acquisition "
            "times. If an anonymiser shifted one and not the other, the SUVs are wrong."
        )
    range_seconds = (max(starts) - min(starts)).total_seconds()
    if decay_rate * range_seconds < _NEGLIGIBLE_DECAY or "scan start" in rules:
        return starts, rules
    disagreement = f"slices' tags put the scan's start up to {range_seconds:.0f} s apart"
    if start := _find_start_by_decay_factors(slices, starts, decay_rate):
        notes.append(f"The {disagreement}; {named('DecayFactor')} showed which is right.")
        return [start] * len(slices), "the start that fits the decay factors"
    prefix = "Warning: the" if decay_rate * range_seconds > _SERIOUS_DECAY else "The"
    notes.append(f"{prefix} {disagreement}; each slice's own was used.")
    return starts, rules


def _is_consistent_start(start: datetime, acquired: datetime | None) -> bool:
    """Return whether a scan from `start` can have a slice at `acquired`, ignoring their dates."""
    if acquired is None:
        return True
    return _MIN_ACQUISITION_DELAY <= drop_days(acquired - start) <= _MAX_ACQUISITION_DELAY


def _find_start_by_decay_factors(
    slices: Sequence[Dataset], starts: Sequence[datetime], decay_rate: float
) -> datetime | None:
    """Return the one of `starts` to which DecayFactor shows that all slices were corrected."""
    try:
        factors = np.array([number(tags, "DecayFactor") or 0.0 for tags in slices])
        offsets = np.array([_read_frame_offset(tags) for tags in slices])
        mean_times = compute_frame_mean_times(slices, decay_rate)
    except InputError:
        return None
    tolerance = _NEGLIGIBLE_DECAY / decay_rate
    if factors.min() <= 0:
        return None
    corrected_seconds = np.log(factors) / decay_rate

    def is_constant(seconds: Floats) -> bool:
        """Return whether `seconds` is the same across slices whose decay factors differ."""
        agrees = np.abs(seconds - np.median(seconds)) < tolerance / 2
        # One factor for all is a placeholder, or that of frames each corrected to its own start.
        is_common = agrees.mean() >= _MIN_AGREEMENT
        return bool(is_common and np.ptp(corrected_seconds[agrees]) > tolerance)

    implied = np.array([(moment - starts[0]).total_seconds() for moment in mean_times])
    implied -= corrected_seconds
    if is_constant(implied):
        evidence = starts[0] + timedelta(seconds=float(np.median(implied)))
    elif is_constant(corrected_seconds - offsets) and (series_time := read_series_time(slices[0])):
        # The factors and FrameReferenceTime count from one moment, so some acquisition times are
        # wrong. The series time says which.
        evidence = series_time
    else:
        return None
    nearest = min(starts, key=lambda start: abs(start - evidence))
    return nearest if abs((nearest - evidence).total_seconds()) < tolerance else None


def _require_acquisition_time(acquired: datetime | None) -> datetime:
    if acquired is None:
        raise unusable("AcquisitionTime")
    return acquired


def _read_frame_offset(tags: Dataset) -> float:
    """Return FrameReferenceTime, in seconds."""
    milliseconds = number(tags, "FrameReferenceTime")
    if milliseconds is None or milliseconds < 0:
        raise unusable("FrameReferenceTime")
    return milliseconds / 1000


def _compute_mean_delay(tags: Dataset, decay_rate: float) -> timedelta:
    """Return the time from a frame's start until the decaying activity equals its mean."""
    milliseconds = number(tags, "ActualFrameDuration") or get_value(
        tags, "FrameAcquisitionDuration"
    )
    if not milliseconds or milliseconds < 0:
        is_enhanced = "DecayCorrected" in tags
        raise unusable("FrameAcquisitionDuration" if is_enhanced else "ActualFrameDuration")
    decay = decay_rate * milliseconds / 1000
    return timedelta(seconds=math.log(decay / -math.expm1(-decay)) / decay_rate)
