"""Following PyOpenGL's context calls, which every library's own context class goes through."""

from __future__ import annotations

import threading
from functools import partial
from types import ModuleType
from typing import Any, Callable

from render_check.contexts import native, sites
from render_check.contexts.containment import contained
from render_check.contexts.patching import Patches
from render_check.contexts.records import GlContext, MjrContextRecord
from render_check.contexts.state import State
from render_check.findings import Severity

Call = Callable[..., Any]


class GlCalls:
    def __init__(self, state: State, patches: Patches, kind: type[native.Egl] | type[native.OsMesa]) -> None:
        self._state, self._patches, self._kind = state, patches, kind

    def patch(self, module: ModuleType) -> None:
        """Each table covers one backend; `replace` passes over the names that a module lacks."""
        wrappers: dict[str, Callable[[Call], Call]] = {
            "eglCreateContext": self._create,
            "eglMakeCurrent": partial(self._make_current, 3, "ctx"),
            "eglDestroyContext": partial(self._destroy, 1),
            "eglReleaseThread": self._release,
            "eglTerminate": self._terminate,
            "eglChooseConfig": self._choose_config,
            "eglGetCurrentContext": self._query,
            "eglGetCurrentDisplay": self._query,
            "eglGetCurrentSurface": self._query,
            "OSMesaCreateContext": self._create,
            "OSMesaCreateContextExt": self._create,
            "OSMesaCreateContextAttribs": self._create,
            "OSMesaMakeCurrent": partial(self._make_current, 0, "ctx"),
            "OSMesaDestroyContext": partial(self._destroy, 0),
            "OSMesaGetCurrentContext": self._query,
        }
        self._patches.replace(module, {name: contained(self._state, name, make) for name, make in wrappers.items()})

    def _query(self, original: Call) -> Call:
        state = self._state
        return lambda *args, **kwargs: None if state.shielded else original(*args, **kwargs)

    def _choose_config(self, original: Call) -> Call:
        def choose_config(*args: Any, **kwargs: Any) -> Any:
            # The first step of making a context. Even this much must not reach the parent's driver.
            if self._state.shielded:
                self._state.context_after_fork()
            return original(*args, **kwargs)

        return choose_config

    def _create(self, original: Call) -> Call:
        state = self._state

        def create(*args: Any, **kwargs: Any) -> Any:
            if state.forked:
                state.context_after_fork()
            context = original(*args, **kwargs)
            if (handle := native.address(context)) and (driver := native.loaded(self._kind)):
                state.new_context(driver, handle)
                if state.census:
                    state.census.context_made(handle)
            return context

        return create

    def _release(self, original: Call) -> Call:
        state = self._state

        def release() -> Any:
            if state.shielded:
                return True
            result = original()
            state.switched(None)
            return result

        return release

    def _terminate(self, original: Call) -> Call:
        state = self._state

        def terminate(dpy: Any) -> Any:
            if state.shielded:
                return True
            result, display = original(dpy), native.address(dpy)
            # A device has one display for the whole process, so this ends every other library's contexts too.
            for context in list(state.contexts.values()):
                if context.binding[1:2] == (display,):
                    state.destroyed(context.handle)
            return result

        return terminate

    def _destroy(self, position: int, original: Call) -> Call:
        state = self._state

        def destroy(*args: Any, **kwargs: Any) -> Any:
            handle = native.address(args[position] if len(args) > position else kwargs.get("ctx")) or 0
            context = state.contexts.get(handle)
            if state.shielded or (context and context.inherited and state.protecting):
                return True
            result = original(*args, **kwargs)
            state.destroyed(handle)
            return result

        return destroy

    def _make_current(self, position: int, keyword: str, original: Call) -> Call:
        state, kind = self._state, self._kind

        def make_current(*args: Any, **kwargs: Any) -> Any:
            if state.fork_is_fatal and state.protecting:
                return True  # closing must stay quiet; an attempt to render is refused later
            handle = native.address(args[position] if len(args) > position else kwargs.get(keyword))
            context = state.thread.current
            unchanged = context is not None and context.handle == handle and not context.destroyed
            if not unchanged:
                context = state.contexts.get(handle or 0)
            if context is None and handle and (driver := native.loaded(kind)):
                context = state.new_context(driver, handle)
            if context is None:
                result = original(*args, **kwargs)
            else:
                entered = kind.admits_threads and enter(state, context)
                try:
                    result = original(*args, **kwargs)
                except Exception:
                    self._explain_refusal(context)
                    raise
                finally:
                    if entered:
                        context.in_use.release()
            if result and not unchanged:
                state.switched(context)
            return result

        return make_current

    def _explain_refusal(self, context: GlContext) -> None:
        if context.thread not in (None, threading.get_ident()):
            message = "a GL context cannot be made current on this thread while it is current on another"
            created = next((owner.created for owner in context.owners), None)
            # Unprotected, the driver's own exception follows, so no frame is wrong.
            severity: Severity = "error" if self._state.protecting else "warning"
            self._state.report(
                "wrong-thread", message, (("used here", sites.capture()), ("created here", created)), severity
            )


def enter(state: State, context: GlContext) -> bool:
    """Take `in_use` for one call where that is needed, and say whether it was taken."""
    if context.inherited or not context.driver.admits_threads:
        return False
    if context.in_use.acquire(blocking=False):
        return True
    for owner in list(context.owners):
        owner.contested = True
        report_sharing(state, owner)
    return False


def report_sharing(state: State, owner: MjrContextRecord) -> None:
    places = ("rendered here", sites.capture()), ("created here", owner.created)
    state.report("shared-by-threads", "two threads are using one renderer at once", places)
