"""The four APIs behind one small interface. Each is driven as its users drive it, so that its own faults show."""

from __future__ import annotations

import abc
import copy
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np

from render_check.frames.pixels import Array
from render_check.sim.cameras import Size
from render_check.sim.depth import depth_in_metres
from render_check.sim.state import joint_fractions

Mode = Literal["rgb", "depth", "segmentation"]


class RendererAdapter(abc.ABC):
    """One scene in one library. `native` is the library's own object: the thing that users keep, copy and close."""

    modes: ClassVar[tuple[Mode, ...]] = ("rgb", "depth", "segmentation")
    native: Any
    camera = 0

    @abc.abstractmethod
    def __init__(self, path: str, size: Size) -> None: ...

    @abc.abstractmethod
    def simulation(self) -> tuple[Any, Any]:
        """The MjModel and MjData."""

    @abc.abstractmethod
    def draw(self, mode: Mode) -> Array:
        """The frame, top row first. Depth is in metres, and segmentation is geom ids with -1 for none."""

    def close(self) -> None:
        self.native.close()

    def set_pose(self, pose: int) -> None:
        import mujoco

        model, data = self.simulation()
        low, high = model.jnt_range.T
        data.qpos[:] = low + (high - low) * np.array(joint_fractions(pose, model.njnt))
        mujoco.mj_forward(model, data)
        self.camera = pose % model.ncam

    def duplicate(self, how: Callable[[Any], Any]) -> RendererAdapter:
        twin = copy.copy(self)
        twin.native = how(self.native)
        return twin


def _fit_buffer(model: Any, size: Size) -> None:
    model.vis.global_.offwidth, model.vis.global_.offheight = size


def _load(path: str, size: Size) -> tuple[Any, Any]:
    import mujoco

    model = mujoco.MjModel.from_xml_path(path)
    _fit_buffer(model, size)
    return model, mujoco.MjData(model)


class MujocoAdapter(RendererAdapter):
    def __init__(self, path: str, size: Size) -> None:
        import mujoco

        self._model, self._data = _load(path, size)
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
        self.scene = mujoco.MjvScene(model, 1000)

    def close(self) -> None:
        self.context.free()
        self.gl.free()


class RawAdapter(RendererAdapter):
    def __init__(self, path: str, size: Size) -> None:
        self._model, self._data = _load(path, size)
        self._size = size
        self.native = RawRenderer(self._model, size)

    def simulation(self) -> tuple[Any, Any]:
        return self._model, self._data

    def draw(self, mode: Mode) -> Array:
        import mujoco

        scene, context, camera = self.native.scene, self.native.context, mujoco.MjvCamera()
        camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self.camera
        options, perturbation, everything = mujoco.MjvOption(), mujoco.MjvPerturb(), mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self._model, self._data, options, perturbation, camera, everything, scene)
        for flag in (mujoco.mjtRndFlag.mjRND_SEGMENT, mujoco.mjtRndFlag.mjRND_IDCOLOR):
            scene.flags[flag] = mode == "segmentation"
        viewport, shape = mujoco.MjrRect(0, 0, *self._size), self._size[::-1]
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
        _fit_buffer(self.native.model.ptr, size)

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
        from render_check.apis.gym_scene import SceneEnv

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
