"""The table of APIs."""

import importlib.util
from dataclasses import dataclass

from render_check.matrix.worker import views


@dataclass(frozen=True)
class Api:
    summary: str
    view: type[views.View]
    # What a user of this API imports, and so what `fork-after-import` does.
    module: str
    install: str
    # Its slow imports that load no GL, which all cases can share.
    preload: tuple[str, ...] = ()

    def installed(self) -> bool:
        return importlib.util.find_spec(self.module.partition(".")[0]) is not None


APIS = {
    "mujoco": Api("mujoco.Renderer", views.RendererView, "mujoco", "mujoco"),
    "raw": Api("GLContext with MjrContext, made current once", views.RawView, "mujoco", "mujoco"),
    "dm_control": Api(
        "dm_control's Physics.render", views.PhysicsView, "dm_control.mujoco", "dm-control", ("absl.logging",)
    ),
    "gymnasium": Api(
        "A gymnasium MujocoEnv",
        views.EnvView,
        "gymnasium.envs.mujoco.mujoco_rendering",
        "'gymnasium[mujoco]'",
        ("gymnasium", "imageio", "glfw", "packaging.version"),
    ),
}
DEFAULT_APIS = ("mujoco", "dm_control", "gymnasium")
