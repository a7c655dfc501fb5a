"""What a soak draws: the reference scenes, or the user's env. Either can draw any of its states again."""

from __future__ import annotations

import abc
import gc
import inspect
import random
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from render_check.contexts.journal import JournalEntry
from render_check.contexts.monitor import the_monitor
from render_check.contexts.records import MjrContextRecord
from render_check.envs import inside
from render_check.findings import Finding
from render_check.frames.arrays import on_host
from render_check.frames.finder import leaves, looks_like_image
from render_check.goldens.scenes import GOLDEN_POSES, SCENES
from render_check.matrix.worker.sources import EnvSource, SceneSource, pictures_in
from render_check.observations.options import GuardOptions
from render_check.observations.watcher import Watcher
from render_check.renderers.watching import watch_renderers
from render_check.sim.cameras import Camera
from render_check.sim.depth import Projection
from render_check.sim.geometry import judge_depth
from render_check.sim.occasional import depth_against_rays
from render_check.sim.rays import cast_rays
from render_check.sim.watch import watch_state
from render_check.soak.events import SoakTask
from render_check.soak.proof import REFERENCE, Images
from render_check.streams.history import LONG_BLANK_RUN
from render_check.streams.policy import verdicts

_STATES_OF_A_BLOCK, _STEPS_OF_AN_EPISODE = 16, 40
# A slow env has shorter episodes, so that a soak ends near its time.
_EPISODE_SECONDS, _LEAST_STEPS = 2.0, 6
# No two workers draw the same state.
_STATES_OF_A_WORKER = 10**9
_MOST_RAYS = 1200
# The other rules need the guard's canary to tell a fault from an empty or finely patterned view.
_LOOKS = ("black", "white", "not-finite", "stale")
_FIX = "Wrap the env in render_check.guard, which traces each image back to what the renderer drew."


class SoakFrame(NamedTuple):
    """The last fields of `proof.Drawn`."""

    images: Images
    witness: Any = None
    looks: tuple[Finding, ...] = ()


class Subject(abc.ABC):
    # The same name means the same reference frame.
    name: str

    def __init__(self, task: SoakTask, on_finding: Callable[[Finding], None]) -> None:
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
    def draw(self, state: int) -> SoakFrame: ...

    @abc.abstractmethod
    def check_rays(self, count_frame: Callable[[], None]) -> bool:
        """Hold the depth of a new frame against the rays. Says whether it could."""


class SceneSubject(Subject):
    def __init__(self, task: SoakTask, on_finding: Callable[[Finding], None]) -> None:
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

    def draw(self, state: int) -> SoakFrame:
        self._source.set_pose(GOLDEN_POSES[0] if state == REFERENCE else state)
        return SoakFrame({name: np.array(image) for name, image in self._source.pictures().items()})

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

    def __init__(self, task: SoakTask, on_finding: Callable[[Finding], None]) -> None:
        super().__init__(task, on_finding)
        self._episode = task.worker * _STATES_OF_A_WORKER // 1000
        self._wants_rays, self._did_rays = True, False
        # It stands for each new env in turn, so that the streams keep their past.
        self._holder = inside.Holder()
        the_monitor().hold("soak", protect=False)
        the_monitor().state.journal.listeners.append(self._found)
        watch_state()
        watch_renderers()

    def open(self) -> None:
        assert self._task.env
        # Some wrappers reset the env with no seed as it is made, and gymnasium aims its camera at that first state.
        # With the same entropy for NumPy's unseeded generators, each new env draws as the last one did.
        with mock.patch("numpy.random.bit_generator.randbits", random.Random(0).getrandbits, create=True):
            self._source = EnvSource(self._task.env, self._task.size, 0)
        self._holder.env = self._source.native
        if not hasattr(self, "_watcher"):
            self._watcher = Watcher(GuardOptions(canary_every=None), self._holder)
            self._watcher.observer.after_render = self._hold_against_rays
            self._watcher.observer.begin()

    def close(self) -> None:
        self._holder.env = None
        self._source.close()
        del self._source
        gc.collect()

    def new_block(self, frame_seconds: float) -> list[int]:
        self._episode += 1
        steps = min(_STEPS_OF_AN_EPISODE, max(_LEAST_STEPS, int(_EPISODE_SECONDS / frame_seconds)))
        return 2 * [self._episode * _STEPS_OF_AN_EPISODE + step for step in range(steps)]

    def draw(self, state: int) -> SoakFrame:
        episode, step = (0, 0) if state == REFERENCE else divmod(state, _STEPS_OF_AN_EPISODE)
        source, ended = self._source, self._source.env.episodes_ended
        if not step:
            source.begin_episode(episode)
        source.set_pose(step)
        rendered, positions = source.rendered(), source.positions()
        images = {name: np.array(image) for name, image in pictures_in(rendered).items()}
        is_new = not step or source.env.episodes_ended != ended
        looks = self._looks(rendered, opens_episode=is_new)
        if positions is not None:
            return SoakFrame(images, positions, looks)
        others = (array for key, array in leaves(source.env.observation) if not looks_like_image(key, array, 0))
        return SoakFrame(images, b"".join(on_host(array).tobytes() for array in others), looks)

    def check_rays(self, count_frame: Callable[[], None]) -> bool:
        """An env's depth can be had only as it draws, so this asks for its next frame's, and tells of the last."""
        did, self._wants_rays, self._did_rays = self._did_rays, True, False
        return did

    def _looks(self, rendered: dict[str, Any], *, opens_episode: bool) -> tuple[Finding, ...]:
        """By the pixel rules. A fault that comes at the same step of both plays agrees with itself."""
        watcher, env = self._watcher, self._source.native
        watcher.begin_episode(opens_episode)
        is_unseen = not watcher.tracer.reads.now
        # The envs of a batch begin their episodes unseen, and a game's change of scene is a few black frames.
        brief = LONG_BLANK_RUN - 1 if is_unseen else (1 + inside.declared_delay(env)) * bool(inside.batch_size(env))
        verdict, looks = watcher.inspect(rendered, "", 0), []
        depth = {each.key for each in verdict.streams if each.stream.spec.kind == "depth"}
        for each in (each for each in verdict.found if each.finding.key and each.finding.code in _LOOKS):
            # A simulated sensor gives zeros for what is out of its range.
            may_be_meant = each.blank_run and (each.blank_run <= brief or each.finding.key in depth)
            (found,) = (each.finding for each in verdicts([each.knowing(may_be_meant=may_be_meant)]))
            looks.append(replace(found, message=f"in {found.key}: {found.message}", fix=_FIX))
        watcher.end_call(observed=True)
        return tuple(looks)

    def _hold_against_rays(self, owner: MjrContextRecord, viewport: Any, scene: Any) -> None:
        update = owner.scene_update
        if not self._wants_rays or update is None or not update.is_checked:
            return
        self._wants_rays, self._did_rays = False, True
        depth = np.empty((viewport.height, viewport.width), np.float32)
        inspect.unwrap(sys.modules["mujoco"].mjr_readPixels)(None, depth, viewport, owner.reference())
        metres = Projection.of(scene, owner.reference()).metres(depth[::-1])
        if found := depth_against_rays(update, update.model(), update.data(), scene, metres):
            self._on_finding(found)

    def _found(self, entry: JournalEntry, _first: bool) -> None:
        if entry.finding.severity == "error" or entry.finding.code == "check-failed":
            self._on_finding(entry.finding)
