"""Adding what the guard knows to each suspect's evidence, for the policy. What is costly is got only if it matters."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable

from render_check.envs import inside
from render_check.findings import Finding
from render_check.frames.stream import Suspect, verdicts
from render_check.hook.observer import RenderObserver
from render_check.observations.tracer import Tracer

# After a canary has cleared a suspicion, the same suspicion does not run it again for this many calls.
_CANARY_WAIT = 50
# Two suspicions of a still picture that are no more calls apart than this are of the same stillness.
_SAME_STILLNESS = 4
# Findings of the tracing after which the pixel rules have nothing to add.
_EXPLAINS_PIXELS = ("badly-scaled", "reshaped", "lagging", "depth-converted-twice")
# For a pixel finding, where the rendering was watched.
_FIX_AT_FAULT = "Mend the renderer's fault, which is reported with this."
_FIX_SOUND = "The renderer was sound. Look at the scene's lights and camera, and at what the wrappers do to the frame."


class Judge:
    def __init__(
        self, env: Callable[[], Any], observer: RenderObserver, tracer: Tracer, ignored: frozenset[str]
    ) -> None:
        self._env, self._observer, self._tracer, self._ignored = env, observer, tracer, ignored
        self.calls = self._next_canary = 0
        self._explained: set[str] = set()
        # The streams and codes for which a canary has been run.
        self._suspected: set[tuple[str, str]] = set()
        # When a picture was last suspected of standing still, and what the renderer had then drawn.
        self._still: tuple[int, set[bytes]] | None = None

    def judge(self, pixels: list[Suspect], traced: list[Suspect], ended: Any, *, has_passed: bool) -> list[Suspect]:
        """`ended` says for which envs this step is an episode's last, and `has_passed` whether any frame has passed."""
        observer = self._observer

        def judged(suspects: list[Suspect]) -> list[Suspect]:
            return verdicts(_with(each, silenced=each.finding.code in self._ignored) for each in suspects)

        def at_fault() -> bool:
            return any(each.finding.severity == "error" for each in judged(observer.suspects))

        self._explained.update(each.finding.key for each in traced if each.finding.code in _EXPLAINS_PIXELS)
        if any(each.finding.code == "depth-mismatch" for each in observer.suspects):
            self._explained.update(each.finding.key for each in pixels if each.finding.code == "flat")
        still = (
            observer.was_state_checked
            and any(each.finding.code == "stale" for each in pixels)
            and (self._tracer.reads.repeated() or self._other_renderer_repeats())
        )
        pixels = [
            _with(each, explained=each.finding.key in self._explained, nothing_moved_in_view=still) for each in pixels
        ]
        if any(each.evidence.blank for each in pixels):
            delay = inside.declared_delay(self._env())
            pixels = [
                _with(
                    each,
                    declared_delay=delay,
                    ends_episode=each.evidence.ends_episode or _has_ended(ended, each.finding.index),
                )
                for each in pixels
            ]
        seen = judged(pixels)
        kinds = {(each.finding.key, each.finding.code) for each in seen}
        if seen and not at_fault() and (not kinds <= self._suspected or self.calls >= self._next_canary):
            self._next_canary = self.calls + _CANARY_WAIT
            observer.run_canaries_now()
        self._suspected |= kinds
        if observer.canaries and observer.was_state_checked and has_passed:
            pixels = [_with(each, vouched_for=self._is_own_picture(each.finding)) for each in pixels]
        if at_fault():
            pixels = [_with(each, renderer_at_fault=True) for each in pixels]
        elif any(each.finding.severity == "error" for each in seen):
            drawn = observer.drawn()
            pixels = [_with(each, drawn_so=each.finding.code in drawn, renderer_ran="" in drawn) for each in pixels]
        causes = observer.suspects
        if observer.culprits:
            index = inside.index_of(self._env(), observer.culprits[0].reference())
            causes = [replace(each, finding=replace(each.finding, index=index)) for each in causes]
        if self._tracer.reads.now or observer.suspects:
            pixels = [
                replace(each, finding=replace(each.finding, fix=_FIX_AT_FAULT if at_fault() else _FIX_SOUND))
                for each in pixels
            ]
        return judged(causes + traced + pixels)

    def _other_renderer_repeats(self) -> bool:
        """The first suspicion has nothing to be held against, so it waits for the second."""
        drawn = self._observer.other_renderers_pictures()
        before, self._still = self._still, (self.calls, drawn)
        if before is None or self.calls - before[0] > _SAME_STILLNESS:
            return bool(drawn)
        return bool(drawn & before[1])

    def _is_own_picture(self, found: Finding) -> bool:
        """A frame of one colour cannot be traced, so it is enough that the renderer drew such a frame."""
        is_traced = not found.index and self._tracer.was_traced(found.key)
        return is_traced or (found.code == "flat" and "flat" in self._observer.drawn())


def _with(suspect: Suspect, **facts: Any) -> Suspect:
    return replace(suspect, evidence=replace(suspect.evidence, **facts))


def _has_ended(ended: Any, index: int | None) -> bool:
    return ended is not None and bool((ended[index] if ended.ndim and index is not None else ended).any())
