"""The guard itself: watching each call into an env, checking what it returns, and acting on the verdict."""

from __future__ import annotations

import warnings
import weakref
from typing import Any, Callable, TypeVar

from render_check.contexts.monitor import the_monitor
from render_check.contexts.references import weakly
from render_check.envs import inside
from render_check.envs.results import as_batch
from render_check.findings import Finding, InputError, RenderFault, RenderWarning, check_failed
from render_check.frames.arrays import on_host
from render_check.frames.finder import proprioception
from render_check.frames.stream import verdicts
from render_check.hook.final_observations import final_observations
from render_check.hook.judge import Judge
from render_check.hook.observer import RenderObserver
from render_check.hook.options import GuardOptions
from render_check.hook.other_renders import OtherRenders
from render_check.hook.pickling import where_installed
from render_check.hook.reporter import Reporter, callers_level
from render_check.hook.streams import Checked, Streams, check_keys
from render_check.observations.tracer import Tracer
from render_check.sim.watch import look_up_camera

Result = TypeVar("Result")


class Guard:
    """Each wrapper keeps one as `render_guard`. `counters`, `streams` and `flagged` are for users.

    An adapter makes each call into the env through `watch`, and hands its result to `inspect` or `inspect_step`.
    """

    def __init__(
        self, options: GuardOptions, env: Any, *, batch_axes: int = 0, renders: bool = False, is_env: bool = True
    ) -> None:
        # The wrapper keeps the env alive. A logger may keep the guard for longer.
        self.options, self._env, self._batch_axes, self._renders = options, weakly(env), batch_axes, renders
        self._ignored = options.ignored_codes()
        family, delay = inside.upside_down_family(env), inside.declared_delay(env)
        self._tracer = Tracer(upside_down=bool(family), delay=delay, fix_for_lag=family.fix_for_lag if family else "")
        repair = options.on_fault == "repair"
        self._observer = RenderObserver(self._tracer.reads, options.canary_every, self._ignored, repair=repair)
        if is_env:
            self._other_renders = OtherRenders(self, self._env)
            self._observer.claimant = weakref.ref(self._other_renders)
            the_monitor().state.add_claimant(self._other_renders)
        if camera := inside.named_camera(env):
            look_up_camera(*camera)
        self._streams = Streams(options, self._tracer)
        self._judge = Judge(self._env, self._observer, self._tracer, self._ignored)
        self._reporter = Reporter(options, self._observer)
        self._frames = 0
        self._keys_checked = self._had_images = False
        # While a step is inspected: the envs for which it is an episode's last.
        self._ended: Any = None
        # And what was found in the final observations that it has put into `info`.
        self._finals: Checked | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh: it has another context, perhaps in another process."""
        is_env = bool(self._observer.claimant)
        return where_installed(_rebuild, vars(self.options), self._env(), self._batch_axes, self._renders, is_env)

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
        return self.options.on_fault == "flag"

    def begin(self) -> None:
        self._observer.begin()

    def watch(self, call: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        """Call into the env, and take note of the rendering that it does. `inspect` must follow."""
        self._observer.begin()
        return self.observe(call, args, kwargs)

    def go_on_watching(self, call: Callable[..., Result], /, *args: Any) -> Result:
        """As `watch`, for a call that belongs with the last one."""
        self._observer.resume()
        return self.observe(call, args, {})

    def is_idle_on(self, thread: int) -> bool:
        return self._observer.is_idle_on(thread)

    def note_failure(self, failure: Finding) -> None:
        self._observer.failures.append(failure)

    @property
    def is_watching(self) -> bool:
        return self._observer.is_observing

    @property
    def saw_rendering(self) -> bool:
        """In the call that was just watched."""
        return self._observer.saw_rendering

    @property
    def is_batch(self) -> bool:
        return bool(self._batch_axes)

    def is_observation(self, value: Any, *, named: bool) -> bool:
        try:
            return self._streams.is_observation(value, self._batch_axes, named=named)
        except Exception as error:
            self.note_failure(check_failed("the search for images in a method's result", error))
            return False

    def pass_over(self) -> None:
        """In place of `inspect`, for a call that gave no frame. `flagged` stays as the last frame left it."""
        if self._observer.suspects or self._observer.failures:
            self.inspect(None, "a method")
        self._observer.clear()

    def observe(self, call: Callable[..., Result], args: Any, kwargs: dict[str, Any]) -> Result:
        """The rest of `watch`, after `begin`."""
        try:
            return call(*args, **kwargs)
        except BaseException as error:
            self._observer.drop_readers()
            # One that has a step is from a guard further in.
            if isinstance(error, RenderFault) and error.step is None:
                raise self._reporter.refused(error) from error
            raise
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

    def inspect_step(
        self, observation: Any, endings: tuple[Any, ...], resets_at_once: Callable[[], bool], info: Any = None
    ) -> None:
        """`endings` are the step's flags that say an episode has ended, for the env or for each of a batch.

        `resets_at_once` says whether such an env's observation is then already its next episode's first.
        """
        ended = None
        if any(flag is not False for flag in endings):
            try:
                ended = _any_of(endings)
                if ended is not None and (finals := final_observations(info)):
                    self._finals = self._streams.check_finals(observation, finals, self._batch_axes)
                    if self._finals.pictures:
                        self._observer.saw(*self._finals.pictures)
                if ended is not None and resets_at_once():
                    self.begin_episode(ended)
                    ended = None
            except Exception as error:
                self._observer.failures.append(check_failed("the watch on episodes", error))
        self._ended = ended
        try:
            self.inspect(observation)
        finally:
            self._ended = self._finals = None
            if ended is not None:
                self.begin_episode(ended)

    def inspect(self, value: Any, source: str = "", *, batch_axes: int | None = None, only: Any = None) -> None:
        """Judge what the watched call returned: an observation, or the result of the method named by `source`.

        `only` has a flag for each env of a batch, if the others' places hold nothing.
        """
        observer = self._observer
        observer.end()
        self._judge.calls += 1
        self._reporter.flagged, self._streams.only = [], None if only is None else on_host(only)
        try:
            if source or observer.suspects or observer.failures or self._finals or not self._passes_quickly(value):
                self._inspect_fully(value, source, self._batch_axes if batch_axes is None else batch_axes)
        finally:
            observer.clear()
            self._streams.release()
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
            checked = self._check(as_batch(value) if batch_axes else value, source, batch_axes)
            if self._finals:
                checked.suspects += self._finals.suspects
                checked.failures += self._finals.failures
            if checked.suspects or checked.traced or observer.suspects:
                has_passed = self._reporter.last_verified is not None
                found = self._judge.judge(checked.suspects, checked.traced, self._ended, has_passed=has_passed)
            elif not source and not checked.failures:
                self._streams.note_passed(value, checked.streams)
            if not found and self._streams.only is None:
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
            positions = inside.positions(self._env())
            return proprioception(value, batch_axes) if positions is None else positions

        checked = self._streams.check(value, source, batch_axes, state)
        if not self._keys_checked and not source:
            present = check_keys(self.options, value)
            self._keys_checked, self._had_images = True, bool(checked.streams)
            if not checked.streams and not checked.failures and not self._renders:
                message = f"render_check.guard found no image in the observation, whose arrays are {present}"
                warnings.warn(
                    f"{message}. Name it with keys=, or guard what renders.", RenderWarning, stacklevel=callers_level()
                )
        elif self._had_images and not (source or checked.streams or checked.failures):
            self._had_images = False
            message = f"render_check.guard found no image in a {type(value).__name__} that the env returned"
            warnings.warn(f"{message}, so that was not checked.", RenderWarning, stacklevel=callers_level())
        return checked


def _rebuild(options: dict[str, Any], env: Any, batch_axes: int, renders: bool, is_env: bool) -> Guard:
    return Guard(GuardOptions(**options), env, batch_axes=batch_axes, renders=renders, is_env=is_env)


def _any_of(flags: tuple[Any, ...]) -> Any:
    """The flags joined by "or", on the host. None if all are false."""
    ended = on_host(sum(flags)) != 0
    return ended if ended.any() else None
