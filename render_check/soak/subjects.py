"""What a soak draws: the reference scenes, or the user's env. Either can draw any of its states again."""

from __future__ import annotations

import abc
import gc
import inspect
import random
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from render_check.contexts.journal import Entry
from render_check.contexts.monitor import the_monitor
from render_check.contexts.records import Draw, MjrContextRecord
from render_check.findings import Finding
from render_check.frames.arrays import on_host
from render_check.frames.finder import leaves, looks_like_image
from render_check.goldens.scenes import GOLDEN_POSES, SCENES
from render_check.matrix.worker.sources import EnvSource, SceneSource, pictures_in
from render_check.renderers.watching import watch_renderers
from render_check.sim.cameras import Camera
from render_check.sim.depth import Projection
from render_check.sim.geometry import judge_depth
from render_check.sim.occasional import depth_against_rays
from render_check.sim.rays import cast_rays
from render_check.sim.watch import watch_state
from render_check.soak.events import Task
from render_check.soak.looks import Looks
from render_check.soak.proof import REFERENCE, Images

_STATES_OF_A_BLOCK, _STEPS_OF_AN_EPISODE = 16, 40
# A slow env has shorter episodes, so that a soak ends near its time.
_EPISODE_SECONDS, _LEAST_STEPS = 2.0, 6
# No two workers draw the same state.
_STATES_OF_A_WORKER = 10**9
_MOST_RAYS = 1200


class Frame(NamedTuple):
    """The last fields of `proof.Drawn`."""

    images: Images
    witness: Any = None
    looks: tuple[Finding, ...] = ()


class Subject(abc.ABC):
    # The same name means the same reference frame.
    name: str

    def __init__(self, task: Task, on_finding: Callable[[Finding], None]) -> None:
        self._task, self._on_finding = task, on_finding

    @abc.abstractmethod
    def open(self) -> None:
        """Make a renderer or an env."""

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def new_block(self, frame_seconds: float) -> list[int]:
        """States that it has never drawn, each twice, in the order in which to draw them."""

    @abc.abstractmethod
    def draw(self, state: int) -> Frame: ...

    @abc.abstractmethod
    def check_rays(self, count_frame: Callable[[], None]) -> bool:
        """Hold the depth of a new frame against the rays. Says whether it could."""


class Scenes(Subject):
    def __init__(self, task: Task, on_finding: Callable[[Finding], None]) -> None:
        super().__init__(task, on_finding)
        self._opened, self._next = task.worker, task.worker * _STATES_OF_A_WORKER + len(GOLDEN_POSES)

    def open(self) -> None:
        self.name = self._task.scenes[self._opened % len(self._task.scenes)]
        self._source = SceneSource(self._task.api, self.name, self._task.size)
        self._opened += 1

    def close(self) -> None:
        self._source.close()
        del self._source
        gc.collect()  # now, and not under the next one's context

    def new_block(self, frame_seconds: float) -> list[int]:
        """Another state lies between the two frames of each, so a buffer that was not written cannot pass."""
        states = range(self._next, self._next + _STATES_OF_A_BLOCK)
        self._next = states.stop
        return [states[0], *(each for state in states[1:] for each in (state, state - 1)), states[-1]]

    def draw(self, state: int) -> Frame:
        self._source.set_pose(GOLDEN_POSES[0] if state == REFERENCE else state)
        return Frame({name: np.array(image) for name, image in self._source.pictures().items()})

    def check_rays(self, count_frame: Callable[[], None]) -> bool:
        adapter, size = self._source.adapter, self._task.size
        if "depth" not in SCENES[self.name].agrees_with_rays(size):
            return False
        adapter.set_pose(self._next - 1)
        count_frame()
        depth, (model, data) = adapter.draw("depth"), adapter.simulation()
        camera = Camera.of_model(model, data, adapter.camera)
        # Thin slivers can fall between so few rays, so a doubt is settled with as many as the control casts.
        if judge_depth(cast_rays(model, data, camera, size, most=_MOST_RAYS), depth) and (
            found := judge_depth(cast_rays(model, data, camera, size), depth)
        ):
            self._on_finding(found)
        return True


