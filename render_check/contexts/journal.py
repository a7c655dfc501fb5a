"""What the monitor has found in this process. Repeats are counted, not stored."""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import threading
import time
from collections.abc import Hashable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Callable, Optional, Tuple

from render_check.codes import CODES
from render_check.contexts.advice import with_advice
from render_check.contexts.sites import CallStack, to_site
from render_check.findings import Finding, Severity, finding

Sites = Tuple[Tuple[str, Optional[CallStack]], ...]

# What is counted beside the findings: frames rendered, frames whose state was checked, the frames that guards gave
# to the pixel rules and traced to a render, the frames of renderers that have no GL context, the guards that the
# program made itself, and the calls that guards verified.
CHECKS = {"contexts": 0, "state": -1, "pixels": -2, "tracing": -3, "without_gl": -4, "guards": -5, "verified": -6}
# Past _MOST_DISTINCT findings, a new one is counted with the first of its code and severity,
# so the rest of the counters are room for one of each.
_MOST_DISTINCT = 1024
_COUNTERS = len(CHECKS) + _MOST_DISTINCT + 4 * len(CODES)
_COUNTER_BYTES = 8


@dataclass(frozen=True)
class JournalEntry:
    finding: Finding
    repaired: bool
    counter: int
    # Whether it stands only if it is counted.
    in_advance: bool = False


Listener = Callable[[JournalEntry, bool], None]  # the entry, and whether this is its first time


class Journal:
    """With a `folder`, everything is also kept in files there, where it survives a crash or a kill."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        self.listeners: list[Listener] = []
        self._started = time.monotonic()
        self.restart()

    def restart(self) -> None:
        """In a forked child, which must not add to its parent's counts."""
        self._entries: dict[Hashable, JournalEntry] = {}
        self._first_of_kind: dict[Hashable, JournalEntry] = {}
        self._counts: memoryview | None = None
        self._file: Path | None = None
        self._opening = threading.RLock()

    def count_frame(self) -> None:
        (self._counts or self._open())[0] += 1

    def count(self, check: str, frames: int = 1) -> None:
        (self._counts or self._open())[CHECKS[check]] += frames

    def keep_pictures(self, code: str, expected: Any, drawn: Any) -> None:
        """The first two that prove a finding of this code. They are raw, since no imaging library may be installed."""
        if self.folder and not any(self.folder.glob(f"{code}.*.pictures")):
            with contextlib.suppress(OSError):
                name = "{}.{}x{}.pictures".format(code, *drawn.shape)
                (self.folder / name).write_bytes(expected.tobytes() + drawn.tobytes())

    def keep_streams(self, lines: list[str]) -> None:
        """What a guard has made of each of its streams."""
        if self.folder:
            with contextlib.suppress(OSError):
                (self.folder / f"{os.urandom(8).hex()}.streams").write_text(json.dumps(lines))

    def record(self, code: str, severity: Severity, message: str, sites: Sites, *, repaired: bool = False) -> Finding:
        key = code, severity, message, sites, repaired
        if entry := self._entries.get(key):
            return self._count(entry, first=False)
        return self._enter(key, _with_sites(finding(code, message, severity=severity), sites), repaired)

    def record_in_advance(self, code: str, message: str, sites: Sites) -> tuple[memoryview, int]:
        """A warning that may yet come true. It does when the returned counter, of the returned counts, is raised."""
        counts, counter = self._open(), len(self._entries) + 1
        entry = JournalEntry(
            _with_sites(finding(code, message, severity="warning"), sites), False, counter, in_advance=True
        )
        self._entries[code] = entry
        self._save(entry)
        return counts, counter

    def add(self, found: Finding) -> Finding:
        """A finding that is complete. Those with the same words and places are counted as one."""
        key = found.code, found.severity, found.key or found.message, found.sites
        entry = self._entries.get(key)
        return self._count(replace(entry, finding=found), first=False) if entry else self._enter(key, found, False)

    def _enter(self, key: Hashable, found: Finding, repaired: bool) -> Finding:
        kind = found.code, found.severity, repaired
        if len(self._entries) >= _MOST_DISTINCT and kind in self._first_of_kind:
            return self._count(JournalEntry(found, repaired, self._first_of_kind[kind].counter), first=False)
        found = replace(found, step=self._open()[0], time=round(time.monotonic() - self._started, 3))
        entry = self._entries[key] = JournalEntry(found, repaired, len(self._entries) + 1)
        self._first_of_kind.setdefault(kind, entry)
        self._save(entry)
        return self._count(entry, first=True)

    def _count(self, entry: JournalEntry, *, first: bool) -> Finding:
        (self._counts or self._open())[entry.counter] += 1
        for listener in self.listeners:
            listener(entry, first)
        return entry.finding

    def counted(self) -> list[JournalEntry]:
        counts = self._counts or self._open()
        return [_with_count(entry, counts) for entry in list(self._entries.values())]

    def _open(self) -> memoryview:
        with self._opening:
            return self._counts or self._new_counts()

    def _new_counts(self) -> memoryview:
        memory: bytearray | mmap.mmap = bytearray(_COUNTERS * _COUNTER_BYTES)
        # The program matters more than the report, so a full disk or a lost folder is not its problem.
        with contextlib.suppress(OSError):
            if self.folder:
                file = self.folder / f"{os.getpid()}-{os.urandom(4).hex()}.counts"
                file.write_bytes(memory)
                with file.open("r+b") as opened:
                    memory = mmap.mmap(opened.fileno(), 0)
                self._file = file.with_suffix(".jsonl")
        self._counts = memoryview(memory).cast("Q")
        return self._counts

    def _save(self, entry: JournalEntry) -> None:
        with contextlib.suppress(OSError):
            if self._file:
                with self._file.open("a") as file:
                    file.write(json.dumps(asdict(entry)) + "\n")


