"""Checking at each render that the picture shows the simulator's state. The monitor calls it; it changes nothing.

Every frame gets a cheap test: is the state what it was when the scene was updated, and are the poses that state's?
A suspicion is reported only if drawing the state as it should look gives a visibly different picture.
"""

from __future__ import annotations

import functools
import math
import sys
import threading
import time
import weakref
from types import ModuleType
from typing import Any, Callable

import numpy as np

from render_check.contexts import sites
from render_check.contexts.monitor import the_monitor
from render_check.contexts.patching import Patches
from render_check.contexts.records import Draw, MjrContextRecord, Observer
from render_check.contexts.state import State
from render_check.findings import Finding, Site
from render_check.frames.pixels import Rgb
from render_check.sim import explanations, occasional, redraw, trial_frames
from render_check.sim.cameras import camera_names
from render_check.sim.depth import Projection
from render_check.sim.pose_check import PoseCheck
from render_check.sim.updates import MOST_SCENES, SceneUpdate, Turns, pose_arrays, state_bytes

# The occasional checks run on this many frames of a renderer, and after that on every so many.
_FIRST_FRAMES, _INTERVAL = 4, 256
# Assets are sampled more often, and checked whole once in as many frames as they have of these bytes.
_SAMPLE_FIRST, _SAMPLE_INTERVAL, _ASSET_BYTES_A_FRAME = 64, 16, 10_000
# A suspicion that lasts is drawn again ever more rarely, so that it does not slow the program for good.
_PATIENCE, _LONGEST_WAIT = 8, 32
# Another thread that steps the simulation does so within this time.
_OTHER_THREAD_SECONDS = 0.05
_CAMERA = 7


