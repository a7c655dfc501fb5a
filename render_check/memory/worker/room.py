"""When to stop a loop whose leak would fill a machine that others use."""

from __future__ import annotations

import math
from collections.abc import Collection

from render_check.memory.events import Reading

# A loop is to blame for what has gone if it took this share. The soaks of sixteen GPUs may all take from one RAM.
_SHARE_OF_RAM, _SHARE_OF_GPU = 1 / 16, 1 / 4


def half_gone(first: Reading, now: Reading, workers: int = 1, on_gpus: Collection[int] | None = None) -> str:
    """The name of what is down to half of what was free, unless it went to others, as to training beside the loop.

    In a container the driver often does not say which process uses what. All that goes from `on_gpus`, which is by
    default every GPU, is then put down to the loop.
    """
    pools = [("RAM", first["free_ram"], now["free_ram"], (now["ram"] - first["ram"]) / _SHARE_OF_RAM)]
    for before, after in zip(first["devices"], now["devices"]):
        is_untold = now["gpu"] is None and (on_gpus is None or after["index"] in on_gpus)
        grown = math.inf if is_untold else (after["own"] or 0) - (before["own"] or 0)
        if before["free"] and after["free"] is not None:
            pools.append(("GPU memory", before["free"], after["free"], grown / _SHARE_OF_GPU))
    return next((name for name, was, left, blamed in pools if left < was / 2 and blamed * workers > was - left), "")


def is_short_of_descriptors(first: Reading, now: Reading) -> bool:
    """The count is of all the env's processes and the limit is for each, so the count may be past it from the start."""
    limit, grown = now["descriptor_limit"], now["descriptors"] - first["descriptors"]
    room = limit and limit - first["descriptors"]
    return bool(limit and grown > (room if room > 0 else limit) / 2)
