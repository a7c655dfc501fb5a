"""Recognising a frame stack, by its zeros at the start or by the way that its frames move along.

A stack's older frames are still checked. Knowing that it is one only explains two things about them: that they were
judged when they were new, and that they are zeros after a reset. All arrays here are arranged.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Iterator

import numpy as np

from render_check.frames.arrays import copy_of, on_host
from render_check.frames.pixels import Array

CHANNELS = -1
# Zeros are taken for padding this long, which covers stacks of frames that are several steps apart.
_LONGEST_PADDING = 16
# A stack has moved along by the time that its frames have changed this often within an episode.
_CHANGES_TO_FIND_IT = 8
_ENVS_LOOKED_AT = 8


@dataclass(frozen=True)
class Stack:
    # A leading axis or CHANNELS, that axis's length, and how much of it one frame takes.
    axis: int
    length: int
    width: int = 1
    newest_last: bool = True
    # Whether frames were seen to move along it.
    confirmed: bool = False

    @property
    def frames(self) -> int:
        return self.length // self.width

    @property
    def newest(self) -> slice:
        return slice(self.length - self.width, self.length) if self.newest_last else slice(0, self.width)

    @property
    def older(self) -> slice:
        return slice(0, self.length - self.width) if self.newest_last else slice(self.width, self.length)

    @property
    def longest_padding(self) -> int:
        # Zeros at the end are as likely a dead camera, so they get no more time than the stack needs to fill.
        return max(_LONGEST_PADDING, self.frames) if self.newest_last or self.confirmed else self.frames

    def one_newer(self, place: slice) -> slice:
        """Where the frames now at `place` were one step ago."""
        move = self.width if self.newest_last else -self.width
        return slice(place.start + move, place.stop + move)

    def cut(self, rows: Any, place: slice) -> Any:
        return rows[..., place] if self.axis == CHANNELS else rows[(slice(None),) * self.axis + (place,)]


def possible_stacks(shape: tuple[int, ...], leading: str) -> Iterator[Stack]:
    """Each way in which an arranged array could be a stack. An axis that the user has called T is the only way."""
    ways = [(axis, 1) for axis in reversed(range(len(leading))) if leading[axis] in "T?"]
    if "T" not in leading:
        ways += [(CHANNELS, width) for width in range(1, shape[-1]) if shape[-1] % width == 0]
    for axis, width in ways:
        if shape[axis] > 1:
            yield from (Stack(axis, shape[axis], width, newest_last) for newest_last in (True, False))


def opens_padded(stack: Stack, view: Any) -> bool:
    """Whether this first frame of a stream is zeros except for the stack's newest frame."""
    if stack.axis == CHANNELS and stack.length == 3:
        return False  # as likely a red or a blue picture
    return not bool(stack.cut(view, stack.older).any()) and bool(stack.cut(view, stack.newest).any())


class StackSearch:
    """Looks at a stream's first few changes, in its first few envs."""

    def __init__(self, view: Any, leading: str, *, is_known: bool) -> None:
        self._possible, self._is_known = list(possible_stacks(tuple(view.shape), leading)), is_known
        self.opens_padded = any(opens_padded(each, view) for each in self._possible)
        self._changes_left = _CHANGES_TO_FIND_IT if self._possible else 0
        self._envs = slice(_ENVS_LOOKED_AT if leading[:1] == "N" else None)
        self._before: Any = None

    @property
    def is_on(self) -> bool:
        return self._changes_left > 0

    def look(self, view: Any, opens_episode: bool) -> Stack | None:
        """A stack, if this frame shows one that was not known."""
        rows = on_host(copy_of(view[self._envs][..., :: max(1, view.shape[-3] // 10), :, :]))
        before, self._before = self._before, rows
        if before is None or np.array_equal(rows, before):
            return None
        if moved := next((each for each in self._possible if _has_moved(each, rows, before)), None):
            self._changes_left, self._before = 0, None
            return replace(moved, confirmed=True)
        likely = (each for each in self._possible if not self._is_known and _only_newest_changed(each, rows, before))
        if stack := next(likely, None):
            self._is_known = True
        elif not opens_episode:
            self._changes_left -= 1
        return stack


def _has_moved(stack: Stack, rows: Any, before: Any) -> bool:
    """Whether, in any env of a batch, the older frames have changed into what the newer ones were, and not to zeros."""
    older = stack.cut(rows, stack.older)
    moved = _equal(stack, older, stack.cut(before, stack.one_newer(stack.older)))
    return bool((moved & ~_equal(stack, older, stack.cut(before, stack.older)) & ~_equal(stack, older, 0)).any())


def _only_newest_changed(stack: Stack, rows: Any, before: Any) -> bool:
    """Whether one of several equal grey channels has changed, as when a stack's still scene first moves."""
    older = stack.cut(rows, stack.older)
    if stack.axis != CHANNELS or stack.width != 1 or not bool(older.any()):
        return False
    return bool(
        (_equal(stack, older, stack.cut(before, stack.one_newer(stack.older))) & ~_equal(stack, rows, before)).any()
    )


def _equal(stack: Stack, a: Any, b: Any) -> Array:
    count = len(a) if a.ndim > 3 and stack.axis != 0 else 1
    return on_host((a == b).reshape(count, -1).all(1))
