"""Telling, from outside, that a job has hung, and asking it where."""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from render_check.isolation import channel

# How long a job may be silent before its threads are looked at, which costs more than a stat().
_LOOK_AFTER = 0.15
_STACK_WAIT = 1.0
# Only the end of a job's output is shown, and one that prints without end must not fill the disk.
_MAX_OUTPUT_BYTES = 8_000_000


@dataclass(frozen=True)
class Patience:
    # Seconds that may pass between two events.
    timeout: float
    # Seconds for which every thread may sleep. Only for jobs that wait on nothing outside themselves.
    deadlock: float | None = None


class Watchdog:
    def __init__(self, pid: int, folder: Path, patience: Patience, on_idle: Callable[[], None]) -> None:
        self._pid, self._folder, self._patience, self._on_idle = pid, folder, patience, on_idle
        self._events_size = 0
        self._cpu_seconds: float | None = None
        self._last_event = self._last_work = time.monotonic()

    def hang(self) -> str | None:
        """Call this often. Says why the job counts as hung, once it does."""
        now = time.monotonic()
        if _size(self._folder / channel.OUTPUT) > _MAX_OUTPUT_BYTES:
            os.truncate(self._folder / channel.OUTPUT, 0)
        size = _size(self._folder / channel.EVENTS)
        if size != self._events_size:
            self._events_size, self._last_event, self._last_work = size, now, now
        if now - self._last_event > self._patience.timeout:
            return f"no progress for {self._patience.timeout:g} s"
        if self._patience.deadlock is None or now - self._last_event < _LOOK_AFTER:
            return None
        previous, self._cpu_seconds = self._cpu_seconds, self._cpu_seconds_if_asleep()
        if self._cpu_seconds is None or self._cpu_seconds != previous or self._may_wait_on_outside():
            self._last_work = now
            return None
        self._on_idle()
        return "deadlock, with every thread asleep" if now - self._last_work > self._patience.deadlock else None

    def request_stacks(self) -> None:
        """Signal each process that installed the handler; the signal would kill any other."""
        files = []
        for process in self._processes():
            file = self._folder / f"{channel.STACKS_PREFIX}{process.pid}"
            if file.exists():
                files.append(file)
                with contextlib.suppress(psutil.Error):
                    process.send_signal(channel.STACKS_SIGNAL)
        deadline, sizes = time.monotonic() + _STACK_WAIT, None
        while time.monotonic() < deadline:
            time.sleep(0.02)
            previous, sizes = sizes, [_size(file) for file in files]
            if all(sizes) and sizes == previous:
                return

    def _may_wait_on_outside(self) -> bool:
        # Imports from a network file system sleep too.
        events = channel.read_events(self._folder)
        return not events or bool(events[-1].get("may_wait"))

    def _processes(self) -> list[psutil.Process]:
        try:
            leader = psutil.Process(self._pid)
            return [leader, *leader.children(recursive=True)]
        except psutil.Error:
            return []

    def _cpu_seconds_if_asleep(self) -> float | None:
        """None while any thread runs, waits for a core or waits for a disk: a busy machine is no deadlock."""
        total = 0.0
        try:
            for process in self._processes():
                for thread in process.threads():
                    if psutil.Process(thread.id).status() not in (psutil.STATUS_SLEEPING, psutil.STATUS_ZOMBIE):
                        return None
                    total += thread.user_time + thread.system_time
        except psutil.Error:
            return None
        return total


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
