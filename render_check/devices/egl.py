"""EGL's devices and the current context, through ctypes. PyOpenGL wraps these differently in each of its versions."""

from __future__ import annotations

import ctypes
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from render_check.devices.backends import is_hardware

_EXTENSIONS, _DEVICE, _CUDA_DEVICE, _DRM_FILE, _UUID, _RENDERER = 0x3055, 0x322C, 0x323A, 0x3233, 0x335C, 0x335F
_PLATFORM_DEVICE, _OPENGL_API = 0x313F, 0x30A2
_GL_STRINGS = {"vendor": 0x1F00, "renderer": 0x1F01, "gl_version": 0x1F02}


def gl_strings() -> dict[str, str]:
    """Of the current context."""
    from OpenGL import GL

    return {name: GL.glGetString(code).decode(errors="replace") for name, code in _GL_STRINGS.items()}


@dataclass(frozen=True)
class EglDevice:
    """`cuda` is the driver's own number for it, and `uuid` and `pci` identify the GPU. None if it is not given."""

    index: int
    software: bool
    # Empty if it was not started, or does not start.
    renderer: str = ""
    cuda: int | None = None
    uuid: str | None = None
    pci: str | None = None
    # Whether NVIDIA's own driver lists it. Mesa lists the same cards a second time, and cannot start them.
    nvidia: bool = False

    @property
    def working_gpu(self) -> bool:
        return bool(self.renderer) and is_hardware(self.renderer)


class EglDevices:
    """Loads libEGL, so only a child process may make one."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libEGL.so.1")
        self._library.eglGetProcAddress.restype = self._library.eglGetCurrentDisplay.restype = ctypes.c_void_p
        found, count = (ctypes.c_void_p * 256)(), ctypes.c_int()
        self._call("eglQueryDevicesEXT", ctypes.c_uint, ctypes.c_int(len(found)), found, ctypes.pointer(count))
        self.devices = [ctypes.c_void_p(handle) for handle in found[: count.value]]

    def describe(self, index: int) -> EglDevice:
        """What is known without starting the device."""
        device, extensions = self.devices[index], self._string(index, _EXTENSIONS)
        described: dict[str, Any] = {}
        if "EGL_NV_device_cuda" in extensions:
            described["nvidia"] = True
            described["cuda"] = self._attribute("eglQueryDeviceAttribEXT", device, _CUDA_DEVICE)
        if "EGL_EXT_device_persistent_id" in extensions:
            value, size = (ctypes.c_ubyte * 16)(), ctypes.c_int()
            query = device, ctypes.c_int(_UUID), ctypes.c_int(len(value)), value, ctypes.pointer(size)
            if self._call("eglQueryDeviceBinaryEXT", ctypes.c_uint, *query):
                described["uuid"] = str(uuid.UUID(bytes=bytes(value)))
        if "EGL_EXT_device_drm" in extensions.split() and (node := self._string(index, _DRM_FILE)):
            card = Path("/sys/class/drm", Path(node).name, "device")
            described["pci"] = card.resolve().name if card.exists() else None
        return EglDevice(index, "EGL_MESA_device_software" in extensions, **described)

    def describe_all(self) -> list[EglDevice]:
        return [self.describe(index) for index in range(len(self.devices))]

    def renderer(self, index: int) -> str:
        """Starts the device, and makes a context on it if that is the only way to its name. Empty if it fails."""
        none = ctypes.c_void_p()
        platform = ctypes.c_uint(_PLATFORM_DEVICE), self.devices[index], none
        display = ctypes.c_void_p(self._call("eglGetPlatformDisplayEXT", ctypes.c_void_p, *platform))
        if not display or not self._call("eglInitialize", ctypes.c_uint, display, none, none):
            return ""
        if "EGL_EXT_device_query_name" in self._string(index, _EXTENSIONS) and (name := self._string(index, _RENDERER)):
            return name
        self._call("eglBindAPI", ctypes.c_uint, ctypes.c_uint(_OPENGL_API))
        context = ctypes.c_void_p(self._call("eglCreateContext", ctypes.c_void_p, display, none, none, none))
        if not context or not self._call("eglMakeCurrent", ctypes.c_uint, display, none, none, context):
            return ""
        renderer = self._call("glGetString", ctypes.c_char_p, ctypes.c_uint(_GL_STRINGS["renderer"])) or b""
        self._call("eglMakeCurrent", ctypes.c_uint, display, none, none, none)
        self._call("eglDestroyContext", ctypes.c_uint, display, context)
        return renderer.decode(errors="replace")

    def index_of(self, display: int | None) -> int | None:
        handle = self._attribute("eglQueryDisplayAttribEXT", ctypes.c_void_p(display), _DEVICE)
        return next((index for index, device in enumerate(self.devices) if device.value == handle), None)

    def index_of_device(self, device: Any) -> int | None:
        """Of a device as PyOpenGL gives it."""
        address = ctypes.cast(device, ctypes.c_void_p).value
        return next((index for index, each in enumerate(self.devices) if each.value == address), None)

    def current_index(self) -> int | None:
        display = self._library.eglGetCurrentDisplay()
        return self.index_of(display) if display else None

    def _string(self, index: int, name: int) -> str:
        value = self._call("eglQueryDeviceStringEXT", ctypes.c_char_p, self.devices[index], ctypes.c_int(name))
        return (value or b"").decode(errors="replace")

    def _attribute(self, query: str, handle: ctypes.c_void_p, name: int) -> int | None:
        value = ctypes.c_ssize_t()
        return (
            value.value if self._call(query, ctypes.c_uint, handle, ctypes.c_int(name), ctypes.pointer(value)) else None
        )

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        address = self._library.eglGetProcAddress(name.encode())
        return ctypes.CFUNCTYPE(result, *map(type, arguments))(address)(*arguments) if address else None
