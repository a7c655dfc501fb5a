"""The guard's pixel rules on an env's frames. A fault that comes at the same step of both plays agrees with itself."""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from render_check.envs import inside
from render_check.findings import Finding
from render_check.frames.arrays import on_host
from render_check.frames.finder import leaves
from render_check.frames.layout import guess_axes
from render_check.frames.roles import role_of
from render_check.frames.stream import StreamChecker, Suspect, verdicts
from render_check.policy import LONG_BLANK_RUN, Evidence, Role

# The other rules need the guard's canary to tell a fault from an empty or finely patterned view.
_CODES = ("black", "white", "not-finite", "stale")
_FIX = "Wrap the env in render_check.guard, which traces each image back to what the renderer drew."
# In so many first frames, each camera is looked for among the drawings.
_FRAMES_TO_MATCH = 8


class _Drawing(NamedTuple):
    checksum: int
    is_blank: bool
    # The sum of its bytes, which a flip keeps. Only while cameras are looked for.
    total: int | None


@dataclass
class _Camera:
    checker: StreamChecker
    role: Role | None
    # Which of a frame's drawings it shows, and how many those are. None if wrappers change it, or it comes late.
    source: tuple[int, int] | None = None
    # Whether it has been blank since the renderer drew it so.
    is_drawn_blank: bool = False

    def among(self, drawings: list[_Drawing]) -> list[_Drawing]:
        """Those that it may show."""
        return [drawings[self.source[0]]] if self.source and self.source[1] == len(drawings) else drawings


class Looks:
    def __init__(self) -> None:
        self._cameras: dict[str, _Camera] = {}
        # What the renderer drew for each of the latest frames. The last is for the one that is being made.
        self._drawn: deque[list[_Drawing]] = deque([[], []], maxlen=LONG_BLANK_RUN)
        self._frames, self._is_watched = 0, False

    def note_drawn(self, pixels: Any) -> None:
        total = _total(pixels) if self._frames < _FRAMES_TO_MATCH else None
        self._drawn[-1].append(_Drawing(zlib.crc32(np.ascontiguousarray(pixels).data), not pixels.any(), total))
        self._is_watched = True

    def judge(self, rendered: Mapping[str, Any], env: Any, positions: Any, *, new_episode: bool) -> tuple[Finding, ...]:
        """`rendered` has what each camera gave for one frame."""
        suspects = []
        for key, camera, array in self._arrays_in(rendered):
            camera.checker.begin_episode(new_episode)
            own = [each for each in camera.checker.check(array, positions) if each.finding.code in _CODES]
            camera.is_drawn_blank = any(each.evidence.blank for each in own) and self._drew_blank(camera, env)
            for each in own:
                found = replace(each.finding, key=key, message=f"in {key}: {each.finding.message}", fix=_FIX)
                suspects.append(Suspect(found, self._with_what_is_known(each.evidence, camera, env)))
        self._drawn.append([])
        self._frames += 1
        return tuple(each.finding for each in verdicts(suspects))

    def _arrays_in(self, rendered: Mapping[str, Any]) -> Iterator[tuple[str, _Camera, Any]]:
        for key, array in ((key, on_host(each)) for name in rendered for key, each in leaves(rendered[name], name)):
            if key not in self._cameras:
                role = role_of(key, array, 0) if guess_axes(array.shape) else None
                self._cameras[key] = _Camera(StreamChecker(name=key), role)
            camera, totals = self._cameras[key], [each.total for each in self._drawn[-1]]
            if self._frames < _FRAMES_TO_MATCH and (total := _total(array)) and totals.count(total) == 1:
                camera.source = totals.index(total), len(totals)
            if camera.role:
                yield key, camera, array

    def _drew_blank(self, camera: _Camera, env: Any) -> bool:
        recent = list(self._drawn)[-1 - inside.declared_delay(env) :]
        return camera.is_drawn_blank or any(each.is_blank for drawings in recent for each in camera.among(drawings))

    def _with_what_is_known(self, seen: Evidence, camera: _Camera, env: Any) -> Evidence:
        before, now = ({each.checksum for each in camera.among(self._drawn[place])} for place in (-2, -1))
        delay = inside.declared_delay(env)
        # A simulated sensor gives zeros for what is out of its range.
        may_be_range = seen.blank and camera.checker.describe()["kind"] == "depth"
        return replace(
            seen,
            role=camera.role or "unknown",
            declared_delay=delay,
            # The envs of a batch begin their episodes unseen.
            ends_episode=bool(inside.batch_size(env)) and seen.blank_run <= 1 + delay,
            # Where the drawing is not seen, a few black frames that repeat may be a game's change of scene.
            steady=seen.steady and self._is_watched,
            renderer_ran=bool(now),
            drawn_so=camera.is_drawn_blank or may_be_range,
            nothing_moved_in_view=bool(now & before),
        )


def _total(pixels: Any) -> int | None:
    return int(pixels.sum()) if pixels.dtype == np.uint8 else None
