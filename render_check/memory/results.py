"""What a memory run comes to, as plain data, and the exit code that follows from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from render_check.findings import Exit, Finding, Site
from render_check.memory.trend import Trend

# quantity: its name in a sentence.
QUANTITIES = {
    "ram": "RAM",
    "gpu": "GPU memory",
    "shared": "shared and mapped memory",
    "memory": "memory",
    "descriptors": "file descriptors",
    "threads": "threads",
    "contexts": "GL contexts",
}
_FAULTS = ("leak", "render-leak", "not-the-renderer", "kept-frames", "too-big")
COUNTED = ("descriptors", "threads", "contexts")
# Enough to draw, and small enough for a report.
REPORT_POINTS = 200
# Up to this many more descriptors, threads or contexts is a pool that filled, or a file that was open just then.
COUNT_RESOLUTION = 3


@dataclass(frozen=True)
class Series:
    # An env, a process, or a log's column.
    of: str
    quantity: str
    # The unit of x: second, step, reset, cycle or row. y is in bytes, or a count.
    per: str
    x: list[float]
    y: list[float]
    trend: Trend
    # For an env's loops.
    rendering: bool | None = None
    # The whole GPU's use, other programs' included.
    device_wide: bool = False
    # For a leak: how many more units of x until the limit is reached, and how many seconds that is.
    until_full: float | None = None
    seconds_until_full: float | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Series:
        return cls(**{**fields, "trend": Trend(**fields["trend"])})


@dataclass(frozen=True)
class Cost:
    """Of one env, in bytes of "ram" or "gpu". The first includes its process's libraries and driver."""

    quantity: str
    first: float
    further: float | None
    room: float
    fit_in_one_process: int | None
    fit_as_processes: int
    device_wide: bool = False


@dataclass(frozen=True)
class Saving:
    change: str
    # What to write in the model's <visual> element.
    xml: str
    # The cost of each further env with that change, by quantity.
    further: dict[str, float]


@dataclass(frozen=True)
class BatchCost:
    """Of an env that takes `num_envs`, in bytes of "ram" or "gpu". None stands for what could not be measured."""

    quantity: str
    # What does not grow with the envs: the imports, making the env, and its first frames.
    libraries: float
    scene: float
    start: float
    # The first includes its cameras.
    each_env: float | None
    each_camera: float | None
    cameras: int
    tried: int
    room: float
    fit: int | None


@dataclass(frozen=True)
class Capacity:
    of: str
    costs: list[Cost]
    savings: list[Saving]
    batch: list[BatchCost] = field(default_factory=list)


@dataclass(frozen=True)
class Held:
    # The call that was just made.
    after: str
    # By quantity, the bytes in use beyond what the imports took.
    amounts: dict[str, float]


@dataclass(frozen=True)
class AfterClose:
    of: str
    # While the env lives, after its close(), and after each clean-up in turn.
    stages: list[Held]
    device_wide: bool = False

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> AfterClose:
        return cls(**{**fields, "stages": [Held(**each) for each in fields["stages"]]})


@dataclass(frozen=True)
class MemoryColumn:
    name: str
    unit: str
    # It is what is free, so its fall is judged as growth.
    free: bool


@dataclass
class LogColumns:
    """How a log was read. With no time, its rows were taken in order."""

    time: list[str]
    memory: list[MemoryColumn]
    # What tells its GPUs or processes apart.
    groups: list[str]
    # Columns that are named for memory, and were passed over.
    not_judged: list[str]


@dataclass(frozen=True)
class Renderers:
    """The most GL contexts that one process had alive at once, and where those were made."""

    of: str
    most_alive: int
    sites: tuple[Site, ...]


@dataclass
class MemoryReport:
    environment: dict[str, Any]
    # "env", "watch" or "log".
    mode: str
    series: list[Series] = field(default_factory=list)
    capacity: list[Capacity] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    complete: bool = False
    seconds: float = 0.0
    log_columns: LogColumns | None = None
    # For a command: each of its processes that made a GL context.
    renderers: list[Renderers] = field(default_factory=list)
    after_close: list[AfterClose] = field(default_factory=list)

    @property
    def exit_code(self) -> Exit:
        if any(found.severity == "error" and found.code in _FAULTS for found in self.findings):
            return Exit.FAULT
        # A leak that is only suspected is no pass.
        unsettled = any(found.code in ("too-short", "incomplete", "leak") for found in self.findings)
        measured = self.series or self.capacity or self.after_close
        return Exit.UNCHECKED if unsettled or not self.complete or not measured else Exit.SOUND
