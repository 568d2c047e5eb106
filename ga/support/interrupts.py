"""Handle Ctrl-C during compiled code, where it is raised while numba boxes the results."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def is_interrupt(error: BaseException | None) -> bool:
    """Return whether `error` is a `KeyboardInterrupt`, or a `SystemError` caused by one.

    Numba raises the latter for Ctrl-C during a kernel that returns an array.
    """
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)


@contextmanager
def defer_interrupt() -> Iterator[None]:
    """Defer Ctrl-C until the block ends. Numba can crash if interrupted while boxing a tuple."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    pending_signals: list[Any] = []
    signal.signal(signal.SIGINT, lambda *arguments: pending_signals.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pending_signals:
            handler(*pending_signals[0])
