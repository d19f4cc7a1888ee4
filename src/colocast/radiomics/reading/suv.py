"""From an image's units to body-weight SUV.

The rules are those of the IBSI-SUV manual, version 3.1.0, by Vácha, Hofheinz, Braune, Löck and
Zwanenburg.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from pydicom import Dataset

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.decay import compute_manifest_fraction, compute_remaining_fractions
from colocast.radiomics.reading.patient import PatientValues
from colocast.radiomics.reading.tags import common, named, number
from colocast.radiomics.reading.units import MASS_TYPES, Units
from colocast.radiomics.reading.vendors import PHILIPS, can_use_private_tags, find_private_tag

PHILIPS_SUV_ELEMENT, PHILIPS_ACTIVITY_ELEMENT = 0x00, 0x09


def compute_series_factors(patient: PatientValues) -> Floats:
    """Return what to multiply each rescaled slice by. The rules used are added to the notes."""
    slices = patient.slices
    units = Units(common(slices, "Units"), common(slices, "SUVType"))
    factors = (
        _convert_counts(units, patient)
        if units.name == "CNTS"
        else _compute_suv_factor(units, patient)
    )
    return np.ones(len(slices)) * factors


def compute_file_factor(units: Units, patient: PatientValues) -> float:
    """Return what to multiply an image without DICOM tags by, whose `units` the manifest gave."""
    patient.used_columns.append("units")
    return units.scale * float(_compute_suv_factor(units, patient))


def _compute_suv_factor(units: Units, patient: PatientValues) -> Floats | float:
    name, suv_type, notes = units.name, units.suv_type, patient.notes
    if name == "BQML":
        prefix = {1e3: "k", 1e6: "M"}.get(units.scale, "")
        notes.append(f"SUV from {prefix}Bq/mL (BQML).")
        return _convert_activity(patient)
    if name == "GML" and suv_type in ("", "BW"):
        notes.append("Stored as body-weight SUV (GML).")
        _warn_of_unapplied_values(patient)
        return 1.0
    if name == "GML" and suv_type in MASS_TYPES:
        notes.append(f"SUV converted to body weight from {suv_type} (GML).")
        weight = patient.get_weight_kg()
        return weight / _compute_mass(suv_type, weight, patient.get_height_cm(), patient.get_sex())
    if name == "CM2ML" and suv_type in ("", "BSA"):
        notes.append("SUV converted to body weight from body surface area (CM2ML).")
        weight = patient.get_weight_kg()
        area = 0.007184 * patient.get_height_cm() ** 0.725 * weight**0.425  # Du Bois, in m².
        return float(weight / (10 * area))
    if name in ("GML", "CM2ML"):
        raise _make_units_error(f"is {name}, with an unknown or contradictory {named('SUVType')}")
    raise _make_units_error("is missing, or none of BQML, GML, CM2ML and CNTS")


def _convert_activity(patient: PatientValues) -> Floats | float:
    grams, becquerels = patient.get_weight_kg() * 1e3, patient.get_dose_mbq() * 1e6
    if not patient.slices:
        return grams / (becquerels * compute_manifest_fraction(patient))
    return grams / (becquerels * compute_remaining_fractions(patient))


def _convert_counts(units: Units, patient: PatientValues) -> Floats:
    slices = patient.slices
    if not can_use_private_tags(slices[0], PHILIPS):
        raise _make_units_error("is CNTS, which only a Philips factor converts")
    if (factors := _read_philips_factors(slices, PHILIPS_ACTIVITY_ELEMENT)).all():
        patient.notes.append("SUV from counts (CNTS) by Philips' activity factor (7053,1009).")
        return factors * _convert_activity(patient)
    factors = _read_philips_factors(slices, PHILIPS_SUV_ELEMENT)
    if units.suv_type in ("", "BW") and factors.all():
        patient.notes.append("SUV from counts (CNTS) by Philips' SUV factor (7053,1000).")
        return factors * _compute_override_ratio(patient)
    raise _make_units_error("is CNTS, without a usable Philips factor (7053,1009) or (7053,1000)")


def _compute_override_ratio(patient: PatientValues) -> Floats | float:
    """Return what corrects an SUV factor that the scanner computed from the overridden tags."""
    overrides = patient.overrides
    ratio: Floats | float = 1.0
    for column, exponent in (("weight_kg", 1), ("dose_mbq", -1)):
        if getattr(overrides, column) is not None and (tagged := patient.read_tag(column)):
            ratio *= (patient.get_number(column) / tagged) ** exponent
    if overrides.injection_time is not None or overrides.half_life_s is not None:
        original = PatientValues(
            patient.slices, replace(overrides, injection_time=None, half_life_s=None), []
        )
        # Without the scanner's own times there is nothing to correct, and a note says so.
        with suppress(InputError):
            ratio *= compute_remaining_fractions(original) / compute_remaining_fractions(patient)
    return ratio


def _warn_of_unapplied_values(patient: PatientValues) -> None:
    for column in ("weight_kg", "dose_mbq"):
        supplied = getattr(patient.overrides, column)
        if supplied and (tagged := patient.read_tag(column)) and abs(supplied / tagged - 1) > 0.01:
            patient.notes.append(
                f"Warning: the manifest's {column} differs by {supplied / tagged - 1:+.1%} from "
                "the series' own, but stored SUVs are not changed. Export the series in Bq/mL."
            )


def _read_philips_factors(slices: Sequence[Dataset], element: int) -> Floats:
    """Return each slice's factor, and zero where there is none."""
    factors = np.zeros(len(slices))
    for index, tags in enumerate(slices):
        if tag := find_private_tag(tags, PHILIPS, element):
            factors[index] = max(number(tags, tag) or 0.0, 0.0)
    return factors


def _compute_mass(suv_type: str, weight: float, height: float, sex: str) -> float:
    """Return the lean or ideal mass, in kg, by which the scanner scaled its SUV."""
    if suv_type == "IBW":
        male, female = 48 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)
    elif suv_type == "LBMJANMA":
        bmi = weight / (height / 100) ** 2
        male, female = 9270 * weight / (6680 + 216 * bmi), 9270 * weight / (8780 + 244 * bmi)
    else:
        male = 1.10 * weight - (120 if suv_type == "LBM" else 128) * (weight / height) ** 2
        female = 1.07 * weight - 148 * (weight / height) ** 2
    mass = {"M": male, "F": female, "O": (male + female) / 2}[sex]
    if mass <= 0:
        raise InputError(
            f"{suv_type} gives no positive mass for {weight:g} kg and {height:g} cm. Correct them "
            "in the manifest's 'weight_kg' and 'height_cm' columns."
        )
    return mass


def _make_units_error(reason: str) -> InputError:
    return InputError(
        f"The PET series cannot be turned into SUV: {named('Units')} {reason}. "
        "Export it in Bq/mL or in body-weight SUV."
    )
