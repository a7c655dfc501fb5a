"""For an env that takes `num_envs`: what its memory is made of, and how many envs fit."""

from __future__ import annotations

from typing import Callable, Optional

from render_check.findings import Finding, finding
from render_check.memory import formatting
from render_check.memory.readings import Readings
from render_check.memory.results import QUANTITIES, BatchCost

# From the number of envs, and a factor for the cameras' sides. None if that did not run.
Measure = Callable[[int, int], Optional[Readings]]

_FEWEST, _MOST, _GROWTH = 2, 128, 8
# Once the envs take this much more than the fewest do, their cost stands out from what varies between processes.
_CLEAR_BYTES = 200e6
# A trial is made only if it is expected to take under this share of what is free.
_MOST_OF_ROOM = 0.4


def _used(readings: Readings, quantity: str, stage: int = -1) -> float:
    others = readings.value(readings.before, quantity) if quantity == "gpu" and readings.device_wide else 0
    return readings.value(readings.along[stage], quantity) - others


def _free(readings: Readings, quantity: str) -> float:
    return readings.room(readings.before, quantity) or readings.room(readings.before, "ram") or 0


def batch_costs(measure: Measure, sizes: dict[str, float | None]) -> list[BatchCost]:
    """`sizes` holds the room that the user named, by quantity."""
    if (few := measure(_FEWEST, 1)) is None:
        return []
    quantities, count, many = [each for each in ("ram", "gpu") if each in few.quantities], _FEWEST, few

    def has_room(times: int) -> bool:
        """At worst, all that is not the libraries' grows with the envs, until a second trial has shown otherwise."""
        growing = {
            each: _used(many, each) - (_used(few, each, 0) if many is few else _used(few, each)) for each in quantities
        }
        return all(
            _used(many, each) + (times - 1) * growing[each] < _MOST_OF_ROOM * _free(few, each) for each in quantities
        )

    while count < _MOST and all(_used(many, each) - _used(few, each) < _CLEAR_BYTES for each in quantities):
        times = next(filter(has_room, (_GROWTH, 2)), 0)
        if not times or (more := measure(count * times, 1)) is None:
            break
        count, many = count * times, more
    cameras = many.along[-1]["cameras"]
    larger = measure(count, 2) if cameras and has_room(4) else None
    costs = []
    for quantity in quantities:
        each = max(_used(many, quantity) - _used(few, quantity), 0) / (count - _FEWEST) if count > _FEWEST else None
        # Twice the side is four times the pixels.
        camera = max(_used(larger, quantity) - _used(many, quantity), 0) / (3 * count * cameras) if larger else None
        libraries, made, drawn = (_used(few, quantity, stage) for stage in range(3))
        fixed, room = max(drawn - _FEWEST * (each or 0), 0), sizes[quantity] or _free(few, quantity)
        # Of what making it takes, the envs' own part is no part of the scene.
        made -= _FEWEST * max(_used(many, quantity, 1) - made, 0) / max(count - _FEWEST, 1)
        scene = min(made, fixed) - libraries
        fit = 0 if fixed + (each or 0) > room else int((room - fixed) // each) if each else None
        parts = libraries, max(scene, 0), max(fixed - made, 0)
        costs.append(BatchCost(quantity, *parts, each, camera, cameras, count, room, fit))
    return costs


def describe(cost: BatchCost) -> str:
    amount = formatting.amount
    text = f"the libraries take {amount(cost.libraries)}, the scene {amount(cost.scene)}"
    text += f" and the first frames {amount(cost.start)}"
    if cost.each_env is None:
        return f"{text}; there was no room to try more envs"
    text += f". Each env adds {amount(cost.each_env)}"
    if cost.each_camera is not None:
        text += f", of which {'its' if cost.cameras == 1 else 'each'} camera is {amount(cost.each_camera)}"
    fit = "" if cost.fit is None else f", so num_envs={cost.fit:,} fits into {amount(cost.room)}"
    return f"{text}{fit}. Up to {cost.tried} were tried"


def too_big(name: str, costs: list[BatchCost]) -> list[Finding]:
    found = []
    for cost in (each for each in costs if each.fit == 0):
        cameras = (cost.each_camera or 0) * cost.cameras
        parts = {
            "the libraries, which no setting shrinks": cost.libraries,
            "the scene; use fewer or smaller meshes and textures": cost.scene,
            "the renderer's start; choose a lighter renderer or a lower quality": cost.start,
            "the cameras; make them smaller or fewer": cameras,
            "the env's own bodies and buffers": (cost.each_env or 0) - cameras,
        }
        message = f"{name}: not even one env fits into {formatting.amount(cost.room)} of {QUANTITIES[cost.quantity]}"
        found.append(finding("too-big", message, fix=f"The largest part is {max(parts, key=parts.__getitem__)}."))
    return found
