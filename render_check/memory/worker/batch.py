"""Making one batch of envs, to see what each stage of that takes."""

from __future__ import annotations

import inspect
import operator
from dataclasses import replace
from pathlib import Path
from typing import Any

from render_check.envs.making import import_env_module
from render_check.envs.running import start
from render_check.envs.spec import EnvSpec
from render_check.isolation import channel
from render_check.memory.events import Measured
from render_check.memory.worker.job import reporting
from render_check.memory.worker.sampler import Sampler
from render_check.renderers.starting import note_slow_renderers

_STEPS = 3


def parameters_of(spec: EnvSpec) -> set[str]:
    """Those of `num_envs`, `width` and `height` that the env can be made with."""
    if spec.catalogue:
        # ManiSkill makes a batch only on a GPU, so there the user says that it can.
        is_batch = spec.catalogue.takes_num_envs or "num_envs" in spec.keywords()
        return {"num_envs", "width", "height"} if is_batch else set()
    if not spec.factory:
        return set()
    names = inspect.signature(operator.attrgetter(spec.factory)(import_env_module(spec))).parameters
    return {"num_envs", "width", "height"}.intersection(names)


def run(folder: Path, arguments: dict[str, Any]) -> None:
    sampler, spec, (width, height) = Sampler(), arguments["measured"][0].spec, arguments["size"]
    channel.emit(folder, Measured("before", sampler.read()))
    with reporting(folder):
        import_env_module(spec)
        note_slow_renderers(folder)
        is_sized, more = {"width", "height"} <= parameters_of(spec), [f"num_envs={arguments['count']}"]
        more += [f"width={width}", f"height={height}"] * (is_sized and not spec.catalogue)
        channel.emit(folder, Measured("along", sampler.read()))
        env = start(replace(spec, arguments=[*spec.arguments, *more]), (width, height), spec.seed)
        channel.emit(folder, Measured("along", sampler.read()))
        env.reset(spec.seed)
        for step in range(_STEPS):
            env.step(spec.seed + step)
        channel.emit(folder, Measured("along", {**sampler.read(), "cameras": len(env.observed_images()) * is_sized}))
