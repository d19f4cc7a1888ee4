"""Choosing one structure of an RTSTRUCT, and reading its contours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.dicom import Header, read_bulk
from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.grids import LPS_TO_RAS
from colocast.radiomics.reading.guards import damaged
from colocast.radiomics.reading.selection import Candidate, decode_name, select_structure
from colocast.radiomics.reading.tags import digest, items, numbers, text

CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


@dataclass(frozen=True)
class Structure:
    """Contours, each (points, 3) in RAS mm, and digests of the series that they were drawn on."""

    contours: list[Floats]
    source_series: frozenset[str]


def read_structure(headers: Sequence[Header], frame: str, given: Given) -> Structure:
    """Return the structure that `given` chooses.

    `frame` is the digest of the image's frame of reference, or empty if that is unknown.
    """
    sets = [(header, read_bulk(header, "RTSTRUCT")) for header in headers]
    if len(sets) > 1:
        sets = [
            (header, tags)
            for header, tags in sets
            if any(_in_frame(roi, frame) for roi in items(tags, "StructureSetROISequence"))
        ] or sets
    if len(sets) > 1:
        raise InputError(f"The mask holds {len(sets)} RTSTRUCT files. Give the path of one.")
    header, tags = sets[0]
    if "ROIContourSequence" not in tags:
        raise damaged("RTSTRUCT")
    drawn: dict[int, list[Dataset]] = {}
    for item in items(tags, "ROIContourSequence"):
        drawn.setdefault(_whole(item, "ReferencedROINumber"), []).extend(
            items(item, "ContourSequence")
        )
    rois = {_whole(roi, "ROINumber"): roi for roi in items(tags, "StructureSetROISequence")}
    candidates = [
        Candidate(
            number,
            decode_name(roi, "ROIName", header.tags),
            is_empty=not any(map(_closed, drawn.get(number, ()))),
        )
        for number, roi in rois.items()
    ]
    if all(candidate.is_empty for candidate in candidates):
        raise InputError("The mask is empty: no structure has a closed contour. Export it again.")
    chosen = candidates[select_structure(candidates, given, "structure")].number
    if not _in_frame(rois[chosen], frame):
        raise make_frame_error(f"Structure {chosen}")
    if any(text(one, "ContourGeometricType") not in (*CLOSED, "POINT") for one in drawn[chosen]):
        raise InputError(f"Structure {chosen} has open contours. Close them, and export it again.")
    source_series = {
        digest(series, "SeriesInstanceUID")
        for reference in items(tags, "ReferencedFrameOfReferenceSequence")
        for study in items(reference, "RTReferencedStudySequence")
        for series in items(study, "RTReferencedSeriesSequence")
    }
    contours = [_points(contour) for contour in drawn[chosen] if _closed(contour)]
    return Structure(contours, frozenset(source_series - {""}))


def make_frame_error(subject: str) -> InputError:
    return InputError(
        f"{subject} was drawn in another frame of reference than the PET series: on another "
        "scan, or the two were anonymised apart. Register it to the PET and export it again, or "
        "give the mask as NIfTI or NRRD in the PET's coordinates."
    )


def _in_frame(roi: Dataset, frame: str) -> bool:
    return not frame or digest(roi, "ReferencedFrameOfReferenceUID") in (frame, "")


def _closed(contour: Dataset) -> bool:
    return text(contour, "ContourGeometricType") in CLOSED


def _whole(tags: Dataset, key: str) -> int:
    return int(numbers(tags, key, 1)[0])


def _points(contour: Dataset) -> Floats:
    count = _whole(contour, "NumberOfContourPoints")
    points = np.reshape(numbers(contour, "ContourData", 3 * count), (count, 3))
    return np.asarray(points @ LPS_TO_RAS[:3, :3])
