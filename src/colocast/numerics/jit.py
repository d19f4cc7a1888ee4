"""The one way in which hot loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, cast

from numba import njit
from numba.core import event

from colocast.numerics.kernel_cache import KernelCache


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, to run on threads without the GIL.

    Kernels that call each other must share a directory: the cache watches only the caller's.
    """
    compiled: Any = njit(nogil=True, error_model="numpy")(function)
    # numba tries the package's folder, then the user's. With neither writable, each run compiles.
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


@cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling for this machine. Later runs are quicker.")


class _Compiling(event.Listener):  # type: ignore[misc]
    def on_start(self, event: Any) -> None:
        _announce()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Compiling())
