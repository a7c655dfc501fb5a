"""Writing a fault to standard error, where no `except` can lose it. Some envs catch everything, and try again."""

from __future__ import annotations

import contextlib
import sys


def log_fault(fault: Exception | str) -> None:
    """Not through `logging`, which training frameworks silence or send to a file."""
    with contextlib.suppress(Exception):
        sys.stderr.write(f"render_check: {fault}\n")
        sys.stderr.flush()
