"""The wrapper for any family of envs, which knows `reset` and `step` only through that family's row."""

from __future__ import annotations

import functools
from typing import Any, Callable, cast

import numpy as np

from render_check.contexts.references import entry_point
from render_check.contexts.replacement import Replacement
from render_check.envs import inside
from render_check.envs.attributes import attribute, has
from render_check.envs.families import family_of
from render_check.envs.families.other_envs import is_told_mode
from render_check.envs.results import Moment, is_info, read_reset, read_step
from render_check.findings import check_failed
from render_check.hook.adapters.common import envs_named, flagged_for_each
from render_check.hook.adapters.stand_in import StandIn, call, original_of, with_attributes
from render_check.hook.core import Guard
from render_check.hook.pickling import where_installed
from render_check.observations.final_observations import final_observations
from render_check.observations.options import GuardOptions

# Python looks these up on the class, and an env that lacks one must not seem to have it.
_SPECIAL_METHODS = ("__len__", "__iter__", "__getitem__", "__call__", "__bool__", "__enter__", "__exit__", "__str__")


class _Episodes:
    """Makes the calls to `reset` and `step`, and tells the guard what they mean."""

    def __init__(self, env: Any, guard: Guard, count: int | None) -> None:
        self.env, self._guard, self._count = env, guard, count
        self._had_ended = False

    def __reduce__(self) -> tuple[Any, ...]:
        return where_installed(
            _Episodes, self.env, self._guard, self._count
        )  # without the family, which cannot be pickled

    @functools.cached_property
    def _family(self) -> Any:
        return family_of(self.env)

    def reset(self, method: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        guard = self._guard
        result = guard.watch(method, *args, **kwargs)
        guard.name_envs(named := envs_named(args, kwargs) if self._count else [])
        guard.begin_episode(np.isin(np.arange(self._count or 0), named) if named else True)
        guard.inspect(self._read(self._family.read_reset, result))
        return self._flagged(result) if guard.sets_flag and read_reset(result) is not result else result

    def step(self, method: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        guard = self._guard
        guard.count_step()
        if self._count:
            guard.name_envs(envs_named(args[1:], kwargs))
        guard.begin()
        result = guard.observe(method, args, kwargs)
        # Four or five values from within an episode need no more reading.
        is_usual = type(result) is tuple and 3 < len(result) < 6 and result[2] is result[-2] is False
        if is_usual and self._family.read_step is read_step:
            self._had_ended = False
            guard.inspect(result[0])
            return self._flagged(result) if guard.sets_flag else result
        moment = self._read(self._family.read_step, result) or Moment(None)
        if moment.is_first:
            guard.begin_episode()
        # A task that has succeeded may say so at every step from then on.
        has_just_ended, self._had_ended = moment.needs_reset and not self._had_ended, moment.needs_reset
        if has_just_ended or (self._count and moment.endings):
            info, endings = moment.info, moment.endings or (True,)
            guard.inspect_step(moment.observation, endings, lambda: bool(self._count or final_observations(info)), info)
        else:
            guard.inspect(moment.observation)
        return self._flagged(result) if guard.sets_flag else result

    def _read(self, read: Callable[[Any], Any], result: Any) -> Any:
        try:
            return read(result)
        except Exception as error:
            self._guard.note_failure(check_failed("the reading of what the env returned", error))
            return None

    def _flagged(self, result: Any) -> Any:
        if type(result) is not tuple or not is_info(result[-1]):
            return result
        return (*result[:-1], flagged_for_each(self._guard, result[-1], self._count))


class GuardedCalls(StandIn):
    """The guarded methods, to mix into a wrapper class whose constructor ends with `start_guard`."""

    _guard_episodes: _Episodes

    def __getattr__(self, name: str) -> Any:
        value = super().__getattr__(name)
        # Not methods of ours, since some envs have none and callers ask.
        if name == "close":
            close = original_of(self).close
            return Replacement.of(close, functools.partial(self.render_guard.closing, close), self, name)
        if name in ("reset_wait", "step_wait"):
            way, method = getattr(self._guard_episodes, name.partition("_")[0]), getattr(original_of(self), name)
            return Replacement.of(method, lambda *args, **kwargs: way(method, args, kwargs), self, name)
        return value

    @entry_point
    def reset(self, *args: Any, **kwargs: Any) -> Any:
        episodes = self._guard_episodes
        return episodes.reset(episodes.env.reset, args, kwargs)

    @entry_point
    def step(self, *args: Any, **kwargs: Any) -> Any:
        episodes = self._guard_episodes
        return episodes.step(episodes.env.step, args, kwargs)


def start_guard(wrapper: GuardedCalls, options: dict[str, Any], *, renders: bool = False) -> None:
    env = original_of(wrapper)
    count = inside.batch_size(env)
    guard = Guard(GuardOptions(**options), env, batch_axes=int(bool(count)), renders=renders)
    vars(wrapper).update(_guard_episodes=_Episodes(env, guard, count), render_guard=guard)


class PlainGuardedEnv(GuardedCalls):
    """Even its `env` is the original's, since many envs have one of their own."""

    def __repr__(self) -> str:
        return f"guard({original_of(self)!r})"

    def __reduce_ex__(self, _protocol: Any) -> tuple[Any, ...]:
        special = tuple(name for name in _SPECIAL_METHODS if name in vars(type(self)))
        return where_installed(_wrapper, special, vars(self), otherwise=original_of(self))


def guarded_env(env: Any, **options: Any) -> PlainGuardedEnv:
    defined = {name for kind in type(env).__mro__ for name in vars(kind)}
    wrapper = _wrapper(tuple(name for name in _SPECIAL_METHODS if name in defined), {"_guarded": env})
    start_guard(wrapper, options, renders=_may_render(attribute(env, "unwrapped", env)))
    return wrapper


def _may_render(env: Any) -> bool:
    """From gym 0.26 on, an env that was given no mode cannot."""
    return has(env, "render") and (attribute(env, "render_mode", "") is not None or is_told_mode(env))


def _wrapper(special: tuple[str, ...], attributes: dict[str, Any]) -> PlainGuardedEnv:
    return cast(PlainGuardedEnv, with_attributes(_wrapper_class(special), attributes))


@functools.lru_cache(maxsize=None)
def _wrapper_class(special: tuple[str, ...]) -> type[PlainGuardedEnv]:
    def forwarded(name: str) -> Callable[..., Any]:
        if name in ("__len__", "__bool__", "__str__"):
            return lambda self: getattr(original_of(self), name)()
        return entry_point(lambda self, *args, **kwargs: call(self, name, *args, **kwargs))

    return type("PlainGuardedEnv", (PlainGuardedEnv,), {name: forwarded(name) for name in special})
