"""Running a function in a fresh process group, under a watchdog, and getting back all that it said."""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from render_check.findings import CannotCheck
from render_check.isolation import channel
from render_check.isolation.exits import describe_exit
from render_check.isolation.server import REQUEST
from render_check.isolation.watchdog import Patience, Watchdog

_POLL_SECONDS = 0.05
# A process stuck inside a GPU driver can outlast SIGKILL. The run must not wait for it.
_KILL_WAIT_SECONDS = 5.0
_SERVER_START_SECONDS = 120.0
_OUTPUT_TAIL_BYTES = 4000
# multiprocessing puts Unix sockets in a job's folder, and their paths are limited to 108 bytes.
_MAX_TEMP_PATH = 35
_BOOT = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv[1]); "
    # The name keeps this line from being reported as the user's code.
    "__name__ = 'render_check.boot'; from render_check.isolation.server import serve; serve(*arguments)"
)


class Cancelled(Exception):
    """The run was stopped before this job ended."""


@dataclass(frozen=True)
class Outcome:
    folder: Path
    events: list[channel.Event]
    # Negative for a signal; None if the job had to be ended.
    returncode: int | None
    hang: str | None
    stacks: dict[int, str]
    output: str
    seconds: float
    peak_rss: int

    def of_kind(self, kind: str) -> list[channel.Event]:
        return [event for event in self.events if event["kind"] == kind]

    def problem(self) -> tuple[str, str]:
        """Why the job did not get as far as its "done" event, and its traceback or stacks. Empty if it did."""
        for event in self.of_kind("error"):
            return event["summary"], event["traceback"]
        if self.of_kind("done"):
            return "", ""
        details = "\n".join([*self.stacks.values(), *self.output.splitlines()[-10:]])
        return self.hang or f"its process {describe_exit(self.returncode or 0)}", details

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class Launcher:
    """Runs jobs, from any number of threads.

    `preload` names what all jobs need and what loads no GL: modules to import, or "module:function" to call.
    `environment` replaces ours from the start, as variables that the dynamic loader reads must.
    """

    def __init__(self, preload: Sequence[str] = (), environment: Mapping[str, str] | None = None) -> None:
        self.cancelled = threading.Event()
        try:
            base = tempfile.gettempdir()
            too_long = len(os.fsencode(base)) > _MAX_TEMP_PATH and os.access("/tmp", os.W_OK)
            self._scratch = tempfile.mkdtemp(prefix="render-check-", dir="/tmp" if too_long else base)
        except OSError as error:
            raise CannotCheck(f"cannot make a temporary folder: {error}") from error
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-c", _BOOT, json.dumps([sys.path, theirs.fileno(), self._scratch, list(preload)])],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # A thread for each core in each job would cost time, and add nothing.
                env={"OPENBLAS_NUM_THREADS": "1", **(os.environ if environment is None else environment)},
                # Ctrl-C is for the parent, which then ends the jobs in order.
                start_new_session=True,
            )

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.cancelled.set()
        self._control.close()
        try:
            self._server.wait(_KILL_WAIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._server.kill()
            self._server.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def run(
        self,
        entry: str,
        arguments: object,
        patience: Patience,
        environment: Mapping[str, str] | None = None,
        on_idle: Callable[[], None] = lambda: None,
    ) -> Outcome:
        """Call `entry` ("module:function") with the job's folder and `arguments`, and wait until it has ended."""
        if self.cancelled.is_set():
            raise Cancelled
        request = {"entry": entry, "arguments": arguments, "environment": dict(environment or {})}
        try:
            folder = Path(tempfile.mkdtemp(prefix="", dir=self._scratch))
            (folder / REQUEST).write_text(json.dumps(request))
            line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with line:
                with theirs:
                    socket.send_fds(self._control, [os.fsencode(folder)], [theirs.fileno()])
                outcome = self._supervise(line, folder, patience, on_idle)
        except OSError as error:
            raise CannotCheck(f"cannot run a job in {self._scratch}: {error}") from error
        exits = [outcome.returncode, *(event["returncode"] for event in outcome.of_kind("died"))]
        if channel.EXIT_NO_CHANNEL in exits:
            raise CannotCheck(f"cannot write to {self._scratch}; free some space, or set TMPDIR")
        return outcome

    def _supervise(self, line: socket.socket, folder: Path, patience: Patience, on_idle: Callable[[], None]) -> Outcome:
        deadline = time.monotonic() + _SERVER_START_SECONDS
        while (start := _receive(line, _POLL_SECONDS)) is None:
            if self.cancelled.is_set():
                raise Cancelled
            if time.monotonic() > deadline:
                raise CannotCheck("the process that starts the jobs does not answer")
        started, hang = time.monotonic(), None
        watchdog = Watchdog(start["pid"], folder, patience, on_idle)
        try:
            while (ending := _receive(line, _POLL_SECONDS)) is None:
                if hang := watchdog.hang():
                    watchdog.request_stacks()
                if hang or self.cancelled.is_set():
                    with contextlib.suppress(ConnectionError):
                        line.send(b"end")
                    ending = _receive(line, _KILL_WAIT_SECONDS) or {}
                    break
        except CannotCheck:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(start["pid"], signal.SIGKILL)
            raise
        if self.cancelled.is_set() and "returncode" not in ending:
            raise Cancelled
        stacks = {
            int(file.name.removeprefix(channel.STACKS_PREFIX)): text
            for file in sorted(folder.glob(f"{channel.STACKS_PREFIX}*"))
            if (text := file.read_text(errors="replace"))
        }
        return Outcome(
            folder=folder,
            events=channel.read_events(folder),
            returncode=ending.get("returncode"),
            hang=hang,
            stacks=stacks,
            output=_tail(folder / channel.OUTPUT),
            seconds=time.monotonic() - started,
            peak_rss=ending.get("peak_rss", 0),
        )


def _receive(line: socket.socket, seconds: float) -> dict[str, Any] | None:
    poller = select.poll()
    poller.register(line, select.POLLIN)
    if not poller.poll(seconds * 1000):
        return None
    # A keeper that closes with our "end" unread shows as a reset, before the message that it left.
    for _ in range(2):
        with contextlib.suppress(ConnectionResetError):
            if message := line.recv(4096):
                return dict(json.loads(message))
    raise CannotCheck("a process that supervises the jobs ended unexpectedly")


def _tail(path: Path) -> str:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _OUTPUT_TAIL_BYTES))
        return file.read().decode(errors="replace")
    return ""
