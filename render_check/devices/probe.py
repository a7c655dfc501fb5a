"""Finding out, in a child, whether a backend starts and on which device."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from dataclasses import dataclass
from pathlib import Path

from render_check.devices.egl import EglDevice, EglDevices, gl_strings
from render_check.isolation import channel
from render_check.isolation.events import Event
from render_check.isolation.preload_mujoco import import_with_gl


@dataclass(frozen=True)
class DevicesListed(Event):
    devices: list[EglDevice]


@dataclass(frozen=True)
class BackendStarted(Event):
    """The fields are those of `Target`."""

    device: int | None
    vendor: str
    renderer: str
    gl_version: str
    mujoco: str
    has_renderer: bool
    mujoco_device: str | None
    compiler: str


def run(folder: Path, arguments: tuple[str, int | None]) -> None:
    with channel.reporting(folder):
        channel.emit(folder, _start(folder, *arguments))


def _start(folder: Path, backend: str, device: int | None) -> BackendStarted:
    # Loaded here first, because PyOpenGL hides the reason why a library does not load.
    egl = EglDevices() if backend == "egl" else None
    if egl:
        channel.emit(folder, DevicesListed([egl.describe(index) for index in range(len(egl.devices))]))
        if device is not None:
            if device >= len(egl.devices):
                raise LookupError(f"there is no EGL device {device}")
            _aim_mujoco_at(egl, device)
    else:
        _load_osmesa()
    import_with_gl("mujoco")
    import mujoco

    context = mujoco.GLContext(16, 16)
    context.make_current()
    started = BackendStarted(
        device=egl.current_index() if egl else None,
        mujoco=mujoco.__version__,
        has_renderer=hasattr(mujoco, "Renderer"),
        mujoco_device=os.environ.get("MUJOCO_EGL_DEVICE_ID"),
        compiler=next(iter(re.findall(r"/.*/libLLVM.*", Path("/proc/self/maps").read_text(errors="replace"))), ""),
        **gl_strings(),
    )
    context.free()
    return started


def _load_osmesa() -> None:
    with contextlib.suppress(OSError):
        ctypes.CDLL("libOSMesa.so")
        return
    ctypes.CDLL("libOSMesa.so.8")


def _aim_mujoco_at(egl: EglDevices, device: int) -> None:
    """Find the MUJOCO_EGL_DEVICE_ID that means this EGL device: newer versions count in CUDA's order."""
    os.environ["MUJOCO_EGL_DEVICE_ID"] = str(device)
    import_with_gl("mujoco")
    import mujoco.egl

    for candidate in dict.fromkeys([device, egl.describe(device).cuda or 0, *range(len(egl.devices))]):
        os.environ["MUJOCO_EGL_DEVICE_ID"] = str(candidate)
        with contextlib.suppress(RuntimeError):
            display = mujoco.egl.create_initialized_egl_device_display()
            if display and egl.index_of(ctypes.cast(display, ctypes.c_void_p).value) == device:
                return
    raise RuntimeError(f"EGL device {device} cannot be initialised")
