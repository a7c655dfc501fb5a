"""What the monitor knows of each GL context, each MjrContext and each thread."""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass, field
from typing import Any, Callable, Protocol

from render_check.contexts.assets import Assets
from render_check.contexts.journal import JournalEntry
from render_check.contexts.native import Binding, Driver
from render_check.contexts.sites import CallStack


@dataclass(eq=False)
class GlContext:
    """One for each life of a context: drivers reuse their handles."""

    driver: Driver
    handle: int
    binding: Binding = ()
    # The thread that it is current on, as far as PyOpenGL's calls show.
    thread: int | None = None
    displaced: CallStack | None = None
    destroyed: CallStack | None = None
    inherited: bool = False
    owners: weakref.WeakSet[MjrContextRecord] = field(default_factory=weakref.WeakSet)
    # On OSMesa, held during each call into it and never waited for: failing to get it is the finding.
    in_use: threading.RLock = field(default_factory=threading.RLock)


@dataclass(eq=False)
class MjrContextRecord:
    """One MjrContext."""

    reference: weakref.ref[Any]
    # None under a windowing system, where only the read-back is watched.
    gl: GlContext | None
    # None if it was made before the monitor started.
    created: CallStack | None
    thread: int
    names: tuple[int, ...]
    buffer_size: tuple[int, int]
    # What its model has uploaded, and what its GL objects hold. An upload under another context parts the two.
    model_assets: Assets | None
    gpu_assets: Assets | None
    fog: int | None
    # The id of the MjrContextRecord whose picture its buffer holds; 0 if its own latest went into another's buffer.
    buffer_drawn_by: int | None = None
    inherited: bool = False
    freed: CallStack | None = None
    # Where another renderer was freed under this one's context, and where that other was created.
    damaged: tuple[CallStack, CallStack | None] | None = None
    # Where another renderer's upload landed in this one's textures or meshes.
    overwritten: CallStack | None = None
    # The thread whose picture is in the buffer, and whether another thread got in its way.
    drawn_by: int | None = None
    contested: bool = False
    # Counts the uploads and resizes, after which an earlier scene may rightly look different.
    revision: int = 0
    # guard() keeps its saved scene here, so that the two end together.
    canary: Any = None
    # The state checks keep theirs here likewise, and what the scene that it drew last was updated from.
    state_checks: Any = None
    scene_update: Any = None
    model: weakref.ref[Any] | None = None
    # Where that model had its geoms and sites at first, as `sim.parts` reads it.
    offsets: bytes = b""
    # The guard of the env that it belongs to, and how many guards there had been when that was last looked for.
    claimant: weakref.ref[Claimant] | None = None
    guards_asked: int = 0
    # Keep the monitor running until this is freed: one that protects, and one that only watches.
    holds: dict[bool, object] = field(default_factory=dict)

    def plainly_current(self) -> GlContext | None:
        """Its context, in the usual case that needs no more checks. This runs twice a frame, so it is kept short."""
        gl = self.gl
        if (
            gl is None
            or gl.driver.admits_threads
            or gl.destroyed
            or self.inherited
            or self.freed
            or self.damaged
            or self.overwritten
        ):
            return None
        return gl if gl.driver.current() == gl.handle else None


# With this renderer and viewport, render a scene unreported, and read it into the array if one is given.
Draw = Callable[[MjrContextRecord, Any, Any, Any], None]


class Observer(Protocol):
    """Told of the rendering that is done by, or on behalf of, one thread."""

    def found(self, entry: JournalEntry) -> None: ...

    def rendered(self, owner: MjrContextRecord, viewport: Any, scene: Any, failed: bool, draw: Draw) -> None: ...

    def read(self, rgb: Any, depth: Any, width: int, height: int, owner: MjrContextRecord | None) -> None: ...

    def take(self, shot: Any) -> None: ...

    def ignores(self, code: str) -> bool: ...

    def state_checked(self, pictures: Callable[[], Any] = tuple) -> None:
        """`pictures` reads what was drawn, for a renderer whose read-backs are not seen."""

    def saw(self, expected: Any, drawn: Any) -> None:
        """The two pictures that prove the finding which follows."""


class Claimant(Protocol):
    """Takes over the calls that a guarded env's renderer makes while no observer is watching."""

    def owns(self, context: Any) -> bool: ...

    def is_free(self) -> bool: ...

    def render(self, call: Callable[..., None], viewport: Any, scene: Any, context: Any) -> None: ...

    def read(
        self, call: Callable[..., None], record: MjrContextRecord, rgb: Any, depth: Any, viewport: Any
    ) -> None: ...


class SceneWatcher(Protocol):
    """Told of all rendering. `sim.watch` is one, which is not imported here because it needs numpy."""

    def scene_updated(self, model: Any, data: Any, option: Any, camera: Any, categories: int, scene: Any) -> None: ...

    def rendered(
        self, record: MjrContextRecord, viewport: Any, scene: Any, draw: Draw, observer: Observer | None
    ) -> None: ...

    def depth_read(self, record: MjrContextRecord, depth: Any, viewport: Any) -> None: ...


NOTHING_UNREAD = None, None, False


class ThreadState(threading.local):
    current: GlContext | None = None
    last_switch: CallStack | None = None
    # What this thread has rendered and not yet read, in which context, and whether that was an error.
    unread: tuple[MjrContextRecord | None, GlContext | None, bool] = NOTHING_UNREAD

    def __init__(self) -> None:
        self.identity = threading.get_ident()
