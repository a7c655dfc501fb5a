"""Taking on renderers that were made before the monitor started."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from typing import Any

from render_check.contexts import native
from render_check.contexts.records import GlContext
from render_check.contexts.state import State


def adopt_existing(state: State) -> tuple[int, int]:
    """Returns how many were found: with their GL context, and without."""
    context_class = getattr(sys.modules.get("mujoco"), "MjrContext", None)
    if context_class is None or not (native.loaded(native.Egl) or native.loaded(native.OsMesa)):
        return 0, 0
    base = context_class.__mro__[1]  # MuJoCo's own, under the watched one
    # An MjrContext is invisible to the collector, but what holds it is not.
    everything = gc.get_objects()
    found = {id(each): each for each in gc.get_referents(*everything) if issubclass(type(each), base)}
    unknown = {key: mjr for key, mjr in found.items() if key not in state.owners and mjr.offFBO}
    if not unknown:
        return 0, 0
    state.used_gl, total = True, len(unknown)
    holders = list(_attributes_of(everything))
    models = dict(filter(None, map(_physics_model, holders)))
    for attributes in holders:
        held = [unknown[id(value)] for value in _values(attributes) if id(value) in unknown]
        if len(held) == 1 and (gl := _gl_context(state, attributes)):
            model = models.get(id(held[0])) or attributes.get("model") or attributes.get("_model")
            model = getattr(model, "_model", model)  # robosuite and dm_control wrap theirs
            state.register(unknown.pop(id(held[0])), gl, None, model if hasattr(model, "ntex") else None)
    return total - len(unknown), len(unknown)


def _attributes_of(objects: list[Any]) -> Iterator[dict[str, Any]]:
    for each in objects:
        kind = type(each)
        if kind.__dictoffset__ and not issubclass(kind, (type, type(sys), type(_values))):
            try:
                attributes = object.__getattribute__(each, "__dict__")
            except (AttributeError, TypeError):
                continue
            if type(attributes) is dict:
                yield attributes


def _physics_model(attributes: dict[str, Any]) -> tuple[int, Any] | None:
    """If these are a dm_control Physics': the id of its MjrContext, and its model."""
    if type(attributes.get("_contexts")).__name__ != "Contexts" or "_data" not in attributes:
        return None
    return id(attributes["_contexts"].mujoco.ptr), attributes["_data"].model


def _values(attributes: dict[str, Any]) -> list[Any]:
    # dm_control's context object keeps the MjrContext in a list.
    patients = attributes.get("_patients")
    return [*attributes.values(), *(patients if type(patients) is list else ())]


def _gl_context(state: State, attributes: dict[str, Any]) -> GlContext | None:
    """The libraries' context classes all keep their handle in `_context`."""
    candidates = [attributes, *_attributes_of(list(attributes.values()))]
    pointers = [
        each["_context"] for each in candidates if "context_pointer" in type(each.get("_context")).__name__.lower()
    ]
    if len(pointers) != 1 or not (handle := native.address(pointers[0])):
        return None
    driver = native.loaded(native.Egl if "EGL" in type(pointers[0]).__name__ else native.OsMesa)
    if driver is None:
        return None
    gl = state.context(driver, handle)
    if driver.current() == handle:
        gl.binding = driver.binding()
        state.only_software &= driver.in_software()
        state.switched(gl)
    elif isinstance(driver, native.OsMesa):
        gl.binding = driver.binding_of(handle)
    elif len(displays := _egl_displays()) == 1:
        gl.binding = handle, displays.pop(), None, None
        # It cannot be asked without being made current, and only llvmpipe's threads would then show the danger.
        state.only_software = False
    else:
        return None
    return gl


def _egl_displays() -> set[int]:
    homes = ("mujoco.egl", "dm_control._render.pyopengl.egl_renderer", "robosuite.renderers.context.egl_context")
    return set(filter(None, (native.address(getattr(sys.modules.get(home), "EGL_DISPLAY", None)) for home in homes)))