class Env(Subject):
    """A state is a step of a seeded episode, and it is drawn again by playing that episode again."""

    name = "the env"

    def __init__(self, task: Task, on_finding: Callable[[Finding], None]) -> None:
        super().__init__(task, on_finding)
        self._episode = task.worker * _STATES_OF_A_WORKER // 1000
        self._wants_rays, self._did_rays = True, False
        self._looks = Looks()
        the_monitor().hold("soak", protect=False)
        watch_state()
        watch_renderers()
        the_monitor().state.observers[threading.get_ident()] = self

    def open(self) -> None:
        assert self._task.env
        # Some wrappers reset the env with no seed as it is made, and gymnasium aims its camera at that first state.
        # With the same entropy for NumPy's unseeded generators, each new env draws as the last one did.
        with mock.patch("numpy.random.bit_generator.randbits", random.Random(0).getrandbits, create=True):
            self._source = EnvSource(self._task.env, self._task.size, 0)

    def close(self) -> None:
        self._source.close()
        del self._source
        gc.collect()

    def new_block(self, frame_seconds: float) -> list[int]:
        self._episode += 1
        steps = min(_STEPS_OF_AN_EPISODE, max(_LEAST_STEPS, int(_EPISODE_SECONDS / frame_seconds)))
        return 2 * [self._episode * _STEPS_OF_AN_EPISODE + step for step in range(steps)]

    def draw(self, state: int) -> Frame:
        episode, step = (0, 0) if state == REFERENCE else divmod(state, _STEPS_OF_AN_EPISODE)
        source, ended = self._source, self._source.env.episodes_ended
        if not step:
            source.begin_episode(episode)
        source.set_pose(step)
        rendered, positions = source.rendered(), source.positions()
        images = {name: np.array(image) for name, image in pictures_in(rendered).items()}
        is_new = not step or source.env.episodes_ended != ended
        looks = self._looks.judge(rendered, source.native, positions, new_episode=is_new)
        if positions is not None:
            return Frame(images, positions, looks)
        others = (array for key, array in leaves(source.env.observation) if not looks_like_image(key, array, 0))
        return Frame(images, b"".join(on_host(array).tobytes() for array in others), looks)

    def check_rays(self, count_frame: Callable[[], None]) -> bool:
        """An env's depth can be had only as it draws, so this asks for its next frame's, and tells of the last."""
        did, self._wants_rays, self._did_rays = self._did_rays, True, False
        return did

    def rendered(self, owner: MjrContextRecord, viewport: Any, scene: Any, failed: bool, draw: Draw) -> None:
        update = owner.scene_update
        if not self._wants_rays or failed or update is None or not update.is_checked:
            return
        self._wants_rays, self._did_rays = False, True
        depth = np.empty((viewport.height, viewport.width), np.float32)
        inspect.unwrap(sys.modules["mujoco"].mjr_readPixels)(None, depth, viewport, owner.reference())
        metres = Projection.of(scene, owner.reference()).metres(depth[::-1])
        if found := depth_against_rays(update, update.model(), update.data(), scene, metres):
            self._on_finding(found)

    def found(self, entry: Entry) -> None:
        if entry.finding.severity == "error" or entry.finding.code == "check-failed":
            self._on_finding(entry.finding)

    def ignores(self, code: str) -> bool:
        return False

    def read(self, rgb: Any, depth: Any, width: int, height: int, owner: MjrContextRecord | None) -> None:
        if (pixels := depth if rgb is None else rgb) is not None:
            self._looks.note_drawn(pixels)

    def state_checked(self, pictures: Any = None) -> None:
        """The rest of what the monitor tells an observer is of no use here."""

    def saw(self, expected: Any, drawn: Any) -> None: ...
