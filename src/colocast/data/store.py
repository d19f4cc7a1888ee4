"""Where a table is kept while it is in use: in memory, or in temporary files that act like it.

What `1.234` or `03/04/2015` means can depend on any other row, so a table cannot be interpreted a
block of rows at a time. On disk it stays whole, and only the part in use takes up memory.
"""

import io
import mmap
import pickle
import sys
import tempfile
from collections.abc import Buffer, Iterable, Iterator
from itertools import accumulate, batched, chain
from typing import Any
from weakref import WeakSet

import numpy as np
import pyarrow as pa

from colocast.errors import InputError

type Content = bytes | mmap.mmap

PIECE_BYTES = 1 << 22
_LEAST_BYTES, _ALIGNMENT = 1 << 16, 64
_CELLS_AT_A_TIME = 1_000_000
_MAPS: WeakSet[mmap.mmap] = WeakSet()


class Store:
    """Keeps everything in memory."""

    on_disk = False

    def hold[Value](self, value: Value) -> Value:
        """A value equal to this one, whose arrays are in the store."""
        return value

    def join(self, pieces: Iterable[Buffer]) -> Content:
        joined = io.BytesIO()
        joined.writelines(pieces)
        return joined.getvalue()

    def pieces(self, content: Content) -> Iterator[bytes]:
        for start in range(0, len(content), PIECE_BYTES):
            yield content[start : start + PIECE_BYTES]
            self.release()

    def column_groups(self, names: list[str], n_rows: int) -> list[list[str]]:
        """Which columns to convert at one time."""
        most = _CELLS_AT_A_TIME // max(n_rows, 1) if self.on_disk else len(names)
        return [list(group) for group in batched(names, max(most, 1), strict=False)]

    def release(self) -> None:
        """Give back the memory of all that can be read again."""


class _Disk(Store):
    """Its files are private and have no name, so they vanish however the process ends."""

    on_disk = True

    def hold[Value](self, value: Value) -> Value:
        rest, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        _ArrayFinder(rest, protocol=5, buffer_callback=buffers.append).dump(value)
        arrays = [buffer.raw() for buffer in buffers]
        if sum(map(len, arrays)) < _LEAST_BYTES:
            return value
        padded = [(array, bytes(-len(array) % _ALIGNMENT)) for array in arrays]
        starts = accumulate((len(array) + len(padding) for array, padding in padded), initial=0)
        stored = memoryview(self.join(chain.from_iterable(padded)))
        views = [stored[at : at + len(array)] for array, at in zip(arrays, starts, strict=False)]
        held: Value = pickle.loads(rest.getvalue(), buffers=views)
        return held

    def join(self, pieces: Iterable[Buffer]) -> Content:
        try:
            with tempfile.TemporaryFile() as file:
                file.writelines(pieces)
                file.flush()
                if not file.tell():
                    return b""
                if sys.platform == "win32":
                    return mmap.mmap(file.fileno(), 0)
                # A wide table has more columns than a process may have open files.
                _MAPS.add(mapped := mmap.mmap(file.fileno(), 0, trackfd=False))
        except OSError as error:
            raise InputError(
                f"Cannot keep a large table in the temporary folder: {error.strerror}. Make room "
                "there, or name another folder in the environment variable TMPDIR."
            ) from None
        self.release()
        return mapped

    def release(self) -> None:
        # Windows has no such call, and takes the pages back when it needs them.
        if sys.platform != "win32":
            for mapped in list(_MAPS):
                mapped.madvise(mmap.MADV_DONTNEED)
        pa.default_memory_pool().release_unused()


class _ArrayFinder(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """NumPy hands over the memory of numbers, but not that of dates or durations."""
        if type(value) is np.ndarray and value.dtype.kind in "mM":
            return np.ndarray.view, (value.view(np.int64), value.dtype)
        return NotImplemented


MEMORY, DISK = Store(), _Disk()
