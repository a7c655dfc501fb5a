"""Bringing images of any type to 8-bit RGB, on one scale for the two that are compared."""

import numpy as np

from render_check.findings import InputError
from render_check.frames.layout import MAX_BYTE_ID
from render_check.frames.pixels import Array, Rgb

# 4096x4096. Judging a pair takes about 100 bytes of memory a pixel.
MAX_PIXELS = 1 << 24
Scale = tuple[list[float], list[float]]  # values, and the levels that they become
_CHANNELS = (1, 2, 3, 4)
# Lighting and resampling overshoot a 0..1 image a little; values beyond this mean a 0..255 one.
_UNIT_RANGE_CEILING = 2.0


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width}x{height}, past the limit of {MAX_PIXELS:,} pixels")


def channels_last(image: Array, name: str) -> Array:
    """The image as height x width x 1, 2 or 3 channels. Alpha is dropped: a policy never sees it."""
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
    return image[..., :3]


def to_rgb_pair(reference: Array, observed: Array) -> tuple[Rgb, Rgb]:
    """Both channels-last images as 8-bit RGB. The reference sets the scale, so that garbage cannot hide itself."""
    if _holds_labels(reference):
        return label_colours(reference), label_colours(observed)
    alike = reference.dtype.kind == observed.dtype.kind and np.uint8 not in (reference.dtype, observed.dtype)
    scale = _depth_scale(reference) if alike and reference.shape[2] == 1 else None
    scale = scale or _colour_scale(reference)
    return _scaled(reference, scale), _scaled(observed, scale if alike else _colour_scale(observed))


def label_colours(labels: Array) -> Rgb:
    """A far-apart colour for each segmentation id, because ids that are close in value are different objects."""
    ids = labels.astype(np.int64)
    mixed = (ids[..., 0] + 1000 * ids[..., 1:].sum(axis=2) + 2)[..., None] * np.array([97, 57, 151])
    return np.asarray(mixed % 211 + 22, dtype=np.uint8)


def _holds_labels(image: Array) -> bool:
    small_bytes = image.dtype == np.uint8 and 0 < image.max() <= MAX_BYTE_ID
    return image.shape[2] == 2 or (image.shape[2] == 1 and (image.dtype.kind == "i" or bool(small_bytes)))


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
