"""robosuite."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from render_check.envs.attributes import attribute
from render_check.envs.family import Cameras, Catalogue, EnvFamily
from render_check.sim.cameras import Size


def _make(name: str, size: Size, _seed: int, keywords: dict[str, Any]) -> Any:
    import robosuite

    robots = ["Panda"] * (2 if name.startswith("TwoArm") else 1)
    usual = {"robots": robots, "has_renderer": False, "camera_widths": size[0], "camera_heights": size[1]}
    return robosuite.make(name, **{**usual, "ignore_done": True, **keywords})


def seed_generator(env: Any, seed: int) -> None:
    # In place, because its samplers hold the same generator.
    if isinstance(attribute(env, "rng"), np.random.Generator):
        env.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state


def _reset(env: Any, seed: int) -> Any:
    seed_generator(env, seed)
    return env.reset()


def random_action(env: Any, seed: int) -> Any:
    return np.random.default_rng(seed).uniform(*env.action_spec)


def cameras(env: Any, size: Size) -> Cameras:
    names = attribute(attribute(attribute(env, "sim", None), "model"), "camera_names", ())
    return {name: partial(env.sim.render, *size, camera_name=name) for name in names}


ROWS = (
    EnvFamily(
        "robosuite",
        classes=("robosuite.environments.base:MujocoEnv", "robosuite.wrappers:Wrapper"),
        reset=_reset,
        random_action=random_action,
        cameras=cameras,
        second_model_api=lambda env: "raw",
        upside_down=True,
        fix_for_lag="After you set a state, call _get_observations(force_update=True), as robosuite keeps its images.",
        catalogue=Catalogue(
            ("robosuite",),
            "Lift",
            "robosuite",
            _make,
            rendering_off=("use_camera_obs=False", "has_offscreen_renderer=False"),
        ),
    ),
)
