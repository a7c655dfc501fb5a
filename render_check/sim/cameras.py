"""Cameras: their names in a model, and where one stands and looks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Tuple

import numpy as np

from render_check.frames.pixels import Array

Size = Tuple[int, int]  # width, height


def camera_names(model: Any) -> list[str]:
    """One that has no name goes by its number."""
    import mujoco

    return [mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_CAMERA, index) or str(index) for index in range(model.ncam)]


@dataclass(frozen=True)
class Camera:
    """A pinhole camera. It looks along its own -z, with y up."""

    position: Array
    # Its columns are the camera's axes in the world.
    rotation: Array
    # The tangent of half the vertical field of view.
    half_height: float

    @classmethod
    def of_model(cls, model: Any, data: Any, index: int) -> Camera:
        half_height = math.tan(math.radians(model.cam_fovy[index]) / 2)
        return cls(data.cam_xpos[index].copy(), data.cam_xmat[index].reshape(3, 3).copy(), half_height)

    @classmethod
    def of_scene(cls, scene: Any) -> Camera:
        """Whichever camera an MjvScene was updated for, free or fixed. Its two eyes are taken as one."""
        eye, position = scene.camera[0], np.add(*(each.pos for each in scene.camera), dtype=np.float64) / 2
        forward, up = np.array(eye.forward, np.float64), np.array(eye.up, np.float64)
        rotation = np.column_stack([np.cross(forward, up), up, -forward])
        return cls(position, rotation, eye.frustum_top / eye.frustum_near)
