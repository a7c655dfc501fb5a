"""Run guard() over many live healthy frames, and count what it and the half-black rule say of them.

Usage: MUJOCO_GL=egl python scripts/soak_guard.py [--frames 1000] [--only GROUP,...] [--match REGEX] [--shard I/N]
A group whose library is not installed is left out. It exits 1 if any frame raised, or a check failed.
"""

from __future__ import annotations

import argparse
import gc
import importlib.util
import re
import sys
import warnings
from collections import Counter
from functools import partial
from typing import Any, Callable, Iterator, Tuple

import numpy as np

import render_check
from render_check.frames.finder import leaves

# Yields a guarded env and its latest observation, without end.
Rollout = Callable[[], Iterator[Tuple[Any, Any]]]
RANDOM = np.random.default_rng(0)
EPISODE = 120
guard = partial(render_check.guard, canary_every=100, evidence_dir=None)


def vary(model: Any, episode: int) -> float:
    """Every third episode gets new colours, and every fourth is at rest. Returns the scale of its actions."""
    if episode % 3 == 2:
        for colours in (model.geom_rgba, model.mat_rgba):
            colours[:, :3] = RANDOM.uniform(0.1, 1, colours[:, :3].shape)
    return float(episode % 4 != 1)


def dm_rollout(domain: str, task: str, camera: int | str, side: int, mode: str = "") -> Iterator[tuple[Any, Any]]:
    from dm_control import suite
    from dm_control.suite.wrappers import pixels

    plain = suite.load(domain, task, task_kwargs={"random": 0})
    plain.physics.model.vis.quality.shadowsize = 1024  # the default is four times as slow in software
    if mode == "segmentation":
        plain.physics.model.vis.quality.offsamples = 0
    options = {"width": side, "height": side, "camera_id": camera, **({mode: True} if mode else {})}
    env, spec = guard(pixels.Wrapper(plain, render_kwargs=options)), plain.action_spec()
    for episode in range(sys.maxsize):
        scale = vary(plain.physics.model, episode)
        yield env, env.reset().observation
        for _ in range(EPISODE):
            yield env, env.step(scale * RANDOM.uniform(-1, 1, spec.shape)).observation


def gym_rollout(name: str, side: int | None, stack: int = 0, count: int = 0) -> Iterator[tuple[Any, Any]]:
    import gymnasium
    from gymnasium import wrappers

    def make() -> Any:
        sizes: dict[str, Any] = {"width": side, "height": side} if side else {}
        env: Any = gymnasium.make(name, render_mode="rgb_array", max_episode_steps=EPISODE, **sizes)
        if side:
            env.unwrapped.model.vis.quality.shadowsize = 1024
        env = wrappers.AddRenderObservation(env)
        return wrappers.FrameStackObservation(env, stack, padding_type="zero") if stack else env

    env: Any = guard(gymnasium.vector.SyncVectorEnv([make] * count) if count else make())
    env.action_space.seed(0)
    try:
        for episode in range(sys.maxsize):
            scale = vary(env.unwrapped.model, episode) if side and not count else 1
            yield env, env.reset(seed=episode)[0]
            for _ in range(sys.maxsize if count else EPISODE):
                observation, _, terminated, truncated, _ = env.step(env.action_space.sample() * scale)
                yield env, observation
                if not count and (terminated or truncated):
                    break
    finally:
        env.close()


def robosuite_rollout(task: str, *, randomised: bool) -> Iterator[tuple[Any, Any]]:
    import robosuite

    cameras = {"camera_names": ["agentview", "robot0_eye_in_hand"], "camera_heights": 64, "camera_widths": 64}
    plain = robosuite.make(task, robots="Panda", has_renderer=False, hard_reset=False, camera_depths=True, **cameras)
    env = guard(plain)
    try:
        for episode in range(sys.maxsize):
            scale = vary(plain.sim.model, episode) if randomised else 1
            yield env, env.reset()
            for _ in range(EPISODE):
                yield env, env.step(scale * RANDOM.uniform(-1, 1, plain.action_dim))[0]
    finally:
        plain.close()


def third_party_rollout(library: str, name: str, **options: Any) -> Iterator[tuple[Any, Any]]:
    """A gymnasium env of another package, as it comes. Without pixels in its observations, render() is called."""
    import gymnasium

    importlib.import_module(library)
    env: Any = guard(gymnasium.make(name, **options))
    env.action_space.seed(0)
    if "render_mode" in options:
        env.unwrapped.model.vis.quality.shadowsize = 1024
    try:
        for episode in range(sys.maxsize):
            observation, ended = env.reset(seed=episode)[0], False
            for _ in range(EPISODE):
                yield env, env.render() if "render_mode" in options else observation
                if ended:
                    break
                observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
                ended = terminated or truncated
    finally:
        env.close()


