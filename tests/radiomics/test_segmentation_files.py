"""DICOM SEG and 3D Slicer segmentations, with overlapping segments."""

import nrrd
import numpy as np
import pandas as pd
import pytest
from dicom_support import (
    FRAME,
    assert_anonymous,
    dataset,
    make_geometry_groups,
    write_multiframe,
    write_series,
)
from numpy.testing import assert_array_equal
from pydicom import dcmread, uid

from colocast.data.schema import FileFormat
from colocast.errors import InputError
from colocast.radiomics.manifest import read_manifest
from colocast.radiomics.reading import Given, read_image, read_mask

# As (slice, row, column). The second segment overlaps the first, and has two parts.
TUMOUR, NODES = np.zeros((2, 6, 5, 7), dtype=bool)
TUMOUR[1:3, 1:4, 2:6] = NODES[2, 0:2, 1:3] = NODES[5, 3, 4] = True
SEGMENTS = {"Lovelace": TUMOUR, "Läsion 2": NODES}


def convert_to_ras(mask):
    return mask.T[::-1, ::-1]


@pytest.fixture
def scan(tmp_path):
    write_series(tmp_path / "pet", np.full(TUMOUR.shape, 4000))
    return read_image(tmp_path / "pet", Given())


def write_seg(path, volumes, segmentation_type="BINARY", *, upsampling=1, **options):
    """Write the slices of `volumes` that are not empty, on a grid `upsampling` times as fine."""
    frames, groups = [], []
    for segment_number, volume in enumerate(volumes, 1):
        fine = volume.repeat(upsampling, 0).repeat(upsampling, 1).repeat(upsampling, 2)
        origin = np.array([4, 2, 3]) * (0.5 / upsampling - 0.5)
        for index in np.flatnonzero(fine.any(axis=(1, 2)))[::-1]:
            position = origin + np.array([0, 0, 3 * index / upsampling])
            frames.append(fine[index])
            groups.append(
                {
                    "PlanePositionSequence": [dataset(ImagePositionPatient=position.tolist())],
                    "SegmentIdentificationSequence": [
                        dataset(ReferencedSegmentNumber=segment_number)
                    ],
                }
            )
    tags = {
        "syntax": uid.ExplicitVRLittleEndian,
        "Modality": "SEG",
        "SpecificCharacterSet": "ISO_IR 192",
        "FrameOfReferenceUID": FRAME,
        "SegmentationType": segmentation_type,
        "SegmentSequence": [
            dataset(SegmentNumber=number, SegmentLabel=name)
            for number, name in enumerate(SEGMENTS, 1)
        ],
    }
    shared = make_geometry_groups([2 / upsampling, 4 / upsampling], SliceThickness=3 / upsampling)
    return write_multiframe(
        path, uid.SegmentationStorage, np.array(frames), groups, shared, **tags | options
    )


def write_slicer_file(path, layers, fields):
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([np.full(3, np.nan), np.diag([4, 2, 3])]),
        "space origin": np.zeros(3),
    }
    nrrd.write(str(path), np.uint8([layer.T for layer in layers]), header | fields)
    # pynrrd writes only ASCII, and Slicer UTF-8.
    path.write_bytes(path.read_bytes().replace(b"Lasion", "Läsion".encode()))
    return path


def assert_segments_are_chosen(path, scan, expected=(TUMOUR, NODES)):
    for structures, mask in zip((("lovelace", 1), ("Läsion 2", "2")), expected, strict=True):
        for structure in structures:
            actual = read_mask(path, scan, Given(structure=structure))
            assert_array_equal(actual, convert_to_ras(mask))
    with pytest.raises(InputError, match=r"needs a choice.*numbered 1, 2") as caught:
        read_mask(path, scan, Given())
    assert_anonymous(str(caught.value))


@pytest.mark.parametrize("upsampling", [1, 2])
def test_binary_seg_on_the_pet_or_ct_grid(tmp_path, scan, upsampling):
    write_seg(tmp_path / "pet/seg.dcm", SEGMENTS.values(), upsampling=upsampling)
    assert_segments_are_chosen(tmp_path / "pet", scan)
    assert_array_equal(read_image(tmp_path / "pet", Given()).values, scan.values)


def test_fractional_seg_is_cut_at_one_half(tmp_path, scan):
    volumes = [np.where(mask, 51, 49).astype(np.uint8) for mask in SEGMENTS.values()]
    options = {"MaximumFractionalValue": 100, "syntax": uid.RLELossless}
    assert_segments_are_chosen(write_seg(tmp_path / "seg", volumes, "FRACTIONAL", **options), scan)


def test_label_map_seg(tmp_path, scan):
    path = write_seg(tmp_path / "seg", [np.where(NODES, 2, TUMOUR).astype(np.uint8)], "LABELMAP")
    assert_segments_are_chosen(path, scan, (TUMOUR & ~NODES, NODES))


def test_the_only_filled_segment_needs_no_choice(tmp_path, scan):
    mask = read_mask(write_seg(tmp_path / "seg", [TUMOUR & False, NODES]), scan, Given())
    assert_array_equal(mask, convert_to_ras(NODES))


def test_seg_in_another_frame_or_cut_short_is_refused(tmp_path, scan):
    path = write_seg(tmp_path / "seg", [TUMOUR], FrameOfReferenceUID="1.2.3")
    with pytest.raises(InputError, match="another frame of reference"):
        read_mask(path, scan, Given())
    content = write_seg(path, [TUMOUR]).read_bytes()
    for size in range(132, len(content), 29):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match="damaged or cut short"):
            read_mask(path, scan, Given())


def test_slicer_segments_by_name(tmp_path, scan):
    path = tmp_path / "mask.seg.nrrd"
    names = {"Segment0_Name": "Lovelace", "Segment1_Name": "Lasion 2"}
    layered = {"Segment0_Layer": "1", "Segment1_Layer": "0"}
    layered |= {"Segment0_LabelValue": "1", "Segment1_LabelValue": "1"}
    assert_segments_are_chosen(write_slicer_file(path, [NODES, TUMOUR], names | layered), scan)
    assert_segments_are_chosen(write_slicer_file(path, [TUMOUR, NODES], names), scan)
    shared = {"Segment0_LabelValue": "1", "Segment1_LabelValue": "2"}
    write_slicer_file(path, [np.where(NODES, 2, TUMOUR)], names | shared)
    assert_segments_are_chosen(path, scan, (TUMOUR & ~NODES, NODES))


def test_seg_whose_slice_thickness_is_less_than_its_spacing(tmp_path, scan):
    expected = np.zeros_like(TUMOUR)
    expected[1:5, 1:4, 2:6] = True
    path = write_seg(tmp_path / "seg.dcm", [expected])
    segmentation = dcmread(path)
    segmentation.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness = 1
    segmentation.save_as(path)
    assert_array_equal(read_mask(path, scan, Given()), convert_to_ras(expected))


@pytest.mark.parametrize(("volumes", "expected"), [([TUMOUR, NODES], NODES), ([TUMOUR], TUMOUR)])
def test_a_final_mask_with_several_segments_is_chosen_by_name(tmp_path, scan, volumes, expected):
    row = {
        "id": 1,
        "image": str(tmp_path / "pet"),
        "mask": str(write_seg(tmp_path / "original.dcm", SEGMENTS.values())),
        "final_mask": str(write_seg(tmp_path / "corrected.dcm", volumes)),
        "structure": "Läsion 2",
    }
    (case,) = read_manifest(pd.DataFrame([row]), FileFormat())
    assert_array_equal(case.read()[1].input_mask, convert_to_ras(expected))
