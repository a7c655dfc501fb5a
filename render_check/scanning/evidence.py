"""The pictures that show a finding: a bad frame, beside a good one or its state drawn again."""

from __future__ import annotations

import base64
import io

import numpy as np
from PIL import Image

from render_check.datasets.format import Entry
from render_check.datasets.formats import all_formats
from render_check.frames.pixels import Rgb
from render_check.scanning.sampling import to_bytes

_MOST_SIDE = 256


def encode(frame: Rgb) -> str:
    """As a PNG in base64."""
    picture, content = Image.fromarray(np.ascontiguousarray(frame)), io.BytesIO()
    picture.thumbnail((_MOST_SIDE, _MOST_SIDE))
    picture.save(content, "PNG")
    return base64.b64encode(content.getvalue()).decode()


def read_picture(kind: str, entry: Entry, key: str, frame: int) -> str:
    """Empty if there is no such frame."""
    with all_formats()[kind].open(entry) as episode:
        count = 0
        for chunk in episode.cameras[key].chunks():
            count += 1 if chunk is None else len(chunk)
            if count > frame:
                return "" if chunk is None else encode(to_bytes(chunk[frame - count][None])[0])
    return ""
