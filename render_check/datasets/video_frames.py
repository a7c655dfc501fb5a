"""Frames from video files. Only the pixels that are looked at are turned into RGB."""

from __future__ import annotations

import contextlib
import functools
import math
from typing import Any, Iterator

import numpy as np

from render_check.datasets.decoding import check_size
from render_check.datasets.format import Chunk, Unreadable, check_file
from render_check.frames.pixels import Array

_BT709, _FULL_RANGE = 1, 2
_COARSE_PIXELS = 19_000


@functools.lru_cache(maxsize=None)
def _to_rgb(is_bt709: bool, is_full: bool) -> tuple[Array, Array]:
    red, blue = (0.2126, 0.0722) if is_bt709 else (0.299, 0.114)
    luma = np.array([red, 1 - red - blue, blue])
    forward = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    matrix = np.linalg.inv(forward) * (1 if is_full else 255 / np.array([219, 224, 224]))
    return np.float32(matrix), np.float32(0.5 - matrix @ [[0 if is_full else 16], [128], [128]])  # type: ignore[return-value]


class PlanarFrame:
    """Stands for a chunk of one frame of a YUV 4:2:0 video."""

    dtype = np.dtype(np.uint8)

    def __init__(self, frame: Any, converter: Any) -> None:
        self._frame, self._converter, self.shape = frame, converter, (1, frame.height, frame.width, 3)
        self._planes = [np.frombuffer(each, np.uint8).reshape(-1, each.line_size) for each in frame.planes]
        self.brightness = self._planes[0][: frame.height, : frame.width]

    def __len__(self) -> int:
        return 1

    def __getitem__(self, place: Any) -> Any:
        return self._converter.reformat(self._frame, format="rgb24").to_ndarray()[None][place]

    @functools.cached_property
    def coarse(self) -> Array:
        """The brightness of an even sample of its pixels."""
        step = max(math.isqrt(self.brightness.size // _COARSE_PIXELS), 1)
        return self.brightness[::step, ::step].copy()

    def at(self, rows: Array, columns: Array) -> Array:
        """The red, green and blue of these pixels."""
        frame, (luma, blue, red), values = self._frame, self._planes, np.empty((3, len(rows)), np.float32)
        halves = (rows >> 1) * blue.shape[1] + (columns >> 1)
        values[0], values[1], values[2] = luma.take(rows * luma.shape[1] + columns), blue.take(halves), red.take(halves)
        is_full = frame.format.name == "yuvj420p" or getattr(frame, "color_range", 0) == _FULL_RANGE
        matrix, offset = _to_rgb(getattr(frame, "colorspace", 0) == _BT709, is_full)
        return np.asarray((matrix @ values + offset).clip(0, 255), np.uint8)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    import av

    check_file(path)
    # From a file object, since FFmpeg would take a name for an address, and follow a playlist to other places.
    with open(path, "rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
        if not container.streams.video:
            raise Unreadable(f"{path} holds no video")
        stream = container.streams.video[0]
        check_size(stream.width, stream.height)
        # Episodes are shared out among processes, which is quicker than sharing out a frame among threads.
        stream.codec_context.thread_count = 1
        yield stream


def _seconds(stream: Any) -> float:
    """As the file says, or 0. With a sound track, the container's length need not be the video's."""
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (stream.container.duration or 0) / 1e6 if len(stream.container.streams) == 1 else 0


def seconds_of(path: str) -> float:
    with _opened(path) as stream:
        return _seconds(stream)


def _chunks(frames: Iterator[Any], is_depth: bool) -> Iterator[Chunk]:
    import av

    converter = av.video.reformatter.VideoReformatter()
    for frame in frames:
        if is_depth:
            yield converter.reformat(frame, format="gray16le").to_ndarray()[None, ..., None]
        elif frame.format.name in ("yuv420p", "yuvj420p"):
            yield PlanarFrame(frame, converter)  # type: ignore[misc]
        else:
            yield converter.reformat(frame, format="rgb24").to_ndarray()[None]


def whole_video(path: str) -> Iterator[Chunk]:
    def frames(stream: Any) -> Iterator[Any]:
        last, longest = -math.inf, 0.0
        for frame in stream.container.decode(stream):
            if frame.time is not None:
                last, longest = frame.time, max(longest, frame.time - last if math.isfinite(last) else 0)
            yield frame
        # By time, since the rate may vary, and an edit list may hide some of the frames that the file counts.
        if longest and last + 2.5 * longest < (seconds := _seconds(stream)):
            raise Unreadable(f"{path} is cut short: {last + longest:.1f} of its {seconds:.1f} seconds can be decoded")

    with _opened(path) as stream:
        yield from _chunks(frames(stream), False)


def video_at(path: str, times: Array, reach: float, end: float, *, is_depth: bool = False) -> Iterator[Chunk]:
    """The nearest frame to each of these rising times. It stops at `end`, and `reach` after the video's last frame."""

    def frames(stream: Any) -> Iterator[Any]:
        if times[0] > 0 and stream.time_base:
            stream.container.seek(int(times[0] / stream.time_base), stream=stream)
        decoded = stream.container.decode(stream)
        before: Any = next(decoded, None)
        after = before
        for time in times[times < end].tolist() if before else ():
            while after is not None and after.time < time - reach / 2:
                before, after = after, next(decoded, None)
            if after is None and time > before.time + reach:
                return
            yield before if after is None or abs(before.time - time) < abs(after.time - time) else after

    with _opened(path) as stream:
        yield from _chunks(frames(stream), is_depth)
