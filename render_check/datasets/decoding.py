"""Frames from encoded pictures."""

from __future__ import annotations

import io
from typing import Any, Iterable, Iterator

import numpy as np
from PIL import Image

from render_check.datasets.format import Chunk, Unreadable

MOST_PIXELS = 8192 * 8192
_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG"


def is_encoded(content: Any) -> bool:
    return bytes(content[:4]).startswith((_JPEG, _PNG))


def is_jpeg(content: Any) -> bool:
    return bytes(content[:3]) == _JPEG


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise Unreadable(f"its frames are {width}x{height}, which is past the limit of {MOST_PIXELS:,} pixels")


def decode_pictures(contents: Iterable[Any], *, blue_first: bool = False, is_depth: bool = False) -> Iterator[Chunk]:
    """One channel of more than 8 bits is read as depth, whose rules suit any range of values."""
    for content in contents:
        try:
            picture = Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "BMP", "WEBP", "TIFF"))
            check_size(*picture.size)
            if is_depth or picture.mode[0] in "IF":
                frame = np.atleast_3d(np.asarray(picture)).max(2, keepdims=True)
            else:
                frame = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
        except (OSError, ValueError, SyntaxError):
            yield None
        else:
            yield frame[None, ..., ::-1] if blue_first else frame[None]
