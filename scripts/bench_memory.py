"""Measure what `render-check memory` costs: its default run, watching a program, and judging large logs.

Usage: python scripts/bench_memory.py [--rounds 1]
Each round is one default run, which must also pass.
"""

from __future__ import annotations

import argparse
import csv
import datetime
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from render_check.memory.logs import LogOptions, judge_log
from render_check.memory.results import MemoryReport

MAX_DEFAULT_SECONDS = 60
MAX_CORE_SHARE = 0.01
LOG_ROWS = 1_000_000
LOG_COLUMNS = 1000
# A column of a wide log may cost this many times what it does in a log a tenth as wide.
MAX_COLUMN_RATIO = 1.5
WATCHED_PROCESSES = 16
COMMAND = [sys.executable, "-m", "render_check", "memory"]


def timed(*arguments: str) -> tuple[float, int]:
    started = time.perf_counter()
    code = subprocess.run([*COMMAND, *arguments], capture_output=True).returncode
    return time.perf_counter() - started, code


def default_runs(rounds: int) -> bool:
    seconds, codes = zip(*(timed() for _ in range(rounds)))
    print(f"default run: {min(seconds):.0f} to {max(seconds):.0f} s; {codes.count(0)} of {rounds} passed")
    return max(seconds) < MAX_DEFAULT_SECONDS and not any(codes)


def watching() -> bool:
    program = ["sh", "-c", "sleep 40 & " * (WATCHED_PROCESSES - 1) + "wait"]
    with subprocess.Popen([*COMMAND, "--", *program], stderr=subprocess.DEVNULL) as watcher:
        time.sleep(5)  # past its imports
        process = psutil.Process(watcher.pid)
        process.cpu_percent()
        time.sleep(30)
        share, megabytes = process.cpu_percent() / 100, process.memory_info().rss / 1e6
    print(f"watching {WATCHED_PROCESSES} processes: {share:.2%} of a core, {megabytes:.0f} MB")
    return share < MAX_CORE_SHARE


def long_log() -> bool:
    start = datetime.datetime(2025, 1, 1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        rows = (f"{start + datetime.timedelta(seconds=n)}, {5000 + n // 100 + n % 7} MiB\n" for n in range(LOG_ROWS))
        path.write_text("timestamp, memory.used [MiB]\n" + "".join(rows))
        started = time.perf_counter()
        with path.open() as file:
            list(csv.reader(file))
        plain = time.perf_counter() - started
        seconds, code = timed("--log", str(path))
    print(
        f"a log of {LOG_ROWS:,} rows: {seconds:.1f} s, {seconds / plain:.1f} times what the csv module takes to read it"
    )
    return code == 1 and seconds < 10


def seconds_a_column(columns: int) -> float:
    """Of a log of 200 rows, in which only the last column leaks."""
    start, report = datetime.datetime(2025, 1, 1), MemoryReport({}, "log")
    lines = [",".join(["time", *(f"worker{n}_rss_mb" for n in range(columns))])]
    for row in range(200):
        figures = [*(500 + (row + n) % 7 for n in range(columns - 1)), 500 + 10 * row]
        lines.append(",".join(map(str, [start + datetime.timedelta(seconds=row), *figures])))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "log.csv")).write_text("\n".join(lines))
        started = time.process_time()
        judge_log(report, path, LogOptions())
        seconds = time.process_time() - started
    assert len(report.series) == columns and [found.code for found in report.findings] == ["leak"]
    return seconds / columns


def wide_log() -> bool:
    narrow, wide = seconds_a_column(LOG_COLUMNS // 10), seconds_a_column(LOG_COLUMNS)
    print(
        f"a log of {LOG_COLUMNS:,} columns: {wide * LOG_COLUMNS:.1f} s of CPU, "
        f"and a column costs {wide / narrow:.1f} times what it does among {LOG_COLUMNS // 10}"
    )
    return wide / narrow < MAX_COLUMN_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    met = [long_log(), wide_log(), watching(), default_runs(parser.parse_args().rounds)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
