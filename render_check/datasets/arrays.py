"""Making an episode from named arrays with a row for each step, such as those of HDF5, zarr and npz files."""

from __future__ import annotations

import math
import re
from functools import partial
from typing import Any, Iterator, Mapping

import numpy as np

from render_check.datasets.decoding import check_size, decode_pictures, is_encoded, is_jpeg
from render_check.datasets.format import MOST_FRAMES, Chunk, Episode, StoredCamera, Unreadable
from render_check.frames.finder import looks_like_image
from render_check.frames.kinds import guess_kind, kind_from_name
from render_check.frames.layout import Axes, guess_axes, is_alpha
from render_check.frames.pixels import Array
from render_check.streams.roles import role_of

_READ_BYTES, _MOST_READ_BYTES = 8_000_000, 128_000_000
_MOST_STATE_VALUES = 20_000_000
_ROWS_AT_A_LOOK = 4
# Best first. The robot's own joints move what every camera sees, which an object's need not.
_STATE_KEYS = (r".*(qpos|joint_pos|joint_positions?|joint_states)", r".*(proprio|agent_pos|eef_pos|state)", r"states")
_ACTION_KEYS = (r"(.*[./])?actions?",)


class Rows:
    """Some rows of a stored array, which are read only when asked for."""

    def __init__(self, array: Any, start: int, stop: int) -> None:
        self._array, self._start = array, start
        self.shape, self.dtype, self.chunks = (stop - start, *array.shape[1:]), array.dtype, array.chunks

    def __getitem__(self, rows: slice) -> Any:
        start, stop, _ = rows.indices(self.shape[0])
        return self._array[self._start + start : self._start + stop]


def episode_of(arrays: Mapping[str, Any], *, blue_first: bool = False) -> Episode:
    """`blue_first` says that encoded pictures were written by OpenCV from RGB."""
    arrays = {key: array for key, array in arrays.items() if array.shape and array.shape[0]}
    episode = Episode({}, find_table(arrays, _STATE_KEYS), find_table(arrays, _ACTION_KEYS))
    for key, array in arrays.items():
        if array.shape[0] > MOST_FRAMES:
            raise Unreadable(f"{key} has {array.shape[0]:,} rows, which is past the limit of {MOST_FRAMES:,}")
        if cameras := _cameras(key, array, blue_first):
            if is_colour(key) and not _looks_like_depth(key, array):
                episode.cameras.update(cameras)
                episode.not_scanned += [f"the fourth channel of {key}"] * _has_fourth_picture(array)
            else:
                episode.not_scanned.append(key)
    return episode


def is_colour(key: str) -> bool:
    return kind_from_name(key) in (None, "colour")


def _looks_like_depth(key: str, array: Any) -> bool:
    if array.dtype.kind != "f" or not (axes := guess_axes(tuple(array.shape), 1)):
        return False
    head = Axes(axes).arrange(np.asarray(array[:2]))
    return head.shape[-1] == 1 and guess_kind(head, kind_from_name(key)) == "depth"


def _has_fourth_picture(array: Any) -> bool:
    """Such as the depth of RGB-D."""
    axes = guess_axes(tuple(array.shape), 1) if len(array.shape) > 2 else None
    if not axes or "C" not in axes or array.shape[axes.index("C")] != 4:
        return False
    return not is_alpha(Axes(axes).arrange(np.asarray(array[:2]))[..., 3])


def find_state(arrays: Mapping[str, Any]) -> tuple[Array | None, Array | None]:
    """The state and the actions."""
    return find_table(arrays, _STATE_KEYS), find_table(arrays, _ACTION_KEYS)


def find_table(arrays: Mapping[str, Any], patterns: tuple[str, ...]) -> Array | None:
    for pattern in patterns:
        for key, array in arrays.items():
            is_table = len(array.shape) in (1, 2) and array.dtype.kind in "fiu" and not key.startswith("next")
            if is_table and re.fullmatch(pattern, key) and 0 < math.prod(array.shape) <= _MOST_STATE_VALUES:
                return np.asarray(array[:], float).reshape(array.shape[0], -1)
    return None


def _cameras(key: str, array: Any, blue_first: bool) -> dict[str, StoredCamera]:
    is_bytes = (len(array.shape) == 2 and array.dtype == np.uint8) or (
        len(array.shape) == 1 and array.dtype.kind in "OS"
    )
    if is_bytes:
        first = array[:1][0]
        if isinstance(first, (bytes, np.ndarray)) and is_encoded(first):
            rows = partial(_each_row, array)
            return {key: StoredCamera(lambda: decode_pictures(rows(), blue_first=blue_first), lossy=is_jpeg(first))}
    axes = guess_axes(tuple(array.shape), 1)
    if is_bytes or not axes or not looks_like_image(key, array, 1) or array.dtype.kind not in "uif":
        return {}
    check_size(array.shape[axes.index("W")], array.shape[axes.index("H")])
    head = np.asarray(array[:2])
    if role_of(key, head, 1) != "camera" and is_colour(key):
        return {}
    pictures = _pictures(head, Axes(axes))
    # In a frame stack each frame is the newest once, so the others need no check.
    numbers = [len(pictures) - 1] if len(pictures) > 1 and _is_stack(array, Axes(axes)) else range(len(pictures))
    return {
        key + f"[{number}]" * (len(numbers) > 1): StoredCamera(partial(_chunks, array, Axes(axes), number))
        for number in numbers
    }


def _is_stack(array: Any, axes: Axes) -> bool:
    """Whether the frames move along, at the first rows in which any changes. Black or still ones would fit anything."""
    for start in range(0, array.shape[0] - 1, _ROWS_AT_A_LOOK):
        pictures = _pictures(np.asarray(array[start : start + _ROWS_AT_A_LOOK + 1]), axes)
        if not all(np.array_equal(a[1:], b[:-1]) for a, b in zip(pictures, pictures[1:])):
            return False
        if (pictures[-1] != pictures[-1][0]).any():
            return True
    return bool(array.shape[0] > 1)


def _pictures(rows: Array, axes: Axes) -> list[Array]:
    """Each picture that a row holds, for all the rows."""
    view = axes.arrange(rows)
    width = 3 if view.shape[-1] % 3 == 0 or view.shape[-1] == 4 else 1
    places = np.ndindex(*view.shape[1:-3])
    starts = range(0, view.shape[-1] - width + 1, width)
    parts = [view[(slice(None), *place)][..., start : start + width] for place in places for start in starts]
    return [part if width == 3 else np.broadcast_to(part, (*part.shape[:-1], 3)) for part in parts]


def _blocks(array: Any) -> Iterator[Any]:
    """Whole chunks of the file at a time, so that none is decompressed twice."""
    row_bytes = max(math.prod(array.shape[1:]) * array.dtype.itemsize, 10_000)
    stored = (getattr(array, "chunks", None) or (1,))[0]
    stored = stored if stored * row_bytes <= _MOST_READ_BYTES else 1
    count = stored * max(1, _READ_BYTES // (stored * row_bytes))
    for start in range(0, array.shape[0], count):
        yield array[start : start + count]


def _each_row(array: Any) -> Iterator[Any]:
    return (row for block in _blocks(array) for row in block)


def _chunks(array: Any, axes: Axes, number: int) -> Iterator[Chunk]:
    return (_pictures(np.asarray(block), axes)[number] for block in _blocks(array))
