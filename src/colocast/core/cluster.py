"""Running tasks on a dask.distributed cluster."""

import asyncio
import logging
import os
import pickle
import time
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any

import cloudpickle

from colocast.errors import ClusterError
from colocast.version import __version__

_CONNECT_TIMEOUT_SECONDS = 10
_RESPONSE_TIMEOUT_SECONDS = 60
# Long enough for a nanny to restart its worker.
_NO_WORKERS_TIMEOUT_SECONDS = 30
_CLOSE_TIMEOUT_SECONDS = 3
_POLL_SECONDS = 1.0
_TASKS_PER_THREAD = 2


def check_cluster(address: str) -> None:
    """Refuse a cluster that cannot do the work, before any patient's data is sent to it."""
    _run_with_client(address, partial(_check_workers, address))


def run_on_cluster[Result](
    address: str, tasks: Sequence[Callable[[int], Result]], advance: Callable[[], None]
) -> list[Result]:
    """Each task gets one thread. If a worker dies, the scheduler gives its tasks to another."""
    return _run_with_client(address, partial(_run_tasks, address, tasks, advance))


def _create_worker_function() -> Callable[..., tuple[str, Any]]:
    """Return the function that workers call. It is local, so it is pickled by value."""
    expected_version = __version__

    def run_task(payload: bytes | None = None) -> tuple[str, Any]:
        """Return the worker's colocast version and, if it is the expected one, the result."""
        try:
            from colocast.version import __version__ as version
        except ImportError:
            return "none", None
        if payload is None or version != expected_version:
            return version, None
        from distributed import get_worker
        from threadpoolctl import threadpool_limits

        # A result may be spilled here before the client collects it.
        with suppress(OSError):
            os.chmod(get_worker().local_directory, 0o700)  # noqa: PTH101
        task = pickle.loads(payload)
        # Never undone: other tasks may be running in this process.
        threadpool_limits(1)
        return version, task(1)

    return run_task


async def _check_workers(address: str, client: Any) -> None:
    with _translate_connection_errors(address):
        async with asyncio.timeout(_RESPONSE_TIMEOUT_SECONDS):
            replies = await client.run(_create_worker_function(), on_error="ignore")
    if not replies:
        raise ClusterError(f"The cluster has no workers. Start some with: dask worker {address}")
    _check_versions({version for version, _ in replies.values()})


def _check_versions(versions: set[str]) -> None:
    if others := versions - {__version__}:
        raise ClusterError(
            f"Every worker needs colocast {__version__}, and some have {', '.join(sorted(others))}."
        )


