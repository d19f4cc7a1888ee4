"""How much of the dose is left at the moment to which an image's activities refer."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
from pydicom import Dataset

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.injection import (
    Timestamp,
    compute_elapsed_seconds,
    parse_manifest_time,
    read_injection_time,
)
from colocast.radiomics.reading.patient import PatientValues
from colocast.radiomics.reading.reference_time import (
    compute_frame_mean_times,
    find_scan_starts,
    read_enhanced_reference_times,
)
from colocast.radiomics.reading.tags import common, named, text, unusable
from colocast.radiomics.reading.timestamps import PLACEHOLDER_DATE, read_acquisition_times

HOUR = 3600.0
FLUORINE_18_HALF_LIFE = 6586.2
MAX_HALF_LIVES = 10  # A thousandth of the dose is left: no patient is scanned so late.


def compute_remaining_fractions(patient: PatientValues) -> Floats:
    """Return the fraction of the dose that is left at each slice's reference time."""
    slices, notes = patient.slices, patient.notes
    correction = _read_correction(slices, notes)
    if correction == "ADMIN":
        notes.append("Decay: the activities refer to the injection (ADMIN).")
        return np.ones(len(slices))
    half_life = patient.get_half_life()
    moments, rule = _find_reference_times(patient, correction, math.log(2) / half_life)
    injection, first = _get_injection_time(patient), min(moments)
    seconds = compute_elapsed_seconds(injection, first, half_life, notes)
    notes.append(f"Decay: to {rule} ({correction}), {_describe_interval(seconds)}.")
    elapsed = seconds + np.array([(moment - first).total_seconds() for moment in moments])
    fractions = _compute_decay(elapsed, half_life)
    uptake = _compute_series_uptake(slices, injection, half_life)
    patient.uptake_seconds = seconds if uptake is None else uptake
    notes += _check_uptake(patient.uptake_seconds, half_life)
    return fractions


def compute_manifest_fraction(patient: PatientValues) -> float:
    """Return the fraction of the dose that is left, for an image that has no DICOM tags."""
    overrides, notes = patient.overrides, patient.notes
    half_life = overrides.half_life_s or FLUORINE_18_HALF_LIFE
    seconds = compute_manifest_uptake(overrides, notes)
    if seconds is None:
        raise InputError(
            "SUV from an activity needs the time from the injection to the moment to which the "
            "image is decay-corrected. Fill in the manifest's 'injection_time' and 'scan_time' "
            "columns, or 'uptake_min'."
        )
    patient.used_columns += ["injection_time", "scan_time", "uptake_min", "half_life_s"]
    nuclide = "" if overrides.half_life_s else ", that of fluorine-18"
    notes.append(
        f"Decay: to the manifest's time, {_describe_interval(seconds)}, with a half-life of "
        f"{half_life:g} s{nuclide}."
    )
    notes += _check_uptake(seconds, half_life)
    return float(_compute_decay(np.array([seconds]), half_life)[0])


def compute_manifest_uptake(overrides: Given, notes: list[str]) -> float | None:
    """Return the uptake time in seconds that the manifest states, if it does."""
    stated = None if overrides.uptake_min is None else overrides.uptake_min * 60
    if overrides.injection_time is None or overrides.scan_time is None:
        return stated
    injection = parse_manifest_time(overrides.injection_time, "injection_time")
    scan = parse_manifest_time(overrides.scan_time, "scan_time")
    moment = (scan.date or PLACEHOLDER_DATE) + scan.time_of_day
    if scan.date is None:
        injection = Timestamp(injection.time_of_day)
    half_life = overrides.half_life_s or FLUORINE_18_HALF_LIFE
    seconds = compute_elapsed_seconds(injection, moment, half_life, notes)
    if stated is not None and abs(stated - seconds) > 60:
        raise InputError(
            f"The manifest's 'uptake_min' is {stated / 60:g}, but 'scan_time' is "
            f"{_describe_interval(seconds)}. Correct them, or leave one out."
        )
    return seconds


def estimate_uptake_seconds(slices: Sequence[Dataset], overrides: Given) -> float | None:
    """Return the uptake time of a series whose SUVs did not need it, if its tags give it."""
    patient = PatientValues(slices[:1], overrides, [])
    with suppress(InputError):
        return _compute_series_uptake(slices, _get_injection_time(patient), patient.get_half_life())
    return None


