"""Envs with a real leak that can be turned off."""

import os
import time

import gymnasium
import mujoco
import numpy as np

XML = """<mujoco><visual><quality shadowsize="512" offsamples="0"/></visual><worldbody><light pos="0 0 3"/>
<body><joint/><geom size=".3" pos=".2 0 0"/></body></worldbody></mujoco>"""
KEPT = []


class Leaky(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, leak=None, pixels=False, render_mode="rgb_array"):
        self.leak, self.pixels, self.render_mode, self.renderer = leak, pixels, render_mode, None
        self.model = mujoco.MjModel.from_xml_string(XML)
        self.data = mujoco.MjData(self.model)

    def reset(self, seed=None, options=None):
        self.steps, self.episode = 0, []
        if self.leak == "descriptor":
            KEPT.append(os.open(os.devnull, os.O_RDONLY))
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        mujoco.mj_step(self.model, self.data)
        if self.leak == "step":
            KEPT.append(np.ones(20_000, np.uint8))
        if self.leak == "episode":
            self.episode.append(np.ones(200_000, np.uint8))
        return self.observe(), 0, False, self.steps == 25 and self.leak != "episode", {}

    def observe(self):
        return self.render() if self.pixels else self.data.qpos.copy()

    def render(self):
        if self.renderer is None:
            self.renderer = mujoco.Renderer(self.model, 84, 84)  # the kept line
        self.renderer.update_scene(self.data)
        frame = self.renderer.render()
        if self.leak == "frame":
            KEPT.append(frame.copy())
        return frame

    def close(self):
        if self.leak == "renderer":
            KEPT.append(self.renderer)
        elif self.renderer:
            self.renderer.close()


class Garbage(gymnasium.Env):
    """No MuJoCo. Each one is in a reference cycle that has grown old, so only a full collection frees it."""

    action_space = gymnasium.spaces.Discrete(2)
    render_mode = "rgb_array"

    def __init__(self, size=3_000_000):
        import gc

        self.buffer, self.cycle = np.ones(size, np.uint8), self
        gc.collect(1)

    def reset(self, seed=None, options=None):
        time.sleep(0.02)
        return np.zeros(3), {}

    def step(self, action):
        return np.zeros(3), 0, False, False, {}

    def render(self):
        return np.full((32, 32, 3), 90, np.uint8)
