"""After a failure or a real signal at any instant, a directory has all old or all new files."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from colocast import InputError
from colocast.core.files import directories, recover_directory, transaction, write_files

OLD = {"report": b"old", "models/a": b"old", "models/stale": b"old", "edited": b"mine"}
NEW = {"report": b"new", "models/a": b"new", "tables/b": b"new", "edited": b"new"}
USER_FILES = {"notes": b"mine", "models/mine": b"mine", "data/raw/x": b"mine"}
BEFORE, AFTER = OLD | USER_FILES, NEW | USER_FILES | {"kept": b"mine"}

# For each line of standard input, forks a writer that sends `signal_number` to its process group
# before its `step`-th file-system call, and prints the writer's exit status.
SUPERVISOR = f"""
import json, os, pathlib, sys, time
from colocast.cli.stopping import stopping_on_request
from colocast.core.files import Changes, directories, transaction, update_directory

def write(directory, step, signal_number, delay=None, commit_process=True, exchange=True):
    os.setsid()
    os.chdir(directory)
    if not commit_process:
        directories._start_commit_process = lambda *_: None
    if not exchange:
        transaction._MAX_MIRROR_ENTRIES = 0
    steps = iter(range(10**6))
    def send_signal(event, _):
        if event.startswith(("os.", "open", "ctypes.dlopen")) and "kill" not in event:
            if next(steps) == step:
                os.killpg(0, signal_number)
    def kill_during_commit(_, process):
        process.stdin.close()
        while os.stat(directory).st_ino == inode and process.poll() is None:
            pass
        time.sleep(delay)
        os.killpg(0, signal_number)
    if delay is not None:
        inode, directories._wait_for_commit = os.stat(directory).st_ino, kill_during_commit
    with stopping_on_request():
        sys.addaudithook(send_signal)
        changes = Changes({NEW!r}, ("models/stale",), dict(edited="kept"))
        update_directory(pathlib.Path("."), lambda: changes)

for line in sys.stdin:
    if not (process_id := os.fork()):
        try:
            write(**json.loads(line))
            os._exit(0)
        except BaseException as error:
            os._exit(getattr(error, "code", 1))
    print(os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1]), flush=True)
