"""The facts about a machine that every report carries."""

from __future__ import annotations

import datetime
import os
import platform
from importlib import metadata
from typing import Any

from render_check import __version__

_PACKAGES = (
    *("mujoco", "mujoco-core", "dm-control", "gymnasium", "robosuite", "PyOpenGL", "numpy"),
    *("sapien", "mani-skill", "mujoco-warp", "warp-lang"),
)
# Only those that change rendering: a report gets pasted into public threads.
VARIABLES = (
    "MUJOCO_GL",
    "PYOPENGL_PLATFORM",
    "MUJOCO_EGL_DEVICE_ID",
    "EGL_DEVICE_ID",
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
    "VK_ICD_FILENAMES",
    "VK_DRIVER_FILES",
    "GALLIUM_DRIVER",
    "GALLIVM_PERF",
    "LP_PERF",
    "LP_NO_RAST",
    "LP_NUM_THREADS",
    "LIBGL_ALWAYS_SOFTWARE",
    "MESA_EXTENSION_OVERRIDE",
    "MESA_GL_VERSION_OVERRIDE",
    "MESA_LOADER_DRIVER_OVERRIDE",
)


def package_versions() -> dict[str, str]:
    versions = {}
    for name in _PACKAGES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions


def describe_environment() -> dict[str, Any]:
    return {
        "render_check": __version__,
        "time": datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        "host": platform.node(),
        "platform": f"{platform.system()} {platform.release()} {platform.machine()}",
        "python": platform.python_version(),
        "packages": package_versions(),
        "variables": {name: os.environ[name] for name in VARIABLES if name in os.environ},
    }


def moment(time: str) -> str:
    """A report's time, for a person."""
    return f"{time[:16].replace('T', ' ')} UTC"
