"""A manifest from scans to a model: problems, resuming, privacy, and settings that travel."""

import io
import re
import subprocess
import sys

import nibabel
import numpy as np
import pandas as pd
import pytest
from dicom_support import write_series
from pandas.testing import assert_frame_equal
from support import shared_file

import colocast
from colocast import InputError, InputWarning
from colocast.radiomics import batch
from colocast.radiomics.simulation import simulate_scans
from colocast.report.sections import methods
from colocast.web.filling import read_row

CASES = 60


@pytest.fixture(scope="module")
def scans():
    return simulate_scans()


@pytest.fixture
def folder(scans, tmp_path):
    (tmp_path / "simulated_scans").mkdir()
    for name in scans.manifest.image[:CASES]:
        (tmp_path / name).write_bytes(scans.files[name])
    return tmp_path


def extract(folder, manifest, out="f.csv", **options):
    manifest.to_csv(folder / "manifest.csv", index=False)
    return colocast.extract_manifest(folder / "manifest.csv", folder / out, **options)


def test_each_way_to_point_at_a_tumour_gives_the_row_that_arrays_do(scans, folder):
    case = scans.manifest.iloc[0]
    image, seed = nibabel.load(folder / case.image), case[["seed_i", "seed_j", "seed_k"]].tolist()
    expected = colocast.extract_features(image.get_fdata(), image.header.get_zooms(), seed=seed)
    flipped = image.as_reoriented([[0, -1], [1, 1], [2, -1]])
    flipped.set_data_dtype(float)
    nibabel.save(flipped, folder / "flipped.nii")
    left, back, up = np.array(seed) * image.header.get_zooms() * [-1, -1, 1]
    corners = {
        f"box_{end}_{axis}": at + step
        for axis, at in zip("ijk", seed, strict=True)
        for end, step in (("from", -11), ("to", 11))
    }
    rows = [
        case.to_dict(),
        {"image": case.image, "seed_x": left, "seed_y": back, "seed_z": up},
        {"image": "flipped.nii", "seed_i": 31 - seed[0], "seed_j": seed[1], "seed_k": 39 - seed[2]},
        case.to_dict() | corners,
    ]
    table = extract(folder, pd.DataFrame(rows).assign(id=range(4)))
    assert table.problem.tolist() == [""] * 4
    numbers = table.drop(columns="id").select_dtypes("number")
    np.testing.assert_allclose(numbers, [[expected[name] for name in numbers]] * 4, rtol=1e-5)


def test_bad_cases_get_their_reasons_and_the_rest_go_on(scans, folder):
    manifest = scans.manifest.head(6).astype(object)
    manifest.loc[0, "id"] = "<script>"
    manifest.loc[1, "image"] = "DOE_JANE/pet.nii"
    manifest.loc[2, "seed_k"], manifest.loc[3, "seed_k"], manifest.loc[4, "seed_k"] = 400, "x", None
    (folder / manifest.image[5]).write_bytes(b"cut short")
    table = extract(folder, manifest, features="study")
    reasons = ["^$", "does not exist", "outside the image", "not a number", "all three", "."]
    assert all(
        table.problem[at : at + 1].str.contains(own).item() for at, own in enumerate(reasons)
    )
    assert table.select_dtypes("number").notna().sum(axis=1).tolist() == [68, 0, 0, 0, 0, 0]
    page = (folder / "f_contours.html").read_text()
    assert page.count("<img") == 1
    assert "<script>" not in page
    assert "DOE" not in page + (folder / "f.csv").read_text()


def test_a_second_run_redoes_only_what_changed(scans, folder, monkeypatch):
    done, process = [], batch._process
    monkeypatch.setattr(batch, "_process", lambda *own: done.append(own[0].id) or process(*own))
    manifest = scans.manifest.head(5)
    extract(folder, manifest.head(3))
    (folder / manifest.image[0]).write_bytes(scans.files[scans.manifest.image[9]])
    done.clear()
    resumed = extract(folder, manifest)
    assert sorted(done) == manifest.id[[0, 3, 4]].tolist()
    assert_frame_equal(resumed, extract(folder, manifest, "fresh.csv", jobs=1), check_exact=True)
    assert (extract(folder, manifest, threshold=0.5).stat_min > resumed.stat_min).all()
    with pytest.raises(InputError, match="is a folder or an input"):
        extract(folder, manifest, "manifest.csv")


STORED = np.random.default_rng(0).integers(2000, 20_000, (3, 8, 8))
WHOLE = {f"box_{end}_{axis}": at for axis in "xyz" for end, at in (("from", -99), ("to", 99))}


