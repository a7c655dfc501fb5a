"""Bringing images of any type to 8-bit RGB, on one scale for the two that are compared."""

from __future__ import annotations

from typing import List, Tuple

import numpy as np

from render_check.findings import InputError
from render_check.frames.kinds import Kind, holds_ids, made_from_bytes
from render_check.frames.measure import EXACT_LEVELS, GLARING_LEVELS
from render_check.frames.pixels import Array, Mask, Rgb, difference

# 4096x4096. Judging a pair takes about 100 bytes of memory a pixel.
MAX_PIXELS = 1 << 24
Scale = Tuple[List[float], List[float]]  # values, and the levels that they become
_CHANNELS = (1, 2, 3, 4)
# Lighting and resampling overshoot a 0..1 image a little; values beyond this mean a 0..255 one.
_UNIT_RANGE_CEILING = 2.0


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width}x{height}, past the limit of {MAX_PIXELS:,} pixels")


def channels_last(image: Array, name: str) -> Array:
    """The image as height x width x 1, 2 or 3 channels. Alpha is dropped: a policy never sees it."""
    return all_channels_last(image, name)[..., :3]


def all_channels_last(image: Array, name: str) -> Array:
    if image.dtype.kind not in "buif":
        raise InputError(f"{name} holds {image.dtype} values, not numbers")
    shape = image.shape
    if image.ndim == 4 and len(image) == 1:
        image = image[0]
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim == 3 and image.shape[2] not in _CHANNELS and image.shape[0] in _CHANNELS:
        image = np.moveaxis(image, 0, 2)
    if image.ndim != 3 or image.shape[2] not in _CHANNELS or not image.size:
        raise InputError(f"{name} has shape {shape}; expected one image: HxW, HxWxC or CxHxW with 1 to 4 channels")
    check_size(image.shape[1], image.shape[0], name)
    return image


def to_rgb_pair(reference: Array, observed: Array, kind: Kind | None = None) -> tuple[Rgb, Rgb]:
    """Both channels-last images as 8-bit RGB. The reference sets the scale, so that garbage cannot hide itself."""
    kind = kind or _kind_of(reference)
    if kind == "segmentation":
        return _colour_ids(_ids(reference), _ids(observed))
    alike = reference.dtype.kind == observed.dtype.kind and np.uint8 not in (reference.dtype, observed.dtype)
    scale = _depth_scale(reference) if alike and kind == "depth" else None
    scale = scale or _colour_scale(reference)
    return _scaled(reference, scale), _scaled(observed, scale if alike else _colour_scale(observed))


def _kind_of(image: Array) -> Kind:
    if image.shape[2] != 1:
        return "segmentation" if image.shape[2] == 2 else "colour"
    if image.dtype.kind == "i" or image.dtype == np.uint8:
        return "segmentation" if holds_ids(image) else "colour"
    return "colour" if image.dtype.kind == "f" and made_from_bytes(image) else "depth"


def _ids(image: Array) -> Array:
    """One whole number for each pixel, which differs wherever any channel does."""
    with np.errstate(invalid="ignore"):
        channels = image.astype(np.int64)
    bits = 64 // channels.shape[2]
    return np.asarray(sum(channels[..., channel] << bits * channel for channel in range(channels.shape[2])))


def _colour_ids(reference: Array, observed: Array) -> tuple[Rgb, Rgb]:
    """Colours that differ plainly wherever the ids do, since there are more ids than far-apart colours."""
    want, got = _palette(reference), _palette(observed)
    edge_moved = _is_nearby(observed, reference) & _is_nearby(reference, observed)
    hidden = (reference != observed) & (difference(want, got) <= np.where(edge_moved, EXACT_LEVELS, GLARING_LEVELS))
    got[hidden] = np.where(want[hidden] < 128, 244, 11)
    return want, got


def _palette(ids: Array) -> Rgb:
    return np.asarray((ids % 211 + 2)[..., None] * np.array([97, 57, 151]) % 211 + 22, dtype=np.uint8)


def _is_nearby(ids: Array, others: Array) -> Mask:
    """Whether each id is among the 3x3 others around it."""
    padded, (height, width) = np.pad(others, 1, mode="edge"), ids.shape
    shifts = [padded[row : row + height, column : column + width] for row in range(3) for column in range(3)]
    return np.asarray(np.logical_or.reduce([ids == shifted for shifted in shifts]))


def _depth_scale(image: Array) -> Scale | None:
    """A sky at the far plane would squeeze all else into one level, so it gets a part of the range to itself."""
    finite = image[np.isfinite(image)].astype(np.float64)
    if not finite.size or image.dtype.kind == "b" or not np.ptp(finite):
        return None
    low, far = float(finite.min()), float(finite.max())
    high = max(float(finite[finite < far].max()), low + (far - low) / 1000)
    margin = (high - low) / 8
    if far <= high + 2 * margin:
        return [low - margin, far + margin], [0, 255]
    return [low - margin, high + margin, far, 2 * far - low], [0, 160, 224, 255]


def _colour_scale(image: Array) -> Scale:
    if image.dtype == np.uint8:
        return [0, 255], [0, 255]
    finite = image[np.isfinite(image)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    if image.dtype.kind in "fb" and high <= _UNIT_RANGE_CEILING:
        return [min(low, 0), 1], [0, 255]
    return [0, 65535 if high > 255 and image.dtype.kind in "ui" else max(high, 255)], [0, 255]


def _scaled(image: Array, scale: Scale) -> Rgb:
    if image.dtype != np.uint8:
        with np.errstate(invalid="ignore"):
            values = np.nan_to_num(image.astype(np.float64), nan=scale[0][0])
        image = np.rint(np.interp(values, *scale)).astype(np.uint8)
    return np.ascontiguousarray(image if image.shape[2] == 3 else np.repeat(image[..., :1], 3, axis=2))
