"""Checking at each render that the picture shows the simulator's state. The monitor calls it; it changes nothing.

Every frame gets a cheap test: is the state what it was when the scene was updated, and are the poses that state's?
A suspicion is reported only if drawing the state as it should look gives a visibly different picture.
"""

from __future__ import annotations

import math
import sys
import threading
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
from render_check.sim import explanations, occasional, trial_frames
from render_check.sim.cameras import camera_names
from render_check.sim.classic_render import Canvas, ClassicRender
from render_check.sim.depth import Projection
from render_check.sim.pose_check import PoseCheck
from render_check.sim.renders import Pictures, check_render, redrawing_share
from render_check.sim.updates import MOST_SCENES, SceneUpdate, Turns, state_bytes
from render_check.time_share import TimeShare

# Of the time, for each of the occasional checks. Things change most at a reset, so there it is this many times more.
_OCCASIONAL, _AT_RESET = 0.002, 25
_CAMERA = 7


class _Renderer:
    """What the watch keeps for one MjrContext, and frees with it."""

    def __init__(self, model: Any, record: MjrContextRecord) -> None:
        self.model = weakref.ref(model)
        self.poses = PoseCheck(record.offsets if record.model is self.model else b"")
        self.redrawing = redrawing_share()
        self.assets, self.near_plane, self.depth = (TimeShare(_OCCASIONAL, free=2) for _ in range(3))
        self.sampling = TimeShare(_OCCASIONAL, free=64)
        self.asset_sample: list[bytes] = []
        self.time = 0.0


class StateWatch:
    def __init__(self, state: State) -> None:
        self._state = state
        # Otherwise only the rendering that a guard observes is checked.
        self.everywhere = False
        self._updates: dict[int, SceneUpdate] = {}
        self._turns = Turns()
        self._missing_camera: tuple[weakref.ref[Any], str, Site | None] | None = None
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
            if is_checked := not math.isfinite(data.qpos.sum()) and update.state == state_bytes(data):
                self._report(explanations.state_not_finite(model, data))
            render = ClassicRender(Canvas(record, viewport, scene, draw), update, renderer.poses)
            if is_checked or check_render(render, renderer.redrawing, self._report, refuses_frames=bool(observer)):
                self._state.journal.count("state")
                if observer:
                    observer.state_checked()
            self._check_occasionally(renderer, record, update, scene, viewport)
        except Exception as error:
            self._state.failed("the check of the picture against the state", error)

    def _check_occasionally(
        self, renderer: _Renderer, record: MjrContextRecord, update: SceneUpdate, scene: Any, viewport: Any
    ) -> None:
        haste, renderer.time = _AT_RESET if update.time < renderer.time else 1, update.time
        model, sample, found = update.model(), renderer.asset_sample, []
        if self._missing_camera and update.is_free_camera and self._missing_camera[0] is update.model:
            (_, name, place), self._missing_camera = self._missing_camera, None
            found.append(explanations.camera_not_found(name, camera_names(model), place))
        if renderer.sampling.is_due(haste):
            with renderer.sampling.spent():
                renderer.asset_sample = occasional.asset_sample(model)
        is_changed = sample != renderer.asset_sample
        if (is_changed or renderer.assets.is_due(haste)) and record.model_assets and record.model is update.model:
            with renderer.assets.spent():
                found += occasional.assets_not_uploaded(model, record.model_assets)
        if update.is_checked and renderer.near_plane.is_due(haste):
            with renderer.near_plane.spent():
                size = viewport.width, viewport.height
                found += filter(None, [occasional.cut_by_near_plane(update, model, update.data(), scene, size)])
        for each in found:
            self._report(each)

    def depth_read(self, record: MjrContextRecord, depth: Any, viewport: Any) -> None:
        update, renderer = record.scene_update, record.state_checks
        if update is None or renderer is None or not update.is_checked or not renderer.depth.is_due():
            return
        with self._state.own_work("the check of depth against the rays"), renderer.depth.spent():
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

    def _report(self, found: Finding, pictures: Pictures | None = None) -> None:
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
