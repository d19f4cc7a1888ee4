"""An exclusive lock file, which the operating system releases if its holder dies."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import time

    _TIMEOUT_SECONDS, _POLL_SECONDS = 60, 0.05

    def _acquire_lock(path: Path) -> int:
        """Windows cannot delete an open file, so an open handle is the lock."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while True:
            try:
                path.unlink(missing_ok=True)
                return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_BINARY, 0o666)
            except PermissionError, FileExistsError:
                if time.monotonic() >= deadline or not path.exists():
                    raise
                time.sleep(_POLL_SECONDS)

    def _release_lock(path: Path, descriptor: int) -> None:
        os.close(descriptor)
        with suppress(OSError):
            path.unlink()

else:
    import fcntl

    def _acquire_lock(path: Path) -> int:
        while True:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            except OSError:
                pass  # The file system has no locks.
            except BaseException:
                os.close(descriptor)
                raise
            # The previous holder deletes the file before it releases the lock.
            if _is_linked(path, descriptor):
                return descriptor
            os.close(descriptor)

    def _release_lock(path: Path, descriptor: int) -> None:
        with suppress(OSError):
            if _is_linked(path, descriptor):
                path.unlink()
        os.close(descriptor)

    def _is_linked(path: Path, descriptor: int) -> bool:
        with suppress(FileNotFoundError):
            return os.path.samestat(path.lstat(), os.fstat(descriptor))
        return False


@contextmanager
def lock_file(path: Path) -> Iterator[int]:
    """Create and lock `path`, yield its descriptor, and delete it on exit."""
    descriptor = _acquire_lock(path)
    try:
        yield descriptor
    finally:
        _release_lock(path, descriptor)
