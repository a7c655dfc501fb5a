"""Running another program to its end, or to a deadline, and taking what it printed."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from render_check.isolation.prctl import die_with_parent
from render_check.isolation.signals import reset_signals

_POLL_SECONDS = 0.2
# Time to end its own children, or to cancel a job, before it is killed.
_GRACE_SECONDS = 8.0


@dataclass(frozen=True)
class Finished:
    # None if it had to be ended.
    returncode: int | None
    out: str
    err: str


def run_command(
    command: Sequence[str],
    seconds: float,
    cancelled: threading.Event | None = None,
    environment: Mapping[str, str] | None = None,
) -> Finished:
    """It gets SIGTERM when its time is up, when `cancelled` is set, and when this process dies."""
    deadline, cancelled = time.monotonic() + seconds, cancelled or threading.Event()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            env=environment,
            start_new_session=True,
            preexec_fn=_prepare_child,
        )
        try:
            while process.poll() is None and time.monotonic() < deadline and not cancelled.wait(_POLL_SECONDS):
                pass
        finally:
            if (returncode := process.poll()) is None:
                _end(process)
        texts = [os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0) for file in (out, err)]
    return Finished(returncode, *(text.decode(errors="replace") for text in texts))


def _prepare_child() -> None:
    reset_signals()
    die_with_parent(signal.SIGTERM)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
