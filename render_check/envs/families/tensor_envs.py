"""Isaac Lab and mjlab. Isaac Lab's envs are gymnasium's, whose row drives them."""

from __future__ import annotations

import importlib
from typing import Any

from render_check.envs.families import other_envs
from render_check.envs.family import Catalogue, EnvFamily
from render_check.sim.cameras import Size

_FEW_ENVS = 2


def _resize(sensors: Any, size: Size) -> None:
    for each in sensors:
        # Not hasattr(), at which Isaac Lab imports the classes that its settings name.
        if {"width", "data_types"} <= set(getattr(each, "__dict__", ())):
            each.width, each.height = size


def _device(keywords: dict[str, Any]) -> str:
    import torch

    return str(keywords.pop("device", "cuda:0" if torch.cuda.is_available() else "cpu"))


def _task(name: str) -> str:
    """One's own task is named as in gymnasium, after the module that registers it."""
    module, _, task = name.rpartition(":")
    if module:
        importlib.import_module(module)
    return task


def _make_isaac(name: str, size: Size, seed: int, keywords: dict[str, Any]) -> Any:
    import gymnasium
    from isaaclab_tasks.utils import parse_env_cfg

    config = parse_env_cfg(_task(name), device=_device(keywords), num_envs=keywords.pop("num_envs", _FEW_ENVS))
    config.seed = seed
    _resize([*vars(config).values(), *vars(config.scene).values()], size)
    return gymnasium.make(name, cfg=config, **keywords)


def _make_mjlab(name: str, size: Size, seed: int, keywords: dict[str, Any]) -> Any:
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.tasks.registry import load_env_cfg

    config = load_env_cfg(_task(name))
    config.seed, config.scene.num_envs = seed, keywords.pop("num_envs", _FEW_ENVS)
    _resize(config.scene.sensors or (), size)
    return ManagerBasedRlEnv(config, _device(keywords), **keywords)


ROWS = (
    EnvFamily(
        "Isaac Lab",
        classes=("isaaclab.envs.direct_rl_env:DirectRLEnv", "isaaclab.envs.manager_based_env:ManagerBasedEnv"),
        takes_tensors=True,
        only_one="Isaac Lab allows one env in a process",
        catalogue=Catalogue(
            ("isaaclab",), "Isaac-Cartpole-Camera", "isaaclab_tasks", _make_isaac, needs_gl=False, takes_num_envs=True
        ),
    ),
    EnvFamily(
        "mjlab",
        classes=("mjlab.envs:ManagerBasedRlEnv",),
        reset=lambda env, seed: env.reset(seed=seed),
        random_action=other_envs.random_action,
        takes_tensors=True,
        catalogue=Catalogue(
            ("mjlab",), "Mjlab-Lift-Cube-Yam-Rgb", "mjlab.tasks", _make_mjlab, needs_gl=False, takes_num_envs=True
        ),
    ),
)
