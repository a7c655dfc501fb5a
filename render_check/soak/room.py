"""Stopping a soak whose leak would fill a machine that others use."""

from __future__ import annotations

import math

from render_check.findings import CannotCheck
from render_check.memory.events import Reading

# A soak is to blame for what has gone if it took this share. The soaks of sixteen GPUs may all take from one RAM.
_SHARE_OF_RAM, _SHARE_OF_GPU = 1 / 16, 1 / 4


def require_room(first: Reading, now: Reading, workers: int) -> None:
    """Raises CannotCheck once half of what was free has gone, unless it went to others, as to training beside it."""
    pools = [("RAM", first["free_ram"], now["free_ram"], (now["ram"] - first["ram"]) / _SHARE_OF_RAM)]
    for before, after in zip(first["devices"], now["devices"]):
        # In a container the driver often does not say which process uses what.
        is_untold = now["gpu"] is None and len(now["devices"]) == 1
        grown = math.inf if is_untold else (after["own"] or 0) - (before["own"] or 0)
        if before["free"] and after["free"] is not None:
            pools.append(("GPU memory", before["free"], after["free"], grown / _SHARE_OF_GPU))
    for name, was_free, is_free, blamed in pools:
        if is_free < was_free / 2 and blamed * workers > was_free - is_free:
            fix = "Look for a leak with `render-check memory`, and mend that first."
            raise CannotCheck(f"the soak was stopped, because half of the {name} that was free has gone", fix)
