"""What runs in the doctor's children for a renderer that is not the classic one."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from render_check.devices.vulkan import VulkanDevice, list_devices
from render_check.doctor.events import ContextMade
from render_check.doctor.probes import judge_frames, replay, time_frames
from render_check.isolation import channel
from render_check.isolation.events import Event, MayCompile, Phase
from render_check.renderers.table import RENDERERS


@dataclass(frozen=True)
class VulkanListed(Event):
    devices: list[VulkanDevice]


def vulkan(folder: Path, _arguments: object) -> None:
    with channel.reporting(folder):
        channel.emit(folder, VulkanListed(list_devices()))


def render(folder: Path, arguments: dict[str, Any]) -> None:
    def phase(text: str) -> None:
        channel.emit(folder, Phase(text))

    with channel.reporting(folder, (Exception, SystemExit)):
        row = RENDERERS[arguments["renderer"]]
        if arguments["script"]:
            replay(folder, arguments["script"], arguments["preamble"], phase)
        phase("importing")
        # First, and with the user's own MUJOCO_GL, as ManiSkill has it.
        importlib.import_module("mujoco")
        importlib.import_module(row.api.module)
        from render_check.goldens.scenes import DEFAULT_SIZE, scene_path

        phase("opening a device")
        started = row.file.start(folder)
        channel.emit(folder, ContextMade(started.device, started.driver, None))
        if arguments["draw"]:
            channel.emit(folder, MayCompile())
            phase("drawing")
            adapter = row.api.adapter(str(scene_path(row.scenes[0])), DEFAULT_SIZE)
            judge_frames(folder, adapter, started.version, row)
            time_frames(folder, adapter)
