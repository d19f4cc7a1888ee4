"""Replacing a set of files in a directory, all or none. `transaction.py` has the protocol."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from colocast.core.files import transaction
from colocast.core.files.lock import lock_file
from colocast.core.files.single import copy_permissions, translate_write_errors
from colocast.core.files.transaction import (
    JOURNAL_NAME,
    LOCK_NAME,
    STAGING_NAME,
    TEMPORARY_PREFIX,
    Journal,
    finish_transaction,
    get_signature,
)
from colocast.errors import InputError


@dataclass(frozen=True)
class Changes:
    """One transaction, by paths relative to the directory.

    Attributes
    ----------
    contents : mapping
        The files to write. The last one arrives last, and its predecessor leaves first.
    removals : tuple
        The files to delete.
    renames : mapping
        A new name for each existing file that must be kept.
    """

    contents: Mapping[str, bytes]
    removals: tuple[str, ...] = ()
    renames: Mapping[str, str] = field(default_factory=dict)


def write_files(directory: Path, contents: Mapping[str, bytes]) -> None:
    """Replace the files `contents` under `directory`, all or none."""
    update_directory(directory, lambda: Changes(contents))


def update_directory(directory: Path, plan_changes: Callable[[], Changes]) -> Changes:
    """Commit and return the result of `plan_changes`, which runs while `directory` is locked."""
    with translate_write_errors(directory), _lock_directory(directory) as (resolved, descriptor):
        changes = plan_changes()
        process = _start_commit_process(resolved, descriptor)
        try:
            _stage_changes(resolved, changes)
        finally:
            error_message = _wait_for_commit(resolved, process)
    if error_message:
        raise InputError(
            f"Cannot write {directory}: {error_message}. Nothing was changed. Close the file if it "
            "is open, or choose another directory."
        )
    return changes


def recover_directory(directory: Path) -> None:
    """Finish or discard the transaction that a crash left in `directory`, if there is one."""
    if (directory / STAGING_NAME).exists() or (directory / LOCK_NAME).exists():
        with translate_write_errors(directory), _lock_directory(directory):
            pass


def check_writable(directory: Path) -> None:
    """Raise `InputError` if `directory` can be neither written nor created."""
    existing = next(
        path for path in (directory, *directory.absolute().parents) if os.path.lexists(path)
    )
    if existing.is_symlink() and not existing.exists():
        target = Path(os.path.realpath(existing))
        existing = next((path for path in target.parents if path.exists()), existing)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {directory}: {existing} is not a writable folder.")


@contextmanager
def _lock_directory(directory: Path) -> Iterator[tuple[Path, int]]:
    """Lock and recover `directory`. Yields its resolved path and the lock's descriptor."""
    directory = directory.resolve()
    # After a crash between the two exchanges, a shell's working directory has the mirror's name.
    if directory.name.startswith(TEMPORARY_PREFIX) and (
        journal := transaction.read_journal(directory)
    ):
        directory = directory.with_name(journal["directory_name"])
    directory.mkdir(parents=True, exist_ok=True)
    with lock_file(directory / LOCK_NAME) as descriptor:
        finish_transaction(directory)
        yield directory, descriptor


def _stage_changes(directory: Path, changes: Changes) -> None:
    """Write the new files, then the journal. The transaction is decided when the journal exists."""
    (directory / STAGING_NAME).mkdir(0o700)
    journal = Journal(
        directory_name=directory.name,
        mirror_name=TEMPORARY_PREFIX + secrets.token_hex(8),
        outgoing=[],
        incoming=[],
    )
    names = dict.fromkeys([*reversed(list(changes.contents)), *changes.removals, *changes.renames])
    for index, name in enumerate(names):
        if (directory / name).is_dir():
            raise InputError(f"Cannot write {directory / name}: it is a folder. Move it away.")
        if os.path.lexists(directory / name):
            destination = changes.renames.get(name, f"{STAGING_NAME}/old-{index}")
            journal["outgoing"].append((name, destination, get_signature(directory / name)))
    for index, (name, content) in enumerate(changes.contents.items()):
        staged_name = f"{STAGING_NAME}/new-{index}"
        with (directory / staged_name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if (directory / name).exists():
            copy_permissions(directory / name, directory / staged_name)
        journal["incoming"].append((staged_name, name, get_signature(directory / staged_name)))
    transaction.write_json(directory / JOURNAL_NAME, journal)


def _start_commit_process(directory: Path, lock_descriptor: int) -> subprocess.Popen[bytes] | None:
    """Start the process that finishes the transaction even if this one is killed."""
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    with suppress(OSError):
        return subprocess.Popen(
            [sys.executable, "-I", "-S", transaction.__file__, directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=() if sys.platform == "win32" else (lock_descriptor,),
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
    return None


def _wait_for_commit(directory: Path, process: subprocess.Popen[bytes] | None) -> str:
    """Return the result of `finish_transaction`. It runs here if the commit process failed."""
    if process and process.stdin and process.stdout:
        try:
            # A newline, since end-of-file would not arrive if a forked process shared the pipe.
            output = process.communicate(b"\n")[0]
        finally:
            process.wait()
        if process.returncode == 0 and output:
            return str(json.loads(output))
    return finish_transaction(directory)
