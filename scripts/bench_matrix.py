"""Time the default run against a bare process that imports mujoco and renders one frame, in one sitting.

Usage: python scripts/bench_matrix.py [--backend egl] [--rounds 3] [--cores 2]
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAX_RATIO = 60
MAX_MEGABYTES = 400
BARE = """
import mujoco
model = mujoco.MjModel.from_xml_string('<mujoco><worldbody><light pos="0 0 3"/><geom size=".3"/></worldbody></mujoco>')
data = mujoco.MjData(model)
mujoco.mj_forward(model, data)
with mujoco.Renderer(model, 120, 160) as renderer:
    renderer.update_scene(data)
    renderer.render()
"""


def seconds_of(backend: str, *arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env={**os.environ, "MUJOCO_GL": backend}, check=True, capture_output=True
    )
    return time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="egl")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    seconds_of(options.backend, "-c", BARE)  # fills the file and shader caches
    ratios, peak = [], 0
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        for _ in range(options.rounds):
            bare = [seconds_of(options.backend, "-c", BARE) for _ in range(4)]
            matrix = seconds_of(options.backend, "-m", "render_check", "--out", folder, "--json", str(report))
            bare += [seconds_of(options.backend, "-c", BARE) for _ in range(4)]
            ratios.append(matrix / statistics.median(bare))
            peak = max(peak, *(result["peak_rss"] for result in json.loads(report.read_text())["results"]))
            print(f"default run {matrix:.1f} s, bare process {statistics.median(bare):.2f} s: {ratios[-1]:.1f} times")
    megabytes = max(peak, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024) / 1e6
    ratio = statistics.median(ratios)
    print(f"median {ratio:.1f} times (at most {MAX_RATIO}); largest process {megabytes:.0f} MB (under {MAX_MEGABYTES})")
    return 0 if ratio <= MAX_RATIO and megabytes < MAX_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())
