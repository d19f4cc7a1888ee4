"""Every rule from DICOM to SUV, on series whose SUV is 1 until a test changes a tag."""

import numpy as np
import pytest
from dicom_support import Each, assert_anonymous, write_series
from numpy.testing import assert_allclose

from colocast.errors import InputError
from colocast.radiomics.reading import Given, read_image

GE_TIME, PHILIPS_SUV, PHILIPS_ACTIVITY = 0x0009100D, 0x70531000, 0x70531009
NOTHING = Given()
# Stored as 2, for a patient of 80 kg and 160 cm: W/H is 1/2, and the BMI is 31.25.
SCALED = {"Units": "GML", "RescaleSlope": 0.001, "PatientWeight": 80, "PatientSize": 1.6}
UNCORRECTED = {"DecayCorrection": "NONE", "CorrectedImage": "ATTN"}


@pytest.fixture
def read(tmp_path):
    def read(given=NOTHING, stored=None, **tags):
        write_series(tmp_path, stored, **tags)
        volume = read_image(tmp_path, given)
        assert_anonymous(*volume.notes)
        return volume.values[0, 0], " ".join(volume.notes)

    return read


def injected(moment):
    return {"RadiopharmaceuticalStartDateTime": moment}


def scanned(date, time):
    return {
        "SeriesDate": date,
        "SeriesTime": time,
        "AcquisitionDate": date,
        "AcquisitionTime": time,
    }


def test_each_slice_has_its_own_slope_in_floating_point(read):
    suv, _ = read(stored=np.full((3, 2, 2), 9), Units="GML", RescaleSlope=Each([1, 0.5, 0.5]))
    assert suv.tolist() == [9, 4.5, 4.5]


@pytest.mark.parametrize(
    ("kind", "male", "female"),
    [
        ("LBMJAMES128", 88 - 32, 85.6 - 37),
        ("LBM", 88 - 30, 85.6 - 37),
        ("LBMJANMA", 741_600 / 13_430, 741_600 / 16_405),
        ("IBW", 48 + 8.48, 45.5 + 7.28),
    ],
)
def test_lean_and_ideal_mass_become_body_weight(read, kind, male, female):
    for sex, mass in (("M", male), ("F", female), ("O", (male + female) / 2)):
        assert_allclose(read(**SCALED, SUVType=kind, PatientSex=sex)[0], 2 * 80 / mass)


def test_body_surface_area_becomes_body_weight(read):
    # 160^0.725 = 39.627 and 80^0.425 = 6.4389, so the area is 1.8330 m².
    assert_allclose(read(**SCALED | {"Units": "CM2ML"})[0], 2 * 80 / 18.330, rtol=1e-4)


