"""A mask on an image's grid, from a label map, a segmentation or contours."""

import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from colocast.data.extraction import WARNING
from colocast.errors import InputError, InputWarning
from colocast.numerics.arrays import Bools, Floats
from colocast.radiomics.reading.contours import fill_contours
from colocast.radiomics.reading.dicom import read_headers
from colocast.radiomics.reading.dicom_seg import read_segment
from colocast.radiomics.reading.files import (
    CONTAINER_FORMATS,
    VOLUME_FORMATS,
    File,
    files_in,
    format_at,
    format_of,
)
from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.grids import Scan, are_same_grid
from colocast.radiomics.reading.guards import guarded
from colocast.radiomics.reading.label_maps import read_label_map
from colocast.radiomics.reading.placement import is_on_lattice, map_mask_to_grid
from colocast.radiomics.reading.stored import Layout
from colocast.radiomics.reading.structures import read_structure
from colocast.radiomics.volume import Volume

# Programs that round a grid's origin to whole millimetres move it by up to 0.5.
_MAX_ORIGIN_ROUNDING_MM = 0.6
_MAX_CT_PIXEL_MM = 2.5


def read_mask(path: Path, like: Volume, given: Given) -> Bools:
    """Which voxels of `like` a label map, DICOM SEG or RTSTRUCT marks, resampled if need be.

    `path` may be a directory, zip or DICOMDIR that holds the file; an RTSTRUCT there is preferred,
    and then a SEG. Frames of reference are compared only if `like` is what `read_image` returned
    for a DICOM series. A doubt about the mask is issued as an `InputWarning`.
    """
    mask, notes = read_mask_with_notes(path, like, given)
    for note in notes:
        if note.startswith(WARNING):
            warnings.warn(note.removeprefix(WARNING).strip(), InputWarning, stacklevel=2)
    return mask


def read_mask_with_notes(path: Path, like: Volume, given: Given) -> tuple[Bools, list[str]]:
    """As `read_mask`, but return the notes on how the mask was placed, and warn of nothing."""
    scan = like if isinstance(like, Scan) else Scan(like.values, like.affine)
    notes: list[str] = []
    with guarded("mask"):
        if format_at(path, "mask") in CONTAINER_FORMATS:
            with files_in(path, "mask") as files:
                return _from_files(files, scan, given, notes), notes
        return _from_files([File.at(path)], scan, given, notes), notes


def _from_files(files: list[File], scan: Scan, given: Given, notes: list[str]) -> Bools:
    headers = read_headers(files, "mask")
    structure_sets = [header for header in headers if header.modality == "RTSTRUCT"]
    segmentations = [header for header in headers if header.modality == "SEG"]
    if (structure_sets or segmentations) and not scan.oriented:
        raise InputError(
            "The image has no orientation, so DICOM contours or segments cannot be placed on it. "
            "Give the DICOM series as the image."
        )
    if structure_sets:
        structure = read_structure(structure_sets, scan.frame, given)
        is_other = bool(structure.source_series) and scan.series not in structure.source_series
        return fill_contours(
            structure.contours, scan, notes, is_from_other_series=bool(scan.series) and is_other
        )
    if segmentations:
        return map_mask_to_grid(*read_segment(segmentations, scan.frame, given, notes), scan, notes)
    # In a directory, a .hdr and .img pair counts once, by its header.
    maps = [
        file
        for file in files
        if (format_of(file.start(4096)) if len(files) > 1 else file.format()) in VOLUME_FORMATS
    ]
    if len(maps) != 1:
        raise InputError(
            f"The mask holds no RTSTRUCT or DICOM SEG, and {len(maps)} NIfTI, NRRD, MetaImage or "
            "Analyze files. Give the path of one such file."
        )
    return _map_labels_to_grid(*read_label_map(maps[0], given), scan, notes)


def _warn_of_other_pet_grid(shape: tuple[int, ...], affine: Floats, scan: Scan) -> list[str]:
    """A label map states no frame of reference, so only its grid can show another scan."""
    to_image = np.linalg.solve(scan.affine, affine)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    has_same_voxels = np.allclose(np.sort(spacing), np.sort(scan.spacing), rtol=1e-3)
    offset_mm = (np.abs(to_image[:3, 3] - np.rint(to_image[:3, 3])) * scan.spacing).max()
    has_same_shape = sorted(shape) == sorted(scan.values.shape)
    is_same_grid = has_same_voxels and (has_same_shape or offset_mm <= _MAX_ORIGIN_ROUNDING_MM)
    if is_same_grid or not (has_same_voxels or spacing.min() > _MAX_CT_PIXEL_MM):
        return []
    return [
        "Warning: the mask has a PET's voxel size, but is not on this image's grid, so it may have "
        "been drawn on another scan. Check the path."
    ]


def _map_labels_to_grid(mask: Bools, layout: Layout, scan: Scan, notes: list[str]) -> Bools:
    if layout.oriented != scan.oriented:
        raise InputError(
            f"The {'image' if layout.oriented else 'mask'} has no orientation, so the mask cannot "
            "be placed on the image. Save both with their position in the patient."
        )
    if not layout.oriented and not (
        mask.size == scan.values.size and is_on_lattice(mask.shape, layout.affine, scan)
    ):
        raise InputError(
            "The image and the mask have no orientation and differ in size or spacing, so the mask "
            "cannot be placed. Save both with their position in the patient."
        )
    if scan.conflicting_forms:
        sform, qform = scan.conflicting_forms
        # A mask that copies either form of the image's header shares the image's voxel indices.
        if any(are_same_grid(layout.affine, form, mask.shape) for form in (sform, qform)):
            return map_mask_to_grid(mask, sform, scan, notes)
    if layout.qform is None:
        notes += _warn_of_other_pet_grid(mask.shape, layout.affine, scan)
        return map_mask_to_grid(mask, layout.affine, scan, notes)
    placements = {}
    for name, affine in (("sform", layout.affine), ("qform", layout.qform)):
        with suppress(InputError):
            if is_on_lattice(mask.shape, affine, scan):
                placements[name] = map_mask_to_grid(mask, affine, scan, notes)
    if len(placements) == 2 and np.array_equal(placements["sform"], placements["qform"]):
        return placements["sform"]
    if len(placements) == 1:
        name, placed = placements.popitem()
        notes.append(
            f"Warning: the mask's NIfTI sform and qform disagree. Only the {name} fits the image's "
            "grid, and was used, so check the contour."
        )
        return placed
    raise InputError(
        "The mask's NIfTI sform and qform disagree, so it may be mirrored or shifted, and the "
        "image's grid does not show which is right. Save it again with one orientation."
    )
