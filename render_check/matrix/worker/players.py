"""Resetting, stepping and photographing each family of env, and posing a bare model."""

import abc
import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from render_check.matrix.scenes import Size, joint_fractions

Cameras = dict[str, Callable[[], Any]]
_SLIDE, _HINGE = 2, 3


def _camera_names(model: Any) -> list[str]:
    import mujoco

    return [mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_CAMERA, index) or str(index) for index in range(model.ncam)]


class Player(abc.ABC):
    """Holds no env, so that a pattern decides when one dies. `reset` and `step` return the observation."""

    # The API in which a second model is made, to stand beside this env.
    partner: str | None = None

    def __init__(self, size: Size) -> None:
        self.size = size
        # How often `step` has had to reset.
        self.episodes_ended = 0

    @abc.abstractmethod
    def reset(self, env: Any, seed: int) -> Any: ...

    @abc.abstractmethod
    def step(self, env: Any, seed: int) -> Any:
        """With a random action, and a reset if the episode ends."""

    def own_view(self, env: Any) -> Cameras:
        """What the env renders when asked, beyond its observations."""
        return {}

    def cameras(self, env: Any) -> Cameras:
        """Each camera of its MuJoCo model, rendered through the env's own context."""
        return {}

    def close(self, env: Any) -> None:
        getattr(env, "close", lambda: None)()


class GymPlayer(Player):
    def reset(self, env: Any, seed: int) -> Any:
        self.partner = "gymnasium" if hasattr(getattr(env, "unwrapped", env), "mujoco_renderer") else None
        return env.reset(seed=seed)[0]

    def step(self, env: Any, seed: int) -> Any:
        space = copy.deepcopy(env.action_space)
        space.seed(seed)
        observation, _, terminated, truncated, _ = env.step(space.sample())
        ended = not hasattr(env, "num_envs") and np.ndim(terminated) == 0 and (terminated or truncated)
        self.episodes_ended += bool(ended)
        return env.reset(seed=seed)[0] if ended else observation

    def own_view(self, env: Any) -> Cameras:
        return {"render()": env.render} if getattr(env, "render_mode", None) not in (None, "human", "ansi") else {}

    def cameras(self, env: Any) -> Cameras:
        inner = getattr(env, "unwrapped", env)
        if not hasattr(inner, "mujoco_renderer") or not self.own_view(env):
            return {}

        def shoot(index: int) -> Any:
            # 0.29 reads the camera from the env, and 1.x from its renderer.
            holder = inner.mujoco_renderer if hasattr(inner.mujoco_renderer, "camera_id") else inner
            before, holder.camera_id = holder.camera_id, index
            try:
                return inner.render()
            finally:
                holder.camera_id = before

        return {name: partial(shoot, index) for index, name in enumerate(_camera_names(inner.model))}


class DmPlayer(Player):
    partner = "dm_control"

    def reset(self, env: Any, seed: int) -> Any:
        for random in (getattr(getattr(env, "task", None), "random", None), getattr(env, "random_state", None)):
            if isinstance(random, np.random.RandomState):
                random.seed(seed)
        return env.reset().observation

    def step(self, env: Any, seed: int) -> Any:
        spec = env.action_spec()
        low, high = (
            np.clip(getattr(spec, name, limit), -1e3, 1e3) for name, limit in (("minimum", -1), ("maximum", 1))
        )
        moment = env.step(np.random.default_rng(seed).uniform(low, high, spec.shape).astype(spec.dtype))
        self.episodes_ended += moment.first()
        return moment.observation

    def cameras(self, env: Any) -> Cameras:
        if not hasattr(env, "physics"):
            return {}
        names = dict(enumerate(_camera_names(env.physics.model.ptr))) or {-1: "free"}
        return {name: partial(env.physics.render, self.size[1], self.size[0], index) for index, name in names.items()}

    def close(self, env: Any) -> None:
        super().close(env)
        if hasattr(env, "physics"):
            env.physics.free()


class RobosuitePlayer(Player):
    def reset(self, env: Any, seed: int) -> Any:
        # In place, because its samplers hold the same generator.
        if isinstance(getattr(env, "rng", None), np.random.Generator):
            env.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        return env.reset()

    def step(self, env: Any, seed: int) -> Any:
        observation, _, done, _ = env.step(np.random.default_rng(seed).uniform(*env.action_spec))
        self.episodes_ended += bool(done)
        return self.reset(env, seed) if done else observation

    def cameras(self, env: Any) -> Cameras:
        return {name: partial(env.sim.render, *self.size, camera_name=name) for name in env.sim.model.camera_names}


class ModelPlayer(Player):
    """Its "env" is a mujoco.Renderer. Joints are posed directly, and a free camera circles."""

    partner = "mujoco"

    def __init__(self, path: str, size: Size) -> None:
        import mujoco

        super().__init__(size)
        load = mujoco.MjModel.from_binary_path if path.lower().endswith(".mjb") else mujoco.MjModel.from_xml_path
        self.model = load(path)
        buffer = self.model.vis.global_
        buffer.offwidth, buffer.offheight = max(buffer.offwidth, size[0]), max(buffer.offheight, size[1])
        self._data, self._free = mujoco.MjData(self.model), mujoco.MjvCamera()

    def reset(self, env: Any, seed: int) -> None:
        import mujoco

        model, fractions = self.model, joint_fractions(seed % 100_003, self.model.njnt + 1)
        for joint in np.flatnonzero(np.isin(model.jnt_type, (_SLIDE, _HINGE))):
            address, reach = (
                model.jnt_qposadr[joint],
                0.4 if model.jnt_type[joint] == _HINGE else model.stat.extent / 20,
            )
            low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-math.inf, math.inf)
            self._data.qpos[address] = np.clip(model.qpos0[address] + reach * (2 * fractions[joint] - 1), low, high)
        mujoco.mj_forward(model, self._data)
        mujoco.mjv_defaultFreeCamera(model, self._free)
        self._free.azimuth += 60 * fractions[-1] - 30

    step = reset

    def cameras(self, env: Any) -> Cameras:
        def shoot(camera: Any) -> Any:
            env.update_scene(self._data, camera)
            return env.render()

        fixed = {name: partial(shoot, index) for index, name in enumerate(_camera_names(self.model))}
        return {"free": partial(shoot, self._free), **fixed}


def player_for(env: Any, size: Size) -> Player:
    if hasattr(env, "action_space") and not hasattr(env, "env_is_wrapped"):  # the latter is a Stable-Baselines3 VecEnv
        return GymPlayer(size)
    if hasattr(env, "action_spec") and callable(env.action_spec):
        return DmPlayer(size)
    if hasattr(env, "action_spec") and hasattr(env, "sim"):
        return RobosuitePlayer(size)
    raise TypeError(f"the factory returned a {type(env).__name__}; it must return a gymnasium, dm_env or robosuite env")
