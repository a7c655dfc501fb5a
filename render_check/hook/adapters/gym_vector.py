"""gymnasium's vector envs, 0.29 and 1.x."""

from typing import Any

import numpy as np
from gymnasium import vector

from render_check.hook.adapters.common import FLAG, Restorable, any_true, is_bad
from render_check.hook.adapters.gym_env import renders_arrays
from render_check.hook.core import Guard
from render_check.hook.options import GuardOptions

_Wrapper: Any = getattr(vector, "VectorWrapper", None) or vars(vector)["VectorEnvWrapper"]


class GuardedVectorEnv(Restorable, _Wrapper):  # type: ignore[misc]
    def __init__(self, env: Any, **options: Any) -> None:
        _Wrapper.__init__(self, env)
        self.render_guard = Guard(GuardOptions(**options), env, batch_axes=1, renders=renders_arrays(env))
        self._ended = False

    def reset(self, **kwargs: Any) -> Any:
        return self._after_reset(*self.render_guard.watch(self.env.reset, **kwargs))

    def step(self, actions: Any) -> Any:
        return self._step(self.env.step, actions)

    def render(self) -> Any:
        frames = self.render_guard.watch(self.env.render)
        alike = isinstance(frames, tuple) and len({getattr(frame, "shape", None) for frame in frames} - {None}) == 1
        batch = alike and all(isinstance(frame, np.ndarray) for frame in frames)
        self.render_guard.inspect(np.stack(frames) if batch else frames, "render()", batch_axes=int(batch))
        return frames

    if not hasattr(vector, "VectorWrapper"):  # 0.29's wrappers go through these

        def reset_wait(self, **kwargs: Any) -> Any:
            return self._after_reset(*self.render_guard.watch(self.env.reset_wait, **kwargs))

        def step_wait(self, **kwargs: Any) -> Any:
            return self._step(self.env.step_wait, **kwargs)

    def _after_reset(self, observation: Any, info: Any) -> Any:
        self.render_guard.inspect(observation, new_episode=True)
        return observation, self._flagged(info)

    def _step(self, call: Any, *args: Any, **kwargs: Any) -> Any:
        self.render_guard.steps += 1
        observation, reward, terminated, truncated, info = self.render_guard.watch(call, *args, **kwargs)
        # An env resets on the step that ends it or on the next, depending on the autoreset mode.
        ended_before, self._ended = self._ended, any_true(terminated) or any_true(truncated)
        self.render_guard.inspect(observation, new_episode=ended_before or self._ended, endings=(terminated, truncated))
        return observation, reward, terminated, truncated, self._flagged(info)

    def _flagged(self, info: Any) -> Any:
        if not self.render_guard.flags:
            return info
        bad = [is_bad(self.render_guard.flagged, index) for index in range(self.env.num_envs)]
        if isinstance(info, list):  # after DictInfoToList
            return [{**each, FLAG: flag} for each, flag in zip(info, bad, strict=True)]
        return {**info, FLAG: np.array(bad), f"_{FLAG}": np.ones(len(bad), bool)}
