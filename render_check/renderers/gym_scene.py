"""A reference scene as a real gymnasium env, built the way gymnasium builds its own."""

from typing import Any

import numpy as np
from gymnasium.envs.mujoco.mujoco_env import MujocoEnv
from gymnasium.spaces import Box
from gymnasium.utils import EzPickle


class SceneEnv(MujocoEnv, EzPickle):
    metadata = {"render_modes": ["human", "rgb_array", "depth_array"], "render_fps": 500}  # noqa: RUF012

    def __init__(self, path: str, width: int, height: int) -> None:
        EzPickle.__init__(self, path, width, height)
        MujocoEnv.__init__(self, path, 1, Box(-1, 1), render_mode="rgb_array", width=width, height=height, camera_id=0)

    def reset_model(self) -> Any:
        return np.zeros(1, np.float32)
