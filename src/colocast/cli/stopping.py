"""SIGINT, SIGTERM and SIGHUP unwind the stack, and so leave no half-written file."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue

_SECONDS_BETWEEN_REMINDERS = 0.2
_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@contextmanager
def stopping_on_request() -> Iterator[None]:
    """A request is repeated until it is obeyed: Python drops one that lands in a finaliser."""
    requests: SimpleQueue[int] = SimpleQueue()
    finished = threading.Event()

    def stop(number: int, _frame: object) -> None:
        requests.put(number)
        if not _is_stopping(sys.exception()):
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    def remind() -> None:
        number = requests.get()
        while not finished.wait(_SECONDS_BETWEEN_REMINDERS):
            signal.raise_signal(number)

    threading.Thread(target=remind, daemon=True).start()
    for number in _STOP_SIGNALS:
        # A shell ignores SIGINT for its background jobs, and nohup ignores SIGHUP.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        yield
    finally:
        finished.set()


def _is_stopping(error: BaseException | None) -> bool:
    """Whether this is the cleaning up after a request, which must not be cut short."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt | SystemExit) or _is_stopping(error.__context__)
    )
