"""Drawing an episode's stored states again, in a worker that may load GL."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from typing import Any, Callable, Iterator

import numpy as np

from render_check.datasets.format import Episode, StoredCamera, StoredScene, Unreadable
from render_check.frames.images import small_png
from render_check.frames.pixels import Array, Rgb
from render_check.renderers.classic import RawAdapter
from render_check.scanning import matching
from render_check.scanning.assets import with_local_assets
from render_check.scanning.sampling import to_bytes
from render_check.scanning.settings import Settings
from render_check.scanning.summary import EpisodeSummary, Rerendered, StreamSummary
from render_check.sim.cameras import Size, camera_names
from render_check.sim.model_file import load_model
from render_check.sim.state import positions_in
from render_check.sim.stored_cameras import camera_among

_FREE, _MOST_PAIRS = -1, 256
_ARM_JOINT = re.compile(r"robot0_joint\d")


class _Stage:
    """An episode's states in the raw API's adapter, since every MuJoCo has that."""

    def __init__(self, model: Any, scene: StoredScene, size: Size) -> None:
        import mujoco

        self._stored, self._qpos = scene, positions_in(scene.states, model)
        if self._qpos is None:
            raise Unreadable(f"its states have {scene.states.shape[-1]} values, and the model's qpos has {model.nq}")
        self._adapter = RawAdapter(model, size)
        if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, "robot0_base") >= 0:
            # As robosuite draws: no collision shapes, and no markers.
            self._adapter.option.geomgroup[0] = self._adapter.option.sitegroup[:] = 0
        names = (mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_JOINT, joint) or "" for joint in range(model.njnt))
        self._arm = [model.jnt_qposadr[joint] for joint, name in enumerate(names) if _ARM_JOINT.fullmatch(name)]

    def draw(self, frame: int, camera: int, height: int, width: int) -> Rgb:
        # A replayed frame was taken after its action, so the next row is nearest to it.
        qpos, arm = self._qpos[frame + self._stored.is_replayed].copy(), self._stored.arm
        if arm is not None and arm.shape[1] == len(self._arm):
            qpos[self._arm] = arm[frame]
        self._adapter.set_state(qpos, camera)
        self._adapter.size = width, height
        return self._adapter.draw("rgb")

    def close(self) -> None:
        self._adapter.close()


def _model(scene: StoredScene, settings: Settings) -> Any:
    import mujoco

    if not settings.model:
        return mujoco.MjModel.from_xml_string(with_local_assets(scene.model, settings.assets))
    return load_model(settings.model)


def _stored(camera: StoredCamera, wanted: set[int]) -> tuple[dict[int, Array], tuple[int, int]]:
    """Those frames, made small, and the full height and width."""
    found, count, size = {}, 0, (0, 0)
    for chunk in camera.chunks():
        for at in (at for at in range(count, count + len(chunk)) if at in wanted) if chunk is not None else ():
            assert chunk is not None
            found[at], size = matching.reduced(to_bytes(chunk[at - count][None])[0]), chunk.shape[1:3]
        if (count := count + (1 if chunk is None else len(chunk))) > max(wanted):
            break
    return found, size


def _sampled(count: int, most: int | None) -> list[int]:
    """Not the very first, which shows no lag."""
    if most is None or most >= count:
        return list(range(count))
    return sorted(set(np.linspace(min(matching.MOST_LAG, count // 5), count - 1, most).round().astype(int).tolist()))


def rerender(episode: Episode, summary: EpisodeSummary, settings: Settings, on_progress: Callable[[], None]) -> None:
    scene = episode.scene or (StoredScene(episode.state) if episode.state is not None else None)
    if scene is None:
        raise Unreadable("it holds no states")
    model, summary.is_replayed = _model(scene, settings), scene.is_replayed
    summary.is_upright = scene.is_upright
    names, stored = camera_names(model), {}
    for key, stream in summary.streams.items():
        count = min(stream.frames, len(scene.states) - scene.is_replayed)
        if not key.startswith("next") and not stream.is_depth and (frames := _sampled(count, settings.rerender)):
            near = {frame + lag for frame in frames for lag in matching.LAGS}
            stored[key] = frames, *_stored(episode.cameras[key], near)
    if not stored:
        return
    height, width = np.max([size for _, _, size in stored.values()], axis=0).tolist()
    with contextlib.closing(_Stage(model, scene, (width, height))) as stage:
        named = {key: camera_among(key, names) for key in stored}
        for key, (frames, pictures, size) in stored.items():
            others = [each for each in (*range(len(names)), _FREE) if each != named[key]]
            # Those of the episode's other keys are the likeliest.
            cameras = [named[key], *sorted(others, key=lambda each: each not in named.values())]
            for _ in _match_stream(summary.streams[key], stage, frames, pictures, size, cameras, names):
                on_progress()


def _match_stream(
    stream: StreamSummary,
    stage: _Stage,
    frames: list[int],
    pictures: dict[int, Array],
    size: tuple[int, int],
    cameras: list[int | None],
    names: list[str],
) -> Iterator[None]:
    """`cameras` begins with the one that the key names. Others are drawn only if that does not fit."""
    named, order, worst = cameras[0], [each for each in cameras if each is not None], np.inf
    searches = 2
    pairs: list[tuple[Rerendered, Array]] = []
    for frame in (frame for frame in frames if frame in pictures):
        best = None
        for camera in order if searches else dict.fromkeys([order[0], order[0] if named is None else named]):
            drawn = stage.draw(frame, camera, *size)
            fit = matching.match(frame, matching.reduced(drawn), pictures)
            if best is None or matching.is_plainly_better(fit, best[0]):
                best = fit, camera, drawn
            if best[0].edges_agree >= matching.GOOD_FIT:
                break
        else:
            searches = max(searches - 1, 0)  # on another MuJoCo none may fit well, and each search is slow
        assert best
        fit, camera, drawn = best
        order.sort(key=lambda each: each != camera)
        other = "" if named in (None, camera) else "free" if camera == _FREE else repr(names[camera])
        stream.rerendered.append(dataclasses.replace(fit, camera=other))
        pairs += [(fit, matching.reduced(drawn))] * (len(pairs) < _MOST_PAIRS)
        if (score := fit.edges_agree - abs(fit.lag or 0) - bool(other)) < worst:
            own = drawn if not other or named is None else stage.draw(frame, named, *size)
            worst, stream.drawn = score, (frame, small_png(own))
        yield None
    stream.moves_alike = matching.moving_alike(pairs, pictures) if pairs else None
