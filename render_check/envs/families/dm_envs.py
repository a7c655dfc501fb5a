"""dm_env, and so dm_control's suite and composer."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from render_check.envs import inside
from render_check.envs.attributes import attribute, has
from render_check.envs.family import Cameras, Catalogue, EnvFamily
from render_check.sim.cameras import Size, camera_names


def _make(name: str, _size: Size, seed: int, keywords: dict[str, Any]) -> Any:
    from dm_control import suite

    return suite.load(*name.split("/"), task_kwargs={"random": seed, **keywords})


def seed_generators(env: Any, seed: int) -> None:
    for random in (attribute(attribute(env, "task", None), "random"), attribute(env, "random_state")):
        if isinstance(random, np.random.RandomState):
            random.seed(seed)


def _reset(env: Any, seed: int) -> Any:
    for each in inside.layers(env):
        seed_generators(each, seed)
    return env.reset()


def random_action(env: Any, seed: int) -> Any:
    spec = env.action_spec()
    low, high = (np.clip(getattr(spec, name, limit), -1e3, 1e3) for name, limit in (("minimum", -1), ("maximum", 1)))
    return np.random.default_rng(seed).uniform(low, high, spec.shape).astype(spec.dtype)


def cameras(env: Any, size: Size) -> Cameras:
    if not has(env, "physics"):
        return {}
    names = dict(enumerate(camera_names(env.physics.model.ptr))) or {-1: "free"}
    return {name: partial(env.physics.render, size[1], size[0], index) for index, name in names.items()}


def _close(env: Any) -> None:
    attribute(env, "close", lambda: None)()
    if has(env, "physics"):
        env.physics.free()


ROWS = (
    EnvFamily(
        "dm_env",
        classes=("dm_env:Environment",),
        reset=_reset,
        random_action=random_action,
        cameras=cameras,
        close=_close,
        second_model_api=lambda env: "dm_control",
        catalogue=Catalogue(("dm_control",), "walker/walk", "dm_control.suite", _make, name_pattern=r"\w+/\w+"),
    ),
)
