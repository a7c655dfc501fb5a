"""A gymnasium env on the rigs' model, whose observation has one chosen mistake in it."""

import collections

import gymnasium
import mujoco
import numpy as np
from PIL import Image
from rigs import SIDE, xml


def to_metres_again(depth, model):
    near, far = model.vis.map.znear * model.stat.extent, model.vis.map.zfar * model.stat.extent
    return near / (1 - depth * (1 - near / far))


def with_sky(text):
    sky = '<asset><texture type="skybox" builtin="flat" rgb1=".4 .6 .9" rgb2=".4 .6 .9" width="8" height="8"/>'
    return text.replace("<asset>", sky).replace("<site", '<camera name="sky" pos="0 0 4" euler="180 0 0"/><site')


def model_text(mode):
    text = with_sky(xml()) if "sky" in mode else xml()
    if "hanging" in mode:
        text = text.replace('xyaxes="1 0 0 0 .25 1"', 'xyaxes="-1 0 0 0 -.25 -1"')
    if mode == "wrist":
        text = text.replace(
            '<joint name="swing"', '<camera name="wrist" pos="0 -2 0" xyaxes="1 0 0 0 0 1"/><joint name="swing"'
        )
    if mode == "collision_shapes":
        looks = '<geom type="mesh" mesh="wedge" contype="0" conaffinity="0" group="1"/></body>'
        text = text.replace("</body>", f'<geom size=".01"/>{looks}')
    return text.replace('name="target"', 'name="grip_site"') if mode == "markers" else text


def resized(frame):
    return np.asarray(Image.fromarray(frame).resize((40, 48), Image.Resampling.BICUBIC))


# What a wrapper may do to a frame, given the frame and the env.
CHANGES = {
    "upside_down": lambda frame, env: frame[::-1],
    "mirrored": lambda frame, env: frame[:, ::-1],
    "bgr": lambda frame, env: frame[..., ::-1],
    "bgr_floats": lambda frame, env: frame[..., ::-1].transpose(2, 0, 1) / np.float32(255),
    "divided_twice": lambda frame, env: frame / np.float32(255) / np.float32(255),
    "multiplied": lambda frame, env: frame * np.uint8(255),
    "cast_to_zero": lambda frame, env: (frame / 255).astype(np.uint8),
    "cast_to_zero_and_one": lambda frame, env: (frame >= np.sort(frame, None)[-200]).astype(np.uint8),
    "reshaped": lambda frame, env: frame.reshape(3, SIDE, SIDE),
    "sides_exchanged": lambda frame, env: frame[:, :48].reshape(48, SIDE, 3),
    "flips_later": lambda frame, env: frame[::-1] if env.calls > 20 else frame,
    "bgr_later": lambda frame, env: frame[..., ::-1] if env.calls > 20 else frame,
    "black_later": lambda frame, env: frame * np.uint8(env.calls != 24),
    "depth_twice": lambda frame, env: to_metres_again(frame, env.model),
    "channels_first": lambda frame, env: frame.transpose(2, 0, 1),
    "normalised": lambda frame, env: ((frame / 255 - [0.48, 0.46, 0.41]) / [0.23, 0.22, 0.22]).astype(np.float32),
    "grey": lambda frame, env: (frame @ [0.2125, 0.7154, 0.0721]).astype(np.uint8),
    "mirrored_at_random": lambda frame, env: frame[:, ::-1] if env.np_random.random() < 0.5 else frame,
    "cropped": lambda frame, env: frame[4:-4, 4:-4],
    "resized": lambda frame, env: resized(frame),
    "resized_upside_down": lambda frame, env: resized(frame)[::-1],
    "padded": lambda frame, env: np.pad(frame, ((0, 0), (8, 8), (0, 0))),
    "half_turn": lambda frame, env: frame[::-1, ::-1],
    "half_turn_of_a_hanging_camera": lambda frame, env: frame[::-1, ::-1],
    "normalised_twice": lambda frame, env: (((frame / 255 - 0.45) / 0.225 - 0.45) / 0.225).astype(np.float32),
    "warped": lambda frame, env: np.vstack([frame[32:, ::-1], frame[:32]]),
    "quarter_turn": lambda frame, env: np.rot90(frame),
    "other_scene_later": lambda frame, env: np.roll(frame, 9, 1) if env.calls > 20 else frame,
    "resized_other_scene_later": lambda frame, env: resized(np.roll(frame, 9, 1) if env.calls > 20 else frame),
    "far_behind_later": lambda frame, env: env.past[-13] if env.calls > 20 else frame,
    "late_once_then_white": lambda frame, env: (
        env.past[-2] if env.calls == 4 else frame | np.uint8(255 * (env.calls > 20))
    ),
    "late_once_then_frozen": lambda frame, env: env.past[-2 if env.calls == 4 else min(env.calls, 20) - 1],
    "jittered_now_and_then": lambda frame, env: np.roll(frame, 2, 0) if env.calls in (3, 19, 27) else frame,
    "shifted": lambda frame, env: np.roll(frame, env.np_random.integers(1, 5, 2), (0, 1)),
}


