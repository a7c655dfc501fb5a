"""Any other object with `reset` and `step`: old gym's envs, home-made classes, and wrappers of no known kind."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any

import numpy as np

from render_check.envs import inside
from render_check.envs.attributes import attribute, has
from render_check.envs.families import dm_envs, gym_envs, robosuite_envs
from render_check.envs.family import Cameras, EnvFamily
from render_check.sim.cameras import Size


def _takes(method: Any, name: str) -> bool:
    return callable(method) and name in inspect.signature(method).parameters


def reset(env: Any, seed: int) -> Any:
    for each in inside.layers(env):
        dm_envs.seed_generators(each, seed)
        robosuite_envs.seed_generator(each, seed)
    # A wrapper hands its keywords on, so it is for the env inside to take a seed or not.
    hands_on = any(each.kind is each.VAR_KEYWORD for each in inspect.signature(env.reset).parameters.values())
    takes_seed = any(_takes(attribute(each, "reset"), "seed") for each in inside.layers(env))
    if _takes(env.reset, "seed") or (hands_on and takes_seed):
        return env.reset(seed=seed)
    if callable(attribute(env, "seed")):
        env.seed(seed)
    return env.reset()


def random_action(env: Any, seed: int) -> Any:
    if count := inside.batch_size(env):
        space = attribute(env, "action_space")
        if not hasattr(space, "sample") and tuple(getattr(space, "shape", ()))[:1] == (count,):
            return np.random.default_rng(seed).uniform(-1, 1, space.shape)
        if not hasattr(space, "sample") or has(env, "env_is_wrapped"):  # it describes one member, or none
            member = (inside.members(env) or [env])[0]
            return np.stack([_one_action(member, seed + number) for number in range(count)])
    return _one_action(env, seed)


def _one_action(env: Any, seed: int) -> Any:
    """By the outermost description of the actions that can be found."""
    for each in inside.layers(env):
        space, spec = attribute(each, "action_space"), attribute(each, "action_spec")
        space = space[0] if isinstance(space, list) else space
        if hasattr(space, "sample"):
            return gym_envs.sample(space, seed)
        if isinstance(spaces := attribute(each, "act_space"), dict):
            return {key: key != "reset" and gym_envs.sample(space, seed) for key, space in spaces.items()}
        if spec is not None:
            return (dm_envs if callable(spec) else robosuite_envs).random_action(each, seed)
    for each in inside.layers(env):
        if (actuators := attribute(attribute(each, "model", None), "nu")) is not None:
            return np.random.default_rng(seed).uniform(-1, 1, actuators)
    raise TypeError(f"a {type(env).__name__} does not say what its actions are; give it an action_space or action_spec")


def is_told_mode(env: Any) -> bool:
    """At each call of `render`, as before gym 0.26. In 0.25 only the base class shows that."""
    return any(_takes(vars(kind).get("render"), "mode") for kind in type(attribute(env, "unwrapped", env)).__mro__)


def _render_methods(env: Any) -> Cameras:
    if gym_envs.renders_arrays(env):
        return {"render()": env.render}
    metadata = attribute(env, "metadata")
    modes = metadata.get("render_modes") or metadata.get("render.modes") if isinstance(metadata, dict) else None
    if not is_told_mode(env) or "rgb_array" not in (modes or ()):
        return {}
    return {"render()": partial(env.render, mode="rgb_array")}


def _cameras(env: Any, size: Size) -> Cameras:
    for each in inside.layers(env):
        if cameras := dm_envs.cameras(each, size) or robosuite_envs.cameras(each, size) or gym_envs.cameras(each, size):
            return cameras
    is_own = not has(env, "metadata") and callable(attribute(env, "render"))
    return {"render()": env.render} if is_own else {}


def _close(env: Any) -> None:
    layers = list(inside.layers(env))
    attribute(env, "close", lambda: None)()
    for each in layers:
        if type(each).__name__ == "Physics":
            each.free()


ROWS = (
    EnvFamily(
        "any other env",
        classes=(),
        reset=reset,
        random_action=random_action,
        render_methods=_render_methods,
        cameras=_cameras,
        close=_close,
        second_model_api=lambda env: "raw" if inside.uses_mujoco(env) else None,
    ),
)
