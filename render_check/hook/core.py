"""The guard itself: watching each call into an env, checking what it returns, and acting on the verdict."""

from __future__ import annotations

import warnings
import weakref
from typing import Any, Callable, TypeVar

from render_check.contexts.monitor import the_monitor
from render_check.envs import inside
from render_check.envs.results import as_batch
from render_check.findings import Finding, RenderFault, RenderWarning, check_failed
from render_check.frames.arrays import on_host
from render_check.hook.other_renders import OtherRenders
from render_check.hook.pickling import where_installed
from render_check.hook.reporter import Reporter, callers_level
from render_check.observations.final_observations import final_observations
from render_check.observations.options import GuardOptions
from render_check.observations.streams import check_keys
from render_check.observations.watcher import Inspection, Watcher
from render_check.sim.watch import look_up_camera

Result = TypeVar("Result")
# After this many calls, the guard says what it has made of each stream.
_FIRST_CALLS = 12


class Guard:
    """Each wrapper keeps one as `render_guard`. `counters`, `streams` and `flagged` are for users.

    An adapter makes each call into the env through `watch`, and hands its result to `inspect` or `inspect_step`.
    """

    def __init__(
        self,
        options: GuardOptions,
        env: Any,
        *,
        batch_axes: int = 0,
        renders: bool = False,
        is_env: bool = True,
        is_asked_for: bool = True,
    ) -> None:
        """One that was not asked for tells `render-check run` what it finds, and the program nothing."""
        self.options, self._batch_axes, self._is_env = options, batch_axes, is_env
        self._renders, self.goes_on = renders, inside.ends_only_at_reset(env)
        watcher = self._watcher = Watcher(options, env)
        self._env, self._observer = watcher.env, watcher.observer
        if is_env and is_asked_for:
            self._other_renders = OtherRenders(self, self._env)
            self._observer.claimant = weakref.ref(self._other_renders)
            the_monitor().state.add_claimant(self._other_renders)
        if camera := inside.named_camera(env):
            look_up_camera(*camera)
        self._reporter = Reporter(options, self._observer, is_asked_for=is_asked_for)
        self._frames = self._calls = 0
        self._keys_checked, self._had_images = not is_asked_for, False
        self._unnamed_arrays: Any = None
        self._has_told, self._is_asked_for = False, is_asked_for

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh: it has another context, perhaps in another process."""
        return where_installed(_rebuild, vars(self.options), self._env(), self._batch_axes, self._renders, self._is_env)

    @property
    def counters(self) -> dict[str, int]:
        """For a logger. `last_verified_step` is -1 until a step has been proved."""
        return {
            "steps": self._reporter.steps,
            "frames": self._frames,
            "faults": self._reporter.faults,
            "suspicions": self._reporter.suspicions,
            "canaries": self._observer.canaries,
            "repairs": self._observer.repairs,
            "context_checks": self._observer.context_checks,
            "state_checks": self._observer.state_checks,
            "traced_frames": self._watcher.traced,
            "failed_checks": self._reporter.failed_checks,
            "last_verified_step": -1 if self._reporter.last_verified is None else self._reporter.last_verified,
        }

    @property
    def streams(self) -> dict[str, dict[str, Any]]:
        """By key, what was decided about each array that has an image's shape, and whether it is checked."""
        return self._watcher.streams.describe()

    @property
    def flagged(self) -> list[Finding]:
        """The confirmed faults of the latest call."""
        return self._reporter.flagged

    def name_envs(self, numbers: list[int]) -> None:
        """The call's result has only these envs of the batch, or all if there are none."""
        self._reporter.envs_called = numbers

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
            return self._watcher.streams.is_observation(value, self._batch_axes, named=named)
        except Exception as error:
            self.note_failure(check_failed("the search for images in a method's result", error))
            return False

    def pass_over(self) -> None:
        """In place of `inspect`, for a call that gave no frame. `flagged` stays as the last frame left it."""
        if self._observer.suspects or self._observer.failures:
            self.inspect(None, "a method")
        self._observer.clear()
        self._watcher.layers.forget()

    def hand_faults_to(self, take: Callable[[RenderFault], object]) -> None:
        """In a worker, which would die of an exception before its parent had heard of it."""
        self._reporter.instead_of_raising = take

    def observe(self, call: Callable[..., Result], args: Any, kwargs: dict[str, Any]) -> Result:
        """The rest of `watch`, after `begin`."""
        try:
            result: Result = self._watcher.layers.call(call, args, kwargs)
            return result
        except BaseException as error:
            self._watcher.layers.forget()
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
            self._tell_streams()

    def begin_episode(self, envs: Any = True) -> None:
        self._watcher.begin_episode(envs)

    def inspect_step(
        self, observation: Any, endings: tuple[Any, ...], resets_at_once: Callable[[], bool], info: Any = None
    ) -> None:
        """`endings` are the step's flags that say an episode has ended, for the env or for each of a batch.

        `resets_at_once` says whether such an env's observation is then already its next episode's first.
        """
        ended = finals = None
        if any(flag is not False for flag in endings):
            try:
                ended = _any_of(endings)
                if ended is not None and (last := final_observations(info)):
                    finals = self._watcher.streams.check_finals(observation, last, self._batch_axes)
                    if finals.pictures:
                        self._observer.saw(*finals.pictures)
                if ended is not None and resets_at_once():
                    self.begin_episode(ended)
                    ended = None
            except Exception as error:
                self.note_failure(check_failed("the watch on episodes", error))
        try:
            self.inspect(observation, ended=ended, finals=finals)
        finally:
            if ended is not None:
                self.begin_episode(ended)

    def inspect(self, value: Any, source: str = "", *, batch_axes: int | None = None, **more: Any) -> None:
        """Judge what the watched call returned, and act on it. The arguments are those of `Watcher.inspect`."""
        watcher, reporter, traced = self._watcher, self._reporter, self._watcher.traced
        self._observer.end()
        reporter.flagged = []
        try:
            verdict = watcher.inspect(value, source, self._batch_axes if batch_axes is None else batch_axes, **more)
            streams, found, failures, is_proved = verdict
            # What a renderer's own object returns is its render.
            is_proved |= not self._is_env and self._observer.was_state_checked and bool(streams)
            if not source and not failures and not (streams and self._keys_checked):
                self._look_for_images(value, verdict)
            self._frames += len(streams)
            if reporter.journal.folder:
                own = [each for each in failures if each not in self._observer.failures]
                # `run` has the renderer's fault from the monitor, and needs no word on what that looks like.
                new = [each.finding for each in found if self._is_asked_for or not each.evidence.renderer_is_at_fault]
                reporter.tell_run(len(streams), watcher.traced - traced, new, own)
            if failures:
                reporter.report_failures(failures)
            elif is_proved and not found:
                reporter.verify()
            self._calls += bool(streams) or not source
            if self._calls == _FIRST_CALLS:
                self._tell_streams()
            if found:
                reporter.act(found, streams)
        finally:
            watcher.end_call(observed=not source)

    def _tell_streams(self) -> None:
        if self._has_told or not self._calls:
            return
        self._has_told = True
        self._reporter.tell_streams(self.streams)
        # By now an env whose frames leave it by another way has shown that.
        self._warn_if_imageless()

    def _warn_if_imageless(self) -> None:
        arrays, self._unnamed_arrays = self._unnamed_arrays, None
        if arrays is not None and not self._frames and not self._renders:
            message = f"render_check.guard found no image in the observation, whose arrays are {arrays}"
            warnings.warn(
                f"{message}. Name it with keys=, or guard what renders.", RenderWarning, stacklevel=callers_level()
            )

    def _look_for_images(self, observation: Any, verdict: Inspection) -> None:
        if not self._keys_checked:
            present = check_keys(self.options, as_batch(observation) if self._batch_axes else observation)
            self._keys_checked, self._had_images, self._unnamed_arrays = True, bool(verdict.streams), present
            if not verdict.streams and not inside.uses_mujoco(self._env()):
                self._warn_if_imageless()
        elif self._had_images:
            self._had_images = False
            message = f"render_check.guard found no image in a {type(observation).__name__} that the env returned"
            warnings.warn(f"{message}, so that was not checked.", RenderWarning, stacklevel=callers_level())


def _rebuild(options: dict[str, Any], env: Any, batch_axes: int, renders: bool, is_env: bool) -> Guard:
    return Guard(GuardOptions(**options), env, batch_axes=batch_axes, renders=renders, is_env=is_env)


def _any_of(flags: tuple[Any, ...]) -> Any:
    """The flags joined by "or", on the host. None if all are false."""
    ended = on_host(sum(flags)) != 0
    return ended if ended.any() else None
