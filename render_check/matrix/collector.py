"""Adding up the runs of each case into the report, as they come in from several threads."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Callable

from render_check.devices.probe import DrewOn
from render_check.devices.targets import Target
from render_check.findings import STATUSES, Finding, finding
from render_check.frames.images import save_evidence
from render_check.isolation.launcher import Outcome
from render_check.matrix.control import NOISE
from render_check.matrix.options import Options
from render_check.matrix.results import MatrixReport, Result
from render_check.matrix.verdicts import Verdict, skipped

# Called with the number of cases that are finished, and the case that has just changed.
OnChange = Callable[[int, Result], None]


class ResultCollector:
    def __init__(self, report: MatrixReport, options: Options, evidence: Path, on_change: OnChange) -> None:
        self._report, self._options, self._evidence, self._on_change = report, options, evidence, on_change
        self._lock = threading.RLock()
        self._runs_left: dict[int, int] = {}
        self._reported_turn: dict[int, int] = {}

    def add_case(self, target: Target, api: str, pattern: str, runs: int, *, required: bool) -> Result:
        """It reads as not run until a run is added, so that a partial report is true."""
        decides = required or self._options.strict or pattern in self._options.patterns
        unfinished = skipped("the run ended before this case").findings
        result = Result(target.backend, target.device, api, pattern, required, decides, findings=unfinished)
        self._report.results.append(result)
        self._runs_left[id(result)] = runs
        return result

    def count_run(self, result: Result) -> None:
        with self._lock:
            self._runs_left[id(result)] -= 1
            self._on_change(list(self._runs_left.values()).count(0), result)

    def add_finding(self, found: Finding) -> None:
        with self._lock:
            if all(other.code != found.code or other.message != found.message for other in self._report.findings):
                self._report.findings.append(found)

    def add_run(self, result: Result, verdict: Verdict, outcome: Outcome | None, command: str, turn: int) -> None:
        """The worst run is reported, and of equals the one whose `turn` in the plan is first, whichever ends first."""
        with self._lock:
            outranks = (_rank(verdict), -turn) > (_rank(result), -self._reported_turn.get(id(result), turn))
            if not result.runs or (verdict.status != "skipped" and outranks):
                self._reported_turn[id(result)] = turn
                result.status, result.findings, result.command = verdict.status, verdict.findings, command
                result.phase, result.stacks = verdict.phase, verdict.stacks
                result.output = outcome.output if outcome and result.failed else ""
                result.images = self._save(result, verdict)
            if outcome:
                result.drew_on = sorted({*result.drew_on, *(each.device for each in outcome.of(DrewOn))})
            if outcome and verdict.status != "skipped":
                result.runs += 1
                result.failed_runs += verdict.status != "ok"
                result.frames += verdict.frames
                result.seconds += outcome.seconds
                result.peak_rss = max(result.peak_rss, outcome.peak_rss)
                for name, value in verdict.checks.items():
                    combine = min if name.endswith(("ssim", "seconds")) else max if name == NOISE else sum
                    result.checks[name] = combine([value, result.checks[name]]) if name in result.checks else value
            self.count_run(result)

    def _save(self, result: Result, verdict: Verdict) -> dict[str, str]:
        if verdict.evidence is None:
            return {}
        target = result.place.replace(":", "")
        try:
            return save_evidence(self._evidence / f"{target}-{result.api}-{result.pattern}", *verdict.evidence)
        except OSError as error:
            self.add_finding(
                finding("not-saved", f"cannot save images in {self._evidence}: {error.strerror}", severity="warning")
            )
            return {}


def _rank(entry: Verdict | Result) -> tuple[int, bool, bool]:
    """Among passes, one that is unsettled outranks one with a remark, which outranks a plain one."""
    codes = [found.code for found in entry.findings]
    return STATUSES.index(entry.status), "unknown-look" in codes, bool(codes) and entry.status == "ok"
