"""The check on one node. Its reports come back on standard output, so no shared folder is needed."""

from __future__ import annotations

import json
import os
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from render_check.isolation.commands import run_command
from render_check.isolation.signals import stop_on_signal

# A site's prolog may print before and after it.
_MARK = "render-check-report:"
_TAIL_LINES = 4


@dataclass(frozen=True)
class Answer:
    """A node's reports as JSON, or why there are none."""

    node: str
    reports: tuple[str, ...] = ()
    problem: str = ""
    # Whether it was passed over on purpose, so that it is named and not blamed.
    left_out: bool = False


def check_here(commands: list[list[str]], seconds: float, cancelled: threading.Event | None = None) -> str:
    """Each is the arguments of render-check. The next is run only after a sound one, as the GPU may have stalled."""
    environment = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
    deadline, output = time.monotonic() + seconds, ""
    for arguments in commands:
        with tempfile.TemporaryDirectory(prefix="render-check-") as folder:
            report, name = Path(folder, "report.json"), arguments[:1] * (arguments[0] == "soak")
            own = [*name, "--out", folder, *arguments[len(name) :], "--json", str(report)]
            command = [sys.executable, "-m", "render_check", *own]
            finished = run_command(command, deadline - time.monotonic(), cancelled, environment)
            # A soak that was cut short has its report too, which says so.
            if (finished.returncode in (0, 1, 3) or output) and report.exists():
                output += f"\n{_MARK}{report.read_text().replace(chr(10), '')}\n"
            else:
                return finished.err or "the check was ended before it finished"
        if finished.returncode != 0:
            break
    return output


def answer_from(node: str, output: str, otherwise: str) -> Answer:
    if reports := tuple(part.partition("\n")[0] for part in output.split(_MARK)[1:]):
        return Answer(node, reports)
    last_words = " / ".join([line.strip() for line in output.splitlines() if line.strip()][-_TAIL_LINES:])
    return Answer(node, problem=f"{otherwise}: {last_words}" if last_words else otherwise)


if __name__ == "__main__":
    stopped = threading.Event()
    with stop_on_signal(stopped.set):
        print(check_here(json.loads(sys.argv[2]), float(sys.argv[1]), stopped))
