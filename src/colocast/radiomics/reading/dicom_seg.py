"""One segment of a DICOM SEG file: binary, fractional or a label map."""

from collections.abc import Sequence

import numpy as np

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.radiomics.reading.contours import MAX_SLICE_THICKNESS_MM
from colocast.radiomics.reading.dicom import Header
from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.grids import LPS_TO_RAS, check_affine
from colocast.radiomics.reading.guards import check_size
from colocast.radiomics.reading.multiframe import split_frames
from colocast.radiomics.reading.pixels import decode_frames
from colocast.radiomics.reading.selection import Candidate, decode_name, select_structure
from colocast.radiomics.reading.series import read_plane_geometry
from colocast.radiomics.reading.structures import make_frame_error
from colocast.radiomics.reading.tags import digest, get_value, items, number, numbers, text

_WHAT = "DICOM SEG file"
_POSITION_TOLERANCE = 0.1  # In slices.
_MIN_SPACING_MM = 0.05


def read_segment(
    headers: Sequence[Header], frame: str, overrides: Given, notes: list[str]
) -> tuple[Bools, Floats]:
    """Return the chosen segment on the file's own grid, and that grid's affine to RAS.

    `frame` is the digest of the image's frame of reference, or empty if that is unknown.
    """
    in_frame = [
        header
        for header in headers
        if not frame or digest(header.tags, "FrameOfReferenceUID") in (frame, "")
    ]
    if not in_frame:
        raise make_frame_error("The segmentation")
    if len(in_frame) > 1:
        raise InputError(f"The mask holds {len(in_frame)} DICOM SEG files. Give the path of one.")
    tags, frames = in_frame[0].tags, split_frames(in_frame[0], _WHAT)
    rows, columns = get_value(tags, "Rows"), get_value(tags, "Columns")
    check_size((len(frames), rows, columns), _WHAT)
    pixels = dict(decode_frames(frames, _WHAT))
    segmentation_type = text(tags, "SegmentationType")
    is_label_map, min_value = segmentation_type == "LABELMAP", 1.0
    if segmentation_type == "FRACTIONAL":
        min_value = (get_value(tags, "MaximumFractionalValue") or 255) / 2
        notes.append("The fractional segment was cut at one half.")
    frame_segments = [get_value(header.tags, "ReferencedSegmentNumber") for header in frames]

    def get_region(index: int, segment_number: int) -> Bools | None:
        if is_label_map:
            return np.asarray(pixels[index] == segment_number)
        return pixels[index] >= min_value if frame_segments[index] == segment_number else None

    def describe_segment(segment_number: int, name: str) -> Candidate:
        regions = (get_region(index, segment_number) for index in pixels)
        is_empty = not any(region is not None and region.any() for region in regions)
        return Candidate(segment_number, name, is_empty)

    # Segment 0 is a label map's background.
    candidates = [
        describe_segment(segment_number, decode_name(segment, "SegmentLabel", tags))
        for segment in items(tags, "SegmentSequence")
        if (segment_number := get_value(segment, "SegmentNumber"))
    ]
    chosen = candidates[select_structure(candidates, overrides, "segment")].number
    slice_indices, affine = _locate_frames(frames)
    shape = (int(slice_indices.max()) + 1, rows, columns)
    check_size(shape, _WHAT)
    mask = np.zeros(shape, dtype=bool)
    for index, slice_index in enumerate(slice_indices):
        if (region := get_region(index, chosen)) is not None:
            mask[slice_index] |= region
    return mask, affine


def _locate_frames(frames: list[Header]) -> tuple[Ints, Floats]:
    """Return each frame's slice index, and the affine. Empty slices usually have no frame."""
    affine = read_plane_geometry(frames)
    positions = np.array([numbers(header.tags, "ImagePositionPatient", 3) for header in frames])
    heights = positions @ affine[:3, 0]
    affine[:3, 3] = positions[heights.argmin()]
    heights -= heights.min()
    spacing = _choose_slice_spacing(frames[0], heights)
    indices = np.rint(heights / spacing).astype(int)
    affine[:3, 0] *= spacing
    check_affine(affine, _WHAT)
    coordinates = np.linalg.solve(affine[:3, :3], (positions - affine[:3, 3]).T)
    if np.abs(coordinates[0] - indices).max() > _POSITION_TOLERANCE or (
        np.abs(coordinates[1:]).max() > 0.5
    ):
        raise InputError(
            f"The {_WHAT}'s frames are not on one regular grid. Export it as NIfTI or NRRD."
        )
    return indices, LPS_TO_RAS @ affine


def _choose_slice_spacing(header: Header, heights: Floats) -> float:
    """Return the first stated spacing of which all gaps are multiples, or else the least gap."""
    gaps = np.diff(np.sort(heights))
    gaps = gaps[gaps > _MIN_SPACING_MM]
    stated = [
        abs(number(header.tags, key) or 0) for key in ("SpacingBetweenSlices", "SliceThickness")
    ]
    if len(gaps) > 1 and 1.5 * stated[1] < gaps.min() <= gaps.max() <= MAX_SLICE_THICKNESS_MM:
        # No two of several close frames are a SliceThickness apart, so it is not their spacing.
        stated.pop()
    for spacing in filter(None, [*stated, gaps.min() if len(gaps) else 0]):
        steps = np.rint(gaps / spacing)
        if (steps >= 1).all() and (np.abs(gaps / spacing - steps) <= _POSITION_TOLERANCE).all():
            # The whole extent gives the spacing without the rounding of any one position.
            return float(gaps.sum() / steps.sum()) if len(gaps) else float(spacing)
    raise InputError(f"The {_WHAT}'s slices have no regular spacing. Export it as NIfTI or NRRD.")
