"""The filters with which libraries resize a picture, each as a matrix from the pixels of one axis to the new ones."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np

from render_check.frames.pixels import Array


class Filter(NamedTuple):
    # From the distance between a pixel and the place that is sampled, to that pixel's weight.
    kernel: Callable[[Array], Array] | None
    # Whether the kernel is stretched when the picture shrinks, as Pillow's are and OpenCV's are not.
    stretches: bool = False
    # Where in the new pixel it samples.
    centre: float = 0.5


def _box(distance: Array) -> Array:
    return (distance > -0.5) & (distance <= 0.5)


def _triangle(distance: Array) -> Array:
    return np.asarray((1 - np.abs(distance)).clip(0))


def _cubic(a: float) -> Callable[[Array], Array]:
    def kernel(distance: Array) -> Array:
        x = np.abs(distance)
        return np.where(x < 1, ((a + 2) * x - a - 3) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a * (x < 2))

    return kernel


def _lanczos(lobes: int) -> Callable[[Array], Array]:
    return lambda distance: np.sinc(distance) * np.sinc(distance / lobes) * (np.abs(distance) < lobes)


AREA, SMOOTH = Filter(None), Filter(_triangle, stretches=True)
NEAREST = Filter(_box), Filter(_box, centre=0)
FILTERS = (
    AREA,
    SMOOTH,
    Filter(_triangle),
    Filter(_cubic(-0.5), stretches=True),
    Filter(_cubic(-0.75)),
    Filter(_lanczos(3), stretches=True),
    Filter(_lanczos(4)),
    Filter(_box, stretches=True),
    *NEAREST,
)


def weights(start: float, end: float, count: int, side: int, how: Filter = AREA, only: Array | None = None) -> Array:
    """For `count` new pixels between two shares of an axis of `side` pixels, or for `only` some of them."""
    scale = (end - start) * side / count
    edges = start * side + (np.arange(count) if only is None else only)[:, None] * scale
    pixels = np.arange(side)
    if how.kernel is None:
        shares = (np.minimum(edges + scale, pixels + 1) - np.maximum(edges, pixels)).clip(0)
    else:
        # Rounding must not decide between two pixels that are equally near.
        distance = pixels + 0.5 - (edges + how.centre * scale + 1e-6)
        shares = how.kernel(distance / (max(scale, 1) if how.stretches else 1))
    return np.asarray(shares / np.maximum(shares.sum(1, keepdims=True), 1e-9), np.float32)


def inside(start: float, end: float, count: int, margin: float = 0) -> Array:
    """Whether each new pixel lies on the picture, and not on padding or within `margin` new pixels of it."""
    step = (end - start) / count
    edges = start + np.arange(count) * step
    low, high = (margin * step * is_padded for is_padded in (start < -1e-6, end > 1 + 1e-6))
    return np.asarray((edges >= low - step / 100) & (edges + step <= 1 - high + step / 100))


def resampled(picture: Array, down: Array, across: Array) -> Array:
    """Of a picture shaped (height, width, channels)."""
    rows = down @ np.asarray(picture, np.float32).reshape(len(picture), -1)
    return np.asarray(across @ rows.reshape(len(down), *picture.shape[1:]))


def shrunk(picture: Array, height: int, width: int) -> Array:
    return resampled(picture, weights(0, 1, height, picture.shape[0]), weights(0, 1, width, picture.shape[1]))
