"""Finding out, in a child, whether a backend starts and on which device."""

import contextlib
import ctypes
import os
from pathlib import Path
from typing import Any

from render_check.isolation import channel
from render_check.matrix.worker.head_start import import_with_gl
from render_check.matrix.worker.stage import summarise

_EGL_EXTENSIONS = 0x3055
_EGL_DEVICE_EXT = 0x322C
_EGL_CUDA_DEVICE_NV = 0x323A
_GL_STRINGS = {"vendor": 0x1F00, "renderer": 0x1F01, "gl_version": 0x1F02}


class _Egl:
    """EGL's device extensions, which PyOpenGL wraps differently in each of its versions."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libEGL.so.1")
        self._library.eglGetProcAddress.restype = self._library.eglGetCurrentDisplay.restype = ctypes.c_void_p
        found, count = (ctypes.c_void_p * 256)(), ctypes.c_int()
        self._call("eglQueryDevicesEXT", ctypes.c_uint, ctypes.c_int(len(found)), found, ctypes.pointer(count))
        self.devices = [ctypes.c_void_p(handle) for handle in found[: count.value]]

    def describe(self, index: int) -> dict[str, Any]:
        device = self.devices[index]
        extensions = (
            self._call("eglQueryDeviceStringEXT", ctypes.c_char_p, device, ctypes.c_int(_EGL_EXTENSIONS)) or b""
        )
        cuda = None
        if b"EGL_NV_device_cuda" in extensions:
            cuda = self._attribute("eglQueryDeviceAttribEXT", device, _EGL_CUDA_DEVICE_NV)
        return {"index": index, "cuda": cuda, "software": b"EGL_MESA_device_software" in extensions}

    def index_of(self, display: int | None) -> int | None:
        handle = self._attribute("eglQueryDisplayAttribEXT", ctypes.c_void_p(display), _EGL_DEVICE_EXT)
        return next((index for index, device in enumerate(self.devices) if device.value == handle), None)

    def current_index(self) -> int | None:
        return self.index_of(self._library.eglGetCurrentDisplay())

    def _attribute(self, query: str, handle: ctypes.c_void_p, name: int) -> int | None:
        value = ctypes.c_ssize_t()
        return (
            value.value if self._call(query, ctypes.c_uint, handle, ctypes.c_int(name), ctypes.pointer(value)) else None
        )

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        address = self._library.eglGetProcAddress(name.encode())
        return ctypes.CFUNCTYPE(result, *map(type, arguments))(address)(*arguments) if address else None


def run(folder: Path, arguments: dict[str, Any]) -> None:
    try:
        channel.emit(folder, "started", **_start(folder, arguments["backend"], arguments["device"]))
    except Exception as error:
        channel.emit(folder, "error", summary=summarise(error))


def _start(folder: Path, backend: str, device: int | None) -> dict[str, Any]:
    # Loaded here first, because PyOpenGL hides the reason why a library does not load.
    egl = _Egl() if backend == "egl" else None
    if egl:
        channel.emit(folder, "devices", devices=[egl.describe(index) for index in range(len(egl.devices))])
        if device is not None:
            if device >= len(egl.devices):
                raise LookupError(f"there is no EGL device {device}")
            _aim_mujoco_at(egl, device)
    else:
        _load_osmesa()
    import_with_gl("mujoco")
    import mujoco
    from OpenGL import GL

    context = mujoco.GLContext(16, 16)
    context.make_current()
    facts: dict[str, Any] = {name: GL.glGetString(code).decode(errors="replace") for name, code in _GL_STRINGS.items()}
    facts |= {"mujoco": mujoco.__version__, "has_renderer": hasattr(mujoco, "Renderer")}
    facts |= {"device": egl.current_index() if egl else None, "mujoco_device": os.environ.get("MUJOCO_EGL_DEVICE_ID")}
    context.free()
    return facts


def _load_osmesa() -> None:
    with contextlib.suppress(OSError):
        ctypes.CDLL("libOSMesa.so")
        return
    ctypes.CDLL("libOSMesa.so.8")


def _aim_mujoco_at(egl: _Egl, device: int) -> None:
    """Find the MUJOCO_EGL_DEVICE_ID that means this EGL device: newer versions count in CUDA's order."""
    os.environ["MUJOCO_EGL_DEVICE_ID"] = str(device)
    import_with_gl("mujoco")
    import mujoco.egl

    for candidate in dict.fromkeys([device, egl.describe(device)["cuda"] or 0, *range(len(egl.devices))]):
        os.environ["MUJOCO_EGL_DEVICE_ID"] = str(candidate)
        with contextlib.suppress(RuntimeError):
            display = mujoco.egl.create_initialized_egl_device_display()
            if display and egl.index_of(ctypes.cast(display, ctypes.c_void_p).value) == device:
                return
    raise RuntimeError(f"EGL device {device} cannot be initialised")
