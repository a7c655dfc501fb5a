"""Starting cases: so many at once, and one at a time on each GPU."""

import contextlib
import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from render_check.isolation.launcher import Launcher, Outcome
from render_check.isolation.watchdog import Patience
from render_check.matrix.apis import APIS
from render_check.matrix.patterns import CONTROL, PATTERNS
from render_check.matrix.scenes import Setup, Size
from render_check.matrix.targets import Target
from render_check.matrix.worker.stage import Monitoring

# In software nothing outside a case can wake it, so this much sleep in every thread is a deadlock.
_DEADLOCK_SECONDS = 1.0
_SHARED_IMPORTS = (
    "render_check.matrix.worker.case",
    "render_check.matrix.worker.probe",
    "multiprocessing.popen_fork",
    "numpy.random",
    "numpy.typing",
    "ctypes.util",
    "importlib.metadata",
    "concurrent.futures.thread",
    "logging",
    "render_check.matrix.worker.head_start:load_without_gl",
)


def start_launcher(apis: Iterable[str]) -> Launcher:
    return Launcher([*_SHARED_IMPORTS, *(module for api in apis if api in APIS for module in APIS[api].preload)])


class Cases:
    def __init__(self, launcher: Launcher, jobs: int, timeout: float) -> None:
        self.launcher, self.jobs, self.timeout = launcher, jobs, timeout
        self._slots = threading.Semaphore(jobs)
        self._gpus: dict[str, threading.Lock] = {}

    def control(self, target: Target, api: str, scene: str, size: Size, poses: Sequence[int] = ()) -> Outcome:
        return self.run(target, api, CONTROL, Setup((scene,), size, frames=1, workers=1), poses)

    def run(
        self,
        target: Target,
        api: str,
        pattern: str,
        setup: Setup,
        poses: Sequence[int] = (),
        monitor: Monitoring = "off",
        subject: dict[str, Any] | None = None,
        deadlock: float = _DEADLOCK_SECONDS,
    ) -> Outcome:
        before, after = target.environment(subject["subject"]["kind"] if subject else api)
        stage = {
            "api": api,
            "later_environment": after,
            "control_poses": list(poses),
            "monitor": monitor,
            **(subject or {}),
        }
        arguments = {"pattern": pattern, "setup": asdict(setup), "stage": stage}
        # A busy GPU puts its clients to sleep, and a required pattern decides the verdict: both get the full wait.
        quick = not target.hardware and not PATTERNS[pattern].required
        patience = Patience(self.timeout, deadlock if quick else None)
        with contextlib.ExitStack() as gpu, contextlib.ExitStack() as slot:
            if target.hardware:
                gpu.enter_context(self._gpus.setdefault(target.label, threading.Lock()))
            slot.enter_context(self._slots)
            # A case that only sleeps gives its slot to the next.
            return self.launcher.run("render_check.matrix.worker.case:run", arguments, patience, before, slot.close)
