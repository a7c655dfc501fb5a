"""What a matrix run comes to, as plain data, and the exit code that follows from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from render_check.devices.backends import place_of
from render_check.findings import Exit, Finding, Status
from render_check.matrix.patterns import CONTROL


@dataclass
class Result:
    """One case: a pattern on one API, backend and device, over all its runs."""

    backend: str
    device: int | None
    api: str
    pattern: str
    required: bool
    # Whether its failure fails the run: required, named with --pattern, or under --strict.
    decides: bool
    status: Status = "skipped"
    findings: list[Finding] = field(default_factory=list)
    runs: int = 0
    failed_runs: int = 0
    # The frames that were judged, over all runs.
    frames: int = 0
    # Of the first worst run: where it went wrong, its traceback or stacks, its output, and its images.
    phase: str = ""
    stacks: str = ""
    output: str = ""
    images: dict[str, str] = field(default_factory=dict)
    # For a failure that decides, the same three by their keys in the report's `pictures`.
    pictures: dict[str, str] = field(default_factory=dict)
    command: str = ""
    # For a hazard run again under protect(): "cured", "refused" with a clear error, "not needed", or "not cured".
    protection: str | None = None
    protected_status: Status | None = None
    # For the control: the checks made, and their worst figures.
    checks: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    peak_rss: int = 0
    # The EGL devices that its contexts were on, as the driver told it.
    drew_on: list[int] = field(default_factory=list)

    @property
    def place(self) -> str:
        return place_of(vars(self))

    @property
    def failed(self) -> bool:
        return self.status not in ("ok", "skipped")

    @property
    def unsettled(self) -> bool:
        return any(found.code == "unknown-look" for found in self.findings)


@dataclass
class MatrixReport:
    environment: dict[str, Any]
    results: list[Result] = field(default_factory=list)
    # About the run as a whole. An error here means that something asked for was not checked.
    findings: list[Finding] = field(default_factory=list)
    complete: bool = False
    seconds: float = 0.0

    @property
    def exit_code(self) -> Exit:
        stopped = any(found.code in ("device-stopped", "regression") for found in self.findings)
        if stopped or any(result.decides and result.failed for result in self.results):
            return Exit.FAULT
        asked = [result for result in self.results if result.pattern != CONTROL] or self.results
        if (
            not self.complete
            or all(result.status == "skipped" for result in asked)
            or any(found.severity == "error" for found in self.findings)
            or any(result.unsettled for result in self.results)
        ):
            return Exit.UNCHECKED
        return Exit.SOUND
