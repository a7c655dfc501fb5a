"""The batched envs of training frameworks. `guard` gives each its framework's own kind of wrapper."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from render_check.envs import inside
from render_check.envs.families import other_envs
from render_check.envs.family import EnvFamily, Moment


def _reset_torchrl(env: Any, seed: int) -> Any:
    env.set_seed(seed)
    return env.reset()


def _step_torchrl(env: Any, observation: Any, _seed: int) -> Any:
    """Its action comes from PyTorch's generator, which the caller seeds."""
    return env.step_and_maybe_reset(env.rand_action(observation.clone(False)))


ROWS = (
    replace(other_envs.ROWS[0], name="Stable-Baselines3", classes=("stable_baselines3.common.vec_env:VecEnv",)),
    EnvFamily(
        "TorchRL",
        classes=("torchrl.envs:EnvBase",),
        read_reset=lambda result: result,
        read_step=lambda result: Moment(result[1], is_first=bool(result[0]["next", "done"].all())),
        reset=_reset_torchrl,
        step=_step_torchrl,
        second_model_api=lambda env: "raw" if inside.uses_mujoco(env) else None,
    ),
)
