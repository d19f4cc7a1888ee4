"""Model files: private, bounded, safe to open, and readable by later releases."""

import contextlib
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import COX, QUICK_FOREST, colon_study, simulated_study
from support import ROOT, colon

import colocast
from colocast import InputError
from colocast.models.registry import KINDS

STORED = ROOT / "tests/stored"
SAVED = sorted(STORED.glob("*/*.colocast"))
MODELS = {"cox": COX, "forest": QUICK_FOREST}


@pytest.fixture(scope="module")
def models():
    table = colon().assign(id=lambda t: "PATIENT-" + t.id.astype(str))
    return colocast.run(colon_study(table, models=MODELS)).models


def members(model):
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_members(contents, tmp_path):
    with zipfile.ZipFile(tmp_path / "m.colocast", "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return colocast.load(tmp_path / "m.colocast")


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize("name", MODELS)
def test_a_file_is_json_and_plain_arrays_with_no_patient_rows(models, name):
    contents = members(models[name])
    document = contents.pop("model.json")
    assert json.loads(document)["format_version"] == 4
    assert b"PATIENT-" not in document
    for content in contents.values():
        assert 929 not in np.load(io.BytesIO(content), allow_pickle=False).shape


def test_saved_ranges_are_rounded(models):
    assert models["cox"].fitted.inputs.ranges == {"age": (15, 85), "positive_nodes": (0, 34)}


def test_a_cox_file_stays_small_as_the_cohort_grows():
    small, large = (
        len(colocast.run(simulated_study(colocast.simulate_cohort(n))).models["cox"].to_bytes())
        for n in (3_000, 60_000)
    )
    assert large < min(3 * small, 200_000)


@pytest.mark.parametrize("content", [b"", b"id,age\n1,60\n", b"PK\x03\x04 cut short"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "m.colocast").write_bytes(content)
    with pytest.raises(InputError, match="not a colocast model file"):
        colocast.load(tmp_path / "m.colocast")


@pytest.mark.parametrize("change", [{"format_version": 99}, {"kind": "crystal_ball"}])
def test_a_newer_file_asks_for_an_upgrade(models, tmp_path, change):
    contents = members(models["cox"])
    contents["model.json"] = json.dumps(json.loads(contents["model.json"]) | change)
    with pytest.raises(InputError, match="Upgrade colocast"):
        load_members(contents, tmp_path)


def test_a_pickled_array_is_refused(models, tmp_path):
    contents = members(models["cox"]) | {"arrays/0.npy": npy(np.array([{}], dtype=object))}
    with pytest.raises(InputError, match="damaged"):
        load_members(contents, tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_a_shortened_array_never_gives_another_risk(models, tmp_path, name):
    contents, patients = members(models[name]), colon().head(50)
    for member in contents.keys() - {"model.json"}:
        shortened = npy(np.load(io.BytesIO(contents[member]))[:-1])
        with contextlib.suppress(InputError):
            risks = load_members(contents | {member: shortened}, tmp_path).predict(patients)
            assert risks.equals(models[name].predict(patients))


@pytest.mark.parametrize("file", SAVED, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_stored_model_still_gives_its_risks(file):
    expected, model = pd.read_csv(file.with_suffix(".csv")), colocast.load(file)
    visits = file.with_name("visits.csv") if model.reader.markers else None
    risks = model.predict(STORED / "patients.csv", visits)
    assert risks.event.tolist() == expected.event.tolist()
    numbers = ["risk", "lower", "upper"]
    # These two were fitted without the level "contiguous", and gave it limits of 0 to 1.
    is_unseen = expected.id.isin([94, 99]) & (file.parent.name == "format_3")
    assert (expected.loc[is_unseen, ["lower", "upper"]] == [0, 1]).all(axis=None)
    assert risks.note[is_unseen].str.contains("no training patient had this extent").all()
    assert_allclose(risks[numbers], expected[numbers].mask(is_unseen), rtol=1e-9)


def test_a_model_of_each_kind_is_stored():
    assert {colocast.load(file).kind for file in SAVED} == set(KINDS)
    assert [kind.kind for kind in KINDS.values()] == list(KINDS)


def test_a_made_up_patient_has_no_real_patients_exact_value():
    table = colon().assign(age=lambda t: np.random.default_rng(0).lognormal(0, 3, len(t)))
    made_up = colocast.run(colon_study(table)).models["cox"].background.comparators[0].values
    assert not np.isin(made_up["age"], table.age).any()
    assert_allclose(np.quantile(made_up["age"], [0.1, 0.5]), table.age.quantile([0.1, 0.5]), 0.25)
    assert set(made_up["sex"]) == {0, 1}
