"""OpenGL's depth buffer in metres."""

from __future__ import annotations

from typing import Any

import numpy as np

from render_check.frames.pixels import Array

_ZERO_IS_FAR = 1


def depth_in_metres(buffer: Array, model: Any, context: Any = None) -> Array:
    """`context` is the MjrContext that it was read from, which may store depth reversed."""
    near, far = model.vis.map.znear * model.stat.extent, model.vis.map.zfar * model.stat.extent
    values = 1 - buffer if int(getattr(context, "readDepthMap", 0)) == _ZERO_IS_FAR else buffer
    return np.asarray(near / (1 - values.astype(np.float64) * (1 - near / far)), dtype=np.float32)
