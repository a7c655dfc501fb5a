"""In the control of the user's env: checking its state at each render, and tracing the images that it observes."""

from __future__ import annotations

import contextlib
import threading
from dataclasses import replace
from typing import Any, Iterator

from render_check.contexts.journal import Entry
from render_check.contexts.monitor import the_monitor
from render_check.contexts.records import Draw, MjrContextRecord
from render_check.envs import inside
from render_check.envs.running import Running
from render_check.frames.roles import role_of
from render_check.frames.stream import StreamChecker
from render_check.isolation import channel
from render_check.matrix.events import ChecksDone, MonitorFound, StateRedrawn
from render_check.matrix.worker.context import CaseContext
from render_check.observations.tracer import Tracer
from render_check.renderers.watching import watch_renderers
from render_check.sim.watch import watch_state


class ControlObserver:
    """It observes the whole control, since the state checks look only at rendering that is observed."""

    def __init__(self, context: CaseContext) -> None:
        self._context = context
        self._tracer: Tracer | None = None
        self._checkers: dict[str, StreamChecker] = {}
        self._in_env = False
        self._state_checks = self._observed = 0
        watch_state()
        watch_renderers()
        the_monitor().state.observers[threading.get_ident()] = self

    @contextlib.contextmanager
    def call_into(self, env: Running, *, resets: bool) -> Iterator[None]:
        """Around one reset or step."""
        if self._tracer is None:
            upside_down, delay = bool(inside.upside_down_family(env.native)), inside.declared_delay(env.native)
            self._tracer = Tracer(upside_down=upside_down, delay=delay)
        self._in_env, episodes = True, env.episodes_ended
        yield
        self._in_env = False
        with the_monitor().state.own_work("the tracing of observations"):
            if resets or env.episodes_ended > episodes:
                self._tracer.begin_episode()
            self._trace(env, self._tracer)
        self._tracer.end_call(observed=True)

    def _trace(self, env: Running, tracer: Tracer) -> None:
        batch_axes = int(bool(inside.batch_size(env.native)))
        for key, array in env.observed_images().items():
            if key not in self._checkers and role_of(key, array, batch_axes) == "camera":
                self._checkers[key] = StreamChecker(batch_axes=batch_axes, name=key)
            if checker := self._checkers.get(key):
                checker.check(array)  # for its layout; the matrix judges pixels against the control
                self._observed += 1
                for found in tracer.check(key, checker, array, env.observation, observed=True):
                    self._context.emit(MonitorFound(replace(found, key=key, message=f"{key}: {found.message}")))

    def finish(self) -> None:
        self._context.emit(ChecksDone(self._state_checks, self._observed, self._tracer.traced if self._tracer else 0))

    def read(self, rgb: Any, depth: Any, width: int, height: int, owner: MjrContextRecord | None) -> None:
        if self._in_env and self._tracer:
            self._tracer.reads.add(rgb, depth, width, height, owner)

    def state_checked(self, pictures: Any = None) -> None:
        self._state_checks += 1

    def saw(self, expected: Any, drawn: Any) -> None:
        folder = self._context.folder
        self._context.emit(StateRedrawn(channel.store(folder, expected), channel.store(folder, drawn)))

    def ignores(self, code: str) -> bool:
        return False

    def found(self, entry: Entry) -> None:
        """The context sends the monitor's findings."""

    def rendered(self, owner: MjrContextRecord, viewport: Any, scene: Any, failed: bool, draw: Draw) -> None:
        """There is no canary here."""
