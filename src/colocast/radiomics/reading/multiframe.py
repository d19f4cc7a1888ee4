"""Multi-frame DICOM (Enhanced PET, Legacy Converted PET and SEG) as one header for each frame."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydicom import DataElement, Dataset, uid

from colocast.errors import InputError
from colocast.radiomics.reading.dicom import Header, read_bulk
from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.guards import damaged
from colocast.radiomics.reading.tags import get_value, items, named, number, tag_of, text
from colocast.radiomics.reading.units import Units, parse_units

_ENHANCED_PET = (uid.EnhancedPETImageStorage, uid.LegacyConvertedEnhancedPETImageStorage)
_MAPPINGS = "RealWorldValueMappingSequence"
# The functional groups whose attributes are read. Later ones take precedence.
_GROUP_KEYS = (
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "FrameContentSequence",
    "PixelValueTransformationSequence",
    "PETReconstructionSequence",
    "RadiopharmaceuticalUsageSequence",
    "SegmentIdentificationSequence",
)


def expand_enhanced_pet(headers: Iterable[Header]) -> list[Header]:
    """Return `headers`, with each Enhanced or Legacy Converted PET file replaced by its frames."""
    expanded = []
    for header in headers:
        is_enhanced = text(header.tags, "SOPClassUID") in _ENHANCED_PET
        expanded += split_frames(header, "multi-frame PET file") if is_enhanced else [header]
    return expanded


def split_frames(header: Header, what: str) -> list[Header]:
    """Return a header for each frame, with its functional groups' attributes at the top level."""
    bulk = read_bulk(header, what)
    per_frame = items(bulk, "PerFrameFunctionalGroupsSequence")
    if not per_frame or len(per_frame) != number(header.tags, "NumberOfFrames"):
        raise damaged(what)
    items(header.tags, "RadiopharmaceuticalInformationSequence")  # Parsed once for all frames.
    shared = dict(header.tags.items())
    for groups in items(bulk, "SharedFunctionalGroupsSequence"):
        shared |= _flatten_groups(groups)
    frames = []
    for index, groups in enumerate(per_frame):
        tags = Dataset(shared | _flatten_groups(groups))
        tags.set_original_encoding(*header.tags.original_encoding)
        frames.append(replace(header, tags=tags, frame_index=index))
    return frames


def apply_value_mapping(frames: Sequence[Dataset], overrides: Given, notes: list[str]) -> None:
    """Set each frame's Units, SUVType, RescaleSlope and RescaleIntercept, as in classic PET."""
    mappings = [_read_mappings(tags) for tags in frames]
    # Only activities can follow a weight, dose or time that the manifest corrects.
    prefers_activity = any((overrides.weight_kg, overrides.dose_mbq, overrides.injection_time))

    def rank_units(units: Units) -> tuple[int, Units]:
        if units.name == "BQML":
            return -1 if prefers_activity else 2, units
        return int(units.suv_type != "BW"), units

    if available := set.intersection(*map(set, mappings)):
        units = min(available, key=rank_units)
        notes.append(f"Scaled by {named(_MAPPINGS)}.")
        for tags, by_units in zip(frames, mappings, strict=True):
            if len(by_units[units]) > 1:
                raise InputError(
                    f"{named(_MAPPINGS)} has several slopes for one unit in one frame. Export "
                    "the series as classic PET, with one file a slice."
                )
            _set_scaling(tags, units, *by_units[units].pop())
        return
    notes.append(f"Scaled by {named('PixelValueTransformationSequence')}.")
    for tags in frames:
        if rescale_units := parse_units(text(tags, "RescaleType")):
            slope, intercept = (number(tags, key) for key in ("RescaleSlope", "RescaleIntercept"))
            _set_scaling(tags, rescale_units, slope or 0.0, intercept or 0.0)
        elif not text(tags, "Units"):  # Legacy Converted PET keeps the classic tag.
            raise InputError(
                f"The PET series cannot be turned into SUV: neither {named(_MAPPINGS)} nor "
                f"{named('RescaleType')} gives a known unit. Export it in Bq/mL or in SUV."
            )


def _flatten_groups(groups: Dataset) -> dict[Any, Any]:
    elements: dict[Any, Any] = {}
    for key in _GROUP_KEYS:
        for item in items(groups, key)[:1]:
            elements.update(item.items())
    if items(groups, _MAPPINGS):
        elements[tag_of(_MAPPINGS)] = groups[_MAPPINGS]
    return elements


def _read_mappings(tags: Dataset) -> dict[Units, set[tuple[float, float]]]:
    """Return the slopes and intercepts of a frame's linear mappings to each known unit."""
    mappings: dict[Units, set[tuple[float, float]]] = {}
    for item in items(tags, _MAPPINGS):
        slope = get_value(item, "RealWorldValueSlope")
        intercept = get_value(item, "RealWorldValueIntercept") or 0.0
        for code in items(item, "MeasurementUnitsCodeSequence"):
            units = parse_units(text(code, "CodeValue") or text(code, "LongCodeValue"))
            if units and slope is not None:
                mappings.setdefault(units, set()).add((slope, intercept))
    return mappings


def _set_scaling(tags: Dataset, units: Units, slope: float, intercept: float) -> None:
    values = {
        "Units": units.name,
        "SUVType": units.suv_type or text(tags, "SUVType"),
        "RescaleSlope": repr(slope * units.scale),
        "RescaleIntercept": repr(intercept * units.scale),
    }
    for key, value in values.items():
        tags.add(DataElement(tag_of(key), "LO", value))
