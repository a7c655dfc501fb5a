"""The short way through the guard, for an observation whose images have just passed every check.

Each must again be this step's frame from the same camera, and look much like the last. Anything else, and one
observation in every few, goes the long way.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

_MOST_IN_A_ROW = 31


class SteadyImage(NamedTuple):
    key: str
    shape: tuple[int, ...]
    row_step: int
    # Each is given the sampled rows.
    is_traced: Callable[[bytes], bool]
    looks_alike: Callable[[bytes], bool]


class SteadyObservation:
    def __init__(self, observation: Any, images: list[SteadyImage]) -> None:
        self._type, self._size, self._images = type(observation), len(observation), images
        self._left = _MOST_IN_A_ROW

    def passes(self, observation: Any) -> bool:
        self._left -= 1
        if self._left < 0 or type(observation) is not self._type or len(observation) != self._size:
            return False
        for key, shape, row_step, is_traced, looks_alike in self._images:
            array = observation if self._type is np.ndarray else observation.get(key)
            if type(array) is not np.ndarray or array.shape != shape:
                return False
            rows = array[::row_step].tobytes()
            if not (is_traced(rows) and looks_alike(rows)):
                return False
        return True
