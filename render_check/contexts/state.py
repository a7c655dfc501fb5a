"""The monitor's picture of this process, and the changes that events make to it."""

from __future__ import annotations

import contextlib
import sys
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable

from render_check.contexts import sites
from render_check.contexts.assets import fog_checksum, gl_names, model_assets, offset_bytes
from render_check.contexts.census import Census
from render_check.contexts.fault_log import log_fault
from render_check.contexts.journal import Journal, JournalEntry, Sites
from render_check.contexts.native import Driver
from render_check.contexts.records import Claimant, GlContext, MjrContextRecord, Observer, SceneWatcher, ThreadState
from render_check.contexts.sites import CallStack
from render_check.findings import Finding, RenderFault, Severity, check_failed


class State:
    def __init__(self) -> None:
        self.protecting = False
        # Kept here, because modules are emptied as the interpreter exits. No frame follows then.
        self.exiting = sys.is_finalizing
        self.journal = Journal()
        self.journal.listeners.append(self._tell_observer)
        self.observers: dict[int, Observer] = {}
        self._claimants: weakref.WeakSet[Claimant] = weakref.WeakSet()
        self.guards_made = 0
        self._refused: set[str] = set()
        self.watch: SceneWatcher | None = None
        # Its like for the renderers that use no GL.
        self.renderer_watch: object = None
        self.thread = ThreadState()
        # By the id of the MjrContext.
        self.owners: dict[int, MjrContextRecord] = {}
        self.contexts: weakref.WeakValueDictionary[int, GlContext] = weakref.WeakValueDictionary()
        # Only `memory` takes one.
        self.census: Census | None = None
        # Called as each MjrContext is about to be made.
        self.before_renderer: list[Callable[[], None]] = []
        # Whether GL has been used here, where first, and whether always in software.
        self.used_gl = False
        self.first_use: CallStack | None = None
        self.only_software = True
        # In a child forked after that: where, and whether the driver cannot survive it.
        self.forked: CallStack | None = None
        self.fork_is_fatal = False
        self._coming_fork: tuple[CallStack, bool] | None = None
        self._never_freed: list[object] = []
        self.last_model: weakref.ref[Any] | None = None

    @property
    def shielded(self) -> bool:
        """Whether calls into GL must be kept from the driver, which still belongs to the parent."""
        return self.fork_is_fatal and self.protecting

    def _tell_observer(self, entry: JournalEntry, _first: bool) -> None:
        if self.observers and (observer := self.observers.get(sites.acting_thread())):
            observer.found(entry)

    def add_claimant(self, claimant: Claimant) -> None:
        self._claimants.add(claimant)
        self.guards_made += 1

    def claimant_of(self, owner: MjrContextRecord) -> Claimant | None:
        """The guard that is to check this renderer's call, if none is doing so already."""
        if sites.acting_thread() in self.observers:
            return None
        if owner.guards_asked != self.guards_made:
            owner.guards_asked = self.guards_made
            if found := next((each for each in list(self._claimants) if each.owns(owner.reference())), None):
                owner.claimant = weakref.ref(found)
        claimant = owner.claimant() if owner.claimant else None
        return claimant if claimant and claimant.is_free() else None

    def forget(self) -> None:
        self.watch = self.renderer_watch = None
        self.owners.clear()
        self.contexts.clear()
        self.thread = ThreadState()

    def report(self, code: str, message: str, places: Sites, severity: Severity = "error") -> None:
        """Record a finding. Under protection an error is raised too, in place of a hang or a bad frame."""
        found = self.journal.record(code, severity, message, places)
        if self.protecting and severity == "error":
            fault = RenderFault(found.explain(), [found])
            if code not in self._refused:
                self._refused.add(code)
                log_fault(fault)
            raise fault

    def tell(self, found: Finding, pictures: tuple[Any, Any] | None = None) -> None:
        """Record a finding about the state, with the expected and the drawn picture that prove it."""
        observer = self.observers.get(sites.acting_thread())
        if observer and observer.ignores(found.code):
            return
        if pictures and observer:
            observer.saw(*pictures)
        if pictures:
            self.journal.keep_pictures(found.code, *pictures)
        self.journal.add(found)

    def failed(self, check: str, error: Exception) -> None:
        with contextlib.suppress(Exception):  # even this must not reach the program
            self.journal.add(check_failed(check, error))

    @contextlib.contextmanager
    def own_work(self, check: str) -> Iterator[None]:
        """An exception in this block is ours, and is recorded in place of being raised."""
        try:
            yield
        except RenderFault:
            raise
        except Exception as error:
            self.failed(check, error)

    def model_for(self, owner: MjrContextRecord) -> Any:
        """A model whose scenes this renderer can draw: its own, or else the latest that has no skins."""
        own, latest = (reference() if reference else None for reference in (owner.model, self.last_model))
        if own is None and (latest is None or latest.nskin):
            raise LookupError("the renderer's model is not known")
        return latest if own is None else own

    def context(self, driver: Driver, handle: int) -> GlContext:
        return self.contexts.get(handle) or self.new_context(driver, handle)

    def new_context(self, driver: Driver, handle: int) -> GlContext:
        context = self.contexts[handle] = GlContext(driver, handle)
        if not self.used_gl:
            self.used_gl, self.first_use = True, sites.capture()
        return context

    def destroyed(self, handle: int) -> None:
        """On EGL, a context that is current goes on working until it is released."""
        if self.census:
            self.census.context_destroyed(handle)
        if context := self.contexts.get(handle):
            context.destroyed = context.destroyed or sites.capture()
            if self.thread.current is context and not context.inherited and not context.driver.current():
                self.switched(None)

    def switched(self, context: GlContext | None, where: CallStack | None = None) -> None:
        """This thread's current context is now `context`."""
        thread = self.thread
        previous = thread.current
        if previous is not context:
            thread.current, thread.last_switch = context, where or sites.capture(skip=2)
            if previous:
                previous.thread, previous.displaced = None, thread.last_switch
        if context:
            context.thread, context.displaced = thread.identity, None

    def register(self, mjr: Any, gl: GlContext | None, created: CallStack | None, model: Any) -> MjrContextRecord:
        key = id(mjr)

        def on_death(_reference: object) -> None:
            # Called just after the destructor, so the context that is current is the one that it ran under.
            if dead := self.owners.pop(key, None):
                self.freed(dead)

        assets = fog = model_reference = None
        offsets = b""
        if model is not None:
            with self.own_work("the checksum of a model's textures and meshes"):
                model_reference = weakref.ref(getattr(model, "ptr", model))
                assets, fog = model_assets(model), fog_checksum(model)
                offsets = offset_bytes(model)
        reference, thread = weakref.ref(mjr, on_death), threading.get_ident()
        owner = self.owners[key] = MjrContextRecord(
            reference,
            gl,
            created,
            thread,
            gl_names(mjr),
            (mjr.offWidth, mjr.offHeight),
            assets,
            assets and dict(assets),
            fog,
            model=model_reference,
            offsets=offsets,
        )
        if gl:
            gl.owners.add(owner)
        return owner

    def freed(self, owner: MjrContextRecord) -> None:
        """MuJoCo has deleted this owner's GL names, in whichever context is current."""
        if not self.exiting():
            with self.own_work("the watch on a renderer's end"):
                self._judge_free(owner)
            owner.canary = owner.state_checks = owner.scene_update = None
            owner.holds.clear()

    def _judge_free(self, owner: MjrContextRecord) -> None:
        if owner.freed or not owner.gl:
            owner.freed = owner.freed or sites.capture()
            return
        here = owner.freed = sites.capture()
        owner.gl.owners.discard(owner)
        if owner.inherited:
            message = "a forked child freed its parent's renderer, which can break the parent's frames on a GPU"
            places = ("freed here", here), ("created here", owner.created), ("forked here", self.forked)
            self.report("inherited-context", message, places, "warning")
        elif (current := self.contexts.get(owner.gl.driver.current() or 0)) and current is not owner.gl:
            for victim in [each for each in current.owners if each.names[0] == owner.names[0] and not each.damaged]:
                victim.damaged = here, owner.created
                message = "a renderer was freed under another's GL context; that one will break if it renders again"
                places = (
                    ("freed here", here),
                    ("created here", owner.created),
                    ("the other was created here", victim.created),
                )
                self.report("freed-under-other", message, places, "warning")

    def before_fork(self) -> None:
        if self.used_gl:
            self._coming_fork = sites.capture(), self.fork_is_fatal or not self.only_software or _has_llvmpipe_threads()

    def after_fork_in_child(self) -> None:
        self.journal.restart()
        sites.working_for.clear()
        self.observers.clear()
        if self.census:
            self.census.restart()
        if self._coming_fork is None:
            return
        self.forked, self.fork_is_fatal = self._coming_fork
        for context in list(self.contexts.values()):
            context.inherited = True
        for owner in list(self.owners.values()):
            owner.inherited = True
            if self.protecting:
                # Its destructor would call into the parent's context.
                self._never_freed.append(owner.reference())

    def context_after_fork(self) -> None:
        places = (
            ("created here", sites.capture()),
            ("forked here", self.forked),
            ("the parent first used GL here", self.first_use),
        )
        message = "a forked child is making a GL context after its parent had one"
        if self.fork_is_fatal:
            self.report("context-after-fork", f"{message}, which hangs on llvmpipe and fails on NVIDIA", places)
        else:
            self.report(
                "context-after-fork", f"{message}, which only a driver with no threads survives", places, "warning"
            )


def _has_llvmpipe_threads() -> bool:
    """They do not follow into a child, which then waits for them for ever."""
    for name in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            if name.read_bytes().startswith(b"llvmpipe"):
                return True
    return False
