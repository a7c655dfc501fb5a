"""What a case sends to the parent, beyond the events that any job may send."""

from __future__ import annotations

from dataclasses import dataclass

from render_check.findings import Finding
from render_check.isolation.channel import StoredArray
from render_check.isolation.events import Event
from render_check.renderers.contract import Mode
from render_check.sim.state import State


@dataclass(frozen=True)
class FrameDrawn(Event):
    # A reference scene's name, or one of the env's images or cameras.
    stream: str
    pose: int
    pixels: StoredArray
    mode: Mode = "rgb"
    seconds: float = 0.0
    # The simulator's joint positions, for an env that shows them.
    positions: list[float] | None = None


@dataclass(frozen=True)
class RaysCast(Event):
    """The fields after the pose are those of `Rays`."""

    pose: int
    depth: StoredArray
    geom: StoredArray
    opaque: StoredArray
    stride: int
    density: int


@dataclass(frozen=True)
class GeometrySeen(Event):
    """What lies behind one of an env's golden frames."""

    stream: str
    pose: int
    depth: StoredArray
    geoms: StoredArray
    names: list[str]


@dataclass(frozen=True)
class StatesDrawn(Event):
    pose: int
    states: list[State]
    # Whether they are the recorded ones.
    restored: bool


@dataclass(frozen=True)
class MonitorFound(Event):
    finding: Finding


@dataclass(frozen=True)
class StateRedrawn(Event):
    """The pictures that prove a fault of the state."""

    expected: StoredArray
    drawn: StoredArray


@dataclass(frozen=True)
class ChecksDone(Event):
    """Numbers of frames, for the result's `checks`."""

    state_frames: int
    observed_images: int
    traced_images: int


@dataclass(frozen=True)
class NotTested(Event):
    """The pattern could not do what it stands for."""

    reason: str