def _read_correction(slices: Sequence[Dataset], notes: list[str]) -> str:
    """Return DecayCorrection, or 'Enhanced PET' if that format's tags take its place."""
    first = slices[0]
    corrected, correction = text(first, "DecayCorrected"), common(slices, "DecayCorrection")
    # Legacy Converted PET may have the classic tags instead, or as well.
    is_complete = corrected == "NO" or (corrected and text(first, "DecayCorrectionDateTime"))
    if is_complete or (corrected and not correction):
        return "Enhanced PET"
    if correction not in ("ADMIN", "START", "NONE"):
        raise unusable(
            "DecayCorrected" if "DecayCorrectionDateTime" in first else "DecayCorrection"
        )
    corrections = text(first, "CorrectedImage")
    if corrections and ("DECY" in corrections) == (correction == "NONE"):
        notes.append(
            f"Warning: {named('CorrectedImage')} contradicts {named('DecayCorrection')}, "
            "which was followed."
        )
    return correction


def _find_reference_times(
    patient: PatientValues, correction: str, decay_rate: float
) -> tuple[list[datetime], str]:
    slices, scan_time = patient.slices, patient.overrides.scan_time
    if correction == "NONE":
        return compute_frame_mean_times(slices, decay_rate), "each slice's acquisition time"
    if correction != "START":
        return read_enhanced_reference_times(slices, decay_rate)
    try:
        return find_scan_starts(slices, decay_rate, patient.notes)
    except InputError as error:
        if scan_time is None:
            raise InputError(
                f"The scan's start, to which the activities refer, is unknown. {error} Or give "
                "the start in the manifest's 'scan_time' column."
            ) from None
    patient.used_columns.append("scan_time")
    scan = parse_manifest_time(scan_time, "scan_time")
    acquired = read_acquisition_times(slices[:1])[0] or PLACEHOLDER_DATE
    date = scan.date or datetime(acquired.year, acquired.month, acquired.day)
    return [date + scan.time_of_day] * len(slices), "the manifest's scan_time"


def _get_injection_time(patient: PatientValues) -> Timestamp:
    drugs, tags = patient.get_radiopharmaceuticals(), patient.slices[0]
    if patient.overrides.injection_time is None:
        return read_injection_time(drugs, tags, patient.notes)
    patient.used_columns.append("injection_time")
    supplied = parse_manifest_time(patient.overrides.injection_time, "injection_time")
    patient.notes.append("The manifest supplied injection_time.")
    with suppress(InputError):
        difference = supplied.time_of_day - read_injection_time(drugs, tags, []).time_of_day
        if abs(minutes := difference.total_seconds() / 60) >= 1:
            patient.notes.append(
                "Warning: the manifest's injection_time overrides the series' own, from which it "
                f"differs by {minutes:+.0f} min."
            )
    return supplied


def _compute_series_uptake(
    slices: Sequence[Dataset], injection: Timestamp, half_life: float
) -> float | None:
    """Return the seconds from the injection to the first acquisition, if the tags give them."""
    with suppress(InputError):
        if acquired := [moment for moment in read_acquisition_times(slices) if moment]:
            return compute_elapsed_seconds(injection, min(acquired), half_life, [])
    return None


def _compute_decay(elapsed_seconds: Floats, half_life: float) -> Floats:
    half_lives = elapsed_seconds / half_life
    extreme = half_lives[np.abs(half_lives).argmax()]
    if abs(extreme) > MAX_HALF_LIVES:
        raise InputError(
            f"The injection is {abs(extreme):.0f} half-lives {'before' if extreme > 0 else 'after'}"
            " the scan, so SUV would be wrong. Give the right values in the manifest's "
            "'injection_time' or 'half_life_s' column, or export the series in SUV."
        )
    return np.asarray(0.5**half_lives)


def _check_uptake(seconds: float, half_life: float) -> list[str]:
    # Fluorine-18 and gallium-68 are scanned after about an hour, shorter-lived nuclides at once.
    earliest = 20 * 60 if half_life > HOUR else -60
    latest = 4 * min(half_life, HOUR) if half_life < 6 * HOUR else 4 * half_life
    if earliest <= seconds <= latest:
        return []
    return [f"Warning: an uptake time of {round(seconds / 60)} min is implausible."]


def _describe_interval(seconds: float) -> str:
    return f"{abs(seconds) / 60:.1f} min {'before' if seconds < 0 else 'after'} injection"
