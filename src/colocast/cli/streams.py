"""Standard output and standard error that fail without a traceback when full or closed."""

import io
import os
import sys
from collections.abc import Buffer
from typing import TextIO

from colocast.errors import InputError

_STDOUT, _STDERR = 1, 2
# As a shell reports a process that SIGPIPE ended.
_BROKEN_PIPE_STATUS = 141


class _StandardStream(io.FileIO):
    """Discards all output after a failed write. Only standard output reports the failure."""

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Otherwise the interpreter would fail again as it flushes the buffer at exit.
            _redirect_to_null(self.fileno(), os.O_WRONLY)
            if self.fileno() == _STDERR:
                return memoryview(data).nbytes
            if isinstance(error, BrokenPipeError):
                raise SystemExit(_BROKEN_PIPE_STATUS) from None
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from None


def configure_streams() -> None:
    """Replace `sys.stdout` and `sys.stderr`. Characters outside their encoding are escaped."""
    sys.stdout = _reopen_stream(sys.stdout, _STDOUT)
    sys.stderr = _reopen_stream(sys.stderr, _STDERR)


def _reopen_stream(stream: TextIO | None, descriptor: int) -> TextIO:
    if stream is None:
        # The descriptor is closed. Reserve it, read-only so that writing to it fails.
        _redirect_to_null(descriptor, os.O_RDONLY)
    elif (os.name == "nt" and stream.isatty()) or stream not in (sys.__stdout__, sys.__stderr__):
        # A caller's replacement, or a Windows console, is not written through its descriptor.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_StandardStream(descriptor, "w", closefd=False)),
        encoding=stream.encoding if stream else None,
        errors="backslashreplace",
        line_buffering=True,
    )


def _redirect_to_null(descriptor: int, flags: int) -> None:
    null_descriptor = os.open(os.devnull, flags)
    if null_descriptor != descriptor:
        os.dup2(null_descriptor, descriptor)
        os.close(null_descriptor)
