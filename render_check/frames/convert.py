"""Bringing images of any type to 8-bit RGB, on one scale for the two that are compared."""

import numpy as np

from render_check.findings import InputError
from render_check.frames.pixels import Array, Rgb

# 4096x4096. Judging a pair takes about 100 bytes of memory a pixel.
MAX_PIXELS = 1 << 24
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
    span = _span(reference, stretch=alike)
    return _scaled(reference, span), _scaled(observed, span if alike else _span(observed, stretch=False))


def label_colours(labels: Array) -> Rgb:
    """A far-apart colour for each segmentation id, because ids that are close in value are different objects."""
    ids = labels.astype(np.int64)
    mixed = (ids[..., 0] + 1000 * ids[..., 1:].sum(axis=2) + 2)[..., None] * np.array([97, 57, 151])
    return np.asarray(mixed % 211 + 22, dtype=np.uint8)


def _holds_labels(image: Array) -> bool:
    return image.shape[2] == 2 or (image.shape[2] == 1 and image.dtype.kind == "i")


def _span(image: Array, *, stretch: bool) -> tuple[float, float]:
    """The values that become 0 and 255."""
    if image.dtype == np.uint8:
        return 0, 255
    finite = image[np.isfinite(image)]
    if not finite.size or image.dtype.kind == "b":
        return 0, 1
    low, high = float(finite.min()), float(finite.max())
    if stretch and image.shape[2] == 1 and high > low:
        # Depth: a sky at the far plane would squeeze everything else into one level.
        high = max(float(finite[finite < high].max()), low + (high - low) / 1000)
        margin = (high - low) / 8
        return low - margin, high + margin
    if image.dtype.kind == "f" and high <= _UNIT_RANGE_CEILING:
        return min(low, 0), 1
    return 0, (65535 if high > 255 and image.dtype.kind in "ui" else max(high, 255))


def _scaled(image: Array, span: tuple[float, float]) -> Rgb:
    if image.dtype != np.uint8:
        low, high = span
        with np.errstate(invalid="ignore"):
            bounded = np.clip(np.nan_to_num(image.astype(np.float64), nan=low), low, high)
        image = np.rint((bounded - low) * (255 / (high - low))).astype(np.uint8)
    return np.ascontiguousarray(image if image.shape[2] == 3 else np.repeat(image[..., :1], 3, axis=2))
