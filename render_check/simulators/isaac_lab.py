"""Isaac Lab's cameras, where Newton draws them. The RTX renderer cannot draw again without moving the whole app on."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from render_check.frames.arrays import on_host
from render_check.frames.pixels import Array
from render_check.simulators.contract import Reason, Shot


def shots(layer: Any) -> Iterator[Shot]:
    from isaaclab.sensors.camera import Camera

    own = vars(layer)
    for name, camera in getattr(own.get("scene"), "sensors", {}).items() if "sim" in own else ():
        # `camera.data` would render, and so hide what the program was given.
        if isinstance(camera, Camera) and "rgb" in camera._data.output:
            if "Newton" not in type(camera._renderer).__name__:
                raise NotImplementedError(f"its {type(camera._renderer).__name__} cannot draw again")
            yield _CameraShot(name, camera, own["sim"])


class _CameraShot(Shot):
    def __init__(self, name: str, camera: Any, sim: Any) -> None:
        self.name = self.identity = name
        self._camera, self._sim, self._has_moved = camera, sim, False
        self.pictures, self.period = camera._data.output["rgb"].torch, camera.cfg.update_period

    def draw_again(self, worlds: list[int]) -> Array | None:
        camera, data = self._camera, self._camera._data
        # One that the program has not read in this step is drawn only when it does.
        ages = (camera._timestamp.numpy() - camera._timestamp_last_update.numpy())[worlds]
        if ages.any():
            return None
        poses = data.pos_w.torch, data.quat_w_world.torch
        saved = [(each, each.clone()) for each in (*poses, *(output.torch for output in data.output.values()))]
        try:
            camera._update_poses(frame_op=0)
            self._has_moved = any(not now.allclose(then, atol=1e-4) for now, then in saved[:2])
            step = self._sim.get_physics_step_count()
            self._sim.render_context.render_into_camera(camera._renderer, camera._render_data, data, step)
            return np.array(on_host(self.pictures[worlds]))
        finally:
            for now, then in saved:
                now.copy_(then)
            camera._renderer.update_camera(camera._render_data, data.pos_w, data.quat_w_world, data.intrinsic_matrices)

    def why_stale(self) -> Reason:
        if self._has_moved and not self._camera.cfg.update_latest_camera_pose:
            cause = "its body has moved, and the camera draws from where it was"
            return Reason(cause, "Set update_latest_camera_pose=True in its CameraCfg.", "camera-not-moving")
        cause = "a pose was written or an env was reset, and the camera was read before that or has not followed it"
        return Reason(cause, "After the write, call sim.forward() and then camera.update(0.0, force_recompute=True).")
