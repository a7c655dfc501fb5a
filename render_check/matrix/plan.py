"""What one run of one case is asked to do. The parent makes a `Case`, and its process gets just that."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from render_check.envs.spec import EnvSpec
from render_check.sim.cameras import Size
from render_check.sim.state import State

Monitoring = Literal["off", "watch", "protect"]

# Each renderer has this many poses before they come round again, which bounds the control's work.
POSES_PER_RENDERER = 48
# The most renderer indexes that a pattern without workers uses.
_LEAST_RENDERERS = 3


@dataclass(frozen=True)
class RunPlan:
    """Each renderer in a pattern has an index, which picks its poses. The control draws all of those beforehand."""

    size: Size
    # Frames in each phase of a pattern.
    frames: int
    workers: int

    @property
    def renderer_indexes(self) -> range:
        return range(max(_LEAST_RENDERERS, self.workers + 1))

    def pose(self, renderer_index: int, count: int) -> int:
        return renderer_index * POSES_PER_RENDERER + count % POSES_PER_RENDERER

    def poses(self, renderer_index: int) -> list[int]:
        """Renderer 0 may draw two phases and three single frames, and any other one phase and one frame."""
        count = self.frames + 1 if renderer_index else 2 * self.frames + 3
        return [self.pose(renderer_index, number) for number in range(min(POSES_PER_RENDERER, count))]


@dataclass(frozen=True)
class Scenes:
    """Reference scenes, which the renderers of a pattern take in turn."""

    names: tuple[str, ...]

    def of(self, renderer_index: int) -> str:
        return self.names[renderer_index % len(self.names)]


@dataclass(frozen=True)
class UserEnv:
    """The user's env or model. Each renderer is an env of its own, with its own seeded episode."""

    spec: EnvSpec
    # For goldens: by pose, the simulator states to draw in place of those that the env reaches.
    states: dict[int, list[State]] = field(default_factory=dict)
    # The second env of the patterns that use two.
    other: EnvSpec | None = None

    def of(self, renderer_index: int) -> EnvSpec:
        return self.other if self.other and renderer_index == 1 else self.spec


@dataclass(frozen=True)
class Case:
    api: str
    pattern: str
    plan: RunPlan
    drawn: Scenes | UserEnv
    # For the control: the poses that the patterns will be compared with.
    control_poses: tuple[int, ...] = ()
    monitor: Monitoring = "off"
    # Whether llvmpipe compiles its shaders without optimising them, which draws the same and takes a third less time.
    quick_shaders: bool = False
