"""Finding, from outside, the processes of a program that have loaded a simulator and have no monitor in them."""

from __future__ import annotations

import contextlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

# Reading a large process's map holds it up, so an older process is read more rarely.
_SHARE_OF_AGE, _LONGEST_WAIT = 0.02, 2.0
# The search takes at most this share of a core, however many processes the machine has.
_MOST_OF_A_CORE = 0.02
_NAME_LENGTH = 100
_GRACE_SECONDS = 3.0
_SIMULATOR = re.compile(rb"/lib(mujoco|sapien)")


@dataclass
class _Seen:
    process: psutil.Process
    since: float
    due: float = 0.0
    # Its command line when it was found to be watched. An exec changes that.
    watched_as: list[str] | None = None


class UnwatchedFinder:
    """`mark` is a file that every watched process has mapped."""

    def __init__(self, mark: Path) -> None:
        self._mark = os.fsencode(os.path.realpath(mark))
        self._seen: dict[int, _Seen] = {}
        self._due = 0.0
        # By pid, its Python and its command line.
        self.found: dict[int, str] = {}

    def look(self, root: int) -> None:
        now, started = time.monotonic(), time.process_time()
        if now < self._due:
            return
        with contextlib.suppress(psutil.Error):
            program = psutil.Process(root)
            for process in (program, *program.children(recursive=True)):
                self._seen.setdefault(process.pid, _Seen(process, now))
        for pid, seen in list(self._seen.items()):
            try:
                if pid not in self.found and now >= seen.due:
                    self._read(seen, now)
            except (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
                del self._seen[pid]
            except (psutil.Error, OSError):
                seen.due = now + _LONGEST_WAIT  # another user's, as under sudo
        self._due = now + (time.process_time() - started) / _MOST_OF_A_CORE

    def still_running(self) -> list[str]:
        """Those that have loaded one and outlive the program. Workers get a moment to follow it."""
        deadline, left = time.monotonic() + _GRACE_SECONDS, []
        for pid, seen in self._seen.items():
            with contextlib.suppress(psutil.Error, OSError):
                while pid not in self.found and seen.process.is_running() and _SIMULATOR.search(_mapped(pid)):
                    if time.monotonic() > deadline:
                        left.append(_name(seen.process.cmdline()))
                        break
                    time.sleep(0.02)
        return left

    def _read(self, seen: _Seen, now: float) -> None:
        process, words = seen.process, seen.process.cmdline()
        if words == seen.watched_as:
            return
        mapped = _mapped(process.pid)
        seen.due = now + min(_LONGEST_WAIT, _SHARE_OF_AGE * (now - seen.since))
        if self._mark in mapped:
            seen.watched_as = words
        elif _SIMULATOR.search(mapped) and words == process.cmdline():
            self.found[process.pid] = _name(words)


def _mapped(pid: int) -> bytes:
    return Path(f"/proc/{pid}/maps").read_bytes()


def _name(words: list[str]) -> str:
    return " ".join(" ".join(words).split())[:_NAME_LENGTH]
