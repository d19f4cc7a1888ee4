"""Writing one file, so that a failure or an interruption leaves its earlier content intact."""

import errno
import hashlib
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from colocast.core.files.lock import lock_file
from colocast.core.files.transaction import TEMPORARY_PREFIX
from colocast.errors import InputError

_MAX_SYMLINK_DEPTH = 40
_FIFO_TIMEOUT_SECONDS, _FIFO_POLL_SECONDS = 30, 0.02
_WRITE_FLAGS = os.O_WRONLY | getattr(os, "O_BINARY", 0)


def write_file(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Write `content` to the file that `path` refers to, keeping its permissions and links.

    A regular file changes only after the last chunk has been produced. A FIFO, a device or an open
    descriptor such as /dev/stdout receives each chunk at once.
    """
    chunks = [content] if isinstance(content, bytes) else content
    with translate_write_errors(path):
        descriptor = _find_descriptor(path)
        if descriptor is not None or (path.exists() and not path.is_file()):
            descriptor = _open_stream(path) if descriptor is None else os.dup(descriptor)
            with os.fdopen(descriptor, "wb") as stream:
                stream.writelines(chunks)
            return
        target = Path(os.path.realpath(path, strict=os.path.ALLOW_MISSING))
        if target.exists() and not os.access(target.parent, os.W_OK):
            with tempfile.TemporaryFile() as spool:
                spool.writelines(chunks)
                _overwrite_in_place(target, spool)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            _replace_file(target, chunks)


def is_same_file(path: Path, other_paths: Iterable[Path]) -> bool:
    """Return whether `path` is one of `other_paths`, also through a symbolic or hard link."""
    for other_path in other_paths:
        with suppress(OSError, ValueError):
            if path.samefile(other_path):
                return True
    return False


def copy_permissions(source: Path, destination: Path) -> bool:
    """Copy the mode, ACL, group and owner. Returns whether the group and owner both match."""
    expected = source.stat()
    if sys.platform != "win32":
        for user_id, group_id in ((-1, expected.st_gid), (expected.st_uid, -1)):
            with suppress(OSError):
                os.chown(destination, user_id, group_id)
    actual = destination.stat()
    with suppress(OSError):  # FAT and some network file systems have no modes.
        shutil.copystat(source, destination)
        os.utime(destination)
        if actual.st_gid != expected.st_gid:
            destination.chmod(stat.S_IMODE(expected.st_mode) & ~stat.S_IRWXG)
    return (actual.st_uid, actual.st_gid) == (expected.st_uid, expected.st_gid)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise an `OSError` as an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Close the file if it is open, or choose "
            "another path."
        ) from None


def _find_descriptor(path: Path) -> int | None:
    """Return the descriptor that `path` names. Opening it again would ignore a shell's `>>`."""
    descriptor_directory = os.path.realpath("/dev/fd")
    for _ in range(_MAX_SYMLINK_DEPTH):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptor_directory:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _open_stream(path: Path) -> int:
    """Open a device or a FIFO for writing. `open` would block on a FIFO with no reader."""
    if not path.is_fifo():
        return os.open(path, _WRITE_FLAGS)
    deadline = time.monotonic() + _FIFO_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            descriptor = os.open(path, _WRITE_FLAGS | getattr(os, "O_NONBLOCK", 0))
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(_FIFO_POLL_SECONDS)
        else:
            os.set_blocking(descriptor, True)
            return descriptor
    raise InputError(
        f"Cannot write {path}: no process opened this FIFO for reading within "
        f"{_FIFO_TIMEOUT_SECONDS} seconds. Start its reader first."
    )


def _replace_file(target: Path, chunks: Iterable[bytes]) -> None:
    """Write a temporary file beside `target`, and rename it where that keeps links and owner."""
    # The name is fixed, so that the next write removes what a killed one left.
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    temporary_path = target.with_name(TEMPORARY_PREFIX + digest)
    opener = partial(os.open, mode=0o600 if target.exists() else 0o666)
    with lock_file(target.with_name(f"{temporary_path.name}.lock")):
        try:
            temporary_path.unlink(missing_ok=True)
            with open(temporary_path, "xb", opener=opener) as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            if not _try_rename(temporary_path, target):
                with temporary_path.open("rb") as source:
                    _overwrite_in_place(target, source)
        finally:
            temporary_path.unlink(missing_ok=True)


def _try_rename(source: Path, target: Path) -> bool:
    """Return False if `target` has hard links, has another owner, or is a mount point."""
    if target.exists() and (target.stat().st_nlink > 1 or not copy_permissions(target, source)):
        return False
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True


def _overwrite_in_place(target: Path, source: IO[bytes]) -> None:
    """Copy `source` into the inode of `target`. A full disk fails before any byte is replaced."""
    new_size = source.seek(0, os.SEEK_END)
    with os.fdopen(os.open(target, _WRITE_FLAGS), "wb") as file:
        old_size = file.seek(0, os.SEEK_END)
        try:
            source.seek(old_size)
            shutil.copyfileobj(source, file)
            file.flush()
        except BaseException:
            os.ftruncate(file.fileno(), old_size)
            raise
        source.seek(0)
        file.seek(0)
        shutil.copyfileobj(source, file)
        file.truncate(new_size)
        os.fsync(file.fileno())
