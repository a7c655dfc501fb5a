"""An npz file for each episode, as DrQ-v2 and Dreamer write them."""

from __future__ import annotations

import contextlib
import re
import zipfile
from typing import Iterator

import numpy as np

from render_check.datasets.arrays import episode_of
from render_check.datasets.format import Entry, Episode, Format, Unreadable, check_file

# DreamerV3 saves a chunk with its unfilled rows. Its name ends in the number of those that were filled.
_DREAMER_CHUNK = re.compile(r"\d{8}T\w+-\w+-\w+-(\d+)")
# A file is read whole.
_MOST_BYTES = 2_000_000_000


@contextlib.contextmanager
def _open(entry: Entry) -> Iterator[Episode]:
    check_file(path := entry.files[0])
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise Unreadable(f"{path} is past the limit of {_MOST_BYTES:,} bytes once it is unpacked")
    arrays, pickled = {}, []
    with np.load(path, allow_pickle=False) as file:
        for key in file.files:
            try:
                arrays[key] = np.asarray(file[key])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                pickled.append(key)
    if chunk := _DREAMER_CHUNK.fullmatch(str(entry.name)):
        arrays = {key: each[: int(chunk[1])] for key, each in arrays.items() if each.shape}
    episode = episode_of(arrays)
    if pickled and not episode.cameras:
        raise Unreadable(f"{pickled[0]} in {path} is stored as a pickle, which is never opened")
    episode.not_scanned += pickled
    yield episode


ROWS = (
    Format(
        "npz episodes",
        (),
        lambda path: path.suffix.lower() == ".npz" and not path.is_dir(),
        lambda _path, files: [Entry(file.stem, (str(file),)) for file in files],
        _open,
        gathers="folder",
    ),
)
