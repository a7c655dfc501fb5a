"""Factories for --env."""

import os
import time

import gymnasium
import numpy as np
from guarded import pixel_env


def wrapped_hopper(stack=2):
    return gymnasium.wrappers.FrameStackObservation(pixel_env(), stack)


def torchrl_hopper():
    from torchrl.envs import GymEnv, StepCounter, TransformedEnv

    return TransformedEnv(GymEnv("Hopper-v5", from_pixels=True, width=48, height=48), StepCounter(3))


def stable_baselines_hoppers():
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([pixel_env] * 2)


class Painter(gymnasium.Env):
    """No MuJoCo: a square that walks over stripes, with depth. `grain` is noise that no seed controls."""

    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, grain=0, blank_in_threads=False, colour=200):
        self.grain, self.blank_in_threads, self.colour = grain, blank_in_threads, colour

    def reset(self, seed=None, options=None):
        self.place = np.random.randint(10)  # the global generator, as older envs use
        return self.look(), {}

    def step(self, action):
        self.place += action + 1
        return self.look(), 0, False, False, {}

    def look(self):
        import threading

        frame = np.tile(np.arange(48)[:, None, None] * 3 + 40, (1, 48, 3))
        frame[10:20, self.place : self.place + 8] = self.colour, 40, 40
        frame += np.random.default_rng().integers(-self.grain, self.grain + 1, frame.shape)
        frame *= not self.blank_in_threads or threading.current_thread() is threading.main_thread()
        return {"rgb": frame.clip(0, 255).astype(np.uint8).transpose(2, 0, 1), "depth": frame[..., 0] / np.float32(50)}


class DiesInThreads(Painter):
    def look(self):
        import threading

        if threading.current_thread() is not threading.main_thread():
            os.abort()
        return super().look()


def heavier_gravity(gravity=-9.81, torso=0.05):
    env = pixel_env()
    env.unwrapped.model.opt.gravity[2] = float(os.environ.get("GRAVITY", gravity))
    env.unwrapped.model.geom("torso_geom").size[0] = float(os.environ.get("TORSO", torso))
    return env


def raises():
    print("chatter\n" * 2_000_000)
    raise KeyError("no such robot")


def hangs():
    time.sleep(600)


def blind():
    return gymnasium.make("CartPole-v1")
