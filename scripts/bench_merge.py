"""Merge 250 and 1,000 GPUs' reports, a tenth of them broken, and compare the time, the memory and the page's size.

Usage: python scripts/bench_merge.py [PAGE.html]
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAX_SECONDS, MAX_MEGABYTES, MAX_PAGE_MEGABYTES = 10, 500, 10
COMMAND = [sys.executable, "-m", "render_check"]


def real_report(folder: Path, **variables: str) -> str:
    path = folder / "one.json"
    subprocess.run([*COMMAND, "--out", folder, "--json", path], env={**os.environ, **variables}, capture_output=True)
    return path.read_text()


def merge(folder: Path, reports: list[str], count: int, page: Path) -> tuple[float, bool]:
    (gathered := folder / str(count)).mkdir()
    for node in range(count):
        text = reports[node % 10 == 9].replace('"host": "', f'"host": "node{node}-')
        (gathered / f"{node}.json").write_text(text)
    started = time.perf_counter()
    arguments = ["merge", str(gathered), "--html", str(page), "--json", str(folder / "merged.json")]
    merging = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(merging.pid, 0)
    seconds, megabytes, size = time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6, page.stat().st_size / 1e6
    print(f"{count} reports: {seconds:.1f} s, {megabytes:.0f} MB, a page of {size:.1f} MB")
    fits = seconds < MAX_SECONDS and megabytes < MAX_MEGABYTES and size < MAX_PAGE_MEGABYTES
    return seconds, fits and os.WEXITSTATUS(status) == 1


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        page = Path(sys.argv[1]) if sys.argv[1:] else folder / "page.html"
        reports = [real_report(folder), real_report(folder, LP_PERF="no_tex")]
        (few, _), (many, fits) = (merge(folder, reports, count, page) for count in (250, 1000))
    print(f"four times the reports take {many / few:.1f} times as long")
    return 0 if fits and many / few < 5 else 1


if __name__ == "__main__":
    sys.exit(main())
