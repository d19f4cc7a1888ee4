"""Thresholds, the input mask's proportion, acquisition columns, exports and corrected masks."""

import base64
import io
import re

import nibabel
import numpy as np
import pandas as pd
import pytest
from dicom_support import assert_anonymous, write_series
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import colocast
from colocast import InputError, InputWarning
from colocast.radiomics import batch
from colocast.radiomics.extraction import Extraction
from colocast.radiomics.reading import Given, read_image

SPACING, AFFINE = (4, 4, 4), np.diag([4.0, 4, 4, 1])
# A lesion of 64 voxels with a core of 8, and a separate lesion of 27.
SUV = np.full((24, 14, 14), 0.6)
SUV[3:7, 4:8, 4:8], SUV[4:6, 5:7, 5:7], SUV[10:13, 4:7, 4:7] = 3, 10, 4.5
MASK = np.zeros(SUV.shape, dtype=np.uint8)
MASK[2:14, 3:9, 3:9] = 1


def save_nifti(path, values):
    nibabel.save(nibabel.Nifti1Image(values, AFFINE), path)


def load_values(path):
    return np.asarray(nibabel.load(path).dataobj)


@pytest.fixture
def run_extraction(tmp_path):
    save_nifti(tmp_path / "pet.nii", SUV)
    save_nifti(tmp_path / "mask.nii", MASK)

    def run_extraction(rows=({},), **options):
        defaults = {"id": "a", "image": "pet.nii", "mask": "mask.nii"}
        pd.DataFrame([defaults | row for row in rows]).to_csv(tmp_path / "m.csv", index=False)
        return colocast.extract_manifest(tmp_path / "m.csv", tmp_path / "f.csv", jobs=1, **options)

    return run_extraction


@pytest.mark.parametrize(
    ("settings", "voxel_count", "total"),
    [
        ({}, 8, 80),
        ({"threshold_suv": 2.5}, 64, 248),
        ({"all_components": True}, 35, 201.5),
        ({"threshold_suv": 2.5, "all_components": True}, 91, 369.5),
    ],
)
def test_threshold_and_components(settings, voxel_count, total):
    row = colocast.extract_features(SUV, SPACING, MASK, **settings)
    assert row["morph_vol_approx"] == voxel_count * 64
    assert row["morph_integ_int"] == pytest.approx(total / voxel_count * row["morph_volume"])
    assert (row["extraction"] == Extraction().text) == (not settings)


def test_all_components_leave_out_an_organ():
    values = SUV.copy()
    values[13, 4:7, 4:7], values[14:20, 3:9, 3:9] = 3.5, 40
    box = np.ones(SUV.shape)
    settings = {"threshold_suv": 2.5, "all_components": True, "seed": (4, 5, 5)}
    assert (
        "over twice the peak" in colocast.extract_features(values, SPACING, box, **settings)["note"]
    )
    row = colocast.extract_features(values, SPACING, box, organ=(17, 5, 5), **settings)
    assert row["stat_max"] == 10
    assert 91 <= row["morph_vol_approx"] / 64 <= 100
    assert "watershed" in row["note"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 2.5}, "use threshold_suv"),
        ({"threshold": 0.5, "threshold_suv": 2.5}, "not both"),
        ({"threshold_suv": 11}, "10.00, is below threshold_suv"),
        ({"all_components": True}, "a mask or a box"),
    ],
)
def test_unusable_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        colocast.extract_features(SUV, SPACING, seed=(4, 5, 5), **settings)


def test_the_default_settings_text_is_that_of_saved_models():
    expected = "colocast-radiomics-1 features=ibsi threshold=0.4 bins=20 resample=no"
    assert Extraction().text == expected


def test_the_page_draws_the_input_mask_and_states_the_proportion_kept(run_extraction, tmp_path):
    note = run_extraction().note.item()
    assert "Warning: The volume keeps 1% of the input mask" in note
    assert (
        run_extraction(threshold_suv=2.5, all_components=True)
        .note.item()
        .endswith("SUV already. The volume keeps 21% of the input mask.")
    )
    page = (tmp_path / "f_contours.html").read_text()
    assert "keeps 21% of the input mask\n</figcaption>" in page
    picture = Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]*)', page)[1])))
    _, columns = np.nonzero((np.asarray(picture)[:, :220] == (0, 114, 178)).all(axis=-1))
    # The mask is 48 mm wide, in a plane of 140 mm and 220 pixels, and its outline lies outside it.
    assert np.ptp(columns) == pytest.approx(48 / 140 * 220 + 3, abs=2)


