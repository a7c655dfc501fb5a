"""A saved scene, rendered again in whatever GL state the env has left. It must come out as it did before.

What is saved is MuJoCo's abstract scene, which holds its own poses, colours, lights and camera. So neither physics
nor a random generator is touched. An upload, or a change to the MjrContext's settings, makes it out of date.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from render_check.contexts.records import MjrContextRecord
from render_check.findings import Finding, finding
from render_check.frames.classify import name_fault
from render_check.frames.measure import nearly_equal
from render_check.frames.pixels import Rgb
from render_check.sim.classic_render import Canvas
from render_check.sim.renders import Pictures, Render, check_render
from render_check.sim.scene_copy import copy_scene
from render_check.time_share import TimeShare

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

    def run(self, canvas: Canvas, model: Callable[[], Any]) -> tuple[Finding, Pictures] | None:
        """Only call this when the monitor has found the context sound: the first frames are verified, not trusted."""
        owner, viewport, wrong = canvas.record, canvas.viewport, []
        if is_new := not self.applies(owner, viewport):
            scene = copy_scene(canvas.scene, model())
            self._reference = _Reference(
                scene, canvas.pictures(scene)[0], _area(viewport), owner.revision, _settings(owner)
            )
        assert self._reference
        render = _SavedRender(canvas, self._reference, is_new)
        check_render(render, TimeShare(1), lambda *told: wrong.append(told), refuses_frames=True)
        # After a fault it stays due, so that each frame is refused until the renderer has recovered.
        self._frames_left = 0 if wrong else self._every
        if wrong and is_new:
            self.give_up()
        return next(iter(wrong), None)


@dataclass
class _SavedRender(Render):
    canvas: Canvas
    saved: _Reference
    is_new: bool

    def is_current(self) -> bool:
        return False  # nothing but drawing it shows what the context has become

    def draw_again(self) -> Pictures:
        return Pictures(self.saved.picture, *self.canvas.pictures(self.saved.scene))

    def differ(self, pictures: Pictures) -> bool:
        return not nearly_equal(*pictures)

    def explain(self, pictures: Pictures) -> Finding:
        cause = "the GL context's contents or the driver have changed"
        if self.is_new:
            return finding("unstable", "a scene rendered twice gave two pictures", severity="warning", cause=cause)
        return finding("canary", f"a saved scene no longer renders as it did: {name_fault(*pictures)[1]}", cause=cause)


def _area(viewport: Any) -> tuple[int, ...]:
    return viewport.left, viewport.bottom, viewport.width, viewport.height


def _settings(owner: MjrContextRecord) -> list[Any]:
    context = owner.reference()
    return [np.asarray(getattr(context, name, 0)).tolist() for name in _SETTINGS]
