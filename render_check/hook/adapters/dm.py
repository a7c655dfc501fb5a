"""dm_env, and so dm_control's envs. A TimeStep has no `info`, so a flag is read from `render_guard.flagged`."""

from typing import Any

import dm_env

from render_check.hook.adapters.common import Restorable
from render_check.hook.core import Guard
from render_check.hook.options import GuardOptions


class GuardedEnvironment(Restorable, dm_env.Environment):  # type: ignore[misc]
    def __init__(self, env: Any, **options: Any) -> None:
        self._env = env
        self.render_guard = Guard(GuardOptions(**options), env)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._env, name)

    def reset(self) -> Any:
        return self._inspect(self.render_guard.watch(self._env.reset))

    def step(self, action: Any) -> Any:
        self.render_guard.steps += 1
        return self._inspect(self.render_guard.watch(self._env.step, action))

    def _inspect(self, time_step: Any) -> Any:
        self.render_guard.inspect(time_step.observation, new_episode=time_step.first())
        return time_step

    def observation_spec(self) -> Any:
        return self._env.observation_spec()

    def action_spec(self) -> Any:
        return self._env.action_spec()

    def reward_spec(self) -> Any:
        return self._env.reward_spec()

    def discount_spec(self) -> Any:
        return self._env.discount_spec()

    def close(self) -> Any:
        return self._env.close()
