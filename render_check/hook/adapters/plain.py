"""The wrapper for any family of envs, which knows `reset` and `step` only through that family's row."""

from __future__ import annotations

from typing import Any

from render_check.envs.families import family_of
from render_check.hook.adapters.common import Forwarding, Restorable, flagged
from render_check.hook.core import Guard
from render_check.hook.options import GuardOptions


class GuardedCalls(Restorable):
    """The guarded methods, to mix into a wrapper class that has `env`."""

    env: Any

    def _start_guard(self, options: dict[str, Any]) -> None:
        self.render_guard, self._family = Guard(GuardOptions(**options), self.env), family_of(self.env)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_family": None}  # its functions cannot be pickled, so it is looked up again

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        guard = self.render_guard
        result = guard.watch(self.env.reset, *args, **kwargs)
        guard.begin_episode()
        guard.inspect(self._row().read_reset(result))
        return result

    def step(self, *args: Any, **kwargs: Any) -> Any:
        guard = self.render_guard
        guard.count_step()
        result = guard.watch(self.env.step, *args, **kwargs)
        moment = self._row().read_step(result)
        if moment.is_first:
            guard.begin_episode()
        guard.inspect(moment.observation)
        ends_with_info = type(result) is tuple and isinstance(result[-1], dict)
        return (*result[:-1], flagged(guard, result[-1])) if ends_with_info else result

    def close(self) -> Any:
        return self.render_guard.closing(self.env.close)

    def _row(self) -> Any:
        self._family = vars(self).get("_family") or family_of(self.env)
        return self._family


class PlainGuardedEnv(GuardedCalls, Forwarding):
    def __init__(self, env: Any, **options: Any) -> None:
        Forwarding.__init__(self, env)
        self._start_guard(options)