class _Renderer:
    """What the watch keeps for one MjrContext, and frees with it."""

    def __init__(self, model: Any, record: MjrContextRecord) -> None:
        self.model = weakref.ref(model)
        self.poses = PoseCheck(record.offsets if record.model is self.model else b"")
        asset_bytes = sum(each.nbytes for each in occasional.asset_arrays(model))
        self.asset_interval = max(_INTERVAL, asset_bytes // _ASSET_BYTES_A_FRAME)
        self.asset_sample: list[bytes] = []
        self.frames = self.depth_reads = self.suspicions = self.wait = 0
        self.time = 0.0


class StateWatch:
    def __init__(self, state: State) -> None:
        self._state = state
        # Otherwise only the rendering that a guard observes is checked.
        self.everywhere = False
        self._updates: dict[int, SceneUpdate] = {}
        self._turns = Turns()
        self._missing_camera: tuple[weakref.ref[Any], str, Site | None] | None = None
        self._stepped_by_another_thread: weakref.ref[Any] | None = None
        self._orthographic = threading.local()

    def scene_updated(self, model: Any, data: Any, option: Any, camera: Any, categories: int, scene: Any) -> None:
        update = SceneUpdate(model, data, option, camera, categories, scene)
        self._turns.updated(scene, update)
        if len(self._updates) >= MOST_SCENES:
            self._updates = {key: each for key, each in list(self._updates.items()) if each.scene() is not None}
        self._updates[id(scene)] = update

    def rendered(
        self, record: MjrContextRecord, viewport: Any, scene: Any, draw: Draw, observer: Observer | None
    ) -> None:
        record.scene_update = None
        self._turns.drawn(scene)
        if observer is None and not self.everywhere:
            return
        try:
            update = self._updates.get(id(scene))
            if update is None or update.scene() is not scene:
                if not scene.ngeom and not scene.camera[0].frustum_near:
                    self._report(explanations.scene_never_updated())
                return
            record.scene_update, model, data = update, update.model(), update.data()
            if model is None or data is None or update.is_composed or viewport.width * viewport.height < 4:
                return
            renderer = record.state_checks
            if renderer is None or renderer.model is not update.model:
                renderer = record.state_checks = _Renderer(model, record)
            if self._check_state(renderer, update, model, data, scene, (record, viewport, draw), observer):
                self._state.journal.count("state")
                if observer:
                    observer.state_checked()
            self._check_occasionally(renderer, record, update, scene, viewport)
        except Exception as error:
            self._state.failed("the check of the picture against the state", error)

    def _check_state(
        self,
        renderer: _Renderer,
        update: SceneUpdate,
        model: Any,
        data: Any,
        scene: Any,
        target: tuple[MjrContextRecord, Any, Draw],
        observer: Observer | None,
    ) -> bool:
        """Returns whether the frame was checked."""
        state, stale = state_bytes(data), None
        if update.is_of_another_moment(data, state):
            return False
        if update.state == state:
            if update.is_checked:
                return True
            if not math.isfinite(data.qpos.sum()):
                self._report(explanations.state_not_finite(model, data))
                return True
            stale = renderer.poses.stale(model, data, update)
            if stale is None:
                update.is_checked, renderer.suspicions, renderer.wait = True, 0, 0
                return True
        if trial_frames.is_thrown_away():
            return False
        if renderer.wait or self._stepped_by_another_thread is update.data:
            renderer.wait = max(renderer.wait - 1, 0)
            return False
        render = functools.partial(_picture, *target)
        try:
            if stale is not None and update.poses == b"".join(pose_arrays(data)):
                pictures = redraw.with_right_poses(update, model, data, stale, scene, render)
            else:
                stale, pictures = None, redraw.with_fresh_scene(update, model, data, scene, render)
        finally:
            record, viewport, draw = target
            draw(record, viewport, scene, None)  # puts the program's own picture back, for it to read
        renderer.suspicions += 1
        # A guard must refuse every wrong frame, so it does not wait.
        if not (pictures.visibly_differ and observer):
            renderer.wait = min(renderer.suspicions // _PATIENCE, _LONGEST_WAIT)
        if not pictures.visibly_differ:
            return True
        if self._changes_by_itself(data, state, first=renderer.suspicions <= _PATIENCE):
            self._stepped_by_another_thread = update.data
            return False
        if stale is None:
            self._report(explanations.scene_not_updated(pictures), pictures)
        else:
            self._report(explanations.poses_not_updated(model, data, stale, pictures), pictures)
        return True

    @staticmethod
    def _changes_by_itself(data: Any, state: bytes, *, first: bool) -> bool:
        """A program that steps on one thread and renders on another has no one present state."""
        if first and threading.active_count() > 1:
            time.sleep(_OTHER_THREAD_SECONDS)
        return state_bytes(data) != state

    def _check_occasionally(
        self,
        renderer: _Renderer,
        record: MjrContextRecord,
        update: SceneUpdate,
        scene: Any,
        viewport: Any,
    ) -> None:
        frame = renderer.frames = renderer.frames + 1
        was_reset, renderer.time = update.time < renderer.time, update.time
        if self._missing_camera and update.is_free_camera and self._missing_camera[0] is update.model:
            (_, name, place), self._missing_camera = self._missing_camera, None
            self._report(explanations.camera_not_found(name, camera_names(update.model()), place))
        if frame > _SAMPLE_FIRST and frame % _SAMPLE_INTERVAL and not was_reset:
            return
        model, found = update.model(), []
        sample, renderer.asset_sample = renderer.asset_sample, occasional.asset_sample(model)
        is_due = (
            frame // _SAMPLE_INTERVAL % (renderer.asset_interval // _SAMPLE_INTERVAL) == 0 and frame > _SAMPLE_FIRST
        )
        is_small = renderer.asset_interval == _INTERVAL and (was_reset or not frame & (frame - 1))
        if (
            record.model_assets
            and record.model is update.model
            and (sample != renderer.asset_sample or is_due or is_small)
        ):
            found += occasional.assets_not_uploaded(model, record.model_assets)
        if update.is_checked and (
            not frame & (frame - 1) or frame <= _FIRST_FRAMES or not frame % _INTERVAL or was_reset
        ):
            size = viewport.width, viewport.height
            found += filter(None, [occasional.cut_by_near_plane(update, model, update.data(), scene, size)])
        for each in found:
            self._report(each)

    def depth_read(self, record: MjrContextRecord, depth: Any, viewport: Any) -> None:
        update, renderer = record.scene_update, record.state_checks
        if update is None or renderer is None or not update.is_checked:
            return
        renderer.depth_reads += 1
        if renderer.depth_reads > _FIRST_FRAMES and renderer.depth_reads % _INTERVAL:
            return
        with self._state.own_work("the check of depth against the rays"):
            model, data, scene, shape = update.model(), update.data(), update.scene(), (viewport.height, viewport.width)
            if (
                data is None
                or scene is None
                or np.size(depth) != shape[0] * shape[1]
                or state_bytes(data) != update.state
            ):
                return
            projection = Projection.of(scene, record.reference())
            metres = projection.metres(np.reshape(depth, shape)[::-1])
            if projection.is_orthographic:
                self._orthographic.depth = metres, projection
            elif found := occasional.depth_against_rays(update, model, data, scene, metres):
                self._report(found)

    def _report(self, found: Finding, pictures: redraw.Pictures | None = None) -> None:
        if found.severity == "error" and trial_frames.is_in_env_constructor():
            found = explanations.while_being_made(found)
        self._state.tell(found, pictures)

    def patch(self, patches: Patches) -> None:
        def patch_mujoco(mujoco: ModuleType) -> None:
            patches.replace(mujoco, {"mj_name2id": self._name_to_id, "mjv_addGeoms": self._add_geoms})
            if hasattr(mujoco, "Renderer"):
                patches.replace_method(mujoco.Renderer, "render", self._library_render)

        def patch_dm_control(engine: ModuleType) -> None:
            patches.replace_method(engine.Camera, "render", self._library_render)

        hooks = {"mujoco": patch_mujoco, "dm_control.mujoco.engine": patch_dm_control}
        patches.apply({name: self._state.own_work(f"the state watch on {name}")(hook) for name, hook in hooks.items()})

    def _name_to_id(self, original: Callable[..., int]) -> Callable[..., int]:
        def name_to_id(*args: Any, **kwargs: Any) -> int:
            index = original(*args, **kwargs)
            if index < 0:
                with self._state.own_work("the watch on mj_name2id"):
                    self._note_missing_name(*args, **kwargs)
            return index

        return name_to_id

    def _note_missing_name(self, m: Any, type: Any, name: str) -> None:
        if int(type) == _CAMERA and name:
            trace = sites.capture()
            # gymnasium looks for a camera of this name in every model, and falls back on purpose.
            if not (name == "track" and trace.library and "/gym" in trace.library[0]):
                self._missing_camera = weakref.ref(m), name, sites.to_site("looked up here", trace)

    def _add_geoms(self, original: Callable[..., None]) -> Callable[..., None]:
        def add_geoms(*args: Any, **kwargs: Any) -> None:
            original(*args, **kwargs)
            given = (*args, *kwargs.values())
            for update in filter(None, (self._updates.get(id(each)) for each in given)):
                update.is_composed |= any(each is update.data() for each in given)

        return add_geoms

    def _library_render(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """The libraries turn depth into metres after the read-back, so only their result shows a wrong formula."""
        pending = self._orthographic

        def render(*args: Any, **kwargs: Any) -> Any:
            pending.depth = None
            result = original(*args, **kwargs)
            if pending.depth is not None:
                with self._state.own_work("the check of orthographic depth"):
                    metres, projection = pending.depth
                    if np.shape(result) == metres.shape and (
                        found := occasional.converted_as_perspective(result, metres, projection)
                    ):
                        self._report(found)
                pending.depth = None
            return result

        return render


def _picture(record: MjrContextRecord, viewport: Any, draw: Draw, scene: Any) -> Rgb:
    picture = np.zeros((viewport.height, viewport.width, 3), np.uint8)
    draw(record, viewport, scene, picture)
    return picture[::-1]


def look_up_camera(model: Any, name: str) -> None:
    """Repeat, where the watch can see it, a look-up that an env did before the watch began."""
    with the_monitor().state.own_work("the look-up of the env's camera"):
        sys.modules["mujoco"].mj_name2id(model, _CAMERA, name)


def watch_state(*, everywhere: bool = False) -> None:
    """Add the state checks to the running monitor, for as long as that runs."""
    monitor = the_monitor()
    with monitor.lock, monitor.state.own_work("the start of the state checks"):
        if not isinstance(watch := monitor.state.watch, StateWatch):
            watch = monitor.state.watch = StateWatch(monitor.state)
            watch.patch(monitor.more_patches())
        watch.everywhere |= everywhere
