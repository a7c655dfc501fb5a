"""SAPIEN, which ManiSkill renders with. The reference scenes are built in it from their MuJoCo models."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from render_check.contexts.patching import Patches
from render_check.devices.vulkan import device_named
from render_check.findings import Finding
from render_check.frames.pixels import Array, Rgb
from render_check.renderers.contract import Mode, RendererAdapter, Started, load_scene
from render_check.renderers.watching import Watch, guard_of
from render_check.sim.cameras import Size
from render_check.sim.explanations import scene_not_updated
from render_check.sim.meshes import colours_of, triangles_of
from render_check.sim.renders import Pictures, Render

# Its cameras look along x with z up. These are their axes in those of MuJoCo's.
_CAMERA_AXES = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]])
_NEAR, _SKY, _FAR = 0.2, 30.0, 40.0
_ENTITY_CHANNEL = 1
_MOVES = r"pose|qpos|root_pose|local_pose|set_\w*(pose|qpos|state\w*)|step"
_MOST_SCENES = 4096


def start(_folder: Path) -> Started:
    import sapien

    device = sapien.render.RenderSystem().device
    known = device_named(device.name, device.pci_string)
    return Started(device.name, known.description, sapien.__version__, known.uuid)


def _pose(position: Array, rotation: Array) -> Any:
    import sapien

    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, position
    return sapien.Pose(matrix)


def _add_shape(scene: Any, shape: Any) -> Any:
    import sapien

    entity = sapien.Entity().add_component(sapien.render.RenderBodyComponent().attach(shape))
    scene.add_entity(entity)
    return entity


def _shape_of(model: Any, geom: int) -> Any:
    from sapien import render

    rgba, texture = colours_of(model, geom)
    material = render.RenderMaterial(base_color=rgba, roughness=1, specular=0)
    if texture is not None:
        material.base_color_texture = render.RenderTexture2D(texture, "R8G8B8A8Unorm", srgb=True)
    if (mesh := triangles_of(model, geom)) is None:
        return render.RenderShapeBox(model.geom_size[geom], material)
    faces = np.arange(len(mesh.corners)).reshape(-1, 3)
    return render.RenderShapeTriangleMesh(mesh.corners, faces, mesh.normals, mesh.places, material)


def _build(model: Any, size: Size) -> Any:
    """Its entities are the model's geoms in order, then the sky, the sun and the camera."""
    import sapien

    scene = sapien.Scene()
    for geom in range(model.ngeom):
        _add_shape(scene, _shape_of(model, geom))
    blue = sapien.render.RenderMaterial(base_color=[0, 0, 0, 1], emission=[0.2, 0.4, 0.8, 1], specular=0)
    sky = sapien.render.RenderShapeBox([0.1, _FAR, _FAR], blue)
    sky.local_pose = sapien.Pose([_SKY, 0, 0])
    _add_shape(scene, sky)
    scene.set_ambient_light([0.5, 0.5, 0.5])
    scene.add_directional_light(model.light_dir[0], [0.8, 0.8, 0.8], shadow=bool(model.light_castshadow[0]))
    scene.add_camera("camera", *size, 1.0, _NEAR, _FAR)
    return scene


def _colour(camera: Any, read: Callable[..., Array] | None = None) -> Rgb:
    picture = (read or type(camera).get_picture)(camera, "Color")[..., :3]
    return picture if picture.dtype == np.uint8 else (picture.clip(0, 1) * 255).round().astype(np.uint8)


class SapienAdapter(RendererAdapter):
    def __init__(self, path: str, size: Size) -> None:
        self._model, self._data = load_scene(path, size)
        self._size, self.native = size, _build(self._model, size)

    def simulation(self) -> tuple[Any, Any]:
        return self._model, self._data

    def set_pose(self, pose: int) -> None:
        super().set_pose(pose)
        self._place(self.native)

    def _place(self, scene: Any) -> None:
        data, camera, entities = self._data, scene.get_cameras()[0], scene.entities
        for entity, position, rotation in zip(entities, data.geom_xpos, data.geom_xmat):
            entity.pose = _pose(position, rotation.reshape(3, 3))
        view = _pose(data.cam_xpos[self.camera], data.cam_xmat[self.camera].reshape(3, 3) @ _CAMERA_AXES)
        camera.entity.pose = entities[self._model.ngeom].pose = view
        camera.set_fovy(math.radians(self._model.cam_fovy[self.camera]), compute_x=True)

    def draw(self, mode: Mode) -> Array:
        self.native.update_render()
        camera = self.native.get_cameras()[0]
        camera.take_picture()
        if mode == "rgb":
            return _colour(camera)
        if mode == "depth":
            return np.asarray(-camera.get_picture("Position")[..., 2])
        entities = camera.get_picture("Segmentation")[..., _ENTITY_CHANNEL]
        geoms = np.full(entities.shape, -1)
        for geom, entity in enumerate(self.native.entities[: self._model.ngeom]):
            geoms[entities == entity.per_scene_id] = geom
        return geoms

    def draw_batch(self, poses: Sequence[int]) -> list[Array]:
        """A scene for each world, as in ManiSkill. No picture is read until all have been taken."""
        scenes = [self.native, *(_build(self._model, self._size) for _ in poses[1:])]
        for scene, pose in zip(scenes, poses):
            super().set_pose(pose)
            self._place(scene)
            scene.update_render()
        cameras = [scene.get_cameras()[0] for scene in scenes]
        for camera in cameras:
            camera.take_picture()
        return [_colour(camera) for camera in cameras]

    def close(self) -> None:
        self.native = None  # a scene has no close()