def rollouts(group: str) -> dict[str, Rollout]:
    rendered: dict[str, Any] = {"render_mode": "rgb_array", "width": 64, "height": 64}
    if group == "metaworld":
        tasks = ["reach", "push", "pick-place", "door-open", "drawer-close", "hammer", "button-press", "window-open"]
        cameras = ["corner", "gripperPOV", "topview", "behindGripper"] * 2
        return {
            f"{task} {camera}": partial(
                third_party_rollout, group, "Meta-World/MT1", env_name=f"{task}-v3", camera_name=camera, **rendered
            )
            for task, camera in zip(tasks, cameras)
        }
    if group == "gymnasium_robotics":
        names = "FetchReach-v4 FetchPickAndPlace-v4 HandReach-v3 HandManipulateBlock-v1 AdroitHandDoor-v1"
        names += " AdroitHandHammer-v1 AdroitHandPen-v1 AdroitHandRelocate-v1 PointMaze_UMaze-v3 AntMaze_UMaze-v5"
        return {name: partial(third_party_rollout, group, name, **rendered) for name in names.split()}
    if group == "gym_aloha":
        return {
            task: partial(third_party_rollout, group, f"gym_aloha/Aloha{task}-v0", obs_type="pixels")
            for task in ("Insertion", "TransferCube")
        }
    if group == "dm_control":
        from dm_control import suite

        domains = {**dict(suite.ALL_TASKS), "quadruped": "walk"}
        cases: list[tuple[Any, ...]] = [(d, t, 0, (32, 64, 84)[i % 3]) for i, (d, t) in enumerate(domains.items())]
        cases += [("humanoid", "run", "egocentric", 64), ("quadruped", "escape", "egocentric", 64)]
        cases += [("swimmer", "swimmer6", "eyes", 32), ("fish", "swim", "eye", 64)]
        cases += [("walker", "walk", 0, 64, "depth"), ("cheetah", "run", 0, 64, "segmentation")]
        return {str(case): partial(dm_rollout, *case) for case in cases}
    if group == "robosuite":
        return {task: partial(robosuite_rollout, task, randomised=task == "Door") for task in ("Lift", "Door")}
    if group == "classic":
        names = "CartPole-v1 Acrobot-v1 Pendulum-v1 MountainCar-v0"
        return {name: partial(gym_rollout, name, None) for name in names.split()}
    names = "Ant HalfCheetah Hopper Humanoid HumanoidStandup InvertedPendulum InvertedDoublePendulum Pusher Reacher"
    cases = [(f"{name}-v5", side) for name in [*names.split(), "Swimmer", "Walker2d"] for side in (32, 84)]
    cases += [("Hopper-v5", 64, 3), ("Ant-v5", 32, 0, 2), ("Walker2d-v5", 48, 4, 2)]
    return {str(case): partial(gym_rollout, *case) for case in cases}


def half_black(observation: Any) -> bool:
    frames = [array for _, array in leaves(observation) if array.dtype == np.uint8]
    return any((frame == level).all(-1).mean() > 0.5 for frame in frames for level in (0, 255))


def soak(name: str, rollout: Rollout, frames: int) -> Counter[str]:
    totals = Counter(streams=1)
    gc.collect()  # or the last env, though closed, would be freed under this one's context: a real fault
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        env = None
        try:
            for _, (env, observation) in zip(range(frames), rollout()):  # noqa: B007 - its counters are read below
                totals.update(steps=1, half_black=half_black(observation))
        except render_check.RenderFault as fault:
            totals["exceptions"] += 1
            print(name, fault)
    suspicions = [
        str(each.message).split("\n  fix")[0] for each in caught if each.category is render_check.RenderWarning
    ]
    counters = env.render_guard.counters if env else {}
    totals.update({name: counters.get(name, 0) for name in ("state_checks", "traced_frames", "failed_checks")})
    for suspicion in suspicions:
        print(name, suspicion)
    totals["streams_warned"] = bool(suspicions)
    return totals


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument(
        "--only", default="dm_control,gymnasium,classic,robosuite,metaworld,gymnasium_robotics,gym_aloha"
    )
    parser.add_argument("--match", default="", help="only the streams whose names this is found in")
    parser.add_argument("--shard", default="0/1", help="every Nth stream, from the Ith")
    options, exceptions = parser.parse_args(), 0
    for group in options.only.split(","):
        if importlib.util.find_spec("pygame" if group == "classic" else group):
            first, every = map(int, options.shard.split("/"))
            cases = [case for case in rollouts(group).items() if re.search(options.match, case[0])]
            totals: Counter[str] = sum((soak(*case, options.frames) for case in cases[first::every]), Counter())
            print(f"== {group}: {dict(totals)}", flush=True)
            exceptions += totals["exceptions"] + totals["failed_checks"]
    return 1 if exceptions else 0


if __name__ == "__main__":
    sys.exit(main())
