"""What the monitor and the canaries have to say about the rendering that is done during one call into an env."""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import numpy as np

from render_check.contexts.journal import Entry
from render_check.contexts.monitor import Hold, the_monitor
from render_check.contexts.records import Draw, MjrContextRecord
from render_check.findings import Finding, check_failed
from render_check.frames.pixels import Rgb
from render_check.frames.rules import find_symptom
from render_check.frames.stats import measure_stats
from render_check.frames.stream import Suspect
from render_check.hook.canary import Canary
from render_check.policy import Evidence

_MOST_READS_KEPT = 64
# A frame with no level above this is all black once a wrapper has made it grey or smaller.
_NEARLY_BLACK = 8


class _Render(NamedTuple):
    viewport: Any
    scene: Any
    draw: Draw
    thread: int


class RenderObserver:
    def __init__(self, canary_every: int | None, *, repair: bool) -> None:
        self._state, self._canary_every, self._repair = the_monitor().state, canary_every, repair
        self._outer: Any = None
        self._thread: int | None = None
        self.canaries = self.repairs = 0
        self.clear()
        self._hold: Hold | None = None
        # Observed from here on, so that a failure to start the monitor is told at the first call.
        self.begin()
        self.end()
        self._unjudged = False

    def clear(self) -> None:
        self._unjudged = False
        self.suspects: list[Suspect] = []
        # Our own checks that failed.
        self.failures: list[Finding] = []
        # The colour buffers that were read back, before any wrapper changed them.
        self._reads: list[tuple[Any, int, int]] = []
        # The renderers that drew wrongly, and the latest frame of each that drew without fault.
        self.culprits: list[MjrContextRecord] = []
        self._sound: dict[MjrContextRecord, _Render] = {}
        self.evidence: tuple[Rgb, Rgb] | None = None

    def begin(self) -> None:
        if self._unjudged:  # the last call ended in an exception
            self.end()
            self.clear()
        self._unjudged = True
        thread = self._thread = threading.get_ident()
        observers = self._state.observers
        self._outer, observers[thread] = observers.get(thread), self
        self._hold = self._hold or Hold(protect=self._repair)

    def end(self) -> None:
        if self._thread is not None:
            if self._outer is None:
                self._state.observers.pop(self._thread, None)
            else:
                self._state.observers[self._thread] = self._outer
            self._thread = self._outer = None

    def release(self) -> None:
        """Let the monitor stop, once the renderers that were seen have been freed too."""
        self._hold = None

    def found(self, entry: Entry) -> None:
        self.repairs += entry.repaired
        self._add(entry.finding, repaired=entry.repaired)

    def read(self, rgb: Any, width: int, height: int) -> None:
        if len(self._reads) < _MOST_READS_KEPT:
            self._reads.append((rgb, width, height))

    def rendered(self, owner: MjrContextRecord, viewport: Any, scene: Any, failed: bool, draw: Draw) -> None:
        # The renderer can outlive the guard, and do harm when it is freed at last.
        if not owner.freed:
            owner.holds[self._repair] = self._hold
        if failed:
            self.culprits.append(owner)
        elif self._canary_every is not None:
            render = self._sound[owner] = _Render(viewport, scene, draw, threading.get_ident())
            canary = owner.canary = owner.canary or Canary(self._canary_every)
            if canary.due(owner, viewport):
                self._run_canary(owner, render)

    def run_canaries_now(self) -> None:
        """On suspicion. One whose context is out of reach runs at its next frame."""
        for owner, render in self._sound.items():
            gl = owner.gl
            in_reach = render.thread == threading.get_ident() and gl and gl.driver.current() == gl.handle
            if in_reach and not owner.freed and owner.canary.applies(owner, render.viewport):
                self._run_canary(owner, render)
            else:
                owner.canary.check_next_frame()

    def drawn(self) -> set[str]:
        """What the read-backs look like by themselves: the pixel rules' codes, and "" for a picture."""
        codes = set()
        for rgb, width, height in self._reads:
            if min(width, height) > 1:
                image = np.ravel(rgb)[: 3 * width * height].reshape(height, width, 3)
                symptom = find_symptom(measure_stats(image, "colour", (0, 1))[0], "colour", None, channels=3)
                codes.add("black" if image.max() <= _NEARLY_BLACK else symptom.code if symptom else "")
        return codes

    def _run_canary(self, owner: MjrContextRecord, render: _Render) -> None:
        canary, (viewport, scene, draw, _) = owner.canary, render
        try:
            if canary.applies(owner, viewport):
                found = canary.check(owner, viewport, draw)
            else:
                found = canary.save_reference(owner, viewport, scene, self._state.model_for(owner), draw)
        except Exception as error:
            canary.give_up()
            self.failures.append(check_failed("the canary", error))
            return
        finally:
            draw(owner, viewport, scene, None)  # puts the env's own picture back, for it to read
        self.canaries += 1
        if found:
            self._add(found)
            self.culprits.append(owner)
            self.evidence = canary.evidence

    def _add(self, found: Finding, *, repaired: bool = False) -> None:
        if found.code == "check-failed":
            self.failures.append(found)
        elif all(each.finding != found for each in self.suspects):
            evidence = Evidence(found.code, from_renderer=True, proven=found.severity == "error", repaired=repaired)
            self.suspects.append(Suspect(found, evidence))
