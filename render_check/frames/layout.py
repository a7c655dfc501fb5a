"""Finding the images in one array: which axes are which, and which channels belong together.

Axes have letters: H, W and C, N for a batch, T for a stack, and ? for one that may be either. Every position on the
leading axes, and every group of channels, is an image that gets checked. Only alpha and MuJoCo's object type are not.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from render_check.findings import InputError
from render_check.frames.arrays import is_bytes, is_float, is_numpy, on_host, reordered
from render_check.frames.kinds import Kind, guess_kind
from render_check.frames.pixels import Array

# Smaller than this, an array is more likely a state, a grid world or a point cloud than a picture.
MIN_SIDE = 16
# The channels of one picture have their edges in the same places. Those of different cameras do not.
_UNRELATED_EDGES = 0.4
# Steps that vary by less than this many times their median are grain or noise, in which no two channels are related.
_GRAIN = 2
# Guesses look at this many images of a batch.
_MOST_GUESSED_FROM = 16


def check_layout(layout: str) -> str:
    letters = layout.upper()
    if set(letters) - set("NTHWC") or [letters.count(axis) for axis in "HW"] != [1, 1] or letters.count("C") > 1:
        raise InputError(f"layout {layout!r} must have H and W, may have C, and N for a batch or T for a stack")
    return letters


def guess_axes(shape: tuple[int, ...], batch_axes: int = 0) -> str | None:
    """From the shape alone. None if no image fits."""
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


@dataclass(frozen=True)
class Axes:
    letters: str

    def __post_init__(self) -> None:
        letters = self.letters if "C" in self.letters else self.letters + "C"
        order = (*(place for place, axis in enumerate(letters) if axis not in "HWC"), *map(letters.index, "HWC"))
        vars(self)["_order"] = None if order == tuple(range(len(order))) else order

    @property
    def leading(self) -> str:
        return "".join(axis for axis in self.letters if axis not in "HWC")

    def arrange(self, array: Any) -> Any:
        """A view shaped (leading axes..., height, width, channels)."""
        array, order = array if "C" in self.letters else array[..., None], vars(self)["_order"]
        return array if order is None else reordered(array, order)


def find_axes(array: Any, layout: str | None, batch_axes: int) -> Axes:
    """As the user's `layout` says, or else as guessed. Raises InputError if the array holds no image."""
    shape = tuple(array.shape)
    letters = check_layout(layout) if layout else guess_axes(shape, batch_axes)
    if letters and layout and len(shape) - len(letters) == batch_axes:
        letters = "N" * batch_axes + letters
    if (
        not letters
        or len(letters) != len(shape)
        or 0 in shape
        or min(shape[letters.index(side)] for side in "HW") < 2
        or (is_numpy(array) and array.dtype.kind not in "buif")
    ):
        raise InputError(f"{array.dtype} of shape {shape} is not an image" + f" laid out as {letters}" * bool(layout))
    if letters.endswith("?HW") and shape[-3] % 4 == 0:
        # Four planes are four grey images, unless the fourth is plainly unlike the others.
        as_channels = Axes(letters[:-3] + "CHW")
        images = some_of(as_channels.arrange(array))
        if is_alpha(images[..., 3::4]) or is_depth_beside_colour(images[..., -4:]):
            return as_channels
    return Axes(letters)


def some_of(view: Any) -> Array:
    """A few images of an arranged array, to guess from, shaped (count, height, width, channels)."""
    images = view.reshape(-1, *view.shape[-3:])
    return on_host(images[:: -(-len(images) // _MOST_GUESSED_FROM) | 1])


def group_channels(images: Array, kind: Kind | None) -> list[slice]:
    """The channels of each picture among these images' channels, which must not be a frame stack."""
    count = images.shape[-1]
    singles = [slice(channel, channel + 1) for channel in range(count)]
    if count == 2 and not is_float(images) and not is_bytes(images):
        return singles[:1]  # MuJoCo's object id, beside its type
    if count < 3 or kind == "depth":
        return singles
    has_alpha = count % 4 == 0 and is_alpha(images[..., 3::4])
    in_fours = has_alpha or (count % 4 == 0 and (count % 3 or _likeness(images, 4) > _likeness(images, 3)))
    groups = []
    for start in range(0, count, 4 if in_fours else 3):
        triple = slice(start, start + 3)
        groups += singles[triple] if start + 3 > count or _are_separate_greys(images[..., triple]) else [triple]
        if in_fours and not has_alpha:
            groups.append(singles[start + 3])
    return groups


def is_alpha(values: Array) -> bool:
    top = values.max()
    return float(top) in (1, 255) and bool(((values == top) | (values == 0)).all())


def is_depth_beside_colour(images: Array) -> bool:
    """Of images with four channels."""
    colour, fourth = images[..., :3], images[..., 3:]
    if not is_float(images) or not colour.any() or is_alpha(fourth):
        return False
    if guess_kind(colour[..., :1]) != guess_kind(fourth):
        return True
    return bool((colour.max() > 1) != (fourth.max() > 1))


def _edges(images: Array) -> Array:
    """For each channel, the sizes of the steps between neighbours, as shares of the channel's range."""
    with np.errstate(all="ignore"):
        values = np.nan_to_num(images.astype(np.float32), posinf=0, neginf=0)
        steps = np.concatenate([np.diff(values, axis=axis).reshape(-1, values.shape[-1]) for axis in (-2, -3)])
        return np.asarray(np.nan_to_num(np.abs(steps) / np.ptp(values, axis=(0, 1, 2))).T)


def _correlations(edges: Array) -> Array:
    """Between each pair of three channels. A channel with no edges contradicts none."""
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(np.corrcoef(edges)[np.triu_indices(3, 1)], nan=1))


def _likeness(images: Array, period: int) -> float:
    edges = _edges(images)
    return float(np.mean([_correlations(edges[start : start + 3]) for start in range(0, len(edges), period)]))


def _are_separate_greys(images: Array) -> bool:
    edges = _edges(images)
    has_edges = bool((edges.std(1) >= _GRAIN * np.median(edges, 1)).all())
    # A red, a green and a blue object on black have unrelated edges too.
    all_lit = bool(((images != 0).mean(axis=(0, 1, 2)) > 0.5).all())
    return all_lit and has_edges and bool(_correlations(edges).max() < _UNRELATED_EDGES)
