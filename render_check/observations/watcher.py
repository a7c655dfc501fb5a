"""Watching one env: the rendering in each call into it, and the images that the call returns.

`guard`, the control of `--env` and the soak all watch with this, and differ only in what they do about a verdict.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from render_check.contexts.references import weakly
from render_check.envs import inside
from render_check.envs.results import as_batch
from render_check.findings import Finding, InputError, check_failed
from render_check.frames.arrays import on_host
from render_check.frames.finder import proprioception
from render_check.observations.judge import Judge
from render_check.observations.observer import RenderObserver
from render_check.observations.options import GuardOptions
from render_check.observations.streams import Checked, Streams, Watched
from render_check.observations.tracer import Tracer
from render_check.streams.policy import Suspect, verdicts


class Inspection(NamedTuple):
    # The streams that the call had, what was found in them or in the rendering, and our own checks that failed.
    streams: list[Watched]
    found: list[Suspect]
    failures: list[Finding]


class Watcher:
    """Put `observer.begin()` and `observer.end()` around a call, and follow it with `inspect` and `end_call`."""

    def __init__(self, options: GuardOptions, env: Any) -> None:
        # Whatever wraps the env keeps it alive. A logger may keep the guard for longer.
        self.env, ignored = weakly(env), options.ignored_codes()
        self.tracer = Tracer(self.env)
        self.observer = RenderObserver(
            self.tracer.reads, options.canary_every, ignored, repair=options.on_fault == "repair"
        )
        self.streams = Streams(options, self.tracer, inside.declared_delay(env))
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
            value = as_batch(value) if batch_axes else value
            checked = self.streams.check(value, source, batch_axes, state, None if only is None else on_host(only))
            if finals:
                checked.suspects += finals.suspects
                checked.failures += finals.failures
            if checked.suspects or checked.traced or observer.suspects:
                found = self._judge.judge(checked.suspects, checked.traced, ended, has_passed=self._has_passed)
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
        return Inspection(checked.streams, found, observer.failures + checked.failures)

    def end_call(self, *, observed: bool) -> None:
        self.observer.clear()
        self.streams.release()
        self.tracer.end_call(observed=observed)
