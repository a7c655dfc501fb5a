"""Measure what `render-check memory` costs: its default run, watching a program, and judging a long log.

Usage: python scripts/bench_memory.py [--rounds 1]
Each round is one default run, which must also pass.
"""

import argparse
import csv
import datetime
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

MAX_DEFAULT_SECONDS = 60
MAX_CORE_SHARE = 0.01
LOG_ROWS = 1_000_000
WATCHED_PROCESSES = 16
COMMAND = [sys.executable, "-m", "render_check", "memory"]


def timed(*arguments: str) -> tuple[float, int]:
    started = time.perf_counter()
    code = subprocess.run([*COMMAND, *arguments], capture_output=True).returncode
    return time.perf_counter() - started, code


def default_runs(rounds: int) -> bool:
    seconds, codes = zip(*(timed() for _ in range(rounds)), strict=True)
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    met = [long_log(), watching(), default_runs(parser.parse_args().rounds)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
