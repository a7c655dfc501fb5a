"""One loop of steps, resets or create-and-close cycles, with readings along the way."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from render_check.contexts.census import Census
from render_check.contexts.kept_frames import kept_by
from render_check.contexts.monitor import the_monitor
from render_check.isolation import channel
from render_check.memory.events import CensusTaken, Measured, MemoryFilling, Reading, When
from render_check.memory.readings import Readings
from render_check.memory.series import judged
from render_check.memory.trend import MIN_SAMPLES
from render_check.memory.worker.job import reporting, start_first
from render_check.memory.worker.room import half_gone, is_short_of_descriptors
from render_check.memory.worker.sampler import Sampler
from render_check.memory.worker.workloads import EnvWorkload, Workload

# Each reading comes this share of the loop so far after the last, so a loop of any speed gets enough, and few.
_SPACING = 1 / 32
_WANTED_READINGS = 24
# However slow the env is, since fewer give no verdict.
_LEAST_READINGS = MIN_SAMPLES + 2
# So that a leak of one small frame a step shows on a slow machine too.
_WANTED_STEPS = 300
# Growth is followed for this many times --seconds, to see if it stops. A slow env may take longer still.
_CONFIRMING, _SLOW_ENV_SECONDS = 3, 60
# Past these, a leak is plain, and going on would only take from the machine's other users.
_ENOUGH = {"ram": 2e9, "gpu": 2e9, "descriptors": 300, "threads": 300}


def run(folder: Path, arguments: dict[str, Any]) -> None:
    monitor = the_monitor()
    census = monitor.state.census = Census()
    monitor.hold("memory", protect=False)
    sampler = Sampler()
    _rehearse_verdict()
    channel.emit(folder, Measured("before", sampler.read()))
    with reporting(folder):
        turn, stepped = _prepare(folder, arguments, sampler)

        def read(when: When, count: int, seconds: float) -> Reading:
            resets = stepped.episodes_ended if stepped else 0
            reading = {
                **sampler.read(),
                "contexts": len(census.alive),
                "count": count,
                "seconds": seconds,
                "resets": resets,
            }
            channel.emit(folder, Measured(when, reading))
            return reading

        last, counted = _loop(folder, turn, read, arguments), census.counted()
        # The census looks for kept frames only while MuJoCo renders.
        if isinstance(stepped, EnvWorkload) and not counted.kept:
            counted = replace(
                counted, kept=[each for each in kept_by(stepped.layers()) if each.frames >= last["count"]]
            )
        channel.emit(folder, CensusTaken(counted))
        if stepped:
            # The loop may have been shorter than an episode, whose buffers go at its end.
            stepped.reset()
            read("reset", last["count"], last["seconds"])
        gc.collect()
        read("collected", last["count"], last["seconds"])


def _rehearse_verdict() -> None:
    """The first verdict loads a megabyte of code, which in mid-loop would be read as the env's growth."""
    ramp = range(2 * _WANTED_READINGS)
    judged("", "ram", "", ramp, ramp, least_bytes=1)


def _prepare(folder: Path, arguments: dict[str, Any], sampler: Sampler) -> tuple[Callable[[], object], Workload | None]:
    """One turn of the loop, and the env if it is being stepped."""
    specs, size, rendering = arguments["measured"], arguments["size"], arguments["rendering"]
    first, draws = start_first(folder, arguments)
    channel.emit(folder, Measured("alive", {"draws": draws, **sampler.read()}))
    if arguments["phase"] != "cycle":
        return getattr(first, arguments["phase"]), first if arguments["phase"] == "step" else None
    first.close()

    def cycle() -> None:
        for spec in specs:
            load = spec.start(size, rendering=rendering)
            load.reset()
            load.step()
            load.close()

    return cycle, None


def _loop(
    folder: Path, turn: Callable[[], object], read: Callable[[When, int, float], Reading], arguments: dict[str, Any]
) -> Reading:
    """`turns` is set for the twin without rendering, which goes as far as the loop that it is set beside."""
    started, count, readings = time.monotonic(), 0, []
    seconds, turns, next_look = arguments["seconds"], arguments["turns"], arguments["seconds"]
    while True:
        for _ in range(max(1, int(count * _SPACING))):
            turn()
            count += 1
        elapsed = time.monotonic() - started
        readings.append(read("along", count, elapsed))
        plenty = len(readings) >= _WANTED_READINGS and (arguments["phase"] != "step" or count >= _WANTED_STEPS)
        if half_gone(readings[0], readings[-1]) or is_short_of_descriptors(readings[0], readings[-1]):
            channel.emit(folder, MemoryFilling())
            break
        if len(readings) >= _WANTED_READINGS and (_has_grown_enough(readings[0], readings[-1]) or 0 < turns <= count):
            break
        if len(readings) >= _LEAST_READINGS and elapsed > seconds * _CONFIRMING + (0 if plenty else _SLOW_ENV_SECONDS):
            break
        if plenty and not turns and elapsed > next_look:
            next_look = elapsed + seconds / 2
            if Readings.of_loop(readings).settled():
                break
    return readings[-1]


def _has_grown_enough(first: Reading, last: Reading) -> bool:
    return any((last[name] or 0) - (first[name] or 0) > most for name, most in _ENOUGH.items())
