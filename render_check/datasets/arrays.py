"""Making an episode from named arrays with a row for each step, such as those of HDF5, zarr and npz files."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, Callable, Iterable, Iterator, Mapping

import numpy as np

from render_check.datasets.decoding import check_size, decode_pictures, is_encoded, is_jpeg
from render_check.datasets.format import MOST_FRAMES, Chunk, Episode, StoredCamera, Unreadable
from render_check.frames.finder import looks_like_image
from render_check.frames.kinds import guess_kind, kind_from_name
from render_check.frames.layout import Axes, find_axes, guess_axes, is_alpha
from render_check.frames.pixels import Array
from render_check.streams.roles import role_of

_READ_BYTES, _MOST_READ_BYTES = 8_000_000, 128_000_000
_MOST_STATE_VALUES = 20_000_000
_ROWS_AT_A_LOOK = 4
# Best first. The robot's own joints move what every camera sees, which an object's need not.
_STATE_KEYS = (r".*(qpos|joint_pos|joint_positions?|joint_states)", r".*(proprio|agent_pos|eef_pos|state)", r"states")
# Its fingers mostly stand still.
_GRIPPER = re.compile("gripper|finger")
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
    lengths = Counter(array.shape[0] for array in arrays.values())
    rows = max(lengths, key=lambda each: (each > 1, lengths[each], each), default=0)
    episode = Episode({}, *find_state(arrays, rows))
    if (firsts := arrays.get("is_first")) is not None:
        episode.resets = np.flatnonzero(np.asarray(firsts[:])).tolist()
    for key, array in arrays.items():
        if array.shape[0] > MOST_FRAMES:
            raise Unreadable(f"{key} has {array.shape[0]:,} rows, which is past the limit of {MOST_FRAMES:,}")
        cameras = _cameras(key, array, blue_first)
        episode.not_scanned += [key] * (cameras == {})
        # Observations may be one more than the actions.
        expected = rows if array.shape[0] < rows - 1 else None
        episode.cameras.update({name: replace(each, rows=expected) for name, each in (cameras or {}).items()})
    return episode


def is_slot(key: str) -> bool:
    """RLDS, and what was converted from it, numbers its cameras and fills those that an episode lacks with black."""
    return bool(re.search(r"image_\d+$", key))


def encoded_camera(
    key: str, contents: Callable[[], Iterable[Any]], *, lossy: bool, **options: bool
) -> StoredCamera | None:
    """None for a segmentation."""
    kind = kind_from_name(key) or "colour"
    camera = StoredCamera(lambda: decode_pictures(contents(), is_depth=kind == "depth", **options), lossy, kind=kind)
    return None if kind == "segmentation" else camera


def find_state(arrays: Mapping[str, Any], rows: int) -> tuple[Array | None, Array | None]:
    """The state and the actions, from tables that have about so many rows."""
    tables = {
        key: array
        for key, array in arrays.items()
        if len(array.shape) in (1, 2) and array.dtype.kind in "fiu" and abs(array.shape[0] - rows) <= 1
        if 0 < math.prod(array.shape) <= _MOST_STATE_VALUES and not key.startswith("next")
    }
    arm = {key: array for key, array in tables.items() if not _GRIPPER.search(key)}
    return _first(arm, _STATE_KEYS), _first(tables, _ACTION_KEYS)


def _first(tables: Mapping[str, Any], patterns: tuple[str, ...]) -> Array | None:
    keys = (key for pattern in patterns for key in tables if re.fullmatch(pattern, key))
    return next((np.asarray(tables[key][:], float).reshape(tables[key].shape[0], -1) for key in keys), None)


def _cameras(key: str, array: Any, blue_first: bool) -> dict[str, StoredCamera] | None:
    """None if it holds no images, and empty if it holds some that are not scanned."""
    is_bytes = (len(array.shape) == 2 and array.dtype == np.uint8) or (
        len(array.shape) == 1 and array.dtype.kind in "OS"
    )
    if is_bytes:
        # The last too, as the first may be the one that is damaged.
        samples = array[:1][0], array[array.shape[0] - 1 :][0]
        for each in (each for each in samples if isinstance(each, (bytes, np.ndarray)) and is_encoded(each)):
            camera = encoded_camera(key, partial(_each_row, array), lossy=is_jpeg(each), blue_first=blue_first)
            return {key: camera} if camera else {}
    if is_bytes or array.dtype.kind not in "uif" or not (letters := guess_axes(tuple(array.shape), 1)):
        return None
    if not looks_like_image(key, array, 1):
        return None
    check_size(array.shape[letters.index("W")], array.shape[letters.index("H")])
    head = np.asarray(array[:2])
    if not np.nan_to_num(head).any():
        head = np.asarray(array[array.shape[0] // 2 : array.shape[0] // 2 + 2])
    axes, named = find_axes(head, None, 1), kind_from_name(key)
    view = axes.arrange(head)
    is_depth = named == "depth" or (
        head.dtype != np.uint8 and view.shape[-1] == 1 and guess_kind(view, named) == "depth"
    )
    if named == "segmentation" or role_of(key, head, 1) != "camera":
        return {}
    if is_depth:
        return {key: StoredCamera(partial(_depths, array, axes, 0), kind="depth")} if view.ndim == 4 else {}
    pictures = _pictures(head, axes)
    # In a frame stack each frame is the newest once, so the others need no check.
    numbers = [len(pictures) - 1] if len(pictures) > 1 and _is_stack(array, axes) else range(len(pictures))
    cameras = {
        key + f"[{number}]" * (len(numbers) > 1): StoredCamera(partial(_chunks, array, axes, number))
        for number in numbers
    }
    if view.shape[3:] == (4,) and not is_alpha(view[..., 3]):
        cameras[f"{key}[depth]"] = StoredCamera(partial(_depths, array, axes, 3), kind="depth")
    return cameras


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


def _depths(array: Any, axes: Axes, channel: int) -> Iterator[Chunk]:
    return (axes.arrange(np.asarray(block))[..., channel : channel + 1] for block in _blocks(array))


def _chunks(array: Any, axes: Axes, number: int) -> Iterator[Chunk]:
    return (_pictures(np.asarray(block), axes)[number] for block in _blocks(array))
