"""Running a function in a fresh process group, under a watchdog, and getting back all that it said."""

from __future__ import annotations

import array
import contextlib
import json
import os
import pickle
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
from typing import Any, TypeVar

from render_check.findings import CannotCheck
from render_check.isolation import channel
from render_check.isolation.events import ChildDied, Done, Event, Failed, Sent
from render_check.isolation.exits import describe_exit
from render_check.isolation.server import BOOT, REQUEST
from render_check.isolation.watchdog import Timeouts, Watchdog

SomeEvent = TypeVar("SomeEvent", bound=Event)
_POLL_SECONDS = 0.05
# A process stuck inside a GPU driver can outlast SIGKILL. The run must not wait for it.
_KILL_WAIT_SECONDS = 5.0
_SERVER_START_SECONDS = 120.0
_OUTPUT_TAIL_BYTES = 4000
# multiprocessing puts Unix sockets in a job's folder, and their paths are limited to 108 bytes.
_MAX_TEMP_PATH = 35


class Cancelled(Exception):
    """The run was stopped before this job ended."""


@dataclass(frozen=True)
class Outcome:
    folder: Path
    events: list[Sent]
    # Negative for a signal; None if the job had to be ended.
    returncode: int | None
    hang: str | None
    stacks: dict[int, str]
    output: str
    seconds: float
    peak_rss: int

    def of(self, kind: type[SomeEvent]) -> list[SomeEvent]:
        return [sent.event for sent in self.events if isinstance(sent.event, kind)]

    def problem(self) -> tuple[str, str]:
        """Why the job did not get as far as its `Done` event, and its traceback or stacks. Empty if it did."""
        for failed in self.of(Failed):
            return failed.summary, failed.traceback
        if self.of(Done):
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
                [sys.executable, "-c", BOOT, json.dumps([sys.path, theirs.fileno(), self._scratch, list(preload)])],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # A thread for each core in each job would cost time, and add nothing.
                env={"OPENBLAS_NUM_THREADS": "1", **(os.environ if environment is None else environment)},
                # Ctrl-C is for the parent, which then ends the jobs in order.
                start_new_session=True,
            )

    def __enter__(self) -> Launcher:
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

    def share_library(self, path: str) -> None:
        """Have later jobs start with this shared library loaded. It must not bring GL with it."""
        with contextlib.suppress(OSError):  # the next job reports a server that has died
            self._control.send(os.fsencode(path))

    def run(
        self,
        entry: str,
        arguments: object,
        timeouts: Timeouts,
        environment: Mapping[str, str] | None = None,
        on_idle: Callable[[], None] = lambda: None,
        on_event: Callable[[Sent], None] = lambda sent: None,
    ) -> Outcome:
        """Call `entry` ("module:function") with the job's folder and `arguments`, and wait until it has ended.

        `on_event` gets each event while the job runs. `on_idle` is called while all the job's threads sleep.
        """
        if self.cancelled.is_set():
            raise Cancelled
        # The arguments are unpickled last, as that may import modules which read the environment.
        request = entry, dict(environment or {}), pickle.dumps(arguments)
        try:
            folder = Path(tempfile.mkdtemp(prefix="", dir=self._scratch))
            (folder / REQUEST).write_bytes(pickle.dumps(request))
            line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with line:
                with theirs:
                    descriptor = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [theirs.fileno()])
                    self._control.sendmsg([os.fsencode(folder)], [descriptor])
                outcome = self._supervise(line, folder, timeouts, on_idle, on_event)
        except OSError as error:
            raise CannotCheck(f"cannot run a job in {self._scratch}: {error}") from error
        exits = [outcome.returncode, *(died.returncode for died in outcome.of(ChildDied))]
        if channel.EXIT_NO_CHANNEL in exits:
            raise CannotCheck(f"cannot write to {self._scratch}; free some space, or set TMPDIR")
        return outcome

    def _supervise(
        self,
        line: socket.socket,
        folder: Path,
        timeouts: Timeouts,
        on_idle: Callable[[], None],
        on_event: Callable[[Sent], None],
    ) -> Outcome:
        deadline = time.monotonic() + _SERVER_START_SECONDS
        while (start := _receive(line, _POLL_SECONDS)) is None:
            if self.cancelled.is_set():
                raise Cancelled
            if time.monotonic() > deadline:
                raise CannotCheck("the process that starts the jobs does not answer")
        started, hang = time.monotonic(), None
        watchdog = Watchdog(start["pid"], folder, timeouts, on_idle)
        reader, events = channel.EventReader(folder), []

        def read_events() -> list[Sent]:
            for sent in (new := reader.read_new()):
                events.append(sent)
                on_event(sent)
            return new

        try:
            while (ending := _receive(line, _POLL_SECONDS)) is None:
                if hang := watchdog.hang(read_events()):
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
        read_events()
        stacks = {
            int(file.name[len(channel.STACKS_PREFIX) :]): text
            for file in sorted(folder.glob(f"{channel.STACKS_PREFIX}*"))
            if (text := file.read_text(errors="replace"))
        }
        return Outcome(
            folder=folder,
            events=events,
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
    # A supervisor that closes with our "end" unread shows as a reset, before the message that it left.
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
