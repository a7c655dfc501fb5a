"""Whether the poses that a scene was built from are those of the state.

mj_step leaves the poses one timestep behind qpos, which is no fault. So each body may be as far from its place as it
can have moved in that time. What lies further off is only a reason to draw the scene again and look.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from render_check.frames.pixels import Array, Mask
from render_check.sim import parts
from render_check.sim.updates import POSE_FIELDS, pose_arrays

# Of the model's extent, or of a metre if that is less. Rounding and float32 states stay far below it.
_LEAST_ERROR = 1e-4
# Integrators and impacts move a body further in one step than its speed says, but not by this factor.
MARGIN = 2.0
_FIXED_MODE = 0
# As MuJoCo marks a body, and a tree, that is awake.
_AWAKE, _TREE_AWAKE = 1, -11


class Stale(NamedTuple):
    bodies: Mask
    cameras: Mask
    lights: Mask
    # By kind, the geoms, sites, flexes and tendons that are not where their bodies would put them.
    parts: Mapping[str, list[int]] = MappingProxyType({})

    @classmethod
    def nothing(cls, model: Any) -> Stale:
        return cls(np.zeros(model.nbody, bool), np.zeros(model.ncam, bool), np.zeros(model.nlight, bool))

    def if_any(self) -> Stale | None:
        return self if self.bodies.any() or self.cameras.any() or self.lights.any() else None


class Kinematics:
    """Works in an MjData of its own, so that nothing in the user's simulation changes."""

    def __init__(self, model: Any) -> None:
        self._mujoco, self._model = sys.modules["mujoco"], weakref.ref(model)
        self.scratch = self._mujoco.MjData(model)
        _wake_all(self.scratch)
        self._qpos, self._poses = self.scratch.qpos, pose_arrays(self.scratch)
        self._has_mocap = bool(model.nmocap)

    @property
    def model(self) -> Any:
        return self._model()

    def poses_of(self, data: Any, qpos: Array, rewind: Array | None = None) -> bytes:
        """With `rewind`, a velocity, they are those of one timestep earlier."""
        mujoco, model, scratch = self._mujoco, self.model, self.scratch
        self._qpos[:] = qpos
        if self._has_mocap:
            scratch.mocap_pos[:], scratch.mocap_quat[:] = data.mocap_pos, data.mocap_quat
        if rewind is not None:
            mujoco.mj_integratePos(model, self._qpos, rewind, -model.opt.timestep)
        mujoco.mj_kinematics(model, scratch)
        mujoco.mj_comPos(model, scratch)
        mujoco.mj_camlight(model, scratch)
        return b"".join(self._poses)

    def stale(self, data: Any, drawn_bytes: bytes) -> Stale | None:
        """None if all is in its place, or was put elsewhere by hand."""
        right_bytes = self.poses_of(data, data.qpos)
        if drawn_bytes == right_bytes:
            return None
        model = self.model
        drawn, right = np.frombuffer(drawn_bytes), np.frombuffer(right_bytes)
        earlier = np.frombuffer(self.poses_of(data, data.qpos, data.qvel))
        least = _LEAST_ERROR * min(model.stat.extent, 1)
        if (np.abs(drawn - right) <= MARGIN * np.abs(earlier - right) + least).all():
            return None
        # The program may have changed qvel since the step, so the step's own speeds and accelerations count too.
        before_impact = np.frombuffer(self.poses_of(data, data.qpos, data.qacc * model.opt.timestep))
        slip = self._slip(data)
        errors, *moves = (self._distances(each, right) for each in (drawn, earlier, before_impact))
        slips = slip, slip.max(), slip.max()
        bodies, cameras, lights = (
            error > MARGIN * (one + other + own) + least for error, one, other, own in zip(errors, *moves, slips)
        )
        return self._without_hand_placed(data, self._split(drawn), Stale(bodies, cameras, lights))

    def inertia_follows(self, data: Any, bodies: Array) -> Mask:
        """Whether each body's inertial frame, which mj_kinematics computes with its pose, fits that pose."""
        model, turns = self.model, np.zeros((len(bodies), 9))
        for turn, body in zip(turns, bodies):
            self._mujoco.mju_quat2Mat(turn, model.body_iquat[body])
        expected = (data.xmat[bodies].reshape(-1, 3, 3) @ turns.reshape(-1, 3, 3)).reshape(-1, 9)
        in_place = parts.stands_on_body(data, data.xipos[bodies], bodies, model.body_ipos[bodies])
        return in_place & parts.are_close(data.ximat[bodies], expected)

    def centres_follow(self, data: Any) -> bool:
        """Whether what mj_comPos derives fits the poses, as far as that does not depend on the masses."""
        model, scratch = self.model, self.scratch
        for name in ("xpos", "xmat", "xipos", "ximat", "xanchor", "xaxis"):
            getattr(scratch, name)[:] = getattr(data, name)
        self._mujoco.mj_comPos(model, scratch)
        leaves = ~np.isin(np.arange(model.nbody), model.body_parentid)
        axes = parts.are_close(data.cdof[:, :3], scratch.cdof[:, :3])
        return bool(axes.all() and parts.are_close(data.subtree_com, scratch.subtree_com)[leaves].all())

    def _split(self, flat: Array) -> dict[str, Array]:
        pieces = np.split(flat, np.cumsum([each.size for each in self._poses])[:-1])
        return {name: part.reshape(each.shape) for name, part, each in zip(POSE_FIELDS, pieces, self._poses)}

    def _distances(self, a: Array, b: Array) -> list[Array]:
        """For bodies, cameras and lights: how far apart they are, with a turn counted at the length of an arm."""
        one, other, arm = self._split(a), self._split(b), self.model.stat.extent / 4

        def apart(name: str, sign: int = 1) -> Array:
            return np.asarray(np.linalg.norm(one[name] - sign * other[name], axis=1))

        return [
            apart("xpos") + 2 * arm * np.minimum(apart("xquat"), apart("xquat", -1)),
            apart("cam_xpos") + arm * apart("cam_xmat"),
            apart("light_xpos") + arm * apart("light_xdir"),
        ]

    def _slip(self, data: Any) -> Array:
        """How far each body moves in a timestep, at the speed that the last step began with."""
        model = self.model
        lever = np.linalg.norm(data.xpos - data.subtree_com[model.body_rootid], axis=1) + model.stat.extent / 4
        speed = np.linalg.norm(data.cvel[:, 3:], axis=1) + lever * np.linalg.norm(data.cvel[:, :3], axis=1)
        return np.asarray(model.opt.timestep * speed)

    def _without_hand_placed(self, data: Any, drawn: dict[str, Array], stale: Stale) -> Stale | None:
        model, (bodies, cameras, lights, _) = self.model, stale
        if data.geom_xmat.any() and not data.ximat[1:].any():
            bodies = bodies & False  # no kinematics ever ran on it, so its geoms were copied in
        cameras_on_world = (model.body_weldid[model.cam_bodyid] == 0) & (model.cam_mode == _FIXED_MODE)
        if (cameras & cameras_on_world).any():
            placed = cameras_on_world & drawn["cam_xmat"].any(axis=1) & ~bodies[model.cam_bodyid]
            cameras = cameras & ~(placed & self._cameras_as_compiled(data))
        # Lights are often moved in the model to randomise them, and a step's delay in that harms nothing.
        lights = lights & (bodies[model.light_bodyid] | ~drawn["light_xdir"].any(axis=1))
        return Stale(bodies, cameras, lights).if_any()

    def _cameras_as_compiled(self, data: Any) -> Mask:
        """If so, a camera that is out of place was moved in MjData, and not in the model."""
        model, now = self.model, self._split(np.frombuffer(self.poses_of(data, self.model.qpos0)))
        same_place = np.isclose(now["cam_xpos"] - now["xpos"][model.cam_bodyid], model.cam_pos0).all(axis=1)
        return np.asarray(same_place & np.isclose(now["cam_xmat"], model.cam_mat0).all(axis=1))


