"""MuJoCo Warp's ray tracer, which draws a batch of worlds at once."""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from render_check.contexts.patching import Patches
from render_check.findings import Finding
from render_check.frames.arrays import unpacked
from render_check.frames.pixels import Array, Rgb
from render_check.renderers.contract import Mode, RendererAdapter, Started, load_scene
from render_check.renderers.watching import Watch
from render_check.sim import source_lines
from render_check.sim.cameras import Size
from render_check.sim.explanations import scene_not_updated
from render_check.sim.renders import Pictures, Render
from render_check.time_share import TimeShare

_SKYBOX = 2
_SHARE = 0.01
# How many worlds are brought to the host: those that have moved furthest, or without PyTorch, for the pixel rules.
_MOST_WORLDS = 8
_MOVES = f"{source_lines.STATE}|step\\d?|forward|kinematics|reset_data"


def start(_folder: Path) -> Started:
    import warp

    device, version = warp.get_device(), metadata.version("mujoco-warp")
    if not device.is_cuda:
        return Started("Warp's CPU device (software)", f"Warp {warp.__version__}", version)
    return Started(device.name, f"Warp {warp.__version__} on CUDA", version, device.uuid.partition("GPU-")[2])


class WarpAdapter(RendererAdapter):
    def __init__(self, path: str, size: Size) -> None:
        import mujoco_warp

        self._model, self._data = load_scene(path, size)
        self._size, self._warp_model = size, mujoco_warp.put_model(self._model)
        self._worlds, self.native = self._make_worlds(1)

    def _make_worlds(self, count: int) -> tuple[Any, Any]:
        import mujoco_warp

        outputs = dict.fromkeys(("render_rgb", "render_depth", "render_seg", "use_shadows"), True)
        has_sky = bool((self._model.tex_type == _SKYBOX).any())
        context = mujoco_warp.create_render_context(self._model, count, self._size, render_skybox=has_sky, **outputs)
        return mujoco_warp.make_data(self._model, nworld=count), context

    def simulation(self) -> tuple[Any, Any]:
        return self._model, self._data

    def _render(self, worlds: Any, context: Any, positions: Sequence[Array]) -> None:
        import mujoco_warp

        worlds.qpos.assign(np.array(positions, np.float32))
        for stage in (mujoco_warp.kinematics, mujoco_warp.com_pos, mujoco_warp.camlight):
            stage(self._warp_model, worlds)
        mujoco_warp.refit_bvh(self._warp_model, worlds, context)
        mujoco_warp.render(self._warp_model, worlds, context)

    def _read(self, context: Any, camera: int, mode: Mode) -> Array:
        """Of every world."""
        import mujoco_warp
        import warp

        shape = context.rgb_data.shape[0], *self._size[::-1]
        out = warp.zeros(shape, dtype={"rgb": warp.vec3, "depth": float, "segmentation": warp.vec2i}[mode])
        if mode == "rgb":
            mujoco_warp.get_rgb(context, camera, out)
            return np.asarray((out.numpy() * 255).round().astype(np.uint8))
        if mode == "depth":
            far = self._model.vis.map.zfar * self._model.stat.extent
            mujoco_warp.get_depth(context, camera, far, out)
            # A ray that hits nothing gives 0.
            return np.asarray(np.where(out.numpy() > 0, out.numpy() * far, far))
        mujoco_warp.get_segmentation(context, camera, out)
        return np.array(out.numpy()[..., 0])

    def draw(self, mode: Mode) -> Array:
        self._render(self._worlds, self.native, [self._data.qpos])
        return np.asarray(self._read(self.native, self.camera, mode)[0])

    def draw_batch(self, poses: Sequence[int]) -> list[Array]:
        (worlds, context), positions, cameras = self._make_worlds(len(poses)), [], []
        for pose in poses:
            self.set_pose(pose)
            positions.append(self._data.qpos.copy())
            cameras.append(self.camera)
        self._render(worlds, context, positions)
        return [self._read(context, camera, "rgb")[world] for world, camera in enumerate(cameras)]

    def close(self) -> None:
        self.native = self._worlds = None  # a context has no close()


@dataclass
class _History:
    was_refitted: bool = False
    # A check waits for the GPU. So where refit_bvh was called, it gets only a share of the time.
    share: TimeShare = field(default_factory=lambda: TimeShare(_SHARE, free=4))


class _WarpWatch:
    def __init__(self, watch: Watch, library: Any) -> None:
        self._watch, self.refit, self.draw = watch, library.refit_bvh, library.render
        # By the context's id.
        self._histories: dict[int, _History] = {}

    def history(self, context: Any) -> _History:
        if id(context) not in self._histories:
            weakref.finalize(context, self._histories.pop, id(context), None).atexit = False
        return self._histories.setdefault(id(context), _History())

    def refit_bvh(self, m: Any, d: Any, rc: Any) -> None:
        self.refit(m, d, rc)
        with self._watch.own_work("the watch on refit_bvh"):
            self.history(rc).was_refitted = True

    def render(self, m: Any, d: Any, rc: Any) -> None:
        if d.qpos.device.is_capturing:
            self.draw(m, d, rc)  # nothing is drawn now, and nothing may be read
        else:
            self._watch.render(
                rc, lambda: self.draw(m, d, rc), lambda: [_WarpRender(self, m, d, rc)], lambda: _pictures(rc)
            )


