"""Finding the images in an observation."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from render_check.frames.arrays import is_bytes, is_float
from render_check.frames.kinds import kind_from_name
from render_check.frames.layout import MIN_SIDE, guess_axes

# The name of an observation that is a bare array.
BARE = "observation"
# A table of floats is often a stack of states, so it must be larger than a picture of bytes to count as one.
_MIN_UNNAMED_FLOAT_SIDE = 32
_MAX_NESTING = 16


def leaves(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each array in nested mappings, tuples and lists, with its keys joined by "/"."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "O" and value.ndim == 1:
        yield from leaves(list(value), path, depth)
    elif isinstance(value, np.ndarray):
        yield path, value
    elif depth > _MAX_NESTING or isinstance(value, (str, bytes)):
        return
    elif hasattr(value, "items"):
        for key, child in value.items():
            inner = f"{path}/{key}" if path else str(key)
            if type(child) is np.ndarray:
                yield inner, child
            else:
                yield from leaves(child, inner, depth + 1)
    elif isinstance(value, (tuple, list)):
        if type(value) is tuple or (value and not np.isscalar(value[0])):
            for key, child in zip(getattr(value, "_fields", range(len(value))), value):
                yield from leaves(child, f"{path}/{key}" if path else str(key), depth + 1)
    elif dataclasses.is_dataclass(type(value)):
        yield from leaves(
            {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}, path, depth
        )
    elif type(value).__name__ == "LazyFrames":
        yield path, value[-1]  # the older ones were checked, and joining them is what it exists to avoid
    elif hasattr(value, "shape") and hasattr(value, "dtype") and hasattr(value, "__array__"):
        yield path, value


def looks_like_image(key: str, array: Any, batch_axes: int) -> bool:
    shape = tuple(array.shape)
    axes = guess_axes(shape, batch_axes)
    if axes is None or 0 in shape or (isinstance(array, np.ndarray) and array.dtype.kind not in "buif"):
        return False
    named = kind_from_name(key) or any(word in key.lower() for word in ("pixel", "image", "rgb", "camera", "render"))
    has_channels = "C" in axes and shape[axes.index("C")] in (1, 3, 4)
    least = MIN_SIDE if named or has_channels or is_bytes(array) else _MIN_UNNAMED_FLOAT_SIDE
    return bool(min(shape[axes.index("H")], shape[axes.index("W")]) >= least)


def proprioception(observation: Any, batch_axes: int) -> Any:
    """The largest vector of floats: a stand-in for the state where the simulator's own cannot be had."""
    vectors = [array for _, array in leaves(observation) if len(array.shape) == batch_axes + 1 and is_float(array)]
    return max(vectors, key=lambda array: array.shape[-1], default=None)
