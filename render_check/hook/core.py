"""The guard itself: gathering the evidence after each call into an env, and acting on the policy's verdict."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, Callable, TypeVar

from render_check.envs import inside
from render_check.findings import Finding, InputError, RenderFault, RenderWarning, check_failed
from render_check.frames.arrays import on_host
from render_check.frames.finder import proprioception
from render_check.frames.stream import Suspect, verdicts
from render_check.hook.observer import RenderObserver
from render_check.hook.options import GuardOptions
from render_check.hook.reporter import Reporter, callers_level
from render_check.hook.streams import Checked, Streams, check_keys
from render_check.observations.tracer import Tracer
from render_check.sim.watch import look_up_camera

Result = TypeVar("Result")
# After a canary has cleared a suspicion, the same suspicion does not run it again for this many calls.
_CANARY_WAIT = 50
# Findings of the tracing after which the pixel rules have nothing to add.
_EXPLAINS_PIXELS = ("badly-scaled", "reshaped", "lagging", "depth-converted-twice")
# For a pixel finding, where the rendering was watched.
_FIX_AT_FAULT = "Mend the renderer's fault, which is reported with this."
_FIX_SOUND = (
    "The GL context was sound. Look at the scene's lights and camera, and at what the wrappers do to the frame."
)


class Guard:
    """Each wrapper keeps one as `render_guard`. `counters`, `streams` and `flagged` are for users.

    An adapter makes each call into the env through `watch`, and hands its result to `inspect` or `inspect_step`.
    """

    def __init__(self, options: GuardOptions, env: Any, *, batch_axes: int = 0, renders: bool = False) -> None:
        self._options, self._env, self._batch_axes, self._renders = options, env, batch_axes, renders
        self._ignored = options.ignored_codes()
        self._tracer = Tracer(upside_down=inside.renders_upside_down(env), delay=inside.declared_delay(env))
        repair = options.on_fault == "repair"
        self._observer = RenderObserver(self._tracer.reads, options.canary_every, self._ignored, repair=repair)
        if camera := inside.named_camera(env):
            look_up_camera(*camera)
        self._streams = Streams(options, self._tracer)
        self._explained: set[str] = set()
        # The streams and codes for which a canary has been run.
        self._suspected: set[tuple[str, str]] = set()
        self._reporter = Reporter(options, self._observer)
        self._calls = self._next_canary = self._frames = 0
        self._keys_checked = False
        # While a step is inspected: the envs for which it is an episode's last.
        self._ended: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh: it has another context, perhaps in another process."""
        return _rebuild, (self._options, self._env, self._batch_axes, self._renders)

    @property
    def counters(self) -> dict[str, int]:
        """For a logger. `last_verified_step` is -1 until a frame has passed."""
        return {
            "steps": self._reporter.steps,
            "frames": self._frames,
            "faults": self._reporter.faults,
            "suspicions": self._reporter.suspicions,
            "canaries": self._observer.canaries,
            "repairs": self._observer.repairs,
            "context_checks": self._observer.context_checks,
            "state_checks": self._observer.state_checks,
            "traced_frames": self._tracer.traced,
            "failed_checks": self._reporter.failed_checks,
            "last_verified_step": -1 if self._reporter.last_verified is None else self._reporter.last_verified,
        }

    @property
    def streams(self) -> dict[str, dict[str, Any]]:
        """By key, what was decided about each array that has an image's shape, and whether it is checked."""
        return self._streams.describe()

    @property
    def flagged(self) -> list[Finding]:
        """The confirmed faults of the latest call."""
        return self._reporter.flagged

    def count_step(self) -> None:
        self._reporter.steps += 1

    @property
    def sets_flag(self) -> bool:
        return self._options.on_fault == "flag"

    def begin(self) -> None:
        self._observer.begin()

    def watch(self, call: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        """Call into the env, and take note of the rendering that it does. `inspect` must follow."""
        self._observer.begin()
        try:
            return call(*args, **kwargs)
        except RenderFault as refusal:
            if refusal.step is not None:
                raise  # from a guard further in
            raise self._reporter.refused(refusal) from refusal
        finally:
            self._observer.end()

    def closing(self, close: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        try:
            return close(*args, **kwargs)
        finally:
            self._observer.release()

    def begin_episode(self, envs: Any = True) -> None:
        """The next frames open an episode: in every env, or in those of a batch for which `envs` is true."""
        try:
            self._streams.begin_episode(envs)
        except Exception as error:
            self._observer.failures.append(check_failed("the watch on episodes", error))

    def inspect_step(self, observation: Any, endings: tuple[Any, ...], resets_at_once: Callable[[], bool]) -> None:
        """`endings` are the step's flags that say an episode has ended, for the env or for each of a batch.

        `resets_at_once` says whether such an env's observation is then already its next episode's first.
        """
        ended = None
        if any(flag is not False for flag in endings):
            try:
                ended = _any_of(endings)
                if ended is not None and resets_at_once():
                    self.begin_episode(ended)
                    ended = None
            except Exception as error:
                self._observer.failures.append(check_failed("the watch on episodes", error))
        self._ended = ended
        try:
            self.inspect(observation)
        finally:
            self._ended = None
            if ended is not None:
                self.begin_episode(ended)

    def inspect(self, value: Any, source: str = "", *, batch_axes: int | None = None) -> None:
        """Judge what the watched call returned: an observation, or the result of the method named by `source`."""
        observer = self._observer
        observer.end()
        self._calls += 1
        self._reporter.flagged = []
        try:
            if source or observer.suspects or observer.failures or not self._passes_quickly(value):
                self._inspect_fully(value, source, self._batch_axes if batch_axes is None else batch_axes)
        finally:
            observer.clear()
            self._tracer.end_call(observed=not source)

    def _passes_quickly(self, observation: Any) -> bool:
        try:
            frames = self._streams.pass_quickly(observation)
        except Exception:
            return False  # the long way meets the same trouble, and reports it
        if frames:
            self._frames += frames
            self._reporter.last_verified = self._reporter.steps
            if self._reporter.journal.folder:
                self._reporter.tell_run(frames, frames, [], [])
        return bool(frames)

    def _inspect_fully(self, value: Any, source: str, batch_axes: int) -> None:
        observer, checked, found, traced = self._observer, Checked(), [], self._tracer.traced
        try:
            checked = self._check(value, source, batch_axes)
            if checked.suspects or checked.traced or observer.suspects:
                found = self._judge(checked.suspects, checked.traced)
            elif not source and not checked.failures:
                self._streams.note_passed(value, checked.streams)
            if not found:
                for stream in checked.streams:
                    stream.keep_as_good()
        except (InputError, RenderWarning):
            raise
        except Exception as error:
            observer.failures.append(check_failed("the guard's inspection", error))
            # What was found before the failure still stands.
            found = verdicts(observer.suspects)
        self._frames += len(checked.streams)
        if self._reporter.journal.folder:
            findings = [each.finding for each in found]
            self._reporter.tell_run(len(checked.streams), self._tracer.traced - traced, findings, checked.failures)
        if observer.failures or checked.failures:
            self._reporter.report_failures(observer.failures + checked.failures)
        elif checked.streams and not found:
            self._reporter.last_verified = self._reporter.steps
        if found:
            self._reporter.act(found, checked.streams)

    def _check(self, value: Any, source: str, batch_axes: int) -> Checked:
        def state() -> Any:
            positions = inside.positions(self._env)
            return proprioception(value, batch_axes) if positions is None else positions

        checked = self._streams.check(value, source, batch_axes, state)
        if not self._keys_checked and not source:
            present = check_keys(self._options, value)
            self._keys_checked = True
            if not checked.streams and not checked.failures and not self._renders:
                message = f"render_check.guard found no image in the observation, whose arrays are {present}"
                warnings.warn(
                    f"{message}. Name it with keys=, or guard what renders.", RenderWarning, stacklevel=callers_level()
                )
        return checked

    def _judge(self, pixels: list[Suspect], traced: list[Suspect]) -> list[Suspect]:
        """Add what the guard knows to the evidence, and ask the policy. What is costly is got only if it matters."""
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
            and self._tracer.reads.repeated()
        )
        pixels = [
            _with(each, explained=each.finding.key in self._explained, nothing_moved_in_view=still) for each in pixels
        ]
        if any(each.evidence.blank for each in pixels):
            delay = inside.declared_delay(self._env)
            pixels = [
                _with(each, declared_delay=delay, ends_episode=_has_ended(self._ended, each.finding.index))
                for each in pixels
            ]
        seen = judged(pixels)
        kinds = {(each.finding.key, each.finding.code) for each in seen}
        if seen and not at_fault() and (not kinds <= self._suspected or self._calls >= self._next_canary):
            self._next_canary = self._calls + _CANARY_WAIT
            observer.run_canaries_now()
        self._suspected |= kinds
        if observer.canaries and observer.was_state_checked and self._reporter.last_verified is not None:
            pixels = [_with(each, vouched_for=self._is_own_picture(each.finding)) for each in pixels]
        if at_fault():
            pixels = [_with(each, renderer_at_fault=True) for each in pixels]
        elif any(each.finding.severity == "error" for each in seen):
            drawn = observer.drawn()
            pixels = [_with(each, drawn_so=each.finding.code in drawn, renderer_ran="" in drawn) for each in pixels]
        index = inside.index_of(self._env, observer.culprits[0].reference()) if observer.culprits else None
        causes = [replace(each, finding=replace(each.finding, index=index)) for each in observer.suspects]
        if self._tracer.reads.now or observer.suspects:
            pixels = [
                replace(each, finding=replace(each.finding, fix=_FIX_AT_FAULT if at_fault() else _FIX_SOUND))
                for each in pixels
            ]
        return judged(causes + traced + pixels)

    def _is_own_picture(self, found: Finding) -> bool:
        """A frame of one colour cannot be traced, so it is enough that the renderer drew such a frame."""
        is_traced = not found.index and self._tracer.was_traced(found.key)
        return is_traced or (found.code == "flat" and "flat" in self._observer.drawn())


def _rebuild(options: GuardOptions, env: Any, batch_axes: int, renders: bool) -> Guard:
    return Guard(options, env, batch_axes=batch_axes, renders=renders)


def _with(suspect: Suspect, **facts: Any) -> Suspect:
    return replace(suspect, evidence=replace(suspect.evidence, **facts))


def _any_of(flags: tuple[Any, ...]) -> Any:
    """The flags joined by "or", on the host. None if all are false."""
    ended = on_host(sum(flags)) != 0
    return ended if ended.any() else None


def _has_ended(ended: Any, index: int | None) -> bool:
    return ended is not None and bool((ended[index] if ended.ndim and index is not None else ended).any())
