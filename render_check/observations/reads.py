"""The frames that have been read back lately, copied before any wrapper could change them."""

from __future__ import annotations

import weakref
from collections import deque
from typing import Any, Callable, Iterable, Tuple

import numpy as np

from render_check.contexts.records import MjrContextRecord
from render_check.frames.pixels import Array
from render_check.sim.depth import Projection
from render_check.sim.updates import SceneUpdate, state_bytes
from render_check.sim.viewpoints import Viewpoint, viewpoint_of

# Earlier calls are kept as far as they fit into both. Of one call, the latest reads are.
MOST_CALLS, _MOST_BYTES = 8, 64_000_000
_MOST_READS = 4096
# At these of a camera's frames, its env is searched for the data that what is drawn is copied from.
_FRAMES_WITH_SEARCH = 3, 15
# A simulator's clock, and its state.
Moment = Tuple[float, bytes]


class Read:
    def __init__(self, content: bytes, shape: tuple[int, ...], camera: Any = None) -> None:
        """`content` has the lowest row first."""
        self.content, self.shape, self.viewpoint = content, shape, _NO_VIEWPOINT
        # What tells it from the other reads of its env in one call.
        self.camera = camera, shape
        # What it shows, and a way to the simulator's data that it was drawn from.
        self.moment: Moment | None = None
        self.data: Callable[[], Any] = type(None)
        # Which env of a batch it is of, once that is known.
        self.env: int | None = None
        # Only for depth.
        self.projection: Projection | None = None
        # Left behind: it was drawn from a copy of the simulator's data, and the two have now parted.
        self.from_last_episode = self.is_left_behind = False

    @property
    def pixels(self) -> Array:
        """Height x width x channels, upright."""
        pixels: Array = np.ndarray(self.shape, np.float32 if self.projection else np.uint8, self.content)
        return pixels[::-1]

    def present(self) -> Moment | None:
        """Of the data that it was drawn from. A worker's is the moment itself."""
        data = self.data()
        return data if data is None or type(data) is tuple else (data.time, state_bytes(data))


_NO_VIEWPOINT = Viewpoint()


class Reads:
    def __init__(self, originals_of: Callable[[Any], Iterable[Any]]) -> None:
        """`originals_of` gives, for an MjData, the others of its env that have the same state."""
        self._originals_of = originals_of
        self._originals: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()
        # Those of the present call into the env, and those of earlier calls with the latest first.
        self.now: list[Read] = []
        self.earlier: deque[list[Read]] = deque(maxlen=MOST_CALLS)
        # gymnasium reads depth with every frame, so it is kept only while someone may want it.
        self.keeps_depth = True
        # By renderer and camera, with how often it has drawn. Each is made anew whenever that count has doubled.
        self._viewpoints: dict[tuple[int, int], tuple[Viewpoint, int]] = {}

    def note_render(self, record: MjrContextRecord) -> None:
        """Called between a render and its read-back, where time costs least."""
        if update := record.scene_update:
            key = id(record), update.camera_id
            viewpoint, count = self._viewpoints.get(key, (_NO_VIEWPOINT, 0))
            if not count and len(self._viewpoints) > _MOST_READS:
                self._viewpoints.clear()
            # robosuite hides its markers only after the first frames of a reset, so those are looked at again.
            is_due = not count & (count + 1) or (viewpoint.markers and count < 8 * MOST_CALLS)
            self._viewpoints[key] = viewpoint_of(update) if is_due else viewpoint, count + 1
            if count in _FRAMES_WITH_SEARCH and (data := update.data()) is not None:
                for original in self._originals_of(data):
                    self._originals[data] = weakref.ref(original)

    def add(self, rgb: Any, depth: Any, width: int, height: int, record: MjrContextRecord | None) -> None:
        update = record.scene_update if record else None
        if rgb is not None and len(content := rgb.tobytes()) >= 3 * width * height:
            self._add(content, (height, width, 3), record, update)
        if depth is not None and self.keeps_depth and record and update and (scene := update.scene()) is not None:
            read = self._add(depth.tobytes(), (height, width, 1), record, update)
            read.projection = Projection.of(scene, record.reference())

    def _add(self, content: bytes, shape: tuple[int, ...], record: Any, update: SceneUpdate | None) -> Read:
        read = Read(content, shape, update and update.camera_id)
        if update:
            read.moment, read.data = (update.time, update.state), update.data
            read.viewpoint = self._viewpoints.get((id(record), update.camera_id), (_NO_VIEWPOINT,))[0]
            if self._originals and (original := self._originals.get(update.data(), type(None))()) is not None:
                read.is_left_behind = state_bytes(original) != update.state
        self.now.append(read)
        if len(self.now) * len(content) > 4 * _MOST_BYTES or len(self.now) > _MOST_READS:
            del self.now[0]
        return read

    def end_call(self) -> None:
        if self.now:
            self.earlier.appendleft(self.now)
            while len(self.earlier) > 1 and len(self.earlier) * len(self.now) * len(self.now[0].content) > _MOST_BYTES:
                self.earlier.pop()
            self.now = []
