"""Choosing one PET series among a study's files, and stacking its slices in space."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from colocast.data.problems import count
from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.dicom import Header, read_bulk
from colocast.radiomics.reading.files import File
from colocast.radiomics.reading.grids import LPS_TO_RAS, ROUNDING, check_affine
from colocast.radiomics.reading.guards import check_size
from colocast.radiomics.reading.tags import common, named, number, numbers, raw, text, unusable

Series = list[Header]
MODALITIES = ("PT", "CT", "MR", "NM", "RTSTRUCT", "RTDOSE", "SEG", "OT")
_DUPLICATE_KEYS = ("SOPInstanceUID", "ImagePositionPatient", "RescaleSlope", "RescaleIntercept")


def choose_series(headers: Iterable[Header], wanted: int | None) -> Series:
    groups: defaultdict[str, Series] = defaultdict(list)
    for header in headers:
        groups[text(header.tags, "SeriesInstanceUID")].append(header)
    found = list(groups.values())
    if not found:
        raise InputError(
            "The image holds no DICOM images. Give the folder or zip of a PET series, or the path "
            "of a NIfTI, NRRD, MetaImage or Analyze file itself. Zips inside a folder or zip are "
            "not opened."
        )
    asked = [series for series in found if wanted is None or series_number(series) == wanted]
    usable = [series for series in asked if not _obstacle(series)]
    usable = [series for series in usable if _get_attenuation_flag(series[0])] or usable
    if len(usable) == 1:
        return usable[0]
    if not asked:
        fault, remedy = f"no series {wanted}", "Correct the manifest's 'series' column."
    elif not usable:
        fault = "no attenuation-corrected PET series that can be read"
        fault += "" if wanted is None else f" with number {wanted}"
        remedy = "Give such a series, or a NIfTI or NRRD file."
    else:
        fault = f"{len(usable)} attenuation-corrected PET series"
        remedy = "Put the number of one in the manifest's 'series' column."
        if len({series_number(series) for series in usable} - {None}) < len(usable):
            remedy = "Their numbers do not tell them apart, so give a folder that holds only one."
    found.sort(key=lambda series: (bool(_obstacle(series)), series_number(series) or 0))
    lines = [f"  {_describe(series)}" for series in found[:20]]
    if len(found) > 20:
        lines.append(f"  and {len(found) - 20} more")
    raise InputError("\n".join([f"The image holds {fault}:", *lines, remedy]))


def series_number(series: Series) -> int | None:
    try:
        return int(text(series[0].tags, "SeriesNumber"))
    except ValueError:
        return None


def drop_duplicate_files(series: Series) -> Series:
    """Return the series without any slice that repeats another's UID, position and values."""
    originals: dict[tuple[bytes, ...], Header] = {}
    distinct = []
    is_copy: dict[tuple[File, File], bool] = {}
    for header in series:
        key = tuple(raw(header.tags, name) for name in _DUPLICATE_KEYS)
        original = originals.setdefault(key, header)
        files = original.file, header.file
        if original.file is not header.file and files not in is_copy:
            is_copy[files] = _read_pixel_bytes(original) == _read_pixel_bytes(header)
        if not is_copy.get(files):
            distinct.append(header)
    return distinct


def stack(series: Series) -> tuple[Series, tuple[int, int, int], Floats]:
    """The slices in order, their shape as (slice, row, column), and its affine to RAS."""
    tags = [header.tags for header in series]
    for key in ("Rows", "Columns", "FrameOfReferenceUID"):
        common(tags, key)
    shape = (len(series), int(tags[0].Rows), int(tags[0].Columns))
    check_size(shape, "PET series")
    if len(series) < 2:
        raise InputError("The PET series has only one slice. Give the folder of the whole series.")
    affine = read_plane_geometry(series)
    normal, pixel_mm = affine[:3, 0].copy(), np.linalg.norm(affine[:3, 1:3], axis=0).min()
    positions = np.array([numbers(one, "ImagePositionPatient", 3) for one in tags])
    order = np.argsort(positions @ normal)
    positions = positions[order]
    affine[:3, 0] *= _slice_gap(positions, normal, pixel_mm)
    affine[:3, 3] = positions[0]
    check_affine(affine, "PET series")
    return [series[i] for i in order], shape, LPS_TO_RAS @ affine


