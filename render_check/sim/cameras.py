"""Cameras: their names in a model, and where one stands and looks."""

from __future__ import annotations

from dataclasses import dataclass, replace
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
    # As tangents: half the field of view upwards, and sideways, where 0 leaves that to the picture's shape.
    half_height: float
    half_width: float = 0.0
    # How far right and up of the camera's axis the middle of the picture lies.
    centre: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of_model(cls, model: Any, data: Any, index: int) -> Camera:
        import mujoco

        scene, camera = mujoco.MjvScene(model, 1), mujoco.MjvCamera()
        camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, index
        mujoco.mjv_updateCamera(model, data, camera, scene)
        position, rotation = data.cam_xpos[index].copy(), data.cam_xmat[index].reshape(3, 3).copy()
        return replace(cls.of_scene(scene), position=position, rotation=rotation)

    @classmethod
    def of_scene(cls, scene: Any, option: Any = None) -> Camera:
        """Whichever camera an MjvScene was updated for, free or fixed. Its two eyes are taken as one.

        An MjvOption's offset moves all that is drawn, which is the same as moving the camera the other way.
        """
        eye, position = scene.camera[0], np.add(*(each.pos for each in scene.camera), dtype=np.float64) / 2
        forward, up = np.array(eye.forward, np.float64), np.array(eye.up, np.float64)
        rotation = np.column_stack([np.cross(forward, up), up, -forward])
        right = sum(each.frustum_center for each in scene.camera) / 2
        edges = np.array([eye.frustum_top, eye.frustum_bottom, getattr(eye, "frustum_width", 0), right])
        top, bottom, half_width, right = (edges / eye.frustum_near).tolist()
        position = position - getattr(option, "offset", 0)
        return cls(position, rotation, (top - bottom) / 2, half_width, (right, (top + bottom) / 2))

    def directions(self, rows: Array, columns: Array, size: Size) -> Array:
        """In the camera's axes and of depth 1, through these places of the picture, counted from its top left."""
        width, height = size
        right = (2 * columns / width - 1) * (self.half_width or self.half_height * width / height) + self.centre[0]
        up = (1 - 2 * rows / height) * self.half_height + self.centre[1]
        return np.stack([right, up, -np.ones_like(up)], axis=-1)
