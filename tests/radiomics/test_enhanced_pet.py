"""Enhanced and Legacy Converted PET, whose stored value of 1,000 is SUV 1 by default."""

import numpy as np
import pytest
from dicom_support import (
    DRUG,
    TAGS,
    assert_anonymous,
    dataset,
    make_geometry_groups,
    write_multiframe,
)
from numpy.testing import assert_allclose
from pydicom import uid

from colocast.errors import InputError
from colocast.radiomics.reading import Given, read_image

COMMON_KEYS = ("PatientName", "Modality", "SeriesInstanceUID", "PatientWeight")
INJECTION = DRUG | {"RadiopharmaceuticalStartDateTime": "20240301100000+0100"}
ENHANCED_TAGS = {key: TAGS[key] for key in COMMON_KEYS} | {
    "AttenuationCorrected": "YES",
    "DecayCorrected": "YES",
    "DecayCorrectionDateTime": "20240301110000+0100",
}
NO_OVERRIDES = Given()


def make_mappings(**slope_by_units):
    items = []
    for units, slope in slope_by_units.items():
        code = dataset(**{"CodeValue" if len(units) <= 16 else "LongCodeValue": units})
        items.append(dataset(MeasurementUnitsCodeSequence=[code], RealWorldValueSlope=slope))
    return {"RealWorldValueMappingSequence": items}


def make_transformation(rescale_type, slope=2):
    item = dataset(RescaleSlope=slope, RescaleIntercept=0, RescaleType=rescale_type)
    return {"PixelValueTransformationSequence": [item]}


ACTIVITY = make_mappings(**{"Bq/ml": 2.0})


@pytest.fixture
def read_frames(tmp_path):
    def read_frames(
        shared=ACTIVITY,
        per_frame=({},) * 3,
        *,
        overrides=NO_OVERRIDES,
        injection=INJECTION,
        sop_class=uid.EnhancedPETImageStorage,
        syntax=uid.ExplicitVRLittleEndian,
        **tags,
    ):
        """Return each slice's SUV from the feet up. The file stores them from the head down."""
        positions = ([dataset(ImagePositionPatient=[0, 0, z])] for z in (0, 3, 6))
        groups = [
            frame | {"PlanePositionSequence": position}
            for frame, position in zip(per_frame, positions, strict=True)
        ]
        path = write_multiframe(
            tmp_path / "pet.dcm",
            sop_class,
            np.full((3, 4, 5), 1000, np.int16) * np.int16([3, 2, 1])[:, None, None],
            groups[::-1],
            make_geometry_groups([2, 4]) | shared,
            syntax=syntax,
            RadiopharmaceuticalInformationSequence=[dataset(**injection)],
            **ENHANCED_TAGS | tags,
        )
        scan = read_image(path, overrides)
        assert_anonymous(*scan.notes)
        assert_allclose(scan.spacing, [4, 2, 3])
        return scan.values[0, 0] / [1, 2, 3]

    return read_frames


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]
)
def test_each_frame_has_its_own_mapping(read_frames, syntax):
    per_frame = [make_mappings(**{"Bq/ml": slope}) for slope in (2.0, 4.0, 1.0)]
    assert_allclose(
        read_frames(make_transformation("BQML", 9), per_frame, syntax=syntax), [1, 2, 0.5]
    )


def test_body_weight_suv_is_preferred_to_another_suv_and_that_to_activity(read_frames):
    slopes = {"counts": 7.0, "Bq/ml": 2.0, "g/ml{SUVlbm(James128)}": 0.002}
    patient = {"PatientWeight": 80, "PatientSize": 1.6, "PatientSex": "M"}
    assert_allclose(read_frames(make_mappings(**slopes), **patient), 2 * 80 / (88 - 32))
    mappings = make_mappings(**slopes, **{"g/ml{SUVbw}": 0.005})
    assert_allclose(read_frames(mappings, **patient), 5)
    assert_allclose(read_frames(mappings, overrides=Given(weight_kg=140), **patient), 2)


def test_without_a_mapping_the_rescale_type_gives_the_units(read_frames):
    assert_allclose(read_frames(make_transformation("BQML")), 1)
    assert_allclose(read_frames(make_transformation("GML", 0.003)), 3)


def test_uncorrected_frames_refer_to_their_own_times(read_frames):
    per_frame = [
        {"FrameContentSequence": [dataset(FrameReferenceDateTime=f"20240301{hour}0000+0000")]}
        for hour in (10, 11, 12)
    ]
    tags = {"DecayCorrected": "NO", "DecayCorrectionDateTime": None}
    assert_allclose(read_frames(per_frame=per_frame, **tags), [1, 2, 4])
    content = dataset(FrameAcquisitionDateTime="20240301110000", FrameAcquisitionDuration=3.6e6)
    assert_allclose(
        read_frames(per_frame=[{"FrameContentSequence": [content]}] * 3, **tags), 2 * np.log(2)
    )


def test_legacy_converted_pet_keeps_the_classic_rules(read_frames):
    classic = dataset(**{key: TAGS[key] for key in TAGS.keys() - {*COMMON_KEYS, "RescaleSlope"}})
    suv = read_frames(
        {"UnassignedSharedConvertedAttributesSequence": [classic]} | make_transformation("US"),
        sop_class=uid.LegacyConvertedEnhancedPETImageStorage,
        injection=DRUG,
        **dict.fromkeys(ENHANCED_TAGS.keys() - set(COMMON_KEYS)),
    )
    assert_allclose(suv, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"injection": DRUG}, r"needs the injection's .*\(0018,1078\)"),
        ({"DecayCorrectionDateTime": None}, r"\(0018,9701\)"),
        ({"DecayCorrected": None}, r"\(0018,9758\)"),
        ({"AttenuationCorrected": "NO"}, r"no attenuation correction in .*\(0018,9759\)"),
        ({"shared": make_transformation("US")}, "known unit"),
    ],
)
def test_incomplete_enhanced_pet_is_refused(read_frames, arguments, message):
    with pytest.raises(InputError, match=message):
        read_frames(**arguments)
