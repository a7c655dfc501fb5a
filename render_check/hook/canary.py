"""A saved scene, rendered again in whatever GL state the env has left. It must come out as it did before.

What is saved is MuJoCo's abstract scene, which holds its own poses, colours, lights and camera. So neither physics
nor a random generator is touched, and only a new context or an upload makes it out of date.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from render_check.contexts.records import Draw, Owner
from render_check.findings import Finding, finding
from render_check.frames.pixels import Rgb

# Renewing costs two renders, so a model that is randomised at every step is left alone for this many frames.
_RENEWAL_WAIT = 50


class Canary:
    def __init__(self, every: int) -> None:
        self._every = every
        self._frames_left = 0
        self._revision = -1
        self._saved: tuple[Any, Any, Rgb] | None = None  # viewport, scene and picture
        # The saved picture and the last wrong one, top row first.
        self.evidence: tuple[Rgb, Rgb] | None = None

    def ready(self, owner: Owner) -> bool:
        return self._saved is not None and self._revision == owner.revision

    def due(self, owner: Owner) -> bool:
        """Call once for each of the env's own frames."""
        self._frames_left -= 1
        if self._saved is not None and self._revision != owner.revision:
            self._saved, self._frames_left = None, min(self._frames_left, _RENEWAL_WAIT)
        return self._frames_left <= 0

    def hurry(self) -> None:
        self._frames_left = 0

    def renew(self, owner: Owner, viewport: Any, scene: Any, draw: Draw) -> Finding | None:
        """Only call this when the monitor has found the context sound: the first frames are verified, not trusted."""
        self._frames_left, self._revision = self._every, owner.revision
        viewport = type(viewport)(viewport.left, viewport.bottom, viewport.width, viewport.height)
        scene = copy.copy(scene)
        self._saved = viewport, scene, _picture(owner, viewport, scene, draw)
        if found := self.sing(owner, draw):
            self._saved = None
            return replace(
                found, code="unstable", severity="warning", message="a scene rendered twice gave two pictures"
            )
        return None

    def sing(self, owner: Owner, draw: Draw) -> Finding | None:
        if self._saved is None:
            return None
        self._frames_left = self._every
        viewport, scene, expected = self._saved
        picture = _picture(owner, viewport, scene, draw)
        if np.array_equal(picture, expected):
            return None
        from render_check.frames.measure import nearly_equal
        from render_check.frames.naming import name_fault

        if nearly_equal(expected, picture):
            return None
        # It stays due, so that each frame is refused until the renderer has recovered.
        self._frames_left, self.evidence = 0, (expected[::-1], picture[::-1])
        message = f"a saved scene no longer renders as it did: {name_fault(*self.evidence)[1]}"
        return finding("canary", message, cause="the GL context's contents or the driver have changed")


def _picture(owner: Owner, viewport: Any, scene: Any, draw: Draw) -> Rgb:
    picture = np.zeros((viewport.height, viewport.width, 3), np.uint8)
    draw(owner, viewport, scene, picture)
    return picture
