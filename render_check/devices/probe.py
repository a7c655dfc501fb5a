"""Finding out, in a child, which devices there are, and whether a backend starts on one."""

from __future__ import annotations

import contextlib
import ctypes
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from render_check.contexts.patching import Patches
from render_check.contexts.pinning import EGL_MODULES, pin_device
from render_check.devices.egl import EglDevices, gl_strings
from render_check.devices.holding import Inventory
from render_check.devices.nvidia import Nvml
from render_check.isolation import channel
from render_check.isolation.events import Event
from render_check.isolation.preload_mujoco import import_with_gl


@dataclass(frozen=True)
class BackendStarted(Event):
    """The fields are those of `Target`."""

    device: int | None
    vendor: str
    renderer: str
    gl_version: str
    mujoco: str
    has_renderer: bool
    compiler: str


@dataclass(frozen=True)
class DrewOn(Event):
    """The EGL device of the context that has just drawn, as the driver tells it."""

    device: int


@dataclass(frozen=True)
class Tried(Event):
    """MuJoCo has tried to start this EGL device. If that fails, it goes on to the next with no word."""

    device: int


def tell_device(folder: Path) -> None:
    """Call it after a frame, on the thread that drew it. It loads no EGL where there is none."""
    if "/libEGL.so" in Path("/proc/self/maps").read_text(errors="replace"):
        with contextlib.suppress(OSError):
            if (device := EglDevices().current_index()) is not None:
                channel.emit(folder, DrewOn(device))


def take_inventory(folder: Path, with_egl: bool) -> None:
    """Each is sent as soon as it is known, since a GPU that is dead may hang the next question."""
    with channel.reporting(folder):
        nvml = Nvml()
        gpus = nvml.gpus()
        channel.emit(folder, Inventory([], gpus, nvml.lost))
        if with_egl:
            channel.emit(folder, Inventory(EglDevices().describe_all(), gpus, nvml.lost))


def run(folder: Path, backend: str) -> None:
    with channel.reporting(folder):
        channel.emit(folder, _start(folder, backend))


def _start(folder: Path, backend: str) -> BackendStarted:
    # Loaded here first, because PyOpenGL hides the reason why a library does not load.
    egl = EglDevices() if backend == "egl" else None
    if egl:
        channel.emit(folder, Inventory(egl.describe_all()))
        Patches().apply(dict.fromkeys(EGL_MODULES, partial(_tell_tries, folder, egl)))
    else:
        _load_osmesa()
    pin_device()
    import_with_gl("mujoco")
    import mujoco

    context = mujoco.GLContext(16, 16)
    context.make_current()
    started = BackendStarted(
        device=egl.current_index() if egl else None,
        mujoco=mujoco.__version__,
        has_renderer=hasattr(mujoco, "Renderer"),
        compiler=next(iter(re.findall(r"/.*/libLLVM.*", Path("/proc/self/maps").read_text(errors="replace"))), ""),
        **gl_strings(),
    )
    context.free()
    return started


def _tell_tries(folder: Path, egl: EglDevices, extensions: ModuleType) -> None:
    open_display = extensions.eglGetPlatformDisplayEXT

    def tell_and_open(platform: int, device: Any, attributes: Any) -> Any:
        if (index := egl.index_of_device(device)) is not None:
            channel.emit(folder, Tried(index))
        return open_display(platform, device, attributes)

    vars(extensions)["eglGetPlatformDisplayEXT"] = tell_and_open


def _load_osmesa() -> None:
    with contextlib.suppress(OSError):
        ctypes.CDLL("libOSMesa.so")
        return
    ctypes.CDLL("libOSMesa.so.8")
