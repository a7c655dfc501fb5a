"""dm_env, and so dm_control's envs. A TimeStep has no `info`, so a flag is read from `render_guard.flagged`."""

from typing import Any

import dm_env

from render_check.hook.adapters.common import Forwarding, Restorable
from render_check.hook.core import Guard
from render_check.hook.options import GuardOptions


class GuardedEnvironment(Restorable, Forwarding, dm_env.Environment):  # type: ignore[misc]
    def __init__(self, env: Any, **options: Any) -> None:
        Forwarding.__init__(self, env)
        self.render_guard = Guard(GuardOptions(**options), env)

    def reset(self) -> Any:
        return self._inspect(self.render_guard.watch(self.env.reset))

    def step(self, action: Any) -> Any:
        self.render_guard.steps += 1
        return self._inspect(self.render_guard.watch(self.env.step, action))

    def _inspect(self, time_step: Any) -> Any:
        if time_step.first():
            self.render_guard.begin_episode()
        self.render_guard.inspect(time_step.observation)
        return time_step

    def observation_spec(self) -> Any:
        return self.env.observation_spec()

    def action_spec(self) -> Any:
        return self.env.action_spec()

    def reward_spec(self) -> Any:
        return self.env.reward_spec()

    def discount_spec(self) -> Any:
        return self.env.discount_spec()

    def close(self) -> Any:
        return self.render_guard.closing(self.env.close)
