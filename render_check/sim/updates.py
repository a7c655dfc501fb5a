"""What a scene was last updated from. One is made at every mjv_updateScene, so it holds only what is cheap to take."""

from __future__ import annotations

import weakref
from operator import attrgetter
from typing import Any

_FREE_CAMERA, _FIXED_CAMERA = 0, 2
# What mj_forward derives from the state, and the scene is then built from. Geoms and sites follow from the bodies.
POSE_FIELDS = ("xpos", "xquat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir")
pose_arrays = attrgetter(*POSE_FIELDS)
_state_arrays = attrgetter("qpos", "mocap_pos", "mocap_quat")


def state_bytes(data: Any) -> bytes:
    return b"".join(_state_arrays(data))


class SceneUpdate:
    """It keeps none of the user's large objects alive."""

    __slots__ = (
        "camera",
        "camera_id",
        "categories",
        "data",
        "geoms",
        "is_checked",
        "is_composed",
        "is_free_camera",
        "model",
        "option",
        "poses",
        "scene",
        "state",
        "state_before",
        "time",
    )

    def __init__(self, model: Any, data: Any, option: Any, camera: Any, categories: int, scene: Any) -> None:
        self.model, self.data, self.scene = weakref.ref(model), weakref.ref(data), weakref.ref(scene)
        self.option, self.camera, self.categories = option, camera, categories
        self.state, self.poses, self.time = state_bytes(data), b"".join(pose_arrays(data)), data.time
        # The state at the update before this one, from the same MjData.
        self.state_before = b""
        kind = int(camera.type)
        self.is_free_camera, self.camera_id = kind == _FREE_CAMERA, camera.fixedcamid if kind == _FIXED_CAMERA else -1
        # Any geoms past these were added by hand.
        self.geoms = scene.ngeom
        # Composed: the same MjData was posed again and added with mjv_addGeoms, so no one state is meant.
        self.is_checked = self.is_composed = False
