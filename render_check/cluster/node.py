"""The check on one node. Its report comes back on standard output, so no shared folder is needed."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from render_check.isolation.commands import run_command
from render_check.isolation.signals import stop_on_signal

# A site's prolog may print before and after it.
_MARK = "render-check-report:"
_TAIL_LINES = 4


@dataclass(frozen=True)
class Answer:
    """A node's report as JSON, or why there is none."""

    node: str
    report: str = ""
    problem: str = ""


def check_here(arguments: list[str], seconds: float, cancelled: threading.Event | None = None) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
    with tempfile.TemporaryDirectory(prefix="render-check-") as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, "-m", "render_check", "--out", folder, *arguments, "--json", str(report)]
        finished = run_command(command, seconds, cancelled, environment)
        if finished.returncode in (0, 1, 3) and report.exists():
            return f"\n{_MARK}{report.read_text().replace(chr(10), '')}\n"
        return finished.err or "the check was ended before it finished"


def answer_from(node: str, output: str, otherwise: str) -> Answer:
    if report := output.partition(_MARK)[2].partition("\n")[0]:
        return Answer(node, report)
    last_words = " / ".join([line.strip() for line in output.splitlines() if line.strip()][-_TAIL_LINES:])
    return Answer(node, problem=f"{otherwise}: {last_words}" if last_words else otherwise)


def arguments_for(gpus: int, given: list[str]) -> list[str]:
    """The user's own come last, and so win."""
    return ["--device", "all", *["--require-gpu"] * bool(gpus), *given]


if __name__ == "__main__":
    stopped = threading.Event()
    with stop_on_signal(stopped.set):
        print(check_here(sys.argv[2:], float(sys.argv[1]), stopped))
