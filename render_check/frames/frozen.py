"""Noticing a picture that stands still while the state moves. One that stands still alone is only at rest."""

from __future__ import annotations

import zlib
from typing import Any, Callable, NamedTuple

import numpy as np

from render_check.frames.arrays import is_numpy
from render_check.frames.pixels import Array
from render_check.frames.stats import FrameStats

# A slow body can stay within its pixels for a few frames, so it takes both a run and a real distance.
_REPEATS = 6
_MOVEMENT = 0.05


class _Run(NamedTuple):
    repeats: int
    checksum: float
    first_state: Array


class FrozenWatch:
    def __init__(self) -> None:
        self._previous: list[FrameStats] = []
        self._runs: dict[int, _Run] = {}

    def frozen(self, samples: list[FrameStats], images: Any, state: Callable[[int], Array | None]) -> dict[int, int]:
        """The images that are frozen, by their number in the flattened batch, each with its count of repeats."""
        previous, self._previous, runs, self._runs = self._previous, samples, self._runs, {}
        still = [number for number, (now, before) in enumerate(zip(samples, previous)) if now == before]
        if not still or state(still[0]) is None:
            return {}
        frozen = {}
        for number, checksum in zip(still, _checksums(images, still)):
            values, run = np.asarray(state(number), dtype=np.float64), runs.get(number)
            if run is None or run.checksum != checksum or values.shape != run.first_state.shape:
                self._runs[number] = _Run(1, checksum, values.copy())
                continue
            run = self._runs[number] = run._replace(repeats=run.repeats + 1)
            if run.repeats >= _REPEATS and np.abs(values - run.first_state).max(initial=0) > _MOVEMENT:
                frozen[number] = run.repeats
        return frozen


def _checksums(images: Any, numbers: list[int]) -> list[float]:
    """Of whole images, since a small object can move between the sampled rows."""
    if is_numpy(images):
        return [zlib.crc32(images[np.unravel_index(number, images.shape[:-3])].tobytes()) for number in numbers]
    import torch

    # Weighted by row and by column, so that a move changes it and no copy of the batch is needed.
    sums = [images.sum((axis, -1), dtype=torch.float32).nan_to_num(0, 0, 0).double() for axis in (-3, -2)]
    total = sum((each * torch.arange(1, each.shape[-1] + 1, device=each.device).sqrt()).sum(-1) for each in sums)
    return list(torch.as_tensor(total).reshape(-1)[numbers].tolist())
