"""A real MuJoCo env whose observations go wrong in ways that repeat under a seed."""

import itertools
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

MODEL = """<mujoco>
  <visual><quality shadowsize="0" offsamples="0"/></visual>
  <worldbody>
    <light pos="0 -2 2"/>
    <geom type="box" size="3 .1 3" pos="0 1 0" rgba=".4 .5 .7 1"/>
    <geom type="sphere" size=".2" pos="2.5 .8 0" rgba="1 1 0 1"/>
    <camera name="arm" pos="0 -2 0" xyaxes="1 0 0 0 0 1"/>
    <camera name="aside" pos="2.5 -.5 0" xyaxes="1 0 0 0 0 1"/>
    <camera name="void" pos="0 -2 0" xyaxes="-1 0 0 0 0 1"/>
    <body><joint axis="0 1 0"/><geom type="box" size=".4 .05 .1" pos=".3 0 0" rgba="1 .4 .1 1"/></body>
  </worldbody>
</mujoco>"""
FRAMES, FIRST_FAULT = itertools.count(1), Path("first-fault.txt")


class Swing(gymnasium.Env):
    """The fault shows from step `step` of each episode, in the frames `first` to `last` of the process."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Box(0, 255, (40, 40, 3), np.uint8)

    def __init__(self, fault="", step=0, first=0, last=10**9, length=99, beside=None, away=()):
        self.fault, self.from_step, self.frames, self.length = fault, step, range(first, last + 1), length
        self.beside, self.away = beside, away
        self.model = mujoco.MjModel.from_xml_string(MODEL)
        self.data, self.renderer = mujoco.MjData(self.model), mujoco.Renderer(self.model, 40, 40)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.data.qpos[0] = 0, self.np_random.uniform(0, 6)
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        self.data.qpos[0] += 0.2
        return self.observe(), 0.0, self.steps >= self.length, False, {}

    def draw(self, camera):
        mujoco.mj_forward(self.model, self.data)
        self.renderer.update_scene(self.data, camera)
        return self.renderer.render()

    def observe(self):
        frame = next(FRAMES)
        fault = self.fault if frame in self.frames and self.steps >= self.from_step else ""
        if fault and not FIRST_FAULT.exists():
            FIRST_FAULT.write_text(str(frame))
        if fault == "unseeded":
            self.data.qpos[0] += np.random.default_rng().normal()
        image = self.draw("void" if fault == "looks away" or self.steps in self.away else "arm")
        self.image = self.image if fault == "frozen" else image * (fault != "black")
        if self.fault == "dead camera":
            return {"front": image, "wrist": image * 0}
        if self.fault == "still camera":
            return {"front": image, "side_camera": self.draw("aside"), "goal_image": image * 0}
        return {"front": self.image, "other_camera": self.draw(self.beside)} if self.beside else self.image

    def close(self):
        self.renderer.close()


def stacked():
    return gymnasium.wrappers.FrameStackObservation(Swing(length=13), 4, padding_type="zero")


def delayed(**arguments):
    return gymnasium.wrappers.DelayObservation(Swing(length=13, **arguments), 2)


def vector(**arguments):
    return gymnasium.vector.SyncVectorEnv([lambda: Swing(**arguments)])


class Game(gymnasium.Env):
    """No MuJoCo, and a black screen for two steps."""

    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.steps = -1
        return self.step(0)[0], {}

    def step(self, action):
        self.steps += 1
        screen = np.full((48, 48, 3), 120, np.uint8)
        screen[10:20, self.steps : self.steps + 6] = 250
        return screen * (self.steps not in (8, 9)), 0.0, False, False, {}


def pendulum_pixels():
    """The wrapper resets the env with no seed, and the camera is aimed at that state for good."""
    env = gymnasium.make("InvertedPendulum-v5", render_mode="rgb_array", width=40, height=40, reset_noise_scale=0.1)
    return gymnasium.wrappers.AddRenderObservation(env)
