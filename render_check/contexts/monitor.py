"""Starting and stopping the monitor. It runs while anything holds it, and protects while any holder asks for that."""

import functools
import gc
import os
from dataclasses import dataclass, field

from render_check.contexts import native, sites
from render_check.contexts.adoption import adopt_existing
from render_check.contexts.dm_threads import DmThreads
from render_check.contexts.gl_calls import GlCalls
from render_check.contexts.mjr_calls import MjrCalls
from render_check.contexts.patching import Patches
from render_check.contexts.state import State


@dataclass
class Monitor:
    state: State = field(default_factory=State)
    # Renderers from before the start: those whose GL context was found, and those whose was not.
    adopted: int = 0
    unknown: int = 0
    _holders: dict[str, bool] = field(default_factory=dict)
    _patches: Patches | None = None

    def hold(self, holder: str, *, protect: bool) -> None:
        self._holders[holder] = protect
        self.state.protecting = any(self._holders.values())
        if self._patches is None:
            self._start()

    def release(self, holder: str) -> None:
        self._holders.pop(holder, None)
        self.state.protecting = any(self._holders.values())
        if self._patches and not self._holders:
            self._patches.undo()
            self._patches = None
            gc.callbacks.remove(sites.note_collection)
            # What happens from now on goes unseen, so nothing known can be trusted at the next start.
            self.state.forget()

    def holds(self, holder: str) -> bool:
        return holder in self._holders

    def _start(self) -> None:
        state, patches = self.state, Patches()
        self._patches = patches
        gc.callbacks.append(sites.note_collection)
        patches.apply(
            {
                "OpenGL.EGL": GlCalls(state, patches, native.Egl).patch,
                "OpenGL.osmesa": GlCalls(state, patches, native.OsMesa).patch,
                "mujoco": MjrCalls(state, patches).patch,
                "dm_control._render.executor.render_executor": DmThreads(state, patches).patch,
            }
        )
        self.adopted, self.unknown = adopt_existing(state)


@functools.cache
def the_monitor() -> Monitor:
    monitor = Monitor()
    os.register_at_fork(before=monitor.state.before_fork, after_in_child=monitor.state.after_fork_in_child)
    return monitor
