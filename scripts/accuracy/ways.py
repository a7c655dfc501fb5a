"""Each way into render_check, as a function from cases to what it says of each. Only public names are used."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, Callable, NamedTuple

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from cases import Case

import render_check


class Said(NamedTuple):
    episode: int
    first: int
    last: int
    code: str
    severity: str


Way = Callable[["list[Case]"], "list[list[Said] | None]"]


def write_video(path: Path, frames: Any) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, options={"crf": "28", "preset": "veryfast", "threads": "1"})
        stream.height, stream.width, stream.pix_fmt = frames.shape[1], frames.shape[2], "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())


def through_video(frames: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        write_video(path := Path(folder, "clip.mp4"), frames)
        with av.open(str(path)) as container:
            return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def _played(case: Case) -> range:
    """One sound episode before the faulty one is enough for a stream to have a past."""
    return range(len(case.episodes) - 2 if case.fault else 0, len(case.episodes))


def checker(cases: list[Case], change: Callable[[Any], Any] = list) -> list[list[Said] | None]:
    results: list[list[Said] | None] = []
    changed: dict[int, Any] = {}
    for case in cases:
        stream, said = render_check.FrameChecker(), []
        for episode in _played(case):
            frames = case.episodes[episode]
            if id(frames) not in changed or episode == len(case.episodes) - 1:
                changed = {**(changed if len(changed) < 8 else {}), id(frames): change(frames)}
            for step, frame in enumerate(changed[id(frames)]):
                found = stream.check(frame, case.states[episode, step], new_episode=not step)
                said += [Said(episode, step, step, each.code, each.severity) for each in found]
        results.append(said)
    return results


class Replay:
    """An env that gives a case's frames. With a `renderer`, it first renders each state, as the real env did."""

    def __init__(self, case: Case, renderer: Any = None, camera: int | str = -1) -> None:
        self._case, self._renderer, self._camera = case, renderer, camera
        self.episode = self.frame = 0
        self.data = renderer and sys.modules["mujoco"].MjData(renderer.model)

    def reset(self) -> Any:
        self.frame = -1
        return self.step(None)[0], {}

    def step(self, _action: None) -> Any:
        self.frame += 1
        state = self._case.states[self.episode, self.frame]
        if self._renderer:
            self.data.qpos[:], self.data.time = state, self.frame / 50
            sys.modules["mujoco"].mj_forward(self._renderer.model, self.data)
            self._renderer.update_scene(self.data, self._camera)
            self._renderer.render()
        return {"pixels": self._case.episodes[self.episode][self.frame].copy(), "state": state}, 0, False, False, {}


def _guarded(case: Case, replay: Replay) -> list[Said]:
    said, faults = [], list[render_check.RenderFault]()
    env = render_check.guard(replay, on_fault=faults.append, evidence_dir=None)
    for replay.episode in _played(case):
        for step in range(case.states.shape[1]):
            faults.clear()
            with warnings.catch_warnings(record=True) as told:
                warnings.simplefilter("always")
                env.step(None) if step else env.reset()
            found = [(each.code, each.severity) for fault in faults for each in fault.findings]
            found += [(str(each.message).partition("[")[2].partition("]")[0], "warning") for each in told]
            said += [Said(replay.episode, step, step, *each) for each in found]
    return said


def guard(cases: list[Case]) -> list[list[Said] | None]:
    return [_guarded(case, Replay(case)) for case in cases]


def guard_with_renderer(cases: list[Case]) -> list[list[Said] | None]:
    """Rendering is slow, so of each fault only the first place is tried."""
    import mujoco

    with np.load(cases[0].scene) as recorded:
        camera, version = recorded["camera"].item(), recorded["mujoco"].item()
    if version != mujoco.__version__ or not (path := cases[0].scene.with_suffix(".mjb")).exists():
        return [None] * len(cases)
    firsts = {case.fault: case for case in reversed(cases)}
    with render_check.protect(), mujoco.Renderer(
        mujoco.MjModel.from_binary_path(str(path)), *cases[0].episodes[0].shape[1:3]
    ) as renderer:
        return [
            _guarded(case, Replay(case, renderer, camera)) if firsts[case.fault] is case else None for case in cases
        ]


def _write_lossless(folder: Path, number: int, frames: Any, states: Any) -> None:
    np.savez(folder / f"{number}.npz", image=frames, state=states)


def _write_lerobot(folder: Path, number: int, frames: Any, states: Any) -> None:
    write_video(folder / f"{number}.mp4", frames)
    rows = {"observation.state": states.tolist(), "episode_index": [number] * len(states)}
    pq.write_table(pa.table(rows), folder / f"{number}.parquet")


def _describe_lerobot(folder: Path, count: int) -> None:
    paths = {"data_path": "{episode_index}.parquet", "video_path": "{episode_index}.mp4"}
    info = {
        "codebase_version": "v2.1",
        "fps": 10,
        "chunks_size": 1000,
        "features": {"image": {"dtype": "video"}},
        **paths,
    }
    (folder / "meta").mkdir()
    (folder / "meta/info.json").write_text(json.dumps(info))
    (folder / "meta/episodes.jsonl").write_text("".join(f'{{"episode_index": {n}}}\n' for n in range(count)))


def scan(cases: list[Case], *, video: bool = False) -> list[list[Said] | None]:
    """Each case is a dataset of its own, and links to the sound episodes that all of them share."""
    write, last = _write_lerobot if video else _write_lossless, len(cases[0].episodes) - 1
    with tempfile.TemporaryDirectory() as shared, tempfile.TemporaryDirectory() as root:
        for number in range(last):
            write(Path(shared), number, cases[0].episodes[number], cases[0].states[number])
        for case in cases:
            (folder := Path(root, case.name)).mkdir(exist_ok=True)
            if not any(folder.iterdir()):
                write(folder, last, case.episodes[last], case.states[last])
                for file in Path(shared).iterdir():
                    os.link(file, folder / file.name)
                if video:
                    _describe_lerobot(folder, last + 1)
        findings = render_check.scan(root).findings
    return [
        [
            Said(int(each.episode or 0), each.first or 0, each.last or 0, each.code, each.severity)
            for each in findings
            if Path(each.dataset).name == case.name
        ]
        for case in cases
    ]


_GOLDEN_TEST = """
import numpy as np, pytest
frames = np.load("frames.npy")
@pytest.mark.parametrize("number", range(len(frames)))
def test(golden_frame, number):
    golden_frame(frames[number])
"""


def golden(cases: list[Case]) -> list[list[Said] | None]:
    """The pytest plugin, asked to record each case's first faulty frame as a golden."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "frames.npy"), [case.episodes[-1][case.first] for case in cases])
        Path(folder, "test_frames.py").write_text(_GOLDEN_TEST)
        command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-rf", "--render-update"]
        out = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout
    assert "passed" in out, out
    return [
        [Said(len(case.episodes) - 1, case.first, case.first, "refused", "error")] if f"test[{number}]" in out else []
        for number, case in enumerate(cases)
    ]


WAYS: dict[str, Way] = {
    "FrameChecker": checker,
    "FrameChecker, video": functools.partial(checker, change=through_video),
    "guard, pixels only": guard,
    "guard, with renderer": guard_with_renderer,
    "scan": scan,
    "scan, video": functools.partial(scan, video=True),
    "pytest golden": golden,
}
