"""Following each MjrContext from its making to its end, and ending it safely under protection."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import threading
from collections.abc import Callable, Iterator
from typing import Any

from render_check.contexts import native, sites
from render_check.contexts.records import GlContext, MjrContextRecord
from render_check.contexts.state import State


def watched_class(state: State, base: Any) -> type:
    """A subclass, because only that can have a __del__ which runs before MuJoCo's destructor."""

    class Alike(type(base)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            # So that one made earlier is still a mujoco.MjrContext.
            return isinstance(instance, base) if cls is MjrContext else type.__instancecheck__(cls, instance)

    class MjrContext(base, metaclass=Alike):  # type: ignore[misc]
        __slots__ = ()

        def __init__(self, *args: Any) -> None:
            for check in state.before_renderer if args else ():
                with state.own_work("the check of a new renderer's backend"):
                    check()
            super().__init__(*args)
            if type(self) is MjrContext and gc.is_tracked(self):
                # MuJoCo's class is hidden from the collector. A tracked one would die at another moment.
                ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(self))
            if args:
                with state.own_work("the watch on a new renderer"):
                    _created(state, self, args[0])

        def __del__(self) -> None:
            if state.protecting and not state.exiting() and id(self) in state.owners:
                self.free()

    MjrContext.__module__, MjrContext.__qualname__, MjrContext.__doc__ = base.__module__, base.__name__, base.__doc__
    return MjrContext


def _created(state: State, mjr: Any, model: Any) -> None:
    here, gl = sites.capture(), None
    if driver := native.current_driver():
        gl = state.context(driver, driver.current() or 0)
        gl.binding = driver.binding()
        state.only_software &= driver.in_software()
        state.switched(gl, here)
    else:
        message = "a renderer is on neither EGL nor OSMesa, so only its read-backs are watched"
        state.report("not-covered", message, (("created here", here),), "warning")
    state.register(mjr, gl, here, model)


def watched_free(state: State, original: Callable[[Any], None]) -> Callable[[Any], None]:
    def free(mjr: Any) -> None:
        owner = state.owners.get(id(mjr))
        if owner and owner.inherited and state.protecting:
            return
        if state.exiting():
            original(mjr)
            return
        at_risk = owner and not owner.freed and state.protecting
        with _harmless_context(state, owner, owner.gl) if owner and owner.gl and at_risk else contextlib.nullcontext():
            original(mjr)
            if owner:
                state.freed(owner)

    return free


@contextlib.contextmanager
def _harmless_context(state: State, owner: MjrContextRecord, gl: GlContext) -> Iterator[None]:
    """Its own context if that can be had. If not, none: its objects then go when their context does."""
    driver = gl.driver
    current = driver.current()
    if current and state.contexts.get(current) is gl:
        yield
        return
    callers = driver.binding() if current else None
    available = not gl.destroyed and gl.thread in (None, threading.get_ident())
    if not (available and driver.bind(gl.binding)):
        driver.release()
    try:
        yield
    finally:
        if callers:
            driver.bind(callers)
            places = ("freed here", sites.capture()), ("created here", owner.created)
            message = "a renderer was about to be freed under another's GL context"
            state.journal.record("freed-under-other", "warning", message, places, repaired=True)
        else:
            driver.release()
