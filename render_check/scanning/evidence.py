"""The pictures that show a finding: a bad frame, beside a good one or its state drawn again."""

from __future__ import annotations

from render_check.datasets.format import Entry
from render_check.datasets.formats import all_formats
from render_check.frames.images import small_png
from render_check.scanning.sampling import to_bytes


def read_picture(kind: str, entry: Entry, key: str, frame: int) -> str:
    """Empty if there is no such frame."""
    with all_formats()[kind].open(entry) as episode:
        count = 0
        for chunk in episode.cameras[key].chunks():
            count += 1 if chunk is None else len(chunk)
            if count > frame:
                return "" if chunk is None else small_png(to_bytes(chunk[frame - count][None])[0])
    return ""
