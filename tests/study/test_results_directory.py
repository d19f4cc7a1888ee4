"""Saving results never loses an input, an edit, another study's results or the new results."""

import json
import os
import re
import shutil
import stat
import zipfile
from dataclasses import replace

import pytest
from studies import COLON_TOML, COX, colon_study
from support import COLON_CSV, colon

import colocast
from colocast import InputError, InputWarning
from colocast.report import page
from colocast.study.demos import preserve_edited_file, write_demo
from colocast.study.origin import Origin
from colocast.study.radiomics_output import check_outputs, write_outputs
from colocast.study.results_directory import ResultsDirectory
from colocast.study.study_file import read_study

STUDY_TEXT = COLON_TOML.replace("folds = 3", "folds = 0\n[report]\nexplain = false").replace(
    '["0y", "1y", "2y"]', '"0y"'
)
RENDER_REPORT = page.write_report


@pytest.fixture(autouse=True)
def _skip_figures(monkeypatch):
    def render_title(contents, _run):
        return {"report.html": contents.title.encode(), "report.docx": b"generated"}

    monkeypatch.setattr(page, "write_report", render_title)


@pytest.fixture(scope="module")
def fitted():
    return colocast.run(colon_study(predict={"landmarks": "0y"}))


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copy(COLON_CSV, tmp_path / "colon.csv")
    (tmp_path / "study.toml").write_text(STUDY_TEXT)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def check_study(source, directory, overwrite=False):
    origin = Origin.from_study(source, read_study(source))
    ResultsDirectory(directory, origin, overwrite).check_files()


def write_study(path, *replacements):
    text = STUDY_TEXT
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path


@pytest.mark.parametrize("link_type", ["symlink_to", "hardlink_to"])
@pytest.mark.parametrize("role", ["patients", "join", "external", "study"])
def test_an_input_is_refused_even_if_it_is_listed(project, fitted, role, link_type):
    fitted.save("out")
    listed, link = project / "out/tables/cohort.csv", project / "input"
    replacement = {
        "patients": ('"colon.csv"', '"input"'),
        "join": ('id = "id"', 'id = "id"\njoin = ["input"]'),
        "external": ("folds = 0", 'folds = 0\nexternal = { patients = "input" }'),
        "study": ("seed", "seed"),
    }[role]
    study = write_study(listed if role == "study" else project / "study.toml", replacement)
    getattr(link, link_type)(listed)
    with pytest.raises(InputError, match=r"cohort\.csv is an input"):
        check_study(link if role == "study" else study, project / "out", overwrite=True)


@pytest.mark.parametrize("name", ["report.docx", "manifest.json", "models/cox.colocast"])
def test_an_unlisted_file_is_kept_and_the_result_is_saved_elsewhere(project, fitted, name):
    (project / "out/models").mkdir(parents=True)
    (project / "out" / name).write_text('{"name": "mine", "files": ["report.docx"]}')
    before = read_files(project / "out")
    with pytest.raises(InputError, match="would be lost"):
        check_study("study.toml", project / "out")
    with pytest.raises(InputError, match=r"would be lost.*saved in .*out-recovered\."):
        fitted.save("out", overwrite=True)
    assert read_files(project / "out") == before
    assert colocast.load("out-recovered/models/cox.colocast").kind == "landmark_cox"
    assert (project / "out-recovered/report.html").exists()


def test_a_manifest_cannot_claim_other_files(project, fitted):
    names = ["report.html", "colon.csv", "../study.toml", "tables/../../study.toml"]
    (project / "out/tables").mkdir(parents=True)
    (project / "out/colon.csv").write_text("mine")
    manifest = {"colocast_version": "0.2.2", "files": names}
    (project / "out/manifest.json").write_text(json.dumps(manifest))
    fitted.save("out")
    assert (project / "out/colon.csv").read_text() == "mine"
    assert (project / "study.toml").read_text() == STUDY_TEXT


def test_edited_files_are_renamed_and_modes_are_kept(project, fitted):
    fitted.save("out")
    (project / "out/tables/cohort.csv").chmod(0o600)
    for expected_name in ("report.edited.docx", "report.edited-2.docx"):
        (project / "out/report.docx").write_text(expected_name)
        with pytest.warns(InputWarning, match=re.escape(f"kept as {expected_name}")):
            fitted.save("out")
        assert (project / "out" / expected_name).read_text() == expected_name
    assert (project / "out/report.docx").read_text() == "generated"
    assert stat.S_IMODE((project / "out/tables/cohort.csv").stat().st_mode) == 0o600
    assert {path.name for path in project.iterdir()} == {"out", "colon.csv", "study.toml"}


def test_a_study_file_is_identified_by_its_path(project):
    colocast.run("study.toml").save("out")
    second = write_study(project / "second.toml", ("models.cox", "models.other"))
    with pytest.raises(InputError, match=r"another study \('Colon'\).*--overwrite"):
        check_study(second, project / "out")
    edits = [("Colon", "New title"), ("models.cox", "models.renamed"), ('"age", ', "")]
    check_study(write_study(project / "study.toml", *edits), project / "out")
    shutil.copytree(project, moved := project.with_name(f"{project.name}-moved"))
    check_study(moved / "study.toml", moved / "out")
    result = colocast.run(second)
    with pytest.raises(InputError, match="another study"):
        result.save("out")
    result.save("out", overwrite=True)
    assert [path.stem for path in (project / "out/models").iterdir()] == ["other"]


