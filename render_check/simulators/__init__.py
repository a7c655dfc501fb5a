"""The simulators whose cameras are not MuJoCo's. `contract.py` says what each one's file provides."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Iterator

# By the library's module, its file here.
POLLED = {
    "isaaclab.sensors.camera": "isaac_lab",
    "mjlab.sensor": "mjlab_sensors",
    "mani_skill.envs.sapien_env": "maniskill_sensors",
}
PATCHED = {"genesis.vis.camera": "genesis_cameras", "pybullet": "pybullet_cameras"}


def file_of(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def polled_files() -> Iterator[ModuleType]:
    return (file_of(name) for module, name in POLLED.items() if module in sys.modules)
