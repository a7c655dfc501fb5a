"""Telling a camera's picture from the other arrays of that shape, by its key and by what it first holds."""

from __future__ import annotations

import re
from typing import Any, Literal

import numpy as np

from render_check.frames.arrays import as_array, is_float
from render_check.frames.kinds import kind_from_name, made_from_bytes, words_of
from render_check.frames.layout import find_axes, some_of

# What an array is for. A goal is a picture that may be absent, and an unknown array may not be a picture at all.
Role = Literal["camera", "goal", "unknown"]

_CAMERA = r".*(pixel|image|rgb|camera|render).*|imgs?|cams?|frames?|.*view|vis(ion|ual)|eyes?|wrist|video|screen"
_GOAL = r".*goals?|targets?|desired|prompt|demo|initial|reference"
# Sensors and tables that have the shape of a picture, and for which zeros, NaN and randomness are normal.
_NOT_RENDERED = (
    r".*clouds?|pcd|pcs?|points?|pointmap|xyzw?|positions?|normals|flow|.*scans?|lidar|ranges?|height.*|elevation"
    r"|terrain|tactile|touch|taxels?|pressure|forces?|contacts?|occupancy|voxels?|grid|(cost|heat)map|sdf|tsdf"
    r"|audio|spectrogram|embeddings?|features?|latents?|tokens?|attention|adjacency|jacobian|actions?|states?|history"
)


def role_of(key: str, array: Any, batch_axes: int) -> Role | None:
    """None for an array that nobody rendered."""
    words = words_of(key)
    # The last word that says anything counts: `camera/xyz` is points, and `tactile/rgb` is a picture.
    meanings = [meaning for word in words if (meaning := _meaning(word))]
    if meanings[-1:] == ["other"]:
        return None
    if any(re.fullmatch(_GOAL, word) for word in words):
        return "goal"
    if meanings:
        return "unknown" if "other" in meanings else "camera"
    array = as_array(array)
    if not is_float(array):
        return "camera"
    images = some_of(find_axes(array, None, batch_axes).arrange(array))
    finite = images[np.isfinite(images)]
    unit_colours = images.shape[-1] % 3 == 0 and finite.size and finite.min() >= 0 and finite.max() <= 1
    # An observation that is just one array is what the policy sees, unless it has holes as a sensor's has.
    is_all_there_is = not key and not np.isnan(images).any()
    is_lit = np.count_nonzero(finite) > finite.size / 2
    return "camera" if is_all_there_is or made_from_bytes(images) or (unit_colours and is_lit) else "unknown"


def _meaning(word: str) -> str:
    if re.fullmatch(_NOT_RENDERED, word):
        return "other"
    return "camera" if re.fullmatch(_CAMERA, word) or kind_from_name(word) else ""
