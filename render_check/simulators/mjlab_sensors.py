"""mjlab's camera sensors, which MuJoCo Warp draws."""

from __future__ import annotations

import dataclasses
import inspect
from typing import Any, Iterator

import numpy as np

from render_check.frames.arrays import unpacked
from render_check.frames.pixels import Array
from render_check.simulators.contract import Reason, Shot

# The fields of the data that the kinematics write.
_POSES = (
    *("xpos", "xquat", "xmat", "xipos", "ximat", "xanchor", "xaxis", "subtree_com", "cinert", "cdof"),
    *("geom_xpos", "geom_xmat", "site_xpos", "site_xmat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir"),
)


def shots(layer: Any) -> Iterator[Shot]:
    from mjlab.sim import Simulation

    if isinstance(sim := vars(layer).get("sim"), Simulation) and (context := sim._sensor_context) is not None:
        scene = _Scene(sim, context)
        for place, sensor in enumerate(context.camera_sensors):
            if "rgb" in sensor.cfg.data_types:
                yield _SensorShot(scene, sensor, context._rgb_adr_np[place])


class _Scene:
    """All its cameras are drawn at once, so they share one fresh drawing."""

    def __init__(self, sim: Any, context: Any) -> None:
        self._sim, self.context, self.lacks_forward = sim, context, False
        self._packed: Array | None = None

    def packed(self, worlds: list[int]) -> Array:
        if self._packed is None:
            self._packed = self._draw(worlds)
        return self._packed

    def _draw(self, worlds: list[int]) -> Array:
        import mujoco_warp
        import warp

        model, own, target = self._sim.wp_model, self._sim.wp_data, self.context.render_context
        # Not through the watch on Warp, which would take these for the program's calls.
        refit, render = (
            inspect.unwrap(each, stop=inspect.isfunction) for each in (mujoco_warp.refit_bvh, mujoco_warp.render)
        )
        with warp.ScopedDevice(self._sim.wp_device):
            data = dataclasses.replace(own, **{name: warp.clone(getattr(own, name)) for name in _POSES})
            outputs = (getattr(target, name, None) for name in ("rgb_data", "depth_data", "seg_data"))
            saved = [(each, warp.clone(each)) for each in outputs if each is not None]
            try:
                for compute in (
                    mujoco_warp.kinematics,
                    mujoco_warp.com_pos,
                    mujoco_warp.camlight,
                ):
                    compute(model, data)
                self.lacks_forward = not warp.to_torch(data.geom_xpos).allclose(warp.to_torch(own.geom_xpos), atol=1e-4)
                refit(model, data, target)
                render(model, data, target)
                return np.stack([target.rgb_data[world].numpy().copy() for world in worlds])
            finally:
                for now, then in saved:
                    now.assign(then)
                refit(model, own, target)


class _SensorShot(Shot):
    def __init__(self, scene: _Scene, sensor: Any, first: int) -> None:
        self.name = self.identity = sensor.cfg.name
        self._scene, self._first, self.pictures = scene, int(first), scene.context.get_rgb(sensor.camera_idx)

    def draw_again(self, worlds: list[int]) -> Array:
        _, height, width, _ = self.pictures.shape
        return unpacked(self._scene.packed(worlds)[:, self._first : self._first + height * width], (height, width))

    def why_stale(self) -> Reason:
        if self._scene.lacks_forward:
            fix = "Call sim.forward() after you write a state, and then sim.sense()."
            return Reason("a state was written, and its poses were never computed", fix, "poses-not-updated")
        fix = "Call sim.sense() after sim.forward(), and before you compute the observations."
        return Reason("the poses have changed since the cameras last drew", fix, "scene-not-updated")
