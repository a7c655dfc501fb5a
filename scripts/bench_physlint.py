"""Run a scan and physlint on the same LeRobot v3 datasets, and give the finds, the false alarms and the time of each.

Usage: python scripts/bench_physlint.py FOLDER[=N,N...] ...
The numbers are those of the episodes that are known to be faulty. Without physlint on the PATH, only the scan is run.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable


def scan_rejects(report: Any) -> set[int]:
    (dataset,) = report["datasets"]
    return set(dataset["episodes"]) - set(dataset["sound_episodes"])


def physlint_rejects(report: Any) -> set[int]:
    errors = (
        each for rule in report["results"] for each in rule["findings"] if each["severity"] in ("error", "critical")
    )
    return {int(name.rpartition("_")[2]) for each in errors if (name := each["location"]["episode"])}


TOOLS: dict[str, tuple[list[str], str, Callable[[Any], set[int]]]] = {
    "scan": ([sys.executable, "-m", "render_check", "scan"], "--json", scan_rejects),
    "physlint": (["physlint", "check"], "--json-output", physlint_rejects),
}


def main() -> None:
    for path, _, numbers in (each.partition("=") for each in sys.argv[1:]):
        faulty = set(map(int, filter(None, numbers.split(","))))
        for name, (command, flag, rejects) in TOOLS.items():
            if shutil.which(command[0]):
                with tempfile.TemporaryDirectory() as folder:
                    began = time.monotonic()
                    subprocess.run(
                        [*command, Path(path).resolve(), flag, "report.json"], cwd=folder, capture_output=True
                    )
                    seconds, found = (
                        time.monotonic() - began,
                        rejects(json.loads(Path(folder, "report.json").read_bytes())),
                    )
                finds = f"{len(found & faulty)} of {len(faulty)} found"
                print(f"{path}, {name}: {finds}, {len(found - faulty)} false alarms, {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
