"""Noticing one array that stands for many frames."""

from __future__ import annotations

import sys
import weakref
from dataclasses import replace
from typing import Any

import numpy as np

from render_check.findings import Finding
from render_check.observations import faults
from render_check.streams.stream import Stream

# One more reference is the caller's variable. This many more, each frame written over the last, is a list.
_KEPT_REFERENCES = 2
_SAMPLES = 1000
# A real stack has equal frames only while nothing moves. It is looked at on this many of a stream's first changes.
_EQUAL_STACKS, _CHANGES_LOOKED_AT = 4, 12


class TensorWatch:
    """A simulator's own buffer is handed out as one tensor again and again, or as ever new views of it."""

    def __init__(self) -> None:
        self._place, self._fewest, self._sample = 0, 0, None
        self._views: dict[int, weakref.ref[Any]] = {}

    def check(self, tensor: Any) -> Finding | None:
        if tensor.data_ptr() != self._place:
            self._place, self._views, self._fewest, self._sample = tensor.data_ptr(), {}, 0, None
            return None
        self._views = {key: each for key, each in self._views.items() if each() is not None}
        self._views[id(tensor)] = weakref.ref(tensor)
        # Memory that was freed may be given out again, but not while an earlier tensor still holds it.
        count = sum(sys.getrefcount(each()) - 1 for each in self._views.values())
        self._fewest = min(self._fewest or count, count)
        if count <= self._fewest + _KEPT_REFERENCES:
            return None
        before, self._sample = self._sample, tensor[0].clone()
        if before is None or before.equal(tensor[0]):
            return None
        self._place = 0
        return replace(faults.kept_buffer(), severity="error", fix="Return image.clone() as the observation.")


class BufferWatch:
    def __init__(self) -> None:
        self._memory: weakref.ref[Any] | None = None
        self._container: int | None = None
        self._fewest: tuple[int, int] | None = None
        self._newest = b""
        # Where in that memory the last frame lay, and a sample of it.
        self._last: tuple[int, bytes] = 0, b""
        self._changes = self._equal_stacks = 0

    def check(self, array: Any, container: Any, stream: Stream, opens_episode: bool | None) -> list[Finding]:
        """`opens_episode` is None for what is no observation."""
        found = self._kept_by_caller(array, container)
        if opens_episode is not None and self._changes < _CHANGES_LOOKED_AT:
            found = self._stack_of_one_frame(stream, opens_episode) or found
        return [found] if found else []

    def _kept_by_caller(self, array: Any, container: Any) -> Finding | None:
        """Reusing a buffer is fine, as vector envs do it. It is the references that pile up which give it away."""
        memory = array
        while isinstance(getattr(memory, "base", None), np.ndarray):
            memory = memory.base
        if self._memory is None or memory is not self._memory():
            self._memory, self._fewest = weakref.ref(memory), None
            return None
        before, self._last = self._last, (array.ctypes.data, array.flat[:: array.size // _SAMPLES | 1].tobytes())
        is_overwritten = before[0] == self._last[0] and before[1] != self._last[1]
        same_container, self._container = id(container) == self._container, id(container)
        counts = sys.getrefcount(memory), sys.getrefcount(container)
        fewest = self._fewest = (
            (min(counts[0], self._fewest[0]), min(counts[1], self._fewest[1])) if self._fewest else counts
        )
        piled_up = max(counts[0] - fewest[0], (counts[1] - fewest[1]) * same_container)
        return faults.kept_buffer() if is_overwritten and piled_up >= _KEPT_REFERENCES else None

    def _stack_of_one_frame(self, stream: Stream, opens_episode: bool) -> Finding | None:
        frames = [image.tobytes() for image in stream.frames_of(0)]
        if len(frames) < 2:
            self._changes = _CHANGES_LOOKED_AT
        elif frames[-1] != self._newest and not opens_episode:
            self._changes += 1
            self._equal_stacks = (self._equal_stacks + 1) * (len(set(frames)) == 1)
        self._newest = frames[-1]
        return faults.stack_of_one_frame() if self._equal_stacks == _EQUAL_STACKS else None
