"""The description of a stream: its axes, its cameras, its stack, and each picture's kind and range of values."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from render_check.findings import InputError
from render_check.frames.arrays import is_bytes
from render_check.frames.kinds import KINDS, Kind, Range, guess_kind, kind_from_name, usual_range
from render_check.frames.layout import Axes, check_layout, find_axes, group_channels, some_of
from render_check.streams.roles import Role
from render_check.streams.stacks import CHANNELS, Stack, opens_padded, possible_stacks

# Along an axis that may be a stack or a row of cameras, this many pictures are traced.
_MOST_FRAMES = 8


@dataclass(frozen=True)
class Given:
    """What is known of a stream before its first frame. `batch_axes` says how many leading axes are a batch."""

    layout: str | None = None
    kind: Kind | None = None
    max_blank: float | None = None
    batch_axes: int = 0
    name: str = ""
    role: Role = "camera"
    # For how many steps after a reset a wrapper has said that it gives zeros.
    delay: int = 0

    def __post_init__(self) -> None:
        if self.layout is not None:
            check_layout(self.layout)
        if self.kind is not None and self.kind not in KINDS:
            raise InputError(f"kind is {self.kind!r}; choose from {', '.join(KINDS)}")
        if self.max_blank is not None and not 0 < self.max_blank <= 1:
            raise InputError(f"max_blank is {self.max_blank!r}; it is a share of the pixels, above 0 and at most 1")


class Part(NamedTuple):
    """The channels of one picture, such as one of two joined cameras."""

    start: int
    stop: int
    kind: Kind = "colour"
    # The values of black and white, if it is in colour or grey.
    range: Range = (0, 255)

    @property
    def channels(self) -> slice:
        return slice(self.start, self.stop)


@dataclass(frozen=True)
class StreamSpec:
    shape: tuple[int, ...]
    dtype: Any
    axes: Axes
    parts: tuple[Part, ...]
    stack: Stack | None = None
    role: Role = "camera"

    @property
    def leading(self) -> tuple[int, ...]:
        """The sizes of the axes that are not within a picture."""
        return tuple(size for size, axis in zip(self.shape, self.axes.letters) if axis not in "HWC")

    @property
    def pictures(self) -> int:
        """They are numbered along the leading axes, and then by part."""
        return math.prod(self.leading) * len(self.parts)

    @property
    def layout(self) -> str:
        letters, stack = self.axes.letters, self.stack
        if stack and stack.axis != CHANNELS:
            place = [place for place, axis in enumerate(letters) if axis not in "HWC"][stack.axis]
            letters = f"{letters[:place]}T{letters[place + 1 :]}"
        return letters.replace("?", "N")

    @property
    def kind(self) -> str:
        return "+".join(dict.fromkeys(part.kind for part in self.parts))

    def place_of(self, number: int) -> tuple[Any, ...]:
        """Where a picture is in the arranged array."""
        flat, part = divmod(number, len(self.parts))
        return (*map(int, np.unravel_index(flat, self.leading)), ..., self.parts[part].channels)

    def env_of(self, number: int) -> int | None:
        """Its index along the first axis that is a batch."""
        stack = self.stack
        along = zip(self.place_of(number), self.axes.leading, self.leading)
        batch = (
            index
            for axis, (index, letter, size) in enumerate(along)
            if not (stack and stack.axis == axis) and letter != "T" and (letter == "N" or size > 1)
        )
        return next(batch, None)

    def newest_places(self, env: int, *, is_batch: bool = True) -> list[tuple[Any, ...]]:
        """Of this env's pictures. Of a stack that is known as one, only those of the newest frame."""
        positions: list[Any] = [range(size)[-_MOST_FRAMES:] for size in self.leading]
        stack = self.stack
        if positions and is_batch and env < self.leading[0]:
            positions[0] = [env]
        frame = stack.newest if stack and stack.axis == CHANNELS else slice(0, self.parts[-1].stop)
        if stack and stack.axis != CHANNELS:
            positions[stack.axis] = [stack.newest.start]
        parts = [part.channels for part in self.parts if frame.start <= part.start < frame.stop]
        return [(*position, ..., each) for position in itertools.product(*positions) for each in parts]

    def plain(self) -> dict[str, Any]:
        stack = self.stack
        return {
            "role": self.role,
            "layout": self.layout,
            "kind": self.kind,
            "parts": [{"channels": [part.start, part.stop], "kind": part.kind} for part in self.parts],
            "stack": stack and {"frames": stack.frames, "newest": "last" if stack.newest_last else "first"},
        }

    def __str__(self) -> str:
        ranges = dict.fromkeys(
            "from {:.3g} to {:.3g}".format(*each.range) for each in self.parts if each.kind == "colour"
        )
        words = [f"{self.role}: {'x'.join(map(str, self.shape))} {self.dtype} as {self.layout}", self.kind, *ranges]
        if len(self.parts) > 1:
            words.append(f"{len(self.parts)} pictures on the channel axis")
        if self.stack:
            words.append(f"a stack of {self.stack.frames} with the newest {self.plain()['stack']['newest']}")
        return ", ".join(words)


def describe(array: Any, given: Given, stack: Stack | None = None) -> StreamSpec:
    """From one frame, and `stack` if frames were seen to move along one. Raises InputError if it holds no image."""
    axes = find_axes(array, given.layout, given.batch_axes)
    view, named = axes.arrange(array), kind_from_name(given.name)
    images, count = some_of(view), view.shape[-1]
    if stack is None:
        possible = list(possible_stacks(tuple(view.shape), axes.leading))
        stack = next((each for each in possible if opens_padded(each, view)), None)
        stack = stack or (possible[0] if "T" in axes.leading and possible else None)
    if stack and stack.axis == CHANNELS:
        images = images[..., stack.newest]
    kind = given.kind or (guess_kind(images[..., :3], named) if images.shape[-1] >= 3 else None)
    one_frame = []
    for group in group_channels(images, kind if count != 4 or given.kind else None):
        own = given.kind or guess_kind(images[..., group], named)
        span = usual_range(images[..., group]) if own == "colour" and not is_bytes(images) else (0, 255)
        one_frame.append(Part(group.start, group.stop, own, span))
    parts = (
        part._replace(start=start + part.start, stop=start + part.stop)
        for start in range(0, count, images.shape[-1])
        for part in one_frame
    )
    return StreamSpec(tuple(array.shape), array.dtype, axes, tuple(parts), stack, given.role)
