"""The matrix on one target: the controls first, then every pattern against them."""

from __future__ import annotations

import abc
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from render_check.contexts.advice import for_library
from render_check.devices.probe import DrewOn
from render_check.devices.targets import Target
from render_check.findings import Finding, finding
from render_check.isolation.events import Failed
from render_check.isolation.launcher import Outcome
from render_check.isolation.parallel import Item, in_parallel
from render_check.matrix.case_runner import CaseRunner
from render_check.matrix.collector import ResultCollector
from render_check.matrix.options import Options
from render_check.matrix.patterns import CONTROL, GOLDEN, PATTERNS
from render_check.matrix.plan import Case, Monitoring
from render_check.matrix.verdicts import References, Verdict, causes, judge_ending, skipped
from render_check.renderers.table import EVERY_API
from render_check.sim.cameras import Size

# Threads beyond the jobs, for cases that have hung and for judging.
_SPARE_THREADS = 8
# In software no one else is harmed meanwhile, and hangs come in groups, for which one control can answer.
_SOFTWARE_RECHECK_DELAY = 2.0


class TargetRun(abc.ABC):
    """A subclass says what the controls are, and how they and the patterns are judged."""

    def __init__(self, target: Target, options: Options, cases: CaseRunner, collector: ResultCollector) -> None:
        self._target, self._options, self._cases, self._collector = target, options, cases, collector
        self._is_classic = options.renderer.is_classic
        self._plans = options.plans(target.hardware)
        self._apis = options.api_names(target.has_renderer)
        self._monitor: Monitoring = "watch" if options.monitor else "off"
        self._references: dict[tuple[str, Size], References] = {}
        protected = [name for name in options.pattern_names() if not PATTERNS[name].required]
        # It mends the handling of GL contexts, which the other renderers do not have.
        self._protected_patterns = protected if (options.protect or options.full) and self._is_classic else []
        self._results = {
            (api, pattern): collector.add_case(
                target,
                api,
                pattern,
                len(self._runs_of(api, pattern)) + (pattern in self._protected_patterns),
                required=options.is_required(pattern),
            )
            for pattern in options.pattern_names()
            for api in self._apis
        }
        self._stopped: Finding | None = None
        self._strayed: Verdict | None = None
        self._recheck_lock = threading.Lock()
        self._last_sound = 0.0

    def run(self) -> None:
        self._run_all(self._control, [CONTROL])
        self._attribute_to_library()
        # Those that tend to hang go first, so that the wait for them overlaps the others' work.
        patterns = sorted(self._options.pattern_names()[1:], key=lambda name: not PATTERNS[name].stall_risk)
        self._run_all(self._pattern, patterns)
        protected = [self._runs_of(api, pattern)[0] for pattern in self._protected_patterns for api in self._apis]
        self._in_parallel(self._protected, protected)

    @abc.abstractmethod
    def _control_runs(self, api: str) -> list[Case]: ...

    @abc.abstractmethod
    def _control(self, case: Case) -> tuple[Verdict, Outcome]:
        """Run and judge one control, and add its frames to the references."""

    @abc.abstractmethod
    def _judge(self, case: Case, outcome: Outcome) -> Verdict:
        """A pattern against the references."""

    @abc.abstractmethod
    def _still_renders(self, case: Case) -> Verdict:
        """The control again, after this case has hung or crashed."""

    def _launch(self, case: Case) -> Outcome:
        return self._cases.run(self._target, case)

    def _runs_of(self, api: str, pattern: str) -> list[Case]:
        if pattern == CONTROL:
            return self._control_runs(api)
        runs = [Case(api, pattern, plan, drawn, monitor=self._monitor) for plan, drawn in self._plans]
        return runs * (1 if pattern == GOLDEN else self._options.repeat_count)

    def _run_all(self, run_one: Callable[[Case], tuple[Verdict, Outcome]], patterns: list[str]) -> None:
        def work(job: tuple[int, Case]) -> None:
            turn, case = job
            verdict, outcome = self._skip_reason(case.api, case.pattern), None
            if verdict is None:
                verdict, outcome = run_one(case)
            if outcome and (strayed := self._target.strayed(outcome.of(DrewOn), f"{case.api} {case.pattern}")):
                self._collector.add_finding(strayed)
                self._strayed = verdict = skipped("it draws on another device")
            command = self._options.command(self._target, case)
            self._collector.add_run(self._results[case.api, case.pattern], verdict, outcome, command, turn)
            # A control that crashes may be one library's own trouble; a hang on a GPU may be the GPU's.
            suspect = outcome and judge_ending(outcome).status in ("hang", "crash")
            if outcome and suspect and (case.pattern != CONTROL or (outcome.hang and self._target.hardware)):
                self._recheck_device(case)

        # The APIs take turns.
        rounds = (each for pattern in patterns for each in zip(*(self._runs_of(api, pattern) for api in self._apis)))
        self._in_parallel(work, list(enumerate(case for each in rounds for case in each)))

    def _in_parallel(self, work: Callable[[Item], None], jobs: list[Item]) -> None:
        threads = 1 if self._target.hardware else self._cases.jobs + _SPARE_THREADS
        in_parallel(work, jobs, threads, self._cases.launcher.cancelled.set)

    def _skip_reason(self, api: str, pattern: str) -> Verdict | None:
        """Why this case must not run, if there is a reason."""
        control, risk = self._results[api, CONTROL], PATTERNS[pattern].stall_risk
        if known := self._missing(api) or self._strayed:
            return known
        if self._stopped:
            return skipped("the device stopped rendering")
        if pattern == CONTROL:
            return None
        if control.status == "skipped":
            return Verdict("skipped", control.findings)
        if control.failed:
            return skipped(f"the control failed on {api}, so no pattern can be judged")
        if risk and self._target.hardware and not self._options.allow_gpu_stall:
            reason = f"forking with live GL state can stall a shared GPU; {risk}"
            reason = reason if self._is_classic else "forking with a live driver can stall a shared GPU"
            return skipped(reason, f"{PATTERNS[pattern].fix} To run it on a GPU of your own, pass --allow-gpu-stall.")
        return None

    def _missing(self, api: str) -> Verdict | None:
        if not EVERY_API[api].installed():
            return skipped(f"{api} is not installed", EVERY_API[api].install)
        if api == "mujoco" and not self._target.has_renderer:
            return skipped(f"mujoco {self._target.mujoco} has no Renderer", "Upgrade it, or use --api raw.")
        return None

    def _attribute_to_library(self) -> None:
        """A driver that draws every frame right for one API is not what makes another's wrong."""
        controls = [self._results[api, CONTROL] for api in self._apis]
        sound = [each.api for each in controls if each.status == "ok" and not each.unsettled]
        for control in controls:
            if sound and control.status == "corrupt" and control.failed_runs == control.runs:
                blame = finding("library-fault", f"{control.api} draws wrongly where {sound[0]} draws correctly")
                seen = [found for found in control.findings if found.code != "driver-fault"]
                control.findings = [*(replace(found, cause=control.api, fix=blame.fix) for found in seen), blame]

    def _pattern(self, case: Case) -> tuple[Verdict, Outcome]:
        outcome, pattern = self._launch(case), PATTERNS[case.pattern]
        verdict = self._judge(case, outcome)
        outcome.discard()
        if verdict.status == "skipped":
            return verdict, outcome
        seen = causes(outcome) if verdict.status != "ok" else []
        # What is added for a library follows on from the fix of the monitor's own finding.
        fix = (
            seen[0].fix
            if seen and for_library(seen[0])
            else self._options.renderer.fixes.get(case.pattern, pattern.fix)
        )
        advice = partial(replace, cause=seen[0].message if seen else pattern.summary, fix=fix)
        return replace(verdict, findings=[*map(advice, verdict.findings), *seen]), outcome

    def _protected(self, case: Case) -> None:
        result = self._results[case.api, case.pattern]
        if result.status == "skipped" or self._stopped:
            self._collector.count_run(result)
            return
        outcome = self._launch(replace(case, monitor="protect"))
        result.protected_status = self._judge(case, outcome).status
        outcome.discard()
        if result.protected_status == "ok":
            result.protection = "cured" if result.failed else "not needed"
        else:
            refused = result.protected_status == "error" and any(failed.refused for failed in outcome.of(Failed))
            result.protection = "refused" if refused else "not cured"
        self._collector.count_run(result)
        if judge_ending(outcome).status in ("hang", "crash"):
            self._recheck_device(case)

    def _recheck_device(self, case: Case) -> None:
        ended = time.monotonic()
        if not self._target.hardware:
            self._cases.launcher.cancelled.wait(_SOFTWARE_RECHECK_DELAY)
        with self._recheck_lock:
            # A control that began after this case ended has answered for it too.
            if self._stopped or self._last_sound > ended:
                return
            began = time.monotonic()
            verdict = self._still_renders(case)
            if verdict.status == "ok":
                self._last_sound = began
                return
            message = (
                f"{self._target.renderer} ({self._target.label}) stopped rendering after {case.api} {case.pattern}: "
                f"the control ran again and failed ({verdict.findings[0].message})"
            )
            self._stopped = finding("device-stopped", message)
            self._collector.add_finding(self._stopped)
