"""An env whose pictures can be made unlike those of its own recording in one chosen way, for parity."""

import collections

import gymnasium
import mujoco
import numpy as np
from rigs import xml

SIDE = 96
CAMERAS = "front", "side"
WRAPPERS = {
    "upside_down": lambda frame: frame[::-1],
    "bgr": lambda frame: frame[..., ::-1],
    "cropped": lambda frame: frame[8:-8, 8:-8],
}


class Table(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1, (1,))
    observation_space = gymnasium.spaces.Dict(
        {f"{each}_image": gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8) for each in CAMERAS}
    )

    def __init__(self, mode="sound"):
        text = xml().replace('"64"', f'"{SIDE}"').replace('name="target"', 'name="grip_site"')
        self.mode, self.model, self.stack = mode, mujoco.MjModel.from_xml_string(text), collections.deque(maxlen=3)
        self.text = text
        self.data, self.renderer = mujoco.MjData(self.model), mujoco.Renderer(self.model, SIDE, SIDE)
        self.option = mujoco.MjvOption()
        self.option.sitegroup[:] = mode == "markers"
        self.model.cam_pos[0, 0] += 0.15 * (mode == "moved")
        self.model.cam_fovy[0] += 10 * (mode == "wider")
        self.model.light_diffuse[:] *= 0.5 if mode == "dim" else 1

    def observe(self):
        frames = []
        for camera in CAMERAS[::-1] if self.mode == "exchanged" else CAMERAS:
            self.renderer.update_scene(self.data, camera, self.option)
            frames.append(self.renderer.render())
        frames[0] = WRAPPERS.get(self.mode, np.asarray)(frames[0]).copy()
        if "stack" in self.mode:
            self.stack.extend([frames[0]] * (1 if self.stack else 3))
            return {"front_image": np.stack(self.stack)[:: -1 if self.mode == "stack_reversed" else 1].copy()}
        return {f"{camera}_image": frame for camera, frame in zip(CAMERAS, frames)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:3] += self.np_random.uniform(-1, 1, 3) * (1, 0.3, 0.3)
        mujoco.mj_forward(self.model, self.data)
        self.stack.clear()
        return self.observe(), {}

    def step(self, action):
        self.data.ctrl[:] = action
        mujoco.mj_step(self.model, self.data, nstep=5)
        mujoco.mj_forward(self.model, self.data)
        return self.observe(), 0.0, False, False, {}

    def close(self):
        self.renderer.close()


def record(path, mode="sound"):
    """In robomimic's form."""
    import h5py

    with Table(mode) as env, h5py.File(path, "w") as file:
        for number in range(6):
            frames, states = [env.reset(seed=100 + number)[0]], []
            for _ in range(4):
                states.append(np.r_[env.data.time, env.data.qpos, env.data.qvel])
                frames.append(env.step([0.5])[0])
            group = file.create_group(f"data/demo_{number}")
            group.update({f"obs/{key}": [each[key] for each in frames[:-1]] for key in frames[0]})
            group["states"], group.attrs["model_file"] = states, env.text
