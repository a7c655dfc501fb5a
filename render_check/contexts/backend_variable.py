"""Noticing a program that sets MUJOCO_GL after MuJoCo has read it, and then renders on another backend or on none."""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any, Callable

from render_check.contexts import native, sites
from render_check.contexts.patching import Patches
from render_check.contexts.state import State

_BACKENDS = {native.Egl: "egl", native.OsMesa: "osmesa"}


class LateBackend:
    """Begun once MuJoCo has been imported."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._set: tuple[str, sites.CallStack] | None = None

    def patch(self, patches: Patches, mujoco: ModuleType) -> None:
        patches.replace_method(type(os.environ), "__setitem__", self._set_variable)
        self._state.before_renderer.append(self._check)
        if hasattr(mujoco, "Renderer"):
            patches.replace_method(mujoco.Renderer, "__init__", self._make_renderer)

    def _make_renderer(self, original: Callable[..., None]) -> Callable[..., None]:
        def make_renderer(*args: Any, **kwargs: Any) -> None:
            try:
                original(*args, **kwargs)
            except AttributeError:  # under MUJOCO_GL=disable, it fails before it comes to GL
                with self._state.own_work("the watch on MUJOCO_GL"):
                    self._check()
                raise

        return make_renderer

    def _set_variable(self, original: Callable[..., None]) -> Callable[..., None]:
        def set_variable(variables: Any, key: Any, value: Any) -> None:
            if key == "MUJOCO_GL" and value != variables.get(key):
                trace = sites.capture()
                # robosuite sets it for its own contexts. Others may set it for children, so only a renderer tells.
                self._set = (value, trace) if value in _BACKENDS.values() and not trace.library else None
            original(variables, key, value)

        return set_variable

    def _check(self) -> None:
        used = _BACKENDS.get(type(native.current_driver()))
        if self._set and used != self._set[0]:
            outcome = f"is on {used}" if used else "has no headless GL context"
            message = f"MUJOCO_GL was set to {self._set[0]!r} after MuJoCo had read it, so a renderer {outcome}"
            places = ("set here", self._set[1]), ("created here", sites.capture())
            self._state.journal.record("gl-set-late", "error", message, places)
