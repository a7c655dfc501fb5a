"""What should be shown, for any renderer that is handed an MjData: its present state, in that state's poses."""

from __future__ import annotations

import threading
import time
from typing import Any

from render_check.findings import Finding
from render_check.sim import explanations, trial_frames
from render_check.sim.pose_check import PoseCheck
from render_check.sim.poses import Stale
from render_check.sim.renders import Pictures, Render
from render_check.sim.updates import Snapshot, pose_arrays, state_bytes

# Another thread that steps the simulation does so within this time.
_OTHER_THREAD_SECONDS = 0.05


class MujocoRender(Render):
    # What is out of place, if the scene was updated from poses that are not the state's.
    stale: Stale | None = None
    fix_for_scene = "Call renderer.update_scene(data), or mujoco.mjv_updateScene, {after} and before the render."

    def __init__(self, model: Any, data: Any, snapshot: Snapshot, poses: PoseCheck) -> None:
        self.model, self.data, self._snapshot, self._poses = model, data, snapshot, poses

    def is_current(self) -> bool | None:
        snapshot, data = self._snapshot, self.data
        state = self._state = state_bytes(data)
        if snapshot.is_of_another_moment(data, state):
            return None
        if snapshot.state == state:
            stale = None if snapshot.is_checked else self._poses.stale(self.model, data, snapshot)
            if stale is None:
                snapshot.is_checked = True
                return True
            # If not, mj_forward came after the update.
            self.stale = stale if snapshot.poses == b"".join(pose_arrays(data)) else None
        return None if self._poses.stepped_elsewhere is snapshot.data or trial_frames.is_thrown_away() else False

    def explain(self, pictures: Pictures) -> Finding | None:
        """A program that steps on one thread and renders on another has no one present state."""
        if not self._poses.has_waited and threading.active_count() > 1:
            time.sleep(_OTHER_THREAD_SECONDS)
        if state_bytes(self.data) != self._state:
            self._poses.stepped_elsewhere = self._snapshot.data
            return None
        self._poses.has_waited = True
        if self.stale:
            return explanations.poses_not_updated(self.model, self.data, self.stale, pictures)
        return explanations.scene_not_updated(pictures, self.fix_for_scene)
