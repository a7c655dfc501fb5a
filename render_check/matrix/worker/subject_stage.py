"""The stage for the user's own env or model. A pose is a step of its lane's seeded episode."""

import copy
import random
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from render_check.frames.arrays import on_host
from render_check.frames.layout import Axes, guess_axes
from render_check.hook import simulators
from render_check.hook.finder import leaves, looks_like_image
from render_check.isolation import channel
from render_check.matrix.apis import APIS
from render_check.matrix.scenes import DEFAULT_SIZE, POSES_PER_LANE, Size, scene_path
from render_check.matrix.subjects import Subject
from render_check.matrix.worker.factories import import_subject, make_env
from render_check.matrix.worker.players import ModelPlayer, Player, player_for
from render_check.matrix.worker.stage import Rig, Stage
from render_check.matrix.worker.views import Mode

CREATING = "creating the"
_MOST_OF_A_BATCH = 8
# The global generators are seeded for each call into an env, so two envs must not be in such a call at once.
_GLOBAL_RANDOM = threading.RLock()


def _seeded(seed: int, call: Callable[[], Any]) -> Any:
    with _GLOBAL_RANDOM:
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
        return call()


class SubjectView:
    def __init__(self, spec: Subject, size: Size, lane: int) -> None:
        self._spec, self._seed = spec, (spec.seed + lane) * POSES_PER_LANE
        self._index: int | None = None
        self._observation: Any = None
        self.player: Player
        if spec.kind == "model":
            import mujoco

            self.player = player = ModelPlayer(spec.source, size)
            self.subject = mujoco.Renderer(player.model, size[1], size[0])
        else:
            self.subject = _seeded(self._seed, lambda: make_env(spec, size, self._seed))
            self.player = player_for(self.subject, size)

    def set_pose(self, pose: int) -> None:
        """Step on if that gets there, and otherwise play the episode again from its reset."""
        wanted = pose % POSES_PER_LANE
        first = wanted if self._index == wanted - 1 else 0
        for index in range(first, wanted + 1):
            move, seed = self.player.step if index else self.player.reset, self._seed + index
            self._observation = _seeded(seed, partial(move, self.subject, seed))
        self._index = wanted

    def forget_place(self) -> None:
        self._index = None

    def streams(self) -> dict[str, Any]:
        """The user's own images where there are any; for a library's env or a model, every camera too."""
        spec, env = self._spec, self.subject
        images = {key or "observation": a for key, a in leaves(self._observation) if looks_like_image(key, a, 0)}
        own = {name: (lambda array=array: array) for name, array in images.items()} | self.player.own_view(env)
        everything = own | self.player.cameras(env)
        if unknown := [name for name in spec.cameras if name not in everything]:
            raise LookupError(f"there is no camera {unknown[0]!r}; choose from {', '.join(everything)}")
        names = spec.cameras or list(own if own and spec.kind in ("file", "module") else everything)
        found = {key: image for name in names for key, image in _pictures(name, everything[name]())}
        if not found:
            raise LookupError('the env gives no image: none in its observations, and no render_mode="rgb_array"')
        return found

    def duplicate(self, how: Callable[[Any], Any]) -> "SubjectView":
        twin = copy.copy(self)
        twin.subject = how(self.subject)
        # A copy may share the original's state, or start afresh.
        self._index = twin._index = None
        return twin

    def close(self) -> None:
        self.player.close(self.subject)


def _pictures(name: str, value: Any) -> Iterator[tuple[str, Any]]:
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


@dataclass
class SubjectStage(Stage):
    subject: Subject = field(default_factory=lambda: Subject("", ""))
    # For goldens: the simulator states to draw, by pose, in place of those that the env reaches.
    states: dict[str, Any] | None = None

    def import_library(self) -> None:
        self.import_module("mujoco")
        self.phase(f"{CREATING} {self.subject.api}: importing {self.subject.spec}", may_wait=True)
        import_subject(self.subject)

    def open(self, lane: int) -> Rig:
        self.phase(f"{CREATING} {self.subject.api}")
        view: Any = SubjectView(self.subject, self.setup.size, lane)
        return Rig(view, lane, "")

    def start_other_model(self, beside: Rig) -> Rig:
        """A reference scene in the same library, as a second env of one model would hide a swap of textures."""
        view: Any = beside.view
        if view.player.partner is None:
            return self.start(1)
        self.phase("creating a renderer of another model")
        rig = Rig(APIS[view.player.partner].view(str(scene_path("terrain")), DEFAULT_SIZE), 1, "terrain")
        self.shoot(rig, "drawing its first frame", frames=1)
        return rig

    def draw(self, rig: Rig, mode: Mode = "rgb") -> None:
        view: Any = rig.view
        if rig.scene:
            view.draw(mode)  # a bystander, which has no control
            return
        streams, positions = view.streams(), simulators.positions(view.subject)
        state = None if positions is None else np.round(positions, 9).tolist()
        for name, image in streams.items():
            self.emit(mode, scene=name, pose=rig.pose, array=channel.store(self.folder, image), state=state)
