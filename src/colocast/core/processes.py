"""Extra Python processes on this machine, since threads of one process wait for its interpreter.

They only ever save time: a piece runs on its thread until a process is ready, and again there if
the process fails. Unlike a pool's, they never import the user's script, and they end with its pipe.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import cloudpickle

# Starting one takes over a second, which a short job would never repay.
_SECONDS_BEFORE_STARTING = 0.5
# Each holds its own libraries and a copy of the patients. Large cohorts do well on threads.
_MOST_PROCESSES, _MOST_BYTES = 7, 100_000_000


class Processes:
    """Those of one job, started as it needs them. Each imports `modules` before it is ready."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._modules, self._due = modules, time.monotonic() + _SECONDS_BEFORE_STARTING
        self._lock = threading.Lock()
        self._started: list[_Process] = []
        self._idle: list[_Process] = []
        self._running = self._running_here = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """A piece that holds its `Workers` leaves their processes behind."""
        return type(None), ()

    def start_one(self) -> None:
        with suppress(OSError):
            self._started.append(_Process(self._modules, self._idle.append))

    def close(self) -> None:
        with self._lock:
            self._due = float("inf")
            for process in self._started:
                process.stop()

    def share[Result](
        self, pieces: Sequence[Callable[[int], Result]]
    ) -> Sequence[Callable[[int], Result]]:
        """The same pieces, each of which moves to a process if another is running in this one."""
        arrays: list[pickle.PickleBuffer] = []
        try:
            rest = cloudpickle.dumps(pieces, protocol=5, buffer_callback=arrays.append)
        except Exception:  # A user's own kind of model may hold anything, such as a lock.
            return pieces
        if len(rest) + sum(array.raw().nbytes for array in arrays) > _MOST_BYTES:
            return pieces
        # Now, while no running piece is filling a cache in what they share.
        packed = cloudpickle.dumps(pieces, protocol=5)

        def movable(number: int) -> Callable[[int], Result]:
            return lambda threads: self._run(pieces[number], packed, number, threads)

        return [movable(number) for number in range(len(pieces))]

    def _run[Result](
        self, piece: Callable[[int], Result], packed: bytes, number: int, threads: int
    ) -> Result:
        process = self._claim()
        try:
            if process:
                with suppress(Exception):
                    result: Result = process.run(packed, number, threads)
                    self._idle.append(process)
                    return result
            return piece(threads)
        finally:
            with self._lock:
                self._running -= 1
                self._running_here -= process is None

    def _claim(self) -> _Process | None:
        with self._lock:
            self._running += 1
            if self._running_here and self._idle:
                return self._idle.pop()
            self._running_here += 1
            wanted = min(self._running - 1, _MOST_PROCESSES)
            if len(self._started) < wanted and time.monotonic() > self._due:
                self.start_one()
            return None


class _Process:
    def __init__(self, modules: Sequence[str], when_ready: Callable[[_Process], None]) -> None:
        self._held: bytes | None = None
        self._child: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )

        def wait() -> None:
            with suppress(Exception):
                pickle.load(self._child.stdout)
                when_ready(self)

        threading.Thread(target=wait, daemon=True).start()

    def run(self, packed: bytes, number: int, threads: int) -> Any:
        pickle.dump((None if packed is self._held else packed, number, threads), self._child.stdin)
        self._child.stdin.flush()
        self._held = packed
        result, cautions = pickle.load(self._child.stdout)
        for caution in cautions:
            warnings.warn(caution, stacklevel=1)
        return result

    def stop(self) -> None:
        with suppress(OSError), self._child:
            self._child.kill()


def _serve(modules: Sequence[str]) -> None:
    """Any error ends this process, and is raised again where the piece is repeated."""
    from threadpoolctl import threadpool_limits

    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    gc.set_threshold(100_000)
    for module in modules:
        import_module(module)
    answer = None
    while True:
        answers.write(cloudpickle.dumps(answer, protocol=5))
        answers.flush()
        packed, number, threads = pickle.load(sys.stdin.buffer)
        if packed:
            pieces = pickle.loads(packed)
            threadpool_limits(1)
        with warnings.catch_warnings(record=True) as caught:
            answer = pieces[number](threads), [own.message for own in caught]


if __name__ == "__main__":
    _serve(sys.argv[1:])
