"""Stable-Baselines3's VecEnv."""

from __future__ import annotations

from functools import partial
from typing import Any

from stable_baselines3.common.vec_env import VecEnvWrapper

from render_check.contexts.references import entry_point
from render_check.envs.families.gym_envs import renders_arrays
from render_check.hook.adapters.common import flagged_for_each
from render_check.hook.core import Guard
from render_check.hook.methods import call_method
from render_check.hook.pickling import where_installed
from render_check.observations.options import GuardOptions


class GuardedVecEnv(VecEnvWrapper):  # type: ignore[misc]
    def __init__(self, venv: Any, **options: Any) -> None:
        VecEnvWrapper.__init__(self, venv)
        self.render_guard = Guard(GuardOptions(**options), venv, batch_axes=1, renders=renders_arrays(venv))

    def __reduce__(self) -> tuple[Any, ...]:
        return where_installed(guarded_env, self.venv, vars(self.render_guard.options), otherwise=self.venv)

    @entry_point
    def step(self, actions: Any) -> Any:
        return super().step(actions)

    @entry_point
    def reset(self) -> Any:
        observation = self.render_guard.watch(self.venv.reset)
        self.render_guard.begin_episode()
        self.render_guard.inspect(observation)
        return observation

    @entry_point
    def step_wait(self) -> Any:
        guard = self.render_guard
        guard.count_step()
        observation, rewards, dones, infos = guard.watch(self.venv.step_wait)
        guard.inspect_step(observation, (dones,), lambda: True, infos)
        return observation, rewards, dones, flagged_for_each(guard, infos, self.num_envs)

    @entry_point
    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> Any:
        return call_method(self.render_guard, method_name, partial(self.venv.env_method, method_name), args, kwargs)

    @entry_point
    def get_images(self) -> Any:
        images = self.render_guard.watch(self.venv.get_images)
        self.render_guard.inspect(images, "render()", batch_axes=0)
        return images

    @entry_point
    def render(self, mode: str | None = None) -> Any:
        mosaic = self.render_guard.watch(self.venv.render, mode=mode)
        self.render_guard.inspect(mosaic, "render()", batch_axes=0)
        return mosaic

    @entry_point
    def close(self) -> None:
        self.render_guard.closing(self.venv.close)


def guarded_env(venv: Any, options: dict[str, Any]) -> GuardedVecEnv:
    return GuardedVecEnv(venv, **options)
