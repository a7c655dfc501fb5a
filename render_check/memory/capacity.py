"""What one env costs, how many fit, and which of MuJoCo's settings are worth trying to shrink it."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

from render_check.findings import Finding, finding
from render_check.memory import formatting
from render_check.memory.readings import Readings
from render_check.memory.results import QUANTITIES, Capacity, Cost

# GPU memory is handed out in pages of 2 MiB, so over three further envs a smaller cost cannot be seen.
_LEAST_COST = 0.7e6
_SMALL_SHADOW = 1024


@dataclass(frozen=True)
class Trial:
    change: str
    settings: dict[str, int]

    @property
    def xml(self) -> str:
        sections = {"quality": ("shadowsize", "offsamples"), "global": ("offwidth", "offheight")}
        attributes = {
            section: " ".join(f'{name}="{self.settings[name]}"' for name in names if name in self.settings)
            for section, names in sections.items()
        }
        return "".join(f"<{section} {text}/>" for section, text in attributes.items() if text)


def trials(settings: dict[str, int]) -> list[Trial]:
    """Those that would change this model. None, if the env made no MuJoCo renderer."""
    if "width" not in settings or "shadowsize" not in settings:
        return []
    wanted = [
        Trial("a smaller shadow map", {"shadowsize": _SMALL_SHADOW}),
        Trial("no shadows", {"shadowsize": 0}),
        Trial("no multisampling", {"offsamples": 0}),
        Trial("a buffer of the image's size", {"offwidth": settings["width"], "offheight": settings["height"]}),
    ]
    useful = [trial for trial in wanted if any(value < settings[name] for name, value in trial.settings.items())]
    together = {name: value for trial in useful for name, value in trial.settings.items()}
    if useful and all(together != trial.settings for trial in useful):
        useful.append(Trial("all of these", together))
    return useful


def further_costs(readings: Readings) -> dict[str, float]:
    """Empty if there was room for only one env."""
    costs: dict[str, float] = {}
    for quantity in [name for name in ("ram", "gpu") if name in readings.quantities and len(readings.along) > 1]:
        values = [readings.value(reading, quantity) for reading in readings.along]
        steps = [after - before for before, after in zip(values, values[1:])]
        # A small cost comes in whole pages, now and then. A large one is regular, but for a cache that grows once.
        costs[quantity] = max(0.0, statistics.median(steps) if min(steps) > 4e6 else statistics.mean(steps))
    return costs


def costs_of(readings: Readings, sizes: dict[str, float | None]) -> list[Cost]:
    """`sizes` holds the room that the user named, by quantity. Otherwise it is what was free before the first env."""
    further, costs = further_costs(readings), []
    for quantity in [name for name in ("ram", "gpu") if name in readings.quantities]:
        wide = quantity == "gpu" and readings.device_wide
        first = readings.value(readings.along[0], quantity) - wide * readings.value(readings.before, quantity)
        room, each = sizes[quantity] or readings.room(readings.before, quantity) or 0, further.get(quantity)
        if not room and quantity == "gpu":
            room = readings.room(readings.before, "ram") or 0  # a GPU that tells no size shares the machine's memory
        together = None if each is None else 1 + int((room - first) // max(each, _LEAST_COST))
        costs.append(
            Cost(
                quantity,
                first,
                each,
                room,
                together if first <= room else 0,
                int(room // max(first, _LEAST_COST)),
                wide,
            )
        )
    return costs


def too_big(capacity: Capacity) -> list[Finding]:
    return [
        finding(
            "too-big",
            f"{capacity.of}: one env takes {formatting.amount(cost.first)} of {QUANTITIES[cost.quantity]}, "
            "and there is "
            f"room for {formatting.amount(cost.room)}. That is its size, and no leak",
        )
        for cost in capacity.costs
        if cost.first > cost.room
    ]
