"""Running kernels on several threads, and keeping the linear algebra on one."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from colocast.errors import InputError


def count_threads(jobs: int) -> int:
    """The threads that `jobs` asks for: -1 is every core, -2 all but one."""
    if not isinstance(jobs, Integral) or jobs == 0:
        raise InputError(f"The number of jobs is {jobs!r}. Give 1 or more, or -1 for every core.")
    if jobs > 0:
        return jobs
    # joblib allows for a container's limits, but is slow to load.
    from joblib import cpu_count

    return max(int(cpu_count()) + 1 + jobs, 1)


def map_on_threads[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int
) -> list[Result]:
    """The result of each task, in order."""
    n_threads = min(count_threads(jobs), len(tasks))
    if n_threads <= 1:
        return [function(task) for task in tasks]
    # joblib.Parallel polls every 10 ms, which is a tenth of a typical fit.
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, tasks))


class Runner(Protocol):
    """Calls each piece of work with the number of threads that it may use. Results keep order."""

    def __call__[Result](self, pieces: Sequence[Callable[[int], Result]], /) -> list[Result]: ...


def on_threads(jobs: int) -> Runner:
    return lambda pieces: map_on_threads(lambda piece: piece(1), pieces, jobs)


IN_TURN = on_threads(1)


class _SharedLimit:
    """BLAS has one setting a process, so only the last thread to finish may restore it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._controller: Any = None
        self._limits = ExitStack()

    @contextmanager
    def hold(self, *, rescan: bool = False) -> Iterator[None]:
        """With `rescan`, also limit the libraries that were loaded since the last scan."""
        with self._lock:
            if rescan or self._controller is None:
                self._controller = ThreadpoolController().select(user_api="blas")
            if not self._holders or (rescan and self._is_threaded()):
                self._limits.enter_context(self._controller.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limits.close()

    def _is_threaded(self) -> bool:
        return any(library["num_threads"] > 1 for library in self._controller.info())


_BLAS_LIMIT = _SharedLimit()


# A function and not a bound method, so that a cluster task that calls it pickles no lock.
@contextmanager
def one_blas_thread(*, rescan: bool = False) -> Iterator[None]:
    """Limit BLAS to one thread.

    A fit makes many small products. On a busy machine, threaded BLAS spends a hundred times
    longer waiting for its own threads than computing them.
    """
    with _BLAS_LIMIT.hold(rescan=rescan):
        yield
