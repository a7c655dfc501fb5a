"""A few numbers that sum up an image, computed where it lives unless it is small."""

from __future__ import annotations

import contextlib
import math
from typing import Any, NamedTuple, Tuple

import numpy as np

from render_check.frames.arrays import is_bytes, is_numpy, on_host
from render_check.frames.kinds import Kind

# Steps between neighbours, in levels: one that shading never reaches, and one that is rare outside garbage.
SMOOTH_STEP = 8
_LARGE_STEP = 64
# At a real edge the channels move together. In garbage each goes its own way.
_CHANNEL_MISMATCH = 96
_LARGE_DEPTH_STEP = 0.25
# Bytes read as floats or ids land far outside anything that a scene holds.
_ABSURDLY_LARGE = 1e12
_ABSURD_ID = 1 << 24
# So few values are fetched from a GPU in one copy, in place of the two dozen kernels that would sum them up there.
_FEW_VALUES = 16_000

Span = Tuple[float, float]  # the values of black and white in a float image


class FrameStats(NamedTuple):
    """Shares of the values, except for the mean `level`."""

    black: float
    white: float
    large_steps: float
    # Steps at which the channels go different ways; in depth and segmentation, values that no scene holds.
    mismatches: float
    not_finite: float
    smooth: float
    level: float


def float_span(images: Any) -> Span:
    """The usual range that holds these values. Garbage gets the unit range, against which it stands out."""
    low, high = float(images.min()), float(images.max())
    for span in ((0.0, 1.0), (-0.5, 0.5), (-1.0, 1.0)):
        if span[0] - 1e-3 <= low and high <= span[1] + 1e-3:
            return span
    if low >= 0 and high <= 255:
        return (0.0, 255.0) if high > 2 else (0.0, 1.0)
    return (low, high) if -1e5 < low < high < 1e5 else (0.0, 1.0)


def measure_stats(images: Any, kind: Kind, span: Span) -> list[FrameStats]:
    """For each image of (batch axes..., rows, width, channels)."""
    if not is_numpy(images) and math.prod(images.shape) <= _FEW_VALUES:
        images = on_host(images)
    in_numpy, count = is_numpy(images), math.prod(images.shape[:-3])
    exact = is_bytes(images) and kind != "depth"
    if in_numpy:
        values = images.astype(np.int16 if exact else np.float32, order="C")
    else:
        values = images.short() if exact else images.float()
    values = values.reshape(count, *images.shape[-3:])
    with contextlib.nullcontext() if exact else np.errstate(all="ignore"):
        if kind == "colour" and not exact:
            values = (values - span[0]) * (255 / (span[1] - span[0]))
        masks = _MASKS[kind](values, values[:, :, 1:] - values[:, :, :-1], exact)
        if in_numpy and count == 1:
            shares = [0.0 if mask is None else int(np.count_nonzero(mask)) / mask.size for mask in masks]
            return [FrameStats._make((*shares, float(values.sum()) / values.size))]
        never = values[:, 0, 0, 0] > math.inf
        columns = [never if mask is None else mask for mask in (*masks, values)]
        if in_numpy:
            return list(
                map(FrameStats._make, np.stack([each.reshape(count, -1).mean(1) for each in columns], 1).tolist())
            )
    import torch

    return list(
        map(FrameStats._make, torch.stack([each.reshape(count, -1).float().mean(1) for each in columns], 1).tolist())
    )


def _colour(values: Any, steps: Any, exact: bool) -> tuple[Any, ...]:
    size = abs(steps)
    mismatch = abs(steps[..., 0] - steps[..., 1]) > _CHANNEL_MISMATCH if values.shape[-1] == 3 else None
    if exact:
        return values == 0, values == 255, size > _LARGE_STEP, mismatch, None, size <= SMOOTH_STEP
    return values < 0.5, values > 254.5, size > _LARGE_STEP, mismatch, ~(abs(values) < math.inf), size <= SMOOTH_STEP


def _depth(values: Any, steps: Any, _exact: bool) -> tuple[Any, ...]:
    """Infinity is how some renderers say "sky", so only NaN is invalid."""
    size = abs(values)
    large = abs(steps) > _LARGE_DEPTH_STEP * size[:, :, 1:]
    absurd = ((size > _ABSURDLY_LARGE) & (size < 1e38)) | ((size > 0) & (size < 1 / _ABSURDLY_LARGE))
    return values == 0, None, large, absurd, values != values, values[:, :, 1:] == values[:, :, :-1]


def _segmentation(values: Any, steps: Any, exact: bool) -> tuple[Any, ...]:
    """An id is a name and not a brightness: 0 is not black, and any change is as large as another."""
    return None, None, steps != 0, None if exact else abs(values) > _ABSURD_ID, None, steps == 0


_MASKS = {"colour": _colour, "depth": _depth, "segmentation": _segmentation}
