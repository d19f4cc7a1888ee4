"""Images that are not DICOM, in the units that the manifest states."""

import datetime

import nibabel
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import colocast
from colocast.errors import InputError
from colocast.radiomics.reading import Given, read_image

SUV = np.full((12, 12, 12), 0.7)
SUV[4:8, 4:8, 4:8] = 9
# After one half-life, 280 MBq in 70 kg is 2 kBq/mL.
INJECTION = {"weight_kg": 70, "dose_mbq": 280, "half_life_s": 3600}


def save_image(directory, values, voxel_mm=4):
    nibabel.save(nibabel.Nifti1Image(values, np.diag([*[voxel_mm] * 3, 1])), directory / "pet.nii")
    return directory / "pet.nii"


@pytest.mark.parametrize(
    ("units", "factor", "times"),
    [
        ("kBq/mL", 2, {"injection_time": "9:45", "scan_time": "10:45:00"}),
        ("Bq/ml", 2000, {"injection_time": "11:30 PM", "scan_time": "12:30 AM"}),
        ("BQML", 2000, {"injection_time": "2024-03-01T10:00", "scan_time": "110000"}),
        ("kBq/cc", 2, {"injection_time": "01/03/2024 23:30", "scan_time": "2 Mar 2024 00:30"}),
        ("kBq/cm³", 2, {"injection_time": "2024/3/1 23:30", "scan_time": "2024/3/2 0:30"}),
        ("MBq/cc", 0.002, {"uptake_min": 60}),
    ],
)
def test_activity_is_converted(tmp_path, units, factor, times):
    scan = read_image(save_image(tmp_path, SUV * factor), Given(units=units, **INJECTION, **times))
    assert_allclose(scan.values, SUV)
    assert scan.acquisition.uptake_minutes == 60
    assert "Warning" not in " ".join(scan.notes)


def test_the_default_half_life_is_that_of_fluorine_18(tmp_path):
    overrides = Given(units="kBq/mL", weight_kg=70, dose_mbq=280, uptake_min=109.77)
    scan = read_image(save_image(tmp_path, SUV * 2), overrides)
    assert_allclose(scan.values, SUV)
    assert "fluorine-18" in " ".join(scan.notes)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"weight_kg": None}, "'weight_kg'"),
        ({"dose_mbq": None}, "'dose_mbq'"),
        ({"uptake_min": None, "injection_time": "10:00"}, "'scan_time'"),
        ({"injection_time": "10:00", "scan_time": "11:30"}, "'uptake_min' is 60"),
        (
            {"half_life_s": 282_276, "injection_time": "01/03/2024 9:00", "scan_time": "10:00"},
            "has no date",
        ),
        ({"half_life_s": 109.77}, "33 half-lives"),
        ({"units": "MBq/mL"}, "cannot be SUV"),
    ],
)
def test_incomplete_or_contradictory_rows_are_refused(tmp_path, row, message):
    overrides = Given(**INJECTION | {"units": "kBq/mL", "uptake_min": 60} | row)
    with pytest.raises(InputError, match=message):
        read_image(save_image(tmp_path, SUV * 2), overrides)


def test_kilobecquerels_do_not_pass_as_suv(tmp_path):
    assert "Warning" not in " ".join(read_image(save_image(tmp_path, SUV), Given()).notes)
    note = read_image(save_image(tmp_path, SUV * 3.5), Given()).notes[-1]
    assert note.startswith("Warning: the median of the image's tissue is 2.4")
    torso = save_image(tmp_path, SUV * 3.5, voxel_mm=20)
    with pytest.raises(InputError, match=r"kBq/mL.*'units' column"):
        read_image(torso, Given())
    assert "Warning" not in " ".join(read_image(torso, Given(units="SUV")).notes)


@pytest.mark.parametrize("file_name", ["manifest.csv", "manifest.xlsx", None])
@pytest.mark.parametrize(
    "times",
    [
        (datetime.time(9, 45), datetime.time(10, 45)),
        (datetime.datetime(2024, 3, 1, 9, 45), datetime.datetime(2024, 3, 1, 10, 45)),
    ],
    ids=["times", "date-times"],
)
def test_typed_times_in_a_manifest(tmp_path, file_name, times):
    row = {"id": 1, "image": str(save_image(tmp_path, SUV * 2)), "units": "kBq/mL", **INJECTION}
    row |= {"injection_time": times[0], "scan_time": times[1]}
    manifest = pd.DataFrame([row | dict.fromkeys(("seed_i", "seed_j", "seed_k"), 5)])
    if file_name:
        write = manifest.to_csv if file_name.endswith("csv") else manifest.to_excel
        write(manifest := tmp_path / file_name, index=False)
    table = colocast.extract_manifest(manifest, jobs=1)
    assert table.stat_max.item() == pytest.approx(9), table.problem.item()
    assert table.pet_uptake_min.item() == 60
