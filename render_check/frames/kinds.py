"""Telling colour, depth and segmentation apart. What an image holds counts for more than what it is called."""

from __future__ import annotations

import re
from typing import Any, Literal, Tuple

import numpy as np

from render_check.frames.arrays import is_bytes, is_float
from render_check.frames.pixels import Array

Kind = Literal["colour", "depth", "segmentation"]
Range = Tuple[float, float]  # the values of black and white
KINDS: tuple[Kind, ...] = ("colour", "depth", "segmentation")

# Bytes above this are a picture's levels. At or below it they are ids, unless they show shading.
MAX_BYTE_ID = 31
# Shading passes through many levels, one at a time. Ids are constant over each object, and jump between objects.
_LEAST_SHADES = 5
_LEAST_SHADED_SHARE = 0.02
_LEAST_SINGLE_STEPS = 0.5
# How bytes are turned into floats: the value of black, and the number of levels in 1.
_BYTE_SCALES = ((0, 255), (0, 256), (-0.5, 255), (-1, 127.5), (0, 1))
# In levels: the rounding of float16.
_OFF_GRID = 0.07
_KIND_WORDS: tuple[tuple[Kind, str], ...] = (
    ("colour", r"rgba?|colou?r|gr[ae]y(scale)?"),
    ("depth", r".*depth.*"),
    ("segmentation", r"segs?|segmentation.*|segm(ap|ask)?|.+seg|.*masks?"),
)


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def kind_from_name(name: str) -> Kind | None:
    """By the last word that names one: `depth_camera/rgb` is colour, and `masked` names none."""
    kinds = [kind for word in words_of(name) for kind, pattern in _KIND_WORDS if re.fullmatch(pattern, word)]
    return kinds[-1] if kinds else None


def guess_kind(images: Array, named: Kind | None = None) -> Kind:
    """Of images shaped (..., height, width, 1 or 3). `named` is what their key suggests."""
    if images.shape[-1] == 3:
        if named == "depth" and is_float(images) and not made_from_bytes(images):
            return "depth"
        return "segmentation" if named == "segmentation" and _few_levels(images) else "colour"
    if named:
        return named
    if is_float(images):
        return "colour" if made_from_bytes(images) or (images < 0).any() else "depth"
    if "int16" in str(images.dtype):
        return "depth"
    return "segmentation" if holds_ids(images) else "colour"


def usual_range(images: Any) -> Range:
    """The one that holds these values of colour or grey. Garbage gets the unit range, against which it stands out."""
    low, high = float(images.min()), float(images.max())
    for black, white in ((0, 1), (-0.5, 0.5), (-1, 1)) if is_float(images) or high <= 1 else ():
        if black - 1 / 255 <= low and high <= white + 1 / 255:
            return black, white
    if low >= 0 and (high <= 255 or not is_float(images)):
        # Lighting and resampling overshoot a picture from 0 to 1 a little.
        return 0, 65535 if high > 255 else 255 if high >= 2 else 1
    # A normalisation leaves about 4 between black and white, so a picture that spans a hundredth of that shows nothing.
    return (low, high if high - low > 0.04 else low + 4) if -1e5 < low < high < 1e5 else (0, 1)


def holds_ids(images: Array) -> bool:
    """Whether one channel of whole numbers is a segmentation, and not a grey picture."""
    if images.dtype.kind == "b":
        return True
    low, high = int(images.min()), int(images.max())
    if is_bytes(images):
        return 0 < high <= MAX_BYTE_ID and not _is_shaded(images)
    return low < 0 or high > 255 or not _is_shaded(images)


def made_from_bytes(images: Array) -> bool:
    """Whether these floats are byte levels that were scaled, as a picture's are and a distance's are not."""
    values = np.unique(images[np.isfinite(images)]).astype(np.float64)
    if not 2 < len(values) <= 256:
        return False
    for black, levels_in_one in _BYTE_SCALES:
        levels = (values - black) * levels_in_one
        # Distances that all lie within one level are near the grid by chance.
        spans_levels = levels[0] > -1 and levels[0] + 1 < levels[-1] < 256
        if spans_levels and np.abs(levels - np.rint(levels)).max() < _OFF_GRID:
            return True
    return False


def _few_levels(images: Array) -> bool:
    return len(np.unique(images)) <= 2 or (not is_float(images) and holds_ids(images[..., :1]))


def _is_shaded(images: Any) -> bool:
    values = images.astype(np.int16)
    steps = np.abs(np.concatenate([np.diff(values, axis=axis).ravel() for axis in (-2, -3)]))
    changes = int(np.count_nonzero(steps))
    return bool(
        changes > _LEAST_SHADED_SHARE * steps.size
        and np.count_nonzero(steps == 1) > _LEAST_SINGLE_STEPS * changes
        and len(np.unique(values)) >= _LEAST_SHADES
    )
