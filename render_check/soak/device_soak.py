"""The soak of one device: its workers, what they have told so far, and the result that follows from that."""

from __future__ import annotations

import contextlib
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from render_check.devices.probe import DrewOn
from render_check.devices.targets import Target
from render_check.findings import STATUSES, CannotCheck, Finding, InputError, Status, finding
from render_check.frames.images import save_evidence
from render_check.frames.pixels import Rgb
from render_check.goldens.reference import Goldens
from render_check.isolation.events import Sent
from render_check.isolation.launcher import Cancelled, Launcher, Outcome
from render_check.isolation.watchdog import Timeouts
from render_check.matrix.results import Result
from render_check.matrix.verdicts import judge_ending
from render_check.memory.results import Series
from render_check.soak.events import FROM_THE_START, Counting, Counts, FirstLook, Found, Refused, SoakTask, WrongFrame
from render_check.soak.prover import MOST_EVIDENCE
from render_check.soak.timeline import Point, Timeline
from render_check.soak.verdicts import judge_first_look, judge_wrong_frame
from render_check.soak.worker import STARTING

PATTERN = "soak"
_TOTALS = ("checked", "faulty", "unproved", "states", "references", "ray_checks", "renderers", "training_steps")


class DeviceSoak:
    """It has a launcher of its own, so that a stall can end its workers and leave other devices' alone."""

    def __init__(
        self, target: Target, tasks: list[SoakTask], goldens: Goldens, launcher: Launcher, evidence: Path, command: str
    ) -> None:
        self.target, self._tasks, self._goldens, self._launcher = target, tasks, goldens, launcher
        self._evidence = evidence / f"{target.label.replace(':', '')}-soak"
        api = tasks[0].env.api if tasks[0].env else tasks[0].api
        self._result = Result(target.backend, target.device, api, PATTERN, True, True, command=command)
        self._lock, self._timeline = threading.RLock(), Timeline()
        self._folders: dict[int, Path] = {}
        self._counts = [Counts(gpu=-1) for _ in tasks]
        self._saved, self._finished = 0, 0
        self._status: Status = "ok"
        # About the run, and not its frames. An error here means that it was not the soak that was asked for.
        self.problems: list[Finding] = []
        self.bad_input: InputError | None = None
        self._threads: list[threading.Thread] = []

    def start(self, timeout: float) -> None:
        self._threads = [threading.Thread(target=self._work, args=(task, timeout)) for task in self._tasks]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._launcher.cancelled.set()

    @property
    def is_running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    @property
    def is_complete(self) -> bool:
        """Whether it ran to its end, or to a failure."""
        return self._finished == len(self._tasks) or self._status in ("error", "crash", "hang")

    def _work(self, task: SoakTask, timeout: float) -> None:
        try:
            on_event, entry = partial(self._on_event, task), "render_check.soak.worker:run"
            outcome = self._launcher.run(entry, task, Timeouts(timeout), self.target.variables, on_event=on_event)
            self._on_end(task, outcome)
        except Cancelled:
            return
        except CannotCheck as error:
            self._give_up(finding("incomplete", str(error)))

    def _give_up(self, problem: Finding) -> None:
        self.problems += [problem] * (problem not in self.problems)
        self.stop()

    def _on_event(self, task: SoakTask, sent: Sent) -> None:
        event = sent.event
        with self._lock:
            if isinstance(event, Counting):
                self._folders[task.worker] = event.folder
            elif isinstance(event, DrewOn):
                self._result.drew_on = sorted({*self._result.drew_on, event.device})
                if strayed := self.target.strayed([event], "the soak"):
                    self._give_up(strayed)
            elif isinstance(event, Refused):
                self._give_up(finding("incomplete", event.reason, fix=event.fix or "Mend that, and run it again."))
            elif isinstance(event, FirstLook):
                self._add(task, *judge_first_look(event, self._goldens, self.target.version))
            elif isinstance(event, WrongFrame):
                self._add(task, *judge_wrong_frame(event, of_env=bool(task.env)))
            elif isinstance(event, Found):
                self._add(task, event.finding, None)

    def _add(self, task: SoakTask, found: Finding | None, pictures: tuple[Rgb, Rgb] | None) -> None:
        result = self._result
        if found is None or found in result.findings:
            return
        if len(self._tasks) > 1:
            found = replace(found, message=f"worker {task.worker + 1}: {found.message}", index=task.worker)
        result.findings = sorted([*result.findings, found], key=lambda each: (each.severity, each.time or 0))
        if found.severity == "error" and found.code not in ("hang", "crash", "exception"):
            self._status = "corrupt"
        if pictures and self._saved < MOST_EVIDENCE:
            self._saved += 1
            try:
                images = save_evidence(self._evidence / f"worker{task.worker + 1}-frame{found.step}", *pictures)
                result.images = images if found is result.findings[0] or not result.images else result.images
            except OSError as error:
                unsaved = finding("not-saved", f"cannot save images: {error.strerror}", severity="warning")
                self.problems += [unsaved] * (unsaved not in self.problems)

    def _on_end(self, task: SoakTask, outcome: Outcome) -> None:
        ending = judge_ending(outcome)
        self.sample()
        with self._lock:
            counts, result = self._counts[task.worker], self._result
            result.peak_rss = max(result.peak_rss, outcome.peak_rss)
            if ending.status == "ok":
                self._finished += not outcome.of(Refused)
                return
            self.stop()
            if ending.status == "error" and task.env and ending.phase == STARTING:
                self.bad_input = InputError(
                    f"{task.env.text} cannot be run: {ending.findings[0].message}", ending.stacks
                )
                return
            seen = ending.findings[0]
            where = f"it stalled at frame {counts.frame:,}" if outcome.hang else f"at frame {counts.frame:,}"
            fix = "Read its stacks, and check the GPU with nvidia-smi and dmesg. Nothing more was started on it."
            found = replace(seen, message=f"{where}: {seen.message}", step=counts.frame, time=round(counts.seconds, 3))
            self._add(task, replace(found, fix=fix) if outcome.hang else found, None)
            self._status = max(self._status, ending.status, key=STATUSES.index)
            result.phase, result.stacks, result.output = ending.phase, ending.stacks, outcome.output
            self._finished = len(self._tasks)

    def sample(self) -> None:
        """Read the workers' counts. Call it about once a second."""
        with self._lock:
            for worker, folder in self._folders.items():
                with contextlib.suppress(OSError):
                    self._counts[worker] = Counts.read(folder)
            counts, total = self._counts, self._total
            point = Point(
                max(each.seconds for each in counts), total("frame"), total("drawing_seconds"), total("faulty")
            )
            # A sum of some of the workers would look like growth.
            ram, gpu = (
                total(name) if all(getattr(each, name) > 0 for each in counts) else None for name in ("ram", "gpu")
            )
            self._timeline.add(point, ram, gpu)

    def _total(self, name: str) -> Any:
        return sum(getattr(each, name) for each in self._counts)

    def result(self) -> Result:
        """As it stands."""
        with self._lock:
            result, renderers = self._result, min(each.renderers for each in self._counts)
            trends = self._timeline.findings(
                self.target.label,
                renderers=renderers,
                on_gpu=self.target.hardware,
                one_scene=len(self._tasks[0].scenes) < 2,
            )
            checks = {name: self._total(name) for name in _TOTALS}
            if first := next((each for each in result.findings if each.severity == "error"), None):
                checks.update(first_fault_frame=first.step, first_fault_seconds=first.time)
            # What was wrong from the start agrees with itself.
            if any(each.severity == "error" and each.cause == FROM_THE_START for each in result.findings):
                checks["faulty"] = checks["checked"]
            checks["faulty"] = min(checks["faulty"], max(checks["checked"], 1))
            checks["fault_rate"] = checks["faulty"] / max(1, checks["checked"])
            status = self._status
            if status == "ok":
                is_leak = any(each.severity == "error" for each in trends)
                status = "error" if is_leak else "ok" if self.is_complete and checks["checked"] else "skipped"
            findings = sorted(result.findings + trends, key=lambda each: each.severity)
            if status == "skipped":
                findings.append(finding("skipped", "the soak did not run to its end", severity="warning"))
            seconds, failed = max(each.seconds for each in self._counts), int(status not in ("ok", "skipped"))
            fields = {"frames": checks["checked"], "seconds": seconds, "runs": 1, "failed_runs": failed}
            return replace(result, status=status, findings=findings, checks=checks, **fields)

    def course(self) -> dict[str, Any]:
        with self._lock:
            return {"place": self.target.label, **self._timeline.fields()}

    def series(self) -> list[Series]:
        with self._lock:
            return self._timeline.series(self.target.label)
