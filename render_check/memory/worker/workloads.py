"""What is measured: a reference scene in one API, or the user's env, behind the same few calls.

`reset` and `step` each draw one frame, and say whether there was one to draw.
"""

from __future__ import annotations

import importlib
import itertools
from dataclasses import dataclass, replace
from typing import Any, Union

from render_check.envs import inside, running
from render_check.envs.making import import_env_module
from render_check.envs.spec import EnvSpec
from render_check.goldens.scenes import scene_path
from render_check.renderers.table import EVERY_API
from render_check.sim.cameras import Size

_seeds = itertools.count()


class CannotTurnOff(Exception):
    """The env renders into its observations, whatever it is asked."""


@dataclass(frozen=True)
class SceneToMeasure:
    api: str
    scene: str

    @property
    def name(self) -> str:
        return self.api

    library = name

    def import_library(self) -> None:
        importlib.import_module(EVERY_API[self.api].module)

    def start(self, size: Size, *, rendering: bool = True) -> Workload:
        return SceneWorkload(self, size, rendering)


@dataclass(frozen=True)
class EnvToMeasure:
    spec: EnvSpec
    # The user's arguments that turn its rendering off.
    off_arguments: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.spec.text

    @property
    def library(self) -> str:
        return self.spec.kind

    def import_library(self) -> None:
        import_env_module(self.spec)

    def start(self, size: Size, *, rendering: bool = True) -> Workload:
        spec = self.spec
        if not rendering:
            off = self.off_arguments or (spec.catalogue.rendering_off if spec.catalogue else ())
            spec = replace(spec, arguments=[*spec.arguments, *off])
        return EnvWorkload(running.start(spec, size, spec.seed, rendering=rendering), rendering)


class SceneWorkload:
    """Without rendering, it is the same model, posed the same way, with no renderer."""

    episodes_ended = 0

    def __init__(self, what: SceneToMeasure, size: Size, rendering: bool) -> None:
        import mujoco

        path = str(scene_path(what.scene))
        self._renderer = EVERY_API[what.api].adapter(path, size) if rendering else None
        self._model = None if rendering else mujoco.MjModel.from_xml_path(path)
        self._data = None if rendering else mujoco.MjData(self._model)

    def step(self) -> bool:
        import mujoco

        if self._renderer is None:
            mujoco.mj_forward(self._model, self._data)
            return False
        self._renderer.set_pose(next(_seeds))
        self._renderer.draw("rgb")
        return True

    reset = step

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()


class EnvWorkload:
    def __init__(self, env: running.Running, rendering: bool) -> None:
        self._env, self._rendering = env, rendering

    @property
    def episodes_ended(self) -> int:
        return self._env.episodes_ended

    def reset(self) -> bool:
        self._env.reset(self._env.spec.seed + next(_seeds))
        return self._draw()

    def step(self) -> bool:
        self._env.step(self._env.spec.seed + next(_seeds))
        return self._draw()

    def layers(self) -> list[Any]:
        return list(inside.layers(self._env.native))

    def _draw(self) -> bool:
        observed, named = bool(self._env.observed_images()), bool(self._env.spec.cameras)
        if observed and not self._rendering:
            raise CannotTurnOff
        if not self._rendering or (observed and not named):
            return observed
        cameras = list(self._env.cameras().values())
        for render in cameras if named else cameras[:1]:
            render()
        return bool(cameras)

    def close(self) -> None:
        self._env.close()


ToMeasure = Union[SceneToMeasure, EnvToMeasure]
Workload = Union[SceneWorkload, EnvWorkload]
