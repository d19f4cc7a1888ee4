"""Committing a journal of file renames, so that a killed process leaves one complete file set.

`directories.py` stages the new files and writes the journal. `finish_transaction` then commits it;
it is idempotent, so it is also the crash recovery. Three mechanisms cover a kill:

1. This module runs as a script in a separate session, which outlives the process that started it.
   It therefore imports only the standard library.
2. Where the file system can exchange two directories atomically, a hard-linked mirror with the new
   files takes the directory's path while the renames run. The original is then exchanged back, so
   it keeps its inode, and remains the working directory of any shell.
3. Every old file is renamed away before any new file arrives. Without an exchange (a mount point,
   NFS, Windows), a power failure leaves part of one file set until the next write recovers it.
"""

import ctypes
import errno
import json
import os
import re
import shutil
import signal
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

TEMPORARY_PREFIX = ".writing-"
STAGING_NAME = f"{TEMPORARY_PREFIX}files"
LOCK_NAME = f"{TEMPORARY_PREFIX}lock"
JOURNAL_NAME = f"{STAGING_NAME}/journal.json"
_MIRROR_RECORD_NAME = f"{STAGING_NAME}/mirror.json"
# A larger tree, such as a home directory, takes too long to link.
_MAX_MIRROR_ENTRIES = 5_000
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2

# Source, destination (both relative to the directory), and the source's signature.
type Rename = tuple[str, str, str]


class Journal(TypedDict):
    directory_name: str
    mirror_name: str
    outgoing: list[Rename]
    incoming: list[Rename]


def get_signature(path: Path) -> str:
    """Return the size and modification time, which a rename keeps and an edit changes."""
    status = path.lstat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def write_json(path: Path, document: object) -> None:
    """Write `document` atomically and durably."""
    partial_path = path.with_suffix(".partial")
    with partial_path.open("w") as file:
        json.dump(document, file)
        file.flush()
        os.fsync(file.fileno())
    partial_path.replace(path)


def read_journal(directory: Path) -> Journal | None:
    if not (directory / JOURNAL_NAME).exists():
        return None
    journal: Journal = json.loads((directory / JOURNAL_NAME).read_bytes())
    # The directory may have come from someone else, so its journal must name nothing outside it.
    names = [name for rename in (*journal["outgoing"], *journal["incoming"]) for name in rename[:2]]
    if (
        any(Path(name).anchor or ".." in Path(name).parts for name in names)
        or not re.fullmatch(f"{re.escape(TEMPORARY_PREFIX)}[0-9a-f]{{16}}", journal["mirror_name"])
        or Path(journal["directory_name"]).name != journal["directory_name"]
    ):
        raise OSError(errno.EINVAL, f"{JOURNAL_NAME} names a path outside the directory")
    return journal


def finish_transaction(directory: Path) -> str:
    """Commit the journal in `directory`, if there is one, and remove the temporary files.

    Returns "", or the reason why the transaction was rolled back. Raises `OSError`, and keeps the
    journal, if the rollback also fails.
    """
    error_message = ""
    if journal := read_journal(directory):
        mirror = directory.parent / journal["mirror_name"]
        if not _is_exchanged(directory, mirror):
            _remove_mirror(directory, mirror)
            with suppress(OSError):
                _publish_mirror(directory, mirror, journal)
        is_exchanged = _is_exchanged(directory, mirror)
        original = mirror if is_exchanged else directory
        try:
            _apply_journal(original, journal)
        except OSError as error:
            _revert_journal(original, journal)
            error_message = f"{error.strerror} ({Path(error.filename or '').name})"
        if is_exchanged:
            _exchange_directories(directory, mirror)
        _remove_mirror(directory, mirror)
        (directory / JOURNAL_NAME).unlink()
    shutil.rmtree(directory / STAGING_NAME, ignore_errors=True)
    return error_message


def _apply_journal(directory: Path, journal: Journal) -> None:
    pending = [rename for rename in journal["incoming"] if os.path.lexists(directory / rename[0])]
    if len(pending) == len(journal["incoming"]):
        for source, destination, signature in journal["outgoing"]:
            if os.path.lexists(directory / source):
                if get_signature(directory / source) != signature:
                    raise OSError(errno.EBUSY, "Another program changed a file", source)
                _rename_file(directory / source, directory / destination)
    for source, destination, _ in pending:
        _rename_file(directory / source, directory / destination)


