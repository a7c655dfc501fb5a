"""The matrix on one target: the controls first, then every pattern against them."""

import abc
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from render_check.findings import Finding, finding
from render_check.isolation.launcher import Outcome
from render_check.isolation.parallel import Item, in_parallel
from render_check.matrix.apis import APIS
from render_check.matrix.cases import Cases
from render_check.matrix.ledger import Ledger
from render_check.matrix.options import Options
from render_check.matrix.patterns import CONTROL, PATTERNS
from render_check.matrix.scenes import Setup, Size
from render_check.matrix.targets import Target
from render_check.matrix.verdicts import References, Verdict, causes, judge_ending, skipped
from render_check.matrix.worker.stage import Monitoring

# Threads beyond the jobs, for cases that have hung and for judging.
_SPARE_THREADS = 8


class TargetRun(abc.ABC):
    """What is drawn, and what it is judged against, is for a subclass to say."""

    def __init__(self, target: Target, options: Options, cases: Cases, ledger: Ledger) -> None:
        self._target, self._options, self._cases, self._ledger = target, options, cases, ledger
        self._setups = options.setups(target.hardware)
        self._apis = options.api_names(target.has_renderer)
        self._references: dict[tuple[str, Size], References] = {}
        self._results = {
            (api, pattern): ledger.open(target, api, pattern, len(self._runs_of(pattern)))
            for pattern in options.pattern_names()
            for api in self._apis
        }
        wanted = options.protect or options.full
        self._protected_cases = [case for case, result in self._results.items() if wanted and not result.required]
        ledger.plan(len(self._protected_cases))
        self._stopped: Finding | None = None
        self._recheck_lock = threading.Lock()
        self._last_sound = 0.0

    def run(self) -> None:
        self._run_all(self._control, [CONTROL])
        self._share_blame()
        # Those that tend to hang go first, so that the wait for them overlaps the others' work.
        patterns = sorted(self._options.pattern_names()[1:], key=lambda name: not PATTERNS[name].stall_risk)
        self._run_all(self._pattern, patterns)
        self._in_parallel(self._protected, self._protected_cases)

    @abc.abstractmethod
    def _runs_of(self, pattern: str) -> list[Setup]: ...

    @abc.abstractmethod
    def _control(self, api: str, _pattern: str, setup: Setup) -> tuple[Verdict, Outcome]:
        """Run and judge one control, and add its frames to the references."""

    @abc.abstractmethod
    def _launch(self, api: str, pattern: str, setup: Setup, monitor: Monitoring) -> Outcome: ...

    @abc.abstractmethod
    def _judge(self, api: str, setup: Setup, outcome: Outcome) -> Verdict: ...

    @abc.abstractmethod
    def _still_renders(self, api: str, pattern: str, setup: Setup) -> Verdict:
        """The control again, after this case has hung or crashed."""

    def _run_all(self, run_one: Callable[[str, str, Setup], tuple[Verdict, Outcome]], patterns: list[str]) -> None:
        def work(job: tuple[str, str, Setup]) -> None:
            api, pattern, setup = job
            verdict, outcome = self._obstacle(api, pattern), None
            if verdict is None:
                verdict, outcome = run_one(*job)
            command = self._options.command(self._target, api, pattern, setup)
            self._ledger.enter(self._results[api, pattern], verdict, outcome, command)
            # A control that crashes may be one library's own trouble; a hang on a GPU may be the GPU's.
            suspect = outcome and judge_ending(outcome).status in ("hang", "crash")
            if outcome and suspect and (pattern != CONTROL or (outcome.hang and self._target.hardware)):
                self._recheck_device(api, pattern, setup)

        jobs = [(api, pattern, setup) for pattern in patterns for setup in self._runs_of(pattern) for api in self._apis]
        self._in_parallel(work, jobs)

    def _in_parallel(self, work: Callable[[Item], None], jobs: list[Item]) -> None:
        threads = 1 if self._target.hardware else self._cases.jobs + _SPARE_THREADS
        in_parallel(work, jobs, threads, self._cases.launcher.cancelled.set)

    def _obstacle(self, api: str, pattern: str) -> Verdict | None:
        """Why this case must not run, if there is a reason."""
        control, risk = self._results[api, CONTROL], PATTERNS[pattern].stall_risk
        if missing := self._missing(api):
            return missing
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
            return skipped(reason, f"{PATTERNS[pattern].fix} To run it on a GPU of your own, pass --allow-gpu-stall.")
        return None

    def _missing(self, api: str) -> Verdict | None:
        if not APIS[api].installed():
            return skipped(f"{api} is not installed", APIS[api].install)
        if api == "mujoco" and not self._target.has_renderer:
            return skipped(f"mujoco {self._target.mujoco} has no Renderer", "Upgrade it, or use --api raw.")
        return None

    def _share_blame(self) -> None:
        """A driver that draws every frame right for one API is not what makes another's wrong."""
        controls = [self._results[api, CONTROL] for api in self._apis]
        sound = [each.api for each in controls if each.status == "ok" and not each.unsettled]
        for control in controls:
            if sound and control.status == "corrupt" and control.failed_runs == control.runs:
                blame = finding("library-fault", f"{control.api} draws wrongly where {sound[0]} draws correctly")
                seen = [found for found in control.findings if found.code != "driver-fault"]
                control.findings = [*(replace(found, cause=control.api, fix=blame.fix) for found in seen), blame]

    def _pattern(self, api: str, pattern: str, setup: Setup) -> tuple[Verdict, Outcome]:
        outcome = self._launch(api, pattern, setup, "watch" if self._options.monitor else "off")
        verdict = self._judge(api, setup, outcome)
        outcome.discard()
        if verdict.status == "skipped":
            return verdict, outcome
        seen = causes(outcome) if verdict.status != "ok" else []
        advice = partial(
            replace, cause=seen[0].message if seen else PATTERNS[pattern].summary, fix=PATTERNS[pattern].fix
        )
        return replace(verdict, findings=[*map(advice, verdict.findings), *seen]), outcome

    def _protected(self, job: tuple[str, str]) -> None:
        api, pattern = job
        result, setup = self._results[job], self._setups[0]
        if result.status == "skipped" or self._stopped:
            self._ledger.step(result)
            return
        outcome = self._launch(api, pattern, setup, "protect")
        result.protected_status = self._judge(api, setup, outcome).status
        outcome.discard()
        if result.protected_status == "ok":
            result.protection = "cured" if result.failed else "not needed"
        else:
            refused = result.protected_status == "error" and any(event["refused"] for event in outcome.of_kind("error"))
            result.protection = "refused" if refused else "not cured"
        self._ledger.step(result)
        if judge_ending(outcome).status in ("hang", "crash"):
            self._recheck_device(api, pattern, setup)

    def _recheck_device(self, api: str, pattern: str, setup: Setup) -> None:
        ended = time.monotonic()
        with self._recheck_lock:
            # A control that began after this case ended has answered for it too.
            if self._stopped or self._last_sound > ended:
                return
            began = time.monotonic()
            verdict = self._still_renders(api, pattern, setup)
            if verdict.status == "ok":
                self._last_sound = began
                return
            message = (
                f"{self._target.renderer} ({self._target.label}) stopped rendering after {api} {pattern}: "
                f"the control ran again and failed ({verdict.findings[0].message})"
            )
            self._stopped = finding("device-stopped", message)
            self._ledger.note(self._stopped)
