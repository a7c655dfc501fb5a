"""MuJoCo's Filament renderer, on Vulkan. Its OpenGL mode needs a display."""

from __future__ import annotations

import copy
import ctypes
import functools
import re
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from render_check.contexts.patching import Patches
from render_check.devices.vulkan import device_named
from render_check.findings import finding
from render_check.frames.pixels import Array, Rgb
from render_check.isolation.channel import OUTPUT
from render_check.renderers.contract import Mode, RendererAdapter, Started, load_scene
from render_check.renderers.watching import Watch
from render_check.sim import explanations
from render_check.sim.cameras import Size
from render_check.sim.mujoco_render import MujocoRender
from render_check.sim.pose_check import PoseCheck
from render_check.sim.poses import correct_poses, update_positions
from render_check.sim.renders import Pictures, Render, Settled
from render_check.sim.updates import Snapshot, Turns

# What ModelScene.update reads of the poses.
_DRAWN = ("geom_xpos", "geom_xmat", "geom_xquat", "site_xpos", "site_xmat", "site_xquat", "light_xpos", "light_xdir")
_FIX = "Call the ModelScene's update(data) {after}, before the render."


def _new_context() -> Any:
    from mujoco import mjrf

    return mjrf.Context(mjrf.ContextConfig(graphics_api=mjrf.GraphicsApi.GRAPHICS_API_VULKAN))


def start(folder: Path) -> Started:
    import mujoco

    _new_context()
    # It says which device it has chosen only in its log.
    ctypes.CDLL(None).fflush(None)
    name = re.findall(r"Selected physical device '(.*?)'", (folder / OUTPUT).read_text(errors="replace"))[-1]
    known = device_named(name)
    return Started(name, known.description, mujoco.__version__, known.uuid)


class FilamentAdapter(RendererAdapter):
    def __init__(self, path: str, size: Size) -> None:
        from mujoco.rendering.filament.renderer import Renderer

        self._model, self._data = load_scene(path, size)
        self._shape, self.native = size[::-1], Renderer(_new_context())
        self._worlds: dict[str, Any] = {}

    def simulation(self) -> tuple[Any, Any]:
        return self._model, self._data

    def _view(self, world: str, mode: Mode) -> tuple[Any, Array]:
        """Hands the present pose to that world's scene. The array is where the view's picture will be."""
        import mujoco
        from mujoco.mjrf import DrawMode, PixelFormat
        from mujoco.rendering.filament.model_scene import ModelScene
        from mujoco.rendering.filament.renderer import View

        renderer, camera = self.native, mujoco.MjvCamera()
        if world not in self._worlds:
            self._worlds[world] = ModelScene(renderer.context, self._model, renderer.scene(world))
        self._worlds[world].update(self._data)
        camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self.camera
        view = View(world, f"{world} {mode}", camera=mujoco.mjv_camera2GLCamera(self._model, self._data, camera))
        if mode == "depth":
            picture: Array = np.zeros(self._shape, np.float32)
            renderer.target(view.target, picture, PixelFormat.PIXEL_FORMAT_R32F)
            return replace(view, draw_mode=DrawMode.DRAW_MODE_DEPTH), picture
        picture = np.zeros((*self._shape, 3), np.uint8)
        renderer.target(view.target, picture)
        return view if mode == "rgb" else replace(view, draw_mode=DrawMode.DRAW_MODE_SEGMENTATION_BY_ID), picture

    def draw(self, mode: Mode) -> Array:
        view, picture = self._view("0", mode)
        self.native.render([view])
        if mode == "depth":
            # The buffer runs from 1 at the near plane to 0 at the far one.
            near, far = view.camera.frustum_near, view.camera.frustum_far
            return np.asarray(near * far / (near + picture * (far - near)))
        return picture if mode == "rgb" else np.asarray(picture @ np.array([1, 1 << 8, 1 << 16]) - 1)

    def draw_batch(self, poses: Sequence[int]) -> list[Array]:
        """Side by side in one target, since a render that reads two ends the process."""
        views, count = [], len(poses)
        for world, pose in enumerate(poses):
            self.set_pose(pose)
            view = self._view(str(world), "rgb")[0]
            views.append(replace(view, target="batch", viewport=(world / count, 0, 1 / count, 1)))
        row = np.zeros((self._shape[0], self._shape[1] * count, 3), np.uint8)
        self.native.target("batch", row)
        self.native.render(views)
        return list(np.hsplit(row, count))

    def close(self) -> None:
        self._worlds.clear()  # nothing in it has a close()
        self.native = None


@dataclass
class _Update:
    """What a scene was last updated from. With no `snapshot`, it was made and never updated."""

    poses: PoseCheck
    snapshot: Snapshot | None = None
    drawn: tuple[Array, ...] = ()


