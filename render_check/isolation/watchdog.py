"""Telling, from outside, that a job has hung, and asking it where."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from render_check.isolation import channel
from render_check.isolation.events import MayCompile, Phase, Sent

# How long a job may be silent before its threads are looked at, which costs more than a stat().
_LOOK_AFTER = 0.15
# A job that compiles may be silent for this many times as long, if it works. A driver that spins is still a hang.
_COMPILING_FACTOR, _LEAST_WORK_SHARE = 10, 0.1
# A longer gap between two looks means that we were suspended, and the job with us, as by a scheduler or a paused VM.
_LONGEST_GAP = 0.5
_STACK_WAIT = 1.0
# Only the end of a job's output is shown, and one that prints without end must not fill the disk.
_MAX_OUTPUT_BYTES = 8_000_000


@dataclass(frozen=True)
class Timeouts:
    # Seconds that may pass between two events.
    silence: float
    # Seconds for which every thread may sleep. Only for jobs that wait on nothing outside themselves.
    deadlock: float | None = None


class Watchdog:
    def __init__(self, pid: int, folder: Path, timeouts: Timeouts, on_idle: Callable[[], None]) -> None:
        self._pid, self._folder, self._timeouts, self._on_idle = pid, folder, timeouts, on_idle
        # Until its first event it is importing, which sleeps on a network file system.
        self._may_wait = True
        self._cpu_seconds: float | None = None
        self._last_look = time.monotonic()
        # On a clock of its own, which counts only the time for which the job was watched.
        self._watched = self._last_event = self._last_work = 0.0
        self._may_compile, self._count = False, b""
        # How often the present silence has been let pass, and the processor time used until then.
        self._extensions, self._worked = 0, 0.0

    def hang(self, new_events: list[Sent]) -> str | None:
        """Call this often. Says why the job counts as hung, once it does."""
        now = self._seconds_watched()
        if _size(self._folder / channel.OUTPUT) > _MAX_OUTPUT_BYTES:
            os.truncate(self._folder / channel.OUTPUT, 0)
        counted, self._count = self._count, _count_in(self._folder / channel.PROGRESS)
        if new_events or counted != self._count:
            latest = new_events[-1].event if new_events else None
            self._may_wait, self._last_event, self._last_work = isinstance(latest, Phase) and latest.may_wait, now, now
            told = [sent.event.still for sent in new_events if isinstance(sent.event, MayCompile)]
            self._may_compile = told[-1] if told else self._may_compile
            self._extensions, self._worked = 0, self._processor_seconds() if self._may_be_slow else 0.0
        if now - self._last_event > (allowed := self._timeouts.silence * (1 + self._extensions)):
            if not self._is_compiling():
                return f"no progress for {allowed:g} s"
            self._extensions += 1
        if self._timeouts.deadlock is None or now - self._last_event < _LOOK_AFTER:
            return None
        previous, self._cpu_seconds = self._cpu_seconds, self._cpu_seconds_if_asleep()
        if self._cpu_seconds is None or self._cpu_seconds != previous or self._may_wait:
            self._last_work = now
            return None
        self._on_idle()
        return "deadlock, with every thread asleep" if now - self._last_work > self._timeouts.deadlock else None

    def _seconds_watched(self) -> float:
        previous, self._last_look = self._last_look, time.monotonic()
        self._watched += min(self._last_look - previous, _LONGEST_GAP)
        return self._watched

    @property
    def _may_be_slow(self) -> bool:
        """A simulator's import alone can take a busy machine longer than the timeout."""
        return self._may_compile or self._may_wait

    def _is_compiling(self) -> bool:
        if not self._may_be_slow or self._extensions + 1 >= _COMPILING_FACTOR:
            return False
        before, self._worked = self._worked, self._processor_seconds()
        return self._worked - before > _LEAST_WORK_SHARE * self._timeouts.silence

    def _processor_seconds(self) -> float:
        total = 0.0
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])  # its own, and that of a compiler which it has waited for
        return total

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
            # Nearly always the answer, and far cheaper than finding its children.
            if psutil.Process(self._pid).status() == psutil.STATUS_RUNNING:
                return None
            for process in self._processes():
                for thread in process.threads():
                    if psutil.Process(thread.id).status() not in (psutil.STATUS_SLEEPING, psutil.STATUS_ZOMBIE):
                        return None
                    total += thread.user_time + thread.system_time
        except psutil.Error:
            return None
        return total


def _count_in(path: Path) -> bytes:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(channel.PROGRESS_BYTES)
    return b""


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
