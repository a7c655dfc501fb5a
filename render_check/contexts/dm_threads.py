"""dm_control on OSMesa renders on helper threads, which hide the caller's stack and have hangs of their own."""

import threading
from types import ModuleType
from typing import Any, Callable

from render_check.contexts import sites
from render_check.contexts.containment import contained
from render_check.contexts.patching import Patches
from render_check.contexts.state import State

Call = Callable[..., Any]
_CLEAN_UP_CALLS = ("free", "_free_on_executor_thread", "_platform_make_current")


class DmThreads:
    def __init__(self, state: State, patches: Patches) -> None:
        self._state, self._patches = state, patches
        # dm_control pools these for good, so holding them costs nothing.
        self._executors: set[object] = set()

    def patch(self, module: ModuleType) -> None:
        for owner, method, wrap in (
            ("OffloadingRenderExecutor", "_call_locked", self._call),
            ("_ThreadPoolExecutorPool", "acquire", self._acquire),
        ):
            if hasattr(getattr(module, owner, None), method):
                self._patches.replace_method(getattr(module, owner), method, contained(self._state, method, wrap))

    def _acquire(self, original: Call) -> Call:
        def acquire(pool: Any) -> Any:
            # A pooled thread did not follow the fork, so the hang would come before any call into GL.
            if self._state.fork_is_fatal and pool._deque:
                self._state.context_after_fork()
            executor = original(pool)
            if self._state.protecting:
                # Collected along with a Physics, it stops its thread, and the Physics' finalizer waits for ever.
                self._executors.add(executor)
            return executor

        return acquire

    def _call(self, original: Call) -> Call:
        state = self._state

        def call(executor: Any, function: Call, *args: Any, **kwargs: Any) -> Any:
            helper = executor._thread
            if state.forked and not helper.is_alive():
                if getattr(function, "__name__", "") not in _CLEAN_UP_CALLS:
                    message = "a forked child is using its parent's Physics, whose rendering thread it does not have"
                    places = ("rendered here", sites.capture()), ("forked here", state.forked)
                    state.report("inherited-context", message, places)
                elif state.protecting:
                    return None
            if helper is threading.current_thread():
                return original(executor, function, *args, **kwargs)
            sites.working_for[helper.ident] = threading.get_ident()
            try:
                return original(executor, function, *args, **kwargs)
            finally:
                sites.working_for.pop(helper.ident, None)

        return call
