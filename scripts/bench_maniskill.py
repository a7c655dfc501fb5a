"""The guard on ManiSkill's tasks. It exits 1 if a target is missed.

bench_maniskill.py step PickCube-v1               a guarded ManiSkill step, against a plain one
bench_maniskill.py healthy PickCube-v1 ...        what the guard says of 500 random steps of each task
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
import warnings
from typing import Any

import render_check


def make(task: str, mode: str) -> Any:
    import gymnasium
    import mani_skill.envs  # noqa: F401 - it registers the tasks

    env = gymnasium.make(task, obs_mode=mode)
    env.action_space.seed(0)
    return env


def step(task: str, steps: int) -> bool:
    """Two envs take the same actions in turn, and change places at each step, so that both meet the same load."""
    envs = [make(task, "rgb"), render_check.guard(make(task, "rgb"))]
    times: list[list[float]] = [[], []]
    for number in range(steps):
        action = envs[0].action_space.sample()
        for which in (number % 2, 1 - number % 2):
            if not number % 50:
                envs[which].reset(seed=number)
            started = time.perf_counter()
            envs[which].step(action)
            times[which].append(time.perf_counter() - started)
    ratio = statistics.median(guarded / plain for plain, guarded in zip(*times))
    print(f"{task}: a plain step {1000 * statistics.median(times[0]):.2f} ms, guarded {ratio:.3f} (at most 1.03)")
    return bool(ratio <= 1.03)


def healthy(task: str, steps: int) -> bool:
    env = render_check.guard(make(task, "rgb+depth+segmentation"), on_fault="warn", evidence_dir=None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", render_check.RenderWarning)
        env.reset(seed=0)
        for _ in range(steps):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
    said = [str(each.message).splitlines()[0] for each in caught if each.category is render_check.RenderWarning]
    print(task, env.render_guard.counters, said, flush=True)
    env.close()
    return not env.render_guard.counters["faults"]


def main() -> None:
    benchmarks = {"step": step, "healthy": healthy}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=list(benchmarks))
    parser.add_argument("names", nargs="+")
    parser.add_argument("--steps", type=int, default=500)
    parsed = parser.parse_args()
    met = [benchmarks[parsed.benchmark](name, parsed.steps) for name in parsed.names]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
