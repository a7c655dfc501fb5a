"""Sketching every frame of a camera as it is read, a window at a time."""

from __future__ import annotations

import base64
import io
from typing import Any, Iterable, Iterator, NamedTuple

import numpy as np
from PIL import Image

from render_check.datasets.format import MOST_FRAMES, Chunk, Unreadable
from render_check.datasets.video_frames import PlanarFrame
from render_check.frames.kinds import usual_range
from render_check.frames.pixels import Array, Mask
from render_check.streams.sketch import FAINT, SIDE, Sketch, distance, sketch, sketch_by_points, to_levels
from render_check.streams.spec import Part

# Frames are measured this many at a time, so that memory does not grow with an episode's length.
WINDOW = 256
VIEW_SIDE = 64
# Of the coarse sample, those that must change sharply, or else those that must change at all.
_STIRRING_PIXELS, _FAINTLY_STIRRING = 10, 50
# The very first may be left over from another episode.
_VIEWED_FRAME = 1


class Window(NamedTuple):
    sketch: Sketch
    # Whether the whole frame equals the one before.
    repeats: Mask
    undecodable: Mask
    # Whether something in a video has moved that is too small for the grid, and too sharp for the encoder's grain.
    stirs: Mask
    # One of its first frames, shrunk, as a JPEG in base64. Only an episode's first window has it.
    view: str = ""


def _part_of(frames: Array) -> Part:
    """Most of the frames decide the range, so that a bad one does not."""
    if frames.shape[-1] == 1:
        return Part(0, 1, "depth")
    if frames.dtype == np.uint8:
        return Part(0, 3)
    some = np.nan_to_num(frames[:, :: max(1, frames.shape[1] // SIDE)].reshape(len(frames), -1))
    return Part(0, 3, range=usual_range(np.median([some.min(1), some.max(1)], axis=1).astype(frames.dtype)))


def to_bytes(frames: Array) -> Array:
    return np.broadcast_to(to_levels(frames, _part_of(frames)), (*frames.shape[:-1], 3))


def _view(frame: Array) -> str:
    picture = Image.fromarray(np.ascontiguousarray(to_bytes(frame[None])[0]))
    picture.resize((VIEW_SIDE, VIEW_SIDE), Image.Resampling.BOX).save(content := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(content.getvalue()).decode()


def _stirs(frames: Any, last: Any) -> bool:
    if not isinstance(frames, PlanarFrame) or not isinstance(last, PlanarFrame) or frames.shape != last.shape:
        return False
    steps = distance(frames.coarse, last.coarse)
    return bool(
        np.count_nonzero(steps > 3 * FAINT) > _STIRRING_PIXELS or np.count_nonzero(steps > FAINT) > _FAINTLY_STIRRING
    )


def _is_same(frames: Any, at: int, last: Any) -> bool:
    if isinstance(frames, PlanarFrame) and isinstance(last, PlanarFrame):
        return np.array_equal(frames.brightness, last.brightness)
    return np.array_equal(frames[at], frames[at - 1] if at else last[0])


def windows(chunks: Iterable[Chunk]) -> Iterator[Window]:
    """An error in reading is raised after the frames before it have been given."""
    parts: list[Window] = []
    last, last_grid, count, first = np.zeros((1, SIDE, SIDE, 3), np.uint8), b"", 0, 0
    # A key frame at every other step differs from the frame before, but not from the one before that.
    earlier = last
    try:
        for chunk in chunks:
            frames = last if chunk is None else chunk
            numbers = count if len(frames) == 1 else np.arange(count, count + len(frames))
            if isinstance(frames, PlanarFrame):
                drawn = sketch_by_points(frames, count)
            else:
                # A depth camera has holes where it sees nothing, which some mark with NaN.
                frames = np.nan_to_num(frames, posinf=np.inf) if frames.shape[-1] == 1 else frames
                drawn = sketch(frames, (_part_of(frames),), numbers)
            grids = [last_grid, *(each.tobytes() for each in drawn.grids)]
            repeats = [
                chunk is not None and grids[at] == grids[at + 1] and _is_same(frames, at, last)
                for at in range(len(frames))
            ]
            view = _view(frames[_VIEWED_FRAME - count]) if count <= _VIEWED_FRAME < count + len(frames) else ""
            undecodable = np.full(len(frames), chunk is None)
            stirs = np.full(len(frames), _stirs(frames, last) and _stirs(frames, earlier))
            parts.append(Window(drawn, np.array(repeats), undecodable, stirs, view))
            earlier = last
            last, last_grid, count = frames if len(frames) == 1 else frames[-1:], grids[-1], count + len(frames)
            if count > MOST_FRAMES:
                raise Unreadable(f"it is past the limit of {MOST_FRAMES:,} frames")
            if count - first >= WINDOW:
                full, parts, first = parts, [], count
                yield _joined(full)
    except Exception:
        yield from [_joined(parts)] if parts else []
        raise
    yield from [_joined(parts)] if parts else []


def _joined(parts: list[Window]) -> Window:
    sketches, repeats, undecodable, stirs, views = zip(*parts)
    starts = np.cumsum([0, *map(len, repeats)]).tolist()
    whole = {start + at: known for start, each in zip(starts, sketches) for at, known in each.read_whole.items()}
    levels = np.concatenate([each.levels for each in sketches])
    joined = Sketch(levels, whole, sketches[0].parts)
    return Window(joined, np.concatenate(repeats), np.concatenate(undecodable), np.concatenate(stirs), max(views))
