"""What the monitor adds to an 84x84 frame, and whether its memory stays flat.

Usage: MUJOCO_GL=egl python scripts/bench_monitor.py [--contexts 1000]
Watched and plain frames alternate in short runs on one renderer, and the medians are compared.
"""

from __future__ import annotations

import argparse
import gc
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable

import mujoco
import psutil

from render_check.contexts.monitor import the_monitor

MAX_MICROSECONDS = 25
# Under a hundred bytes a context, and seven a frame.
MAX_GROWTH_BYTES = 64_000
# As cheap a picture as there is, so that the driver's own jitter does not drown the difference.
MODEL = """<mujoco><visual><global offwidth="84" offheight="84"/>
<quality shadowsize="0" offsamples="0" numslices="4" numstacks="2" numquads="1"/></visual>
<worldbody><geom type="box" size=".1 .1 .1"/></worldbody></mujoco>"""


def frame_maker() -> Callable[[], None]:
    model = mujoco.MjModel.from_xml_string(MODEL)
    data, renderer = mujoco.MjData(model), mujoco.Renderer(model, 84, 84, max_geom=10)
    mujoco.mj_forward(model, data)

    def frame() -> None:
        renderer.update_scene(data)
        renderer.render()

    return frame


def median_microseconds(frames: list[Callable[[], None]]) -> float:
    times = []
    for frame in frames * (200 // len(frames)):
        started = time.perf_counter_ns()
        frame()
        times.append(time.perf_counter_ns() - started)
    return statistics.median(times) / 1000


def added_microseconds(renderers: int, *, protect: bool) -> float:
    frames, monitor, plain, added = [frame_maker() for _ in range(renderers)], the_monitor(), [], []
    for _ in range(40):
        plain.append(median_microseconds(frames))
        monitor.hold("benchmark", protect=protect)
        assert len(monitor.state.owners) == renderers
        added.append(median_microseconds(frames) - plain[-1])
        monitor.release("benchmark")
    label = f"{'protected' if protect else 'watched'}, {renderers} in turn"
    print(
        f"{label}: +{statistics.median(added):.1f} us on {statistics.median(plain):.0f} us (at most {MAX_MICROSECONDS})"
    )
    return statistics.median(added)


def growth_bytes(label: str, work: Callable[[], None], count: int) -> int:
    marks = []
    for repeats in (count // 10, count):  # the first lap fills the caches
        for _ in range(repeats):
            work()
        gc.collect()
        marks.append((tracemalloc.get_traced_memory()[0], psutil.Process().memory_info().rss))
    python, resident = (after - before for before, after in zip(*marks))
    print(f"{count} {label}: Python {python:+} bytes (at most {MAX_GROWTH_BYTES}), resident {resident / 1e6:+.1f} MB")
    return int(python)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contexts", type=int, default=1000)
    contexts = parser.parse_args().contexts
    added = [added_microseconds(renderers, protect=protect) for protect in (False, True) for renderers in (1, 2)]
    the_monitor().hold("benchmark", protect=True)
    tracemalloc.start()
    growth = [
        growth_bytes("frames", frame_maker(), 10_000),
        growth_bytes("contexts", lambda: frame_maker()(), contexts),
    ]
    return 0 if max(added) <= MAX_MICROSECONDS and max(growth) <= MAX_GROWTH_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())
