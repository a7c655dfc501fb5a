"""Under `render-check run`: guarding each gymnasium env that a program calls, without ever raising into it.

Only gymnasium's two base classes are changed, which are pickled by name. The program's classes and objects are not.
"""

from __future__ import annotations

import functools
import weakref
from types import ModuleType
from typing import Any, Callable

from render_check.contexts import sites
from render_check.contexts.monitor import the_monitor
from render_check.contexts.replacement import Replacement
from render_check.envs import inside
from render_check.hook.adapters.common import envs_to_reset, resets_at_once
from render_check.hook.core import Guard
from render_check.hook.methods import call_method
from render_check.observations.options import GuardOptions

_WATCHED = frozenset({"step", "reset", "render"})


class _Unasked:
    def __init__(self) -> None:
        self._state = the_monitor().state
        # By the env's id. None for one that the program guards itself.
        self._guards: dict[int, Guard | None] = {}

    def watch(self, base: type) -> None:
        plain, observers = base.__getattribute__, self._state.observers

        def attribute(env: Any, name: str) -> Any:
            value = plain(env, name)  # type: ignore[call-arg]
            # Only the outermost call is watched.
            if name in _WATCHED and sites.acting_thread() not in observers and callable(value):
                return Replacement.of(value, functools.partial(self._call, env, name, value), env, name)
            return value

        base.__getattribute__ = attribute  # type: ignore[method-assign, assignment]

    def _guard_of(self, env: Any) -> Guard | None:
        if id(env) not in self._guards:
            self._guards[id(env)] = None
            with self._state.own_work("the watch on an env"):
                weakref.finalize(env, self._guards.pop, id(env), None).atexit = False
                layers = (each for member in (env, *inside.members(env)) for each in inside.layers(member))
                if not any("render_guard" in getattr(each, "__dict__", ()) for each in layers):
                    options = GuardOptions(on_fault=lambda _fault: None, evidence_dir=None)
                    batch_axes = int(bool(inside.batch_size(env)))
                    self._guards[id(env)] = Guard(options, env, batch_axes=batch_axes, renders=True, is_asked_for=False)
        return self._guards.get(id(env))

    def _call(self, env: Any, name: str, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        guard = None if sites.acting_thread() in self._state.observers else self._guard_of(env)
        if guard is None:
            return method(*args, **kwargs)
        if name == "render":
            return call_method(guard, name, method, args, kwargs)
        envs = (
            envs_to_reset(kwargs.get("options"), inside.batch_size(env) or 1)
            if name == "reset" and guard.is_batch
            else True
        )
        if name == "step":
            guard.count_step()
        result = guard.watch(method, *args, **kwargs)
        with self._state.own_work("the check of an observation"):
            if name == "reset":
                guard.begin_episode(envs)
                guard.inspect(result[0] if isinstance(result, tuple) else result)
            elif isinstance(result, tuple) and len(result) > 3:
                endings = () if guard.goes_on and "final_observation" not in result[-1] else result[2:-1]
                guard.inspect_step(result[0], endings, lambda: resets_at_once(env, result[-1]), result[-1])
        return result


def guard_unasked(gymnasium: ModuleType) -> None:
    unasked = _Unasked()
    for base in (gymnasium.Env, gymnasium.vector.VectorEnv):
        if base is gymnasium.Env or not issubclass(base, gymnasium.Env):
            unasked.watch(base)
