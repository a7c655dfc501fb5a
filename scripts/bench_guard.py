"""What guard() costs in a real env and on a large batch, each beside its yardstick in the same run.

Usage: MUJOCO_GL=egl python scripts/bench_guard.py [--frames 1000000] [--step guard|run] [--pipeline NAME]
       [--turns N] [--batch]
The target for the whole guard is for a GPU; a step in software is so slow that it is met trivially.
"""

from __future__ import annotations

import argparse
import collections
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

import render_check
from render_check.contexts.children import start_from_environment, watched_environment
from render_check.contexts.journal import read_journals
from render_check.frames.arrays import copy_of

PIPELINES = ("as rendered", "resized stack", "CUDA batch")


class Piped:
    """Several of dm_control's envs behind one of the ordinary pipelines, as one env."""

    def __init__(self, pipeline: str) -> None:
        self._is_batch, self._stack = pipeline == "CUDA batch", collections.deque[Any](maxlen=3)
        envs = [walker(*[84 if self._is_batch else 128] * 2) for _ in range(4 if self._is_batch else 1)]
        vars(self).update({"envs": envs, "num_envs": len(envs)} if self._is_batch else {"env": envs[0]})
        self.members = envs

    def reset(self) -> Any:
        return self._observed([env.reset() for env in self.members])

    def step(self, action: Any) -> Any:
        return self._observed([env.step(action) for env in self.members]), 0.0, False, False, {}

    def _observed(self, steps: list[Any]) -> Any:
        frames = [each.observation["pixels"] for each in steps]
        if self._is_batch:
            import torch

            batch = torch.from_numpy(np.stack(frames)).to("cuda" if torch.cuda.is_available() else "cpu")
            return batch.permute(0, 3, 1, 2) / 255
        frame = np.asarray(Image.fromarray(frames[0]).resize((84, 84), Image.Resampling.BILINEAR)).transpose(2, 0, 1)
        self._stack.extend([frame] * (1 if self._stack else 3))
        return np.concatenate(self._stack)


def walker(width: int, height: int) -> Any:
    from dm_control import suite
    from dm_control.suite.wrappers import pixels

    env = suite.load("walker", "walk", task_kwargs={"random": 0, "time_limit": float("inf")})
    return pixels.Wrapper(env, render_kwargs={"width": width, "height": height, "camera_id": 0})


def frames_of(width: int, height: int) -> list[Any]:
    env = walker(width, height)
    env.reset()
    frames = [env.step(np.ones(6)).observation["pixels"].copy() for _ in range(20)]
    env.physics.free()
    return frames


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(ours: Callable[[], object], yardstick: Callable[[], object], rounds: int) -> tuple[float, float]:
    """The median ratio, and the yardstick's median time."""
    pairs = [(seconds(ours), seconds(yardstick)) for _ in range(rounds)]
    return statistics.median(a / b for a, b in pairs), statistics.median(b for _, b in pairs)


def report(label: str, value: float, limit: float, detail: str = "") -> bool:
    print(f"{label}: {value:.3f} (at most {limit:g}) {detail}", flush=True)
    return value <= limit


def step_cost(how: str, pipeline: str, turns: int) -> bool:
    """One env takes the same 20 steps watched and plain in turn: a machine's speed, and a pose's, vary by over 3%.

    `how` is "guard" or "run". For a plain step the libraries' own functions are put back. The means include the canary
    and every other rare cost.
    """
    import mujoco
    from dm_control.mujoco import engine
    from OpenGL import EGL

    def functions() -> list[tuple[Any, str, Any]]:
        places = [(mujoco, name) for name in vars(mujoco) if name.startswith(("mjr_", "mjv_", "mj_name2id"))]
        places += [(EGL, "eglMakeCurrent"), (engine.Camera, "render")]
        return [(owner, name, getattr(owner, name)) for owner, name in places]

    def use(chosen: list[tuple[Any, str, Any]]) -> None:
        for owner, name, function in chosen:
            setattr(owner, name, function)

    versions, random = [functions()], np.random.default_rng(0)
    plain = walker(84, 84) if pipeline == PIPELINES[0] else Piped(pipeline)
    physics = [each.physics for each in getattr(plain, "members", [plain])]
    with tempfile.TemporaryDirectory() as folder:
        if how == "run":
            os.environ.update(watched_environment(os.environ, Path(folder), fix=False))
            start_from_environment()
        envs = [plain, render_check.guard(plain) if how == "guard" else plain]
        versions.append(functions())
        envs[1].reset()
        # The guard learns the way, and looks closely at its first frames, once in a run of any length.
        learning = seconds(lambda: [envs[1].step(random.uniform(-1, 1, 6)) for _ in range(40)])
        times: list[list[float]] = [[], []]
        for _ in range(turns):
            starts, actions = [each.get_state() for each in physics], random.uniform(-1, 1, (20, 6))
            for watched in random.permutation(2):
                for each, start in zip(physics, starts):
                    each.set_state(start)
                    each.forward()
                use(versions[watched])
                times[watched].append(statistics.mean(seconds(partial(envs[watched].step, each)) for each in actions))
        use(versions[1])
        guarded: Any = envs[1]
        checked = (
            read_journals(Path(folder)).checks["state"]
            if how == "run"
            else guarded.render_guard.counters["state_checks"]
        )
    assert checked >= 20 * turns, "the state was not checked at every step"
    assert how == "run" or guarded.render_guard.counters["traced_frames"] >= 20 * turns, "not every step was proved"
    base, ours = map(statistics.mean, times)
    error = statistics.stdev(b - a for a, b in zip(*times)) / turns**0.5 / base
    detail = f"+-{error:.3f}, of {base * 1e3:.2f} ms; the first 40 steps took {learning - 40 * base:.2f} s more"
    return report(f"walker step under {how} / plain, {pipeline}", ours / base, 1.02, detail)


