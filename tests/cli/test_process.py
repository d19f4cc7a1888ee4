"""The command as a process: interrupting it, and running it where nothing can be cached."""

import os
import shlex
import signal
import subprocess
import sys

import pytest
from studies import COLON_TOML
from support import COLON_CSV, ROOT

COLOCAST = [sys.executable, "-m", "colocast"]
PREDICT = [*COLOCAST, "predict", "format_1/landmark_cox.colocast", "patients.csv"]


def predict(**environment):
    return subprocess.run(
        PREDICT,
        cwd=ROOT / "tests/stored",
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )


def test_compiling_is_announced_once_and_kept(tmp_path):
    first, second = (predict(NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert (first.stderr.count("Compiling"), second.stderr.count("Compiling")) == (1, 0)
    assert first.stdout == second.stdout


def test_with_nowhere_to_cache_the_risks_are_the_same(tmp_path):
    (tmp_path / "file").touch()
    uncached = predict(
        NUMBA_CACHE_DIR=str(tmp_path / "file/cache"),
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
    )
    assert "Compiling" in uncached.stderr
    assert uncached.stdout == predict().stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_leaves_the_earlier_results_and_no_traceback(tmp_path, stop):
    study = COLON_TOML.replace("colon.csv", str(COLON_CSV)) + "bootstrap = 1000\n"
    (tmp_path / "study.toml").write_text(study)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("earlier")
    (tmp_path / "out/manifest.json").write_text('{"files": ["report.html"]}')
    with subprocess.Popen(
        [*COLOCAST, "run", "study.toml", "--out", "out"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        # A test runner in the background hands down an ignored signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        next(line for line in process.stderr if line.startswith("Fitting"))
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + stop
    assert (tmp_path / "out/report.html").read_text() == "earlier"
    assert len(list((tmp_path / "out").iterdir())) == 2


DROPPED_REQUEST = """
import signal, sys, time
from colocast.cli.stopping import stopping_on_request

class Finalised:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))

signal.signal(signal.SIGINT, signal.default_int_handler)
with stopping_on_request():
    try:
        Finalised()
        for _ in range(3000):
            time.sleep(0.01)
        print("ran on")
    finally:
        for _ in range(60):
            time.sleep(0.01)
        print("cleaned up")
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_request_that_python_drops_still_stops_and_cleaning_up_is_whole(stop):
    command = [sys.executable, "-c", DROPPED_REQUEST, str(int(stop))]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert done.stdout == "cleaned up\n"


@pytest.mark.parametrize(
    ("command", "expected_status", "expected_error"),
    [
        (f"{shlex.join(PREDICT)} > /dev/full", 2, "standard output: No space left"),
        (f"{shlex.join(COLOCAST)} --version > /dev/full", 2, "standard output: No space left"),
        (f"{shlex.join(COLOCAST)} --help >&-", 2, "standard output: Bad file descriptor"),
        (f"{shlex.join(COLOCAST)} --version > /dev/full 2>&-", 2, ""),
        (f"{shlex.join(COLOCAST)} --version", 141, ""),
    ],
    ids=["predict", "full", "closed", "no stderr", "broken pipe"],
)
def test_an_unwritable_stdout_gives_no_traceback(command, expected_status, expected_error):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    streams = {"stdout": write_descriptor, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.run(command, shell=True, cwd=ROOT / "tests/stored", **streams)
    os.close(write_descriptor)
    assert process.returncode == expected_status
    assert expected_error in process.stderr
    assert "Traceback" not in process.stderr
    assert "Exception ignored" not in process.stderr
