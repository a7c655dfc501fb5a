"""Running a scan's tasks on this machine, in batches."""

from __future__ import annotations

import contextlib
import threading
from dataclasses import replace
from typing import Any, Callable, Dict, Iterable, List

from render_check.datasets.formats import all_formats
from render_check.devices.choosing import choose_targets
from render_check.devices.targets import Target
from render_check.isolation.events import Phase, Sent
from render_check.isolation.launcher import Launcher
from render_check.isolation.parallel import in_parallel
from render_check.isolation.watchdog import Timeouts
from render_check.scanning.settings import Settings
from render_check.scanning.summary import EpisodeSummary
from render_check.scanning.worker import RENDERING, Scanned, Task

# One window of large frames can take this long to decode, from a slow disk.
TIMEOUT = 300.0
_MOST_IN_A_BATCH = 256
# The GPU may be shared.
_MOST_RENDERING_ON_A_GPU = 4

OnSummary = Callable[[Task, Dict[str, Any]], None]
# Scans the tasks, wherever it runs them.
Engine = Callable[[List[Task], Settings, OnSummary], None]


def start_launcher(formats: Iterable[str]) -> Launcher:
    needs = [module for name in set(formats) if name in all_formats() for module in all_formats()[name].needs]
    return Launcher(["render_check.scanning.worker", *needs])


def batches(tasks: list[Task], workers: int) -> list[list[Task]]:
    """Ever smaller, so that the workers end together."""
    found, start = [], 0
    while start < len(tasks):
        size = min(max((len(tasks) - start) // (2 * workers - 1), 1), _MOST_IN_A_BATCH)
        found.append(tasks[start : (start := start + size)])
    return found


class LocalEngine:
    def __init__(self, launcher: Launcher, jobs: int) -> None:
        self._launcher, self._jobs = launcher, jobs
        self._target: Target | None = None
        self._on_gpu = threading.Semaphore(_MOST_RENDERING_ON_A_GPU)
        self._no_gl = ""

    def __call__(self, tasks: list[Task], settings: Settings, on_summary: OnSummary) -> None:
        if any(task.wants_gl(settings) for task in tasks):
            choice = choose_targets(self._launcher, None, None, TIMEOUT)
            self._target = next(iter(choice.targets), None)
            self._no_gl = "" if self._target else "no backend starts here; run `render-check doctor`"
        in_parallel(
            lambda batch: self._run(batch, settings, on_summary),
            batches(tasks, self._jobs),
            self._jobs,
            self._launcher.cancelled.set,
        )

    def _run(self, batch: list[Task], settings: Settings, on_summary: OnSummary) -> None:
        waiting = list(batch)

        def on_event(sent: Sent) -> None:
            if isinstance(sent.event, Scanned):
                on_summary(waiting.pop(0), sent.event.summary)

        while waiting:
            if self._no_gl:
                waiting[:] = [replace(task, not_rerendered=self._no_gl * task.wants_gl(settings)) for task in waiting]
            target = self._target if any(task.wants_gl(settings) for task in waiting) else None
            with self._on_gpu if target and target.hardware else contextlib.nullcontext():
                variables = target.variables if target else {}
                entry, timeouts = "render_check.scanning.worker:scan", Timeouts(TIMEOUT)
                outcome = self._launcher.run(entry, (waiting, settings), timeouts, variables, on_event=on_event)
            outcome.discard()
            if waiting:
                task, problem = waiting[0], outcome.problem()[0]
                if outcome.events and outcome.events[-1].event == Phase(RENDERING):
                    waiting[0] = replace(task, not_rerendered=f"the renderer failed: {problem}")
                    # Nothing more is started on a GPU that has hung.
                    self._no_gl = waiting[0].not_rerendered if outcome.hang else self._no_gl
                else:
                    lost = EpisodeSummary(
                        task.number, task.entry.name, problems=[(None, f"its reader failed: {problem}")]
                    )
                    on_summary(waiting.pop(0), lost.to_json())
