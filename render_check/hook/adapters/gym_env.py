"""gymnasium 0.29 and 1.x: a single env, or one that holds a batch as ManiSkill's and Isaac Lab's do."""

from typing import Any

import gymnasium

from render_check.contexts.references import entry_point
from render_check.envs.families.gym_envs import renders_arrays
from render_check.hook.adapters.common import envs_to_reset, flagged_for_each, resets_at_once
from render_check.hook.adapters.stand_in import StandIn
from render_check.hook.core import Guard
from render_check.observations.options import GuardOptions


class GuardedEnv(StandIn, gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    def __init__(self, env: Any, **options: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, _disable_deepcopy=True, **options)
        gymnasium.Wrapper.__init__(self, env)
        self._count: Any = getattr(env.unwrapped, "num_envs", None)
        self._batched = isinstance(self._count, int)
        self.render_guard = Guard(
            GuardOptions(**options), env, batch_axes=int(self._batched), renders=renders_arrays(env)
        )

    @entry_point
    def reset(self, **kwargs: Any) -> Any:
        guard = self.render_guard
        envs = envs_to_reset(kwargs.get("options"), self._count) if self._batched else True
        observation, info = guard.watch(self.env.reset, **kwargs)
        guard.begin_episode(envs)
        guard.inspect(observation)
        return observation, flagged_for_each(guard, info, self._count if self._batched else None)

    @entry_point
    def step(self, action: Any) -> Any:
        guard = self.render_guard
        guard.count_step()
        observation, reward, terminated, truncated, info = guard.watch(self.env.step, action)
        endings = () if guard.goes_on and "final_observation" not in info else (terminated, truncated)
        guard.inspect_step(observation, endings, lambda: resets_at_once(self.env, info), info)
        return (
            observation,
            reward,
            terminated,
            truncated,
            flagged_for_each(guard, info, self._count if self._batched else None),
        )

    @entry_point
    def render(self) -> Any:
        guard = self.render_guard
        frames: Any = guard.watch(self.env.render)
        # The *_list modes return all the frames since the last call, which are one stream.
        for frame in frames if isinstance(frames, list) and frames else [frames]:
            guard.inspect(frame, "render()", batch_axes=0)
        return frames

    @entry_point
    def close(self) -> Any:
        return self.render_guard.closing(self.env.close)
