"""Record the two sides of parity's cases: datasets to train on, and first frames of other seeds, some of changed envs.

Usage: MUJOCO_GL=egl python scripts/accuracy/record_parity.py FOLDER [--only REGEX]
It needs robosuite, Meta-World, gym-aloha, h5py and LeRobot. gym-aloha is kept out of all tuning.
"""

from __future__ import annotations

import argparse
import gc
import re
from pathlib import Path
from typing import Any, Callable

import numpy as np

_EPISODES, _STEPS, _SIDE = 6, 5, 128
TASKS = {
    "robosuite": ("Lift", "Stack", "Door", "PickPlaceCan", "NutAssemblySquare"),
    "metaworld": ("push-v3", "reach-v3", "drawer-open-v3", "hammer-v3"),
    "aloha": ("Insertion", "TransferCube"),
}


class Robosuite:
    cameras = ("agentview", "robot0_eye_in_hand")

    def __init__(self, task: str) -> None:
        import robosuite

        sizes = {"camera_names": self.cameras, "camera_heights": _SIDE, "camera_widths": _SIDE}
        self.env = robosuite.make(task, robots="Panda", hard_reset=False, ignore_done=True, **sizes)
        self.model, self.data = self.env.sim.model._model, self.env.sim.data._data

    def play(self, _seed: int, steps: int) -> Any:
        self.env.reset()
        for _ in range(steps):
            yield {each: self.env.sim.render(_SIDE, _SIDE, camera_name=each)[::-1] for each in self.cameras}
            self.env.step(np.random.uniform(-1, 1, 7))


class MetaWorld:
    cameras = ("corner", "topview", "behindGripper")

    def __init__(self, task: str) -> None:
        import metaworld
        import mujoco

        self._tasks = (benchmark := metaworld.MT1(task, seed=0)).train_tasks
        self.env = benchmark.train_classes[task]()
        self.model, self.data = self.env.model, self.env.data
        self.model.vis.quality.shadowsize = 1024
        self._renderer = mujoco.Renderer(self.model, _SIDE, _SIDE)

    def play(self, seed: int, steps: int) -> Any:
        self.env.set_task(self._tasks[seed % len(self._tasks)])
        self.env.reset()
        for _ in range(steps):
            yield {
                each: self._renderer.update_scene(self.data, each) or self._renderer.render() for each in self.cameras
            }
            self.env.step(np.random.uniform(-1, 1, 4))


class Aloha:
    cameras = ("top", "angle")

    def __init__(self, task: str) -> None:
        import gym_aloha  # noqa: F401
        import gymnasium

        make: Any = gymnasium.make
        self.env = make(f"gym_aloha/Aloha{task}-v0", obs_type="pixels").unwrapped
        self._physics = self.env._env.physics
        self.model, self.data = self._physics.model.ptr, self._physics.data.ptr
        self.model.vis.quality.shadowsize = 1024

    def play(self, seed: int, steps: int) -> Any:
        self.env.reset(seed=seed)
        for _ in range(steps):
            yield {each: self._physics.render(120, 160, each) for each in self.cameras}
            self._physics.set_control(self.data.ctrl + np.random.normal(0, 0.05, self.model.nu))
            self._physics.step(10)


def _move(model: Any, camera: int) -> None:
    model.cam_pos[camera] += 0.04, 0.05, 0.03


def _widen(model: Any, camera: int) -> None:
    model.cam_fovy[camera] *= 1.2


def _dim(model: Any, _camera: int) -> None:
    for each in (model.light_diffuse, model.light_ambient, model.vis.headlight.diffuse, model.vis.headlight.ambient):
        each[:] *= 0.6


def _repaint(model: Any, _camera: int) -> None:
    model.mat_rgba[:, :3] *= np.random.default_rng(0).uniform(0.3, 1, (model.nmat, 3))


CHANGES: dict[str, Callable[[Any, int], None]] = {"moved": _move, "wider": _widen, "dim": _dim, "repainted": _repaint}
_CHANGED = ("cam_pos", "cam_fovy", "light_diffuse", "light_ambient", "mat_rgba")


def _write_robomimic(path: Path, episodes: list[list[Any]], states: list[Any], model: str) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        for number, frames in enumerate(episodes):
            group = file.create_group(f"data/demo_{number}")
            group.update({f"obs/{key}_image": [each[key] for each in frames] for key in frames[0]})
            group["states"], group.attrs["model_file"] = states[number], model


def _write_lerobot(path: Path, episodes: list[list[Any]], states: list[Any]) -> None:
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    names = ["height", "width", "channels"]
    features = {
        f"observation.images.{k}": {"dtype": "video", "shape": v.shape, "names": names}
        for k, v in episodes[0][0].items()
    }
    features["observation.state"] = {"dtype": "float32", "shape": (7,), "names": None}
    dataset = LeRobotDataset.create("local/parity", 10, features, root=path)
    for frames, own in zip(episodes, states):
        for frame, state in zip(frames, own):
            images = {f"observation.images.{key}": np.ascontiguousarray(each) for key, each in frame.items()}
            dataset.add_frame({**images, "observation.state": np.float32(state[1:8]), "task": "move"})
        dataset.save_episode(parallel_encoding=False)
    dataset.finalize()


def record(folder: Path, library: str, task: str) -> None:
    np.random.seed(0)
    sim: Any = {"robosuite": Robosuite, "metaworld": MetaWorld, "aloha": Aloha}[library](task)
    model, episodes, states = sim.model, [], []
    for seed in range(_EPISODES):
        steps = [(frame, np.r_[sim.data.time, sim.data.qpos, sim.data.qvel]) for frame in sim.play(seed, _STEPS)]
        episodes.append([frame for frame, _ in steps])
        states.append([state for _, state in steps])
    folder.mkdir(parents=True)
    _write_robomimic(
        folder / "robomimic.hdf5", episodes, states, sim.env.sim.model.get_xml() if library == "robosuite" else ""
    )
    _write_lerobot(folder / "lerobot", episodes, states)
    firsts: dict[str, Any] = {}
    for name in ("sound", "sound again", *CHANGES):
        kept = [
            (each, each.copy())
            for each in (
                *(getattr(model, field) for field in _CHANGED),
                model.vis.headlight.diffuse,
                model.vis.headlight.ambient,
            )
        ]
        if name in CHANGES:
            CHANGES[name](model, model.camera(sim.cameras[0]).id)
        frames = [next(sim.play(10 + len(firsts) + seed, 1)) for seed in range(3)]
        firsts.update({f"{name}/{key}": [each[key] for each in frames] for key in sim.cameras})
        for array, values in kept:
            array[:] = values
    np.savez_compressed(folder / "evaluation.npz", **firsts)
    getattr(sim, "_renderer", sim.env).close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    for library, task in ((library, task) for library, tasks in TASKS.items() for task in tasks):
        if re.search(options.only, name := f"{library}-{task}") and not (options.folder / name).exists():
            record(options.folder / name, library, task)
            gc.collect()
