"""The camera that a dataset's key names, and where a model has it: its place, its quaternion and its field of view."""

from __future__ import annotations

import contextlib
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np

from render_check.sim.cameras import camera_names

_KEPT = "compiler", "default", "worldbody", "frame", "body", "camera"


def camera_among(key: str, names: list[str]) -> int | None:
    """`eye_in_hand_rgb` names `robot0_eye_in_hand`."""
    plain = re.sub(r"_(image|rgb|depth)$", "", re.split(r"[./]", key)[-1])
    fitting = [name for name in names if name == plain] or [name for name in names if name.endswith(f"_{plain}")]
    return names.index(fitting[0]) if fitting else None


def camera_named_by(key: str, model: Any) -> int | None:
    return camera_among(key, camera_names(model))


def pose_in_model(model: Any, camera: int) -> list[float]:
    return [] if camera < 0 else np.r_[model.cam_pos[camera], model.cam_quat[camera], model.cam_fovy[camera]].tolist()


def stored_model(text: str) -> Any:
    """Its bodies and cameras alone, since its assets need not be on this machine. None if it cannot be read."""
    import mujoco

    with contextlib.suppress(ElementTree.ParseError, ValueError):
        root = ElementTree.fromstring(text)
        for parent in list(root.iter()):
            parent[:] = [each for each in parent if each.tag in _KEPT]
        return mujoco.MjModel.from_xml_string(ElementTree.tostring(root, "unicode"))
    return None
