"""Pieces of work in extra processes on this machine."""

import os
import signal
import threading
import time
import warnings
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest
from studies import COX, QUICK_FOREST, assert_same_results, colon_study

import colocast
from colocast import InputError, InputWarning
from colocast.core import processes
from colocast.core.work import Workers
from colocast.numerics.cure import CureParameters
from colocast.report.page import write_report
from colocast.study.run import run_on

HERE = os.getpid()


def nap(_threads):
    time.sleep(0.05)
    return os.getpid()


def sent_whole(function):
    """This module cannot be imported by its name, so its functions must travel by value."""
    function.__module__ = "__main__"
    return function


@pytest.fixture
def workers(monkeypatch):
    """Two cores, with the extra process ready."""
    monkeypatch.setattr(processes, "_SECONDS_BEFORE_STARTING", 0)
    with Workers(2).with_processes("colocast.core.work") as own:
        assert any(set(own.run("Waiting", [sent_whole(nap)] * 4)) != {HERE} for _ in range(600))
        yield own


def elsewhere(work):
    """Pieces that do `work` only in the other process, and give their process's number."""

    @sent_whole
    def piece(threads):
        if os.getpid() != HERE:
            work()
        return nap(threads)

    return [piece] * 8


def test_a_study_gives_the_numbers_of_one_core(workers, monkeypatch):
    models = {"cox": COX, "forest": QUICK_FOREST}
    study, moved = colon_study(models=models, validation={"folds": 3, "bootstrap": 4}), []
    expected, run = colocast.run(study, jobs=1), processes._Process.run

    def counted(*arguments):
        moved.append(run(*arguments))
        return moved[-1]

    monkeypatch.setattr(processes._Process, "run", counted)
    monkeypatch.setattr(Workers, "with_processes", lambda *_: nullcontext(workers))
    assert_same_results(colocast.run(study), expected)
    assert len(moved) > 5


def test_figures_and_a_cure_models_bootstrap_are_those_of_one_core(workers, monkeypatch):
    cure = {"kind": "multistate_cure", "bootstrap": 20, "predictors": ["age", "sex"]}
    study, moved = colon_study(models={"cure": cure}, validation={"folds": 0}), Counter()
    expected, run = colocast.run(study, jobs=1), processes._Process.run

    def counted(*arguments):
        result = run(*arguments)
        moved[type(result)] += 1
        return result

    monkeypatch.setattr(processes._Process, "run", counted)
    result = run_on(study, workers)
    assert result.models["cure"].checksum == expected.models["cure"].checksum
    files = write_report(result.contents, workers.titled("Drawing"))
    assert files == write_report(expected.contents)
    assert moved[CureParameters]
    assert moved[tuple] > 1


def test_warnings_come_back_and_printing_does_no_harm(workers):
    pieces = elsewhere(lambda: (print("x"), warnings.warn("Few.", InputWarning, stacklevel=1)))
    with pytest.warns(InputWarning, match="Few"):
        assert len(set(workers.run("Fitting", pieces))) == 2


def test_a_piece_is_repeated_here_if_its_process_dies(workers):
    pieces = elsewhere(lambda: os.kill(os.getpid(), signal.SIGKILL))
    assert workers.run("Fitting", pieces) == [HERE] * 8


def test_a_pieces_message_reaches_the_user(workers):
    def refuse(_threads):
        raise InputError("Too few events.")

    with pytest.raises(InputError, match="Too few events"):
        workers.run("Fitting", [nap, sent_whole(refuse)])


def test_pieces_that_cannot_travel_run_here(workers):
    assert workers.run("Fitting", elsewhere(threading.Lock().locked)) == [HERE] * 8


def test_large_inputs_are_not_copied(workers, monkeypatch):
    monkeypatch.setattr(processes, "_MOST_BYTES", 10_000)
    patients = np.zeros(10_000)
    assert workers.run("Fitting", elsewhere(patients.sum)) == [HERE] * 8


def test_the_process_ends_with_the_job(workers):
    (other,) = set(workers.run("Fitting", elsewhere(int))) - {HERE}
    workers.processes.close()
    with pytest.raises(ProcessLookupError):
        os.kill(other, 0)
