"""Asking EGL and OSMesa which context is current, and binding one. Only libraries already loaded are used."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_int, c_void_p
from typing import Any, Protocol, Tuple

# All that it takes to make a context current again. The context's handle comes first.
Binding = Tuple[Any, ...]

_EGL_DRAW, _EGL_READ = 0x3059, 0x305A
_OSMESA_TYPE = 0x23
_GL_FLOAT = 0x1406
_GL_RENDERER = 0x1F01


class Driver(Protocol):
    current: Callable[[], int | None]
    # Whether two threads can be inside one context. EGL turns the second away by itself.
    admits_threads: bool

    def binding(self) -> Binding:
        """Of the current context."""

    def bind(self, binding: Binding) -> bool: ...

    def release(self) -> None: ...

    def flush(self) -> None:
        """Start what has been asked for, so that the driver draws while we check."""

    def in_software(self) -> bool:
        """Whether the current context is Mesa's software renderer."""


def _function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, arguments
    return function


class Egl:
    admits_threads = False
    LIBRARIES = ("libEGL.so.1", "libEGL.so")

    def __init__(self, library: ctypes.CDLL) -> None:
        self.current: Callable[[], int | None] = _function(library, "eglGetCurrentContext", c_void_p)
        self._display = _function(library, "eglGetCurrentDisplay", c_void_p)
        self._surface = _function(library, "eglGetCurrentSurface", c_void_p, c_int)
        self._make_current = _function(library, "eglMakeCurrent", ctypes.c_uint, *[c_void_p] * 4)
        self._lookup = _function(library, "eglGetProcAddress", c_void_p, ctypes.c_char_p)
        self._flush: Callable[[], None] | None = None

    def flush(self) -> None:
        self._flush = self._flush or ctypes.PYFUNCTYPE(None)(self._lookup(b"glFlush"))
        self._flush()

    def binding(self) -> Binding:
        return self.current(), self._display(), self._surface(_EGL_DRAW), self._surface(_EGL_READ)

    def bind(self, binding: Binding) -> bool:
        context, display, draw, read = binding
        return bool(self._make_current(display, draw, read, context))

    def release(self) -> None:
        if self.current():
            self._make_current(self._display(), None, None, None)

    def in_software(self) -> bool:
        get_string = ctypes.CFUNCTYPE(ctypes.c_char_p, c_int)(self._lookup(b"glGetString"))
        return (get_string(_GL_RENDERER) or b"").startswith((b"llvmpipe", b"softpipe"))


class OsMesa:
    admits_threads = True
    LIBRARIES = ("libOSMesa.so.8", "libOSMesa.so.6", "libOSMesa.so")

    def __init__(self, library: ctypes.CDLL) -> None:
        self.current: Callable[[], int | None] = _function(library, "OSMesaGetCurrentContext", c_void_p)
        self._buffer = _function(library, "OSMesaGetColorBuffer", ctypes.c_ubyte, *[c_void_p] * 5)
        self._integer = _function(library, "OSMesaGetIntegerv", None, c_int, c_void_p)
        self._make_current = _function(library, "OSMesaMakeCurrent", ctypes.c_ubyte, c_void_p, c_void_p, *[c_int] * 3)

    def binding(self) -> Binding:
        pixel_type = c_int()
        self._integer(_OSMESA_TYPE, byref(pixel_type))
        return self.binding_of(self.current(), pixel_type.value)

    def binding_of(self, context: int | None, pixel_type: int = _GL_FLOAT) -> Binding:
        width, height, layout, buffer = c_int(), c_int(), c_int(), c_void_p()
        self._buffer(context, byref(width), byref(height), byref(layout), byref(buffer))
        return context, buffer.value, pixel_type, width.value, height.value

    def bind(self, binding: Binding) -> bool:
        # Its owner may since have given it another buffer, and freed the one that was noted.
        return bool(self._make_current(*self.binding_of(binding[0], binding[2])))

    def release(self) -> None:
        if self.current():
            self._make_current(None, None, _GL_FLOAT, 0, 0)

    def flush(self) -> None:
        pass  # it would wait for the picture

    def in_software(self) -> bool:
        return True


_drivers: dict[type, Driver] = {}


def loaded(kind: type[Egl] | type[OsMesa]) -> Driver | None:
    for name in () if kind in _drivers else kind.LIBRARIES:
        with contextlib.suppress(OSError):
            # PyDLL keeps the GIL: giving it up for each query would cost a busy program milliseconds a frame.
            _drivers[kind] = kind(ctypes.PyDLL(name, mode=os.RTLD_NOLOAD))
            break
    return _drivers.get(kind)


def current_driver() -> Driver | None:
    """The one that has a context current on this thread."""
    return next((driver for driver in (loaded(Egl), loaded(OsMesa)) if driver and driver.current()), None)


def address(pointer: Any) -> int | None:
    """Of one of PyOpenGL's handles."""
    if pointer is None or type(pointer) is int:
        return pointer or None
    return int.from_bytes(bytes(pointer), sys.byteorder) or None
