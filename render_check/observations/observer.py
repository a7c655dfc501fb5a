"""What the monitor and the canaries have to say about the rendering that is done during one call into an env."""

from __future__ import annotations

import sys
import threading
import weakref
from typing import Any, Callable, NamedTuple

from render_check.contexts import sites
from render_check.contexts.journal import JournalEntry
from render_check.contexts.monitor import Hold, the_monitor
from render_check.contexts.records import Claimant, Draw, MjrContextRecord
from render_check.findings import Finding, check_failed
from render_check.frames.arrays import on_host
from render_check.frames.pixels import Rgb
from render_check.observations.canary import Canary
from render_check.observations.reads import Reads
from render_check.renderers.watching import watch_renderers
from render_check.sim.classic_render import Canvas
from render_check.sim.watch import watch_state
from render_check.simulators.contract import Shot
from render_check.streams.policy import Suspect, of_witness

_MOST_SHOTS = 256


class _Render(NamedTuple):
    viewport: Any
    # Not kept alive, since dm_control makes and frees a large one for every frame.
    scene: weakref.ref[Any]
    draw: Draw
    thread: int


class RenderObserver:
    def __init__(self, reads: Reads, canary_every: int | None, ignored: frozenset[str], *, repair: bool) -> None:
        self._reads, self._ignored = reads, ignored
        self._state, self._canary_every, self._repair = the_monitor().state, canary_every, repair
        self._outer: Any = None
        self._thread: int | None = None
        # The thread of the latest call, and what takes over the renderers that are seen when they draw outside a call.
        self._last_thread = 0
        # Called after each render that went well, with the monitor's own arguments.
        self.after_render: Callable[[MjrContextRecord, Any, Any], None] | None = None
        self.claimant: weakref.ref[Claimant] | None = None
        self.canaries = self.repairs = self.context_checks = self.state_checks = 0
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
        self.saw_rendering = self.was_state_checked = self.has_run_canaries = self.is_simulated = False
        self._readers: list[Callable[[], Any]] = []
        self.shots: list[Shot] = []
        # The renderers that drew wrongly, and the latest frame of each that drew without fault.
        self.culprits: list[MjrContextRecord] = []
        self._sound: dict[MjrContextRecord, _Render] = {}
        self.evidence: tuple[Rgb, Rgb] | None = None

    def begin(self) -> None:
        if self._unjudged:  # the last call ended in an exception
            self.end()
            self.clear()
            self._reads.end_call()
        self.resume()

    def resume(self) -> None:
        """Go on observing, and keep what has been seen."""
        self._unjudged = True
        thread = self._thread = self._last_thread = sites.acting_thread()
        observers = self._state.observers
        self._outer, observers[thread] = observers.get(thread), self
        if self._hold is None:
            self._hold = Hold(protect=self._repair)
            watch_state()
            watch_renderers()

    def end(self) -> None:
        if self._thread is not None:
            if self._outer is None:
                self._state.observers.pop(self._thread, None)
            else:
                self._state.observers[self._thread] = self._outer
            self._thread = self._outer = None

    @property
    def is_observing(self) -> bool:
        return self._thread is not None

    def is_idle_on(self, thread: int) -> bool:
        return self._thread is None and self._hold is not None and thread == self._last_thread

    def release(self) -> None:
        """Let the monitor stop, once the renderers that were seen have been freed too."""
        self._hold = None

    def found(self, entry: JournalEntry) -> None:
        self.repairs += entry.repaired
        self.add(entry.finding, repaired=entry.repaired)

    def read(self, rgb: Any, depth: Any, width: int, height: int, owner: MjrContextRecord | None) -> None:
        self._reads.add(rgb, depth, width, height, owner)
        if self._outer:  # a guard further out traces the same frames
            self._outer.read(rgb, depth, width, height, owner)

    def take(self, shot: Shot) -> None:
        self.shots, self.saw_rendering = [*self.shots[-_MOST_SHOTS:], shot], True
        if self._outer:
            self._outer.take(shot)

    def note_render(self, owner: MjrContextRecord) -> None:
        self._reads.note_render(owner)
        if self._outer:
            self._outer.note_render(owner)

    def ignores(self, code: str) -> bool:
        return code in self._ignored

    def state_checked(self, pictures: Callable[[], Any] = tuple) -> None:
        self._readers.append(pictures)
        self.state_checks += 1
        self.was_state_checked = self.saw_rendering = True

    def drop_readers(self) -> None:
        """They hold the program's renderers."""
        self._readers, self.shots = [], []

    def other_renderers_pictures(self, worlds: set[int]) -> set[bytes]:
        """Read only now, on suspicion. Of a batch, only these worlds are fetched."""
        arrays = [(array, batch_axes) for read in self._readers for _, array, batch_axes in read()]
        batches = (array[world] for array, batch_axes in arrays if batch_axes for world in worlds if world < len(array))
        return {on_host(each).tobytes() for each in (*(array for array, axes in arrays if not axes), *batches)}

    def saw(self, expected: Rgb, drawn: Rgb) -> None:
        self.evidence = self.evidence or (expected, drawn)

    def rendered(self, owner: MjrContextRecord, viewport: Any, scene: Any, failed: bool, draw: Draw) -> None:
        self.context_checks += 1
        self.saw_rendering = True
        self.note_render(owner)
        owner.claimant = self.claimant or owner.claimant
        # The renderer can outlive the guard, and do harm when it is freed at last.
        if not owner.freed:
            owner.holds[self._repair] = self._hold
        if self.after_render and not failed:
            self.after_render(owner, viewport, scene)
        if failed or (self.evidence and not self.culprits):
            self.culprits.append(owner)
        elif self._canary_every is not None:
            render = self._sound[owner] = _Render(viewport, weakref.ref(scene), draw, threading.get_ident())
            canary = owner.canary = owner.canary or Canary(self._canary_every)
            if canary.due(owner, viewport):
                self._run_canary(owner, render)

    def has_drawn_other_than_colour(self) -> bool:
        """Whether a scene's flags have put ids or depth in place of its colours."""
        flags = sys.modules["mujoco"].mjtRndFlag.__members__ if self._sound else {}
        places = [int(flags[name]) for name in ("mjRND_SEGMENT", "mjRND_DEPTH") if name in flags]
        return any(scene.flags[places].any() for each in self._sound.values() if (scene := each.scene()))

    def run_canaries_now(self) -> None:
        """On suspicion. One whose context is out of reach runs at its next frame."""
        self.has_run_canaries = True
        for owner, render in self._sound.items():
            gl = owner.gl
            in_reach = render.thread == threading.get_ident() and gl and gl.driver.current() == gl.handle
            if in_reach and not owner.freed and owner.canary.applies(owner, render.viewport):
                self._run_canary(owner, render)
            else:
                owner.canary.check_next_frame()

    def _run_canary(self, owner: MjrContextRecord, render: _Render) -> None:
        try:
            canvas = Canvas(owner, render.viewport, render.scene(), render.draw)
            wrong = owner.canary.run(canvas, lambda: self._state.model_for(owner))
        except Exception as error:
            owner.canary.give_up()
            self.failures.append(check_failed("the canary", error))
            return
        self.canaries += 1
        if wrong:
            self.add(wrong[0])
            self.culprits.append(owner)
            self.evidence = wrong[1]

    def add(self, found: Finding, *, repaired: bool = False) -> None:
        if found.code == "check-failed":
            self.failures.append(found)
        elif all(each.finding != found for each in self.suspects):
            self.suspects.append(of_witness(found, is_silenced=repaired))
