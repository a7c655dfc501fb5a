"""Folders of numbered pictures, as in `0001.png`, `episode_3/wrist_0001.png` or `episode_3/wrist/0001.png`."""

from __future__ import annotations

import contextlib
import re
from functools import partial
from pathlib import Path
from typing import Iterator

from render_check.datasets.arrays import is_colour
from render_check.datasets.decoding import decode_pictures
from render_check.datasets.format import Chunk, Entry, Episode, Format, StoredCamera, check_file

_LOSSY = (".jpg", ".jpeg", ".webp")
_SUFFIXES = (".png", ".bmp", ".tif", ".tiff", *_LOSSY)
_LAST_NUMBER = re.compile(r"[-_. ]*\d+(?=\D*$)")
# Fewer are a figure or a teaser beside a dataset.
_LEAST_FRAMES = 3
_CAMERA_FOLDER = re.compile(r"(cam|camera|images?|view|rgb)[-_]?\d+|.*\D", re.IGNORECASE)


def _list(root: Path, files: list[Path]) -> Iterator[Entry]:
    episodes: dict[str, dict[str, list[str]]] = {}
    for file in files if root.is_dir() else ():
        # A folder whose name ends in a number is an episode, and any other is a camera or holds them.
        folders = file.parent.relative_to(root).parts
        numbered = [place for place, name in enumerate(folders) if not _CAMERA_FOLDER.fullmatch(name)]
        is_camera_first = numbered == [1] and len(folders) == 2 and folders[0] not in ("train", "val", "test")
        cut = numbered[-1] + 1 if numbered else 0
        episode, camera = (folders[1:], folders[:1]) if is_camera_first else (folders[:cut], folders[cut:])
        key = "/".join(filter(None, (*camera, _LAST_NUMBER.sub("", file.stem, 1).strip("-_. "))))
        episodes.setdefault("/".join(episode), {}).setdefault(key, []).append(str(file))
    for name, cameras in episodes.items():
        if cameras := {key: paths for key, paths in cameras.items() if len(paths) >= _LEAST_FRAMES}:
            yield Entry(name or 0, tuple(path for paths in cameras.values() for path in paths), cameras)


def _frames(paths: list[str]) -> Iterator[Chunk]:
    check_file(paths[0])
    return decode_pictures(Path(path).read_bytes() for path in paths)


def _open(entry: Entry) -> contextlib.nullcontext[Episode]:
    cameras = {
        key: StoredCamera(partial(_frames, paths), paths[0].lower().endswith(_LOSSY))
        for key, paths in entry.where.items()
        if is_colour(key)
    }
    return contextlib.nullcontext(Episode(cameras, not_scanned=[key for key in entry.where if key not in cameras]))


ROWS = (Format("pictures", (), lambda path: path.suffix.lower() in _SUFFIXES, _list, _open, gathers="tree"),)
