"""A saved scene, rendered again in whatever GL state the env has left. It must come out as it did before.

What is saved is MuJoCo's abstract scene, which holds its own poses, colours, lights and camera. So neither physics
nor a random generator is touched. An upload, or a change to the MjrContext's settings, makes it out of date.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from render_check.contexts.records import Draw, MjrContextRecord
from render_check.findings import Finding, finding
from render_check.frames.pixels import Rgb
from render_check.sim.scene_copy import copy_scene

# Saving costs two renders, so a model that is randomised at every step is left alone for this many frames.
_RENEWAL_WAIT = 50
# The MjrContext's own settings that change the picture: fonts, lines, shadows, fog and the buffer that is drawn to.
_SETTINGS = (
    "fontScale",
    "lineWidth",
    "shadowClip",
    "shadowScale",
    "shadowSize",
    "fogStart",
    "fogEnd",
    "fogRGBA",
    "currentBuffer",
    "readPixelFormat",
    "readDepthMap",
    "offWidth",
    "offHeight",
)


@dataclass(frozen=True)
class _Reference:
    scene: Any
    picture: Rgb
    area: tuple[int, ...]
    revision: int
    settings: list[Any]


class Canary:
    def __init__(self, every: int) -> None:
        self._every = every
        self._frames_left = 0
        self._reference: _Reference | None = None
        # The saved picture and the last wrong one, top row first.
        self.evidence: tuple[Rgb, Rgb] | None = None

    def due(self, owner: MjrContextRecord, viewport: Any) -> bool:
        """Call once for each of the env's own frames."""
        self._frames_left -= 1
        if self._reference and self._reference.revision != owner.revision:
            self._reference, self._frames_left = None, min(self._frames_left, _RENEWAL_WAIT)
        if self._frames_left > 0:
            return False
        # Cameras of several sizes take turns, so the saved one's is waited for.
        return not self._reference or self._reference.area == _area(viewport) or self._frames_left < -_RENEWAL_WAIT

    def applies(self, owner: MjrContextRecord, viewport: Any) -> bool:
        """Only within the env's own viewport: the rest of the buffer may hold other cameras' pictures."""
        saved = self._reference
        now = _area(viewport), owner.revision, _settings(owner)
        return saved is not None and (saved.area, saved.revision, saved.settings) == now

    def check_next_frame(self) -> None:
        self._frames_left = min(self._frames_left, 0)

    def give_up(self) -> None:
        """Until the next interval."""
        self._reference, self._frames_left = None, self._every

    def save_reference(
        self, owner: MjrContextRecord, viewport: Any, scene: Any, model: Any, draw: Draw
    ) -> Finding | None:
        """Only call this when the monitor has found the context sound: the first frames are verified, not trusted."""
        scene = copy_scene(scene, model)
        picture = _picture(owner, viewport, scene, draw)
        self._reference = _Reference(scene, picture, _area(viewport), owner.revision, _settings(owner))
        if found := self.check(owner, viewport, draw):
            self.give_up()
            return replace(
                found, code="unstable", severity="warning", message="a scene rendered twice gave two pictures"
            )
        return None

    def check(self, owner: MjrContextRecord, viewport: Any, draw: Draw) -> Finding | None:
        assert self._reference
        self._frames_left = self._every
        expected, picture = self._reference.picture, _picture(owner, viewport, self._reference.scene, draw)
        if np.array_equal(picture, expected):
            return None
        from render_check.frames.classify import name_fault
        from render_check.frames.measure import nearly_equal

        if nearly_equal(expected, picture):
            return None
        # It stays due, so that each frame is refused until the renderer has recovered.
        self._frames_left, self.evidence = 0, (expected[::-1], picture[::-1])
        message = f"a saved scene no longer renders as it did: {name_fault(*self.evidence)[1]}"
        return finding("canary", message, cause="the GL context's contents or the driver have changed")


def _area(viewport: Any) -> tuple[int, ...]:
    return viewport.left, viewport.bottom, viewport.width, viewport.height


def _settings(owner: MjrContextRecord) -> list[Any]:
    context = owner.reference()
    return [np.asarray(getattr(context, name, 0)).tolist() for name in _SETTINGS]


def _picture(owner: MjrContextRecord, viewport: Any, scene: Any, draw: Draw) -> Rgb:
    picture = np.zeros((viewport.height, viewport.width, 3), np.uint8)
    draw(owner, viewport, scene, picture)
    return picture
