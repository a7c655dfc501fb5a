"""Envs with no base class, in the forms that people write them, and small ones of LIBERO's shape."""

import collections
import contextlib

import numpy as np
import rigs

TimeStep = collections.namedtuple("TimeStep", "step_type reward observation")
Cameras = collections.namedtuple("Cameras", "front")
# By name: from the frame to what `reset` returns, and from the frame and the flag to what `step` returns.
FORMS = {
    "four": (lambda frame: frame, lambda frame, done: (frame, 0.0, done, {})),
    "five": (lambda frame: ({"rgb": frame}, {}), lambda frame, done: ({"rgb": frame}, 0.0, done, False, {})),
    "named": (Cameras, lambda frame, done: (Cameras(frame), 0.0, done, {})),
    "list": (lambda frame: [{"rgb": frame}], lambda frame, done: ([{"rgb": frame}], 0.0, done, {})),
    "time step": (lambda frame: TimeStep(0, 0, frame), lambda frame, done: TimeStep(1, 0, frame)),
    "dreamer": (
        lambda frame: {"image": frame, "is_first": True},
        lambda frame, done: {"image": frame, "is_last": done},
    ),
}


class Duck:
    """Like robosuite, it makes its GL context current only once."""

    def __init__(self, form="four", tiles=".2 .3 .6", rig="raw"):
        self.form, self._step = form, 0
        self.rig = rigs.RIGS[rig](rigs.xml().replace(".2 .3 .6", tiles))
        self.model = self.rig.model

    def reset(self):
        self._step, self.rig.data.qpos[0] = 0, np.random.uniform(-1, 1)
        self.rig.forward()
        return FORMS[self.form][0](self.rig.frame())

    def step(self, action):
        self._step += 1
        self.rig.data.ctrl[:] = action
        self.rig.step(5)
        return FORMS[self.form][1](self.rig.frame(), self._step == 50)

    def show(self, angle):
        self.rig.data.qpos[0] = angle
        self.rig.forward()
        return FORMS[self.form][0](self.rig.frame())

    def close(self):
        self.rig.gl.make_current()
        self.rig.close()


class Task:
    """It holds the real env as `env`, and its reset tries again after any exception."""

    def __init__(self, tiles=".2 .3 .6"):
        self.env = Duck("five", tiles)

    def seed(self, seed):
        np.random.seed(seed)

    def reset(self):
        for _ in range(20):
            with contextlib.suppress(Exception):
                return self.env.reset()[0]
        return None

    def step(self, action):
        observation, reward, done, _, info = self.env.step(action)
        return observation, reward, done, info

    def set_init_state(self, angle):
        return self.env.show(angle)[0]

    def close(self):
        self.env.close()
        del self.env


class Tasks:
    """A batch that gives an array of dicts. `spoil` stands for a fault in a worker process."""

    def __init__(self, count=2):
        self.env_num, self.spoil, self._tasks = count, None, [Task() for _ in range(count)]
        self.action_spec = [-1], [1]

    def __len__(self):
        return self.env_num

    def _each(self, call, id):
        results = []
        for task in (self._tasks[index] for index in (range(self.env_num) if id is None else id)):
            task.env.rig.gl.make_current()
            results.append(call(task))
        return results

    def _stacked(self, observations):
        if self.spoil is not None:
            observations[self.spoil] = {"rgb": 0 * observations[self.spoil]["rgb"]}
        return np.stack(observations)

    def reset(self, id=None):
        return self._stacked(self._each(Task.reset, id))

    def set_init_state(self, angle):
        return self._stacked(self._each(lambda task: task.set_init_state(angle), None))

    def step(self, actions, id=None):
        observations, *rest = zip(*self._each(lambda task: task.step(actions[0]), id))
        return (self._stacked(list(observations)), *map(np.stack, rest))


class Strict:
    """A wrapper as Dreamer's are, for which a missing attribute is a ValueError."""

    def __init__(self, spoil=1):
        self._env, self._spoil = Duck("dreamer"), spoil
        self.act_space = {"action": collections.namedtuple("Space", "sample")(lambda: 1)}

    def __getattr__(self, name):
        try:
            return getattr(self._env, name)
        except AttributeError:
            raise ValueError(name) from None

    def step(self, action):
        result = self._env.step(action["action"])
        return {**result, "image": result["image"] * np.uint8(self._spoil)}


def guarded_and_late():
    import pixel_envs

    import render_check

    return render_check.guard(pixel_envs.Swing("lags"))


def no_env():
    return collections.OrderedDict()