def _with_sites(found: Finding, sites: Sites) -> Finding:
    places = tuple(filter(None, (to_site(role, trace) for role, trace in sites if trace)))
    return with_advice(replace(found, sites=places))


def _with_count(entry: JournalEntry, counts: memoryview) -> JournalEntry:
    return replace(entry, finding=replace(entry.finding, count=max(1, counts[entry.counter])))


@dataclass(frozen=True)
class Tally:
    """The journals of all a program's processes, with like findings added up."""

    frames: int
    processes: int
    findings: list[Finding]
    repairs: list[Finding]
    # By kind of check, the number of frames that got it.
    checks: dict[str, int]
    streams: list[str]


def read_journals(folder: Path) -> Tally:
    frames, checks = [], dict.fromkeys(CHECKS, 0)
    totals: dict[tuple[bool, Finding], int] = {}
    for file in sorted(folder.glob("*.counts")):
        counts = memoryview(file.read_bytes().ljust(_COUNTERS * _COUNTER_BYTES, b"\0")).cast("Q")
        frames.append(counts[0])
        checks = {check: total + counts[CHECKS[check]] for check, total in checks.items()}
        entries = read_entries(file.with_suffix(".jsonl"))
        if lost := sum(counts[1 : min(CHECKS.values())]) - sum(
            counts[counter] for counter in {entry.counter for entry in entries}
        ):
            message = "some findings could not be saved, as on a full disk, and they may be errors"
            totals[False, finding("check-failed", message, severity="warning")] = lost
        for entry in (each for each in entries if counts[each.counter] or not each.in_advance):
            key = entry.repaired, entry.finding
            totals[key] = totals.get(key, 0) + _with_count(entry, counts).finding.count
    found, repairs = ([replace(f, count=n) for (r, f), n in totals.items() if r == kind] for kind in (False, True))
    checks["contexts"] -= checks.pop("without_gl")
    streams = set()
    for file in folder.glob("*.streams"):
        with contextlib.suppress(ValueError):  # it was cut short
            streams.update(json.loads(file.read_text()))
    return Tally(sum(frames), sum(map(bool, frames)), found, repairs, checks, sorted(streams))


def read_entries(file: Path) -> list[JournalEntry]:
    entries = []
    with contextlib.suppress(FileNotFoundError):
        for line in file.read_text().splitlines():
            with contextlib.suppress(ValueError):  # a line that is still being written, or was cut short
                fields = json.loads(line)
                entries.append(JournalEntry(**{**fields, "finding": Finding.from_json(fields["finding"])}))
    return entries
