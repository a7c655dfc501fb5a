"""dm_env, and so dm_control's suite and composer."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from render_check.envs.family import Cameras, Catalogue, EnvFamily, Moment
from render_check.sim.cameras import Size, camera_names


def _make(name: str, _size: Size, seed: int, keywords: dict[str, Any]) -> Any:
    from dm_control import suite

    return suite.load(*name.split("/"), task_kwargs={"random": seed, **keywords})


def _reset(env: Any, seed: int) -> Any:
    for random in (getattr(getattr(env, "task", None), "random", None), getattr(env, "random_state", None)):
        if isinstance(random, np.random.RandomState):
            random.seed(seed)
    return env.reset()


def _random_action(env: Any, seed: int) -> Any:
    spec = env.action_spec()
    low, high = (np.clip(getattr(spec, name, limit), -1e3, 1e3) for name, limit in (("minimum", -1), ("maximum", 1)))
    return np.random.default_rng(seed).uniform(low, high, spec.shape).astype(spec.dtype)


def _cameras(env: Any, size: Size) -> Cameras:
    if not hasattr(env, "physics"):
        return {}
    names = dict(enumerate(camera_names(env.physics.model.ptr))) or {-1: "free"}
    return {name: partial(env.physics.render, size[1], size[0], index) for index, name in names.items()}


def _close(env: Any) -> None:
    getattr(env, "close", lambda: None)()
    if hasattr(env, "physics"):
        env.physics.free()


ROWS = (
    EnvFamily(
        "dm_env",
        classes=("dm_env:Environment",),
        read_reset=lambda time_step: time_step.observation,
        read_step=lambda time_step: Moment(time_step.observation, is_first=time_step.first()),
        reset=_reset,
        random_action=_random_action,
        cameras=_cameras,
        close=_close,
        second_model_api=lambda env: "dm_control",
        # A wrapper that gives it an action space has made it a gymnasium env.
        resembles=lambda env: callable(getattr(env, "action_spec", None)) and not hasattr(env, "action_space"),
        catalogue=Catalogue(("dm_control",), "walker/walk", "dm_control.suite", _make, name_pattern=r"\w+/\w+"),
    ),
)
