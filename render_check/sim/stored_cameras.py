"""The camera that a dataset's key names, and where a model has it: its place, its quaternion and its field of view."""

from __future__ import annotations

import contextlib
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np

from render_check.sim.cameras import camera_names

_USUAL = {"pos": "0 0 0", "quat": "1 0 0 0", "fovy": "45"}


def camera_among(key: str, names: list[str]) -> int | None:
    """`eye_in_hand_rgb` names `robot0_eye_in_hand`."""
    plain = re.sub(r"_(image|rgb|depth)$", "", re.split(r"[./]", key)[-1])
    fitting = [name for name in names if name == plain] or [name for name in names if name.endswith(f"_{plain}")]
    return names.index(fitting[0]) if fitting else None


def camera_named_by(key: str, model: Any) -> int | None:
    return camera_among(key, camera_names(model))


def pose_in_model(model: Any, camera: int) -> list[float]:
    return [] if camera < 0 else np.r_[model.cam_pos[camera], model.cam_quat[camera], model.cam_fovy[camera]].tolist()


def pose_in_model_text(text: str, key: str) -> list[float]:
    """Without its assets, which need not be on this machine. Empty if the text does not give it in so many numbers."""
    with contextlib.suppress(ElementTree.ParseError, ValueError):
        cameras = list(ElementTree.fromstring(text).iterfind(".//worldbody//camera"))
        at = camera_among(key, [each.get("name", "") for each in cameras])
        if at is not None and cameras[at].attrib.keys().isdisjoint(
            {"euler", "xyaxes", "zaxis", "axisangle", "class", "focal"}
        ):
            place, turn, view = (
                np.array(cameras[at].get(name, usual).split(), float) for name, usual in _USUAL.items()
            )
            return list(np.r_[place, turn / np.linalg.norm(turn), view].tolist())
    return []