def correct_poses(model: Any, twin: Any, stale: Stale) -> None:
    """In a copy of the user's MjData, put what is stale where it belongs, and leave everything else as it is."""
    mujoco = sys.modules["mujoco"]
    for kind in ("geom", "site"):
        for row in stale.parts.get(kind, ()):
            pose = parts.placed(model, twin, kind, row)
            getattr(twin, f"{kind}_xpos")[row], getattr(twin, f"{kind}_xmat")[row] = pose[:3], pose[3:]
            if hasattr(twin, f"{kind}_xquat"):
                mujoco.mju_mat2Quat(getattr(twin, f"{kind}_xquat")[row], pose[3:])
    if not stale.if_any():
        # The bodies stay a timestep behind, as they were drawn.
        _wake_all(twin)
        for kind in stale.parts.keys() & {"flex", "tendon"}:
            getattr(mujoco, f"mj_{kind}")(model, twin)
        return
    keep = {
        "geom": ~stale.bodies[model.geom_bodyid] | parts.moved_by_hand(model, twin, "geom"),
        "site": ~stale.bodies[model.site_bodyid] | parts.moved_by_hand(model, twin, "site"),
        "cam": ~stale.cameras,
        "light": ~stale.lights,
    }
    fields = [(f"{kind}_{part}", rows) for kind, rows in keep.items() for part in ("xpos", "xmat", "xquat", "xdir")]
    kept = [(name, rows, getattr(twin, name)[rows]) for name, rows in fields if hasattr(twin, name)]
    update_positions(model, twin, mujoco)
    for name, rows, values in kept:
        getattr(twin, name)[rows] = values


def update_positions(model: Any, data: Any, mujoco: Any) -> None:
    """The part of mj_forward that a picture depends on. The rest would call the user's callbacks."""
    _wake_all(data)
    for name in ("mj_kinematics", "mj_comPos", "mj_camlight", "mj_flex", "mj_tendon"):
        if hasattr(mujoco, name):
            getattr(mujoco, name)(model, data)


def _wake_all(data: Any) -> None:
    """With sleep enabled, MuJoCo computes no poses for bodies that are asleep or static."""
    if hasattr(data, "body_awake"):
        data.body_awake[:], data.tree_awake[:], data.tree_asleep[:] = _AWAKE, _AWAKE, _TREE_AWAKE
        data.nbody_awake, data.ntree_awake = len(data.body_awake), len(data.tree_awake)
        data.nparent_awake, data.nv_awake = max(data.nbody_awake - 1, 0), len(data.qvel)
        data.body_awake_ind[:], data.dof_awake_ind[:] = np.arange(data.nbody_awake), np.arange(data.nv_awake)
        data.parent_awake_ind[: data.nparent_awake] = np.arange(1, data.nbody_awake)


def is_kept_asleep(model: Any, data: Any, body: int) -> bool:
    """Whether mj_forward passes over this body, and over what is fixed to it."""
    sleep = getattr(sys.modules["mujoco"].mjtEnableBit, "mjENBL_SLEEP", 0)
    return bool(model.opt.enableflags & int(sleep) and data.body_awake[body] != _AWAKE)
