"""ManiSkill's sensor cameras, which are one SAPIEN camera for each env, or a camera group."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from render_check.frames.arrays import on_host
from render_check.frames.pixels import Array
from render_check.simulators.contract import Reason, Shot


def shots(layer: Any) -> Iterator[Shot]:
    from mani_skill.envs.sapien_env import BaseEnv
    from mani_skill.sensors.camera import Camera

    if issubclass(type(layer), BaseEnv) and layer.obs_mode_struct.visual.rgb:
        yield from (
            _SensorShot(layer, name, each) for name, each in layer.scene.sensors.items() if type(each) is Camera
        )


def _read(sensor: Any) -> Any:
    return type(sensor).get_obs(sensor, rgb=True, depth=False, position=False, segmentation=False)["rgb"]


class _SensorShot(Shot):
    def __init__(self, env: Any, name: str, sensor: Any) -> None:
        self.name = self.identity = name
        self._env, self._sensor, self.pictures = env, sensor, _read(sensor)

    def draw_again(self, worlds: list[int]) -> Array | None:
        # The env's own render() shows goals that its sensors do not, and hiding those again would move them.
        if not all(each.hidden for each in self._env._hidden_objects):
            return None
        self.pictures = self.pictures.clone()
        self._env.scene.update_render(update_sensors=True, update_human_render_cameras=False)
        self._sensor.capture()
        return np.array(on_host(_read(self._sensor)[worlds]))

    def why_stale(self) -> Reason:
        return Reason(
            "a state was set after the sensors had drawn", "Call env.unwrapped.get_obs() after you set a state."
        )
