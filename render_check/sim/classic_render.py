"""A render of MuJoCo's classic renderer. It is drawn again from copies, in the program's own GL context."""

from __future__ import annotations

import copy
import inspect
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from render_check.contexts.records import Draw, MjrContextRecord
from render_check.frames.pixels import Rgb
from render_check.sim.mujoco_render import MujocoRender
from render_check.sim.pose_check import PoseCheck
from render_check.sim.poses import correct_poses, update_positions
from render_check.sim.renders import Pictures
from render_check.sim.scene_copy import copy_fields
from render_check.sim.updates import SceneUpdate


@dataclass
class Canvas:
    """Where the program's scene has just been drawn."""

    record: MjrContextRecord
    viewport: Any
    scene: Any
    draw: Draw

    def pictures(self, *scenes: Any) -> list[Rgb]:
        """Afterwards the program's own picture is in the buffer again, for it to read."""
        pictures = [np.zeros((self.viewport.height, self.viewport.width, 3), np.uint8) for _ in scenes]
        try:
            for scene, picture in zip(scenes, pictures):
                self.draw(self.record, self.viewport, scene, picture)
        finally:
            if self.scene is not None:
                self.draw(self.record, self.viewport, self.scene, None)
        return [picture[::-1] for picture in pictures]


class ClassicRender(MujocoRender):
    def __init__(self, canvas: Canvas, update: SceneUpdate, poses: PoseCheck) -> None:
        super().__init__(update.model(), update.data(), update, poses)
        self._canvas, self._update = canvas, update

    def draw_again(self) -> Pictures:
        twin, scene = copy.copy(self.data), self._canvas.scene
        if self.stale:
            # Both are built anew, so that nothing which the user added or changed by hand can make them differ.
            drawn = self._build(twin)
            correct_poses(self.model, twin, self.stale)
            return Pictures(*self._canvas.pictures(self._build(twin), drawn))
        update_positions(self.model, twin, sys.modules["mujoco"])
        fresh, flags = self._build(twin), scene.flags.copy()
        for marker in scene.geoms[self._update.geoms : scene.ngeom][: fresh.maxgeom - fresh.ngeom]:
            copy_fields(marker, fresh.geoms[fresh.ngeom])
            fresh.ngeom += 1
        try:
            scene.flags[:] = fresh.flags
            return Pictures(*self._canvas.pictures(fresh, scene))
        finally:
            if not np.array_equal(flags, scene.flags):
                scene.flags[:] = flags
                self._canvas.pictures()

    def _build(self, data: Any) -> Any:
        mujoco, model, update, like = sys.modules["mujoco"], self.model, self._update, self._canvas.scene
        scene, camera = mujoco.MjvScene(model, like.ngeom + model.ngeom + model.nsite + 100), mujoco.MjvCamera()
        copy_fields(update.camera, camera)
        for name in ("flags", "enabletransform", "translate", "rotate", "scale", "stereo"):
            setattr(scene, name, getattr(like, name))
        # Depth and segmentation are drawn in id colours, which are nearly all black.
        scene.flags[[int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]] = 0
        unwatched = inspect.unwrap(mujoco.mjv_updateScene)
        unwatched(model, data, update.option, mujoco.MjvPerturb(), camera, update.categories, scene)
        return scene
