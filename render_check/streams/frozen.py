"""Noticing a picture that stands still while the state moves. One that stands still alone is only at rest."""

from __future__ import annotations

import zlib
from typing import Callable, NamedTuple

import numpy as np

from render_check.frames.pixels import Array

# A slow body can stay within its pixels for a few frames, so it takes both a run of equal frames and a real distance.
EQUAL_FRAMES = 6
MOVEMENT = 0.05


class _Run(NamedTuple):
    frames: int
    checksum: float
    first_state: Array


class FrozenWatch:
    def __init__(self) -> None:
        self._runs: dict[int, _Run] = {}

    def frozen(self, still: dict[int, Array], state_of: Callable[[int], Array | None]) -> dict[int, int]:
        """`still` has, by number, the pictures whose grids are unchanged. Returns how long each frozen one is."""
        runs, self._runs, frozen = self._runs, {}, {}
        if not still or state_of(next(iter(still))) is None:
            return {}
        for number, image in still.items():
            checksum = zlib.crc32(image.tobytes())  # of it all, as a small object can move between the grid's points
            values, run = np.asarray(state_of(number), dtype=np.float64), runs.get(number)
            if run is None or run.checksum != checksum or values.shape != run.first_state.shape:
                self._runs[number] = _Run(1 + (run is None), checksum, values.copy())
                continue
            run = self._runs[number] = run._replace(frames=run.frames + 1)
            if run.frames >= EQUAL_FRAMES and np.abs(values - run.first_state).max(initial=0) > MOVEMENT:
                frozen[number] = run.frames
        return frozen
