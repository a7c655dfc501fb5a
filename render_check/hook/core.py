"""The guard itself: gathering the evidence after each call into an env, and acting on the policy's verdict."""

from __future__ import annotations

import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, TypeVar

from render_check.envs import inside
from render_check.findings import Finding, InputError, RenderFault, RenderWarning, check_failed
from render_check.frames.arrays import on_host
from render_check.frames.finder import proprioception
from render_check.frames.stream import Suspect, verdicts
from render_check.hook.observer import RenderObserver
from render_check.hook.options import GuardOptions
from render_check.hook.streams import Checked, Stream, Streams, check_keys
from render_check.policy import Evidence

Result = TypeVar("Result")
# After a canary has cleared a suspicion, the same suspicion does not run it again for this many calls.
_CANARY_WAIT = 50


class Guard:
    """Each wrapper keeps one as `render_guard`. `counters`, `streams` and `flagged` are for users.

    An adapter makes each call into the env through `watch`, and hands its result to `inspect` or `inspect_step`.
    """

    def __init__(self, options: GuardOptions, env: Any, *, batch_axes: int = 0, renders: bool = False) -> None:
        self._options, self._env, self._batch_axes, self._renders = options, env, batch_axes, renders
        self._observer = RenderObserver(options.canary_every, repair=options.on_fault == "repair")
        self._streams = Streams(options)
        self._reported: set[tuple[str, str, str]] = set()
        self._calls = self._next_canary = self._frames = self._faults = self._suspicions = self._failed_checks = 0
        self._last_verified: int | None = None
        self._keys_checked = False
        # While a step is inspected: the envs for which it is an episode's last.
        self._ended: Any = None
        self.steps, self._started = 0, time.monotonic()
        # The confirmed faults of the latest call.
        self.flagged: list[Finding] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh: it has another context, perhaps in another process."""
        return _rebuild, (self._options, self._env, self._batch_axes, self._renders)

    @property
    def counters(self) -> dict[str, int]:
        """For a logger. `last_verified_step` is -1 until a frame has passed."""
        return {
            "steps": self.steps,
            "frames": self._frames,
            "faults": self._faults,
            "suspicions": self._suspicions,
            "canaries": self._observer.canaries,
            "repairs": self._observer.repairs,
            "failed_checks": self._failed_checks,
            "last_verified_step": -1 if self._last_verified is None else self._last_verified,
        }

    @property
    def streams(self) -> dict[str, dict[str, Any]]:
        """By key, what was decided about each array that has an image's shape, and whether it is checked."""
        return self._streams.describe()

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
            self._faults += 1
            refused = [Suspect(self._stamped(found), Evidence(found.code, proven=True)) for found in refusal.findings]
            raise self._fault(refused, [], save=True) from refusal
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
        observer, checked, found = self._observer, Checked(), []
        observer.end()
        self._calls += 1
        self.flagged = []
        try:
            checked = self._check(value, source, self._batch_axes if batch_axes is None else batch_axes)
            if checked.suspects or observer.suspects:
                found = self._judge(checked.suspects)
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
        try:
            if observer.failures or checked.failures:
                self._report_failures(observer.failures + checked.failures)
            elif checked.streams and not found:
                self._last_verified = self.steps
            if found:
                self._act(found, checked.streams)
        finally:
            observer.clear()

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
                warnings.warn(f"{message}. Name it with keys=, or guard what renders.", RenderWarning, stacklevel=4)
        return checked

    def _judge(self, pixels: list[Suspect]) -> list[Suspect]:
        """Add what the guard knows to the evidence, and ask the policy. What is costly is got only if it matters."""
        observer = self._observer

        def at_fault() -> bool:
            return any(each.finding.severity == "error" for each in verdicts(observer.suspects))

        if any(each.evidence.blank for each in pixels):
            delay = inside.declared_delay(self._env)
            pixels = [
                _with(each, declared_delay=delay, ends_episode=_has_ended(self._ended, each.finding.index))
                for each in pixels
            ]
        seen = verdicts(pixels)
        is_new = any(("warning", each.finding.key, each.finding.code) not in self._reported for each in seen)
        if seen and not at_fault() and (is_new or self._calls >= self._next_canary):
            self._next_canary = self._calls + _CANARY_WAIT
            observer.run_canaries_now()
        if at_fault():
            pixels = [_with(each, renderer_at_fault=True) for each in pixels]
        elif any(each.finding.severity == "error" for each in seen):
            drawn = observer.drawn()
            pixels = [_with(each, drawn_so=each.finding.code in drawn, renderer_ran="" in drawn) for each in pixels]
        index = inside.index_of(self._env, observer.culprits[0].reference()) if observer.culprits else None
        causes = [replace(each, finding=replace(each.finding, index=index)) for each in observer.suspects]
        return verdicts(causes + pixels)

    def _report_failures(self, failures: list[Finding]) -> None:
        self._failed_checks += len(failures)
        for found in failures:
            if self._first_time(replace(found, key=found.message)):
                warnings.warn(f"render_check: {found.explain()}", RenderWarning, stacklevel=4)

    def _act(self, suspects: list[Suspect], streams: list[Stream]) -> None:
        suspects = [replace(each, finding=self._stamped(each.finding)) for each in suspects]
        errors = [each for each in suspects if each.finding.severity == "error"]
        self.flagged = [each.finding for each in errors]
        if not errors:
            self._suspicions += 1
            for found in filter(self._first_time, (each.finding for each in suspects)):
                where = _place(self.steps, found.index, found.key)
                warnings.warn(
                    f"render_check suspects the frame {where}: {found.explain()}", RenderWarning, stacklevel=4
                )
            return
        self._faults += 1
        first = any([self._first_time(found) for found in self.flagged])  # noqa: C419 - each must be noted
        action = self._options.on_fault
        fault = self._fault(errors, streams, save=first)
        if callable(action):
            action(fault)
        elif action == "warn" and first:
            warnings.warn(str(fault), RenderWarning, stacklevel=4)
        elif action in ("raise", "repair"):
            raise fault

    def _stamped(self, found: Finding) -> Finding:
        return replace(found, step=self.steps, time=round(time.monotonic() - self._started, 3))

    def _first_time(self, found: Finding) -> bool:
        kind = found.severity, found.key, found.code
        first = kind not in self._reported
        self._reported.add(kind)
        return first

    def _fault(self, suspects: list[Suspect], streams: list[Stream], *, save: bool) -> RenderFault:
        errors = [each.finding for each in suspects]
        key = next((found.key for found in errors if found.key), streams[0].key if streams else "")
        index = next((found.index for found in errors if found.index is not None), None)
        verified = "none" if self._last_verified is None else self._last_verified
        lines = [f"bad frame {_place(self.steps, index, key)}; last verified step: {verified}", errors[0].explain()]
        lines += [f"also [{found.code}] {found.message}" for found in errors[1:4]]
        evidence = None
        if save and self._options.evidence_dir is not None:
            try:
                evidence = self._save(suspects, next((each for each in streams if each.key == key), None), index)
            except Exception as error:
                lines.append(f"no evidence was saved: {error!r}")
        fault = RenderFault("\n".join(lines + [f"evidence: {evidence}"] * bool(evidence)), errors)
        vars(fault).update(
            step=self.steps, env_index=index, key=key, last_verified_step=self._last_verified, evidence=evidence
        )
        return fault

    def _save(self, suspects: list[Suspect], stream: Stream | None, index: int | None) -> Path | None:
        from render_check.hook.evidence import save_fault

        good, bad = self._observer.evidence or (None, None)
        if bad is None and stream:
            place = next((each.place for each in suspects if each.place), None)
            good, bad = stream.pictures(place or stream.checker.newest_place(index or 0))
        folder, errors = Path(self._options.evidence_dir or ""), [each.finding for each in suspects]
        return save_fault(folder, self._options.max_evidence_mb, self.steps, errors, bad, good)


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


def _place(step: int, index: int | None, key: str) -> str:
    return f"at step {step}" + (f", env {index}" if index is not None else "") + (f", key {key!r}" if key else "")