def test_a_manifest_chooses_a_series_and_may_quote_paths_and_write_na(tmp_path):
    write_series(tmp_path / "a", STORED)
    write_series(tmp_path / "a", STORED // 2, SeriesInstanceUID="1.2.6", SeriesNumber=7)
    rows = {"id": [1, 2, 3], "image": '"a"', "series": ["3", "7.0", "NA"]}
    manifest = pd.DataFrame(rows | dict.fromkeys(("mask", "sex", "structure"), "NA") | WHOLE)
    table = extract(tmp_path, manifest, threshold=0)
    np.testing.assert_allclose(table.stat_mean[:2], STORED.mean() / [2000, 4000], rtol=1e-3)
    assert "Put the number of one" in table.problem[2]


def test_a_series_named_by_one_file_is_redone_when_another_changes(tmp_path):
    write_series(tmp_path / "a", STORED)
    first, *others = sorted((tmp_path / "a").iterdir())
    manifest = pd.DataFrame([{"id": 1, "image": first} | WHOLE])
    assert extract(tmp_path, manifest, threshold=0).problem.item() == ""
    others[-1].write_bytes(others[-1].read_bytes()[:-20])
    assert extract(tmp_path, manifest, threshold=0).problem.item() != ""


@pytest.mark.parametrize(
    ("column", "expected"), [("Weight (kg)", "meant as 'weight_kg'"), ("threshold", "the option")]
)
def test_a_column_that_looks_meant_to_be_read_is_named(scans, folder, column, expected):
    with pytest.warns(InputWarning, match="not read") as caught:
        extract(folder, scans.manifest.head(1).assign(age=60, **{column: 70}))
    (message,) = (str(own.message) for own in caught if "not read" in str(own.message))
    assert expected in message


def test_doubtful_suvs_and_a_scan_under_two_ids_come_first(tmp_path):
    for name, divisor in (("plain", 1), ("twice", 2), ("faint", 20)):
        values = np.pad(STORED / 2000 / divisor, 1)
        nibabel.save(nibabel.Nifti1Image(values, np.diag([4, 4, 4, 1])), tmp_path / f"{name}.nii")
    images = [f"{name}.nii" for name in ("plain", "twice", "twice", "faint")]
    manifest = pd.DataFrame({"id": list("abcd"), "image": images} | WHOLE)
    with pytest.warns(InputWarning, match="in 3 of 4 cases"):
        notes = extract(tmp_path, manifest, threshold=0).note
    assert "Case c has the same" in notes[1]
    assert "Case b has the same" in notes[2]
    assert re.findall("<b>(.)</b>", (tmp_path / "f_contours.html").read_text()) == list("bcda")
    assert extract(tmp_path, manifest[:2], threshold=0).note[1] == notes[0]


def test_arrays_are_checked_as_files_are():
    with pytest.raises(InputError, match="cannot be SUV"):
        colocast.extract_features(STORED, (4, 4, 4), STORED > 0)
    with pytest.raises(InputError, match="with 0 outside"):
        colocast.extract_features(STORED / 2000, (4, 4, 4), np.where(STORED > 9000, np.nan, 0))


def test_real_dicom_with_its_structure_and_nothing_that_identifies_it(tmp_path):
    import pydicom

    source = shared_file("data/pet/sts_dicom/STS_002").resolve()
    row = {"id": "a", "image": source / "image", "mask": source / "mask"}
    table = extract(tmp_path, pd.DataFrame([row]), threshold=0)
    assert table.stat_max.item() == pytest.approx(21.6757, abs=1e-3)
    assert table.stat_mean.item() == pytest.approx(7.3696, abs=1e-3)
    header = pydicom.dcmread(next((source / "image").iterdir()))
    written = "".join(own.read_text() for own in tmp_path.glob("f*") if own.is_file())
    written += "".join(own.read_text() for own in tmp_path.glob("f_cases/*"))
    for tag in ("PatientName", "PatientID", "SeriesInstanceUID"):
        assert str(header[tag].value) not in written


def test_a_model_refuses_features_that_were_extracted_otherwise(scans, folder):
    manifest, patients = scans.manifest.head(CASES), scans.patients.head(CASES)
    features = extract(folder, manifest, features="study")
    study = {
        "data": {"patients": patients, "join": [folder / "f.csv"], "id": "id", "simulated": True},
        "events": {"response": {"status": "complete_response"}},
        "predict": {"event": "response", "predictors": ["age", "study_mt*"]},
        "models": {"m": {"kind": "logistic", "shrink": False}},
        "validation": {"folds": 0},
    }
    result = colocast.run(study)
    assert features.extraction[0] in repr(list(methods.write(result.contents)))
    result.models["m"].save(folder / "m.colocast")
    model = colocast.load(folder / "m.colocast")
    assert model.predictors == ("age", "study_mtv")
    joined = model.predict(patients, join=[folder / "f.csv"]).risk
    np.testing.assert_allclose(model.predict(patients.merge(features)).risk, joined)
    is_warned = features.note.str.contains("Warning: Split from a hot neighbour").to_numpy()
    assert 0 < is_warned.sum() < CASES
    notes = model.predict(patients, join=[folder / "f.csv"]).note
    assert notes.str.contains("PET extraction: Split from").tolist() == is_warned.tolist()
    # The calculator reads one uploaded row into its form, and sends the form's values back.
    upload = patients.merge(features)[is_warned].head(1).to_csv(index=False).encode()
    form = read_row(model, model.card(), io.BytesIO(upload))
    patient = form["values"] | model.card()["fixed"] | {"note": form["extraction_note"]}
    assert model.predict(patient).note.item() == notes[is_warned].iloc[0]
    other = extract(folder, manifest.head(2), "g.csv", features="study", threshold=0.5)
    with pytest.raises(InputError, match=r"threshold=0\.5.*needed.*threshold=0\.4"):
        model.predict(patients.head(2), join=[other])
    with pytest.raises(InputError, match="no column 'extraction'"):
        model.predict({"age": 60, "study_mtv": 20})
    study["data"]["join"] = [pd.concat([other, features[2:]])]
    with pytest.raises(InputError, match="Run `colocast radiomics` again"):
        colocast.run(study)


def test_without_the_extra_the_command_says_how_to_install_it():
    hide = "import sys; sys.modules['nibabel'] = None; from colocast.cli.main import main; main()"
    command = [sys.executable, "-c", hide, "radiomics", "m.csv", "--out", "f.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert 'pip install ".[pet]"' in done.stderr
