"""What a scene was last updated from. One is made at every mjv_updateScene, so it holds only what is cheap to take."""

from __future__ import annotations

import weakref
from operator import attrgetter
from typing import Any

MOST_SCENES = 64
_FREE_CAMERA, _FIXED_CAMERA = 0, 2
# What mj_forward derives from the state, and the scene is then built from. `parts` checks the rest.
POSE_FIELDS = ("xpos", "xquat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir")
pose_arrays = attrgetter(*POSE_FIELDS)
_state_arrays = attrgetter("qpos", "mocap_pos", "mocap_quat")


def state_bytes(data: Any) -> bytes:
    return b"".join(_state_arrays(data))


class Snapshot:
    """What a scene was given. It keeps none of the user's objects alive."""

    __slots__ = ("data", "drawn_at", "is_checked", "is_one_of_several", "poses", "state", "state_before")

    def __init__(self, data: Any) -> None:
        self.data, self.state, self.poses = weakref.ref(data), state_bytes(data), b"".join(pose_arrays(data))
        # The state at the update before this one, from the same MjData, and the state when this was first drawn.
        self.state_before = b""
        self.drawn_at: bytes | None = None
        # Whether its MjData was posed for several scenes in turn, before they were drawn.
        self.is_one_of_several = False
        # Whether its poses have been found to be its state's.
        self.is_checked = False

    def is_of_another_moment(self, data: Any, state: bytes) -> bool:
        """Call this at each render. True if the program means it to show something else than `data` holds now."""
        self.drawn_at = self.drawn_at or state
        if self.is_one_of_several and state == self.drawn_at:
            return state != self.state or self.poses != b"".join(pose_arrays(data))
        # Another state was put in for this update, as for a goal image, and has been taken out again.
        return state != self.state and state == self.state_before


class Turns:
    """The order in which a process's scenes are updated and drawn."""

    def __init__(self) -> None:
        self._latest: Snapshot | None = None
        # By the scene's id: those that were updated and not yet drawn, and which of them since anything was drawn.
        self._waiting: dict[int, Snapshot] = {}
        self._lately: set[int] = set()

    def updated(self, scene: Any, new: Snapshot) -> None:
        latest, self._latest = self._latest, new
        if latest is not None and latest.data is new.data:
            new.state_before = latest.state
        self._waiting.pop(id(scene), None)
        for key, other in list(self._waiting.items()):
            if other.data is new.data and (other.state != new.state or other.poses != new.poses):
                other.is_one_of_several = True
                # A scene that was updated once and is never drawn must not excuse all later ones.
                new.is_one_of_several |= key in self._lately
            elif other.data is new.data:
                new.is_one_of_several |= other.is_one_of_several and key in self._lately
            # One that is excused has no more to learn, and the newest speak for it.
            if len(self._waiting) >= MOST_SCENES or other.data() is None or other.is_one_of_several:
                self._waiting.pop(key, None)
        self._waiting[id(scene)] = new
        self._lately.add(id(scene))

    def drawn(self, scene: Any) -> None:
        self._waiting.pop(id(scene), None)
        self._lately.clear()


class SceneUpdate(Snapshot):
    """Of an MjvScene."""

    __slots__ = (
        "camera",
        "camera_id",
        "categories",
        "geoms",
        "is_composed",
        "is_free_camera",
        "model",
        "option",
        "scene",
        "time",
    )

    def __init__(self, model: Any, data: Any, option: Any, camera: Any, categories: int, scene: Any) -> None:
        super().__init__(data)
        self.model, self.scene, self.time = weakref.ref(model), weakref.ref(scene), data.time
        self.option, self.camera, self.categories = option, camera, categories
        kind = int(camera.type)
        self.is_free_camera, self.camera_id = kind == _FREE_CAMERA, camera.fixedcamid if kind == _FIXED_CAMERA else -1
        # Any geoms past these were added by hand.
        self.geoms = scene.ngeom
        # Composed: the same MjData was posed again and added with mjv_addGeoms, so no one state is meant.
        self.is_composed = False
