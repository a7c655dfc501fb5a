"""Starting and stopping the monitor. It runs while anything holds it, and protects while any holder asks for that."""

from __future__ import annotations

import functools
import gc
import os
import threading
import weakref
from dataclasses import dataclass, field
from typing import Any

from render_check.contexts import native, sites
from render_check.contexts.adoption import adopt_existing
from render_check.contexts.collector import collector_paused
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
    lock: Any = field(default_factory=threading.RLock)
    _holders: dict[str, bool] = field(default_factory=dict)
    _patches: Patches | None = None
    _more_patches: list[Patches] = field(default_factory=list)

    def hold(self, holder: str, *, protect: bool, adopt: bool = True) -> None:
        """Without `adopt`, the slow search for renderers that exist already is left out."""
        with self.lock:
            self._holders[holder] = protect
            self.state.protecting = True in self._holders.values()
            if self._patches is None:
                with collector_paused():
                    self._start(adopt)

    def release(self, holder: str) -> None:
        with self.lock:
            self._holders.pop(holder, None)
            self.state.protecting = True in self._holders.values()
            if self._patches and not self._holders:
                patches, self._patches = self._patches, None
                while self._more_patches:
                    self._more_patches.pop().undo()
                patches.undo()
                gc.callbacks.remove(sites.note_collection)
                sites.note_collection("stop", None)
                # What happens from now on goes unseen, so nothing known can be trusted at the next start.
                self.state.forget()

    def more_patches(self) -> Patches:
        """For others' patches, which are undone when the monitor stops."""
        self._more_patches.append(Patches())
        return self._more_patches[-1]

    def holds(self, holder: str) -> bool:
        return holder in self._holders

    def _start(self, adopt: bool) -> None:
        state, patches = self.state, Patches()
        self._patches = patches
        gc.callbacks.append(sites.note_collection)
        hooks = {
            "OpenGL.EGL": GlCalls(state, patches, native.Egl).patch,
            "OpenGL.osmesa": GlCalls(state, patches, native.OsMesa).patch,
            "mujoco": MjrCalls(state, patches).patch,
            "dm_control._render.executor.render_executor": DmThreads(state, patches).patch,
        }
        patches.apply({name: state.own_work(f"the watch on {name}")(hook) for name, hook in hooks.items()})
        with state.own_work("the search for renderers that exist already"):
            self.adopted, self.unknown = adopt_existing(state) if adopt else (0, 0)


class Hold:
    """Keeps the monitor running for as long as this object lives."""

    def __init__(self, *, protect: bool) -> None:
        monitor, name = the_monitor(), f"hold {id(self)}"
        monitor.hold(name, protect=protect)
        weakref.finalize(self, monitor.release, name).atexit = False


@functools.lru_cache(maxsize=None)
def the_monitor() -> Monitor:
    monitor = Monitor()
    os.register_at_fork(before=monitor.state.before_fork, after_in_child=monitor.state.after_fork_in_child)
    os.register_at_fork(after_in_child=lambda: setattr(monitor, "lock", threading.RLock()))
    return monitor