def read_plane_geometry(series: Series) -> Floats:
    """Return the affine from (slice, row, column) to LPS, with slices 1 mm apart and no origin."""
    cosines = _same(series, "ImageOrientationPatient", 6)
    row_gap, column_gap = _same(series, "PixelSpacing", 2)
    normal = np.cross(cosines[:3], cosines[3:])
    if abs(np.linalg.norm(normal) - 1) > 0.01:
        raise unusable("ImageOrientationPatient")
    if min(row_gap, column_gap) <= 0:
        raise unusable("PixelSpacing")
    affine = np.eye(4)
    affine[:3, 0] = normal / np.linalg.norm(normal)
    affine[:3, 1] = cosines[3:] * row_gap
    affine[:3, 2] = cosines[:3] * column_gap
    return affine


def series_notes(series: Series) -> list[str]:
    first, notes = series[0].tags, [f"DICOM {_name(series)}, {_size(series)}."]
    if _get_attenuation_flag(series[0]) is None:
        notes.append(
            f"Warning: {named('CorrectedImage')} is missing or empty; attenuation correction was "
            "assumed."
        )
    stated = first.get("NumberOfSlices")
    if isinstance(stated, int) and stated > len(series):
        notes.append(f"Warning: the series has {len(series)} of the {stated} slices it states.")
    if any(text(header.tags, "LossyImageCompression") == "01" for header in series):
        notes.append("Warning: the pixels went through lossy compression, which alters texture.")
    return notes


def _slice_gap(positions: Floats, normal: Floats, pixel: float) -> float:
    heights = (positions - positions[0]) @ normal
    gaps = np.diff(heights)
    if repeats := np.count_nonzero(gaps < 0.01):
        raise InputError(
            f"The PET series repeats a position in {repeats} of its {len(positions)} slices. "
            "Export one time frame of a dynamic or gated series, or one reconstruction."
        )
    even = np.linspace(0, heights[-1], len(heights))
    if np.abs(heights - even).max() > max(0.1, 2 * ROUNDING * even[1]):
        raise InputError(
            f"The PET series has gaps: its slices lie {gaps.min():.2f} to {gaps.max():.2f} mm "
            "apart. Some are missing or unreadable. Export the whole series again."
        )
    sideways = positions - positions[0] - np.outer(heights, normal)
    # Cosines rounded to four places tilt the normal slightly, which adds up along the body.
    if np.abs(sideways).max() > max(0.1, ROUNDING * pixel) + 1e-4 * heights[-1]:
        raise InputError(
            "The PET series' slices are not stacked squarely, as with a tilted gantry. Resample "
            "it to a rectangular grid, and give it as NIfTI in SUV."
        )
    return float(even[1])


def _same(series: Series, key: str, length: int) -> Floats:
    values = np.array([numbers(header.tags, key, length) for header in series])
    if np.ptp(values, axis=0).max() > 1e-3:
        common([header.tags for header in series], key)
    return np.asarray(values[0])


def _obstacle(series: Series) -> str:
    """Why a series cannot be used, or nothing."""
    if all(header.modality != "PT" for header in series):
        return "not PET"
    files = (header for header in series if header.frame_index is None)
    if any((number(header.tags, "NumberOfFrames") or 1) > 1 for header in files):
        return "multi-frame, but not Enhanced PET"
    if "REPROJECTION" in text(series[0].tags, "SeriesType"):
        return "projections, not slices"
    if not any(text(header.tags, "ImagePositionPatient") for header in series):
        return f"no {named('ImagePositionPatient')}"
    if any(_get_attenuation_flag(header) is False for header in series):
        key = (
            "AttenuationCorrected" if "AttenuationCorrected" in series[0].tags else "CorrectedImage"
        )
        return f"no attenuation correction in {named(key)}"
    return ""


def _get_attenuation_flag(header: Header) -> bool | None:
    """Return whether the slice is corrected for attenuation, or None if it does not say."""
    if corrections := text(header.tags, "CorrectedImage"):
        return "ATTN" in corrections
    return {"YES": True, "NO": False}.get(text(header.tags, "AttenuationCorrected"))


def _read_pixel_bytes(header: Header) -> bytes:
    return raw(read_bulk(header, "pixel data of a PET slice"), "PixelData")


def _describe(series: Series) -> str:
    modality, obstacle = series[0].modality, _obstacle(series)
    line = f"{_name(series)}: {modality if modality in MODALITIES else 'other'}, {_size(series)}"
    return f"{line} ({obstacle})" if obstacle else line


def _name(series: Series) -> str:
    label = series_number(series)
    return f"series {'without a number' if label is None else label}"


def _size(series: Series) -> str:
    rows, columns = series[0].tags.get("Rows"), series[0].tags.get("Columns")
    files = count(len(series), "file" if series[0].frame_index is None else "frame")
    known = isinstance(rows, int) and isinstance(columns, int)
    return f"{files} of {columns} × {rows}" if known else files
