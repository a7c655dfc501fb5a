"""Standing between an env and MuJoCo's renderer, whatever wrappers lie above, to save or restore the state drawn.

A change in physics then cannot pass for a change in rendering. It also notes the geometry behind each picture.
It draws a copy of the state after mj_forward, so it hides an env that forgets that call.
"""

from __future__ import annotations

import copy
import sys
from typing import Any, NamedTuple

import numpy as np

from render_check.contexts.patching import Patches
from render_check.frames.pixels import Array
from render_check.sim.depth import depth_in_metres
from render_check.sim.rays import rays_of_scene
from render_check.sim.state import State, restore_state, save_state

# Rays only name the geoms at which a picture changed, so a coarse grid does.
_RAYS = 32 * 32


class Geometry(NamedTuple):
    depth: Array
    # Geom ids on a coarse grid, and the names that go with the ids.
    geoms: Array
    names: list[str]


class StateRecorder:
    def __init__(self) -> None:
        self.begin(None)
        self._scene: tuple[Any, ...] | None = None
        Patches().replace(
            sys.modules["mujoco"], {"mjv_updateScene": self._update_scene, "mjr_readPixels": self._read_pixels}
        )

    def begin(self, saved: list[State] | None) -> None:
        """A new step, with the states that its scene updates had when they were recorded."""
        self._saved = saved
        self._reads: list[tuple[Array, Geometry]] = []
        self.states: list[State] = []
        self.restored = False

    def geometry_of(self, image: Array) -> Geometry | None:
        """None if a wrapper has changed the picture since it was read."""
        for rgb, (depth, geoms, names) in reversed(self._reads):
            for rows in (slice(None, None, -1), slice(None)):
                if np.array_equal(rgb[rows], image):
                    return Geometry(depth[rows], geoms[rows], names)
        return None

    def _update_scene(self, original: Any) -> Any:
        import mujoco

        def update_scene(m: Any, d: Any, opt: Any, pert: Any, cam: Any, catmask: Any, scn: Any) -> None:
            posed = copy.copy(d)
            if self._saved:
                self.restored |= restore_state(posed, self._saved[min(len(self.states), len(self._saved) - 1)])
            self.states.append(save_state(posed))
            mujoco.mj_forward(m, posed)
            original(m, posed, opt, pert, cam, catmask, scn)
            self._scene = m, posed, opt, scn

        return update_scene

    def _read_pixels(self, original: Any) -> Any:
        def read_pixels(rgb: Any, depth: Any, viewport: Any, con: Any) -> None:
            original(rgb, depth, viewport, con)
            shape = viewport.height, viewport.width
            if rgb is None or self._scene is None or rgb.size != 3 * shape[0] * shape[1]:
                return
            model, data, option, scene = self._scene
            buffer = np.zeros(shape, np.float32)
            original(None, buffer, viewport, con)
            rays = rays_of_scene(model, data, scene, option, shape[::-1], _RAYS)
            # Bottom row first, like the read-back.
            geometry = Geometry(depth_in_metres(buffer, model, con), rays.geom[::-1], _geom_names(model))
            self._reads.append((rgb.reshape(*shape, 3).copy(), geometry))

        return read_pixels


def _geom_names(model: Any) -> list[str]:
    import mujoco

    def name(geom: int) -> str:
        own = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_GEOM, geom)
        return str(own or mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_BODY, model.geom_bodyid[geom]) or f"geom {geom}")

    return [name(geom) for geom in range(model.ngeom)]
