"""dm_env, and so dm_control's envs. A TimeStep has no `info`, so a flag is read from `render_guard.flagged`."""

from typing import Any

import dm_env

from render_check.hook.adapters.plain import PlainGuardedEnv


class GuardedEnvironment(PlainGuardedEnv, dm_env.Environment):  # type: ignore[misc]
    def observation_spec(self) -> Any:
        return self.env.observation_spec()

    def action_spec(self) -> Any:
        return self.env.action_spec()

    def reward_spec(self) -> Any:
        return self.env.reward_spec()

    def discount_spec(self) -> Any:
        return self.env.discount_spec()
