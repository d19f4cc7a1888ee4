"""One label of a label map, or one segment of a 3D Slicer segmentation (.seg.nrrd)."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from colocast.data.problems import abridge
from colocast.errors import InputError
from colocast.numerics.arrays import Bools
from colocast.radiomics.reading.files import File
from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.selection import Candidate, select_structure
from colocast.radiomics.reading.stored import (
    Layout,
    read_layers,
    read_layout,
    read_nrrd_header_text,
    read_stored,
)

_SEGMENT_FIELD = re.compile(r"(?m)^Segment(\d+)_(Name|LabelValue|Layer):=(.*?)\s*?$")


def read_label_map(file: File, overrides: Given) -> tuple[Bools, Layout]:
    """Return the label or segment that `overrides` chooses, on the file's own grid."""
    segments: dict[int, dict[str, str]] = {}
    if file.format() == "nrrd":
        for index, field, value in _SEGMENT_FIELD.findall(read_nrrd_header_text(file)):
            segments.setdefault(int(index), {})[field] = value.strip()
    if not segments:
        labels, layout = read_stored(file, "mask")
        return _select_label(labels, overrides), layout
    layout = read_layout(file, "mask")
    return _select_segment(read_layers(file, layout, "mask"), segments, overrides), layout


def _select_segment(
    layers: NDArray[Any], segments: dict[int, dict[str, str]], overrides: Given
) -> Bools:
    def get_region(index: int) -> Bools:
        fields = segments[index]
        # Before version 4.11, Slicer gave each segment a layer of its own, and no label value.
        layer = layers[int(fields.get("Layer", index if len(layers) > 1 else 0))]
        label = fields.get("LabelValue")
        return np.asarray(layer != 0 if label is None else layer == int(label))

    indices = sorted(segments)
    # Overlapping segments lie in different layers, whose label values repeat.
    numbers = [
        int(segments[index].get("LabelValue", index + 1)) if len(layers) == 1 else index + 1
        for index in indices
    ]
    candidates = [
        Candidate(number, segments[index].get("Name", ""), not get_region(index).any())
        for index, number in zip(indices, numbers, strict=True)
    ]
    return get_region(indices[select_structure(candidates, overrides, "segment")])


def _select_label(labels: NDArray[Any], overrides: Given) -> Bools:
    values = np.unique(labels[labels != 0]).astype(np.float64)
    # Scaled integer storage gives 0.99999999 for 1.
    if not np.isfinite(values).all() or (np.abs(values - np.rint(values)) > 1e-4).any():
        raise InputError(
            "The mask holds fractions or NaN, so it is an image or was interpolated. "
            "Give a mask of whole numbers, with 0 outside."
        )
    present = sorted({round(value) for value in values} - {0})
    if not present:
        raise InputError("The mask is empty: all its voxels are 0. Export it again.")
    if present[0] < 0:
        raise InputError("The mask has negative values. Save it with 0 outside and 1 inside.")
    label = overrides.structure_number()
    if overrides.structure is None and len(present) == 1:
        label = present[0]
    if label is None or label not in present:
        reason = "" if overrides.structure is None else ", and 'structure' is none of them"
        raise InputError(
            f"The mask has the labels {abridge(present)}{reason}. Put the number of one in the "
            "manifest's 'structure' column."
        )
    return np.asarray((labels > label - 0.5) & (labels < label + 0.5))
