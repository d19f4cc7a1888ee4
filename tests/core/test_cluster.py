"""Work on a real dask scheduler, with two worker processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
from functools import partial

import cloudpickle
import pytest
from distributed import LocalCluster
from pandas.testing import assert_frame_equal
from studies import COLON_TOML, COX, QUICK_FOREST, assert_same_results, colon_study, yes_no_study
from support import COLON_CSV, colon

import colocast
from colocast import InputError
from colocast.core import cluster as cluster_module
from colocast.core.work import Workers
from colocast.radiomics.simulation import simulate_scans


@pytest.fixture(scope="module")
def address():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def test_folds_and_cutoffs_give_the_local_numbers(address):
    forest = {"kind": "response_forest", "n_estimators": 20, "max_splits": 3, "compare": False}
    models = {"forest": forest, "logistic": {"kind": "logistic", "shrink": False}}
    study = yes_no_study(models=models, validation={"folds": 3, "bootstrap": 4})
    assert_same_results(colocast.run(study, cluster=address), colocast.run(study))


def test_the_numbers_are_the_same_when_a_worker_is_killed_midway(address, tmp_path, monkeypatch):
    study = colon_study(
        models={"cox": COX, "forest": QUICK_FOREST}, validation={"folds": 3, "bootstrap": 6}
    )
    expected, mark = colocast.run(study), tmp_path / "killed"

    def run_or_die_once(task, thread_count):
        if not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return task(thread_count)

    def run_with_fault(address, tasks, advance):
        tasks = [*tasks[:-1], *(partial(run_or_die_once, task) for task in tasks[-1:])]
        return cluster_module.run_on_cluster(address, tasks, advance)

    monkeypatch.setattr("colocast.core.work.run_on_cluster", run_with_fault)
    assert_same_results(colocast.run(study, cluster=address), expected)
    assert int(mark.read_text()) != os.getpid()


def test_scans_give_the_local_features(address, tmp_path, monkeypatch):
    scans = simulate_scans()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "simulated_scans").mkdir()
    for name in scans.manifest.image[:3]:
        (tmp_path / name).write_bytes(scans.files[name])
    found = colocast.extract_manifest(scans.manifest[:3], "f.csv", cluster=address)
    assert_frame_equal(found, colocast.extract_manifest(scans.manifest[:3]))
    assert found.problem.tolist() == [""] * 3
    assert len(list((tmp_path / "f_cases").iterdir())) == 3


def test_the_command_takes_a_cluster(address, tmp_path):
    (tmp_path / "study.toml").write_text(COLON_TOML.replace("colon.csv", str(COLON_CSV)))
    words = ["run", "study.toml", "--out", "out", "--cluster", address]
    subprocess.run([sys.executable, "-m", "colocast", *words], cwd=tmp_path, check=True)
    assert (tmp_path / "out/models/cox.colocast").read_bytes() == colocast.run(
        tmp_path / "study.toml"
    ).models["cox"].to_bytes()


def test_no_identifier_is_in_what_a_study_would_send(monkeypatch):
    run, sent = Workers.run, []

    def run_and_keep(self, title, pieces):
        sent.append(cloudpickle.dumps(pieces))
        return run(self, title, pieces)

    monkeypatch.setattr(Workers, "run", run_and_keep)
    table = colon().assign(id=lambda t: "PATIENT-" + t.id.astype(str), site=lambda t: t.index % 3)
    plan = {"folds": 2, "bootstrap": 2, "centre": "site", "external": {"patients": table}}
    colocast.run(colon_study(table, validation=plan, data={"imputations": 2}, report={}))
    assert len(sent) > 6
    assert not any(b"PATIENT-" in own for own in sent)


def test_a_pieces_message_reaches_the_user(address):
    def refuse(_jobs):
        raise InputError("Too few events.")

    with pytest.raises(InputError, match="Too few events"):
        Workers(cluster=address).run("Fitting", [abs, refuse])


def test_a_cluster_that_cannot_do_the_work_is_refused(address, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "0.0.1")
    with pytest.raises(InputError, match=r"needs colocast 0\.0\.1"):
        Workers.asked_for(1, False, address)
    monkeypatch.setattr(cluster_module, "_CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No dask scheduler answers"):
            Workers.asked_for(1, False, f"tcp://127.0.0.1:{silent.getsockname()[1]}")
