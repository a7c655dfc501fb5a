"""With the collector off, what is left of an env once it has been closed and dropped.

Usage: lifetimes.py FAMILY... It fails if a guard, or anything that came from it, leaves more than the env does alone.
"""

import gc
import sys
import warnings
import weakref

import ducks
import mujoco
import numpy as np
import rigs

import render_check

WATCHED = {}


class Spoilt(ducks.Duck):
    """From its eighth step on, it goes wrong in the way that `how` says."""

    how = ""

    def __init__(self):
        super().__init__("five")
        self.data = self.rig.data
        WATCHED.update(env=weakref.ref(self), **parts_of(self.model, self.data, self.rig.context))

    def step(self, action):
        if self._step >= 8 and self.how == "context":
            mujoco.GLContext(8, 8).make_current()
        if self._step >= 8 and self.how == "state":
            self.rig.data.qpos[0] += 1
            return {"rgb": self.rig.frame()}, 0.0, False, False, {}
        observation, *rest = super().step(1)
        observation["rgb"] = observation["rgb"] * np.uint8(self._step <= 8 or self.how != "black")
        WATCHED["frame"] = weakref.ref(observation["rgb"])
        return (observation, *rest)


def parts_of(model, data, context):
    return {"model": weakref.ref(model), "data": weakref.ref(data), "context": weakref.ref(context)}


def gym_env():
    import gymnasium

    class Env(Spoilt, gymnasium.Env):
        action_space = gymnasium.spaces.Box(-1, 1, (1,))
        observation_space = gymnasium.spaces.Dict(rgb=gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8))

        def reset(self, **_):
            return super().reset()

    return Env()


def gym_vector():
    import gymnasium

    class Batch(gymnasium.vector.VectorEnv):
        num_envs = 1

        def __init__(self):
            self.envs = [gym_env()]

        def reset(self, **_):
            return {"rgb": self.envs[0].reset()[0]["rgb"][None]}, {}

        def step(self, _):
            return {"rgb": self.envs[0].step(1)[0]["rgb"][None]}, *np.zeros((3, 1), bool), {}

        def close_extras(self, **_):
            self.envs[0].close()

    return Batch()


def sb3():
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([gym_env])


def torch_rl():
    import torch
    from tensordict import TensorDict
    from torchrl.data import Composite, Unbounded
    from torchrl.envs import EnvBase

    class Env(EnvBase):
        def __init__(self):
            super().__init__()
            self.inner = Spoilt()
            self.observation_spec = Composite(rgb=Unbounded((64, 64, 3), dtype=torch.uint8))

        def _reset(self, _):
            return TensorDict(rgb=torch.tensor(self.inner.reset()[0]["rgb"].copy()))

        def _step(self, _):
            return TensorDict(rgb=torch.tensor(self.inner.step(1)[0]["rgb"].copy()), reward=[0.0], done=[False])

        def _set_seed(self, _):
            pass

        def close(self, **_):
            self.inner.close()

    return Env()


def dm():
    import dm_env

    class Env(Spoilt, dm_env.Environment):
        observation_spec = action_spec = None

        def reset(self):
            return dm_env.restart(super().reset()[0])

        def step(self, action):
            return dm_env.transition(0.0, super().step(action)[0])

    return Env()


def robosuite():
    import robosuite

    env = robosuite.make("Lift", robots="Panda", camera_heights=32, camera_widths=32, hard_reset=False)
    env.sim.model.vis.quality.shadowsize = 0
    WATCHED.update(env=weakref.ref(env), model=weakref.ref(env.sim.model._model))
    return env


def renderer():
    model = mujoco.MjModel.from_xml_string(rigs.xml())
    made = mujoco.Renderer(model, 64, 64)
    WATCHED.update(env=weakref.ref(made), model=weakref.ref(model))
    return made


def physics():
    made = rigs.DmControl(rigs.xml()).physics
    WATCHED.update(env=weakref.ref(made), model=weakref.ref(made.model.ptr), data=weakref.ref(made.data.ptr))
    return made


FAMILIES = {"plain": Spoilt, **{each.__name__: each for each in (gym_env, gym_vector, sb3, torch_rl, dm)}}
WITH_OWN_STATE = {each.__name__: each for each in (robosuite, renderer, physics)}


def left_of(family, how, on_fault, kept):
    """Whatever the guard hands over stays in `kept`: its faults, its warnings, and the guard itself."""
    WATCHED.clear()
    Spoilt.how = how
    env = {**FAMILIES, **WITH_OWN_STATE}[family]()
    if on_fault:
        env = render_check.guard(env, on_fault=kept.append if on_fault == "call" else on_fault)
        kept.append(env.render_guard)
    data = mujoco.MjData(env.model) if family == "renderer" else None
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("error" if on_fault == "warn" else "always", render_check.RenderWarning)
        try:
            step = env.reset() if hasattr(env, "reset") else None
            for count in range(12 if family != "robosuite" else 2):
                if family == "renderer":
                    data.qpos[0] = count
                    (mujoco.mj_forward if count < 8 or not how else slice)(env.model, data)
                    env.update_scene(data, 0)
                    WATCHED.update(frame=weakref.ref(env.render().base or data), data=weakref.ref(data))
                elif family == "physics":
                    env.data.qpos[0] = count
                    (mujoco.mj_forward if count < 8 or not how else slice)(env.model.ptr, env.data.ptr)
                    env.render(64, 64, 0)
                elif family == "robosuite":
                    env.sim.data.qpos[0] += bool(how)
                    env.sim.render(32, 32, camera_name="agentview")
                    env._get_observations(force_update=True)
                elif family == "torch_rl":
                    env.rand_step(step)
                else:
                    env.step(np.ones((1, 1)))
        except (render_check.RenderFault, render_check.RenderWarning) as fault:
            # Those that libraries' own frames have seen hold those frames, as any exception does.
            kept.append(fault if family not in ("torch_rl", "robosuite") else None)
    kept += told
    faults = env.render_guard.counters["faults"] + env.render_guard.counters["repairs"] if on_fault else 0
    assert bool(faults) == bool(how and on_fault), (family, how, on_fault)
    (env.free if family == "physics" else env.close)()
    env = data = step = None
    return {name for name, reference in WATCHED.items() if reference() is not None}


def check(family):
    left_of(family, "", None, [])  # a library's first import may hold on to the frames that asked for it
    gc.collect()
    alone = left_of(family, "", None, [])
    # These libraries have cycles or caches of their own.
    assert not alone or family in ("torch_rl", "robosuite", "physics"), (family, alone)
    for how in ("", "black", "context", "state") if family in FAMILIES else ("", "state"):
        for on_fault in ("raise", "warn", "flag", "repair", "call") if how and family != "robosuite" else ("raise",):
            gc.collect()
            left = left_of(family, how, on_fault, kept := [])
            assert left <= alone, (family, how, on_fault, left, kept)
            gc.collect()
            assert WATCHED["env"]() is None, (family, how, on_fault, kept)
    print(family, "alone:", sorted(alone))


if __name__ == "__main__":
    gc.disable()
    for each in sys.argv[1:]:
        check(each)
