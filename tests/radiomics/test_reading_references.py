"""The published SUV objects and two real scans."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import shared_file

from colocast.errors import InputError
from colocast.radiomics.reading import Given, read_image, read_mask, stored_to_world

OBJECTS = ["0_0", "1_0", "2_0", "2_1", "2_3", "2_4", "3_0", "3_2", "3_3", "4_0", "4_1"]


@pytest.mark.parametrize("name", [f"DRO_{number}" for number in OBJECTS])
def test_suv_object(name, tmp_path):
    path = shared_file(f"data/pet/suv_objects/{name}.zip")
    row = pd.read_csv(path.with_name("expected.csv"), index_col="object").loc[name]
    with zipfile.ZipFile(path) as archive:
        (tmp_path / "mask.nii.gz").write_bytes(archive.read(f"{name}/mask/DRO_mask.nii.gz"))
    volume = read_image(path, Given())
    mask = read_mask(tmp_path / "mask.nii.gz", volume, Given())
    drawn = read_mask(path, volume, Given())
    assert mask.sum() == 203_202
    # The object's contours are a little smaller than its mask, and cover 16 slices of its 18.
    assert not (drawn & ~mask).any()
    for suv in (volume.values[mask], volume.values[drawn]):
        assert_allclose(
            [suv.min(), np.median(suv), suv.max()],
            [row.suv_min, row.suv_median, row.suv_max],
            atol=row.abs_tolerance,
        )


def read_masked_suv(name, tmp_path):
    """Return the SUVs in the NIfTI mask of an IBSI-SUV 3.1.0 object, and the scan's notes."""
    path = shared_file(f"data/pet/suv_objects_v3/{name}.zip")
    with zipfile.ZipFile(path) as archive:
        (member,) = (member for member in archive.namelist() if member.endswith(".nii.gz"))
        (tmp_path / "mask.nii.gz").write_bytes(archive.read(member))
    scan = read_image(path, Given())
    return scan.values[read_mask(tmp_path / "mask.nii.gz", scan, Given())], " ".join(scan.notes)


def test_every_object_of_the_current_standard(tmp_path):
    expected = pd.read_csv(shared_file("data/pet/suv_objects_v3/expected.csv"), dtype=str)
    assert len(expected) >= 16
    actual = []
    for name in expected["id"]:
        try:
            suv, _ = read_masked_suv(name, tmp_path)
            actual.append([name, *(f"{value:.2f}" for value in np.percentile(suv, [0, 50, 100]))])
        except InputError:
            actual.append([name, *["ERROR"] * 3])
    assert actual == expected.to_numpy().tolist()


def test_real_series_that_began_before_its_injection(tmp_path):
    suv, notes = read_masked_suv("validation_01", tmp_path)
    assert_allclose([suv.max(), suv.mean()], [5.636, 4.952], atol=5e-4)
    assert "Warning" not in notes


def test_real_series_whose_slices_disagree_on_the_start(tmp_path):
    suv, notes = read_masked_suv("validation_13", tmp_path)
    assert_allclose(suv.max(), 2.448, atol=5e-4)
    assert "DecayFactor" in notes


@pytest.mark.parametrize(
    ("case", "structure", "voxels", "highest", "mean", "hottest"),
    [
        ("STS_001", "GTV_Mass", 5095, 7.9107, 2.5552, 66.52),
        ("STS_002", None, 555, 21.6757, 7.3696, 21.68),
    ],
)
def test_real_scan(case, structure, voxels, highest, mean, hottest):
    folder = shared_file(f"data/pet/sts_dicom/{case}")
    volume = read_image(folder, Given())
    mask = read_mask(folder / "mask", volume, Given(structure=structure))
    suv = volume.values[mask]
    assert mask.sum() == voxels
    assert_allclose([suv.max(), suv.mean()], [highest, mean], atol=5e-5)
    assert_allclose(volume.values.max(), hottest, atol=5e-3)
    assert "Warning" not in " ".join(volume.notes)

    labels = shared_file(f"data/pet/sts_nifti/{case}_mask.nii.gz")
    assert_array_equal(read_mask(labels, volume, Given()), mask)
    crop = read_image(labels.with_name(f"{case}_suv.nii.gz"), Given())
    start = np.rint(np.linalg.solve(volume.affine, crop.affine[:, 3])[:3]).astype(int)
    window = tuple(map(slice, start, start + crop.values.shape, strict=True))
    assert_allclose(volume.values[window], crop.values, atol=1e-3)


def test_file_indices_lead_to_the_same_voxel():
    import nibabel

    path = shared_file("data/pet/sts_nifti/STS_044_suv.nii.gz")
    volume = read_image(path, Given())
    index = np.linalg.solve(volume.affine, stored_to_world(path) @ [11, 7, 9, 1])
    found = volume.values[tuple(np.rint(index[:3]).astype(int))]
    assert found == nibabel.load(path).dataobj[11, 7, 9]
