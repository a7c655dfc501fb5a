"""Answering the policy's questions about each suspect picture, from what is known of the rendering behind it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Callable

from render_check.envs import inside
from render_check.findings import Finding
from render_check.frames.pixels import Array
from render_check.observations.conventions import says_it_rides
from render_check.observations.observer import RenderObserver
from render_check.observations.tracer import Tracer
from render_check.streams.frozen import EQUAL_FRAMES
from render_check.streams.policy import Suspect, verdicts
from render_check.streams.rules import RESIZED_NOISE
from render_check.streams.scrambling import scrambled
from render_check.streams.spec import Part
from render_check.streams.stream import first_symptom
from render_check.time_share import TimeShare

# Findings of the tracing after which the pixel rules have nothing to add about the same image.
_EXPLAINS_PIXELS = (
    *("badly-scaled", "lagging", "stale", "depth-converted-twice", "convention-changed", "wrong-env"),
    *("previous-episode", "dead-blocks", "partly-written", "noise"),
)
# For a pixel finding, where the rendering was watched.
_FIX_AT_FAULT = "Mend the renderer's fault, which is reported with this."
_FIX_SOUND = "The renderer was sound. Look at the scene's lights and camera, and at what the wrappers do to the frame."
_CANARY_SHARE = 0.02
# The calls for which a camera on a robot may see nothing.
_FIRST_VIEWS = 32
_MAY_BE_VIEWS = ("flat", "partly-written", "noise")
_NOT_AS_DRAWN = "the render shows a picture, so this was done afterwards"
_FIX_VOID = "Return the rendered frame. If it was divided by 255 and cast to integers, keep it as bytes or as floats."


class Judge:
    def __init__(
        self, env: Callable[[], Any], observer: RenderObserver, tracer: Tracer, ignored: frozenset[str]
    ) -> None:
        self._env, self._observer, self._tracer, self._ignored = env, observer, tracer, ignored
        # By stream and code. A new suspicion gets a canary at once, and an old one within a share of the time.
        self._canaries: dict[tuple[str, str], TimeShare] = {}
        # At the last suspicion of a frozen frame: the count of state checks, and what other renderers had drawn.
        self._still: tuple[float, set[bytes]] = -math.inf, set()
        self._has_wrong_depth = False

    def judge(self, pixels: list[Suspect], traced: list[Suspect], ended: Any, *, has_passed: bool) -> list[Suspect]:
        """`ended` says for which envs this step is an episode's last, and `has_passed` whether any frame has passed."""
        observer = self._observer
        self._has_wrong_depth |= any(each.finding.code == "depth-mismatch" for each in observer.suspects)
        is_still = self._is_still(pixels)
        pixels = [
            each.knowing(
                is_expected=each.finding.code == "stale"
                and observer.was_state_checked
                and (is_still or self._moves_out_of_view(each)),
                may_be_meant=each.blank_run and _has_ended(ended, each.finding.index),
            )
            for each in pixels
        ]
        for each in self._verdicts(pixels) if not self._is_at_fault() else ():
            share = self._canaries.setdefault((each.finding.key, each.finding.code), TimeShare(_CANARY_SHARE))
            if share.is_due() and not observer.has_run_canaries:
                with share.spent():
                    observer.run_canaries_now()
        if self._is_at_fault():
            pixels = [_with_fix(each, _FIX_AT_FAULT).knowing(renderer_is_at_fault=True) for each in pixels]
        elif self._tracer.reads.now or observer.suspects or observer.was_state_checked:
            pixels = [self._beside_its_render(_with_fix(each, _FIX_SOUND), traced, has_passed) for each in pixels]
        causes, pixels = observer.suspects, self._verdicts(pixels)
        if observer.culprits:
            index = inside.index_of(self._env(), observer.culprits[0].reference())
            causes = [replace(each, finding=replace(each.finding, index=index)) for each in causes]
            # A wrong render leaves no read, so its image is like an older one only by chance.
            traced = [each for each in traced if not self._is_at_fault() or index not in (None, each.finding.index)]
        # That an image is not its render adds nothing to saying what it looks like, or what the renderer did.
        told = {(each.finding.key, each.finding.index or 0) for each in pixels if each.evidence.is_proven}
        traced = [
            each
            for each in traced
            if each.finding.code != "not-the-render"
            or not ((each.finding.key, each.finding.index or 0) in told or self._is_at_fault())
        ]
        return sorted(self._verdicts(causes + traced) + pixels, key=lambda each: each.finding.severity)

    def _verdicts(self, suspects: list[Suspect]) -> list[Suspect]:
        return verdicts(each.knowing(is_silenced=each.finding.code in self._ignored) for each in suspects)

    def _is_at_fault(self) -> bool:
        return any(each.finding.severity == "error" for each in self._verdicts(self._observer.suspects))

    def _beside_its_render(self, suspect: Suspect, traced: list[Suspect], has_passed: bool) -> Suspect:
        found, symptom, observer = suspect.finding, suspect.symptom, self._observer
        if symptom is None or symptom.is_over_limit:
            return suspect
        # A reshape keeps a rough likeness to its render, so only a render that looks as scrambled excuses it.
        if found.code == "reshaped":
            return suspect.knowing(is_expected=any(scrambled(each) for each in self._pictures(found, {0})))
        followers = self._tracer.followers(found)
        is_own = bool(followers) and all(each.is_explained for each in followers)
        drawn = self._drawn(suspect)
        if is_own and all(each.trace.is_exact and not each.trace.habits.is_seen for each in followers):
            drawn = {found.code}
        about_it = [
            each.finding
            for each in traced
            if (each.finding.key, each.finding.index or 0) == (found.key, found.index or 0)
        ]
        is_explained = any(each.code in _EXPLAINS_PIXELS for each in about_it) or (
            found.code == "flat" and self._has_wrong_depth
        )
        is_refused = any(each.severity == "error" for each in about_it)
        is_lost = any(each.code == "not-the-render" for each in about_it) and (is_refused or symptom.is_total)
        is_void = suspect.is_void and not is_own and "" in drawn and found.code not in drawn
        evidence = suspect.evidence
        if (is_void or (is_lost and not symptom.is_event)) and not (
            is_explained or evidence.is_expected or evidence.may_be_meant
        ):
            found = replace(found, cause=_NOT_AS_DRAWN, fix=_FIX_VOID if symptom.is_blank else found.fix)
            return replace(suspect, finding=found).knowing(is_proven=True)
        # An empty, half empty or finely patterned view, or a cut, from a renderer that has drawn well before.
        may_be_view = symptom.is_event or (found.code in _MAY_BE_VIEWS and not evidence.breaks_with_past)
        has_had_no_view = found.code == "flat" and self._has_yet_to_look_round(found)
        is_vouched_for = observer.canaries and observer.was_state_checked and may_be_view
        is_vouched_for = is_vouched_for and (has_passed or has_had_no_view)
        # A stream that may be augmented jumps all the time, and tracing has had the last word on it.
        is_augmented = any(each.trace.habits.is_seen for each in followers) and not symptom.is_total
        return suspect.knowing(
            is_expected=(is_explained and (is_refused or is_own or not evidence.breaks_with_past))
            or (is_own and (symptom.is_event or symptom is RESIZED_NOISE or found.code not in drawn))
            or (is_own and observer.has_drawn_other_than_colour())
            or (observer.is_simulated and has_passed and found.code in drawn and found.code != "noise")
            or (is_augmented and found.code not in drawn)
            or (is_vouched_for and (is_own or (found.code == "flat" and "flat" in drawn))),
            may_be_meant=found.code in drawn
            and not (suspect.is_from_start and suspect.blank_run and evidence.breaks_with_past),
        )

    def _has_yet_to_look_round(self, found: Finding) -> bool:
        """A camera on a robot may well open on the sky or the floor."""
        viewpoints = (read.viewpoint for read in self._tracer.own_reads(found))
        return self._tracer.calls < _FIRST_VIEWS and any(
            says_it_rides(found.key, each) and each.upwards is None for each in viewpoints
        )

    def _drawn(self, suspect: Suspect) -> set[str]:
        """What the read-backs that it may show look like by themselves: the rules' codes, and "" for a picture."""
        delay = self._tracer.facts.delay if suspect.blank_run else 0
        pictures = self._pictures(suspect.finding, {0, delay})
        if suspect.is_void:  # a crop whose place is not known may have fallen on a bare corner
            shapes = {each.unplaced_crop for each in self._tracer.followers(suspect.finding)} - {None}
            corners = [(rows, columns) for rows in (1, -1) for columns in (1, -1)]
            pictures += [
                each[::rows, ::columns][: shape[0], : shape[1]]
                for each in pictures
                for shape in shapes
                if shape
                for rows, columns in corners
            ]
        return {symptom.code if (symptom := first_symptom(each, Part(0, 3))) else "" for each in pictures}

    def _pictures(self, found: Finding, ages: set[int]) -> list[Array]:
        reads = [read for age in ages for read in self._tracer.own_reads(found, age)]
        return [read.pixels for read in reads if not read.projection and min(read.shape[:2]) > 1]

    def _moves_out_of_view(self, suspect: Suspect) -> bool:
        """Whether it is this call's render, or its camera has drawn exactly what it drew in the call before."""
        followers = self._tracer.followers(suspect.finding)
        if followers and all(each.is_explained and each.read in self._tracer.reads.now for each in followers):
            return True
        now, before = (
            {read.content for read in self._tracer.own_reads(suspect.finding, age) if not read.projection}
            for age in (0, 1)
        )
        return bool(now & before)

    def _is_still(self, pixels: list[Suspect]) -> bool:
        """The same for another renderer. The first suspicion has nothing before it, so it waits for the second."""
        if not (worlds := {each.finding.index or 0 for each in pixels if each.finding.code == "stale"}):
            return False
        (when, before), drawn = self._still, self._observer.other_renderers_pictures(worlds)
        self._still = self._observer.state_checks, drawn
        return bool(drawn & before if self._observer.state_checks - when <= EQUAL_FRAMES * len(drawn) else drawn)


def _with_fix(suspect: Suspect, fix: str) -> Suspect:
    """Unless what it looks like has a fix of its own."""
    own = suspect.symptom and suspect.symptom.fix
    return replace(suspect, finding=replace(suspect.finding, fix=own or fix))


def _has_ended(ended: Any, index: int | None) -> bool:
    return ended is not None and bool((ended[index] if ended.ndim and index is not None else ended).any())
