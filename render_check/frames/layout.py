"""Working out which axes of an array are an image, and of what kind. Works on numpy arrays and torch tensors alike."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from render_check.findings import InputError

Kind = Literal["colour", "depth", "segmentation"]
KINDS: tuple[Kind, ...] = ("colour", "depth", "segmentation")

# Smaller than this, an array is more likely a state, a grid world or a point cloud than a picture.
MIN_SIDE = 16
# One byte a pixel and no value above this: ids, since no lit picture is so dark.
MAX_BYTE_ID = 31


def is_numpy(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def is_float(array: Any) -> bool:
    return "float" in str(array.dtype)


def is_bytes(array: Any) -> bool:
    return bool(array.dtype.char == "B" if isinstance(array, np.ndarray) else str(array.dtype) == "torch.uint8")


def copy_of(array: Any) -> Any:
    return array.copy() if is_numpy(array) else array.clone()


def as_array(value: Any) -> Any:
    """A numpy array, except for a tensor on a GPU, which stays there."""
    if hasattr(value, "detach"):
        value = value.detach()
        value = value.float() if "bfloat" in str(value.dtype) else value
        return value.numpy() if value.device.type == "cpu" else value
    return np.asarray(value)


def check_layout(layout: str) -> str:
    letters = layout.upper()
    if set(letters) - set("NTHWC") or [letters.count(axis) for axis in "HW"] != [1, 1] or letters.count("C") > 1:
        raise InputError(f"layout {layout!r} must have H and W, may have C, and N for a batch or T for a stack")
    return letters


def guess_axes(shape: tuple[int, ...], batch_axes: int = 0) -> str | None:
    """A letter for each axis. `?` is one that may be a batch or a stack. None if no image fits."""
    rest = shape[batch_axes:]
    channels_first = len(rest) >= 3 and rest[-3] < min(rest[-2:])
    if len(rest) >= 3 and not channels_first and (rest[-1] < min(rest[-3:-1]) or rest[-1] <= 4):
        tail = "HWC"
    elif channels_first and rest[-3] % 3 == 0:
        tail = "CHW"
    elif len(rest) >= 2:
        tail = "HW"
    else:
        return None
    return "N" * batch_axes + "?" * (len(rest) - len(tail)) + tail


def kind_from_name(name: str) -> Kind | None:
    name = name.lower()
    return "depth" if "depth" in name else "segmentation" if "seg" in name or "mask" in name else None


@dataclass(frozen=True)
class Format:
    """How to get from a stream's arrays to their newest images, shaped (batch axes..., height, width, 1 or 3)."""

    kind: Kind
    index: tuple[Any, ...]
    order: tuple[int, ...] | None

    def images(self, array: Any) -> Any:
        images = array[self.index] if self.index else array
        if self.order is None:
            return images
        return images.transpose(self.order) if is_numpy(images) else images.permute(self.order)


def make_format(array: Any, axes: str, kind: Kind | None) -> Format:
    channels = array.shape[axes.index("C")] if "C" in axes else 1
    picks: dict[str, Any] = {"T": -1, "C": _newest_channels(array, axes, channels)}
    index: tuple[Any, ...] = tuple(picks.get(axis, slice(None)) for axis in axes) + ((None,) if "C" not in axes else ())
    if axes.endswith("HWC") and "T" not in axes and channels in (1, 3):
        index = ()
    left = axes.replace("T", "") + ("C" if "C" not in axes else "")
    order = (*(position for position, axis in enumerate(left) if axis in "N?"), *map(left.index, "HWC"))
    shape = Format("colour", index, None if order == tuple(range(len(order))) else order)
    return Format(kind or _guess_kind(shape.images(array)), shape.index, shape.order)


def _newest_channels(array: Any, axes: str, channels: int) -> slice:
    """Older frames of a stack were checked when they were new, and after a reset they may be zero padding."""
    if channels % 3 == 0:
        return slice(-3, None)
    if channels == 2 and not is_float(array) and not is_bytes(array):
        return slice(0, 1)  # MuJoCo's object id, beside its type
    if channels == 4:
        last = array[(slice(None),) * axes.index("C") + (-1,)]
        top = last.max()
        if float(top) in (1, 255) and float(((last == top) | (last == 0)).sum()) > 0.9 * np.prod(tuple(last.shape)):
            return slice(0, 3)  # the fourth is alpha
    return slice(-1, None)


def _guess_kind(images: Any) -> Kind:
    if images.shape[-1] == 3:
        return "colour"
    if is_bytes(images):
        return "segmentation" if 0 < int(images.max()) <= MAX_BYTE_ID else "colour"
    return "depth" if is_float(images) or "int16" in str(images.dtype) else "segmentation"
