"""Starting cases, each in a process of its own: so many at once, and one at a time on each GPU."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable

from render_check.devices.backends import BACKENDS
from render_check.devices.targets import Target
from render_check.isolation.launcher import Launcher, Outcome
from render_check.isolation.watchdog import Timeouts
from render_check.matrix.patterns import CONTROL, PATTERNS
from render_check.matrix.plan import Case, RunPlan, Scenes
from render_check.renderers.starting import WITHOUT_GL
from render_check.renderers.table import APIS
from render_check.sim.cameras import Size

# In software nothing outside a case can wake it, so this much sleep in every thread is a deadlock.
_DEADLOCK_SECONDS = 1.0
_SHARED_IMPORTS = (
    "render_check.matrix.worker.case",
    "render_check.devices.probe",
    "multiprocessing.popen_fork",
    "numpy.random",
    "numpy.typing",
    "ctypes.util",
    "importlib.metadata",
    "concurrent.futures.thread",
    "logging",
    "importlib.resources",
    "render_check.isolation.preload_mujoco:load_without_gl",
)


def start_launcher(apis: Iterable[str]) -> Launcher:
    return Launcher([*_SHARED_IMPORTS, *(module for api in apis if api in APIS for module in APIS[api].preload)])


class CaseRunner:
    def __init__(self, launcher: Launcher, jobs: int, timeout: float) -> None:
        self.launcher, self.jobs, self.timeout = launcher, jobs, timeout
        self._slots = threading.Semaphore(jobs)
        self._gpus: dict[str, threading.Lock] = {}

    def golden_poses(self, target: Target, api: str, scene: str, size: Size) -> Outcome:
        """The shortest control of one reference scene."""
        return self.run(target, Case(api, CONTROL, RunPlan(size, frames=1, workers=1), Scenes((scene,))))

    def run(self, target: Target, case: Case, deadlock: float = _DEADLOCK_SECONDS) -> Outcome:
        variables = dict(target.variables)
        if target.backend not in BACKENDS and isinstance(case.drawn, Scenes):
            variables.update(WITHOUT_GL)
        if case.quick_shaders:
            variables["GALLIVM_PERF"] = "nopt"
        # A busy GPU puts its clients to sleep, and a required pattern decides the verdict: both get the full wait.
        quick = not target.hardware and not PATTERNS[case.pattern].required
        timeouts = Timeouts(self.timeout, deadlock if quick else None)
        with contextlib.ExitStack() as gpu, contextlib.ExitStack() as slot:
            if target.hardware:
                gpu.enter_context(self._gpus.setdefault(target.label, threading.Lock()))
            slot.enter_context(self._slots)
            # A case that only sleeps gives its slot to the next.
            return self.launcher.run("render_check.matrix.worker.case:run", case, timeouts, variables, slot.close)
