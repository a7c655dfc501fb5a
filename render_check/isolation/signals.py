"""Turning Ctrl-C and SIGTERM into an orderly stop, whatever signals our parent left blocked."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


@contextlib.contextmanager
def stop_on_signal(stop: Callable[[], None]) -> Iterator[list[signal.Signals]]:
    """Call `stop` in place of dying, and yield the list of signals that came."""
    received: list[signal.Signals] = []

    def handle(number: int, _frame: object) -> None:
        received.append(signal.Signals(number))
        stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, handle) for number in numbers}
    mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)
    try:
        yield received
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in previous.items():
            signal.signal(number, handler)


def unless_interrupted(work: Callable[[], Item], otherwise: Item) -> Item:
    """For optional work. The first signal ends it, and later ones leave it to clean up."""
    waiting = [True]

    def interrupt() -> None:
        if waiting:
            waiting.clear()
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt), stop_on_signal(interrupt):
        try:
            return work()
        finally:
            waiting.clear()
    return otherwise


def reset_signals() -> None:
    """For a child of ours: masks and ignored signals outlive exec, and we must be able to wait for it and end it."""
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
