"""The table of renderers and their APIs. It needs only the standard library, since `run` reads it in every process."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from render_check.renderers.contract import RendererAdapter

CLASSIC = "classic"


@dataclass(frozen=True)
class Api:
    summary: str
    # As "file:Class", in this package.
    adapter_name: str
    # What a user of this API imports, and so what `fork-after-import` does.
    module: str
    package: str
    # Its slow imports that load no GL, which all cases can share.
    preload: tuple[str, ...] = ()
    # Whether it works with whichever MuJoCo is installed.
    keeps_mujoco: bool = True
    least_python: tuple[int, int] = (3, 8)

    @property
    def adapter(self) -> type[RendererAdapter]:
        file, name = self.adapter_name.split(":")
        return getattr(importlib.import_module(f"{__package__}.{file}"), name)  # type: ignore[no-any-return]

    @property
    def install(self) -> str:
        """Where it can, a command that keeps the installed MuJoCo, which the newest dm-control would replace."""
        from render_check.environment import package_versions  # slow to import, and every spawned worker loads this

        kept = self.keeps_mujoco and package_versions().get("mujoco")
        command = f"pip install {self.package}" + f" mujoco=={kept}" * bool(kept)
        python = "    # in an environment with Python {}.{} or later".format(*self.least_python)
        return command + python * (sys.version_info < self.least_python)

    def installed(self) -> bool:
        """Imports nothing."""
        package, *inner = self.module.split(".")
        spec = importlib.util.find_spec(package)
        if spec is None or sys.version_info < self.least_python:
            return False
        if package != "mujoco" or not inner:
            return True
        return any(Path(each, *inner).with_suffix(".py").exists() for each in spec.submodule_search_locations or ())


@dataclass(frozen=True)
class Renderer:
    # Also its file in this package, and but for the classic one, its backend and its API in a report.
    name: str
    title: str
    apis: dict[str, Api]
    # Those that apply to it. Empty for all.
    patterns: tuple[str, ...] = ()
    scenes: tuple[str, ...] = ()
    sizes: tuple[tuple[int, int], ...] = ()
    # By hazard, how to avoid it, where the pattern's own advice is about GL.
    fixes: dict[str, str] = field(default_factory=dict)
    # Patterns that other renderers must pass, and this one does not survive on a sound machine.
    also_hazards: tuple[str, ...] = ()
    uses_vulkan: bool = False
    # Whether CUDA_VISIBLE_DEVICES sends it to a GPU.
    follows_cuda: bool = True
    # The most by which a frame drawn twice may differ from itself, in levels on average.
    most_noise: float = 0.0

    @property
    def is_classic(self) -> bool:
        return self.name == CLASSIC

    @property
    def api(self) -> Api:
        return next(iter(self.apis.values()))

    @property
    def file(self) -> ModuleType:
        return importlib.import_module(f"{__package__}.{self.name}")


APIS = {
    "mujoco": Api("mujoco.Renderer", "classic:MujocoAdapter", "mujoco", "mujoco"),
    "raw": Api("GLContext with MjrContext, made current once", "classic:RawAdapter", "mujoco", "mujoco"),
    "dm_control": Api(
        "dm_control's Physics.render",
        "classic:DmControlAdapter",
        "dm_control.mujoco",
        "dm-control",
        ("absl.logging", "dm_env", "numpy.ctypeslib"),
    ),
    "gymnasium": Api(
        "A gymnasium MujocoEnv",
        "classic:GymnasiumAdapter",
        "gymnasium.envs.mujoco.mujoco_rendering",
        "'gymnasium[mujoco]'",
        ("gymnasium", "imageio", "glfw", "packaging.version", "numpy.ma"),
    ),
}
DEFAULT_APIS = ("mujoco", "dm_control", "gymnasium")

# None of them has a current context for other code to take, or an object that is meant to be copied.
_PATTERNS = (
    *("single", "golden", "batch", "recreate", "threads", "fork", "spawn", "forkserver"),
    *("interleave", "close-other", "gc-other", "rebind", "reset-collect", "close-remake"),
    *("thread-handoff", "thread-shared", "fork-after-import", "fork-after-render", "fork-inherited"),
)
# Every renderer can draw these alike: they have no mirror, no glass and no multisampling.
_SCENES, _SIZES = ("workshop", "terrain"), ((160, 120), (97, 61))

_ROWS = (
    Renderer(CLASSIC, "MuJoCo", APIS),
    Renderer(
        "sapien",
        "SAPIEN",
        {"sapien": Api("A camera in a sapien.Scene", "sapien:SapienAdapter", "sapien", "sapien", keeps_mujoco=False)},
        _PATTERNS,
        _SCENES,
        _SIZES,
        uses_vulkan=True,
    ),
    Renderer(
        "filament",
        "MuJoCo's Filament",
        {
            "filament": Api(
                "mujoco.rendering.filament's Renderer",
                "filament:FilamentAdapter",
                "mujoco.rendering.filament.renderer",
                "'mujoco>=4.2'",
                keeps_mujoco=False,
                least_python=(3, 12),
            )
        },
        _PATTERNS,
        _SCENES,
        _SIZES,
        uses_vulkan=True,
        follows_cuda=False,
        # It dithers each frame anew, which comes to three quarters of a level.
        most_noise=1.0,
    ),
    Renderer(
        "warp",
        "MuJoCo Warp",
        {
            "warp": Api(
                "mujoco_warp.render",
                "warp:WarpAdapter",
                "mujoco_warp",
                "mujoco-warp",
                keeps_mujoco=False,
                least_python=(3, 11),
            )
        },
        _PATTERNS,
        _SCENES,
        _SIZES,
        also_hazards=("threads",),
        fixes={"threads": "Hold one lock around put_model, make_data and create_render_context. Rendering needs none."},
    ),
)
RENDERERS = {row.name: row for row in _ROWS}
OTHER_RENDERERS = tuple(row for row in _ROWS if not row.is_classic)
EVERY_API = {name: api for row in _ROWS for name, api in row.apis.items()}