"""


@pytest.fixture(scope="module")
def run_writer():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SUPERVISOR], **pipes) as supervisor:

        def send_request(directory, **options):
            print(json.dumps({"directory": str(directory), **options}), file=supervisor.stdin)
            supervisor.stdin.flush()
            return int(supervisor.stdout.readline())

        yield send_request


def create_directory(parent):
    for name, content in BEFORE.items():
        (parent / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        (parent / "out" / name).write_bytes(content)
    return parent / "out"


def read_files(directory):
    """Read by name, as a user does, so that the result is defined during an exchange too."""
    files = {}
    for name in BEFORE | AFTER:
        try:
            files[name] = (directory / name).read_bytes()
        except FileNotFoundError:
            continue
    return files


def list_temporary_files(directory):
    return [*directory.glob(".writing-*"), *directory.parent.glob(".writing-*")]


def wait_until_clean(directory, timeout=30):
    deadline = time.monotonic() + timeout
    while list_temporary_files(directory):
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("exchange", [True, False])
def test_sigkill_of_every_process_at_every_step(tmp_path, run_writer, exchange):
    outcomes = []
    for step in itertools.count():
        directory = create_directory(tmp_path / str(step))
        inode = directory.stat().st_ino
        options = {"signal_number": 9, "commit_process": False, "exchange": exchange}
        exit_status = run_writer(directory, step=step, **options)
        files = read_files(directory)
        if exchange:
            assert files in (BEFORE, AFTER)
        else:
            assert not {b"old", b"new"} <= set(files.values())
            assert files.items() >= USER_FILES.items()
        (directory / "data/later").write_text("written after the crash")
        recover_directory(directory)
        assert read_files(directory) in (BEFORE, AFTER)
        assert (directory / "data/later").read_text() == "written after the crash"
        assert (list_temporary_files(directory), directory.stat().st_ino) == ([], inode)
        outcomes.append(read_files(directory) == AFTER)
        if exit_status == 0:
            break
        assert exit_status == -9
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(False), outcomes.count(True)) > 5


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGHUP])
def test_a_signal_during_staging_needs_no_recovery(tmp_path, run_writer, signal_number):
    for step in itertools.count(1, 3):
        directory = create_directory(tmp_path / str(step))
        exit_status = run_writer(directory, step=step, signal_number=signal_number)
        if signal_number == signal.SIGKILL and step < 7:
            recover_directory(directory)  # The lock file precedes the commit process.
        wait_until_clean(directory)
        assert read_files(directory) in (BEFORE, AFTER)
        if exit_status == 0:
            break
        assert exit_status == (-9 if signal_number == signal.SIGKILL else 129)
    assert step > 10


@pytest.mark.parametrize("delay", [0, 0.0003, 0.001, 0.003])
def test_the_commit_outlives_a_killed_process_group(tmp_path, run_writer, delay):
    directory = create_directory(tmp_path)
    assert run_writer(directory, step=-1, signal_number=9, delay=delay) == -9
    wait_until_clean(directory)
    assert read_files(directory) == AFTER


@pytest.mark.parametrize("max_mirror_entries", [0, 100])
def test_a_failed_rename_is_rolled_back(tmp_path, monkeypatch, max_mirror_entries):
    monkeypatch.setattr(directories, "_start_commit_process", lambda *_: None)
    monkeypatch.setattr(transaction, "_MAX_MIRROR_ENTRIES", max_mirror_entries)
    rename = Path.rename
    for locked_name in ("edited", "report", "new-0", "new-3"):

        def rename_unless_locked(source, destination, locked_name=locked_name):
            if source.name == locked_name:
                raise PermissionError(13, "The file is open", str(source))
            return rename(source, destination)

        monkeypatch.setattr(Path, "rename", rename_unless_locked)
        directory = create_directory(tmp_path / locked_name)
        with pytest.raises(InputError, match=r"The file is open.*Nothing was changed"):
            write_files(directory, NEW)
        assert (read_files(directory), list_temporary_files(directory)) == (BEFORE, [])


def test_recovery_keeps_a_file_that_was_edited_after_the_crash(tmp_path):
    directory = create_directory(tmp_path)
    directories._stage_changes(directory, directories.Changes(NEW))
    (directory / "report").write_text("my edit")
    recover_directory(directory)
    assert read_files(directory) == BEFORE | {"report": b"my edit"}


def test_a_journal_cannot_name_a_path_outside_its_directory(tmp_path):
    directory, sibling = create_directory(tmp_path), create_directory(tmp_path / "sibling")
    directories._stage_changes(directory, directories.Changes(NEW))
    journal = transaction.read_journal(directory) | {"mirror_name": "sibling"}
    transaction.write_json(directory / transaction.JOURNAL_NAME, journal)
    with pytest.raises(InputError, match="outside the directory"):
        recover_directory(directory)
    assert read_files(sibling) == BEFORE


def test_modes_inodes_and_a_linked_subdirectory_are_kept(tmp_path):
    directory = create_directory(tmp_path)
    (directory / "report").chmod(0o600)
    (directory / "shortcut").symlink_to("notes")
    paths = [directory / name for name in ("", "notes", "data", "shortcut")]
    expected = [os.lstat(path)[:4] for path in paths[1:]], directory.stat().st_ino
    write_files(directory, {"report": b"new"})
    assert ([os.lstat(path)[:4] for path in paths[1:]], directory.stat().st_ino) == expected
    (tmp_path / "elsewhere").mkdir()
    (directory / "tables").symlink_to(tmp_path / "elsewhere")
    write_files(directory, NEW)
    assert (tmp_path / "elsewhere/b").read_text() == "new"
    assert (directory / "report").stat().st_mode & 0o777 == 0o600


def test_concurrent_writers_do_not_interleave(tmp_path):
    directory = create_directory(tmp_path)
    contents = [dict.fromkeys(NEW, str(index).encode()) for index in range(6)]
    with ThreadPoolExecutor(6) as executor:
        list(executor.map(lambda files: write_files(directory, files), contents))
    assert {name: (directory / name).read_bytes() for name in NEW} in contents
    assert list_temporary_files(directory) == []