@pytest.mark.parametrize(
    ("changes", "is_same_study"),
    [
        ({"predict": {"predictors": ["age"]}, "seed": 2}, True),
        ({"models": {"renamed": COX}}, True),
        ({"data": {"patients": colon()}}, True),
        ({"title": "Second", "predict": {"predictors": ["age"]}}, False),
        ({"predict": {"event": "death"}}, False),
        ({"models": {"other": COX}, "predict": {"predictors": ["age"]}}, False),
        ({"data": {"patients": "study.toml"}}, False),
    ],
)
def test_a_dict_is_identified_by_its_content(project, fitted, changes, is_same_study):
    fitted.save("out")
    if is_same_study:
        check_study(colon_study(**changes), project / "out")
    else:
        with pytest.raises(InputError, match="another study"):
            check_study(colon_study(**changes), project / "out")


def test_results_from_before_checksums(project, monkeypatch):
    """Release 0.2.2 wrote the same report, and a manifest with three keys."""
    with monkeypatch.context() as patch:
        patch.setattr(page, "write_report", RENDER_REPORT)
        (result := colocast.run("study.toml")).save("out")
    manifest = json.loads((project / "out/manifest.json").read_text())
    manifest = {"colocast_version": "0.2.2", "files": manifest["files"], "validation": False}
    (project / "out/manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="another study"):
        check_study(write_study(project / "second.toml", ("seed = 1", "seed = 2")), project / "out")
    edits = [('"age", ', ""), ("models.cox", "models.renamed")]
    (project / "studies").mkdir()
    check_study(
        write_study(project / "studies/study.toml", ('"colon', '"../colon'), *edits),
        project / "out",
    )
    check_study(write_study(project / "study.toml", ("Colon", "New"), *edits), project / "out")
    shutil.copytree("out", "edited", copy_function=shutil.copyfile)
    result.save("out")
    assert not list(project.glob("out/**/*.edited*"))
    with zipfile.ZipFile("edited/report.docx", "a") as archive:
        archive.writestr("word/comments.xml", "mine")
    (project / "edited/tables/flow.csv").write_text("mine")
    os.utime("edited/tables/flow.csv", (2**32, 2**32))
    result.save("edited")
    kept = {path.name for path in project.glob("edited/**/*.edited*")}
    assert kept == {"report.edited.docx", "flow.edited.csv"}


def test_a_validation_keeps_its_model_and_another_cohorts_results(project, fitted):
    fitted.save("out")
    for model in ("out/models/cox.colocast", colocast.load("out/models/cox.colocast")):
        validation = colocast.validate(model, "colon.csv")
        with pytest.raises(InputError, match=r"cox\.colocast is an input"):
            validation.save("out", overwrite=True)
    validation.save("validation")
    validation.save("validation")
    shutil.copy("colon.csv", "other.csv")
    with pytest.raises(InputError, match="another validation"):
        colocast.validate(model, "other.csv").save("validation")


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_models_are_on_disk_before_the_report_is_rendered(project, fitted, monkeypatch, failure):
    def save_without_report(result, expected_directory):
        def fail(*_):
            assert (project / expected_directory / "models/cox.colocast").exists()
            raise failure

        with monkeypatch.context() as patch:
            patch.setattr(page, "write_report", fail)
            with pytest.warns(InputWarning, match=expected_directory), pytest.raises(failure):
                result.save("out")

    save_without_report(fitted, "out")
    fitted.save("out")
    before = read_files(project / "out")
    model = fitted.models["cox"]
    edited = replace(model, provenance=replace(model.provenance, time_zero="surgery"))
    save_without_report(replace(fitted, models={"cox": edited}), "out-recovered")
    assert read_files(project / "out") == before
    assert (project / "out-recovered/models/cox.colocast").read_bytes() == edited.to_bytes()
    fitted.save("out")
    assert not (project / "out-recovered").exists()


def test_a_model_that_cannot_be_serialized_does_not_stop_the_others(project, monkeypatch):
    serialize_model = colocast.Model.to_bytes

    def serialize_or_fail(model):
        if model.settings.penalty == 7:
            raise TypeError
        return serialize_model(model)

    monkeypatch.setattr(colocast.Model, "to_bytes", serialize_or_fail)
    models = {"faulty": COX | {"penalty": 7}, "cox": COX}
    with pytest.warns(InputWarning, match="cannot be saved"):
        result = colocast.run(colon_study(models=models, predict={"landmarks": "0y"}))
    result.save("out")
    assert [path.stem for path in (project / "out/models").iterdir()] == ["cox"]


def test_a_demo_can_be_written_twice_and_keeps_edited_features(tmp_path):
    assert write_demo("colon", tmp_path) == write_demo("colon", tmp_path)
    table = tmp_path / "features.csv"
    table.write_text("edited")
    for _ in range(2):
        with preserve_edited_file(table):
            table.write_text("extracted")
    kept = {path.name: path.read_text() for path in tmp_path.glob("features*")}
    assert kept == {"features.csv": "extracted", "features.edited.csv": "edited"}


def test_radiomics_keeps_inputs_unnamed_files_and_links(tmp_path):
    table, contours, manifest = (tmp_path / name for name in ("f.csv", "f.html", "manifest.csv"))
    manifest.write_text("id,image")
    table.hardlink_to(manifest)
    with pytest.raises(InputError, match="an input"):
        check_outputs(table, contours, [manifest])
    contours.write_text("mine")
    with pytest.raises(InputError, match="not a page of contours"):
        check_outputs(table, contours, [])
    write_outputs(table, b"features", contours, b"<title>Tumour contours")
    check_outputs(table, contours, [])
    assert manifest.read_text() == "features"
