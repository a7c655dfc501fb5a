"""A soak's frame time, memory and faults over time, in a bounded number of points."""

from __future__ import annotations

import statistics
from typing import Any, NamedTuple

from render_check.findings import Finding, finding
from render_check.memory.blame import DRIVER_WARM_UP_BYTES, DRIVER_WARM_UP_CYCLES
from render_check.memory.history import ThinnedReadings
from render_check.memory.results import Series
from render_check.memory.series import growth_finding, judged
from render_check.memory.trend import MIN_SAMPLES

_MOST_POINTS = 200
_SLOWER = 3


class Point(NamedTuple):
    """All are totals since the start, so that dropping a point loses no fault."""

    seconds: float
    frames: int
    drawing_seconds: float
    faulty: int


class Timeline:
    def __init__(self) -> None:
        self._points, self._gap = [Point(0, 0, 0, 0)], 0.0
        self._memory = {"ram": ThinnedReadings(), "gpu": ThinnedReadings()}
        self._latest = self._points[0]

    def add(self, point: Point, ram: int | None, gpu: int | None) -> None:
        if point.seconds <= self._latest.seconds:
            return
        self._latest = point
        for quantity, amount in (("ram", ram), ("gpu", gpu)):
            if amount:
                self._memory[quantity].add(point.seconds, amount)
        if point.seconds - self._points[-1].seconds >= self._gap:
            self._points.append(point)
        if len(self._points) > _MOST_POINTS:
            self._points, self._gap = self._points[::2], 2 * point.seconds / _MOST_POINTS

    def fields(self) -> dict[str, Any]:
        points = self._points + [self._latest] * (self._latest != self._points[-1])
        spans = [(a, b) for a, b in zip(points, points[1:]) if b.frames > a.frames]
        return {
            "seconds": [round(b.seconds, 2) for _, b in spans],
            "frame_seconds": [
                round((b.drawing_seconds - a.drawing_seconds) / (b.frames - a.frames), 6) for a, b in spans
            ],
            "faulty_frames": [b.faulty for _, b in spans],
        }

    def series(self, name: str) -> list[Series]:
        return [judged(name, quantity, "second", each.x, each.y) for quantity, each in self._memory.items() if each.y]

    def findings(self, name: str, *, renderers: int, on_gpu: bool, one_scene: bool) -> list[Finding]:
        """`renderers` is how many each worker has made. Only with `one_scene` should a frame always take as long."""
        findings = []
        for series in self.series(name):
            is_warm_up = on_gpu and series.quantity == "ram" and renderers < DRIVER_WARM_UP_CYCLES
            if series.trend.verdict == "leak" and is_warm_up and series.y[-1] - series.y[0] < DRIVER_WARM_UP_BYTES:
                message = f"{name}: RAM rose, as a GPU's driver does over its first contexts; it may also be a leak"
                findings.append(finding("too-short", message, severity="warning", fix="Raise --seconds."))
            elif series.trend.verdict == "leak":
                fix = "`render-check memory` tells whether it comes with steps, resets or new renderers."
                findings.append(finding("leak", growth_finding(series).message, fix=fix))
        times = self.fields()["frame_seconds"]
        if one_scene and len(times) >= MIN_SAMPLES:
            early, late = statistics.median(times[: len(times) // 4]), statistics.median(times[-len(times) // 4 :])
            if late > _SLOWER * early:
                message = f"{name}: a frame took {1000 * early:.1f} ms at first, and {1000 * late:.1f} ms at the end"
                findings.append(finding("slowing", message, severity="warning"))
        return findings