@dataclass
class _WarpRender(Render):
    """The tree of bounding boxes is all that can be out of date: the rays take the poses from the data itself."""

    watch: _WarpWatch
    model: Any
    data: Any
    context: Any
    # Those whose boxes have moved furthest, and in the end the one whose picture is worst.
    worlds: list[int] = field(default_factory=list)

    @contextlib.contextmanager
    def _refitted(self, *outputs: str) -> Iterator[list[tuple[Any, Any]]]:
        """Gives the boxes as they are now and as they were. Afterwards they and the outputs are as they were."""
        import warp

        arrays = (getattr(self.context, name, None) for name in ("lower", "upper", *outputs))
        saved = [(each, warp.clone(each)) for each in arrays if each is not None]
        self.watch.refit(self.model, self.data, self.context)
        try:
            yield saved[:2]
        finally:
            for now, then in saved:
                now.assign(then)
            self.context.bvh.refit()

    def is_current(self) -> bool | None:
        history = self.watch.history(self.context)
        was_refitted, history.was_refitted = history.was_refitted, False
        is_due = not was_refitted or history.share.is_due() or self.data.qpos.device.is_cpu
        if not is_due or getattr(self.context, "backend", "warp") != "warp":
            return None
        with history.share.spent(), self._refitted() as boxes:
            moved = sum(
                np.abs(now.numpy() - then.numpy()).reshape(self.data.nworld, -1).sum(axis=1) for now, then in boxes
            )
        if np.any(moved):
            self.worlds = [int(each) for each in np.argsort(moved)[::-1][:_MOST_WORLDS]]
            history.share.renew()
        return not self.worlds

    def draw_again(self) -> Pictures | None:
        drawn = _evidence(self.context, self.worlds)
        with self._refitted("rgb_data", "depth_data", "seg_data"):
            self.watch.draw(self.model, self.data, self.context)
            pairs = {
                place: Pictures(each, drawn[place]) for place, each in _evidence(self.context, self.worlds).items()
            }
        if not pairs:
            return None
        worst = max(pairs, key=lambda place: pairs[place].differing_pixels)
        self.worlds = [worst[0]]
        return pairs[worst]

    def explain(self, pictures: Pictures) -> Finding:
        cause = "the rays are cast into the bounding boxes of an earlier state, which cuts moved objects off"
        fix = "Call mujoco_warp.refit_bvh(m, d, rc) {after}, before mujoco_warp.render."
        return replace(scene_not_updated(pictures, fix, cause, _MOVES), index=self.worlds[0])


def _cameras(context: Any, addresses: Any) -> Iterator[tuple[int, slice, tuple[int, int]]]:
    """Each camera that has a place in a buffer, with that place and its picture's shape."""
    for camera, (first, (width, height)) in enumerate(zip(addresses.numpy(), context.cam_res.numpy())):
        if first >= 0:
            yield camera, slice(int(first), int(first + width * height)), (int(height), int(width))


def _evidence(context: Any, worlds: list[int]) -> dict[tuple[int, int], Rgb]:
    """By world and camera. Of a camera that draws no colour, its depth in bands of grey, 10 levels to a centimetre."""
    pictures = {}
    for world in worlds:
        for camera, place, shape in _cameras(context, context.depth_adr):
            bands = np.abs(context.depth_data[world].numpy()[place] * 1000 % 510 - 255).astype(np.uint8)
            pictures[world, camera] = bands.reshape(*shape, 1).repeat(3, axis=2)
        for camera, place, shape in _cameras(context, context.rgb_adr):
            pictures[world, camera] = unpacked(context.rgb_data[world].numpy()[place], shape)
    return pictures


def _pictures(context: Any) -> Iterator[tuple[str, Any, int]]:
    import warp

    packed, torch = context.rgb_data, sys.modules.get("torch")
    for camera, place, shape in _cameras(context, context.rgb_adr):
        if packed.device.is_cuda and torch and torch.cuda.is_available():
            channels = warp.to_torch(packed)[:, place].contiguous().view(torch.uint8)
            picture = channels.reshape(-1, *shape, 4)[..., [2, 1, 0]]
        else:
            picture = unpacked((packed if packed.device.is_cpu else packed[:_MOST_WORLDS]).numpy()[:, place], shape)
        yield f"render of camera {camera}", picture, 1


def patch(patches: Patches, watch: Watch) -> None:
    library = sys.modules["mujoco_warp"]
    own = _WarpWatch(watch, library)
    patches.replace(library, {"refit_bvh": lambda _: own.refit_bvh, "render": lambda _: own.render})
