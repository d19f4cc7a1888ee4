"""A PET image in body-weight SUV, from any of the formats."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.acquisition import Acquisition, read_acquisition
from colocast.radiomics.reading.decay import compute_manifest_uptake, estimate_uptake_seconds
from colocast.radiomics.reading.dicom import Header, read_header, read_headers
from colocast.radiomics.reading.files import (
    VOLUME_FORMATS,
    File,
    files_beside,
    files_in,
    format_at,
)
from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.grids import Scan, canonical
from colocast.radiomics.reading.guards import guarded
from colocast.radiomics.reading.multiframe import apply_value_mapping, expand_enhanced_pet
from colocast.radiomics.reading.patient import PatientValues
from colocast.radiomics.reading.pixels import rescaled
from colocast.radiomics.reading.plausibility import (
    check_suv,
    check_tissue_median,
    clear_nan_padding,
)
from colocast.radiomics.reading.series import (
    choose_series,
    drop_duplicate_files,
    series_notes,
    stack,
)
from colocast.radiomics.reading.stored import read_layout, read_stored
from colocast.radiomics.reading.suv import compute_file_factor, compute_series_factors
from colocast.radiomics.reading.tags import digest, text
from colocast.radiomics.reading.units import parse_units

_STATE_UNITS = "State its unit (SUV, Bq/mL or kBq/mL) in the manifest's 'units' column."


def read_image(path: Path, given: Given) -> Scan:
    """The image in body-weight SUV, with its axes as near as they can be to R, A and S.

    `path` is a DICOM directory, a zip of one, a DICOMDIR, one file of a series, or a NIfTI, NRRD,
    MetaImage or Analyze file. Notes that call for a look start with "Warning:".
    """
    with guarded("image"):
        file_format = format_at(path, "image")
        if file_format in VOLUME_FORMATS:
            return _from_file(File.at(path), given)
        if file_format == "dicom":
            return _from_dicom(_series_of(path), given)
        with files_in(path, "image") as files:
            return _from_dicom(read_headers(files, "image"), given)


def stored_to_world(path: Path) -> Floats:
    """The 4 × 4 matrix from the voxel indices of a file that is not DICOM to RAS millimetres."""
    with guarded("image"):
        if format_at(path, "image") not in VOLUME_FORMATS:
            raise InputError(
                "Voxel indices need a NIfTI, NRRD, MetaImage or Analyze image, since DICOM slices "
                "have no stored order. Give the position in millimetres."
            )
        return read_layout(File.at(path), "image").affine


def _series_of(path: Path) -> list[Header]:
    one = read_header(File.at(path), "image")
    if one is None:
        raise InputError("The image is a DICOM file without pixels. Give the series' folder.")
    key = "SeriesInstanceUID"
    beside = read_headers(files_beside(path, "image"), "image")
    return [header for header in beside if text(header.tags, key) == text(one.tags, key)]


def _from_dicom(headers: list[Header], given: Given) -> Scan:
    chosen = choose_series(expand_enhanced_pet(headers), given.series)
    series, shape, affine = stack(drop_duplicate_files(chosen))
    slices, notes = [header.tags for header in series], series_notes(series)
    if duplicate_count := len(chosen) - len(series):
        notes.append(f"Exact copies of {duplicate_count} of its slices were ignored.")
    if series[0].frame_index is not None:
        apply_value_mapping(slices, given, notes)
    patient = PatientValues(slices, given, notes)
    factors = compute_series_factors(patient)
    notes += patient.list_unused_columns()
    values = rescaled(series, shape, factors, notes)
    remedy = "Check its units, weight, dose and times. The manifest can give the last three."
    notes += check_suv(values, remedy)
    uptake_seconds = patient.uptake_seconds
    if uptake_seconds is None:
        uptake_seconds = estimate_uptake_seconds(slices, given)
    values, affine = canonical(values, affine)
    return Scan(
        np.ascontiguousarray(values),
        affine,
        tuple(notes),
        frame=digest(slices[0], "FrameOfReferenceUID"),
        series=digest(slices[0], "SeriesInstanceUID"),
        acquisition=read_acquisition(slices[0], uptake_seconds),
    )


def _from_file(file: File, given: Given) -> Scan:
    stored, layout = read_stored(file, "image")
    turned, affine = canonical(stored, layout.affine)
    with np.errstate(invalid="ignore"):  # Casting a signalling NaN warns.
        values = np.array(turned, dtype=np.float64, order="C")
    padding_notes = clear_nan_padding(values)
    voxel_ml = abs(np.linalg.det(affine)) / 1000
    notes = _convert_to_suv(values, voxel_ml, given)
    if layout.qform is not None:
        notes.append("Warning: the NIfTI sform and qform disagree; the sform was used.")
    if not layout.oriented:
        notes.append("Warning: the file has no orientation, so left and right may be swapped.")
    uptake_minutes = None
    with suppress(InputError):  # A conversion that needed the times has reported their fault.
        if (uptake_seconds := compute_manifest_uptake(given, [])) is not None:
            uptake_minutes = uptake_seconds / 60
    return Scan(
        values,
        affine,
        (*notes, *padding_notes),
        oriented=layout.oriented,
        conflicting_forms=None if layout.qform is None else (layout.affine, layout.qform),
        acquisition=Acquisition(uptake_minutes=uptake_minutes),
    )


def _convert_to_suv(values: Floats, voxel_ml: float, given: Given) -> list[str]:
    """Convert `values` in place from the manifest's units, and return the notes."""
    patient = PatientValues((), given, [])
    units = parse_units(given.units or "")
    if units is None:
        notes = ["Taken to be body-weight SUV already.", *patient.list_unused_columns()]
        notes += check_suv(values, _STATE_UNITS)
        notes += check_tissue_median(values, voxel_ml, f"It may be in kBq/mL. {_STATE_UNITS}")
        if given.dose_mbq is not None and _STATE_UNITS not in notes[-1]:
            notes.append(f"Warning: the image has a dose_mbq but was taken as SUV. {_STATE_UNITS}")
        return notes
    values *= compute_file_factor(units, patient)
    remedy = "Check the manifest's units, weight, dose and times."
    notes = [*patient.notes, *patient.list_unused_columns(), *check_suv(values, remedy)]
    if units.name == "BQML":
        notes += check_tissue_median(values, voxel_ml, remedy, can_raise=False)
    return notes
