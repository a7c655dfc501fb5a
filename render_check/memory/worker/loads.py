"""What is measured: a reference scene in one API, or the user's env, behind the same few calls."""

import itertools
from dataclasses import replace
from typing import Any

from render_check.hook.finder import leaves, looks_like_image
from render_check.matrix.apis import APIS
from render_check.matrix.scenes import Size, scene_path
from render_check.matrix.subjects import Subject
from render_check.matrix.worker.factories import make_env
from render_check.matrix.worker.players import ModelPlayer, Player, player_for

# The arguments with which each library makes no GL context at all.
_RENDERING_OFF = {"robosuite": ["use_camera_obs=False", "has_offscreen_renderer=False"]}
_seeds = itertools.count()


class CannotTurnOff(Exception):
    """The env renders into its observations, whatever it is asked."""


class SceneLoad:
    """Without rendering, it is the same model, posed the same way, with no renderer."""

    episodes_ended = 0

    def __init__(self, api: str, scene: str, size: Size, rendering: bool) -> None:
        import mujoco

        path = str(scene_path(scene))
        self._view = APIS[api].view(path, size) if rendering else None
        self._model = None if rendering else mujoco.MjModel.from_xml_path(path)
        self._data = None if rendering else mujoco.MjData(self._model)

    def step(self) -> bool:
        import mujoco

        if self._view is None:
            mujoco.mj_forward(self._model, self._data)
            return False
        self._view.set_pose(next(_seeds))
        self._view.draw("rgb")
        return True

    reset = step

    def close(self) -> None:
        if self._view:
            self._view.close()


class EnvLoad:
    """`reset` and `step` each draw one frame, and say whether there was one to draw."""

    def __init__(self, subject: Subject, size: Size, rendering: bool, off_arguments: list[str]) -> None:
        self._subject, self._rendering = subject, rendering
        self._player: Player
        if subject.kind == "model":
            import mujoco

            self._player = player = ModelPlayer(subject.source, size)
            self._env = mujoco.Renderer(player.model, size[1], size[0]) if rendering else None
            return
        if not rendering:
            off = off_arguments or _RENDERING_OFF.get(subject.kind, [])
            subject = replace(subject, arguments=subject.arguments + off)
        self._env = make_env(subject, size, subject.seed)
        self._player = player_for(self._env, size)

    @property
    def episodes_ended(self) -> int:
        return self._player.episodes_ended

    def reset(self) -> bool:
        return self._draw(self._player.reset(self._env, self._subject.seed + next(_seeds)))

    def step(self) -> bool:
        return self._draw(self._player.step(self._env, self._subject.seed + next(_seeds)))

    def _draw(self, observation: Any) -> bool:
        observed = any(looks_like_image(key, array, 0) for key, array in leaves(observation))
        if not self._rendering:
            if observed:
                raise CannotTurnOff
            return False
        if observed and not self._subject.cameras:
            return True
        cameras = self._player.own_view(self._env) | self._player.cameras(self._env)
        if unknown := [name for name in self._subject.cameras if name not in cameras]:
            raise LookupError(f"there is no camera {unknown[0]!r}; choose from {', '.join(cameras)}")
        for name in self._subject.cameras or list(cameras)[:1]:
            cameras[name]()
        return bool(cameras)

    def close(self) -> None:
        self._player.close(self._env)


Load = SceneLoad | EnvLoad


def make_load(spec: dict[str, Any], size: Size, rendering: bool = True) -> Load:
    if "subject" in spec:
        return EnvLoad(Subject(**spec["subject"]), size, rendering, spec["off_arguments"])
    return SceneLoad(spec["api"], spec["scene"], size, rendering)
