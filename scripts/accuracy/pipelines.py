"""What people do to a frame on its way to a policy, what goes wrong on that way, and envs to do it to."""

from __future__ import annotations

import collections
import io
from typing import Any, Callable

import gymnasium
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

Change = Callable[[Any, np.random.Generator], Any]
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def _pillow(frame: Any, width: int, height: int, how: Any = Image.Resampling.BILINEAR) -> Any:
    return np.asarray(Image.fromarray(np.ascontiguousarray(frame)).resize((width, height), how))


def _opencv(frame: Any, side: int, how: str) -> Any:
    import cv2

    return cv2.resize(np.ascontiguousarray(frame), (side, side), interpolation=getattr(cv2, f"INTER_{how}"))


def _torch(frame: Any, side: int, **options: Any) -> Any:
    import torch

    values = torch.from_numpy(frame.copy()).permute(2, 0, 1)[None] / 255
    return ((torch.nn.functional.interpolate(values, side, **options)[0] - 0.5) / 0.5).numpy()


def _jpeg(frame: Any, quality: int) -> Any:
    Image.fromarray(np.ascontiguousarray(frame)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def _normalised(frame: Any) -> Any:
    return ((frame / 255 - _MEAN) / _DEVIATION).astype(np.float32).transpose(2, 0, 1)


def _crop(frame: Any, side: int, random: np.random.Generator) -> Any:
    top, left = (random.integers(each - side + 1) for each in frame.shape[:2])
    return frame[top : top + side, left : left + side]


def _shift(frame: Any, random: np.random.Generator) -> Any:
    return _crop(np.pad(frame, ((4, 4), (4, 4), (0, 0)), "edge"), len(frame), random)


def _jitter(frame: Any, random: np.random.Generator) -> Any:
    image = Image.fromarray(np.ascontiguousarray(frame))
    for kind in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = kind(image).enhance(random.uniform(0.7, 1.3))
    hue, *rest = image.convert("HSV").split()
    turn = int(random.integers(-8, 9))
    return np.asarray(Image.merge("HSV", [hue.point(lambda each: (each + turn) % 256), *rest]).convert("RGB"))


def _cut_out(frame: Any, random: np.random.Generator) -> Any:
    _crop(frame := frame.copy(), int(random.integers(len(frame) // 8, len(frame) // 3)), random)[:] = 0
    return frame


def _noisy(frame: Any, random: np.random.Generator) -> Any:
    return (frame + random.normal(0, 10, frame.shape)).clip(0, 255).astype(np.uint8)


def _resized_crop(frame: Any, random: np.random.Generator) -> Any:
    height, width = random.integers(len(frame) * 7 // 8, len(frame) + 1, 2)
    top, left = random.integers(len(frame) - height + 1), random.integers(len(frame) - width + 1)
    return _pillow(frame[top : top + height, left : left + width], len(frame), len(frame))


def _rotated(frame: Any, random: np.random.Generator) -> Any:
    image = Image.fromarray(np.ascontiguousarray(frame))
    return np.asarray(image.rotate(random.uniform(-5, 5), Image.Resampling.BILINEAR))


def _blurred(frame: Any, random: np.random.Generator) -> Any:
    image = Image.fromarray(np.ascontiguousarray(frame))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2))))


def _erased(frame: Any, random: np.random.Generator) -> Any:
    block = _crop(frame := frame.copy(), int(random.integers(len(frame) // 8, len(frame) // 2)), random)
    block[:] = random.integers(0, 256, block.shape)
    return frame


PIPELINES: dict[str, Change] = {
    "as rendered": lambda frame, _: frame,
    "floats first": lambda frame, _: frame.transpose(2, 0, 1) / np.float32(255),
    "OpenCV": lambda frame, _: _opencv(frame, 48, "AREA"),
    "PyTorch": lambda frame, _: _torch(frame, 56, mode="bilinear"),
    "centre crop": lambda frame, _: _pillow(frame[4:-4, 4:-4], 84, 84, Image.Resampling.BICUBIC),
    "padded": lambda frame, _: np.pad(_pillow(frame, 64, 48), ((8, 8), (0, 0), (0, 0))),
    "JPEG": lambda frame, _: _normalised(_pillow(_jpeg(frame, 90), 224, 224, Image.Resampling.LANCZOS)),
    "grey stack": lambda frame, _: np.asarray(Image.fromarray(_pillow(frame, 42, 42)).convert("L"))[None],
    "stack": lambda frame, _: _pillow(frame, 56, 56, Image.Resampling.NEAREST).transpose(2, 0, 1),
    "random shift": _shift,
    "random crop": lambda frame, random: _pillow(_crop(frame, len(frame) - 6, random), 72, 72),
}
AUGMENTATIONS: dict[str, Change] = {
    "jitter": _jitter,
    "cut-out": _cut_out,
    "added noise": _noisy,
    "random flips": lambda frame, random: frame[:, :: random.choice([1, -1])],
    "some jitter": lambda frame, random: _jitter(frame, random) if random.random() < 0.3 else frame,
    "everything": lambda frame, random: _normalised(_cut_out(_jitter(_shift(frame, random), random), random)),
}
# No way repeats these, so what matters most is that the guard stays quiet.
UNMODELLED: dict[str, Change] = {
    "resized crop": _resized_crop,
    "rotation": _rotated,
    "crop, rotation, jitter": lambda frame, random: _jitter(_rotated(_resized_crop(frame, random), random), random),
    "blur": _blurred,
    "erasing with noise": _erased,
    "varying JPEG": lambda frame, random: _jpeg(frame, int(random.integers(30, 95))),
}


def _blocked(frame: Any) -> Any:
    """A hundredth of it, where it is brightest near the middle."""
    side, frame = -(-len(frame) // 10), frame.copy()
    corners = [(top, left) for top in range(2 * side, 7 * side, side) for left in range(2 * side, 7 * side, side)]
    top, left = max(corners, key=lambda at: frame[at[0] : at[0] + side, at[1] : at[1] + side].min())
    return slice(top, top + side), slice(left, left + side)


FAULTS = ("black", "white", "noise", "frozen", "half old", "dead block", "previous episode", "exchanged envs")
# These are faults only if they begin late, or in one env alone.
CHANGES = ("lag", "flip", "BGR", "other picture")


class Faulty(gymnasium.ObservationWrapper):
    """From frame `onset` after the next reset on."""

    # For a vector env, which can give each member its own attribute, but not its own arguments.
    planted = "", 0

    def plant_as_set(self) -> None:
        self.plant(*self.planted)

    def plant(self, fault: str, onset: int) -> None:
        self.fault, self.onset, self._frames, self._kept = fault, onset, 0, None
        self._random, self._block = np.random.default_rng(0), None

    def reset(self, **options: Any) -> Any:
        kept = self._kept
        observation, info = super().reset(**options)
        return kept if self.fault == "previous episode" and kept is not None else observation, info

    def observation(self, frame: Any) -> Any:
        fault, old = self.fault if self._frames >= self.onset else "", frame if self._kept is None else self._kept
        self._frames, self._kept = self._frames + 1, old if fault == "frozen" else frame
        if fault == "dead block":
            self._block, frame = self._block or _blocked(frame), frame.copy()
            frame[self._block] = 0
        spoiled: dict[str, Callable[[], Any]] = {
            "black": lambda: frame * 0,
            "white": lambda: frame | 255,
            "noise": lambda: self._random.integers(0, 256, frame.shape, np.uint8),
            "frozen": lambda: old,
            "lag": lambda: old,
            "half old": lambda: np.hstack([frame[:, : len(frame) // 2], old[:, len(frame) // 2 :]]),
            "flip": lambda: frame[::-1],
            "BGR": lambda: frame[..., ::-1],
            "other picture": lambda: np.roll(frame, (len(frame) // 3, len(frame) // 2), (0, 1)),
        }
        return spoiled[fault]() if fault in spoiled else frame


class Piped(gymnasium.ObservationWrapper):
    def __init__(self, env: Any, pipeline: str, seed: int = 0) -> None:
        super().__init__(env)
        self._change, self._random = {**PIPELINES, **AUGMENTATIONS, **UNMODELLED}[pipeline], np.random.default_rng(seed)
        self._stack: collections.deque[Any] = collections.deque(maxlen=3 if "stack" in pipeline else 1)
        example = self.observation(np.zeros(env.observation_space.shape, np.uint8))
        limits = (0, 255) if example.dtype == np.uint8 else (-np.inf, np.inf)
        self.observation_space = gymnasium.spaces.Box(limits[0], limits[1], example.shape, example.dtype)

    def reset(self, **options: Any) -> Any:
        self._stack.clear()
        return super().reset(**options)

    def observation(self, frame: Any) -> Any:
        self._stack.extend([self._change(frame, self._random)] * (1 if self._stack else 3))
        return np.concatenate(self._stack)


class Exchanging(gymnasium.vector.VectorWrapper):
    steps_left = 10**9

    def step(self, actions: Any) -> Any:
        observation, *rest = self.env.step(actions)
        self.steps_left -= 1
        return observation[::-1] if self.steps_left <= 0 else observation, *rest


_SCENE = """<mujoco><visual><quality shadowsize="0" offsamples="0"/></visual><asset>
  <texture name="t" type="2d" builtin="checker" rgb1=".6 .45 .3" rgb2=".3 .4 .55" width="32" height="32"/>
  <material name="t" texture="t" texrepeat="3 3"/></asset><worldbody><light pos="1 -1 3"/>
  <camera name="front" pos=".2 -1.3 1" xyaxes="1 .1 0 0 .6 1"/><geom type="plane" size="2 2 .1" material="t"/>
  <geom type="box" pos="-.4 .5 .1" size=".1 .1 .2" rgba=".1 .8 .2 1"/>
  <body pos="0 0 .3"><joint axis="0 0 1"/>
    <geom type="capsule" fromto="-.45 0 0 .45 0 0" size=".05" rgba="1 .3 .1 1"/></body>
</worldbody></mujoco>"""


class Scene(gymnasium.Env):
    """Any of the stacks, with a picture of 64x64 as its observation. Whatever the action, it keeps moving."""

    action_space = gymnasium.spaces.Box(-1, 1, (1,))
    observation_space = gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)

    def __init__(self, stack: str) -> None:
        import mujoco

        self._library, _, name = stack.partition(":")
        if self._library == "small":
            self.model = mujoco.MjModel.from_xml_string(_SCENE)
            self.data, self.renderer = mujoco.MjData(self.model), mujoco.Renderer(self.model, 64, 64)
        elif self._library == "dm_control":
            from dm_control import suite

            domain, task, self._camera = f"{name}/".split("/")[:3]
            self._env = suite.load(domain, task, task_kwargs={"random": 0})
            self.model = self._env.physics.model
        elif self._library == "gym":
            self._env = gymnasium.make(name, render_mode="rgb_array", width=64, height=64).unwrapped
            self.model = self._env.model
        else:
            import robosuite

            task, _, self._camera = name.partition("/")
            sizes = {"camera_names": self._camera, "camera_heights": 64, "camera_widths": 64}
            self._env = robosuite.make(task, robots="Panda", hard_reset=False, ignore_done=True, **sizes)
            self.model = self._env.sim.model
        self.model.vis.quality.shadowsize, self.model.vis.quality.offsamples = 256, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._steps, self._way = 0, self.np_random.uniform(0.5, 1, 32) * self.np_random.choice([-1, 1], 32)
        if self._library == "small":
            self.data.qpos[0] = self.np_random.uniform(0, 6)
            return self._look(None), {}
        if self._library == "dm_control":
            self._env.task.random.seed(seed)
        elif self._library == "robosuite":
            self._env.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        return self._look(self._env.reset(seed=seed) if self._library == "gym" else self._env.reset()), {}

    def step(self, action: Any) -> Any:
        self._steps += 1
        push, result = self._way * np.sign(np.sin(self._steps / 3 + 0.1)), None
        if self._library == "small":
            self.data.qpos[0], self.data.time = self.data.qpos[0] + 0.15 * self._way[0], self.data.time + 0.02
        elif self._library == "dm_control":
            self._env.step(push[: self._env.action_spec().shape[0]])
        elif self._library == "gym":
            self._env.step(push[: self._env.action_space.shape[0]] * self._env.action_space.high)
        else:
            result = self._env.step(push[:7])[0]
        return self._look(result), 0.0, False, False, {}

    def _look(self, observation: Any) -> Any:
        import mujoco

        if self._library == "robosuite":
            return observation[f"{self._camera}_image"][::-1]
        if self._library == "dm_control":
            return self._env.physics.render(64, 64, int(self._camera or 0))
        if self._library == "gym":
            return self._env.render()
        mujoco.mj_forward(self.model, self.data)
        self.renderer.update_scene(self.data, "front")
        return self.renderer.render()

    def close(self) -> None:
        (self.renderer if self._library == "small" else self._env).close()
