"""What a soak's worker is asked, and what it tells. It sends few events, and keeps its counts in a file of one size."""

from __future__ import annotations

import ctypes
import mmap
from dataclasses import dataclass
from pathlib import Path

from render_check.envs.spec import EnvSpec
from render_check.findings import Finding
from render_check.isolation.channel import PROGRESS, StoredArray
from render_check.isolation.events import Event
from render_check.sim.cameras import Size

# The cause of a fault that no frame was ever free of.
FROM_THE_START = "it has been so from the start"


@dataclass(frozen=True)
class SoakTask:
    worker: int
    workers: int
    seconds: float
    # None for as many as there is time for.
    frames: int | None
    size: Size
    # The reference scenes in one API, or else the user's env.
    api: str
    scenes: tuple[str, ...]
    env: EnvSpec | None
    load: bool
    gpu_uuid: str | None


class Counts(ctypes.Structure):
    _fields_ = (
        # The number of the frame that is being drawn. It is first, where the watchdog looks for progress.
        ("frame", ctypes.c_int64),
        # The frames that have a verdict, those of them that are wrong, and those that can have none.
        ("checked", ctypes.c_int64),
        ("faulty", ctypes.c_int64),
        ("unproved", ctypes.c_int64),
        ("states", ctypes.c_int64),
        ("references", ctypes.c_int64),
        ("ray_checks", ctypes.c_int64),
        ("renderers", ctypes.c_int64),
        ("training_steps", ctypes.c_int64),
        # In bytes. The second is negative where the driver does not say.
        ("ram", ctypes.c_int64),
        ("gpu", ctypes.c_int64),
        # Since the first frame; and of that, in drawing.
        ("seconds", ctypes.c_double),
        ("drawing_seconds", ctypes.c_double),
    )

    @classmethod
    def create(cls, folder: Path) -> Counts:
        (folder / PROGRESS).write_bytes(bytes(cls(gpu=-1)))
        with (folder / PROGRESS).open("r+b") as file:
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))

    @classmethod
    def read(cls, folder: Path) -> Counts:
        return cls.from_buffer_copy((folder / PROGRESS).read_bytes())


@dataclass(frozen=True)
class Counting(Event):
    """The worker's counts are in this folder from now on."""

    folder: Path


@dataclass(frozen=True)
class FirstLook(Event):
    """A scene's golden poses, which the parent holds against the goldens. Later references are held against these."""

    scene: str
    poses: dict[int, StoredArray]
    frame: int


@dataclass(frozen=True)
class WrongFrame(Event):
    frame: int
    seconds: float
    stream: str
    right: StoredArray
    wrong: StoredArray
    # Whether the frames after it are wrong too.
    lasts: bool
    # The frame before it, which a stale one repeats.
    before: StoredArray | None


@dataclass(frozen=True)
class Found(Event):
    """By the rays or by the monitor, with its frame and time filled in."""

    finding: Finding


@dataclass(frozen=True)
class Refused(Event):
    """The soak cannot be the one that was asked for."""

    reason: str
    fix: str = ""
