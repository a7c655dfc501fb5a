"""Render the sound episodes of the labelled set from real envs, each also as it comes out under two real faults.

Usage: MUJOCO_GL=egl python scripts/accuracy/record.py FOLDER
It records the scenes of whichever libraries are installed, so run it once more with a Python that has robosuite.
"""

from __future__ import annotations

import copy
import importlib.util
import sys
from pathlib import Path
from typing import Any, Callable, NamedTuple

import mujoco
import numpy as np

EPISODES, FRAMES = 5, 32


class Scene(NamedTuple):
    library: str
    task: str
    camera: int | str
    size: tuple[int, int]
    # No rule may be tuned on a scene that is held out.
    held_out: bool = False
    light: float = 1.0
    effort: float = 1.0

    @property
    def name(self) -> str:
        words = [self.task.replace("/", "-"), str(self.camera), "dark" * (self.light < 1), "rest" * (not self.effort)]
        return "-".join(filter(None, words))


SCENES = [
    Scene("dm_control", "walker/walk", 0, (84, 84)),
    Scene("dm_control", "cartpole/swingup", 0, (64, 64)),
    Scene("dm_control", "reacher/easy", 0, (240, 320)),
    Scene("dm_control", "humanoid/run", "egocentric", (64, 64)),
    Scene("dm_control", "cheetah/run", 0, (64, 64), light=0.15),
    Scene("dm_control", "point_mass/easy", 0, (64, 64), effort=0),
    Scene("gymnasium", "InvertedPendulum-v5", -1, (84, 84)),
    Scene("gymnasium", "Ant-v5", "track", (32, 32)),
    Scene("gymnasium", "Reacher-v5", -1, (64, 64)),
    Scene("robosuite", "Lift", "agentview", (84, 84)),
    Scene("robosuite", "Lift", "robot0_eye_in_hand", (84, 84)),
    Scene("dm_control", "finger/spin", 0, (96, 96), True),
    Scene("dm_control", "ball_in_cup/catch", 0, (120, 160), True),
    Scene("dm_control", "quadruped/walk", "egocentric", (64, 64), True),
    Scene("dm_control", "manipulator/bring_ball", "hand", (84, 84), True),
    Scene("dm_control", "hopper/hop", 0, (84, 84), True, light=0.2),
    Scene("dm_control", "cartpole/balance", 1, (64, 64), True, effort=0),
    Scene("gymnasium", "Pusher-v5", -1, (96, 96), True),
    Scene("gymnasium", "HalfCheetah-v5", "track", (48, 48), True),
    Scene("gymnasium", "Walker2d-v5", "track", (224, 224), True),
    Scene("robosuite", "Door", "agentview", (128, 128), True),
    Scene("robosuite", "Stack", "robot0_eye_in_hand", (64, 64), True),
]


class Env(NamedTuple):
    model: Any
    data: Any
    actions: int
    reset: Callable[[int], Any]
    step: Callable[[Any], Any]


def make(scene: Scene) -> Env:
    if scene.library == "dm_control":
        from dm_control import suite

        dm = suite.load(*scene.task.split("/"), task_kwargs={"random": 0})
        return Env(dm.physics.model.ptr, dm.physics.data.ptr, dm.action_spec().shape[0], lambda _: dm.reset(), dm.step)
    if scene.library == "gymnasium":
        import gymnasium

        gym: Any = gymnasium.make(scene.task).unwrapped
        return Env(gym.model, gym.data, gym.model.nu, lambda seed: gym.reset(seed=seed), gym.step)
    import robosuite

    np.random.seed(0)
    options = {"has_offscreen_renderer": False, "use_camera_obs": False, "hard_reset": False, "seed": 0}
    robo = robosuite.make(scene.task, robots="Panda", **options)
    return Env(robo.sim.model._model, robo.sim.data._data, robo.action_dim, lambda _: robo.reset(), robo.step)


def play(scene: Scene, env: Env) -> Any:
    """The states of smooth random movements."""
    random, states = np.random.default_rng(0), np.zeros((EPISODES, FRAMES, env.model.nq))
    for episode in range(EPISODES):
        env.reset(episode)
        action = random.uniform(-1, 1, env.actions)
        for frame in range(FRAMES):
            states[episode, frame] = env.data.qpos
            action = (0.8 * action + random.normal(0, 0.4, env.actions)).clip(-1, 1)
            env.step(scene.effort * action)
    return states


def film(model: Any, camera: int | str, size: tuple[int, int], states: Any, hidden_group: int | None) -> Any:
    data, option = mujoco.MjData(model), mujoco.MjvOption()
    if hidden_group is not None:
        option.geomgroup[hidden_group] = option.sitegroup[:] = 0
    frames = np.zeros((*states.shape[:2], *size, 3), np.uint8)
    with mujoco.Renderer(model, *size) as renderer:
        for place in np.ndindex(states.shape[:2]):
            data.qpos[:] = states[place]
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, camera, option)
            frames[place] = renderer.render()
    return frames


def record(scene: Scene, folder: Path) -> None:
    env = make(scene)
    states, model = play(scene, env), copy.copy(env.model)
    model.vis.quality.shadowsize, model.vis.quality.offsamples = 256, 0
    model.vis.global_.offheight, model.vis.global_.offwidth = scene.size
    lights = model.vis.headlight
    for colours in (model.light_diffuse, model.light_ambient, model.light_specular, lights.diffuse, lights.ambient):
        colours *= scene.light
    # What is drawn when moving bodies are lost, and with the textures of another model's GL context.
    bare, foreign, random = copy.copy(model), copy.copy(model), np.random.default_rng(1)
    moving = model.body_weldid[model.geom_bodyid] > 0
    bare.geom_rgba[moving], bare.geom_matid[moving] = 0, -1
    foreign.tex_data[:] = 255 - np.roll(foreign.tex_data, 1)
    for colours in (foreign.geom_rgba, foreign.mat_rgba):
        colours[:, :3] = random.uniform(0.1, 1, colours[:, :3].shape)
    hidden = 0 if scene.library == "robosuite" else None
    frames = {
        name: film(each, scene.camera, scene.size, states[:count], hidden)
        for name, each, count in (("frames", model, EPISODES), ("bare", bare, 1), ("foreign", foreign, 1))
    }
    facts = {"held_out": scene.held_out, "camera": scene.camera, "mujoco": mujoco.__version__, "states": states}
    np.savez(folder / f"{scene.name}.npz", **facts, **frames)
    if hidden is None:
        mujoco.mj_saveModel(model, str(folder / f"{scene.name}.mjb"))


if __name__ == "__main__":
    (out := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for each in SCENES:
        if importlib.util.find_spec(each.library) and not (out / f"{each.name}.npz").exists():
            record(each, out)