RULES = {
    "Bq/mL": ({}, 1, "series time"),
    "already SUV": (SCALED | {"PatientWeight": None}, 2, "Stored as"),
    "intercept": ({"RescaleIntercept": 1000}, 1.5, "Warning: RescaleIntercept"),
    "grams": ({"PatientWeight": 70_000}, 1, "read as grams"),
    "MBq": ({"RadionuclideTotalDose": 280}, 1, "read as MBq"),
    "centimetres": (
        SCALED | {"SUVType": "IBW", "PatientSex": "M", "PatientSize": 152},
        2 * 80 / 48,
        "read as centimetres",
    ),
    "other half-life": ({"RadionuclideHalfLife": 1800}, 2, "60.0 min"),
    "ADMIN": ({"DecayCorrection": "ADMIN", "RadiopharmaceuticalStartTime": None}, 0.5, "ADMIN"),
    "Philips SUV": (
        {
            "Units": "CNTS",
            "private": [
                (PHILIPS_SUV, "DS", Each([0.001, 0.002, 0.003])),
                (PHILIPS_ACTIVITY, "DS", 0),
            ],
        },
        [2, 4, 6],
        "(7053,1000)",
    ),
    "Philips activity first, as bytes": (
        {"Units": "CNTS", "private": [(PHILIPS_SUV, "DS", 1), (PHILIPS_ACTIVITY, "UN", b"3.0 ")]},
        3,
        "(7053,1009)",
    ),
    "Philips block moved": (
        {
            "Units": "CNTS",
            "private": [
                (0x70530010, "LO", "Archive"),
                (0x70530011, "LO", "Philips PET Private Group"),
                (PHILIPS_SUV, "DS", 7),
                (0x70531100, "DS", 0.002),
            ],
        },
        4,
        "(7053,1000)",
    ),
    "GE time, as bytes": ({"private": [(GE_TIME, "UN", b"20240301120000.00 ")]}, 2, "GE"),
    "not GE's tag": (
        {"private": [(0x00090010, "LO", "Archive"), (GE_TIME, "DT", "20240301120000")]},
        1,
        "series time",
    ),
    "late window of a long scan": (
        {
            "RadiopharmaceuticalStartTime": "152000",
            "SeriesTime": "162000",
            "AcquisitionTime": "171000",
            "FrameReferenceTime": 3_000_000,
            "Manufacturer": "GE MEDICAL SYSTEMS",
        },
        1,
        "frame reference time",
    ),
    "midnight": (
        scanned("20240302", "003000") | {"RadiopharmaceuticalStartTime": "233000"},
        1,
        "60.0 min",
    ),
    "midnight, injection dated by the scan": (
        scanned("20240302", "003000") | injected("20240302233000"),
        1,
        "date does not fit",
    ),
    "beds on both sides of midnight, undated": (
        {
            "RadiopharmaceuticalStartTime": "225500",
            "SeriesTime": "235500",
            "AcquisitionDate": None,
            "AcquisitionTime": Each(["235500", "235900", "000300"]),
            "FrameReferenceTime": Each([0, 240_000, 480_000]),
            "Manufacturer": "GEMS",
        },
        1,
        "series time",
    ),
    "two days later": (
        injected("20240228110000") | {"RadionuclideHalfLife": 172_800},
        1,
        "2880.0 min",
    ),
    "long-lived, undated": ({"RadionuclideHalfLife": 36_000}, 0.5 * 2**0.1, "has no date"),
    "date-time alone": (
        injected("20240301100000") | {"RadiopharmaceuticalStartTime": None},
        1,
        "(0018,1078)",
    ),
    "date-time first": (injected("20240301090000"), 2, "(0018,1078)"),
    "date-time without a time": (injected("20240301"), 1, "(0018,1072)"),
    "dates shifted apart": (injected("19990101100000"), 1, "date does not fit"),
    "scan just before the injection": (injected("20240301110600"), 0.5 / 2**0.1, "6.0 min before"),
    "scan just before an undated injection, over midnight": (
        scanned("20240301", "235700") | {"RadiopharmaceuticalStartTime": "000300"},
        0.5 / 2**0.1,
        "6.0 min before",
    ),
    "1,000 grams": ({"PatientWeight": 1000}, 1 / 70, "read as grams"),
    "dates removed": (scanned(None, "110000"), 1, "60.0 min"),
    "time zones": (injected("20240301090000+0000") | {"TimezoneOffsetFromUTC": "+0100"}, 1, "60.0"),
    "long uptake": ({"RadiopharmaceuticalStartTime": "0600"}, 16, "300 min is implausible"),
    "short uptake": (
        {"RadiopharmaceuticalStartTime": "110000", "RadionuclideHalfLife": 6586},
        0.5,
        "0 min is implausible",
    ),
}


@pytest.mark.parametrize(("tags", "suv", "note"), RULES.values(), ids=RULES)
def test_rule(read, tags, suv, note):
    found, notes = read(**tags)
    assert_allclose(found, suv)
    assert note in notes


def test_without_decay_correction_each_slice_decays_to_its_own_frame(read):
    # Over a frame of one half-life, the mean activity is 1 / (2 ln 2) of that at its start.
    times = Each(["110000", "120000", "130000"])
    suv, _ = read(**UNCORRECTED, AcquisitionTime=times, ActualFrameDuration=3_600_000)
    assert_allclose(suv, np.array([1, 2, 4]) * 2 * np.log(2))


def test_a_reset_series_time_gives_way_to_the_frame_reference_time(read):
    # The same frames, whose reference times lead back to 11:00 plus the frame's mean time.
    suv, notes = read(
        SeriesTime="150000",
        AcquisitionTime=Each(["110000", "111000", "112000"]),
        FrameReferenceTime=Each([0, 600_000, 1_200_000]),
        ActualFrameDuration=3_600_000,
    )
    assert_allclose(suv, 2 * np.log(2))
    assert "frame reference time" in notes


