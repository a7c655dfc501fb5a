"""In the control of the user's env: checking its state at each render, and tracing the images that it observes."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Iterator

from render_check.envs import inside
from render_check.envs.running import Running
from render_check.isolation import channel
from render_check.matrix.events import ChecksDone, MonitorFound, StateRedrawn
from render_check.matrix.worker.context import CaseContext
from render_check.observations.options import GuardOptions
from render_check.observations.watcher import Watcher


class ControlWatch:
    """It observes the whole control, since the state checks look only at rendering that is observed."""

    def __init__(self, context: CaseContext, env: Running) -> None:
        self._context, self._observed = context, 0
        self._watcher = Watcher(GuardOptions(canary_every=None), env.native)
        self._watcher.observer.begin()

    @contextlib.contextmanager
    def call_into(self, env: Running, *, resets: bool) -> Iterator[None]:
        """Around one reset or step."""
        watcher, episodes = self._watcher, env.episodes_ended
        self._tell_pictures()
        watcher.tracer.reads.now.clear()  # those of the control's own cameras
        yield
        self._tell_pictures()
        if resets or env.episodes_ended > episodes:
            watcher.begin_episode()
        verdict = watcher.inspect(env.observation, "", int(bool(inside.batch_size(env.native))))
        self._observed += sum(each.stream.spec.role == "camera" for each in verdict.streams)
        # The context sends the monitor's findings, which have no key, and the parent judges the pixels.
        traced = (each.finding for each in verdict.found if each.finding.key and not each.symptom)
        for found in (*(replace(each, message=f"{each.key}: {each.message}") for each in traced), *verdict.failures):
            self._context.emit(MonitorFound(found))
        watcher.end_call(observed=True)

    def _tell_pictures(self) -> None:
        observer = self._watcher.observer
        if observer.evidence:
            self._context.emit(StateRedrawn(*(channel.store(self._context.folder, each) for each in observer.evidence)))
            observer.evidence = None

    def finish(self) -> None:
        self._tell_pictures()
        self._context.emit(ChecksDone(self._watcher.observer.state_checks, self._observed, self._watcher.traced))