def test_cases_cached_under_other_reading_rules_are_not_reused(run_extraction, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(batch, "_CACHE_VERSION", 1)
        patch.setattr(Extraction, "row", lambda *_: {"stat_max": np.nan, "problem": "", "note": ""})
        assert run_extraction().stat_max.isna().all()
    assert run_extraction().stat_max.item() == 10


def test_acquisition_columns_and_the_warning_for_a_mixed_cohort(run_extraction, tmp_path):
    stored = SUV.T * 2000
    first = {"Manufacturer": "SIEMENS", "ManufacturerModelName": "Biograph64"}
    write_series(
        tmp_path / "a", stored, ReconstructionMethod="OSEM 2i8s Lovelace 20240301", **first
    )
    write_series(tmp_path / "b", stored, Manufacturer="GEMS", RadiopharmaceuticalStartTime="0920")
    seed = {"mask": None, "seed_x": 16, "seed_y": 10, "seed_z": 15}
    with pytest.warns(InputWarning, match="mixes 2 scanners.*uptake times"):
        table = run_extraction([{"id": name, "image": name} | seed for name in "ab"])
    assert table.filter(like="pet_").to_numpy().tolist() == [
        ["SIEMENS Biograph64", "OSEM 2i8s", "4.00 x 2.00 x 3.00", 60],
        ["GEMS", "", "4.00 x 2.00 x 3.00", 100],
    ]
    assert "The cohort mixes 2 scanners" in (tmp_path / "f_contours.html").read_text()
    assert_anonymous((tmp_path / "f.csv").read_text())


def test_an_exported_mask_is_corrected_and_given_back(run_extraction, tmp_path):
    directory = tmp_path / "nifti"
    run_extraction()
    original = run_extraction(export=directory)
    mask_path = directory / "a_mask.nii.gz"
    assert_allclose(load_values(directory / "a_suv.nii.gz"), SUV, rtol=1e-7)
    assert_array_equal(load_values(mask_path), SUV == 10)
    assert_array_equal(nibabel.load(mask_path).affine, AFFINE)
    run_extraction(export=directory, threshold_suv=2.5)
    assert load_values(mask_path).sum() == 64

    # The editor keeps the header, as nibabel does.
    corrected = nibabel.Nifti1Image(np.uint8(SUV > 1), None, nibabel.load(mask_path).header)
    corrected.to_filename(mask_path)
    content = mask_path.read_bytes()
    for _ in range(2):
        with pytest.warns(InputWarning, match=r"no row uses.*a_mask\.nii\.gz.*'final_mask'"):
            run_extraction(export=directory)
    assert load_values(directory / "a_mask.2.nii.gz").sum() == 8

    table = run_extraction([{"final_mask": "nifti/a_mask.nii.gz"}], export=directory)
    assert table.morph_vol_approx.item() == 91 * 64
    assert table.extraction.item() == original.extraction.item()
    assert mask_path.read_bytes() == content


def test_the_image_of_a_case_without_a_contour_is_exported(run_extraction, tmp_path):
    assert "below" in run_extraction(export=tmp_path / "nifti", threshold_suv=20).problem.item()
    assert [path.name for path in (tmp_path / "nifti").iterdir()] == ["a_suv.nii.gz"]


def test_export_never_replaces_an_input(run_extraction, tmp_path):
    directory = tmp_path / "nifti"
    run_extraction(export=directory, threshold=0)
    contents = {path: path.read_bytes() for path in directory.iterdir()}
    rows = [{}, {"id": "b", "image": "nifti/a_suv.nii.gz", "mask": "nifti/a_mask.nii.gz"}]
    assert run_extraction(rows, export=directory).stat_max.tolist() == [10, 10]
    assert {path: path.read_bytes() for path in contents} == contents
    with pytest.raises(InputError, match="is an input, or inside one"):
        run_extraction([{"mask": "nifti"}], export=directory / "more")


def test_exported_names_are_distinct_and_stay_in_the_directory(run_extraction, tmp_path):
    run_extraction([{"id": name} for name in ("../x", "a/b", "a:b")], export=tmp_path / "nifti")
    assert len({path.name.casefold() for path in (tmp_path / "nifti").iterdir()}) == 6


def test_a_short_numeric_patient_id_does_not_change_the_scanner(tmp_path):
    write_series(tmp_path, PatientID="CRC-690", ManufacturerModelName="Discovery 690")
    assert read_image(tmp_path, Given()).acquisition.scanner == "Discovery 690"
