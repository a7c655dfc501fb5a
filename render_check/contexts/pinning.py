"""Sending every library in a process to one EGL device.

No value of MUJOCO_EGL_DEVICE_ID can do that: dm_control and robosuite count in EGL's order, MuJoCo 4.2 counts in
CUDA's, and all three see only the first ten devices. So each is shown that one device at every place of its list.
"""

from __future__ import annotations

import functools
import os
from types import ModuleType

from render_check.contexts.patching import Patches
from render_check.contexts.replacement import Replacement

PINNED, DEVICE_ID = "RENDER_CHECK_EGL_DEVICE", "MUJOCO_EGL_DEVICE_ID"
MOST_DEVICES = 256
_QUERY = "eglQueryDevicesEXT"
# Through these, MuJoCo, robosuite and dm_control list and open devices.
EGL_MODULES = ("mujoco.egl.egl_ext", "dm_control._render.pyopengl.egl_ext")


@functools.lru_cache(maxsize=None)
def pin_device() -> None:
    """To the device that the environment names, if it names one. Call it before any library starts EGL."""
    if PINNED not in os.environ:
        return
    index = os.environ[PINNED]

    def show_one_device(extensions: ModuleType) -> None:
        every_device = getattr(extensions, _QUERY)

        def one_device(*_: object, **__: object) -> list[object]:
            return [every_device(MOST_DEVICES)[int(index)]] * MOST_DEVICES

        vars(extensions)[_QUERY] = Replacement.of(every_device, one_device, extensions, _QUERY)

    def hide_number(_module: ModuleType) -> None:
        os.environ.pop(DEVICE_ID, None)

    hooks = {
        **dict.fromkeys(EGL_MODULES, show_one_device),
        # Between these two imports, robosuite refuses a number that is not among CUDA_VISIBLE_DEVICES.
        "robosuite.macros": hide_number,
        "robosuite.utils.binding_utils": lambda _module: os.environ.update({DEVICE_ID: index}),
    }
    Patches().apply(hooks)
