"""The labelled cases: a recorded scene's first episode, with one fault at a seeded place and size."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

import numpy as np

# Given the frames to spoil, the episode up to them, the same frames under each real fault, a size and a generator.
Spoil = Callable[[Any, Any, Any, float, Any], Any]
_PLACES = 2


def _band(frames: Any, size: float, random: Any, axis: int, *, at_edge: bool) -> tuple[slice, ...]:
    side = frames.shape[axis]
    width = max(1, round(size * side))
    start = int(random.choice([0, side - width]) if at_edge else random.integers(side - width + 1))
    return (*[slice(None)] * axis, slice(start, start + width))


def _put(frames: Any, place: Any, values: Any) -> Any:
    frames = frames.copy()
    frames[place] = np.broadcast_to(values, frames.shape)[place]
    return frames


def _noise(frames: Any, random: Any, channels: int = 3) -> Any:
    return np.broadcast_to(random.integers(0, 256, (*frames.shape[:3], channels), np.uint8), frames.shape)


def _heap(frames: Any, random: Any) -> Any:
    """As a buffer that was never written holds it: doubles, and runs of zeros."""
    doubles = (
        random.normal(size=frames.size // 8 + 1)
        * (random.random(frames.size // 512 + 1) < 0.7).repeat(64)[: frames.size // 8 + 1]
    )
    return doubles.view(np.uint8)[: frames.size].reshape(frames.shape)


FAULTS: dict[str, Spoil] = {
    "black": lambda frames, *_: 0 * frames,
    "nearly black": lambda frames, *_: 0 * frames + 2,
    "white": lambda frames, *_: 0 * frames + 255,
    "grey": lambda frames, *_: 0 * frames + 128,
    "noise": lambda frames, _, __, size, random: _noise(frames, random),
    "grey noise": lambda frames, _, __, size, random: _noise(frames, random, 1),
    "unwritten": lambda frames, _, __, size, random: _heap(frames, random),
    "rows of noise": lambda frames, _, __, size, random: _put(
        frames, _band(frames, size / 2, random, 1, at_edge=False), _noise(frames, random)
    ),
    "black rows": lambda frames, _, __, size, random: _put(frames, _band(frames, size, random, 1, at_edge=True), 0),
    "black columns": lambda frames, _, __, size, random: _put(frames, _band(frames, size, random, 2, at_edge=True), 0),
    "dead channel": lambda frames, _, __, size, random: _put(frames, (..., int(random.integers(3))), 0),
    "frozen": lambda frames, before, *_: np.broadcast_to(before[-1], frames.shape),
    "upside down": lambda frames, *_: frames[:, ::-1],
    "mirrored": lambda frames, *_: frames[:, :, ::-1],
    "blue first": lambda frames, *_: frames[..., ::-1],
    "bodies lost": lambda _, __, real, *___: real["bare"],
    "other textures": lambda _, __, real, *___: real["foreign"],
}
# These also get a case in which they last from the episode's first frame to its last.
_THROUGHOUT = ("black", "noise", "unwritten", "upside down", "blue first")


@dataclass(frozen=True)
class Case:
    """With no `fault` it is sound. `episodes` are played in order, and only the last can have the fault."""

    scene: Path
    held_out: bool
    fault: str
    first: int
    last: int
    episodes: list[Any]
    states: Any

    @property
    def name(self) -> str:
        return f"{self.scene.stem} {self.fault or 'sound'} {self.first}-{self.last}"


def cases_of(path: Path) -> Iterator[Case]:
    recorded = dict(np.load(path))
    (right, *others), states = recorded["frames"], np.roll(recorded["states"], -1, axis=0)
    held_out, count = bool(recorded["held_out"]), len(right)
    yield Case(path, held_out, "", 0, count - 1, [*others, right], states)
    for fault, spoil in FAULTS.items():
        random = np.random.default_rng(zlib.crc32(f"{path.stem} {fault}".encode()))
        starts = random.integers(6, count - 10, _PLACES).tolist()
        spans = [(first, min(first + int(random.integers(8, 24)), count)) for first in starts]
        for first, end in spans + ([(0, count)] if fault in _THROUGHOUT else []):
            real = {name: recorded[name][0, first:end] for name in ("bare", "foreign")}
            frames = right.copy()
            frames[first:end] = spoil(right[first:end], right[:first], real, random.uniform(0.1, 0.6), random)
            # Black rows in a black sky, or a frozen picture of a scene at rest, spoil nothing.
            if (np.abs(frames.astype(int) - right).max(-1) > 8).mean((1, 2)).max() > 0.005:
                yield Case(path, held_out, fault, first, end - 1, [*others, frames], states)