class Swing(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1, (1,))
    observation_space = gymnasium.spaces.Dict({"front_image": gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)})

    def __init__(self, mode="sound"):
        self.mode, self.calls, self.kept, self.past = mode, 0, None, []
        self.model = mujoco.MjModel.from_xml_string(model_text(mode))
        self.data, self.renderer = mujoco.MjData(self.model), mujoco.Renderer(self.model, SIDE, SIDE)
        self.buffer, self.stack = np.zeros((SIDE, SIDE, 3), np.uint8), collections.deque(maxlen=3)
        self.key = {"out_of_view": "away_image", "previous_by_name": "prev_image"}.get(mode, "front_image")
        self.key = "pixels" if "sky" in mode else "wrist_image" if "wrist" in mode else self.key
        self.drawn = mujoco.MjData(self.model) if mode == "second_data" else self.data
        if "depth" in mode:
            self.key = "front_depth"
            self.renderer.enable_depth_rendering()

    def draw(self):
        camera = {"other_camera": "side", "out_of_view": "away", "wrist": "wrist"}.get(self.mode, "front")
        if self.mode == "sky_only" or (self.mode == "looks_at_the_sky" and 10 < self.calls < 20):
            camera = "sky"
        self.renderer.update_scene(self.drawn, camera)
        if self.mode == "drawn_in_ids":
            flags = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]
            self.renderer.scene.flags[flags] = self.calls > 20
        return self.renderer.render(out=self.buffer if self.mode.startswith("one_buffer") else None)

    def observe(self, frame):
        self.calls += 1
        self.past = [*self.past[-30:], frame.copy()]
        if self.mode == "slow_brighter_of_two":
            frame, self.kept = np.maximum(frame, frame if self.kept is None else self.kept), frame
        if self.mode == "lags_later":
            frame, self.kept = self.kept if self.calls > 22 else frame, frame
        if self.mode in ("lags", "previous_by_name"):
            frame, self.kept = frame if self.kept is None else self.kept, frame
        if "stack" in self.mode:
            frame = frame[..., 1] if "grey" in self.mode else frame
            self.stack.extend([frame] * (1 if self.stack else 3))
            frame = np.concatenate(self.stack, -1) if self.mode == "channel_stack" else np.stack(self.stack)
        return {self.key: CHANGES[self.mode](frame, self).copy() if self.mode in CHANGES else frame}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        early = self.draw() if self.mode == "drawn_before_reset" and self.calls else None
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[0] = self.np_random.uniform(-1, 1)
        if self.mode != "no_forward":
            mujoco.mj_forward(self.model, self.data)
            mujoco.mj_forward(self.model, self.drawn)
        self.kept = None
        if self.mode != "stack_never_cleared":
            self.stack.clear()
        return self.observe(self.draw() if early is None else early), {}

    def step(self, action):
        early = self.draw() if self.mode in ("drawn_before_step", "drawn_before_a_replayed_state") else None
        if "replayed" in self.mode:
            self.data.qpos[0] += 0.2
            mujoco.mj_forward(self.model, self.data)
            return self.observe(early), 0.0, False, False, {}
        self.data.ctrl[:] = action
        self.model.opt.timestep = 1e-3 if "slow" in self.mode else 0.01
        mujoco.mj_step(self.model, self.data, nstep=5)
        if self.drawn is not self.data:
            self.drawn.qpos[:] = self.data.qpos
            mujoco.mj_forward(self.model, self.drawn)
        return self.observe(self.draw() if early is None else early), 0.0, False, False, {}

    def close(self):
        self.renderer.close()


def delayed():
    return gymnasium.wrappers.DelayObservation(Swing(), 2)


def play(env, steps=14, *, keep=True):
    """Two episodes. Returns their observations."""
    kept = []
    for seed in range(2):
        kept += [env.reset(seed=seed)[0]] * keep
        for _ in range(steps):
            observation = env.step(np.ones(1))[0]
            kept += [observation] * keep
    return kept
