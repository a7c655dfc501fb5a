"""Watching a running program and its children from outside, and saying which of them grows."""

from __future__ import annotations

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from render_check.contexts.census import Counted, read_census
from render_check.devices.nvidia import GpuUse, Nvml, used_by
from render_check.findings import Finding, finding
from render_check.memory.history import ThinnedReadings
from render_check.memory.holders import describe_kept, places_of, with_holder
from render_check.memory.results import COUNT_RESOLUTION, MemoryReport, Renderers, Series
from render_check.memory.sampling import Tree, address_room, free_ram
from render_check.memory.series import (
    device_wide_finding,
    growth_finding,
    judged,
    leaking_parts,
    too_short_finding,
    unattributed,
    with_room,
)

ALL = "all processes"
# New processes are looked for this often, after the first few readings.
_DISCOVER_EVERY = 5
# Of processes that have ended, the longest-lived are kept.
_MOST_ENDED = 64
# A process that lived for less of the watch may have done nothing but warm up.
_LEAST_LIFE = 0.25
_NAME_LENGTH = 60


@dataclass
class _Watched:
    name: str
    histories: dict[str, ThinnedReadings] = field(default_factory=lambda: defaultdict(ThinnedReadings))
    descriptor_limit: int | None = None
    counted: Counted | None = None

    @property
    def readings(self) -> int:
        return self.histories["ram"].readings


