"""Overlapping runs share one BLAS limit."""

import threading
from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401  It loads a BLAS library.
from threadpoolctl import threadpool_info, threadpool_limits

from colocast.core.work import Workers


def get_blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def test_the_first_run_to_finish_keeps_the_limit_and_the_last_restores_it():
    first_started, second_started = threading.Event(), threading.Event()

    def run_first(_):
        first_started.set()
        second_started.wait(30)

    def run_second(_):
        second_started.set()
        first.result(30)
        return get_blas_threads()

    with threadpool_limits(2), ThreadPoolExecutor(1) as executor:
        first = executor.submit(Workers().run, "First", [run_first])
        first_started.wait(30)
        assert Workers().run("Second", [run_second]) == [{1}]
        assert get_blas_threads() == {2}