class _FilamentWatch:
    def __init__(self, watch: Watch, model_scene: Any, renderer: Any) -> None:
        self._watch = watch
        self._make, self._update, self._render = model_scene.__init__, model_scene.update, renderer.render
        self._updates: weakref.WeakKeyDictionary[Any, _Update] = weakref.WeakKeyDictionary()
        self._turns = Turns()

    def make(self, model_scene: Any, *args: Any, **kwargs: Any) -> None:
        self._make(model_scene, *args, **kwargs)
        with self._watch.own_work("the watch on ModelScene"):
            self._updates[model_scene.scene] = _Update(PoseCheck())

    def update(self, model_scene: Any, data: Any) -> None:
        self._update(model_scene, data)
        with self._watch.own_work("the watch on ModelScene.update"):
            update = self._updates.setdefault(model_scene.scene, _Update(PoseCheck()))
            update.snapshot, update.drawn = Snapshot(data), tuple(np.array(getattr(data, each)) for each in _DRAWN)
            self._turns.updated(model_scene.scene, update.snapshot)

    def render(self, renderer: Any, views: Any) -> None:
        views = list(views)

        def renders() -> list[Render]:
            described = [self._render_of(renderer, view) for view in views]
            return [each for each in described if each] if all(described) else []

        self._watch.render(renderer, lambda: self._render(renderer, views), renders, lambda: _pictures(renderer, views))

    def _render_of(self, renderer: Any, view: Any) -> Render | None:
        scene = renderer._scenes[view.scene]
        self._turns.drawn(scene)
        if (update := self._updates.get(scene)) is None:
            message = f"scene {view.scene!r} was not held against the state, as no ModelScene.update of it was seen"
            fix = "Call its update(data) before each render, and guard the renderer before the first such call."
            self._watch.report(
                explanations.at_this_render(finding("not-covered", message, severity="warning"), fix=fix)
            )
        elif update.snapshot is None:
            found = finding("scene-not-updated", "the frame shows no state", cause="the ModelScene was never updated")
            self._watch.report(explanations.at_this_render(found, fix=_FIX.replace(" {after},", "")))
            return Settled()
        elif (data := update.snapshot.data()) is not None:
            return _FilamentRender(data, update, functools.partial(self._draw_apart, renderer, view, data.model))
        return None

    def _draw_apart(self, renderer: Any, view: Any, model: Any, states: Sequence[Any]) -> list[Rgb]:
        """In a scene and a target of our own, with no dithering. A new Renderer would reset the clear colour."""
        from mujoco.mjrf import DrawMode
        from mujoco.rendering.filament.model_scene import ModelScene

        ours, scene, pictures = copy.copy(renderer), object.__new__(ModelScene), []
        ours._scenes, ours._reads = {}, {}
        self._make(scene, renderer.context, model, ours.scene(view.scene))
        for data in states:
            pictures.append(np.zeros((*renderer._reads[view.target].size[::-1], 3), np.uint8))
            ours.target(view.target, pictures[-1])
            self._update(scene, data)
            self._render(ours, [replace(view, draw_mode=DrawMode.DRAW_MODE_DEFAULT, post_processing=False)])
        return pictures


class _FilamentRender(MujocoRender):
    fix_for_scene = _FIX

    def __init__(self, data: Any, update: _Update, draw: Callable[[Sequence[Any]], list[Rgb]]) -> None:
        assert update.snapshot
        super().__init__(data.model, data, update.snapshot, update.poses)
        self._drawn, self._draw = update.drawn, draw

    def draw_again(self) -> Pictures:
        old, right = copy.copy(self.data), copy.copy(self.data)
        for name, values in zip(_DRAWN, self._drawn):
            getattr(old, name)[:] = values
        if self.stale:
            correct_poses(self.model, right, self.stale)
        else:
            update_positions(self.model, right, sys.modules["mujoco"])
        return Pictures(*self._draw((right, old)))


def _pictures(renderer: Any, views: Sequence[Any]) -> Iterator[tuple[str, Any, int]]:
    for target in dict.fromkeys(view.target for view in views if view.draw_mode.name == "DRAW_MODE_DEFAULT"):
        picture = np.asarray(renderer._reads[target].buffer[1])
        yield f"render() into {target}", picture[..., :3] if picture.ndim == 3 else picture, 0


def patch(patches: Patches, watch: Watch) -> None:
    from mujoco.rendering.filament.model_scene import ModelScene
    from mujoco.rendering.filament.renderer import Renderer

    own = _FilamentWatch(watch, ModelScene, Renderer)
    patches.override(ModelScene, "__init__", own.make)
    patches.override(ModelScene, "update", own.update)
    patches.override(Renderer, "render", own.render)
