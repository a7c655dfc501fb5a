"""Whether a frame shows nothing, in any layout or type. Depth, ids and dark pictures all count as something."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from render_check.frames.convert import channels_last

# Of 255. A picture whose colours all lie this close is one colour.
_FLAT_LEVELS = 5
# A few steps of a float32, as a share of the value.
_ROUNDING = 1e-6
# Ids change only at outlines, so between fewer neighbours than this.
_MOST_OUTLINE = 0.25


def is_blank(frame: NDArray[np.generic]) -> bool:
    image = channels_last(frame, "the frame")[..., :3]
    values, is_float = image.astype(np.float64), image.dtype.kind == "f"
    is_colour = image.shape[2] == 3 and image.dtype.kind != "b"
    if is_colour:
        values = values[np.isfinite(values).all(axis=2)][None]
    else:
        # NaN or infinity may be a depth map's background, so what stands before it is something.
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    if not values.size:
        return True
    spread, largest = float(np.ptp(values, axis=(0, 1)).max()), float(np.abs(values).max())
    if spread <= _ROUNDING * largest * is_float:
        return True
    if is_float:
        level = 1 if largest > 1 and (values == np.rint(values)).all() else 1 / 255
    else:
        level = 257 if is_colour and image.dtype == np.uint16 and largest > 255 else 1
    # Depth and ids may rightly lie as close as that.
    return spread < (_FLAT_LEVELS + 0.5) * level and (is_colour or _is_dither(values))


def _is_dither(values: NDArray[np.float64]) -> bool:
    """Many neighbours differ, and by as much as any two pixels do."""
    steps = np.concatenate([np.diff(values, axis=axis).ravel() for axis in (0, 1)])
    return bool((steps != 0).mean() > _MOST_OUTLINE and np.square(steps).mean() > values.var(axis=(0, 1)).mean())
