"""Folders of numbered pictures, as in `0001.png`, `episode_3/wrist_0001.png` or `episode_3/wrist/0001.png`."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Iterator

from render_check.datasets.arrays import encoded_camera
from render_check.datasets.format import Entry, Episode, Format, check_file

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


def _contents(paths: list[str]) -> Iterator[bytes]:
    check_file(paths[0])
    return (Path(path).read_bytes() for path in paths)


def _open(entry: Entry) -> contextlib.nullcontext[Episode]:
    episode, longest = Episode({}), max(map(len, entry.where.values()))
    for key, paths in entry.where.items():
        if camera := encoded_camera(key, partial(_contents, paths), lossy=paths[0].lower().endswith(_LOSSY)):
            episode.cameras[key] = replace(camera, rows=longest if len(paths) < longest - 1 else None)
        else:
            episode.not_scanned.append(key)
    return contextlib.nullcontext(episode)


ROWS = (Format("pictures", (), lambda path: path.suffix.lower() in _SUFFIXES, _list, _open, gathers="tree"),)
