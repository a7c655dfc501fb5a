"""Taking a small grid of pixels from every frame, which is all that most checks look at."""

from __future__ import annotations

import functools
from typing import Iterable, Iterator, NamedTuple

import numpy as np

from render_check.datasets.format import MOST_FRAMES, Chunk, Unreadable
from render_check.frames.pixels import Array, Mask

SIDE = 32
PIXELS = SIDE * SIDE
# Frames are measured this many at a time, so that memory does not grow with an episode's length.
WINDOW = 1024


class Window(NamedTuple):
    # Bytes, shaped (frames, 3, SIDE, SIDE).
    grid: Array
    # The green of the pixels right of and below those of every other row and column: (frames, 2, SIDE / 2, SIDE / 2).
    neighbours: Array
    # Whether the whole frame equals the one before.
    repeats: Mask
    undecodable: Mask
    not_finite: Mask


@functools.lru_cache(maxsize=16)
def _places(height: int, width: int) -> tuple[Array, Array, Array, Array]:
    """The row, column and channel of each sampled value, and its place in a plain frame."""
    rows, columns = (((np.arange(SIDE) + 0.5) * side / SIDE).astype(int) for side in (height, width))
    channel, y, x = (each.ravel() for each in np.meshgrid(np.arange(3), rows, columns, indexing="ij"))
    down, across = (each.ravel() for each in np.meshgrid(rows[::2], columns[::2], indexing="ij"))
    y = np.concatenate([y, down, np.minimum(down + 1, height - 1)])
    x = np.concatenate([x, np.minimum(across + 1, width - 1), across])
    channel = np.concatenate([channel, np.ones(2 * len(down), int)])
    return y, x, channel, (y * width + x) * 3 + channel


def _sample(chunk: Array) -> Array:
    y, x, channel, flat = _places(*chunk.shape[1:3])
    return chunk.reshape(len(chunk), -1).take(flat, 1) if chunk.flags.c_contiguous else chunk[:, y, x, channel]


def to_bytes(values: Array, like: Array | None = None) -> Array:
    """Floats may run from 0 or -1 to 1, or to 255. `like` has a row for each frame, and its usual range decides."""
    if values.dtype == np.uint8:
        return values
    values = np.nan_to_num(values.astype(np.float32))
    like = values.reshape(len(values), -1) if like is None else like
    low, high = np.median(like.min(1)), np.median(like.max(1))
    if low < -0.01 or high <= 1.5:
        reach = max(0.5, -low, high) if low < -0.01 else 0
        values = (values + reach) * (255 / (2 * reach or 1))
    return np.asarray((values / (257 if high > 4096 else 1)).clip(0, 255).round(), np.uint8)


def windows(chunks: Iterable[Chunk]) -> Iterator[Window]:
    """An error in reading is raised after the frames before it have been given."""
    samples: list[Array] = []
    repeats: list[bool] = []
    broken: list[int] = []
    before: tuple[Array, Array] | None = None
    total = 0
    try:
        for chunk in chunks:
            if chunk is None:
                broken.append(len(repeats))
                samples.append(before[1][None] if before else _sample(np.zeros((1, SIDE, SIDE, 3), np.uint8)))
                repeats.append(False)
            else:
                samples.append(sample := _sample(chunk))
                is_same = before is not None and before[1].tobytes() == sample[0].tobytes()
                repeats.append(is_same and before is not None and np.array_equal(before[0], chunk[0]))
                if len(chunk) > 1:
                    alike = (sample[1:] == sample[:-1]).all(1).tolist()
                    repeats += [each and np.array_equal(chunk[at], chunk[at + 1]) for at, each in enumerate(alike)]
                before = chunk[-1], sample[-1]
            if len(repeats) >= WINDOW:
                if (total := total + len(repeats)) > MOST_FRAMES:
                    raise Unreadable(f"it is past the limit of {MOST_FRAMES:,} frames")
                full, samples, repeats, broken = (samples, repeats, broken), [], [], []
                yield _window(*full)
    except Exception:
        yield from [_window(samples, repeats, broken)] if samples else []
        raise
    yield from [_window(samples, repeats, broken)] if samples else []


def _window(samples: list[Array], repeats: list[bool], broken: list[int]) -> Window:
    values, count = np.concatenate(samples), len(repeats)
    not_finite = ~np.isfinite(values).all(1) if values.dtype.kind == "f" else np.zeros(count, bool)
    values, undecodable = to_bytes(values), np.zeros(count, bool)
    undecodable[broken] = True
    return Window(
        values[:, : 3 * PIXELS].reshape(count, 3, SIDE, SIDE),
        values[:, 3 * PIXELS :].reshape(count, 2, SIDE // 2, SIDE // 2),
        np.array(repeats),
        undecodable,
        not_finite,
    )
