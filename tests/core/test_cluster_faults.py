"""Faults of a real dask cluster, which each test starts on loopback."""

import logging
import os
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import dask
import pytest
from distributed import LocalCluster
from zict import File

import colocast
from colocast.core import cluster as cluster_module
from colocast.core.work import Workers
from colocast.errors import ClusterError

OPTIONS = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": "127.0.0.1:0",
    "processes": False,
    "threads_per_worker": 1,
    "silence_logs": 50,
}


@pytest.fixture(autouse=True)
def _shorten_timeouts(monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_TIMEOUT_SECONDS", 3)
    monkeypatch.setattr(cluster_module, "_NO_WORKERS_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(cluster_module, "_POLL_SECONDS", 0.1)


@pytest.fixture
def start_dask():
    with ExitStack() as stack:

        def start_process(*arguments, **environment):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
            process = subprocess.Popen(
                [*command, "--dashboard-address", "127.0.0.1:0"],
                stderr=subprocess.PIPE,
                text=True,
                env=os.environ | environment,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_process


def run_tasks(address, tasks):
    return Workers(cluster=address).run("Fitting", tasks)


def test_the_cohort_is_never_spilled_and_results_only_to_a_private_directory(monkeypatch):
    spilled, write_spill_file = [], File.__setitem__

    def record_spill(store, key, frames):
        mode = stat.S_IMODE(Path(store.directory).parent.stat().st_mode)
        spilled.append((mode, b"".join(frames)))
        write_spill_file(store, key, frames)

    monkeypatch.setattr(File, "__setitem__", record_spill)
    cohort = b"PATIENT ROW " * 100
    tasks = [partial(lambda rows, index, _: len(rows) + index, cohort, index) for index in range(9)]
    settings = {"distributed.worker.memory.target": 1e-12}
    with dask.config.set(settings), LocalCluster(n_workers=2, **OPTIONS) as cluster:
        for worker in cluster.workers.values():
            Path(worker.local_directory).chmod(0o755)
        assert run_tasks(cluster.scheduler_address, tasks) == list(range(1200, 1209))
    assert {mode for mode, _ in spilled} == {0o700}
    assert not any(b"PATIENT" in content for _, content in spilled)


def test_the_dashboard_port_and_missing_tls_settings_are_explained():
    with LocalCluster(n_workers=0, **OPTIONS) as cluster:
        with pytest.raises(ClusterError, match="not the dashboard's"):
            Workers.asked_for(1, False, f"127.0.0.1:{cluster.scheduler.http_server.port}")
        with pytest.raises(ClusterError, match=r"distributed\.comm\.tls\.ca-file"):
            Workers.asked_for(1, False, cluster.scheduler_address.replace("tcp", "tls"))
        with pytest.raises(ClusterError, match="has no workers"):
            Workers.asked_for(1, False, cluster.scheduler_address)


def test_losing_every_worker_times_out():
    with LocalCluster(n_workers=1, **OPTIONS) as cluster, ThreadPoolExecutor(1) as executor:
        tasks = [lambda _: time.sleep(0.2)] * 100
        result = executor.submit(run_tasks, cluster.scheduler_address, tasks)
        time.sleep(0.5)
        cluster.scale(0)
        with pytest.raises(ClusterError, match="no workers for 1 seconds"):
            result.result(timeout=60)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_losing_the_scheduler_is_an_error(start_dask, monkeypatch, caplog, signal_number):
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    monkeypatch.setattr(cluster_module, "_NO_WORKERS_TIMEOUT_SECONDS", 60)
    monkeypatch.setattr(cluster_module, "_RESPONSE_TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(cluster_module, "_CLOSE_TIMEOUT_SECONDS", 0.5)
    scheduler = start_dask("scheduler", "--port", "0", "--no-dashboard")
    address = next(line for line in scheduler.stderr if "Scheduler at:" in line).split()[-1]
    with ThreadPoolExecutor(1) as executor:
        result = executor.submit(run_tasks, address, [abs])
        next(line for line in scheduler.stderr if "Starting established connection" in line)
        time.sleep(0.5)
        scheduler.send_signal(signal_number)
        with pytest.raises(ClusterError, match="has stopped"):
            result.result(timeout=60)
    assert "Traceback" not in caplog.text


def test_a_late_worker_of_another_version_runs_no_task(start_dask, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_NO_WORKERS_TIMEOUT_SECONDS", 60)
    (tmp_path / "colocast").mkdir()
    (tmp_path / "colocast/__init__.py").touch()
    (tmp_path / "colocast/version.py").write_text('__version__ = "0.2.2"')
    marker = tmp_path / "task ran"
    with LocalCluster(n_workers=0, **OPTIONS) as cluster:
        address = cluster.scheduler_address
        start_dask("worker", address, "--no-nanny", "--nthreads", "1", PYTHONPATH=str(tmp_path))
        with pytest.raises(ClusterError, match=rf"needs colocast {colocast.__version__}.* 0\.2\.2"):
            run_tasks(address, [lambda _: marker.touch()])
    assert not marker.exists()
