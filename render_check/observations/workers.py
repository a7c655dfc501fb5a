"""Reaching into the worker processes of a vector env, through that env's own channel.

Each worker watches its own rendering and judges nothing. After each call the parent fetches what they have seen, so a
fault is raised there, and the wrappers of both sides are traced as one pipeline.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import sys
from dataclasses import replace
from types import FrameType
from typing import Any, Callable, NamedTuple

from render_check.contexts.references import weakly
from render_check.contexts.replacement import OnLoad, Replacement
from render_check.envs import inside
from render_check.findings import Finding, RenderFault, check_failed
from render_check.observations.facts import EnvFacts, facts_of
from render_check.observations.observer import RenderObserver
from render_check.observations.reads import Moment, Read, Reads
from render_check.observations.wrappers import Layers, Output
from render_check.sim.watch import look_up_camera
from render_check.streams.policy import Suspect, of_witness

_PROBE = "render_check_probe"
_COUNTS = "canaries", "context_checks", "state_checks"


class _Seen(NamedTuple):
    """Since the last time that the parent asked."""

    # Each with a number for its MjData, and by those numbers the present moments.
    reads: list[tuple[Read, int]]
    moments: dict[int, Moment | None]
    suspects: list[Suspect]
    failures: list[Finding]
    evidence: Any
    counts: list[int]
    was_state_checked: bool


class _Probe:
    """In a worker, as an attribute of its env. Nothing that it does may raise, as that would end the worker."""

    def __init__(self, env: Any, canary_every: int | None, ignored: frozenset[str]) -> None:
        self._facts, self._layers = facts_of(env), Layers(env)
        self._reads = Reads(functools.partial(inside.originals_of, weakly(env)))
        self._observer = RenderObserver(self._reads, canary_every, ignored, repair=False)
        self._observer.begin()
        self._datas: dict[int, Read] = {}
        if camera := inside.named_camera(env):
            look_up_camera(*camera)
        for guard in filter(None, (getattr(each, "__dict__", {}).get("render_guard") for each in inside.layers(env))):
            guard.hand_faults_to(self._take_fault)
        for name in ("step", "reset"):
            method = getattr(env, name)
            vars(env)[name] = Replacement.of(method, functools.partial(self._call, method), env, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def _take_fault(self, fault: RenderFault) -> None:
        self._observer.suspects += map(of_witness, fault.findings)

    def _call(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            self._layers.end_call()
        return self._layers.call(method, args, kwargs)

    def __call__(self, question: str, *arguments: Any) -> Any:
        try:
            return getattr(self, question)(*arguments)
        except Exception as error:
            return check_failed("the watch in a worker", error)

    def facts(self) -> EnvFacts:
        return self._facts

    def outputs(self) -> list[Output]:
        return self._layers.outputs(0)

    def seen(self, keeps_depth: bool) -> _Seen:
        observer, reads, self._reads.now, self._reads.keeps_depth = self._observer, self._reads.now, [], keeps_depth
        self._datas = {id(read.data()): read for read in reads} or self._datas
        plain = [(copy.copy(read), id(read.data())) for read in reads]
        for read, _ in plain:
            del read.data
        moments, counts = (
            {key: read.present() for key, read in self._datas.items()},
            [getattr(observer, each) for each in _COUNTS],
        )
        seen = _Seen(
            plain, moments, observer.suspects, observer.failures, observer.evidence, counts, observer.was_state_checked
        )
        observer.clear()
        vars(observer).update(dict.fromkeys(_COUNTS, 0))
        return seen


def _install(canary_every: int | None, ignored: frozenset[str]) -> None:
    """Runs as a worker unpickles a command, and so beneath its loop, whose variable `env` is the outermost wrapper."""
    frame: FrameType | None = sys._getframe(1)
    while frame and "env" not in frame.f_code.co_varnames:
        frame = frame.f_back
    with contextlib.suppress(Exception):
        env = frame.f_locals["env"] if frame else None
        if _PROBE not in vars(env):
            vars(env)[_PROBE] = _Probe(env, canary_every, ignored)


class Workers:
    """In the parent."""

    def __init__(self, vector_env: Any, method: str) -> None:
        self._env, self._method = weakly(vector_env), method
        self._moments: dict[tuple[int, int], Moment | None] = {}
        self.count, self.facts = 0, EnvFacts()

    @classmethod
    def of(cls, env: Any, canary_every: int | None, ignored: frozenset[str]) -> Workers | None:
        """None if the env has none, or if they cannot be reached."""
        workers = next((cls(*found) for found in inside.channels(env)), None)
        if workers is None or not workers._is_free():
            return None
        # Any object has these two methods, so a worker that the probe does not suit comes to no harm.
        workers._send("__eq__", OnLoad(_install, canary_every, ignored))
        if not all(_PROBE in names for names in workers._send("__dir__")):
            return None
        facts = workers._send(_PROBE, "facts")
        workers.count, workers.facts = len(facts), facts[0]
        return workers

    def _is_free(self) -> bool:
        own = getattr(self._env(), "__dict__", {"closed": True})
        return (
            not own.get("closed")
            and not own.get("waiting")
            and getattr(own.get("_state"), "value", "default") == "default"
        )

    def _send(self, name: str, *arguments: Any) -> Any:
        return getattr(self._env(), self._method)(name, *arguments)

    def fetch(self, reads: Reads, observer: RenderObserver) -> None:
        for env, seen in enumerate(self._send(_PROBE, "seen", reads.keeps_depth) if self._is_free() else ()):
            if isinstance(seen, Finding):
                observer.failures.append(seen)
                continue
            if len(self._moments) > 64 * self.count:
                self._moments.clear()
            self._moments.update({(env, key): moment for key, moment in seen.moments.items()})
            for read, key in seen.reads:
                read.env, read.data = env, functools.partial(self._moments.get, (env, key))
                reads.now.append(read)
            observer.suspects += [replace(each, finding=replace(each.finding, index=env)) for each in seen.suspects]
            observer.failures += seen.failures
            observer.evidence = observer.evidence or seen.evidence
            observer.was_state_checked |= seen.was_state_checked
            for name, count in zip(_COUNTS, seen.counts):
                setattr(observer, name, getattr(observer, name) + count)

    def outputs(self, env: int) -> list[Output]:
        found = self._send(_PROBE, "outputs")[env] if self._is_free() else []
        return [] if isinstance(found, Finding) else found
