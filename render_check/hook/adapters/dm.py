"""dm_env, and so dm_control's envs. A TimeStep has no `info`, so a flag is read from `render_guard.flagged`."""

from typing import Any

import dm_env

from render_check.contexts.references import entry_point
from render_check.hook.adapters.plain import GuardedCalls, start_guard


class GuardedEnvironment(GuardedCalls, dm_env.Environment):  # type: ignore[misc]
    def __init__(self, env: Any, **options: Any) -> None:
        self.env = env
        start_guard(self, options)

    def observation_spec(self) -> Any:
        return self.env.observation_spec()

    def action_spec(self) -> Any:
        return self.env.action_spec()

    def reward_spec(self) -> Any:
        return self.env.reward_spec()

    def discount_spec(self) -> Any:
        return self.env.discount_spec()

    @entry_point
    def close(self) -> Any:
        return self.render_guard.closing(self.env.close)
