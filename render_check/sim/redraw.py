"""Confirming a suspicion by drawing the state as it should look, from copies, in the user's own GL context."""

from __future__ import annotations

import copy
import inspect
import math
import sys
from typing import Any, Callable, NamedTuple

import numpy as np

from render_check.frames.pixels import Rgb, difference
from render_check.sim.poses import Stale, correct_poses, update_positions
from render_check.sim.scene_copy import copy_fields
from render_check.sim.updates import SceneUpdate

# A picture visibly differs if this many of its pixels do by this many levels. Fewer is an edge that moved by a hair.
_VISIBLE_LEVELS = 24
_VISIBLE_PIXELS, _VISIBLE_SHARE = 6, 0.0005

# Renders a scene, and returns its picture with the top row first.
Render = Callable[[Any], Rgb]


class Pictures(NamedTuple):
    expected: Rgb
    drawn: Rgb

    @property
    def differing_pixels(self) -> int:
        return int(np.count_nonzero(difference(self.expected, self.drawn) > _VISIBLE_LEVELS))

    @property
    def fewest_visible(self) -> int:
        return max(_VISIBLE_PIXELS, math.ceil(_VISIBLE_SHARE * self.drawn.size / 3))

    @property
    def visibly_differ(self) -> bool:
        return self.differing_pixels >= self.fewest_visible


def with_right_poses(update: SceneUpdate, model: Any, data: Any, stale: Stale, scene: Any, render: Render) -> Pictures:
    """Both scenes are built anew, so that nothing which the user added or changed by hand can make them differ."""
    twin = copy.copy(data)
    drawn = render(_build(update, model, twin, scene))
    correct_poses(model, twin, stale)
    return Pictures(render(_build(update, model, twin, scene)), drawn)


def with_fresh_scene(update: SceneUpdate, model: Any, data: Any, scene: Any, render: Render) -> Pictures:
    """The user's own scene, beside one of the present state that has the same markers."""
    twin = copy.copy(data)
    update_positions(model, twin, sys.modules["mujoco"])
    fresh = _build(update, model, twin, scene)
    for marker in scene.geoms[update.geoms : scene.ngeom][: fresh.maxgeom - fresh.ngeom]:
        copy_fields(marker, fresh.geoms[fresh.ngeom])
        fresh.ngeom += 1
    flags = scene.flags.copy()
    try:
        scene.flags[:] = fresh.flags
        return Pictures(render(fresh), render(scene))
    finally:
        scene.flags[:] = flags


def _build(update: SceneUpdate, model: Any, data: Any, like: Any) -> Any:
    mujoco = sys.modules["mujoco"]
    scene, camera = mujoco.MjvScene(model, like.ngeom + model.ngeom + model.nsite + 100), mujoco.MjvCamera()
    copy_fields(update.camera, camera)
    for name in ("flags", "enabletransform", "translate", "rotate", "scale", "stereo"):
        setattr(scene, name, getattr(like, name))
    # Depth and segmentation are drawn in id colours, which are nearly all black.
    scene.flags[[int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]] = 0
    unwatched = inspect.unwrap(mujoco.mjv_updateScene)
    unwatched(model, data, update.option, mujoco.MjvPerturb(), camera, update.categories, scene)
    return scene
