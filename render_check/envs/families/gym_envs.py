"""gymnasium 0.29 and 1.x, single and vector."""

from __future__ import annotations

import copy
import importlib
import inspect
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from render_check.envs.family import Cameras, Catalogue, EnvFamily, Moment
from render_check.sim.cameras import Size, camera_names


def renders_arrays(env: Any) -> bool:
    return getattr(env, "render_mode", None) not in (None, "human", "ansi")


def _make(name: str, size: Size, _seed: int, keywords: dict[str, Any]) -> Any:
    import gymnasium

    module, _, plain_name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    entry = gymnasium.registry[plain_name].entry_point if plain_name in gymnasium.registry else None
    creator = gymnasium.envs.registration.load_env_creator(entry) if isinstance(entry, str) else entry
    # Only MuJoCo envs take a size.
    sized = inspect.isclass(creator) and any(base.__name__ == "MujocoEnv" for base in creator.__mro__)
    usual: dict[str, Any] = {"render_mode": "rgb_array", **({"width": size[0], "height": size[1]} if sized else {})}
    return gymnasium.make(name, **{**usual, **keywords})


def _read_step(result: Any) -> Moment:
    observation, _, terminated, truncated, _ = result
    # A batch resets its members by itself.
    return Moment(observation, needs_reset=np.ndim(terminated) == 0 and bool(terminated or truncated))


def _random_action(env: Any, seed: int) -> Any:
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    return space.sample()


def _is_mujoco(env: Any) -> bool:
    return hasattr(getattr(env, "unwrapped", env), "mujoco_renderer")


def _cameras(env: Any, _size: Size) -> Cameras:
    if not _is_mujoco(env) or not renders_arrays(env):
        return {}
    inner = getattr(env, "unwrapped", env)

    def render(index: int) -> Any:
        # 0.29 reads the camera from the env, and 1.x from its renderer.
        holder = inner.mujoco_renderer if hasattr(inner.mujoco_renderer, "camera_id") else inner
        before, holder.camera_id = holder.camera_id, index
        try:
            return inner.render()
        finally:
            holder.camera_id = before

    return {name: partial(render, index) for index, name in enumerate(camera_names(inner.model))}


_SINGLE = EnvFamily(
    "gymnasium",
    classes=("gymnasium:Env",),
    read_reset=lambda result: result[0],
    read_step=_read_step,
    reset=lambda env, seed: env.reset(seed=seed),
    random_action=_random_action,
    render_methods=lambda env: {"render()": env.render} if renders_arrays(env) else {},
    cameras=_cameras,
    second_model_api=lambda env: "gymnasium" if _is_mujoco(env) else None,
    # Stable-Baselines3's VecEnv has an action space too, and other signatures.
    resembles=lambda env: hasattr(env, "action_space") and not hasattr(env, "env_is_wrapped"),
    catalogue=Catalogue(("gym", "gymnasium"), "Ant-v5", "gymnasium", _make, needs_gl=False),
)
# Vector envs come first, since those of 0.29 are also Envs.
ROWS = (replace(_SINGLE, name="gymnasium vector", classes=("gymnasium.vector:VectorEnv",), catalogue=None), _SINGLE)
