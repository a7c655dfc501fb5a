"""The watch on the renderers that have no GL context to monitor. It hands their findings to `guard` and `run`."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any, Callable, Iterable, Protocol, Tuple

from render_check import simulators
from render_check.contexts import sites
from render_check.contexts.monitor import the_monitor
from render_check.contexts.state import State
from render_check.findings import Finding
from render_check.renderers.table import OTHER_RENDERERS, Renderer
from render_check.sim.renders import Pictures, Render, check_render, redrawing_share

# Each picture is a name, an array and its number of batch axes.
ReadPictures = Callable[[], Iterable[Tuple[str, Any, int]]]


class ObjectGuard(Protocol):
    """What `guard` leaves on a renderer's own object, as its `render_guard`."""

    def count_step(self) -> None: ...

    def watch(self, call: Callable[..., Any], /, *args: Any) -> Any: ...

    def inspect(self, value: Any, source: str = "", *, batch_axes: int | None = None) -> None: ...


def guard_of(holder: Any) -> ObjectGuard | None:
    return getattr(holder, "__dict__", {}).get("render_guard")


class Watch:
    def __init__(self, state: State) -> None:
        self._state, self.own_work = state, state.own_work
        # Otherwise only the rendering that a guard observes is checked.
        self.everywhere = False
        self._share = redrawing_share()

    def render(
        self,
        holder: Any,
        draw: Callable[[], Any],
        renders: Callable[[], Iterable[Render]],
        pictures: ReadPictures,
        *,
        is_read_later: bool = False,
    ) -> Any:
        """Make one of the program's own calls, `draw`, and return its result.

        `renders` then describes what it drew, to be held against the state. If `holder` is guarded, its guard also
        judges `pictures`, unless the program reads them with a call of its own.
        """
        guard = guard_of(holder)
        if guard is None:
            return self._checked(draw, renders, pictures)
        guard.count_step()
        result, drawn = guard.watch(self._checked, draw, renders, pictures), []
        with self.own_work("the reading of a renderer's pictures"):
            drawn = [] if is_read_later else list(pictures())
        for name, array, batch_axes in drawn or [("render()", None, 0)]:
            guard.inspect(array, name, batch_axes=batch_axes)
        return result

    def _checked(self, draw: Callable[[], Any], renders: Callable[[], Iterable[Render]], pictures: ReadPictures) -> Any:
        result, state = draw(), self._state
        observer = state.observers.get(sites.acting_thread())
        if observer or self.everywhere:
            state.journal.count_frame()
            state.journal.count("without_gl")
            with self.own_work("the check of the picture against the state"):
                checked = [
                    check_render(each, self._share, self.report, refuses_frames=bool(observer)) for each in renders()
                ]
                if checked and all(checked):
                    state.journal.count("state")
                    if observer:
                        observer.state_checked(pictures)
        return result

    def take(self, shot: Callable[[], Any]) -> None:
        """Of another simulator's camera. It is made only if a guard is watching."""
        if observer := self._state.observers.get(sites.acting_thread()):
            with self.own_work("the watch on a camera"):
                if taken := shot():
                    observer.take(taken)

    def report(self, found: Finding, pictures: Pictures | None = None) -> None:
        self._state.tell(found, pictures)


def watch_renderers(*, everywhere: bool = False) -> None:
    """Add them to the running monitor, for as long as that runs. Each is patched once its library is imported."""
    monitor = the_monitor()
    with monitor.lock, monitor.state.own_work("the start of the watch on other renderers"):
        if not isinstance(watch := monitor.state.renderer_watch, Watch):
            watch = monitor.state.renderer_watch = Watch(monitor.state)
            patches = monitor.more_patches()

            def patch(row: Renderer, _library: ModuleType) -> None:
                with watch.own_work(f"the watch on {row.title}"):
                    row.file.patch(patches, watch)

            def patch_simulator(name: str, _library: ModuleType) -> None:
                with watch.own_work(f"the watch on {name}"):
                    simulators.file_of(name).patch(patches, watch.take)

            hooks = {module: functools.partial(patch_simulator, name) for module, name in simulators.PATCHED.items()}
            patches.apply({**hooks, **{row.api.module: functools.partial(patch, row) for row in OTHER_RENDERERS}})
        watch.everywhere |= everywhere
