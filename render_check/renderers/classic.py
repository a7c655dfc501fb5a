"""MuJoCo's classic renderer, through four APIs. Each is driven as its users drive it, so that its own faults show."""

from __future__ import annotations

from typing import Any

import numpy as np

from render_check.frames.pixels import Array
from render_check.renderers.contract import Mode, RendererAdapter, fit_buffer, load_scene
from render_check.sim.cameras import Size
from render_check.sim.depth import depth_in_metres


class MujocoAdapter(RendererAdapter):
    def __init__(self, path: str, size: Size) -> None:
        import mujoco

        self._model, self._data = load_scene(path, size)
        self.native = mujoco.Renderer(self._model, height=size[1], width=size[0])

    def simulation(self) -> tuple[Any, Any]:
        return self._model, self._data

    def draw(self, mode: Mode) -> Array:
        self.native.update_scene(self._data, camera=self.camera)
        if mode == "rgb":
            return np.asarray(self.native.render())
        getattr(self.native, f"enable_{mode}_rendering")()
        frame = np.asarray(self.native.render())
        getattr(self.native, f"disable_{mode}_rendering")()
        return frame if mode == "depth" else frame[..., 0]

    def close(self) -> None:
        # Early versions have no close(), so their users drop the object.
        if hasattr(self.native, "close"):
            self.native.close()
        self.native = None


class RawRenderer:
    """What users write from MuJoCo's manual: the context is made current once, when it is created."""

    def __init__(self, model: Any, size: Size) -> None:
        import mujoco

        self.gl = mujoco.GLContext(*size)
        self.gl.make_current()
        self.context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.context)
        self.scene = mujoco.MjvScene(model, model.ngeom + 1000)

    def close(self) -> None:
        self.context.free()
        self.gl.free()


class RawAdapter(RendererAdapter):
    def __init__(self, path: Any, size: Size) -> None:
        import mujoco

        self._model, self._data = load_scene(path, size)
        self.size, self.option = size, mujoco.MjvOption()
        self.native = RawRenderer(self._model, size)

    def simulation(self) -> tuple[Any, Any]:
        return self._model, self._data

    def draw(self, mode: Mode) -> Array:
        import mujoco

        scene, context, camera = self.native.scene, self.native.context, mujoco.MjvCamera()
        if self.camera < 0:
            getattr(mujoco, "mjv_defaultFreeCamera", lambda *_: None)(self._model, camera)
        else:
            camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self.camera
        perturbation, everything = mujoco.MjvPerturb(), mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self._model, self._data, self.option, perturbation, camera, everything, scene)
        for flag in (mujoco.mjtRndFlag.mjRND_SEGMENT, mujoco.mjtRndFlag.mjRND_IDCOLOR):
            scene.flags[flag] = mode == "segmentation"
        viewport, shape = mujoco.MjrRect(0, 0, *self.size), self.size[::-1]
        mujoco.mjr_render(viewport, scene, context)
        if mode == "depth":
            depth = np.empty(shape, np.float32)
            mujoco.mjr_readPixels(None, depth, viewport, context)
            return depth_in_metres(depth[::-1], self._model)
        rgb = np.empty((*shape, 3), np.uint8)
        mujoco.mjr_readPixels(rgb, None, viewport, context)
        if mode == "rgb":
            return rgb[::-1]
        colours = rgb[::-1] @ np.array([1, 1 << 8, 1 << 16])
        ids = np.full(shape, -1)
        for geom in scene.geoms[: scene.ngeom]:
            ids[colours == geom.segid + 1] = geom.objid
        return ids


class DmControlAdapter(RendererAdapter):
    def __init__(self, path: str, size: Size) -> None:
        from dm_control.mujoco import Physics

        self._size = size
        self.native = Physics.from_xml_path(path)
        fit_buffer(self.native.model.ptr, size)

    def simulation(self) -> tuple[Any, Any]:
        return self.native.model.ptr, self.native.data.ptr

    def draw(self, mode: Mode) -> Array:
        width, height = self._size
        frame = self.native.render(
            height, width, self.camera, depth=mode == "depth", segmentation=mode == "segmentation"
        )
        return np.asarray(frame[..., 0] if mode == "segmentation" else frame)

    def close(self) -> None:
        self.native.free()


class GymnasiumAdapter(RendererAdapter):
    modes = ("rgb", "depth")  # MujocoEnv has no segmentation mode

    def __init__(self, path: str, size: Size) -> None:
        from render_check.renderers.gym_scene import SceneEnv

        self.native = SceneEnv(path, *size)

    def simulation(self) -> tuple[Any, Any]:
        return self.native.model, self.native.data

    def draw(self, mode: Mode) -> Array:
        env = self.native
        # 0.29 reads the camera from the env, and 1.x from its renderer.
        env.camera_id = env.mujoco_renderer.camera_id = self.camera
        if mode == "rgb":
            return np.asarray(env.render())
        # Through the same viewer: another render_mode would open a second context.
        return depth_in_metres(env.mujoco_renderer.viewer.render("depth_array", camera_id=self.camera), env.model)
