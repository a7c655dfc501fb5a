"""One renderer's check of the poses that it draws, with what it has to remember of each MjData between frames."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from render_check.contexts.assets import offset_bytes
from render_check.frames.pixels import Array
from render_check.sim import parts
from render_check.sim.poses import MARGIN, Kinematics, Stale
from render_check.sim.updates import Snapshot, pose_arrays


@dataclass
class _Seen:
    kinematics: Kinematics
    # The model's offsets of geoms and sites, when this MjData last agreed with them.
    offsets: bytes
    # What was drawn last, and the last thing drawn that had another state than that.
    latest: Snapshot | None = None
    before: Snapshot | None = None
    # For poses that are copied in: the furthest that anything has moved from one frame to the next.
    furthest_move: float = 0.0


class PoseCheck:
    """`offsets` are the model's when the renderer was made, if those are known."""

    def __init__(self, offsets: bytes = b"") -> None:
        self._first_offsets = offsets
        # An MjData that another thread was seen to step, and whether one has been waited for in vain.
        self.stepped_elsewhere: weakref.ref[Any] | None = None
        self.has_waited = False
        # A scratch MjData keeps the model alive, so it lasts only as long as one of the program's own does the same.
        self._seen: weakref.WeakKeyDictionary[Any, _Seen] = weakref.WeakKeyDictionary()

    def stale(self, model: Any, data: Any, drawn: Snapshot) -> Stale | None:
        """None if all is in its place, or was put elsewhere by hand. `drawn` has the state that `data` has now."""
        offsets, seen = offset_bytes(model), self._seen.get(data)
        if seen is None or seen.kinematics.model is not model:
            others = (each.kinematics for each in list(self._seen.values()) if each.kinematics.model is model)
            first, self._first_offsets = self._first_offsets, b""
            seen = _Seen(next(others, None) or Kinematics(model), first if len(first) == len(offsets) else offsets)
            self._seen[data] = seen
        if seen.latest and seen.latest.state != drawn.state:
            seen.before = seen.latest
        seen.latest = drawn
        stale = seen.kinematics.stale(data, drawn.poses)
        if stale and stale.bodies.any() and _was_copied_in(model, data, stale, seen, drawn):
            stale = _beyond_reach(model, data, stale, seen)
        found = parts.stale_flexes_and_tendons(model, data, seen.kinematics.scratch)
        if offsets != seen.offsets:
            found.update(left := parts.left_behind(model, data, seen.offsets))
            seen.offsets = seen.offsets if left else offsets
        if found and drawn.poses == b"".join(pose_arrays(data)):
            stale = (stale or Stale.nothing(model))._replace(parts=found)
        return stale


def _was_copied_in(model: Any, data: Any, stale: Stale, seen: _Seen, drawn: Snapshot) -> bool:
    """MuJoCo derives more from the poses than is drawn. If that does not fit them, they were computed elsewhere."""
    bodies, geoms = np.flatnonzero(stale.bodies), np.flatnonzero(stale.bodies[model.geom_bodyid]).tolist()
    if not geoms or not data.geom_xmat.any():
        return False
    if not any(
        parts.are_close(parts.pose_of(data, "geom", row), parts.placed(model, data, "geom", row)) for row in geoms
    ):
        return True
    kinematics = seen.kinematics
    if not kinematics.inertia_follows(data, bodies).any():
        return True
    # That much is also left undone by a program that only calls mj_kinematics, and whose poses stay if it forgets to.
    return not (seen.before and seen.before.poses == drawn.poses) and not kinematics.centres_follow(data)


def _beyond_reach(model: Any, data: Any, stale: Stale, seen: _Seen) -> Stale | None:
    """Copied poses trail qpos by a timestep at a speed that was not copied, which is at most the way between frames."""

    def poses(source: Any) -> list[Array]:
        arm = model.stat.extent / 4
        places = source.geom_xpos, source.cam_xpos, source.light_xpos
        turns = source.geom_xmat, source.cam_xmat, source.light_xdir
        return [np.hstack([place, arm * turn]) for place, turn in zip(places, turns)]

    def right_poses(qpos: Array) -> list[Array]:
        seen.kinematics.poses_of(data, qpos)
        return poses(seen.kinematics.scratch)

    right, reach = right_poses(data.qpos), np.inf
    if seen.before:
        earlier = right_poses(np.frombuffer(seen.before.state)[: model.nq])
        moves = (np.linalg.norm(now - then, axis=1).max(initial=0) for now, then in zip(right, earlier))
        seen.furthest_move = max(seen.furthest_move, *moves)
        reach = MARGIN * seen.furthest_move
    geoms, cameras, lights = (np.linalg.norm(a - b, axis=1) > reach for a, b in zip(poses(data), right))
    bodies = np.isin(np.arange(model.nbody), model.geom_bodyid[geoms])
    cameras, lights = cameras | ~data.cam_xmat.any(axis=1), lights | ~data.light_xdir.any(axis=1)
    return Stale(stale.bodies & bodies, stale.cameras & cameras, stale.lights & lights).if_any()