REFUSED = {
    "weight absent": ({"PatientWeight": None}, r"\(0010,1030\).*'weight_kg'"),
    "weight zero": ({"PatientWeight": 0}, r"\(0010,1030\).*'weight_kg'"),
    "weight varies": ({"PatientWeight": Each([70, 70, 80])}, "differs.*'weight_kg'"),
    "dose": ({"RadionuclideTotalDose": None}, r"\(0018,1074\).*'dose_mbq'"),
    "dose in kBq": ({"RadionuclideTotalDose": 280e3}, "cannot be SUV"),
    "height": ({"Units": "CM2ML"}, r"\(0010,1020\).*'height_cm'"),
    "sex": (SCALED | {"SUVType": "LBM"}, r"\(0010,0040\).*'sex'"),
    "half-life": ({"RadionuclideHalfLife": None}, r"\(0018,1075\)"),
    "injection": ({"RadiopharmaceuticalStartTime": None}, r"\(0018,1078\).*\(0018,1072\)"),
    "injection over an hour after": ({"RadiopharmaceuticalStartTime": "120001"}, "23 half-lives"),
    "dated over an hour after": (injected("20240301120001"), "23 half-lives"),
    "long-lived, undated": ({"RadionuclideHalfLife": 41_400}, "has no date"),
    "long-lived, two half-lives before": (
        injected("20240228110000") | {"RadionuclideHalfLife": 86_400},
        "does not fit",
    ),
    "negative dose": ({"RadionuclideTotalDose": -280e6}, r"\(0018,1074\)"),
    "unknown sex": (SCALED | {"SUVType": "IBW", "PatientSex": "X"}, r"\(0010,0040\)"),
    "zero height": (SCALED | {"SUVType": "IBW", "PatientSize": 0}, r"\(0010,1020\)"),
    "counts from another vendor": (
        {"Units": "CNTS", "Manufacturer": "SIEMENS", "private": [(PHILIPS_SUV, "DS", 0.001)]},
        "only a Philips factor",
    ),
    "long-lived, dated after": (
        injected("20240305100000") | {"RadionuclideHalfLife": 282_276},
        "does not fit",
    ),
    "decay correction": ({"DecayCorrection": None}, r"\(0054,1102\)"),
    "frame duration": (UNCORRECTED, r"\(0018,1242\)"),
    "frame reference": ({"SeriesTime": "150000", "ActualFrameDuration": 1}, r"\(0054,1300\)"),
    "counts": ({"Units": "CNTS"}, "Philips factor"),
    "other units": ({"Units": "PROPCNTS"}, r"\(0054,1001\)"),
    "units vary": ({"Units": Each(["BQML", "BQML", "GML"])}, "differs between slices"),
    "unknown SUV type": (SCALED | {"SUVType": "BSA"}, r"\(0054,1006\)"),
    "Bq/mL labelled SUV": ({"Units": "GML"}, "cannot be SUV"),
    "no slope": ({"RescaleSlope": None}, r"\(0028,1053\)"),
    "zero slope": ({"RescaleSlope": Each([1, 0, 1])}, r"\(0028,1053\)"),
}


@pytest.mark.parametrize(("tags", "message"), REFUSED.values(), ids=REFUSED)
def test_refusal(read, tags, message):
    with pytest.raises(InputError, match=message) as caught:
        read(**tags)
    assert_anonymous(str(caught.value))


def test_the_manifest_supplies_or_overrides_a_tag(read):
    suv, notes = read(Given(weight_kg=140, dose_mbq=140), PatientWeight=0)
    assert_allclose(suv, 4)
    assert "supplied weight_kg" in notes
    assert "dose_mbq overrides RadionuclideTotalDose" in notes
    suv, _ = read(
        Given(height_cm=152, sex="female"), **SCALED | {"PatientSize": None}, SUVType="IBW"
    )
    assert_allclose(suv, 2 * 80 / 45.5)


@pytest.mark.parametrize("factor", [(PHILIPS_SUV, "DS", 0.0005), (PHILIPS_ACTIVITY, "DS", 1)])
@pytest.mark.parametrize(
    "row", [{"weight_kg": 140}, {"dose_mbq": 140}, {"injection_time": "09:00"}]
)
def test_the_manifest_corrects_philips_counts(read, factor, row):
    tags = {"Units": "CNTS", "Manufacturer": "Philips Medical Systems", "private": [factor]}
    assert_allclose(read(**tags)[0], 1)
    suv, notes = read(Given(**row), **tags)
    assert_allclose(suv, 2)
    assert f"{next(iter(row))} overrides" in notes


def test_the_manifest_supplies_the_times_that_the_tags_lack(read):
    given = Given(injection_time="2024-02-29 11:00", half_life_s=86_400)
    assert_allclose(read(given, RadionuclideHalfLife=None)[0], 1)
    assert_allclose(read(Given(scan_time="12:00"), SeriesTime="150000")[0], 2)


def test_a_weight_that_changes_nothing_is_noted(read):
    suv, notes = read(Given(weight_kg=50), **SCALED)
    assert_allclose(suv, 2)
    assert "weight_kg was not used" in notes
    assert "Warning: the manifest's weight_kg differs by -37.5%" in notes


@pytest.mark.parametrize(
    "row",
    [
        {"weight_kg": 0},
        {"weight_kg": np.nan},
        {"dose_mbq": 3e8},
        {"height_cm": 1.7},
        {"sex": "1"},
        {"units": "mCi"},
        {"injection_time": "0.4375"},
        {"scan_time": "2024-03-01"},
        {"scan_time": "2024-13-01 10:00"},
    ],
)
def test_a_manifest_value_in_another_unit_is_refused(row):
    with pytest.raises(InputError, match=next(iter(row))):
        Given(**row)
