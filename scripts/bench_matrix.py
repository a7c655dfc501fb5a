"""Time the default run against a bare process that imports mujoco and renders one frame, in one sitting.

Usage: python scripts/bench_matrix.py [--backend egl] [--rounds 3] [--cores 2]
With --env SPEC, it times a run on that env against twice the default run plus the env's start-up for each case.
"""

import argparse
import compileall
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import render_check

MAX_RATIO = 30
MAX_DOCTOR_RATIO = 8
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
START_UP = """
import sys
from render_check.envs.spec import USER_ENV_SIZE, parse_env
from render_check.matrix.worker.sources import EnvSource
source = EnvSource(parse_env(sys.argv[1]), USER_ENV_SIZE, 0)
source.set_pose(0)
source.pictures()
"""


def seconds_of(backend: str, *arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env={**os.environ, "MUJOCO_GL": backend}, check=True, capture_output=True
    )
    return time.perf_counter() - started


def env_cost(backend: str, spec: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = ("-m", "render_check", "--out", folder, "--json", str(report))
        default, own = seconds_of(backend, *command), seconds_of(backend, *command, "--env", spec)
        results = json.loads(report.read_text())["results"]
    start_up = statistics.median(seconds_of(backend, "-c", START_UP, spec) for _ in range(3))
    allowed = 2 * default + len(results) * start_up
    print(f"{spec}: {own:.0f} s, {own / allowed:.2f} of 2 x {default:.1f} s + {len(results)} cases x {start_up:.2f} s")
    print("  failed hazards:", {result["pattern"]: result["status"] for result in results if result["status"] != "ok"})
    return own <= allowed


def doctor_cost(backend: str, rounds: int) -> bool:
    pairs = [
        (seconds_of(backend, "-m", "render_check", "doctor"), seconds_of(backend, "-c", BARE)) for _ in range(rounds)
    ]
    doctor, bare = map(statistics.median, zip(*pairs))
    print(f"doctor {doctor:.1f} s, bare process {bare:.2f} s: {doctor / bare:.1f} times (at most {MAX_DOCTOR_RATIO})")
    return bool(doctor / bare <= MAX_DOCTOR_RATIO)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="egl")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--env", action="append", default=[])
    parser.add_argument("--doctor", action="store_true", help="time the doctor in place of the matrix")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    # As pip does when it installs a package, and has done for the bare process's libraries.
    compileall.compile_dir(Path(render_check.__file__).parent, quiet=1)
    seconds_of(options.backend, "-c", BARE)  # fills the file and shader caches
    if options.doctor:
        return 0 if doctor_cost(options.backend, options.rounds) else 1
    if options.env:
        return 0 if all([env_cost(options.backend, spec) for spec in options.env]) else 1  # noqa: C419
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
