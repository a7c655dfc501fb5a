"""Frames from encoded pictures and from video files."""

from __future__ import annotations

import io
import math
from typing import Any, Iterable, Iterator

import numpy as np
from PIL import Image

from render_check.datasets.format import Chunk, Unreadable, check_file

MOST_PIXELS = 8192 * 8192
_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG"


def is_encoded(content: Any) -> bool:
    return bytes(content[:4]).startswith((_JPEG, _PNG))


def is_jpeg(content: Any) -> bool:
    return bytes(content[:3]) == _JPEG


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise Unreadable(f"its frames are {width}x{height}, which is past the limit of {MOST_PIXELS:,} pixels")


def decode_pictures(contents: Iterable[Any], *, blue_first: bool = False) -> Iterator[Chunk]:
    for content in contents:
        try:
            picture = Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "BMP", "WEBP", "TIFF"))
            check_size(*picture.size)
            frame = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
        except (OSError, ValueError, SyntaxError):
            yield None
        else:
            yield frame[None, ..., ::-1] if blue_first else frame[None]


def decode_video(path: str, start: float = 0, end: float = math.inf, *, must_be_whole: bool = False) -> Iterator[Chunk]:
    """The frames whose own times lie from `start` up to `end`, wherever a seek has landed."""
    import av

    check_file(path)
    # From a file object, since FFmpeg would take a name for an address, and follow a playlist to other places.
    with open(path, "rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
        if not container.streams.video:
            raise Unreadable(f"{path} holds no video")
        stream, count = container.streams.video[0], 0
        check_size(stream.width, stream.height)
        # Episodes are shared out among processes, which is quicker than sharing out a frame among threads.
        stream.codec_context.thread_count = 1
        if start > 0 and stream.time_base:
            container.seek(int(start / stream.time_base), stream=stream)
        converter = av.video.reformatter.VideoReformatter()
        for frame in container.decode(stream):
            if frame.time is not None and frame.time >= end:
                break
            if start <= 0 or frame.time >= start:
                count += 1
                yield converter.reformat(frame, format="rgb24").to_ndarray()[None]
        # An edit list may hide the first few frames of a whole file.
        if must_be_whole and count < stream.frames and stream.duration and stream.time_base and stream.average_rate:
            expected = round(stream.duration * stream.time_base * stream.average_rate)
            if count < min(expected, stream.frames) - 1:
                raise Unreadable(f"{path} is cut short: {count} of its {stream.frames} frames can be decoded")
