"""robosuite."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from render_check.envs.family import Cameras, Catalogue, EnvFamily, Moment
from render_check.sim.cameras import Size


def _make(name: str, size: Size, _seed: int, keywords: dict[str, Any]) -> Any:
    import robosuite

    robots = ["Panda"] * (2 if name.startswith("TwoArm") else 1)
    usual = {"robots": robots, "has_renderer": False, "camera_widths": size[0], "camera_heights": size[1]}
    return robosuite.make(name, **{**usual, "ignore_done": True, **keywords})


def _reset(env: Any, seed: int) -> Any:
    # In place, because its samplers hold the same generator.
    if isinstance(getattr(env, "rng", None), np.random.Generator):
        env.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
    return env.reset()


def _cameras(env: Any, size: Size) -> Cameras:
    return {name: partial(env.sim.render, *size, camera_name=name) for name in env.sim.model.camera_names}


ROWS = (
    EnvFamily(
        "robosuite",
        classes=("robosuite.environments.base:MujocoEnv", "robosuite.wrappers:Wrapper"),
        read_step=lambda result: Moment(result[0], needs_reset=bool(result[2])),
        reset=_reset,
        random_action=lambda env, seed: np.random.default_rng(seed).uniform(*env.action_spec),
        cameras=_cameras,
        upside_down=True,
        resembles=lambda env: hasattr(env, "action_spec") and hasattr(env, "sim"),
        catalogue=Catalogue(
            ("robosuite",),
            "Lift",
            "robosuite",
            _make,
            rendering_off=("use_camera_obs=False", "has_offscreen_renderer=False"),
        ),
    ),
)
