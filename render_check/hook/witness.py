"""What the monitor and the canaries have to say about the rendering done during one call into an env."""

import threading
from typing import Any

from render_check.contexts.journal import Entry
from render_check.contexts.monitor import the_monitor
from render_check.contexts.records import Draw, Owner
from render_check.findings import Finding
from render_check.frames.pixels import Rgb
from render_check.hook.canary import Canary

# A right frame in a twin's context, and a renderer that has been harmed but has not yet drawn.
_HARMLESS_SO_FAR = ("borrowed-context", "freed-under-other", "not-covered")
_MOST_READS_KEPT = 64


class Witness:
    def __init__(self, canary_every: int | None, *, repair: bool) -> None:
        monitor = the_monitor()
        monitor.hold("guard-repair" if repair else "guard", protect=repair)
        self._observers, self._canary_every = monitor.state.observers, canary_every
        self._outer: Any = None
        self._thread: int | None = None
        self.canaries = self.repairs = 0
        self.clear()

    def clear(self) -> None:
        self._unjudged = False
        self.findings: list[Finding] = []
        # The colour buffers that were read back, before any wrapper changed them.
        self.reads: list[tuple[Any, int, int]] = []
        # The renderers that drew wrongly, and those that drew without fault, with the thread that they drew on.
        self.culprits: list[Owner] = []
        self._sound: dict[Owner, tuple[Draw, int]] = {}
        self.evidence: tuple[Rgb, Rgb] | None = None

    def begin(self) -> None:
        if self._unjudged:  # the last call ended in an exception
            self.end()
            self.clear()
        self._unjudged = True
        thread = self._thread = threading.get_ident()
        self._outer, self._observers[thread] = self._observers.get(thread), self

    def end(self) -> None:
        if self._thread is not None:
            if self._outer is None:
                self._observers.pop(self._thread, None)
            else:
                self._observers[self._thread] = self._outer
            self._thread = self._outer = None

    def found(self, entry: Entry) -> None:
        self.repairs += entry.repaired
        if not entry.repaired and (entry.finding.severity == "error" or entry.finding.code not in _HARMLESS_SO_FAR):
            self.findings.append(entry.finding)

    def read(self, rgb: Any, width: int, height: int) -> None:
        if len(self.reads) < _MOST_READS_KEPT:
            self.reads.append((rgb, width, height))

    def rendered(self, owner: Owner, viewport: Any, scene: Any, failed: bool, draw: Draw) -> None:
        if failed:
            self.culprits.append(owner)
            return
        if self._canary_every is None:
            return
        self._sound[owner] = draw, threading.get_ident()
        canary = owner.canary = owner.canary or Canary(self._canary_every)
        if canary.due(owner):
            self._note(
                owner,
                canary,
                canary.sing(owner, draw) if canary.ready(owner) else canary.renew(owner, viewport, scene, draw),
            )
            draw(owner, viewport, scene, None)  # puts the env's own picture back, for it to read

    def second_opinion(self) -> None:
        """On suspicion, have each canary sing now; or, if its context is out of reach, at its next frame."""
        for owner, (draw, thread) in self._sound.items():
            canary, gl = owner.canary, owner.gl
            in_reach = thread == threading.get_ident() and gl and gl.driver.current() == gl.handle and not owner.freed
            if in_reach and canary.ready(owner):
                self._note(owner, canary, canary.sing(owner, draw))
            else:
                canary.hurry()

    def _note(self, owner: Owner, canary: Canary, found: Finding | None) -> None:
        self.canaries += 1
        if found:
            self.findings.append(found)
            self.culprits.append(owner)
            self.evidence = canary.evidence
