"""The findings of the state checks, in words: what is wrong, the user's lines, and the call that mends it."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from typing import Any, SupportsInt

import numpy as np

from render_check.contexts import sites
from render_check.findings import Finding, Site, finding
from render_check.sim import source_lines
from render_check.sim.poses import Stale, is_kept_asleep
from render_check.sim.renders import Pictures

_DIRECTIONS = {"camera": "cam_xmat", "light": "light_xdir"}
_BODIES = {"camera": "cam_bodyid", "light": "light_bodyid", "geom": "geom_bodyid", "site": "site_bodyid"}
_OWN_SPELLING = {
    "dm_control": "physics.forward()",
    "robosuite": "env.sim.forward()",
    "gymnasium": "model and data are env.unwrapped's",
}


def at_this_render(found: Finding, changed_by: str = "", fix: str = "") -> Finding:
    """With the user's lines. `{after}` in `fix` becomes the line that probably changed the things named."""
    trace = sites.capture()
    stack = tuple(filter(None, (trace.installed, *trace.users)))
    changed = source_lines.last_change(stack, changed_by) if changed_by else None
    places = tuple(filter(None, (sites.to_site("rendered here", trace), changed)))
    library = places[0].library.rpartition(" > ")[2].partition("/")[0] if places else ""
    spelling = f" (in {library}, {_OWN_SPELLING[library]})" if library in _OWN_SPELLING else ""
    after = f"after line {changed.line}" if changed else "after the change"
    if changed and changed.file != places[0].file:
        after += f" of {os.path.basename(changed.file)}"
    fix = fix.format(after=after, spelling=spelling)
    return replace(found, sites=places + found.sites, fix=fix or found.fix)


def name_of(model: Any, kind: str, index: SupportsInt) -> str:
    mujoco = sys.modules["mujoco"]
    name = mujoco.mj_id2name(model, getattr(mujoco.mjtObj, f"mjOBJ_{kind.upper()}"), int(index))
    return f"{kind} {name!r}" if name else f"{kind} {index}"


def differing_pixels(pictures: Pictures) -> str:
    count, limit = pictures.differing_pixels, pictures.fewest_visible - 1
    return f"{count} pixels differ from the picture of the present state, and at most {limit} may"


def scene_not_updated(
    pictures: Pictures,
    fix: str,
    cause: str = "the state changed after the scene was last updated",
    changed_by: str = f"{source_lines.STATE}|{source_lines.STEP}",
) -> Finding:
    found = finding(
        "scene-not-updated", "the frame shows an earlier state", expected=differing_pixels(pictures), cause=cause
    )
    return at_this_render(found, changed_by, fix)


def scene_never_updated() -> Finding:
    found = finding("scene-not-updated", "the frame shows an empty scene", cause="the scene was never updated")
    return at_this_render(found, fix="Call renderer.update_scene(data), or mujoco.mjv_updateScene, before the render.")


def poses_not_updated(model: Any, data: Any, stale: Stale, pictures: Pictures) -> Finding:
    message, changed_by = "the poses drawn are not those of the state", source_lines.STATE
    fix = "Call mujoco.mj_forward(model, data) {after}, before the scene is updated{spelling}."
    kind, index = _first_of(stale)
    name = name_of(model, kind, index)
    if not data.xquat.any() and not data.geom_xmat.any():
        message, cause = "the frame shows only the background", "the poses were never computed for this state"
        changed_by += f"|{source_lines.NEW_DATA}"
    elif kind in ("flex", "tendon"):
        cause = f"{name} was left behind by its bodies, as it is by mj_kinematics alone"
        changed_by = "mj_kinematics"
    elif kind == "body" and model.body_mocapid[index] >= 0:
        cause = f"the mocap {name} was moved with no mj_forward"
    elif kind == "body" and model.body_jntnum[index]:
        cause = f"the joints of {name} were set with no mj_forward"
    elif kind in _DIRECTIONS and not getattr(data, _DIRECTIONS[kind])[index].any():
        cause = f"the pose of {name} was left out when the state was copied or computed"
        changed_by = "geom_xpos|geom_xmat|xpos|mj_kinematics"
    elif is_kept_asleep(model, data, index if kind == "body" else getattr(model, _BODIES[kind])[index]):
        cause = f"{name} was moved in the model, and with sleep enabled mj_forward leaves what rests where it was"
        changed_by = source_lines.MODEL
        fix = (
            "Clear mujoco.mjtEnableBit.mjENBL_SLEEP in model.opt.enableflags {after}, call "
            "mujoco.mj_forward(model, data), and set the flag again."
        )
    elif kind in _DIRECTIONS:
        cause = f"{name} was moved, or its body was, with no mj_forward"
        changed_by = f"{source_lines.MODEL}|mj_kinematics"
    else:
        cause, changed_by = f"{name} was moved in the model with no mj_forward", source_lines.MODEL
    return at_this_render(
        finding("poses-not-updated", message, expected=differing_pixels(pictures), cause=cause), changed_by, fix
    )


def _first_of(stale: Stale) -> tuple[str, int]:
    """Bodies are in tree order, so the first is the one that the others hang from."""
    masks = {"body": stale.bodies, "camera": stale.cameras, "light": stale.lights}
    found = {**{kind: np.flatnonzero(mask).tolist() for kind, mask in masks.items()}, **stale.parts}
    return next((kind, rows[0]) for kind, rows in found.items() if rows)


def while_being_made(found: Finding) -> Finding:
    message = f"{found.message}, while the env is being made; that is harmless if only the frame's shape is used"
    return replace(found, severity="warning", message=message)


def state_not_finite(model: Any, data: Any) -> Finding:
    joint = int(np.searchsorted(model.jnt_qposadr, np.argmin(np.isfinite(data.qpos)), side="right")) - 1
    cause = f"qpos is NaN or infinite at {name_of(model, 'joint', joint)}"
    return at_this_render(finding("state-not-finite", "the state drawn is not finite", cause=cause), source_lines.STATE)


def asset_not_uploaded(model: Any, kind: str, index: int) -> Finding:
    """`kind` is as in the name of its mjr_upload function."""
    message = f"{name_of(model, kind.lower(), index)} was changed in the model, and is still drawn as it was"
    found = finding("asset-not-uploaded", message, severity="warning", cause="the GL context has its own copy of it")
    fix = f"Call mujoco.mjr_upload{kind}(model, context, {index}) {{after}}, with the renderer's GL context current."
    return at_this_render(
        found, {"Texture": "tex_data|tex_rgb", "HField": "hfield_data", "Mesh": r"mesh_\w+"}[kind], fix
    )


def camera_not_found(name: str, known: list[str], looked_up: Site | None) -> Finding:
    message = f"the model has no camera {name!r}, and the free camera drew this frame"
    fix = f"Use one of the model's cameras: {', '.join(known)}." if known else "Add that camera to the model."
    found = finding("camera-not-found", message, severity="warning", cause="mj_name2id returned -1", fix=fix)
    return at_this_render(replace(found, sites=(looked_up,) if looked_up else ()))
