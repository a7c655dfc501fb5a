"""gymnasium 0.29 and 1.x: a single env, or one that holds a batch as ManiSkill's and Isaac Lab's do."""

from typing import Any

import gymnasium

from render_check.hook.adapters.common import any_true, flagged
from render_check.hook.core import Guard
from render_check.hook.options import GuardOptions


def renders_arrays(env: Any) -> bool:
    return getattr(env, "render_mode", None) not in (None, "human", "ansi")


class GuardedEnv(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    def __init__(self, env: Any, **options: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, _disable_deepcopy=True, **options)
        gymnasium.Wrapper.__init__(self, env)
        self._batched = isinstance(getattr(env.unwrapped, "num_envs", None), int)
        self.render_guard = Guard(
            GuardOptions(**options), env, batch_axes=int(self._batched), renders=renders_arrays(env)
        )

    def reset(self, **kwargs: Any) -> Any:
        guard = self.render_guard
        observation, info = guard.watch(self.env.reset, **kwargs)
        guard.inspect(observation, new_episode=True)
        return observation, flagged(guard, info)

    def step(self, action: Any) -> Any:
        guard = self.render_guard
        guard.steps += 1
        observation, reward, terminated, truncated, info = guard.watch(self.env.step, action)
        some_were_reset = self._batched and (any_true(terminated) or any_true(truncated))
        guard.inspect(observation, new_episode=some_were_reset, endings=(terminated, truncated))
        return observation, reward, terminated, truncated, flagged(guard, info)

    def render(self) -> Any:
        guard = self.render_guard
        frames: Any = guard.watch(self.env.render)
        # The *_list modes return all the frames since the last call, which are one stream.
        for frame in frames if isinstance(frames, list) and frames else [frames]:
            guard.inspect(frame, "render()", batch_axes=0)
        return frames
