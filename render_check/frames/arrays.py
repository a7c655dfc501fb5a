"""The few operations that numpy arrays and torch tensors spell differently. A tensor on a GPU stays there."""

from __future__ import annotations

from typing import Any

import numpy as np

from render_check.frames.pixels import Array


def is_numpy(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def is_float(array: Any) -> bool:
    return bool(array.dtype.kind == "f" if isinstance(array, np.ndarray) else array.dtype.is_floating_point)


def is_bytes(array: Any) -> bool:
    return bool(array.dtype.char == "B" if isinstance(array, np.ndarray) else str(array.dtype) == "torch.uint8")


def is_one_colour(image: Any) -> bool:
    """Its first row settles that for most pictures."""
    if is_float(image) and np.isfinite(image[0, 0]).all():  # a resize leaves its rounding
        return all(bool((abs(each - image[0, 0]) <= 2e-6 * abs(image[0, 0])).all()) for each in (image[0], image))
    return bool((image[0] == image[0, 0]).all() and (image == image[0]).all())


def is_blank_but_for_a_block(image: Array) -> bool:
    """Whether it is a rectangle of one colour on a ground of another."""
    lit = (image != image[0, 0]).any(2)
    is_block = lit.any() and any(each.sum() == each.any(0).sum() * each.any(1).sum() for each in (lit, ~lit))
    return bool(is_block) and is_one_colour(image[lit][None])


def is_padded(image: Array) -> bool:
    """Whether a third or more of it lies between two bands of one colour."""
    lit = (image != image[0, 0]).any(2)
    return any(lit.all(axis).mean() > 1 / 3 for axis in (0, 1)) and not lit[-1, -1]


def copy_of(array: Any) -> Any:
    return array.copy() if is_numpy(array) else array.clone()


def reordered(array: Any, order: tuple[int, ...]) -> Any:
    return array.transpose(order) if is_numpy(array) else array.permute(order)


def as_array(value: Any) -> Any:
    """A numpy array, except for a tensor on a GPU."""
    if hasattr(value, "detach"):
        value = value.detach()
        value = value.float() if "bfloat" in str(value.dtype) else value
        return value.numpy() if value.device.type == "cpu" else value
    return np.asarray(value)


def on_host(value: Any) -> Array:
    """A numpy array in any case, so only for small things."""
    array = as_array(value)
    return np.asarray(array if is_numpy(array) else array.cpu())


def unpacked(words: Array, shape: tuple[int, int]) -> Array:
    """RGB pictures of this height and width, from a word of BGRA for each pixel, as MuJoCo Warp draws them."""
    return np.ascontiguousarray(words).view(np.uint8).reshape(*words.shape[:-1], *shape, 4)[..., 2::-1].copy()