def batch_cost(device: str) -> bool:
    """Stored frames of 64x64, so that the guard is all the work there is. One episode in fifty ends at each step."""
    frames, count = np.array(frames_of(64, 64)), 1024
    batches: list[Any] = [frames[(np.arange(count) * 7 + step) % 19] for step in range(19)]
    if device != "numpy":
        import torch

        batches = [torch.from_numpy(each).to(device) for each in batches]

    class Batch:
        num_envs, steps = count, 0

        def reset(self) -> Any:
            return batches[0], {}

        def step(self, _action: None) -> Any:
            self.steps += 1
            ended = np.arange(count) % 50 == self.steps % 50
            return batches[self.steps % 19], 0, ended, ended & False, {}

    def copy() -> None:
        copy_of(batches[plain.steps % 19])[0, 0, 0, 0].item()  # which waits for a GPU

    env = render_check.guard(plain := Batch())
    for _ in range(50):
        env.step(None)
    ratio, yardstick = side_by_side(lambda: env.step(None), copy, 200)
    return report(f"guard on {count} images on {device} / a copy of them", ratio, 2, f"of {yardstick * 1e3:.2f} ms")


def memory_growth(count: int) -> bool:
    import gymnasium

    frames = frames_of(84, 84)

    class Replay(gymnasium.Env[Any, Any]):
        def step(self, action: int) -> Any:
            return frames[action % len(frames)], 0, False, False, {}

    env, marks = render_check.guard(Replay()), []
    for steps in (1000, count):
        for step in range(steps):
            env.step(step)
        marks.append(psutil.Process().memory_info().rss)
    return report(f"MB of growth over {count} guarded frames", (marks[1] - marks[0]) / 1e6, 1)


def duck_cost() -> bool:
    """The same stored frames through both kinds of wrapper, so that the guard is all the work there is."""
    import gymnasium

    frames = frames_of(84, 84)

    class Duck:
        def reset(self) -> Any:
            return frames[0], {}

        def step(self, action: int) -> Any:
            return {"pixels": frames[action]}, 0, False, False, {}

    gym_class = type("Gym", (gymnasium.Env,), {"step": Duck.step})
    duck, gym = (
        partial(lambda env: [env.step(each % 20) for each in range(320)], render_check.guard(kind()))
        for kind in (Duck, gym_class)
    )
    ratio, yardstick = side_by_side(duck, gym, 100)
    return report("a guarded duck-typed env / a gymnasium one", ratio, 1, f"of {yardstick / 320 * 1e6:.0f} us")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--step", choices=["guard", "run"], help="time only a step, under this")
    parser.add_argument("--pipeline", choices=PIPELINES, default=PIPELINES[0])
    parser.add_argument("--turns", type=int, default=350)
    parser.add_argument("--batch", metavar="DEVICE", help="time only a large batch, in numpy or on this device")
    options = parser.parse_args()
    if options.batch:
        return 0 if batch_cost(options.batch) else 1
    if options.step:
        return 0 if step_cost(options.step, options.pipeline, options.turns) else 1
    # Other processes come first, so that none with GL in it has to start another. Each step needs one of its own.
    met = [not subprocess.call([sys.executable, __file__, "--step", how]) for how in ("guard", "run")]
    met += [
        not subprocess.call([sys.executable, __file__, "--step", "guard", "--pipeline", each]) for each in PIPELINES[1:]
    ]
    met += [
        batch_cost("numpy"),
        duck_cost(),
        memory_growth(options.frames),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
