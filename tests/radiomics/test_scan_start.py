"""The scan's start under DecayCorrection START. It is 11:00, which gives SUV 1, in every test."""

import numpy as np
import pytest
from dicom_support import Each, assert_anonymous, write_series
from numpy.testing import assert_allclose

from colocast.errors import InputError
from colocast.radiomics.reading import Given, read_image

SIEMENS_START = (0x00711022, "DT", "20240301110000")
# In a frame of one half-life, the activity equals its mean after log2(2 ln 2) half-lives.
MEAN_DELAY_MS = round(3_600_000 * np.log2(2 * np.log(2)))
OFFSETS_MS = np.array([300_000, 600_000, 900_000])
BEDS = {"AcquisitionTime": Each(["110500", "111000", "111500"]), "ActualFrameDuration": 3_600_000}
MID_FRAME_BEDS = BEDS | {"FrameReferenceTime": Each(map(int, OFFSETS_MS + MEAN_DELAY_MS))}
GE_BEDS = BEDS | {"FrameReferenceTime": Each(map(int, OFFSETS_MS))}


@pytest.fixture
def read_series(tmp_path):
    def read_series(**tags):
        stored = np.full((3, 4, 5), 2000)
        stored[:, 0, 0] = 9000
        write_series(tmp_path, stored, **tags)
        scan = read_image(tmp_path, Given())
        assert_anonymous(*scan.notes)
        return scan.values[0, 0], " ".join(scan.notes)

    return read_series


@pytest.mark.parametrize("series_time", ["093000", "103000", "150000", None])
@pytest.mark.parametrize(
    ("manufacturer", "tags"),
    [
        ("SIEMENS", {"private": [SIEMENS_START], "AcquisitionTime": "113000"}),
        ("Siemens Healthineers", MID_FRAME_BEDS),
        ("Philips", MID_FRAME_BEDS),
        ("GE MEDICAL SYSTEMS", GE_BEDS | {"ActualFrameDuration": None}),
    ],
)
def test_a_series_time_alone_is_not_evidence(read_series, manufacturer, tags, series_time):
    suv, notes = read_series(Manufacturer=manufacturer, SeriesTime=series_time, **tags)
    assert_allclose(suv, 1, rtol=1e-6)
    assert "Warning" not in notes


@pytest.mark.parametrize("manufacturer", ["GEMS", "ge healthcare", "General Electric", "GE_MED"])
def test_ge_start_has_no_mid_frame_time(read_series, manufacturer):
    assert_allclose(read_series(Manufacturer=manufacturer, **GE_BEDS)[0], 1)


@pytest.mark.parametrize("manufacturer", ["United Imaging", "Image Generator", None])
def test_unknown_vendor_gets_the_general_rule_and_a_warning(read_series, manufacturer):
    suv, notes = read_series(Manufacturer=manufacturer, **MID_FRAME_BEDS)
    assert_allclose(suv, 1, rtol=1e-6)
    assert "Warning: Manufacturer" in notes


def test_private_start_may_be_bytes_and_belongs_to_one_vendor(read_series):
    late_start = [(0x00711022, "UN", b"20240301120000")]
    assert_allclose(read_series(Manufacturer="CPS", private=late_start)[0], 2)
    assert_allclose(read_series(Manufacturer="Philips", private=late_start)[0], 1)


def test_equal_times_on_different_dates_are_not_evidence(read_series):
    tags = {"SeriesDate": "20240302", "SeriesTime": "110500", "AcquisitionTime": "110500"}
    assert_allclose(read_series(Manufacturer="GE", FrameReferenceTime=300_000, **tags)[0], 1)


def test_negative_frame_reference_time_is_refused(read_series):
    with pytest.raises(InputError, match=r"\(0054,1300\).*'scan_time'"):
        read_series(Manufacturer="GE", SeriesTime="150000", FrameReferenceTime=-1)


@pytest.mark.parametrize(
    "tags",
    [
        {"SeriesTime": "111000"},
        {"AcquisitionTime": "111500"},
    ],
    ids=["series time moved to one bed's", "one acquisition time for all beds"],
)
def test_decay_factors_settle_a_disagreement_between_slices(read_series, tags):
    tags = GE_BEDS | {"Manufacturer": "GE"} | tags
    factors = Each(np.round(2 ** ((OFFSETS_MS + MEAN_DELAY_MS) / 3_600_000), 5))
    suv, notes = read_series(DecayFactor=factors, **tags)
    assert_allclose(suv, 1)
    assert "Warning" not in notes
    suv, notes = read_series(DecayFactor=1, **tags)
    assert_allclose([suv.min(), suv.max()], [1, 2 ** (1 / 6)])
    assert "Warning: the slices' tags put the scan's start up to 600 s apart" in notes


@pytest.mark.parametrize("date", ["19000101", "20240301"])
def test_an_injection_at_a_placeholder_midnight_yields_to_its_time_tag(read_series, date):
    suv, _ = read_series(RadiopharmaceuticalStartDateTime=f"{date}000000")
    assert_allclose(suv, 1)


def test_injection_tags_that_disagree_are_a_warning(read_series):
    suv, notes = read_series(RadiopharmaceuticalStartDateTime="20240301090000")
    assert_allclose(suv, 2)
    assert "Warning: RadiopharmaceuticalStartTime (0018,1072) differs by 60 min" in notes


def test_a_vendor_start_at_a_placeholder_midnight_is_ignored(read_series):
    suv, _ = read_series(Manufacturer="SIEMENS", private=[(0x00711022, "DT", "19000101000000")])
    assert_allclose(suv, 1)


def test_a_vendor_start_after_the_acquisition_is_a_warning(read_series):
    suv, notes = read_series(Manufacturer="SIEMENS", private=[(0x00711022, "DT", "20240301113000")])
    assert_allclose(suv, 2**0.5)
    assert "Warning: the vendor's scan start" in notes


def test_a_scan_time_that_the_tags_make_unnecessary_is_noted(tmp_path):
    write_series(tmp_path)
    assert "scan_time was not used" in " ".join(
        read_image(tmp_path, Given(scan_time="11:30")).notes
    )
