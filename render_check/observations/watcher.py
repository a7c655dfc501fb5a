"""Watching one env: the rendering in each call into it, and the images that the call returns.

`guard`, the control of `--env` and the soak all watch with this, and differ only in what they do about a verdict.
"""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, NamedTuple

from render_check.contexts.references import weakly
from render_check.envs import inside
from render_check.envs.results import as_batch
from render_check.findings import Finding, InputError, Site, check_failed
from render_check.frames.arrays import on_host
from render_check.frames.finder import proprioception
from render_check.observations.facts import facts_of
from render_check.observations.judge import Judge
from render_check.observations.observer import RenderObserver
from render_check.observations.options import GuardOptions
from render_check.observations.reads import Reads
from render_check.observations.simulated import Simulated, sample_of
from render_check.observations.streams import Checked, Streams, Watched
from render_check.observations.tracer import Tracer
from render_check.observations.workers import Workers
from render_check.observations.wrappers import Layers, spoiler
from render_check.simulators import polled_files
from render_check.streams.policy import Suspect, of_witness, verdicts

# Findings about an image that no wrapper can have caused.
_OF_NO_WRAPPER = ("camera-not-moving", "markers-shown", "wrong-camera", "reused-buffer")


class Inspection(NamedTuple):
    # The streams that the call had, what was found in them or in the rendering, and our own checks that failed.
    streams: list[Watched]
    found: list[Suspect]
    failures: list[Finding]
    # Whether some image is proved to be its render, and none in colour is not.
    is_proved: bool


class Watcher:
    """Put `observer.begin()` and `observer.end()` around a call, and follow it with `inspect` and `end_call`."""

    def __init__(self, options: GuardOptions, env: Any) -> None:
        # Whatever wraps the env keeps it alive. A logger may keep the guard for longer.
        self.env, ignored = weakly(env), options.ignored_codes()
        reads = Reads(functools.partial(inside.originals_of, self.env))
        self.observer = RenderObserver(reads, options.canary_every, ignored, repair=options.on_fault == "repair")
        self._workers = workers = Workers.of(env, options.canary_every, ignored)
        self.tracer = Tracer(
            self.env, reads, workers.facts if workers else facts_of(env), workers.count if workers else 0
        )
        self.streams, self.layers, self.traced = Streams(options, self.tracer), Layers(env), 0
        self._simulated, self._expectation = Simulated(self.env, self.observer, reads), None
        if options.like is not None:
            from render_check.likeness.expecting import Expectation  # it brings the readers of datasets

            self._expectation = Expectation(options.like)
        self._spoilers: dict[tuple[str, str, str], tuple[Site, str] | None] = {}
        self._judge, self._has_passed = Judge(self.env, self.observer, self.tracer, ignored), False

    def begin_episode(self, envs: Any = True) -> None:
        """The next frames open an episode: in every env, or in those of a batch for which `envs` is true."""
        try:
            self.streams.begin_episode(on_host(envs))
        except Exception as error:
            self.observer.failures.append(check_failed("the watch on episodes", error))

    def inspect(
        self,
        value: Any,
        source: str,
        batch_axes: int,
        *,
        only: Any = None,
        ended: Any = None,
        finals: Checked | None = None,
    ) -> Inspection:
        """Of an observation, or of the result of the method named by `source`.

        `only` has a flag for each env of a batch, if the others' places hold nothing. `ended` has one if this is an
        episode's last step, and `finals` is what was found in the last observations that it has put into `info`.
        """

        def state() -> Any:
            positions = inside.positions(self.env())
            return proprioception(value, batch_axes) if positions is None else positions

        observer, checked, found = self.observer, Checked(), []
        try:
            if self._workers:
                self._workers.fetch(self.tracer.reads, observer)
            value = as_batch(value) if batch_axes else value
            if only is None and (not source or observer.shots):
                self._watch_simulator(value, batch_axes)
            checked = self.streams.check(value, source, batch_axes, state, None if only is None else on_host(only))
            if observer.is_simulated:  # a picture that stands still is held against the state there
                checked.suspects = [each for each in checked.suspects if each.finding.code != "stale"]
            if finals:
                checked.suspects += finals.suspects
                checked.failures += finals.failures
            if (
                self._expectation
                and checked.streams
                and only is None
                and (not source or not self.streams.has_observed_images)
            ):
                checked.traced = self._beside_training(
                    value if not source else {source: value}, batch_axes, checked.traced
                )
            if checked.suspects or checked.traced or observer.suspects:
                found = self._judge.judge(checked.suspects, checked.traced, ended, has_passed=self._has_passed)
                found = found if source else [self._with_spoiler(each) for each in found]
            if not found and only is None:
                self._has_passed |= bool(checked.streams)
                for stream in checked.streams:
                    stream.keep_as_good()
        except InputError:
            raise
        except Exception as error:
            observer.failures.append(check_failed("the guard's inspection", error))
            # What was found before the failure still stands.
            found = verdicts(observer.suspects)
        self.traced += checked.proved
        is_proved = checked.proved > 0 and not checked.has_gaps
        is_proved &= self._simulated.is_confirmed or not observer.is_simulated
        return Inspection(checked.streams, found, observer.failures + checked.failures, is_proved)

    def _watch_simulator(self, value: Any, batch_axes: int) -> None:
        if self.observer.shots or any(polled_files()):
            count = (inside.batch_size(self.env()) or 0) * bool(batch_axes)
            self._simulated.check(value, count, self.tracer.opening)
            self.tracer.lacks_depth = self.observer.is_simulated
            if self.observer.is_simulated and self.tracer.members != count:
                self.tracer.members, self.tracer.sample = count, sample_of(count)
                self.tracer.opening |= set(range(count)) if self.tracer.opening else set()

    def _beside_training(self, value: Any, batch_axes: int, traced: list[Suspect]) -> list[Suspect]:
        assert self._expectation
        unlike = [of_witness(each) for each in self._expectation.check(value, batch_axes)]
        return [*unlike, *(each for each in traced if not self._expectation.settles(each.finding))]

    def _with_spoiler(self, suspect: Suspect) -> Suspect:
        """Found once for each kind of finding, as each layer's image has to be traced afresh."""
        found = suspect.finding
        if not found.key or found.dataset or found.code in _OF_NO_WRAPPER or suspect.evidence.renderer_is_at_fault:
            return suspect
        if (kind := (found.key, found.code, found.severity)) not in self._spoilers:
            env, self._spoilers[kind] = found.index or 0, None
            outputs = self.layers.outputs(env) + (self._workers.outputs(env) if self._workers else [])
            candidates = self.tracer.candidates(found.index)
            if candidates.latest and not (suspect.symptom and suspect.evidence.may_be_meant):
                self._spoilers[kind] = spoiler(outputs, found.key, env, candidates)
        if known := self._spoilers[kind]:
            found = replace(found, sites=(known[0],), cause="; ".join(filter(None, (found.cause, known[1]))))
        return replace(suspect, finding=found)

    def end_call(self, *, observed: bool) -> None:
        self.observer.clear()
        self.streams.release()
        self.layers.end_call()
        self.tracer.end_call(observed=observed)
