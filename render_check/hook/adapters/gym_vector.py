"""gymnasium's vector envs, 0.29 and 1.x."""

from typing import Any

import numpy as np
from gymnasium import vector

from render_check.contexts.references import entry_point
from render_check.envs.families.gym_envs import renders_arrays
from render_check.hook.adapters.common import envs_to_reset, flagged_for_each, resets_at_once
from render_check.hook.adapters.stand_in import StandIn
from render_check.hook.core import Guard
from render_check.observations.options import GuardOptions

_Wrapper: Any = getattr(vector, "VectorWrapper", None) or vars(vector)["VectorEnvWrapper"]


class GuardedVectorEnv(StandIn, _Wrapper):  # type: ignore[misc]
    def __init__(self, env: Any, **options: Any) -> None:
        _Wrapper.__init__(self, env)
        self.render_guard = Guard(GuardOptions(**options), env, batch_axes=1, renders=renders_arrays(env))

    @entry_point
    def reset(self, **kwargs: Any) -> Any:
        return self._reset(self.env.reset, **kwargs)

    @entry_point
    def step(self, actions: Any) -> Any:
        return self._step(self.env.step, actions)

    @entry_point
    def render(self) -> Any:
        frames = self.render_guard.watch(self.env.render)
        alike = isinstance(frames, tuple) and len({getattr(frame, "shape", None) for frame in frames} - {None}) == 1
        batch = alike and all(isinstance(frame, np.ndarray) for frame in frames)
        self.render_guard.inspect(np.stack(frames) if batch else frames, "render()", batch_axes=int(batch))
        return frames

    if not hasattr(vector, "VectorWrapper"):  # 0.29's wrappers go through these

        @entry_point
        def reset_wait(self, **kwargs: Any) -> Any:
            return self._reset(self.env.reset_wait, **kwargs)

        @entry_point
        def step_wait(self, **kwargs: Any) -> Any:
            return self._step(self.env.step_wait, **kwargs)

    @entry_point
    def close(self, **kwargs: Any) -> Any:
        return self.render_guard.closing(self.env.close, **kwargs)

    def _reset(self, call: Any, **kwargs: Any) -> Any:
        envs = envs_to_reset(kwargs.get("options"), self.env.num_envs)  # first, as the env takes the mask out
        observation, info = self.render_guard.watch(call, **kwargs)
        self.render_guard.begin_episode(envs)
        self.render_guard.inspect(observation)
        return observation, self._flagged(info)

    def _step(self, call: Any, *args: Any, **kwargs: Any) -> Any:
        self.render_guard.count_step()
        observation, reward, terminated, truncated, info = self.render_guard.watch(call, *args, **kwargs)
        self.render_guard.inspect_step(
            observation, (terminated, truncated), lambda: resets_at_once(self.env, info), info
        )
        return observation, reward, terminated, truncated, self._flagged(info)

    def _flagged(self, info: Any) -> Any:
        return flagged_for_each(self.render_guard, info, self.env.num_envs)
