"""Small measurements on images, shared by the judges."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rgb = NDArray[np.uint8]
Mask = NDArray[np.bool_]

# Levels this close to 0 or 255 count as black or white, to allow for dithering.
EXTREME_MARGIN = 5


def neighbourhood_range(image: Array) -> tuple[Array, Array]:
    """The lowest and highest value in each pixel's 3x3 neighbourhood."""
    padded = np.pad(image, [(1, 1), (1, 1)] + [(0, 0)] * (image.ndim - 2), mode="edge")

    def sweep(pick: np.ufunc) -> Array:
        rows = pick(pick(padded[:-2], padded[1:-1]), padded[2:])
        return np.asarray(pick(pick(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:]))

    return sweep(np.minimum), sweep(np.maximum)


def strongest_channel(image: Array) -> Array:
    # Far faster than max(axis=-1), which walks three values at a time.
    return np.asarray(np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2]))


def difference(a: Rgb, b: Rgb) -> Rgb:
    """Per pixel, the largest difference in any channel."""
    return strongest_channel(np.maximum(a, b) - np.minimum(a, b))


def excess(a: Rgb, b: Rgb) -> Rgb:
    """How far each pixel lies outside the other image's 3x3 range. An edge that moved one pixel scores 0."""

    def outside(image: Rgb, other: Rgb) -> Rgb:
        return difference(image, np.clip(image, *neighbourhood_range(other)))

    return np.maximum(outside(a, b), outside(b, a))


def black_mask(image: Rgb) -> Mask:
    return strongest_channel(image) <= EXTREME_MARGIN


def white_mask(image: Rgb) -> Mask:
    return black_mask(~image)


def stuck_mask(image: Rgb) -> Mask:
    """Exactly black or exactly white."""
    return np.asarray((strongest_channel(image) == 0) | (strongest_channel(~image) == 0))


def edge_strength(image: Rgb) -> Rgb:
    """Per pixel, the step to its right or lower neighbour."""
    padded = np.pad(image, [(0, 1), (0, 1), (0, 0)], mode="edge")
    return np.maximum(difference(image, padded[:-1, 1:]), difference(image, padded[1:, :-1]))


def is_flat(image: Rgb) -> bool:
    return bool(np.ptp(image.reshape(-1, 3), axis=0).max() <= EXTREME_MARGIN)
