"""Noticing a picture whose values lie under the wrong axes: another reshape of them is far smoother."""

from __future__ import annotations

import numpy as np

from render_check.frames.pixels import Array
from render_check.frames.turns import EXPLAINS
from render_check.streams.rules import Symptom

_SIDES = Symptom(
    "reshaped",
    "the picture is a pattern of stripes, as its width and height were exchanged in a reshape",
    is_event=True,
    fix="Reshape the pixels to (height, width, channels), with the height first.",
)
_AXES = Symptom(
    "reshaped",
    "the picture has its values under the wrong axes: it was reshaped where it should have been transposed",
    is_event=True,
    fix="Move the axes with transpose or permute, as in frame.transpose(2, 0, 1), and not with reshape or view.",
)


def scrambled(image: Array) -> Symptom | None:
    """Of one arranged picture."""
    height, width, channels = image.shape
    values = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    planes = values.transpose(2, 0, 1)
    others = [
        (_SIDES, values.reshape(width, height, channels)),
        (_AXES, planes.reshape(image.shape)),
        (_AXES, values.reshape(planes.shape).transpose(1, 2, 0)),
    ]
    symptom, smoothest = min(others, key=lambda each: _roughness(each[1]))
    return symptom if _roughness(smoothest) < EXPLAINS * _roughness(values) else None


def _roughness(values: Array) -> float:
    return float(sum(np.abs(np.diff(values, axis=axis)).mean() for axis in (0, 1)))
