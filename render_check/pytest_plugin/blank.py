"""Whether a frame shows nothing, in any layout or type. Depth, ids and dark pictures all count as something."""

from __future__ import annotations

import numpy as np

from render_check.frames.convert import channels_last
from render_check.frames.kinds import usual_range
from render_check.frames.pixels import Array
from render_check.streams.sketch import FAINT, to_levels
from render_check.streams.spec import Part
from render_check.streams.stream import first_symptom


def is_blank(frame: Array) -> bool:
    image = channels_last(frame, "the frame")
    is_colour, is_known = image.shape[2] == 3 and image.dtype.kind != "b", np.asarray(np.isfinite(image).all(2))
    # NaN or infinity may be a depth map's background, so what stands before it is something.
    image = np.where(is_known[..., None], image, image[is_known][0] if is_colour and is_known.any() else 0)
    levels = to_levels(image, Part(0, image.shape[2], range=usual_range(image)))
    if np.ptp(levels, axis=(0, 1)).max() >= FAINT:
        return False
    # Depth and ids may rightly lie as close as that. With all their contrast, they are a picture and dither is noise.
    spread = np.ptp(values := image.astype(np.float64), axis=(0, 1)).max()
    if is_colour or spread <= 4 * np.finfo(np.float32).eps * np.abs(values).max() * (image.dtype.kind == "f"):
        return True
    symptom = first_symptom(values, Part(0, 1, range=(values.min(), values.min() + spread)))
    return bool(symptom and symptom.code == "noise" and symptom.is_total)
