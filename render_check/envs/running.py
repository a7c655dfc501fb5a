"""The user's env or model, made and driven: the same few calls for every family, as `--env` and `memory` need them."""

from __future__ import annotations

import abc
import copy
import math
import sys
import weakref
from functools import partial
from typing import Any, Callable

import numpy as np

from render_check.envs import inside
from render_check.envs.attributes import attribute
from render_check.envs.families import family_of
from render_check.envs.family import Cameras
from render_check.envs.making import make_env
from render_check.envs.results import as_batch
from render_check.envs.spec import USER_ENV_SIZE, EnvSpec
from render_check.frames.finder import BARE, leaves, looks_like_image
from render_check.sim.cameras import Size, camera_names
from render_check.sim.model_file import load_model
from render_check.sim.state import joint_fractions

_SLIDE, _HINGE = 2, 3
# The open envs whose library allows no other beside them, with its reason.
_only_ones: weakref.WeakKeyDictionary[Running, str] = weakref.WeakKeyDictionary()


class OnlyOneEnv(Exception):
    """The message says which library forbids a second env."""


class Running(abc.ABC):
    """`native` is the library's own object: the thing that users keep, copy and close."""

    native: Any
    observation: Any = None
    # How often `step` has had to begin an episode.
    episodes_ended = 0

    def __init__(self, spec: EnvSpec, size: Size) -> None:
        self.spec, self.size = spec, size

    @abc.abstractmethod
    def reset(self, seed: int) -> None: ...

    @abc.abstractmethod
    def step(self, seed: int) -> None:
        """With a random action, and a reset if the episode ends."""

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def second_model_api(self) -> str | None: ...

    @abc.abstractmethod
    def _model_cameras(self) -> Cameras: ...

    def render_methods(self) -> Cameras:
        return {}

    def observed_images(self) -> dict[str, Any]:
        return {key or BARE: array for key, array in leaves(self.observation) if looks_like_image(key, array, 0)}

    def cameras(self) -> Cameras:
        """Those that the user has named. Otherwise a factory's own images, or every camera of any other env."""
        own: Cameras = {name: partial(_same, array) for name, array in self.observed_images().items()}
        own.update(self.render_methods())
        if own and self.spec.factory and not self.spec.cameras:
            return own
        everything = {**own, **self._model_cameras()}
        if unknown := [name for name in self.spec.cameras if name not in everything]:
            raise LookupError(f"there is no camera {unknown[0]!r}; choose from {', '.join(everything)}")
        return {name: everything[name] for name in self.spec.cameras or everything}

    def duplicate(self, how: Callable[[Any], Any]) -> Running:
        twin = copy.copy(self)
        twin.native = how(self.native)
        return twin


def _same(value: Any) -> Any:
    return value


class RunningEnv(Running):
    def __init__(self, spec: EnvSpec, size: Size, native: Any) -> None:
        super().__init__(spec, size)
        self.native = native
        self._family, self._is_batch = family_of(self.native), bool(inside.batch_size(self.native))
        self._takes_tensors = any(each.takes_tensors for each in inside.families_within(native))
        if not self._family.reset:
            raise TypeError(f"a {type(self.native).__name__} is not an env, as it has no reset or step method")

    @classmethod
    def around(cls, native: Any) -> RunningEnv:
        """An env that the user has made."""
        return cls(EnvSpec("module", type(native).__name__), USER_ENV_SIZE, native)

    def _observe(self, observation: Any) -> None:
        self.observation = as_batch(observation) if self._is_batch else observation

    def reset(self, seed: int) -> None:
        assert self._family.reset
        self._observe(self._family.read_reset(self._family.reset(self.native, seed)))

    def step(self, seed: int) -> None:
        family = self._family
        if family.step:
            moment = family.read_step(family.step(self.native, self.observation, seed))
        else:
            assert family.random_action
            action = family.random_action(self.native, seed)
            if self._takes_tensors:
                torch, inner = sys.modules["torch"], attribute(self.native, "unwrapped", self.native)
                action = torch.as_tensor(action, dtype=torch.float32, device=inner.device)
            moment = family.read_step(self.native.step(action))
        self._observe(moment.observation)
        self.episodes_ended += moment.needs_reset or moment.is_first
        if moment.needs_reset:
            self.reset(seed)

    def close(self) -> None:
        _only_ones.pop(self, None)
        self._family.close(self.native)

    def second_model_api(self) -> str | None:
        return self._family.second_model_api(self.native)

    def render_methods(self) -> Cameras:
        return self._family.render_methods(self.native)

    def _model_cameras(self) -> Cameras:
        return self._family.cameras(self.native, self.size)


class RunningModel(Running):
    """A bare model in a mujoco.Renderer. Its joints are posed directly, and a free camera circles it."""

    def __init__(self, spec: EnvSpec, size: Size, *, rendering: bool) -> None:
        import mujoco

        super().__init__(spec, size)
        self._model = load_model(spec.source)
        buffer = self._model.vis.global_
        buffer.offwidth, buffer.offheight = max(buffer.offwidth, size[0]), max(buffer.offheight, size[1])
        self._data, self._free = mujoco.MjData(self._model), mujoco.MjvCamera()
        self.native = mujoco.Renderer(self._model, size[1], size[0]) if rendering else None

    def reset(self, seed: int) -> None:
        import mujoco

        model, fractions = self._model, joint_fractions(seed % 100_003, self._model.njnt + 1)
        for joint in np.flatnonzero(np.isin(model.jnt_type, (_SLIDE, _HINGE))):
            address = model.jnt_qposadr[joint]
            reach = 0.4 if model.jnt_type[joint] == _HINGE else model.stat.extent / 20
            low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-math.inf, math.inf)
            self._data.qpos[address] = np.clip(model.qpos0[address] + reach * (2 * fractions[joint] - 1), low, high)
        mujoco.mj_forward(model, self._data)
        mujoco.mjv_defaultFreeCamera(model, self._free)
        self._free.azimuth += 60 * fractions[-1] - 30

    step = reset

    def close(self) -> None:
        getattr(self.native, "close", lambda: None)()  # an early Renderer has none

    def second_model_api(self) -> str | None:
        return "mujoco"

    def _model_cameras(self) -> Cameras:
        def render(camera: Any) -> Any:
            self.native.update_scene(self._data, camera)
            return self.native.render()

        fixed = {name: partial(render, index) for index, name in enumerate(camera_names(self._model))}
        return {"free": partial(render, self._free), **fixed}


def start(spec: EnvSpec, size: Size, seed: int, *, rendering: bool = True) -> Running:
    """Only a model can be made without rendering here; an env needs arguments of its own for that."""
    if spec.kind == "model":
        return RunningModel(spec, size, rendering=rendering)
    for reason in _only_ones.values():
        raise OnlyOneEnv(reason)
    env = RunningEnv(spec, size, make_env(spec, size, seed))
    if reason := max((each.only_one for each in inside.families_within(env.native)), default=""):
        _only_ones[env] = reason
    return env
