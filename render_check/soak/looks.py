"""The guard's pixel rules on an env's frames. A fault that comes at the same step of both plays agrees with itself."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from render_check.envs import inside
from render_check.findings import Finding
from render_check.frames.arrays import on_host
from render_check.frames.finder import leaves
from render_check.frames.layout import guess_axes
from render_check.frames.roles import role_of
from render_check.frames.stream import StreamChecker, Suspect, verdicts
from render_check.policy import Role

# The other rules need the guard's canary to tell a fault from an empty or finely patterned view.
_CODES = ("black", "white", "not-finite", "stale")
_FIX = "Wrap the env in render_check.guard, which traces each image back to what the renderer drew."


class Looks:
    def __init__(self) -> None:
        self._streams: dict[str, tuple[StreamChecker, Role | None]] = {}
        # The checksums of what the renderer drew for this frame and the one before, and whether any of it is blank.
        self._drawn: set[int] = set()
        self._drawn_before: set[int] = set()
        self._drew_blank = False

    def note_drawn(self, pixels: Any) -> None:
        self._drawn.add(zlib.crc32(np.ascontiguousarray(pixels).data))
        self._drew_blank = self._drew_blank or not pixels.any()

    def judge(self, rendered: Mapping[str, Any], env: Any, positions: Any, *, new_episode: bool) -> tuple[Finding, ...]:
        """`rendered` has what each camera gave for one frame."""
        suspects = list(self._suspects(rendered, positions, new_episode))
        facts: dict[str, Any] = {}
        if suspects:
            facts.update(
                declared_delay=inside.declared_delay(env),
                # The envs of a batch begin their episodes unseen.
                ends_episode=bool(inside.batch_size(env)),
                renderer_ran=bool(self._drawn),
                drawn_so=self._drew_blank,
                nothing_moved_in_view=bool(self._drawn & self._drawn_before),
            )
        self._drawn_before, self._drawn, self._drew_blank = self._drawn, set(), False
        judged = verdicts(replace(each, evidence=replace(each.evidence, **facts)) for each in suspects)
        return tuple(each.finding for each in judged)

    def _suspects(self, rendered: Mapping[str, Any], positions: Any, new_episode: bool) -> Iterator[Suspect]:
        for key, array in ((key, on_host(each)) for name in rendered for key, each in leaves(rendered[name], name)):
            if key not in self._streams:
                self._streams[key] = (
                    StreamChecker(name=key),
                    role_of(key, array, 0) if guess_axes(array.shape) else None,
                )
            checker, role = self._streams[key]
            if role is None:
                continue
            checker.begin_episode(new_episode)
            for each in checker.check(array, positions):
                if each.finding.code in _CODES:
                    found = replace(each.finding, key=key, message=f"in {key}: {each.finding.message}", fix=_FIX)
                    yield Suspect(found, replace(each.evidence, role=role))
