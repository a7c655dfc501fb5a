"""A lone video file, which is episode 0 of a dataset of its own."""

from __future__ import annotations

import contextlib
from functools import partial

from render_check.datasets.format import Entry, Episode, Format, StoredCamera
from render_check.datasets.video_frames import whole_video

_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif")


def _open(entry: Entry) -> contextlib.nullcontext[Episode]:
    camera = StoredCamera(partial(whole_video, entry.files[0]), lossy=True)
    return contextlib.nullcontext(Episode({"": camera}))


ROWS = (
    Format(
        "video",
        ("av",),
        lambda path: path.suffix.lower() in _SUFFIXES and not path.is_dir(),
        lambda path, _files: [Entry(0, (str(path),))],
        _open,
    ),
)
