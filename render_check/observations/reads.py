"""The frames that MuJoCo has read back lately, copied before any wrapper could change them."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from render_check.contexts.records import MjrContextRecord
from render_check.frames.pixels import Array
from render_check.sim.depth import Projection
from render_check.sim.updates import SceneUpdate

_MOST_IN_A_CALL = 64
# Earlier calls are kept as far as they fit into both.
_MOST_CALLS, _MOST_BYTES = 8, 32_000_000


class Read:
    __slots__ = ("content", "from_last_episode", "projection", "shape", "update")

    def __init__(self, content: bytes, shape: tuple[int, ...], update: SceneUpdate | None) -> None:
        self.content, self.shape, self.update = content, shape, update
        # Only for depth.
        self.projection: Projection | None = None
        self.from_last_episode = False

    @property
    def pixels(self) -> Array:
        """Height x width x channels, upright."""
        pixels: Array = np.ndarray(self.shape, np.float32 if self.projection else np.uint8, self.content)
        return pixels[::-1]

    @property
    def camera_id(self) -> int | None:
        return self.update.camera_id if self.update else None


class Reads:
    def __init__(self) -> None:
        # Those of the present call into the env, and those of earlier calls with the latest first.
        self.now: list[Read] = []
        self.earlier: deque[list[Read]] = deque(maxlen=_MOST_CALLS)
        # gymnasium reads depth with every frame, so it is kept only while someone may want it.
        self.keeps_depth = True

    def add(self, rgb: Any, depth: Any, width: int, height: int, record: MjrContextRecord | None) -> None:
        if len(self.now) >= _MOST_IN_A_CALL:
            return
        update = record.scene_update if record else None
        if rgb is not None and len(content := rgb.tobytes()) >= 3 * width * height:
            self.now.append(Read(content, (height, width, 3), update))
        if depth is not None and self.keeps_depth and record and update and (scene := update.scene()) is not None:
            read = Read(depth.tobytes(), (height, width, 1), update)
            read.projection = Projection.of(scene, record.reference())
            self.now.append(read)

    def end_call(self) -> None:
        if self.now:
            self.earlier.appendleft(self.now)
            while len(self.earlier) > 1 and len(self.earlier) * len(self.now) * len(self.now[0].content) > _MOST_BYTES:
                self.earlier.pop()
            self.now = []
