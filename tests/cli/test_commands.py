"""The commands, run as a user runs them."""

import io
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from studies import COLON_TOML
from support import COLON_CSV, ROOT

import colocast


def command(*words, folder):
    line = [sys.executable, "-m", "colocast", *map(str, words)]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder / "colocast-demo", command("demo", folder=folder)


def test_the_demo_prints_results_and_names_its_report(demo):
    folder, done = demo
    assert done.returncode == 0, done.stderr
    assert "407 of 929" in done.stdout
    assert "report.html" in done.stdout
    assert "Fitting 2 models" in done.stderr
    for name in ("report.html", "NOTICE.md", "models/forest.colocast", "figures/calibration.svg"):
        assert (folder / name).stat().st_size > 0


def test_the_tables_have_their_fixed_columns(demo):
    def header(name):
        return (demo[0] / f"tables/{name}.csv").read_text().splitlines()[0]

    assert header("performance").startswith(
        "model,validation,event,landmark,horizon,metric,estimate,lower,upper,patients,events"
    )
    assert header("effects").startswith(
        "model,part,predictor,contrast,landmark,measure,estimate,lower,upper,p"
    )


def test_predict_prints_what_python_returns(demo):
    words = ("models/forest.colocast", "colon.csv", "--landmark", "18m", "--horizon", "1y")
    done = command("predict", *words, folder=demo[0])
    printed = pd.read_csv(io.StringIO(done.stdout))
    returned = colocast.load(demo[0] / words[0]).predict(COLON_CSV, landmarks="18m", horizons="1y")
    assert len(printed) == 2 * 929
    assert_array_equal(printed.risk, returned.risk)


def test_identifiers_stay_text(demo, tmp_path):
    table = pd.read_csv(COLON_CSV).head(3).assign(id=["007", "=1+1", "Søren"])
    table.to_csv(tmp_path / "new.csv", index=False)
    command(
        "predict", demo[0] / "models/cox.colocast", "new.csv", "--out", "r.csv", folder=tmp_path
    )
    assert pd.read_csv(tmp_path / "r.csv").id.unique().tolist() == ["007", "'=1+1", "Søren"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["run", "absent.toml", "--out", "x"], "Cannot read absent.toml"),
        (["run", "colon.csv", "--out", "x"], "colocast init colon.csv"),
        (["run", "study.toml", "--out", "colon.csv"], "not a writable folder"),
        (["demo", "colom"], "Did you mean 'colon'?"),
        (["predict", "colon.csv", "colon.csv"], "not a colocast model file"),
        (["predict", "models/cox.colocast", "colon.csv", "--out", "colon.csv"], "overwrite"),
    ],
)
def test_bad_input_exits_2_without_a_traceback(demo, words, expected):
    done = command(*words, folder=demo[0])
    assert (done.returncode, done.stdout) == (2, "")
    assert expected in done.stderr
    assert "Traceback" not in done.stderr


def test_the_demo_never_overwrites_an_edited_study(tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    assert command("demo", "--out", ".", folder=tmp_path).returncode == 2
    assert (tmp_path / "study.toml").read_text() == "mine"


def test_a_failed_run_keeps_earlier_results_and_a_good_one_replaces_only_its_own(tmp_path):
    shutil.copy(COLON_CSV, tmp_path)
    study, out = tmp_path / "study.toml", tmp_path / "out"
    study.write_text(COLON_TOML)
    colocast.run(study).save(out)
    (out / "models/mine.colocast").write_text("kept")
    earlier = snapshot(out)
    study.write_text(COLON_TOML.replace('"3y"', '"50y"'))
    assert command("run", study, "--out", out, folder=tmp_path).returncode == 2
    assert snapshot(out) == earlier
    study.write_text(COLON_TOML.replace("models.cox", "models.renamed"))
    colocast.run(study).save(out)
    assert {path.stem for path in (out / "models").iterdir()} == {"mine", "renamed"}


def test_an_input_or_another_study_in_the_output_is_refused_before_fitting(demo, tmp_path):
    (tmp_path / "tables").mkdir()
    shutil.copy(COLON_CSV, tmp_path / "tables/cohort.csv")
    (tmp_path / "study.toml").write_text(COLON_TOML.replace("colon.csv", "tables/cohort.csv"))
    before = snapshot(tmp_path), snapshot(demo[0])
    for out, expected in ((".", "is an input"), (demo[0], "--overwrite")):
        process = command("run", "study.toml", "--out", out, folder=tmp_path)
        assert process.returncode == 2
        assert expected in process.stderr
        assert "Fitting" not in process.stderr
    assert (snapshot(tmp_path), snapshot(demo[0])) == before


def test_serve_names_its_argument_as_the_others_do_and_takes_several(tmp_path):
    assert "MODEL <path>" in command("serve", "--help", folder=tmp_path).stdout
    stored = ROOT / "tests/stored/format_2/logistic.colocast"
    done = command("serve", stored, "second.colocast", "--port", 0, folder=tmp_path)
    assert done.returncode == 2
    assert "second.colocast" in done.stderr


def test_help_does_not_load_the_numerical_libraries():
    check = "import sys, colocast.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_from_an_export_to_a_report_without_editing(tmp_path):
    shutil.copy(ROOT / "tests/data/registry_export.csv", tmp_path / "export.csv")
    (tmp_path / "work").mkdir()
    drafting = ("init", "export.csv", "--out", "work/study.toml")
    assert command(*drafting, folder=tmp_path).returncode == 0
    assert command(*drafting, folder=tmp_path).returncode == 2
    assert "No problems" in command("check", "work/study.toml", folder=tmp_path).stdout
    assert "407 of 929" in command("run", "work/study.toml", "--out", "r", folder=tmp_path).stdout


def test_validating_a_saved_model_and_someone_elses_risks(demo, tmp_path):
    done = command(
        "validate", demo[0] / "models/cox.colocast", COLON_CSV, "--out", "a", folder=tmp_path
    )
    assert done.returncode == 0, done.stderr
    found, own = (pd.read_csv(out / "tables/performance.csv") for out in (tmp_path / "a", demo[0]))
    assert set(found.validation) == {"apparent"}
    assert_array_equal(
        found.estimate, own.query("model == 'cox' and validation == 'apparent'").estimate
    )
    risks = pd.read_csv(ROOT / "tests/reference/metrics_predictions.csv")
    names = {"first_days": "time", "first_cause": "event", "recurrence_large_3y": "risk"}
    risks.rename(columns=names)[list(names.values())].to_csv(tmp_path / "risks.csv", index=False)
    options = ("--horizon", "3y", "--time-unit", "days", "--event", "1", "--competing", "2")
    done = command("validate", "risks.csv", *options, "--out", "b", folder=tmp_path)
    assert "0.66 (0.63–0.70)" in done.stdout
    assert (tmp_path / "b/report.docx").exists()