class ProgramWatch:
    """`census` is the folder in which the program's Python processes count their GL contexts, if they do."""

    def __init__(self, roots: Iterable[psutil.Process], nvml: Nvml, census: Path | None = None) -> None:
        self._census = census
        self._tree, self._nvml, self._started = Tree(roots), nvml, time.monotonic()
        self._all = _Watched(ALL)
        self._alive: dict[int, _Watched] = {}
        self._ended: list[_Watched] = []
        self._devices: dict[int, ThinnedReadings] = defaultdict(ThinnedReadings)
        self._usage: list[GpuUse] = []
        self._free_ram = free_ram()
        # By quantity, the least that was ever left.
        self._least_room: dict[str, float] = {}
        self.totals: dict[str, int] = {}
        self.seconds = 0.0

    @property
    def processes(self) -> int:
        return len(self._alive)

    def include(self, pid: int) -> None:
        if pid not in self._tree.processes:
            with contextlib.suppress(psutil.Error):
                self._tree.processes[pid] = psutil.Process(pid)

    def sample(self) -> bool:
        """False once every process has ended."""
        count = self._all.readings
        if discovering := count < _DISCOVER_EVERY or count % _DISCOVER_EVERY == 0:
            self._tree.discover()
            # The program may be the shell that started us.
            self._tree.processes.pop(os.getpid(), None)
        readings = self._tree.read()
        self._retire([pid for pid in self._alive if pid not in readings])
        if not readings:
            return False
        self.seconds, self._usage = time.monotonic() - self._started, self._nvml.usage()
        totals: dict[str, int] = defaultdict(int)
        for pid, reading in readings.items():
            watched = self._alive.setdefault(pid, _Watched(f"pid {pid}"))
            if (gpu := used_by(self._usage, [pid])) is not None:
                reading["gpu"] = gpu
            if counted := self._count(pid):
                reading["contexts"] = counted.alive
            for quantity, value in reading.items():
                watched.histories[quantity].add(self.seconds, value)
                totals[quantity] += value
            # Ray names a worker only once it has a job. Each doubling of its age is often enough to notice.
            if not watched.readings & (watched.readings - 1):
                watched.name = _describe(self._tree.processes[pid]) or watched.name
                watched.descriptor_limit = self._tree.descriptor_limit(pid)
        for quantity, value in totals.items():
            self._all.histories[quantity].add(self.seconds, value)
        for device in self._usage:
            if device.used is not None:
                self._devices[device.index].add(self.seconds, device.used)
        if discovering:
            largest = max(readings, key=lambda pid: readings[pid]["ram"])
            self._free_ram = min(free_ram(largest), address_room(largest))
        for quantity in ("ram", "gpu"):
            if (room := self._room(quantity)) is not None:
                self._least_room[quantity] = min(room, self._least_room.get(quantity, room))
        self.totals = totals
        return True

    def _count(self, pid: int) -> Counted | None:
        watched = self._alive[pid]
        watched.counted = read_census(self._census, pid) if self._census else None
        return watched.counted

    def _retire(self, pids: list[int]) -> None:
        for pid in pids:
            self._count(pid)
        if pids:
            self._ended += map(self._alive.pop, pids)
            self._ended = sorted(self._ended, key=lambda watched: -watched.readings)[:_MOST_ENDED]

    def fastest_growing(self) -> tuple[str, float] | None:
        """The process whose memory rose most over the later half of its life, and by how many bytes."""
        rises = [
            (watched.name, history.y[-1] - history.y[len(history.y) // 2])
            for watched in self._alive.values()
            for quantity, history in watched.histories.items()
            if quantity in ("ram", "gpu")
        ]
        return max(rises, key=lambda rise: rise[1], default=None)

    def conclude(self, report: MemoryReport) -> None:
        report.seconds, report.complete = self.seconds, True
        for pid in self._alive:
            self._count(pid)
        if not self._all.readings:
            report.findings.append(finding("too-short", "the program ended before it was measured", severity="warning"))
            return
        totals = self._judge(self._all)
        processes = [*self._alive.values(), *self._ended]
        lasting = [each for each in processes if each.readings >= _LEAST_LIFE * self._all.readings]
        own = [series for watched in lasting for series in self._judge(watched)]
        counts = {each.name: each.counted for each in processes if each.counted}
        report.renderers = [Renderers(name, counted.most, places_of(counted)) for name, counted in counts.items()]
        piling_up = {each.of for each in own if each.quantity == "contexts" and _is_piling_up(each)}
        leaks: list[Series] = []
        for series in totals:
            culprits = leaking_parts(series, [each for each in own if each.quantity == series.quantity])
            leaks += culprits
            report.findings += [
                with_holder(_finding(each), each, counts.get(each.of, Counted()), contexts_leak=each.of in piling_up)
                for each in culprits
            ]
            if series.trend.verdict == "leak" and not culprits:
                report.findings.append(
                    _finding(series, "no single process grows, so look for a growing number of them")
                )
        # With one process, the totals say it all again.
        report.series = own if len(processes) == 1 else totals + leaks
        unsettled = [s for s in totals if s.quantity in ("ram", "gpu") and s.trend.verdict == "too-short"]
        if not any(found.severity == "error" for found in report.findings):
            report.findings += map(too_short_finding, unsettled)
            # Too short a run for a verdict may still have shown a list that only grows.
            for kept in (kept for counted in counts.values() for kept in counted.kept if unsettled):
                found = finding("kept-frames", describe_kept(kept), severity="warning")
                report.findings.append(replace(found, sites=(kept.site,) if kept.site else ()))
        if "gpu" not in self._all.histories:
            self._conclude_devices(report)

    def _room(self, quantity: str) -> float | None:
        busiest = max(self._usage, key=lambda gpu: used_by([gpu], self._alive) or 0, default=None)
        return {"ram": self._free_ram, "gpu": busiest.free if busiest else None}.get(quantity)

    def _judge(self, watched: _Watched) -> list[Series]:
        found = []
        for quantity, history in watched.histories.items():
            room, least = self._room(quantity), self._least_room.get(quantity)
            size = None if least is None else max(history.y) + least
            if quantity == "descriptors" and watched.descriptor_limit:
                size, room = watched.descriptor_limit, watched.descriptor_limit - history.y[-1]
            # A library, such as PyTorch, may set the program a limit of its own.
            series = judged(
                watched.name, quantity, "second", history.x, history.y, may_exit=True, size=size, may_be_smaller=True
            )
            if quantity == "contexts" and series.trend.verdict != "leak" and _is_piling_up(series):
                series = replace(series, trend=replace(series.trend, verdict="too-short"))
            found.append(with_room(series, room))
        return found

    def _conclude_devices(self, report: MemoryReport) -> None:
        report.findings.append(unattributed(self._nvml.problem, device_wide=bool(self._devices)))
        now = {gpu.index: gpu for gpu in self._nvml.usage()}
        for index, history in self._devices.items():
            free = next((gpu.free for gpu in self._usage if gpu.index == index), None)
            size = None if free is None else history.y[-1] + free
            series = judged(f"GPU {index}", "gpu", "second", history.x, history.y, may_exit=True, size=size)
            report.series.append(series := with_room(replace(series, device_wide=True), free))
            if series.trend.verdict == "leak":
                report.findings.append(device_wide_finding(series, now[index].used if index in now else None))


def _is_piling_up(contexts: Series) -> bool:
    """Also in a run that is too short for a trend, if their number was still rising at its end."""
    counts = contexts.y
    peak = counts.index(max(counts))
    is_rising = peak >= 0.75 * len(counts) and counts[peak] - counts[peak // 2] > COUNT_RESOLUTION
    return contexts.trend.verdict == "leak" or is_rising


def _finding(series: Series, cause: str = "") -> Finding:
    found = growth_finding(series, cause=cause)
    if series.quantity != "shared":
        return found
    why = "mapped files and object stores grow like this until they are full, and the system can take files' pages back"
    return replace(found, code="not-measured", severity="warning", cause=why, fix="")


def _describe(process: psutil.Process) -> str:
    with contextlib.suppress(psutil.Error):
        program, *arguments = [word for word in process.cmdline() if word] or [process.name()]
        words = [os.path.basename(word) if os.path.isabs(word) else word for word in (program, *arguments)]
        text = " ".join(" ".join(words).split())
        return f"pid {process.pid} ({text[:_NAME_LENGTH]})"
    return ""
