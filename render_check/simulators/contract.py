"""What a simulator's file provides. It judges nothing, and imports its library only inside functions.

If the library keeps each camera's picture, the file has `shots(layer)`, which is asked after each call, so that
nothing is patched that may lie in a CUDA graph. Otherwise it has `patch(patches, take)`, and hands `take` a `Shot` for
each of the program's renders.
"""

from __future__ import annotations

import abc
from typing import Any, Callable, Hashable, NamedTuple

from render_check.findings import Finding
from render_check.frames.pixels import Array


class Reason(NamedTuple):
    """Why a camera's picture is not the one that the state gives."""

    cause: str
    fix: str
    # Of a fault that cannot be meant, where it is no mere lag.
    code: str = ""


class Shot(abc.ABC):
    """What one camera has given the program."""

    name: str
    # What tells it from other cameras, from call to call.
    identity: Hashable
    # Bytes shaped (worlds, height, width, 3), in NumPy or PyTorch. There is one world, or one for each env.
    pictures: Any
    # In seconds, the update period that the camera declares.
    period: float = 0

    @abc.abstractmethod
    def draw_again(self, worlds: list[int]) -> Array | None:
        """From the true poses, leaving all that the program has as it was. None while its period has not passed."""

    @abc.abstractmethod
    def why_stale(self) -> Reason:
        """After `draw_again` has given another picture."""

    def fault(self, layers: list[Any]) -> Finding | None:
        """What is wrong that no second picture would show. `layers` are the env, its members and what they wrap."""
        return None

    def env_among(self, members: list[list[Any]]) -> int | None:
        """For one world: whose it is, from the layers of each env of a batch."""
        return None


Take = Callable[[Callable[[], "Shot | None"]], None]
