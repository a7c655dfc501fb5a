"""From the readings around an env's close() to what stays, and which clean-up returns what."""

from __future__ import annotations

from render_check.memory import formatting
from render_check.memory.readings import Readings
from render_check.memory.results import QUANTITIES, AfterClose, Held

# Less than this comes and goes by itself.
_LEAST_BYTES = 2e6


def after_close(name: str, readings: Readings) -> AfterClose:
    quantities = [each for each in ("ram", "gpu") if each in readings.quantities]
    base = {each: readings.value(readings.before, each) for each in quantities}
    stages = [
        Held(reading["after"], {each: max(0.0, readings.value(reading, each) - base[each]) for each in quantities})
        for reading in readings.along
    ]
    return AfterClose(name, stages, readings.device_wide)


def describe(measured: AfterClose) -> list[str]:
    """A sentence for RAM, and one for GPU memory."""
    sentences, amount = [], formatting.amount
    for quantity, alive in measured.stages[0].amounts.items():
        left = [(stage.after, stage.amounts[quantity]) for stage in measured.stages[1:]]
        gains = [(after, before - now) for (_, before), (after, now) in zip(left, left[1:])]
        helps = ", and ".join(f"{after} returns {amount(gain)}" for after, gain in gains if gain > _LEAST_BYTES)
        wide = " (device-wide)" * (quantity == "gpu" and measured.device_wide)
        text = f"{QUANTITIES[quantity]}{wide}: of {amount(alive)}, {amount(left[0][1])} stays after env.close()."
        text += f" Then {helps}." if helps else " No clean-up returns any of it." * (left[0][1] > _LEAST_BYTES)
        if left[-1][1] > _LEAST_BYTES:
            text += f" The last {amount(left[-1][1])} goes only with the process."
        sentences.append(text)
    return sentences
