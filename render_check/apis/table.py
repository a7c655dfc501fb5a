"""The table of APIs."""

from __future__ import annotations

import importlib.util
from dataclasses import dataclass

from render_check.apis import adapters


@dataclass(frozen=True)
class Api:
    summary: str
    adapter: type[adapters.RendererAdapter]
    # What a user of this API imports, and so what `fork-after-import` does.
    module: str
    package: str
    # Its slow imports that load no GL, which all cases can share.
    preload: tuple[str, ...] = ()

    @property
    def install(self) -> str:
        """A command that keeps the installed MuJoCo, which the newest dm-control would otherwise replace."""
        from render_check.environment import package_versions  # slow to import, and every spawned worker loads this

        kept = package_versions().get("mujoco")
        return f"pip install {self.package}" + f" mujoco=={kept}" * bool(kept)

    def installed(self) -> bool:
        return importlib.util.find_spec(self.module.partition(".")[0]) is not None


APIS = {
    "mujoco": Api("mujoco.Renderer", adapters.MujocoAdapter, "mujoco", "mujoco"),
    "raw": Api("GLContext with MjrContext, made current once", adapters.RawAdapter, "mujoco", "mujoco"),
    "dm_control": Api(
        "dm_control's Physics.render",
        adapters.DmControlAdapter,
        "dm_control.mujoco",
        "dm-control",
        ("absl.logging", "dm_env", "numpy.ctypeslib"),
    ),
    "gymnasium": Api(
        "A gymnasium MujocoEnv",
        adapters.GymnasiumAdapter,
        "gymnasium.envs.mujoco.mujoco_rendering",
        "'gymnasium[mujoco]'",
        ("gymnasium", "imageio", "glfw", "packaging.version", "numpy.ma"),
    ),
}
DEFAULT_APIS = ("mujoco", "dm_control", "gymnasium")
