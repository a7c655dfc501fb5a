"""What a pattern is written against. It opens renderers and renders frames, and each step is told to the parent."""

from __future__ import annotations

import gc
import os
import threading
import time
import weakref
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

from render_check.contexts.journal import JournalEntry
from render_check.contexts.monitor import the_monitor
from render_check.contexts.pinning import pin_device
from render_check.devices.probe import tell_device
from render_check.envs.making import import_env_module
from render_check.goldens.scenes import DEFAULT_SIZE
from render_check.isolation import channel
from render_check.isolation.events import Event, Phase
from render_check.isolation.preload_mujoco import import_in_users_order, import_with_gl
from render_check.matrix.events import FrameDrawn, MonitorFound, NotTested
from render_check.matrix.plan import Case, UserEnv
from render_check.matrix.worker.sources import EnvSource, FrameSource, SceneSource
from render_check.renderers.starting import note_slow_renderers
from render_check.renderers.table import EVERY_API

# How the phases begin in which the user's env is imported or made.
CREATING = "creating the"


@dataclass
class OpenRenderer:
    """The context keeps no reference to one, so a pattern decides when it dies."""

    source: FrameSource
    index: int
    # False for one that only stands beside the user's env, and has no control.
    judged: bool = True
    pose: int = -1
    # The process and thread that made it, until it has said which device it draws on.
    maker: tuple[int, int] | None = field(default_factory=lambda: (os.getpid(), threading.get_ident()))

    def duplicate(self, how: Callable[[Any], Any]) -> OpenRenderer:
        return OpenRenderer(self.source.duplicate(how), self.index)


class CaseContext:
    def __init__(self, folder: Path, case: Case) -> None:
        self.folder, self.case, self.plan = folder, case, case.plan
        self._poses_used: Counter[int] = Counter()

    def emit(self, event: Event) -> None:
        channel.emit(self.folder, event)

    def phase(self, text: str, *, may_wait: bool = False) -> None:
        """Say what happens next. It labels the frames, error or hang that follow."""
        self.emit(Phase(text, may_wait))

    def import_library(self) -> None:
        """Call this outside any function that holds a renderer to drop: PyOpenGL keeps its importers' frames alive."""
        case, drawn = self.case, self.case.drawn
        module = "mujoco" if isinstance(drawn, UserEnv) else EVERY_API[case.api].module
        note_slow_renderers(self.folder, module)
        self.phase(f"importing {module}", may_wait=True)
        pin_device()
        if isinstance(drawn, UserEnv):
            with import_in_users_order():
                for spec in filter(None, (drawn.spec, drawn.other)):
                    self.phase(f"{CREATING} {case.api}: importing {spec.text}", may_wait=True)
                    import_env_module(spec)
            note_slow_renderers(self.folder)
        else:
            import_with_gl(module)
        if case.monitor != "off" and not the_monitor().holds("matrix"):
            the_monitor().state.journal.listeners.append(self._report_cause)
            the_monitor().hold("matrix", protect=case.monitor == "protect", adopt=isinstance(drawn, UserEnv))

    def _report_cause(self, entry: JournalEntry, first: bool) -> None:
        if first:
            self.emit(MonitorFound(entry.finding))

    def open(self, index: int) -> OpenRenderer:
        drawn = self.case.drawn
        if isinstance(drawn, UserEnv):
            self.phase(f"{CREATING} {self.case.api}")
            return OpenRenderer(EnvSource(drawn.of(index), self.plan.size, index), index)
        self.phase(f"creating a renderer of {drawn.of(index)}")
        return OpenRenderer(SceneSource(self.case.api, drawn.of(index), self.plan.size), index)

    def open_and_render(self, index: int) -> OpenRenderer:
        """A renderer that has drawn. Some APIs make their context only then."""
        renderer = self.open(index)
        self.render_frames(renderer, "drawing its first frame", frames=1)
        return renderer

    def open_another_model(self, beside: OpenRenderer) -> OpenRenderer:
        """With no --other it is a reference scene, as a second env of one model hides a swap of textures."""
        is_named = isinstance(self.case.drawn, UserEnv) and self.case.drawn.other
        api = beside.source.env.second_model_api() if isinstance(beside.source, EnvSource) and not is_named else None
        if api is None:
            return self.open_and_render(beside.index + 1)
        self.phase("creating a renderer of another model")
        renderer = OpenRenderer(SceneSource(api, "terrain", DEFAULT_SIZE), beside.index + 1, judged=False)
        self.render_frames(renderer, "drawing its first frame", frames=1)
        return renderer

    def render_frames(self, renderer: OpenRenderer, phase: str, frames: int | None = None) -> None:
        """Each in the renderer's next pose. By default as many as the plan has for a phase."""
        self.phase(phase)
        for _ in range(frames or self.plan.frames):
            self.next_pose(renderer)
            self.render(renderer)

    def next_pose(self, renderer: OpenRenderer) -> None:
        renderer.pose = self.plan.pose(renderer.index, self._poses_used[renderer.index])
        self._poses_used[renderer.index] += 1
        renderer.source.set_pose(renderer.pose)

    def render(self, renderer: OpenRenderer) -> None:
        started = time.perf_counter()
        pictures = renderer.source.pictures()
        seconds, positions = time.perf_counter() - started, renderer.source.positions()
        # Not where it was inherited: any call into EGL would change what a forked child goes on to do.
        if renderer.maker == (os.getpid(), threading.get_ident()):
            renderer.maker = None
            tell_device(self.folder)
        for stream, picture in pictures.items() if renderer.judged else ():
            self.emit(FrameDrawn(stream, renderer.pose, channel.store(self.folder, picture), "rgb", seconds, positions))

    def render_batch(self, renderer: OpenRenderer, poses: list[int]) -> None:
        assert isinstance(renderer.source, SceneSource)
        self.phase(f"rendering {len(poses)} worlds at once")
        for pose, picture in zip(poses, renderer.source.adapter.draw_batch(poses)):
            self.emit(FrameDrawn(renderer.source.scene, pose, channel.store(self.folder, picture)))

    def close(self, renderer: OpenRenderer, phase: str = "closing its renderer") -> None:
        self.phase(phase)
        renderer.source.close()

    def expect_freed(self, renderer: OpenRenderer) -> Callable[[], None]:
        """A check to call once the renderer is dropped: a pattern whose object lives on has tested nothing."""
        native = weakref.ref(renderer.source.native)

        def confirm_freed() -> None:
            if native() is not None:
                gc.collect()
            if native() is not None:
                self.emit(NotTested("something kept the dropped renderer alive, so its end was not tested"))

        return confirm_freed
