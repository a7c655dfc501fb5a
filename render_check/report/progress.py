"""Progress on standard error: a bar on a terminal, or else a plain line now and then."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from typing import Callable, Iterator

from rich.console import Console

from render_check.report.terminal import Printer

# A log gets its first line after this many seconds, and then ever more rarely.
_FIRST_GAP, _LONGEST_GAP = 4.0, 60.0
# Takes how many things are done, how many there are, and a remark.
Show = Callable[[int, int, str], None]


def progress_line(doing: str, things: str, done: int, total: int, remark: str, seconds: float) -> str:
    left = seconds / done * (total - done) if done else 0
    parts = [f"{done:,} of {total:,} {things} done" if total > 1 else f"{seconds:.0f} s so far"]
    if left >= 1:
        parts.append(f"about {left / 60:.0f} min left" if left > 90 else f"about {left:.0f} s left")
    return f"{doing}: {', '.join(parts)}" + (f" ({remark})" if remark else "")


@contextlib.contextmanager
def show_progress(doing: str, things: str = "") -> Iterator[Show]:
    """As in ("Scanning", "episodes"). Work that counts nothing still says that it goes on."""
    with _bar(doing, things) if sys.stderr.isatty() else _lines(doing, things) as show:
        yield show


@contextlib.contextmanager
def _bar(doing: str, things: str) -> Iterator[Show]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn(doing, markup=False), BarColumn(), TimeRemainingColumn()
    words = TextColumn("{task.description}", markup=False)
    with Progress(*columns, words, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=None)

        def show(done: int, total: int, remark: str) -> None:
            bar.update(task, completed=done, total=total, description=f"{done:,} of {total:,} {things}  {remark}")

        yield show


@contextlib.contextmanager
def _lines(doing: str, things: str) -> Iterator[Show]:
    latest, began, ended = (0, 0, ""), time.monotonic(), threading.Event()

    def show(done: int, total: int, remark: str) -> None:
        nonlocal latest
        latest = done, total, remark

    def tell() -> None:
        gap = _FIRST_GAP
        while not ended.wait(gap):
            Printer(sys.stderr).line(progress_line(doing, things, *latest, time.monotonic() - began))
            gap = min(2 * gap, _LONGEST_GAP)

    (teller := threading.Thread(target=tell, daemon=True)).start()
    try:
        yield show
    finally:
        ended.set()
        teller.join()
