"""Standing between an env and MuJoCo's renderer, whatever wrappers lie above, to save or restore the state drawn.

A change in physics then cannot pass for a change in rendering. It also notes the geometry behind each picture.
"""

import copy
import sys
from typing import Any

import numpy as np

from render_check.contexts.patching import Patches
from render_check.frames.pixels import Array

_STATE = ("qpos", "mocap_pos", "mocap_quat")
_DEPTH_ZERO_IS_FAR = 1
# Rays only name the geoms at which a picture changed, so a coarse grid does.
_RAYS_ACROSS = 32

Geometry = tuple[Array, Array, list[str]]  # depth in metres, geom ids on a coarse grid, and the geoms' names


class SceneTap:
    def __init__(self) -> None:
        self.begin(None)
        self._scene: tuple[Any, ...] | None = None
        Patches().replace(
            sys.modules["mujoco"], {"mjv_updateScene": self._update_scene, "mjr_readPixels": self._read_pixels}
        )

    def begin(self, saved: list[dict[str, Any]] | None) -> None:
        """A new step, with the states that its scene updates had when they were recorded."""
        self._saved = saved
        self._reads: list[tuple[Array, Geometry]] = []
        self.states: list[dict[str, Any]] = []
        self.restored = False

    def geometry_of(self, image: Array) -> Geometry | None:
        """None if a wrapper has changed the picture since it was read."""
        for rgb, (depth, geoms, names) in reversed(self._reads):
            for rows in (slice(None, None, -1), slice(None)):
                if np.array_equal(rgb[rows], image):
                    return depth[rows], geoms[rows], names
        return None

    def _update_scene(self, original: Any) -> Any:
        import mujoco

        def update_scene(m: Any, d: Any, opt: Any, pert: Any, cam: Any, catmask: Any, scn: Any) -> None:
            posed = copy.copy(d)
            state = self._saved[min(len(self.states), len(self._saved) - 1)] if self._saved else {}
            if state and all(np.size(state[name]) == getattr(d, name).size for name in _STATE):
                for name in _STATE:
                    getattr(posed, name).flat = state[name]
                self.restored = True
            self.states.append({name: getattr(posed, name).ravel().tolist() for name in _STATE})
            mujoco.mj_forward(m, posed)
            original(m, posed, opt, pert, cam, catmask, scn)
            self._scene = m, posed, np.array(opt.geomgroup, np.uint8), scn

        return update_scene

    def _read_pixels(self, original: Any) -> Any:
        def read_pixels(rgb: Any, depth: Any, viewport: Any, con: Any) -> None:
            original(rgb, depth, viewport, con)
            shape = viewport.height, viewport.width
            if rgb is None or self._scene is None or rgb.size != 3 * shape[0] * shape[1]:
                return
            model, data, groups, scene = self._scene
            buffer, eye = np.zeros(shape, np.float32), scene.camera[0]
            original(None, buffer, viewport, con)
            if int(getattr(con, "readDepthMap", 0)) == _DEPTH_ZERO_IS_FAR:
                buffer = 1 - buffer
            metres = eye.frustum_near / (1 - buffer.astype(np.float64) * (1 - eye.frustum_near / eye.frustum_far))
            geometry = metres.astype(np.float32), _geoms_in_view(model, data, groups, scene, shape), _geom_names(model)
            self._reads.append((rgb.reshape(*shape, 3).copy(), geometry))

        return read_pixels


def _geom_names(model: Any) -> list[str]:
    import mujoco

    def name(geom: int) -> str:
        own = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_GEOM, geom)
        return str(own or mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_BODY, model.geom_bodyid[geom]) or f"geom {geom}")

    return [name(geom) for geom in range(model.ngeom)]


def _geoms_in_view(model: Any, data: Any, groups: Array, scene: Any, shape: tuple[int, int]) -> Array:
    """Bottom row first, like the read-back."""
    import mujoco

    eye, origin = scene.camera[0], np.mean([camera.pos for camera in scene.camera], axis=0, dtype=np.float64)
    up = np.array(eye.up, np.float64) * eye.frustum_top / eye.frustum_near
    right = np.cross(eye.forward, up) * shape[1] / shape[0]
    steps, geoms = (
        (np.arange(_RAYS_ACROSS) + 0.5) / _RAYS_ACROSS * 2 - 1,
        np.empty((_RAYS_ACROSS, _RAYS_ACROSS), np.int32),
    )
    for row, column in np.ndindex(geoms.shape):
        direction = eye.forward + steps[row] * up + steps[column] * right
        mujoco.mj_ray(model, data, origin, direction, groups, 1, -1, geoms[row, column : column + 1])
    return geoms