class _Poses(NamedTuple):
    entities: bytes
    # A camera also has a pose of its own within its entity.
    cameras: bytes

    @classmethod
    def of(cls, scene: Any, cameras: list[Any]) -> _Poses:
        return cls(scene.pack_poses(), b"".join(camera.get_model_matrix().tobytes() for camera in cameras))


class _SapienWatch:
    def __init__(self, watch: Watch, system: Any, camera: Any) -> None:
        self._watch = watch
        self._update, self._take, self._read = system.step, camera.take_picture, camera.get_picture
        # By the scene's id, what was handed to the renderer at the latest update_render().
        self._handed_over: dict[int, _Poses] = {}

    def update(self, system: Any) -> None:
        self._update(system)
        with self._watch.own_work("the watch on update_render"):
            if cameras := system.cameras:
                scene = cameras[0].entity.scene
                self._remember(scene, _Poses.of(scene, cameras))

    def _remember(self, scene: Any, poses: _Poses) -> None:
        self._handed_over.pop(scene.id, None)
        self._handed_over[scene.id] = poses
        if len(self._handed_over) > _MOST_SCENES:
            del self._handed_over[next(iter(self._handed_over))]

    def take_picture(self, camera: Any) -> None:
        scene = camera.entity and camera.entity.scene

        def pictures() -> list[tuple[str, Any, int]]:
            return [(name, self._read(camera, name), 0) for name in camera.get_picture_names() if name == "Color"]

        draw, renders = lambda: self._take(camera), lambda: [_SapienRender(self, scene, camera)]
        self._watch.render(scene, draw, renders, pictures, is_read_later=True)

    def get_picture(self, camera: Any, name: str) -> Any:
        picture = self._read(camera, name)
        if guard := guard_of(camera.entity and camera.entity.scene):
            inspect_picture(guard, camera, name, picture)
        return picture

    def _draw(self, camera: Any) -> Rgb:
        self._take(camera)
        return _colour(camera, self._read)

    def was_handed_over(self, scene: Any) -> bool:
        return self._handed_over.get(scene.id) == _Poses.of(scene, scene.render_system.cameras)

    def draw_again(self, scene: Any, camera: Any) -> Pictures | None:
        system = scene.render_system
        before, now = self._handed_over.get(scene.id), _Poses.of(scene, system.cameras)
        if "Color" not in camera.get_picture_names():
            return None
        drawn = _colour(camera, self._read)
        if Pictures(self._draw(camera), drawn).visibly_differ:
            return None  # a ray tracer's noise could pass for the difference
        self._update(system)
        pictures = Pictures(self._draw(camera), drawn)
        # The same picture may mean an update that went unseen, as a viewer's does, and that must not be undone.
        if np.array_equal(*pictures) or not self._undo_update(scene, camera, before, now, drawn):
            self._remember(scene, now)
        return pictures

    def _undo_update(self, scene: Any, camera: Any, before: _Poses | None, now: _Poses, drawn: Rgb) -> bool:
        """Give the program its own picture back. If that cannot be had, it gets the right one."""
        if before is None or len(before.entities) != len(now.entities):
            return False
        try:
            scene.unpack_poses(before.entities)  # the entities alone, and not the physics
            self._update(scene.render_system)
        finally:
            scene.unpack_poses(now.entities)
        if np.array_equal(self._draw(camera), drawn):
            return True
        self._update(scene.render_system)
        self._take(camera)
        return False


@dataclass
class _SapienRender(Render):
    watch: _SapienWatch
    scene: Any
    camera: Any

    def is_current(self) -> bool:
        return self.watch.was_handed_over(self.scene)

    def draw_again(self) -> Pictures | None:
        return self.watch.draw_again(self.scene, self.camera)

    def explain(self, pictures: Pictures) -> Finding:
        fix = "Call scene.update_render() {after}, before camera.take_picture()."
        return scene_not_updated(pictures, fix, "things were moved after the last scene.update_render()", _MOVES)


def inspect_picture(guard: Any, camera: Any, name: str, picture: Array) -> None:
    """Its other pictures hold positions, normals or ids, for which the pixel rules are not made."""
    if name == "Color":
        guard.inspect(picture[..., :3], f"render of camera {camera.name or camera.entity.per_scene_id}")


def patch(patches: Patches, watch: Watch) -> None:
    from sapien.render import RenderCameraComponent, RenderSystem

    own = _SapienWatch(watch, RenderSystem, RenderCameraComponent)
    patches.override(RenderSystem, "step", own.update)
    patches.override(RenderCameraComponent, "take_picture", own.take_picture)
    patches.override(RenderCameraComponent, "get_picture", own.get_picture)
