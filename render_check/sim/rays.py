"""What the camera should see, according to the simulator alone."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from render_check.frames.pixels import Array
from render_check.sim.cameras import Camera, Size
from render_check.sim.geometry import Rays

# Enough to see any object of the scenes, and few enough for versions that cast one ray a call.
_MAX_RAYS = 80 * 60
# mj_multiRay misses parts of meshes in MuJoCo 3.0.1 and 3.1.0, so some of its rays are cast again singly.
_SPOT_CHECK_STEP = 7


def cast_rays(
    model: Any, data: Any, camera: Camera, size: Size, *, groups: Array | None = None, most: int = _MAX_RAYS
) -> Rays:
    """Top row first. `groups` says which geom groups are drawn; MuJoCo's default if left out."""
    width, height = size
    stride = math.ceil(math.sqrt(width * height / most))
    density = int(math.sqrt(most / (width * height))) | 1  # odd, so that one ray is at the pixel's centre
    rows, columns = (np.mgrid[: height * density : stride, : width * density : stride] + 0.5) / density
    local = camera.directions(rows, columns, size)
    lengths = np.linalg.norm(local, axis=-1)
    directions = (local / lengths[..., None]).reshape(-1, 3) @ camera.rotation.T
    distance, geom = (a.reshape(rows.shape) for a in _cast(model, data, camera.position, directions, groups))
    alpha = model.geom_rgba[:, 3].copy()
    has_material = model.geom_matid >= 0
    alpha[has_material] *= model.mat_rgba[model.geom_matid[has_material], 3]
    return Rays(distance / lengths, geom, (geom < 0) | (alpha[geom] >= 1), stride, density)


def rays_of_scene(model: Any, data: Any, scene: Any, option: Any, size: Size, most: int) -> Rays:
    """A geom counts as seen through if it is left out of the scene, or if the camera is inside it."""
    import mujoco

    groups, kind = np.array(option.geomgroup, np.uint8), int(mujoco.mjtObj.mjOBJ_GEOM)
    camera, around = Camera.of_scene(scene, option), np.zeros(1, np.int32)
    rays = cast_rays(model, data, camera, size, groups=groups, most=most)
    mujoco.mj_ray(model, data, camera.position, camera.rotation[:, 2].copy(), groups, 1, -1, around)
    drawn = [geom.objid for geom in scene.geoms[: scene.ngeom] if geom.objtype == kind and geom.rgba[3] >= 1]
    if (
        around[0] in drawn
        and model.geom_rbound[around[0]]
        and rays.geom[len(rays.geom) // 2, rays.geom.shape[1] // 2] == around[0]
    ):
        drawn.remove(around[0])
    return replace(rays, opaque=rays.opaque & np.isin(rays.geom, [-1, *drawn]))


def _cast(model: Any, data: Any, origin: Array, directions: Array, groups: Array | None) -> tuple[Array, Array]:
    import mujoco

    count = len(directions)
    distance, geom = np.empty(count), np.empty(count, np.int32)
    groups = np.array(mujoco.MjvOption().geomgroup if groups is None else groups, np.uint8)
    arguments = (model, data, origin, directions.ravel(), groups, 1, -1, geom, distance)

    def cast_singly(step: int) -> None:
        for index in range(0, count, step):
            distance[index] = mujoco.mj_ray(
                model, data, origin, directions[index], groups, 1, -1, geom[index : index + 1]
            )

    # Newer versions take an array for normals. The oldest lack the function, or cannot pass arrays to it.
    for normals in ((None,), ()):
        with contextlib.suppress(AttributeError, TypeError):
            mujoco.mj_multiRay(*arguments, *normals, count, mujoco.mjMAXVAL)
            together = geom.copy()
            cast_singly(_SPOT_CHECK_STEP)
            if np.array_equal(together, geom):
                return distance, geom
    cast_singly(1)
    return distance, geom
