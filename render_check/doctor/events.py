"""What the doctor's probes send to the parent."""

from __future__ import annotations

from dataclasses import dataclass

from render_check.devices.egl import EglDevice
from render_check.devices.nvidia import Gpu
from render_check.doctor.facts import Library
from render_check.findings import Finding
from render_check.isolation.events import Event


@dataclass(frozen=True)
class ImportFailed(Event):
    module: str
    error: str


@dataclass(frozen=True)
class LibraryTried(Event):
    name: str
    library: Library


@dataclass(frozen=True)
class GpusListed(Event):
    gpus: list[Gpu]
    driver: str
    problem: str


@dataclass(frozen=True)
class DeviceTried(Event):
    device: EglDevice


class AttemptFact(Event):
    """Its fields are some of those of `Attempt`."""


@dataclass(frozen=True)
class ScriptLineRun(AttemptFact):
    backend_at_import: str | None
    backend_set: str | None
    backend_line: int


@dataclass(frozen=True)
class ContextMade(AttemptFact):
    renderer: str
    gl_version: str
    device: int | None


@dataclass(frozen=True)
class FramesTimed(AttemptFact):
    frames_per_second: float


@dataclass(frozen=True)
class FrameJudged(AttemptFact):
    wrong: list[Finding]
