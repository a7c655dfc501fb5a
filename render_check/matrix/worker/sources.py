"""What a pattern renders: a reference scene in one API, or the user's env. Both go through one contract."""

from __future__ import annotations

import abc
import contextlib
import copy
import random
import sys
import threading
from functools import partial
from typing import Any, Callable, ContextManager, Iterator

import numpy as np

from render_check.envs import inside, running
from render_check.envs.spec import EnvSpec
from render_check.frames.arrays import on_host
from render_check.frames.finder import leaves
from render_check.frames.layout import Axes, guess_axes
from render_check.frames.pixels import Array
from render_check.goldens.scenes import scene_path
from render_check.matrix.plan import POSES_PER_RENDERER
from render_check.renderers.table import EVERY_API
from render_check.sim.cameras import Size

_MOST_OF_A_BATCH = 8
# The global generators are seeded for each call into an env, so two envs must not be in such a call at once.
_GLOBAL_RANDOM = threading.RLock()


class FrameSource(abc.ABC):
    """The same pose must give the same pictures, in any process."""

    @property
    @abc.abstractmethod
    def native(self) -> Any:
        """The library's own object: the thing that users keep, copy and close."""

    @abc.abstractmethod
    def set_pose(self, pose: int) -> None: ...

    @abc.abstractmethod
    def pictures(self) -> dict[str, Array]:
        """Render the present pose. By stream, each is height x width x channels."""

    @abc.abstractmethod
    def duplicate(self, how: Callable[[Any], Any]) -> FrameSource:
        """A source around `how(native)`."""

    @abc.abstractmethod
    def close(self) -> None: ...

    def positions(self) -> list[float] | None:
        """The joint positions, where a pose does not fix them for certain."""
        return None


class SceneSource(FrameSource):
    """A pose is a position of each joint, and a camera."""

    def __init__(self, api: str, scene: str, size: Size) -> None:
        self.scene, self.adapter = scene, EVERY_API[api].adapter(str(scene_path(scene)), size)

    @property
    def native(self) -> Any:
        return self.adapter.native

    def set_pose(self, pose: int) -> None:
        self.adapter.set_pose(pose)

    def pictures(self) -> dict[str, Array]:
        return {self.scene: self.adapter.draw("rgb")}

    def duplicate(self, how: Callable[[Any], Any]) -> SceneSource:
        twin = copy.copy(self)
        twin.adapter = self.adapter.duplicate(how)
        return twin

    def close(self) -> None:
        self.adapter.close()


class EnvSource(FrameSource):
    """A pose is a step of this renderer's own seeded episode."""

    _step: int | None

    def __init__(self, spec: EnvSpec, size: Size, renderer_index: int) -> None:
        self._first_seed = spec.seed
        self.begin_episode(renderer_index)
        # Entered for each reset or step, with the env and whether it is a reset.
        self.around_calls: Callable[..., ContextManager[None]] = lambda env, resets: contextlib.nullcontext()
        self.env: running.Running = _seeded(self._seed, partial(running.start, spec, size, self._seed))

    @property
    def native(self) -> Any:
        return self.env.native

    def set_pose(self, pose: int) -> None:
        """Step on if that gets there, and otherwise play the episode again from its reset."""
        wanted = pose % POSES_PER_RENDERER
        for step in range(wanted if self._step == wanted - 1 else 0, wanted + 1):
            with self.around_calls(self.env, resets=not step):
                _seeded(self._seed + step, partial(self.env.step if step else self.env.reset, self._seed + step))
        self._step = wanted

    def begin_episode(self, number: int) -> None:
        """Each has seeds of its own. The env is reset at the next pose."""
        self._seed = (self._first_seed + number) * POSES_PER_RENDERER
        self._step = None

    def reset_before_next_pose(self) -> None:
        self._step = None

    def rendered(self) -> dict[str, Any]:
        """By camera, as the env gives it."""
        return {name: render() for name, render in self.env.cameras().items()}

    def pictures(self) -> dict[str, Array]:
        return pictures_in(self.rendered())

    def positions(self) -> list[float] | None:
        positions = inside.positions(self.native)
        return None if positions is None else np.round(np.ravel(positions), 9).tolist()

    def duplicate(self, how: Callable[[Any], Any]) -> EnvSource:
        # A copy may share the original's state, or start afresh.
        self.reset_before_next_pose()
        twin = copy.copy(self)
        twin.env = self.env.duplicate(how)
        return twin

    def close(self) -> None:
        self.env.close()


def _seeded(seed: int, call: Callable[[], Any]) -> Any:
    with _GLOBAL_RANDOM:
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
        return call()


def pictures_in(rendered: dict[str, Any]) -> dict[str, Array]:
    found = {key: image for name, value in rendered.items() for key, image in split_pictures(name, value)}
    if not found:
        raise LookupError('the env gives no image: none in its observations, and no render_mode="rgb_array"')
    return found


def split_pictures(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each single image in a value, as height x width x channels."""
    for key, array in leaves(value, name):
        array = on_host(array)
        if axes := guess_axes(array.shape):
            images = Axes(axes).arrange(array)
            for index, image in enumerate(images.reshape(-1, *images.shape[-3:])[:_MOST_OF_A_BATCH]):
                name = f"{key}[{index}]" if images.ndim > 3 else key
                main, *others = _channel_groups(image)
                yield name, image[..., main]
                yield from ((f"{name} from channel {each.start}", image[..., each]) for each in others)


def _channel_groups(image: Any) -> list[slice]:
    """By the shape, so that a bad frame keeps its names. The first has the plain name, which stored goldens use."""
    count = image.shape[2]
    if count == 2 and image.dtype.kind in "iu" and image.dtype != np.uint8:
        return [slice(0, 1)]  # MuJoCo's object id, beside its type
    if count == 4:
        top = image[..., 3].max()
        is_alpha = top in (1, 255) and np.isin(image[..., 3], (0, top)).mean() > 0.9
        return [slice(0, 3)] if is_alpha else [slice(3, 4), slice(0, 3)]
    width = 1 if count % 3 else 3
    return [slice(start, start + width) for start in reversed(range(0, count, width))]
