"""OpenGL's depth buffer in metres."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from render_check.frames.pixels import Array

_ZERO_IS_FAR = 1


class Projection(NamedTuple):
    near: float
    far: float
    is_orthographic: bool = False
    # Whether 0 in the buffer is the far plane.
    is_reversed: bool = False

    @classmethod
    def of(cls, scene: Any, context: Any = None) -> Projection:
        """`context` is the MjrContext that the buffer was read from."""
        eye, is_reversed = scene.camera[0], int(getattr(context, "readDepthMap", 0)) == _ZERO_IS_FAR
        return cls(eye.frustum_near, eye.frustum_far, bool(getattr(eye, "orthographic", False)), is_reversed)

    def metres(self, buffer: Array) -> Array:
        values = 1 - buffer.astype(np.float64) if self.is_reversed else buffer.astype(np.float64)
        if self.is_orthographic:
            return np.asarray(self.near + values * (self.far - self.near), dtype=np.float32)
        return np.asarray(self.near / (1 - values * (1 - self.near / self.far)), dtype=np.float32)


def depth_in_metres(buffer: Array, model: Any, context: Any = None) -> Array:
    """From a perspective camera of this model."""
    near, far = model.vis.map.znear * model.stat.extent, model.vis.map.zfar * model.stat.extent
    return Projection(near, far, is_reversed=int(getattr(context, "readDepthMap", 0)) == _ZERO_IS_FAR).metres(buffer)
