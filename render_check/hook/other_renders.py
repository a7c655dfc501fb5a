"""Rendering by a guarded env's own renderer that goes round the wrapper, as in `env.sim.render()`.

The monitor hands each such call to the guard, which checks the frame as it is read back, and so raises from there.
"""

from __future__ import annotations

import sys
import weakref
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from render_check.contexts import sites
from render_check.contexts.records import MjrContextRecord
from render_check.envs import inside

if TYPE_CHECKING:
    from render_check.hook.core import Guard


class OtherRenders:
    def __init__(self, guard: Guard, env: Callable[[], Any]) -> None:
        # No cycle, which would delay the env's end.
        self._guard, self._env = weakref.ref(guard), env
        self._is_colour = False

    def owns(self, context: Any) -> bool:
        return inside.holds_renderer(self._env(), context)

    def is_free(self) -> bool:
        """An env's own thread may render during a step, and must not disturb the checks of that step."""
        guard = self._guard()
        return guard is not None and guard.is_idle_on(sites.acting_thread())

    def render(self, call: Callable[..., None], viewport: Any, scene: Any, context: Any) -> None:
        guard = self._guard()
        assert guard
        guard.watch(call, viewport, scene, context)
        self._is_colour = not scene.flags[int(sys.modules["mujoco"].mjtRndFlag.mjRND_SEGMENT)]

    def read(self, call: Callable[..., None], record: MjrContextRecord, rgb: Any, depth: Any, viewport: Any) -> None:
        guard = self._guard()
        assert guard
        guard.go_on_watching(call, rgb, depth, viewport, record.reference())
        shape, frame = (viewport.height, viewport.width, 3), None
        if self._is_colour and isinstance(rgb, np.ndarray) and rgb.size == np.prod(shape):
            frame = rgb.reshape(shape)[::-1]
        camera = record.scene_update.camera_id if record.scene_update else -1
        guard.inspect(frame, f"render of camera {camera if camera >= 0 else 'free'}", batch_axes=0)
