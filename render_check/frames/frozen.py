"""Noticing a picture that stands still while the state moves. One that stands still alone is only at rest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from render_check.frames.layout import as_array, copy_of
from render_check.frames.signs import Signs

# A slow body can stay within its pixels for a few frames, so it takes both a run and a real distance.
_REPEATS = 6
_MOVEMENT = 0.05
# Images of one batch that are followed at once; each costs a copy.
_MOST_FOLLOWED = 8


class FrozenWatch:
    def __init__(self) -> None:
        self._previous: list[Signs] = []
        # By position in the batch: the repeats so far, and the image and state at the first.
        self._runs: dict[int, tuple[int, Any, Any]] = {}

    def frozen(self, signs: list[Signs], image: Callable[[int], Any], state: Callable[[int], Any]) -> dict[int, int]:
        """The images that are frozen, each with its number of repeats."""
        previous, self._previous, runs, self._runs = self._previous, signs, self._runs, {}
        frozen = {}
        for index, (now, before) in enumerate(zip(signs, previous, strict=False)):
            if now != before or (index not in runs and len(self._runs) >= _MOST_FOLLOWED):
                continue
            if (values := state(index)) is None:
                break
            values, (repeats, first_image, first_values) = as_array(values), runs.get(index, (0, None, None))
            if not repeats or values.shape != first_values.shape or not bool((image(index) == first_image).all()):
                self._runs[index] = 1, copy_of(image(index)), copy_of(values)
                continue
            self._runs[index] = repeats + 1, first_image, first_values
            moved = np.prod(tuple(values.shape)) and float(abs(values * 1.0 - first_values).max()) > _MOVEMENT
            if repeats + 1 >= _REPEATS and moved:
                frozen[index] = repeats + 1
        return frozen
