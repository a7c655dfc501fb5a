"""A look at a hundred-odd values of each picture, which says where the rules are needed when not all can have them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from render_check.frames.arrays import is_float, is_numpy, on_host
from render_check.frames.pixels import Array
from render_check.streams.spec import StreamSpec

# Any square of a hundredth of the picture holds a point of this grid.
_SIDE = 11
# A step is unusual at this many times the largest of late, which fades by this factor at each frame.
_UNUSUAL, _FADING = 1.5, 0.98
# Pictures that stand still are looked at in groups of this size, each for as long as it takes to call one frozen.
_MOST_STILL, _FRAMES_OF_A_GROUP = 64, 8


class Glance:
    def __init__(self, spec: StreamSpec, envs: int) -> None:
        size = math.prod(spec.shape) // envs
        places = spec.axes.arrange(np.arange(size).reshape(spec.shape if envs == 1 else (1, *spec.shape[1:])))
        rows, columns = (((np.arange(_SIDE) + 0.5) * side / _SIDE).astype(int) for side in places.shape[-3:-1])
        grid = places[..., rows[:, None], columns, :].reshape(-1, _SIDE**2, places.shape[-1])
        turn = np.arange(_SIDE**2)
        chosen = [grid[:, turn, part.start + turn % (part.stop - part.start)] for part in spec.parts]
        self._places, self._envs = np.sort(np.concatenate(chosen, None)), envs
        self._indices: Any = np.unravel_index(self._places, spec.shape[envs > 1 :])
        self._ones = np.ones(len(self._places), np.float32)
        self._last: Any = np.nan
        # Within an episode, and across a reset.
        self._usual, self._usual_at_reset = np.zeros((2, envs), np.float32)
        self._frames = 0

    def unusual(self, array: Any, opening: Array | None) -> Array:
        """A flag for each env. `opening` says which begin an episode, if any does."""
        values = self._values(array)
        steps, self._last = np.abs(values - self._last) @ self._ones, values
        usual = self._usual if opening is None else np.where(opening, self._usual_at_reset, self._usual)
        is_usual = (steps <= _UNUSUAL * usual) & values.any(1)
        if opening is not None:
            self._usual_at_reset[:] = np.median(steps[opening])
            steps = np.where(opening, np.nan, steps)
        self._usual = np.fmax(self._usual * _FADING, steps)
        self._frames += 1
        if len(still := np.flatnonzero(steps == 0)):
            first = self._frames // _FRAMES_OF_A_GROUP * _MOST_STILL
            is_usual[still.take(range(first, first + _MOST_STILL), mode="wrap")] = False
        if is_float(array) and not math.isfinite(array.max()):
            is_usual[:] = False
        return np.asarray(~is_usual)

    def _values(self, array: Any) -> Array:
        if is_numpy(array) and array.flags.c_contiguous:
            return np.asarray(array.reshape(self._envs, -1).take(self._places, 1), np.float32)
        if not is_numpy(array) and is_numpy(self._indices[0]):
            self._indices = [array.new_empty(0).long().new_tensor(each) for each in self._indices]
        return on_host(array[(..., *self._indices)]).reshape(self._envs, -1).astype(np.float32)
