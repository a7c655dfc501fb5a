"""gymnasium 0.29 and 1.x, single and vector. Its catalogue also makes the old gym's envs, which need no row."""

from __future__ import annotations

import copy
import importlib.util
import inspect
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from render_check.envs import inside
from render_check.envs.attributes import attribute, has
from render_check.envs.family import Cameras, Catalogue, EnvFamily
from render_check.sim.cameras import Size, camera_names


def renders_arrays(env: Any) -> bool:
    return attribute(env, "render_mode") not in (None, "human", "ansi")


def _library_of(name: str) -> Any:
    """gymnasium, unless only the old gym is installed or has this env."""
    module, _, plain_name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    if not importlib.util.find_spec("gymnasium"):
        return importlib.import_module("gym")
    gymnasium, gym = importlib.import_module("gymnasium"), sys.modules.get("gym")
    return gym if gym and plain_name in _registry(gym) and plain_name not in gymnasium.registry else gymnasium


def _registry(library: Any) -> Any:
    registry = library.envs.registry
    return registry if isinstance(registry, dict) else registry.env_specs


def _make(name: str, size: Size, _seed: int, keywords: dict[str, Any]) -> Any:
    library = _library_of(name)
    entry = getattr(_registry(library).get(name.rpartition(":")[2]), "entry_point", None)
    loaders = library.envs.registration
    creator = (getattr(loaders, "load_env_creator", None) or loaders.load)(entry) if isinstance(entry, str) else entry
    # Only MuJoCo envs take a size. Before 0.26, gym is told the mode and the size at each render.
    sized = inspect.isclass(creator) and any(base.__name__ == "MujocoEnv" for base in creator.__mro__)
    usual: dict[str, Any] = {"render_mode": "rgb_array", **({"width": size[0], "height": size[1]} if sized else {})}
    is_older = "mode" in inspect.signature(library.Env.render).parameters
    return library.make(name, **{**({} if is_older else usual), **keywords})


def sample(space: Any, seed: int) -> Any:
    space = copy.deepcopy(space)
    getattr(space, "seed", lambda _seed: None)(seed)
    return space.sample()


def _is_mujoco(env: Any) -> bool:
    return has(attribute(env, "unwrapped", env), "mujoco_renderer")


def cameras(env: Any, _size: Size) -> Cameras:
    if not _is_mujoco(env) or not renders_arrays(env):
        return {}
    inner = attribute(env, "unwrapped", env)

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
    reset=lambda env, seed: env.reset(seed=seed),
    random_action=lambda env, seed: sample(env.action_space, seed),
    render_methods=lambda env: {"render()": env.render} if renders_arrays(env) else {},
    cameras=cameras,
    second_model_api=lambda env: "gymnasium" if _is_mujoco(env) else "raw" if inside.uses_mujoco(env) else None,
    catalogue=Catalogue(("gym", "gymnasium"), "Ant-v5", "gymnasium gym", _make, needs_gl=False),
)
# Vector envs come first, since those of 0.29 are also Envs.
ROWS = (replace(_SINGLE, name="gymnasium vector", classes=("gymnasium.vector:VectorEnv",), catalogue=None), _SINGLE)
