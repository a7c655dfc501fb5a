"""Noticing a picture that stands still while the state moves. One that stands still alone is only at rest."""

from __future__ import annotations

import zlib
from typing import Any, Callable, NamedTuple

import numpy as np

from render_check.frames.arrays import is_numpy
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

    def frozen(self, still: dict[int, Any], state_of: Callable[[int], Array | None]) -> dict[int, int]:
        """`still` has, by number, the pictures whose grids are unchanged. Returns how long each frozen one is."""
        runs, self._runs, frozen = self._runs, {}, {}
        if not still or state_of(next(iter(still))) is None:
            return {}
        for (number, _), checksum in zip(still.items(), _checksums(list(still.values()))):
            values, run = np.asarray(state_of(number), dtype=np.float64), runs.get(number)
            if run is None or run.checksum != checksum or values.shape != run.first_state.shape:
                self._runs[number] = _Run(1 + (run is None), checksum, values.copy())
                continue
            run = self._runs[number] = run._replace(frames=run.frames + 1)
            if run.frames >= EQUAL_FRAMES and np.abs(values - run.first_state).max(initial=0) > MOVEMENT:
                frozen[number] = run.frames
        return frozen


def _checksums(images: list[Any]) -> list[float]:
    """Of whole pictures, since a small object can move between the points of the grid."""
    if is_numpy(images[0]):
        return [zlib.crc32(image.tobytes()) for image in images]
    import torch

    # Weighted by row and by column, so that a move changes it.
    sums = [
        torch.stack([each.sum((axis, -1), dtype=torch.float32) for each in images]).nan_to_num(0, 0, 0).double()
        for axis in (0, 1)
    ]
    down, across = ((each * torch.arange(1, each.shape[-1] + 1).to(each).sqrt()).sum(-1) for each in sums)
    return list((down + across).tolist())
