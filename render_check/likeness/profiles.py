"""A profile: a few small pictures of each camera of one side, and the form that its images have. Also its file."""

from __future__ import annotations

import base64
import io
import json
import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from render_check.documents import refusing_damage
from render_check.findings import InputError
from render_check.frames.pixels import Array

FORMAT = 1
MOST_PICTURES = 28
# A picture is kept with about this many pixels.
_PIXELS = 96 * 96
_MOST_BYTES_OF_A_CAMERA, _MOST_FILE_BYTES = 300_000, 64_000_000
_MARK = "render-check parity"


@dataclass
class Sample:
    """Of one camera."""

    height: int
    width: int
    # As in "HWC" or "NCHW", and "uint8" or "torch.float32".
    layout: str
    dtype: str
    # The values of each channel that the levels 0 and 255 of the pictures stand for.
    black: list[float]
    white: list[float]
    # How many frames are stacked, and at which end the newest is, if that was seen.
    stacked: int = 1
    newest: str = ""
    # For each picture: its episode, which pictures of one moment share with no others; and its frame within that.
    episodes: list[int] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    pictures: list[Array] = field(default_factory=list, repr=False)
    # What is known from the renderer: the markers that it shows, and the camera's place, turn and field of view.
    markers: list[str] = field(default_factory=list)
    pose: list[float] = field(default_factory=list)

    @property
    def is_grey(self) -> bool:
        return len(self.black) == 1

    def add(self, levels: Array, episode: int, frame: int) -> None:
        """`levels` are bytes, height x width x 1 or 3."""
        scale = min(1, math.sqrt(_PIXELS / (self.height * self.width)))
        picture = Image.fromarray(np.ascontiguousarray(np.broadcast_to(levels, (*levels.shape[:2], 3))))
        size = max(round(self.width * scale), 1), max(round(self.height * scale), 1)
        self.pictures.append(np.asarray(picture.resize(size, Image.Resampling.BOX)))
        self.episodes.append(episode)
        self.frames.append(frame)


@dataclass
class Profile:
    name: str
    cameras: dict[str, Sample] = field(default_factory=dict)
    # Whether its images are as they were stored or rendered, so that a loader or a preprocessor may yet scale them.
    is_raw: bool = True
    # The keys of images that are not colour.
    left_out: list[str] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        cameras = {key: _plain(sample) for key, sample in self.cameras.items()}
        return json.dumps({"written_by": _MARK, "format": FORMAT, **vars(self), "cameras": cameras}).encode()


def _plain(sample: Sample) -> dict[str, Any]:
    pictures: list[str] = []
    for picture in sample.pictures:
        Image.fromarray(picture).save(content := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        pictures.append(base64.b64encode(content.getvalue()).decode())
        if sum(map(len, pictures)) > _MOST_BYTES_OF_A_CAMERA:
            pictures.pop()
            break
    kept = {name: getattr(sample, name)[: len(pictures)] for name in ("episodes", "frames")}
    return {**vars(sample), **kept, "pictures": pictures}


def is_profile(path: Path) -> bool:
    return path.suffix.lower() == ".json" or (path.is_file() and _MARK.encode() in _head(path))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)


def read_profile(path: Path) -> Profile:
    try:
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise InputError(f"{path} is past the limit of {_MOST_FILE_BYTES:,} bytes for a profile")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    with refusing_damage(path):
        stored = json.loads(content)
        if not isinstance(stored, dict) or stored.get("written_by") != _MARK:
            raise InputError(f"{path} is not a profile; `render-check parity DATASET --save FILE` writes one")
        if stored["format"] > FORMAT:
            raise InputError(f"{path} has format {stored['format']}, and this release reads up to {FORMAT}; upgrade it")
        cameras = {key: _sample(each) for key, each in stored["cameras"].items()}
        return Profile(str(path), cameras, bool(stored["is_raw"]), list(stored["left_out"]))


def _sample(stored: dict[str, Any]) -> Sample:
    sample = Sample(**{each.name: stored[each.name] for each in fields(Sample)})
    try:
        images = [Image.open(io.BytesIO(base64.b64decode(each)), formats=["JPEG"]) for each in stored["pictures"]]
        if {each.size for each in images} != {images[0].size} or math.prod(images[0].size) > 4 * _PIXELS:
            raise ValueError("the size of its pictures")
        sample.pictures = [np.asarray(each.convert("RGB")) for each in images]
    except OSError as error:
        raise ValueError("one of its pictures") from error
    if not len(sample.pictures) == len(sample.episodes) == len(sample.frames):
        raise ValueError("the number of its pictures")
    numbers = np.array([sample.height, sample.width, sample.stacked, *np.subtract(sample.white, sample.black)], float)
    if not (numbers > 0).all() or not {"H", "W"} <= set(sample.layout) or len(sample.pose) not in (0, 8):
        raise ValueError("the form of its images")
    return sample
