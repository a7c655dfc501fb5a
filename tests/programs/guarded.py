"""Envs for the guard's tests. They live in a module so that workers can import them."""

import gymnasium
import numpy as np
from hazards import gym_env

import render_check

ACTION = np.full(3, 0.5, np.float32)


def pixel_env(name="Hopper-v5"):
    if hasattr(gymnasium.wrappers, "AddRenderObservation"):
        return gymnasium.wrappers.AddRenderObservation(gym_env(name))
    return gymnasium.wrappers.PixelObservationWrapper(gym_env(name))


def evaluate(name="Hopper-v5"):
    env = gym_env(name)
    env.render()
    env.close()


class EvaluatesAtStepThree(gymnasium.Wrapper):
    count = 0

    def step(self, action):
        self.count += 1
        if self.count == 3:
            evaluate(self.spec.id)
        return self.env.step(action)


def doomed():
    return EvaluatesAtStepThree(pixel_env())


def doomed_and_guarded():
    return render_check.guard(doomed())