def _revert_journal(directory: Path, journal: Journal) -> None:
    for source, destination, signature in reversed([*journal["outgoing"], *journal["incoming"]]):
        is_renamed = os.path.lexists(directory / destination) and not os.path.lexists(
            directory / source
        )
        if is_renamed and get_signature(directory / destination) == signature:
            _rename_file(directory / destination, directory / source)


def _rename_file(source: Path, destination: Path) -> None:
    if os.path.lexists(destination):
        raise OSError(errno.EEXIST, "Another program created a file", str(destination))
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.rename(destination)


def _publish_mirror(directory: Path, mirror: Path, journal: Journal) -> None:
    """Link the tree into `mirror`, apply the journal there, and exchange the two directories."""
    if sys.platform == "win32" or directory.is_mount():
        return
    parents = {
        (directory / name).parent
        for source, destination, _ in (*journal["outgoing"], *journal["incoming"])
        for name in (source, destination)
    }
    # The mirror would share a subdirectory that is reached through a symbolic link.
    if any(parent.resolve() != parent for parent in parents):
        return
    subdirectories, files = [], []
    for parent, _, names in directory.walk(on_error=_raise_error):
        subdirectories.append(parent.relative_to(directory))
        files += [subdirectories[-1] / name for name in names]
        if len(subdirectories) + len(files) > _MAX_MIRROR_ENTRIES:
            return
    for name in subdirectories:
        (mirror / name).mkdir(0o700)
    for name in files:
        os.link(directory / name, mirror / name, follow_symlinks=False)
    linked_inodes = [(mirror / name).lstat().st_ino for name in files]
    for name in reversed(subdirectories):
        status = (directory / name).stat()
        os.chown(mirror / name, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        shutil.copystat(directory / name, mirror / name)
    _apply_journal(mirror, journal)
    record = {"directory_inode": directory.stat().st_ino, "linked_inodes": linked_inodes}
    write_json(directory / _MIRROR_RECORD_NAME, record)
    os.link(directory / _MIRROR_RECORD_NAME, mirror / _MIRROR_RECORD_NAME)
    _exchange_directories(directory, mirror)


def _raise_error(error: OSError) -> None:
    raise error


def _is_exchanged(directory: Path, mirror: Path) -> bool:
    """Return whether the original directory is at the path `mirror`."""
    with suppress(FileNotFoundError):
        record = json.loads((directory / _MIRROR_RECORD_NAME).read_bytes())
        return bool(mirror.stat().st_ino == record["directory_inode"])
    return False


def _remove_mirror(directory: Path, mirror: Path) -> None:
    """Delete the mirror, after moving to `directory` any file that was created in it."""
    record_path = directory / _MIRROR_RECORD_NAME
    record = json.loads(record_path.read_bytes()) if record_path.exists() else None
    linked_inodes = set(record["linked_inodes"]) if record else set()
    for parent, _, names in mirror.walk(top_down=False):
        parent.chmod(stat.S_IRWXU)
        relative_parent = parent.relative_to(mirror)
        may_hold_user_files = record and relative_parent != Path(STAGING_NAME)
        for name in names:
            if may_hold_user_files and (parent / name).lstat().st_ino not in linked_inodes:
                (directory / relative_parent).mkdir(parents=True, exist_ok=True)
                (parent / name).replace(directory / relative_parent / name)
            (parent / name).unlink(missing_ok=True)
        parent.rmdir()
    record_path.unlink(missing_ok=True)


def _exchange_directories(first: Path, second: Path) -> None:
    """Swap two paths atomically: `renameat2` on Linux, `renamex_np` on macOS."""
    libc = ctypes.CDLL(None, use_errno=True)
    if hasattr(libc, "renameat2"):
        result = libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    elif hasattr(libc, "renamex_np"):
        result = libc.renamex_np(bytes(first), bytes(second), _RENAME_EXCHANGE)
    else:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _run_commit_process(directory: Path) -> None:
    """Finish the transaction when the parent has staged it (a newline) or died (end-of-file)."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    with (directory / LOCK_NAME).open("rb"):  # On Windows, an open handle is the lock.
        sys.stdin.buffer.readline()
        error_message = finish_transaction(directory)
    with suppress(OSError):
        (directory / LOCK_NAME).unlink()
    print(json.dumps(error_message))


if __name__ == "__main__":
    _run_commit_process(Path(sys.argv[1]))
