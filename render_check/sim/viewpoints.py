"""What is worth knowing of the camera behind a frame, as plain values that can be sent to another process."""

from __future__ import annotations

import re
import sys
from typing import Any, NamedTuple

import numpy as np

from render_check.sim.cameras import Camera, camera_names
from render_check.sim.explanations import name_of
from render_check.sim.updates import SceneUpdate

# The sites that robosuite shows to someone who steers the robot by hand.
_MARKER = re.compile(r"grip_site|_ee(_[xyz])?$|indicator|teleop")
# One body with both kinds of shape may be a prop. This many are a robot.
_LEAST_BODIES = 3
_MESH, _FIXED_MODE = 7, 0


class Viewpoint(NamedTuple):
    # "" for the free camera.
    name: str = ""
    names: tuple[str, ...] = ()
    # How far the picture's top and its right side point upwards in the world. None for a camera that moves.
    upwards: tuple[float, float] | None = None
    # If nothing in the model carries it.
    fixed_pose: bytes = b""
    # Things that are drawn and are not meant for a policy, by name.
    markers: tuple[str, ...] = ()
    collision_shapes: tuple[str, ...] = ()


def viewpoint_of(update: SceneUpdate) -> Viewpoint:
    model, scene, index = update.model(), update.scene(), update.camera_id
    if model is None or scene is None:
        return Viewpoint()
    names, camera = tuple(camera_names(model)), Camera.of_scene(scene)
    is_fixed = False
    if index >= 0:
        body = model.cam_bodyid[index]
        is_carried = model.body_weldid[body] or model.body_mocapid[model.body_rootid[body]] >= 0
        is_fixed = not is_carried and model.cam_mode[index] == _FIXED_MODE
    gravity = np.linalg.norm(model.opt.gravity)
    right, top, _ = (-model.opt.gravity / gravity if gravity else np.array([0, 0, 1])) @ camera.rotation
    return Viewpoint(
        names[index] if index >= 0 else "",
        names,
        (float(top), float(right)) if is_fixed or update.is_free_camera else None,
        camera.position.tobytes() + camera.rotation.tobytes() if is_fixed else b"",
        _markers(model, update.option),
        _collision_shapes(model, update.option),
    )


def shown_helpers(model: Any, option: Any) -> tuple[str, ...]:
    return *_markers(model, option), *(f"the collision shape of {each}" for each in _collision_shapes(model, option))


def _is_shown(model: Any, option: Any, kind: str) -> Any:
    groups, material = np.array(getattr(option, f"{kind}group"), bool), getattr(model, f"{kind}_matid")
    alpha = getattr(model, f"{kind}_rgba")[:, 3] * np.append(model.mat_rgba[:, 3], 1)[material]
    return groups[getattr(model, f"{kind}_group").clip(0, len(groups) - 1)] & (alpha > 0)


def _markers(model: Any, option: Any) -> tuple[str, ...]:
    mujoco = sys.modules["mujoco"]
    shown = np.flatnonzero(_is_shown(model, option, "site")).tolist()
    names = (mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_SITE, each) or "" for each in shown)
    return tuple(filter(_MARKER.search, names))


def _collision_shapes(model: Any, option: Any) -> tuple[str, ...]:
    """Of bodies that have a mesh for their looks alone, and that also show what collides, from another group."""
    shown, collides = _is_shown(model, option, "geom"), (model.geom_contype | model.geom_conaffinity) != 0
    looks = shown & ~collides & (model.geom_type == _MESH)
    group_of = dict(zip(model.geom_bodyid[looks].tolist(), model.geom_group[looks].tolist()))
    shapes = zip(model.geom_bodyid[shown & collides].tolist(), model.geom_group[shown & collides].tolist())
    bodies = sorted({body for body, group in shapes if group_of.get(body, group) != group})
    return tuple(name_of(model, "body", each) for each in bodies) if len(bodies) >= _LEAST_BODIES else ()