async def _run_tasks[Result](
    address: str, tasks: Sequence[Callable[[int], Result]], advance: Callable[[], None], client: Any
) -> list[Result]:
    """Submit a few tasks per worker thread at a time, each with the cohort in its arguments.

    Dask spills the results of tasks and scattered data to disk, but never a task's arguments.
    """
    monitor, worker_function = _ClusterMonitor(address, client), _create_worker_function()
    results: dict[int, Result] = {}
    running: dict[asyncio.Task[Result], int] = {}
    try:
        while len(results) < len(tasks):
            capacity = _TASKS_PER_THREAD * await monitor.get_thread_count()
            while len(running) < capacity and (index := len(results) + len(running)) < len(tasks):
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")
                    payload = cloudpickle.dumps(tasks[index])
                    future = client.submit(worker_function, payload, pure=False)
                running[asyncio.create_task(_collect_result(address, future))] = index
            finished, _ = await asyncio.wait(
                running, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            for collector in sorted(finished, key=running.__getitem__):
                results[running.pop(collector)] = collector.result()
                advance()
    finally:
        for collector in running:
            collector.cancel()
        await asyncio.gather(*running, return_exceptions=True)
    return [results[index] for index in range(len(tasks))]


async def _collect_result(address: str, future: Any) -> Any:
    from distributed import KilledWorker

    try:
        version, result = await future
    except KilledWorker:
        raise ClusterError(
            "Several workers died on the same task. Give each more memory, or fewer threads."
        ) from None
    except Exception:
        if future.status == "error":  # The task raised it.
            raise
        raise _create_connection_error(address) from None
    finally:
        future.release()
    _check_versions({version})
    return result


class _ClusterMonitor:
    """Polls the scheduler, which would otherwise wait indefinitely for a usable worker."""

    def __init__(self, address: str, client: Any) -> None:
        self._address, self._client = address, client
        self._thread_count = 1
        self._next_poll_time = self._last_usable_time = time.monotonic()

    async def get_thread_count(self) -> int:
        """Return the workers' total threads, at least 1, or raise `ClusterError`."""
        if time.monotonic() < self._next_poll_time:
            return self._thread_count
        with _translate_connection_errors(self._address):
            if self._client.status != "running":
                raise ConnectionError
            async with asyncio.timeout(_RESPONSE_TIMEOUT_SECONDS):
                workers = (await self._client.scheduler.identity())["workers"].values()
        now = time.monotonic()
        # A worker that is short of memory pauses: it finishes its tasks, and starts no other.
        if any(
            worker["status"] == "running" or worker["metrics"]["task_counts"].get("executing")
            for worker in workers
        ):
            self._last_usable_time = now
        elif now - self._last_usable_time > _NO_WORKERS_TIMEOUT_SECONDS:
            hint = (
                "All are paused for lack of memory: raise their --memory-limit."
                if workers
                else f"Start some with: dask worker {self._address}"
            )
            raise ClusterError(
                f"The cluster has had no workers for {_NO_WORKERS_TIMEOUT_SECONDS} seconds. {hint}"
            )
        self._thread_count = max(1, sum(worker["nthreads"] for worker in workers))
        self._next_poll_time = now + _POLL_SECONDS
        return self._thread_count


def _run_with_client[Result](address: str, function: Callable[[Any], Awaitable[Result]]) -> Result:
    """Await `function(client)` on another thread, since a notebook's thread has an event loop."""
    from anyio.from_thread import start_blocking_portal

    async def call_function() -> Result:
        async with _connect(address) as client:
            return await function(client)

    with start_blocking_portal() as portal:
        return portal.call(call_function)


@asynccontextmanager
async def _connect(address: str) -> AsyncIterator[Any]:
    """`Client(timeout=...)` does not cover the handshake, on which an HTTP port never answers."""
    from anyio import move_on_after

    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            'A cluster needs dask. In colocast\'s folder, run: pip install ".[cluster]"'
        ) from None
    client = None
    logging.getLogger("distributed.client").addFilter(_is_not_cancellation)
    try:
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_SECONDS):
                client = Client(address, asynchronous=True, set_as_default=False)
                await client
        except Exception as error:  # Dask raises OSError, TypeError, ValueError and others.
            raise ClusterError(_explain_connect_failure(address, error)) from None
        yield client
    finally:
        if client is not None:
            with move_on_after(_CLOSE_TIMEOUT_SECONDS, shield=True), suppress(Exception):
                await client.close()


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """A client that is closed while it reconnects logs the cancellation with a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _explain_connect_failure(address: str, error: Exception) -> str:
    if isinstance(error, ImportError):
        return f"The dask scheduler at {address!r} needs the same Python and dask. {error}"
    if address.startswith(("tls://", "wss://")) or "encryption required" in str(error):
        return (
            f"No TLS connection could be made to a dask scheduler at {address!r}. Check the "
            "address, and set distributed.comm.tls.ca-file, client.cert and client.key in dask's "
            "configuration."
        )
    return (
        f"No dask scheduler answers at {address!r}. Give the address that `dask scheduler` "
        "prints, such as tcp://127.0.0.1:8786, and not the dashboard's. A scheduler that uses "
        "TLS has a tls:// address."
    )


@contextmanager
def _translate_connection_errors(address: str) -> Iterator[None]:
    try:
        yield
    except OSError, RuntimeError:  # A closed connection pool raises RuntimeError.
        raise _create_connection_error(address) from None


def _create_connection_error(address: str) -> ClusterError:
    return ClusterError(
        f"The dask scheduler at {address!r} has stopped, or it or a worker does not respond. "
        "Restart the cluster, and run again."
    )
