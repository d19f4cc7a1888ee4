"""numba's on-disk cache, tied to the release. Any failure to read or write it is a cache miss."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

from colocast.version import __version__


@cache
def _hash_sources(directory: Path) -> bytes:
    """Hash the release and every module in `directory`, since a kernel may inline any of them."""
    digest = hashlib.sha256(__version__.encode())
    for path in sorted(directory.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class _VerifiedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Stores a checksum with each entry, because corrupt machine code would crash the process.

    numba updates the index before the data file. The checksum therefore covers the source stamp,
    and the entry repeats its key: after a failed write, the index may point to another's code.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((key, data))
        super().save(key, (self._compute_checksum(payload), payload))

    def load(self, key: Any) -> Any:
        if (entry := super().load(key)) is None:
            return None
        checksum, payload = entry
        if checksum != self._compute_checksum(payload):
            return None
        stored_key, data = pickle.loads(payload)
        return data if stored_key == key else None

    def _compute_checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._source_stamp + payload).digest()

    def _load_index(self) -> Any:
        # Unpickling a corrupt file can raise any exception. An empty index is rewritten on saving.
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


class KernelCache(FunctionCache):  # type: ignore[misc]
    """The cache of one kernel. Raises `RuntimeError` if no cache directory is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = _hash_sources(Path(function.__code__.co_filename).parent)
        self._cache_file = _VerifiedCacheFile(
            self.cache_path, self._impl.filename_base, source_stamp
        )

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, data)
