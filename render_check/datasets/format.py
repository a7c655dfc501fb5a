"""The contract of a dataset format: how it is recognised, how its episodes are listed, and how one is read.

A format's functions import their libraries themselves, so that the table can be read where none is installed.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterable, Iterator, Literal, Optional, Union

from render_check.frames.kinds import Kind
from render_check.frames.pixels import Array

MOST_FRAMES = 1_000_000

EpisodeName = Union[str, int]
# Some frames, shaped (count, height, width, 3 or for depth 1), or None for one frame that cannot be decoded.
Chunk = Optional[Array]


class Unreadable(Exception):
    """The message says why, in one line."""


@dataclass(frozen=True)
class Entry:
    """Where one episode is. It holds only plain values, so that it can be sent to a worker."""

    name: EpisodeName
    # All that it is read from. The first is the main one.
    files: tuple[str, ...]
    where: dict[str, Any] = field(default_factory=dict)
    # Whether it holds a model that can be rendered again.
    has_model: bool = False
    # The split, where a dataset has several that each count their own episodes.
    split: str = ""


@dataclass(frozen=True)
class StoredCamera:
    # Each call reads the frames from their start.
    chunks: Callable[[], Iterator[Chunk]]
    lossy: bool = False
    # How many frames it should have, if a table says so.
    rows: int | None = None
    # Whether the format fills it with black when an episode has no such camera.
    is_slot: bool = False
    kind: Kind = "colour"
    # Whether a loader finds each row's frame by its time, so that every row needs one.
    is_timed: bool = False
    # The means and then the deviations of its channels, from 0 to 1, if the dataset states them.
    statistics: list[float] | None = None


@dataclass(frozen=True)
class Remark:
    """What a reader has found in the dataset's books, without looking at a frame."""

    code: str
    key: str
    message: str
    is_error: bool = False
    is_dataset_wide: bool = False


@dataclass(frozen=True)
class StoredScene:
    """What it takes to render an episode again."""

    # For each frame: qpos, perhaps with the time before it and qvel after it.
    states: Array
    model: str = ""
    # Whether the frames were taken after each action, while the actions were replayed, as LIBERO's are.
    is_replayed: bool = False
    # For such frames, the arm's own joints.
    arm: Array | None = None
    # Whether its format stores pictures the right way up.
    is_upright: bool = False


@dataclass
class Episode:
    cameras: dict[str, StoredCamera]
    # A row for each frame.
    state: Array | None = None
    actions: Array | None = None
    scene: StoredScene | None = None
    # The keys of images that are neither colour nor depth from a camera.
    not_scanned: list[str] = field(default_factory=list)
    # The rows at which a new episode begins within this one.
    resets: list[int] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)


@dataclass(frozen=True)
class Format:
    name: str
    # The modules that it imports.
    needs: tuple[str, ...]
    # Given a folder or a file, and it must not fail.
    recognises: Callable[[Path], bool]
    # From the dataset's path, and the files that were recognised as part of it.
    list_episodes: Callable[[Path, list[Path]], Iterable[Entry]]
    open: Callable[[Entry], ContextManager[Episode]]
    # Which recognised paths make up one dataset: each alone, those of one folder, or all below the path that was given.
    gathers: Literal["alone", "folder", "tree"] = "alone"


def in_number_order(name: object) -> list[Any]:
    """A key for sorting, by which demo_2 comes before demo_10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]{1,30})", str(name)))]


def check_file(path: Path | str) -> None:
    """Name the usual reasons for which a file of a downloaded dataset does not open."""
    try:
        with open(path, "rb") as file:
            head = file.read(64)
    except FileNotFoundError as error:
        raise Unreadable(f"{path} is missing") from error
    if head.startswith(b"version https://git-lfs"):
        raise Unreadable(f"{path} is a Git LFS pointer, and not the file itself; fetch it with `git lfs pull`")
    if not head:
        raise Unreadable(f"{path} is empty")
