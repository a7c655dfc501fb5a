"""Whether what hangs on the bodies is where the bodies put it: geoms, sites, cloth and tendons.

They are held against the MjData's own body poses, so the timestep by which those trail qpos plays no part.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from render_check.contexts.assets import offset_arrays
from render_check.frames.pixels import Array, Mask

# In metres, or in a rotation matrix. A state that was stored as float32 stays below it.
_ROUNDING = 1e-5


def are_close(a: Array, b: Array) -> Mask:
    """Row by row."""
    return np.asarray((np.abs(a - b) <= _ROUNDING * (1 + np.abs(b))).all(axis=-1))


def stands_on_body(data: Any, positions: Array, bodies: Any, offsets: Array) -> Mask:
    return are_close(
        positions, data.xpos[bodies] + np.einsum("nij,nj->ni", data.xmat[bodies].reshape(-1, 3, 3), offsets)
    )


def moved_by_hand(model: Any, data: Any, kind: str) -> Mask:
    """The geoms or sites that do not stand where their own body's pose in this MjData would put them."""
    bodies, offsets = getattr(model, f"{kind}_bodyid"), getattr(model, f"{kind}_pos")
    return ~stands_on_body(data, getattr(data, f"{kind}_xpos"), bodies, offsets)


def placed(model: Any, data: Any, kind: str, row: int, offset: Array | None = None) -> Array:
    """A geom's or site's position and rotation matrix, for this offset in its body or for the model's."""
    if offset is None:
        offset = np.concatenate([getattr(model, f"{kind}_{part}")[row] for part in ("pos", "quat")])
    body, same_frame = (int(getattr(model, f"{kind}_{part}")[row]) for part in ("bodyid", "sameframe"))
    pose = np.zeros(12)
    sys.modules["mujoco"].mj_local2Global(data, pose[:3], pose[3:], offset[:3], offset[3:], body, same_frame)
    return pose


def pose_of(data: Any, kind: str, row: int) -> Array:
    return np.concatenate([getattr(data, f"{kind}_{part}")[row] for part in ("xpos", "xmat")])


def left_behind(model: Any, data: Any, earlier: bytes) -> dict[str, list[int]]:
    """The geoms and sites that the model has moved since it had these offsets, and that still stand where they stood.

    One that stands elsewhere was put there by hand.
    """
    arrays = offset_arrays(model)
    flat = np.split(np.frombuffer(earlier), np.cumsum([each.size for each in arrays])[:-1])
    before = [part.reshape(each.shape) for part, each in zip(flat, arrays)]
    found = {}
    for kind, fields in (("geom", slice(0, 2)), ("site", slice(2, 4))):
        old, new = np.hstack(before[fields]), np.hstack(arrays[fields])
        rows = [
            row
            for row in np.flatnonzero((old != new).any(axis=1)).tolist()
            if not are_close(pose := pose_of(data, kind, row), placed(model, data, kind, row))
            and are_close(pose, placed(model, data, kind, row, old[row]))
        ]
        if rows:
            found[kind] = rows
    return found


def stale_flexes_and_tendons(model: Any, data: Any, scratch: Any) -> dict[str, list[int]]:
    """mj_kinematics moves the bodies, and leaves both of these as they were. `scratch` is an MjData to work in."""
    mujoco, found = sys.modules["mujoco"], {}
    has_flexes, has_tendons = getattr(model, "nflex", 0), model.nwrap and model.nsite
    for name in ("xpos", "xquat", "xmat", "geom_xpos", "geom_xmat", "site_xpos") if has_flexes or has_tendons else ():
        getattr(scratch, name)[:] = getattr(data, name)
    if has_flexes:
        mujoco.mj_flex(model, scratch)
        if data.flexvert_xpos.tobytes() != scratch.flexvert_xpos.tobytes() and not _is_shaped_by_hand(model, data):
            vertices = np.flatnonzero(~are_close(data.flexvert_xpos, scratch.flexvert_xpos))
            found["flex"] = (np.searchsorted(model.flex_vertadr, vertices[:1], side="right") - 1).tolist()
    if has_tendons:
        mujoco.mj_tendon(model, scratch)
        used = 3 * int(scratch.ten_wrapnum.sum())
        if data.wrap_xpos.ravel()[:used].tobytes() != scratch.wrap_xpos.ravel()[:used].tobytes():
            found["tendon"] = [each for each in range(model.ntendon) if _is_tendon_stale(model, data, scratch, each)]
    return {kind: rows for kind, rows in found.items() if rows}


def _is_shaped_by_hand(model: Any, data: Any) -> bool:
    """mj_flex measures the edges as it places the vertices, so the two agree unless the program wrote the vertices."""
    if not data.flexvert_xpos.any():
        return False
    ends = model.flex_edge + np.repeat(model.flex_vertadr, model.flex_edgenum)[:, None]
    lengths = np.linalg.norm(data.flexvert_xpos[ends[:, 0]] - data.flexvert_xpos[ends[:, 1]], axis=1)
    measured = data.flexedge_length > 0
    return not are_close(lengths[measured], data.flexedge_length[measured])


def _is_tendon_stale(model: Any, data: Any, right: Any, tendon: int) -> bool:
    drawn, expected = (
        each.wrap_xpos.reshape(-1, 3)[each.ten_wrapadr[tendon] :][: each.ten_wrapnum[tendon]] for each in (data, right)
    )
    if drawn.shape == expected.shape and are_close(drawn, expected).all():
        return False
    wraps = slice(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    sites = model.wrap_objid[wraps][model.wrap_type[wraps] == int(sys.modules["mujoco"].mjtWrap.mjWRAP_SITE)]
    return not moved_by_hand(model, data, "site")[sites].any()
