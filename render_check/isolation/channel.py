"""How a job, and any thread or process that it starts, tells the parent what it saw.

Everything goes to files in the job's folder, so that what was said survives a crash or a kill. Only its owner can
write to that folder, so the events in it are pickled, and keep their types.
"""

from __future__ import annotations

import contextlib
import faulthandler
import hashlib
import os
import pickle
import signal
import struct
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from render_check.findings import RenderFault
from render_check.isolation.events import Done, Event, Failed, Sent
from render_check.isolation.exits import summarise

if TYPE_CHECKING:
    from numpy.typing import NDArray

EVENTS = "events"
OUTPUT = "output.txt"
# A job that is too long to send an event for each step keeps a count at the start of this file.
PROGRESS, PROGRESS_BYTES = "progress", 8
STACKS_PREFIX = "stacks-"
STACKS_SIGNAL = signal.SIGUSR1
# The job could not write to its folder. That is no fault of the code under test, so it must not look like one.
EXIT_NO_CHANNEL = 97
_LENGTH = struct.Struct("I")


def enable_stack_dumps(folder: Path) -> None:
    """Have this process write its Python stacks when it crashes, or when the watchdog asks."""
    descriptor = os.open(folder / f"{STACKS_PREFIX}{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    faulthandler.enable(descriptor)
    faulthandler.register(STACKS_SIGNAL, descriptor)


def emit(folder: Path, event: Event, *, sender: str | None = None) -> None:
    content = pickle.dumps(Sent(event, sender or _own_name(), os.getpid()))
    # One appending write, and no lock that a fork could copy while it is held.
    _write(folder / EVENTS, _LENGTH.pack(len(content)) + content, os.O_APPEND)


def _own_name() -> str:
    if threading.current_thread() is not threading.main_thread():
        return threading.current_thread().name
    processes = sys.modules.get("multiprocessing")
    return processes.current_process().name if processes and processes.parent_process() else "the main thread"


@contextlib.contextmanager
def reporting_errors(folder: Path, caught: tuple[type[BaseException], ...] = (Exception,)) -> Iterator[None]:
    try:
        yield
    except caught as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        emit(folder, Failed(summarise(error), traceback.format_exc(), missing, isinstance(error, RenderFault)))


@contextlib.contextmanager
def reporting(folder: Path, caught: tuple[type[BaseException], ...] = (Exception,)) -> Iterator[None]:
    """End a job with the `Done` or `Failed` event that `Outcome.problem` reads."""
    with reporting_errors(folder, caught):
        yield
        emit(folder, Done())


@dataclass(frozen=True)
class StoredArray:
    """An array in a job's folder. Two are equal if their contents are."""

    digest: str
    shape: tuple[int, ...]
    dtype: str
    folder: Path = field(compare=False)

    def load(self) -> NDArray[Any]:
        import numpy as np  # not at the top: the doctor must work where numpy does not load

        return np.fromfile(self.folder / self.digest, dtype=self.dtype).reshape(self.shape)


def store(folder: Path, array: NDArray[Any]) -> StoredArray:
    content = array.tobytes()
    digest = hashlib.sha256(content).hexdigest()[:32]
    if not (folder / digest).exists():
        draft = folder / f"{digest}.{os.getpid()}.{threading.get_ident()}"
        _write(draft, content, os.O_TRUNC)
        draft.replace(folder / digest)
    return StoredArray(digest, array.shape, array.dtype.str, folder)


class EventReader:
    """Reads a job's events while it runs, each once."""

    def __init__(self, folder: Path) -> None:
        self._file, self._offset = folder / EVENTS, 0

    def read_new(self) -> list[Sent]:
        try:
            with self._file.open("rb") as file:
                file.seek(self._offset)
                content = file.read()
        except FileNotFoundError:
            return []
        events, start = [], 0
        while (body := start + _LENGTH.size) <= len(content):
            end = body + _LENGTH.unpack_from(content, start)[0]
            if end > len(content):
                break  # it is still being written, or a kill cut it short
            events.append(pickle.loads(content[body:end]))
            start = end
        self._offset += start
        return events


def _write(path: Path, content: bytes, flags: int) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600)
        try:
            complete = os.write(descriptor, content) == len(content)
        finally:
            os.close(descriptor)
    except OSError:
        complete = False
    if not complete:
        os._exit(EXIT_NO_CHANNEL)
