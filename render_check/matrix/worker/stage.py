"""What a pattern is written against: it opens renderers and shoots frames, and the stage reports each step."""

import contextlib
import gc
import os
import threading
import time
import traceback
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from render_check.contexts.journal import Entry
from render_check.contexts.monitor import the_monitor
from render_check.findings import RenderFault
from render_check.isolation import channel
from render_check.isolation.exits import summarise
from render_check.matrix.apis import APIS
from render_check.matrix.scenes import Setup, scene_path
from render_check.matrix.worker.head_start import import_with_gl
from render_check.matrix.worker.views import Mode, View

Monitoring = Literal["off", "watch", "protect"]


@dataclass
class Rig:
    """One renderer and its lane. The stage keeps no reference to it, so a pattern decides when it dies."""

    view: View
    lane: int
    scene: str
    pose: int = -1

    def duplicate(self, how: Callable[[Any], Any]) -> "Rig":
        return Rig(self.view.duplicate(how), self.lane, self.scene)


@dataclass
class Stage:
    folder: Path
    api: str
    setup: Setup
    # Set once the API is imported, for dm_control and mujoco count EGL devices differently.
    later_environment: dict[str, str] = field(default_factory=dict)
    # For the control: the poses that the other patterns will be compared with.
    control_poses: list[int] = field(default_factory=list)
    monitor: Monitoring = "off"
    _shots: Counter[int] = field(default_factory=Counter)

    def emit(self, kind: str, **fields: object) -> None:
        channel.emit(self.folder, kind, who=who(), pid=os.getpid(), **fields)

    def phase(self, text: str, *, may_wait: bool = False) -> None:
        """Say what happens next. It labels the frames, error or hang that follow."""
        self.emit("phase", text=text, may_wait=may_wait)

    def import_api(self) -> None:
        """Call this outside any function that holds a renderer to drop: PyOpenGL keeps its importers' frames alive."""
        self.import_library()
        os.environ.update(self.later_environment)
        if self.monitor != "off" and not the_monitor().holds("matrix"):
            the_monitor().state.journal.listeners.append(self._report_cause)
            the_monitor().hold("matrix", protect=self.monitor == "protect")

    def import_library(self) -> None:
        self.import_module(APIS[self.api].module)

    def import_module(self, name: str) -> None:
        self.phase(f"importing {name}", may_wait=True)
        import_with_gl(name)

    def _report_cause(self, entry: Entry, first: bool) -> None:
        if first:
            self.emit("cause", finding=asdict(entry.finding), repaired=entry.repaired)

    def open(self, lane: int) -> Rig:
        scene = self.setup.scene(lane)
        self.phase(f"creating a renderer of {scene}")
        return Rig(APIS[self.api].view(str(scene_path(scene)), self.setup.size), lane, scene)

    def start(self, lane: int) -> Rig:
        """A renderer that has drawn. Some APIs make their context only then."""
        rig = self.open(lane)
        self.shoot(rig, "drawing its first frame", frames=1)
        return rig

    def start_other_model(self, beside: Rig) -> Rig:
        return self.start(beside.lane + 1)

    def shoot(self, rig: Rig, phase: str, frames: int | None = None) -> None:
        self.phase(phase)
        for _ in range(frames or self.setup.frames):
            self.advance(rig)
            self.draw(rig)

    def advance(self, rig: Rig) -> None:
        rig.pose = self.setup.pose(rig.lane, self._shots[rig.lane])
        self._shots[rig.lane] += 1
        rig.view.set_pose(rig.pose)

    def draw(self, rig: Rig, mode: Mode = "rgb") -> None:
        started = time.perf_counter()
        frame = rig.view.draw(mode)
        seconds = time.perf_counter() - started
        self.emit(mode, scene=rig.scene, pose=rig.pose, array=channel.store(self.folder, frame), seconds=seconds)

    def close(self, rig: Rig, phase: str = "closing its renderer") -> None:
        self.phase(phase)
        rig.view.close()

    def watch(self, rig: Rig) -> Callable[[], None]:
        """A check to call once the rig is dropped: a pattern whose object lives on has tested nothing."""
        subject = weakref.ref(rig.view.subject)

        def confirm_freed() -> None:
            if subject() is not None:
                gc.collect()
            if subject() is not None:
                self.emit("untested", reason="something kept the dropped renderer alive, so its end was not tested")

        return confirm_freed

    @contextlib.contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            self.emit(
                "error",
                summary=summarise(error),
                traceback=traceback.format_exc(),
                missing=missing,
                refused=isinstance(error, RenderFault),
            )


def who() -> str:
    import multiprocessing

    if threading.current_thread() is not threading.main_thread():
        return threading.current_thread().name
    return multiprocessing.current_process().name if multiprocessing.parent_process() else "the main thread"
