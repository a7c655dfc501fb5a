"""Genesis's cameras, where its rasterizer draws them."""

from __future__ import annotations

from typing import Any

import numpy as np

from render_check.contexts.patching import Patches
from render_check.findings import Finding, finding
from render_check.frames.pixels import Array
from render_check.simulators.contract import Reason, Shot, Take
from render_check.wording import counted


def patch(patches: Patches, take: Take) -> None:
    from genesis.vis.camera import Camera

    def watching(original: Any) -> Any:
        def render(camera: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(camera, *args, **kwargs)
            take(lambda: _CameraShot(camera, result[0]) if result[0] is not None and _is_rasterized(camera) else None)
            return result

        return render

    patches.replace_method(Camera, "render", watching)


def _is_rasterized(camera: Any) -> bool:
    return camera._batch_renderer is None and camera._raytracer is None


class _CameraShot(Shot):
    def __init__(self, camera: Any, rgb: Array) -> None:
        self._camera, self.identity = camera, id(camera)
        self.name, self.pictures = f"camera {camera._idx}", np.array(rgb).reshape(-1, *rgb.shape[-3:])

    def draw_again(self, worlds: list[int]) -> Array | None:
        camera = self._camera
        if camera._visualizer._scene._visualizer is None:  # its scene has been destroyed
            return None
        camera._rasterizer.update_scene(True)
        rgb = camera._rasterizer.render_camera(camera, True, False, False, normal=False, split_envs=camera._is_batched)[
            0
        ]
        return np.array(rgb).reshape(self.pictures.shape)[worlds]

    def why_stale(self) -> Reason:
        cause = "Genesis draws the poses of the last scene.step(), and they were changed after that"
        return Reason(cause, "Call camera.render(force_render=True) after set_pos, set_qpos and the like.")

    def env_among(self, members: list[list[Any]]) -> int | None:
        return self._camera._env_idx if not members else None

    def fault(self, layers: list[Any]) -> Finding | None:
        camera = self._camera
        context, own = camera._visualizer._context, camera._env_idx
        if (
            own is None
            or context.split_envs
            or not (others := [each for each in context.rendered_envs_idx if each != own])
        ):
            return None
        offsets = camera._visualizer._scene.envs_offset
        # Envs that lie further apart may be out of view, and a camera that overlooks them all may be meant to.
        if np.linalg.norm(offsets[others] - offsets[own], axis=1).min() > 0:
            return None
        message = f"{self.name} is bound to env {own}, and draws the bodies of {counted(len(others), 'other env')} too"
        fix = "Pass VisOptions(split_envs=True) to the scene, and use one camera with no env_idx."
        return finding("wrong-env", message, cause="the envs stand in one place, and split_envs is off", fix=fix)
