"""Running the models on threads, so that a large batch does not hold up single patients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pandas as pd
from anyio import CapacityLimiter, to_thread

from colocast.study.csv_output import to_csv
from colocast.web.limits import Refusal
from colocast.web.notices import collecting

# They share one interpreter lock, so more would only slow each other down.
_SINGLE_THREADS = 2


class Work:
    """Single patients and batches queue apart. One batch runs at a time."""

    def __init__(self, most_batches: int) -> None:
        self._singles, self._batches = CapacityLimiter(_SINGLE_THREADS), CapacityLimiter(1)
        self._free_places = most_batches

    async def single[Result](self, task: Callable[[], Result]) -> tuple[Result, list[str]]:
        """The task's result, and its warnings."""
        return await to_thread.run_sync(_with_warnings, task, limiter=self._singles)

    async def batch(self, task: Callable[[], pd.DataFrame]) -> tuple[bytes, list[str]]:
        """The task's table as CSV, and its warnings.

        The task gets the whole file: a piece of it could be read differently, as `1.234` can.
        """
        return await to_thread.run_sync(
            _with_warnings, lambda: to_csv(task()), limiter=self._batches
        )

    @contextmanager
    def place_for_batch(self) -> Iterator[None]:
        """Taken before the upload is read, which bounds the memory. For the event loop only."""
        if not self._free_places:
            message = "The server is busy with other batches. Try again shortly."
            raise Refusal(429, message, {"Retry-After": "5"})
        self._free_places -= 1
        try:
            yield
        finally:
            self._free_places += 1


def _with_warnings[Result](task: Callable[[], Result]) -> tuple[Result, list[str]]:
    with collecting() as found:
        return task(), found
