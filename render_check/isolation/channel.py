"""How a job, and any thread or process that it starts, tells the parent what it saw.

Everything goes to files in the job's folder, so that what was said survives a crash or a kill.
"""

import contextlib
import faulthandler
import hashlib
import json
import os
import signal
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from render_check.isolation.exits import summarise

if TYPE_CHECKING:
    from numpy.typing import NDArray

EVENTS = "events.jsonl"
OUTPUT = "output.txt"
STACKS_PREFIX = "stacks-"
STACKS_SIGNAL = signal.SIGUSR1
# The job could not write to its folder. That is no fault of the code under test, so it must not look like one.
EXIT_NO_CHANNEL = 97

Event = dict[str, Any]


def enable_stack_dumps(folder: Path) -> None:
    """Have this process write its Python stacks when it crashes, or when the watchdog asks."""
    descriptor = os.open(folder / f"{STACKS_PREFIX}{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    faulthandler.enable(descriptor)
    faulthandler.register(STACKS_SIGNAL, descriptor)


def emit(folder: Path, kind: str, **fields: object) -> None:
    # One appending write, and no lock that a fork could copy while it is held.
    _write(folder / EVENTS, (json.dumps({"kind": kind, **fields}) + "\n").encode(), os.O_APPEND)


@contextlib.contextmanager
def reporting(folder: Path, caught: tuple[type[BaseException], ...] = (Exception,)) -> Iterator[None]:
    """End a job with the "done" or "error" event that `Outcome.problem` reads."""
    try:
        yield
        emit(folder, "done")
    except caught as error:
        emit(folder, "error", summary=summarise(error), traceback=traceback.format_exc())


def store(folder: Path, array: "NDArray[Any]") -> Event:
    """Save an array under the hash of its bytes, and return what `load` needs. Equal arrays get equal records."""
    content = array.tobytes()
    digest = hashlib.sha256(content).hexdigest()[:32]
    if not (folder / digest).exists():
        draft = folder / f"{digest}.{os.getpid()}.{threading.get_ident()}"
        _write(draft, content, os.O_TRUNC)
        draft.replace(folder / digest)
    return {"digest": digest, "shape": list(array.shape), "dtype": array.dtype.str}


def load(folder: Path, record: Event) -> "NDArray[Any]":
    import numpy as np  # not at the top: the doctor must work where numpy does not load

    return np.fromfile(folder / record["digest"], dtype=record["dtype"]).reshape(record["shape"])


def read_events(folder: Path) -> list[Event]:
    try:
        text = (folder / EVENTS).read_text()
    except FileNotFoundError:
        return []
    # What follows the last newline is a line that a kill cut short.
    return [json.loads(line) for line in text.split("\n")[:-1]]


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
