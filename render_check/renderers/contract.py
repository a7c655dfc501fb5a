"""What a renderer's own file provides. It imports its library only inside functions.

- For each of its APIs in the table, a `RendererAdapter`, which draws the reference scenes.
- `start(folder) -> Started`, which opens the device that the library would choose.
- `patch(patches, watch)`, which hands the watch a `sim.renders.Render` for each of the library's renders.

The classic renderer is started by `devices/` and patched by `contexts/`. Its `Render` is in `sim/classic_render.py`.
"""

from __future__ import annotations

import abc
import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from render_check.frames.pixels import Array
from render_check.isolation.events import Event
from render_check.sim.cameras import Size
from render_check.sim.state import joint_fractions

Mode = Literal["rgb", "depth", "segmentation"]


class RendererAdapter(abc.ABC):
    """One scene in one library. `native` is the library's own object: the thing that users keep, copy and close."""

    modes: ClassVar[tuple[Mode, ...]] = ("rgb", "depth", "segmentation")
    native: Any
    camera = 0

    @abc.abstractmethod
    def __init__(self, path: str, size: Size) -> None: ...

    @abc.abstractmethod
    def simulation(self) -> tuple[Any, Any]:
        """The MjModel and MjData."""

    @abc.abstractmethod
    def draw(self, mode: Mode) -> Array:
        """The frame, top row first. Depth is in metres, and segmentation is geom ids with -1 for none."""

    def draw_batch(self, poses: Sequence[int]) -> list[Array]:
        """A world in each pose, all drawn together. Only for a renderer whose row has the pattern `batch`."""
        raise NotImplementedError

    def close(self) -> None:
        self.native.close()

    def set_pose(self, pose: int) -> None:
        model = self.simulation()[0]
        low, high = model.jnt_range.T
        self.set_state(low + (high - low) * np.array(joint_fractions(pose, model.njnt)), pose % model.ncam)

    def set_state(self, qpos: Array, camera: int) -> None:
        import mujoco

        model, data = self.simulation()
        data.qpos[:], self.camera = qpos, camera
        mujoco.mj_forward(model, data)

    def duplicate(self, how: Callable[[Any], Any]) -> RendererAdapter:
        twin = copy.copy(self)
        twin.native = how(self.native)
        return twin


@dataclass(frozen=True)
class Started(Event):
    device: str
    driver: str
    # The library's own version, which its goldens are kept by.
    version: str
    uuid: str | None = None


def fit_buffer(model: Any, size: Size) -> None:
    model.vis.global_.offwidth, model.vis.global_.offheight = size


def load_scene(scene: Any, size: Size) -> tuple[Any, Any]:
    """From a model, or the path of one."""
    import mujoco

    model = mujoco.MjModel.from_xml_path(scene) if isinstance(scene, str) else scene
    fit_buffer(model, size)
    return model, mujoco.MjData(model)
