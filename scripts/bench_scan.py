"""Time a scan beside a plain decode of the same files, with two jobs, and at ten times the frames.

Usage: python scripts/bench_scan.py [--rerender] [FOLDER]

The datasets are made in FOLDER and kept, or else in a temporary folder. With --rerender, it times that alone.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator

import av
import h5py
import numpy as np
import psutil

from render_check.frames.pixels import Array

MAX_OVER_DECODE, MIN_SPEED_UP, MAX_GROWTH, MAX_MEGABYTES = 1.5, 1.6, 11, 500
EPISODES, FRAMES, ROUNDS = 10, 300, 3
MODEL = """
<mujoco>
  <visual><quality shadowsize="0" offsamples="0"/></visual>
  <asset>
    <texture name="grain" type="2d" builtin="checker" rgb1=".6 .4 .2" rgb2=".8 .6 .4" mark="random" markrgb=".4 .3 .2"
             random=".3" width="128" height="128"/>
    <material name="grain" texture="grain" texrepeat="2 2"/>
  </asset>
  <worldbody>
    <light pos="0 -1 3" dir="0 .3 -1"/>
    <geom type="plane" size="3 3 .1" material="grain"/>
    <geom type="box" pos="-.4 .2 .1" size=".1 .1 .1" rgba=".2 .7 .3 1"/>
    <body pos="0 0 .8">
      <joint axis="0 0 1"/><joint axis="0 1 0"/>
      <geom type="capsule" fromto="0 0 -.5 .4 0 -.6" size=".05" rgba=".9 .2 .1 1"/>
      <camera name="wrist" fovy="80"/>
    </body>
  </worldbody>
</mujoco>"""
STATES = [0.8, 0.3] * np.sin(np.arange(FRAMES)[:, None] * [0.03, 0.05])
# What a training script does to get the frames, on one thread as a job has.
DECODE = {
    "hdf5": "import h5py, sys\nfor each in h5py.File(sys.argv[1] + '/image.hdf5')['data'].values():\n"
    "    each['obs/wrist_image'][:]",
    "av1": "import av, glob, sys\nfor path in glob.glob(sys.argv[1] + '/*.mp4'):\n"
    "    with av.open(path) as file:\n"
    "        file.streams.video[0].thread_count = 1\n"
    "        for frame in file.decode(video=0): frame.to_ndarray(format='rgb24')",
}


def rendered(height: int, width: int) -> Iterator[Array]:
    import mujoco

    model = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    with mujoco.Renderer(model, height, width) as renderer:
        for data.qpos[:] in STATES:
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, "wrist")
            yield renderer.render()


def write_hdf5(folder: Path, episodes: int, compression: str | None) -> None:
    with h5py.File(folder / "image.hdf5", "w") as file:
        first = file.create_group("data/demo_0")
        first.create_dataset("obs/wrist_image", data=np.array(list(rendered(128, 128))), compression=compression)
        first["states"], first.attrs["model_file"] = STATES, MODEL
        for number in range(1, episodes):
            file.copy(first, f"data/demo_{number}")


def write_av1(folder: Path, episodes: int) -> None:
    """With LeRobot's settings."""
    with av.open(str(folder / "0.mp4"), "w") as container:
        stream = container.add_stream("libsvtav1", 30, options={"crf": "30", "g": "2", "preset": "12"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width, stream.pix_fmt = 480, 640, "yuv420p"
        for frame in rendered(480, 640):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    for number in range(1, episodes):
        shutil.copy(folder / "0.mp4", folder / f"{number}.mp4")


def dataset(root: Path, kind: str, episodes: int) -> Path:
    if not (folder := root / f"{kind}-{episodes}").is_dir():
        folder.mkdir(parents=True)
        # In a process of its own, because one that has used EGL must not fork on a shared GPU.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            if kind == "av1":
                pool.apply(write_av1, (folder, episodes))
            else:
                pool.apply(write_hdf5, (folder, episodes, "gzip" if kind == "hdf5-gzip" else None))
    return folder


def seconds_of(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def scan(folder: Path, *options: object, rerender: object = 0, jobs: int = 1) -> float:
    return seconds_of("-m", "render_check", "scan", folder, "--jobs", jobs, "--rerender", rerender, *options)


def scan_megabytes(folder: Path) -> float:
    """The most that all of the scan's processes hold together, with shared pages counted once."""
    command = [sys.executable, "-m", "render_check", "scan", str(folder), "--jobs", "2", "--rerender", "0"]
    process, most = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        try:
            most = max(most, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
        except psutil.Error:
            continue
        time.sleep(0.1)
    return most / 1e6


def meets_targets(root: Path, kind: str, episodes: int) -> bool:
    small, large = (dataset(root, kind, count) for count in (episodes, 10 * episodes))
    rounds = [
        (seconds_of("-c", DECODE[kind.partition("-")[0]], large), scan(large), scan(large, jobs=2), scan(small))
        for _ in range(ROUNDS)
    ]
    decode, one, two, tenth = np.array(rounds).T
    over, speed_up, growth = (float(np.median(each)) for each in (one / decode, one / two, one / tenth))
    megabytes = scan_megabytes(large)
    print(
        f"{kind}: {10 * episodes * FRAMES:,} frames in {np.median(one):.1f} s, {over:.2f} times a plain decode; "
        f"two jobs are {speed_up:.2f} times as fast; ten times the frames take {growth:.1f} times as long; "
        f"{megabytes:.0f} MB"
    )
    return over <= MAX_OVER_DECODE and speed_up >= MIN_SPEED_UP and growth <= MAX_GROWTH and megabytes < MAX_MEGABYTES


def time_rerendering(root: Path) -> None:
    folder, report = dataset(root, "hdf5-gzip", EPISODES), root / "report.json"
    for rerender in (0, 6, "all"):
        seconds = scan(folder, "--json", report, rerender=rerender)
        checked = json.loads(report.read_text())["datasets"][0]["checked"][-1]
        print(f"--rerender {rerender}: {seconds:.1f} s for {EPISODES * FRAMES:,} frames; checked {checked}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rerender", action="store_true")
    arguments = parser.parse_args()
    if "MUJOCO_GL" not in os.environ:
        parser.error("set MUJOCO_GL to egl or osmesa")
    with tempfile.TemporaryDirectory() as temporary:
        root = arguments.folder or Path(temporary)
        if arguments.rerender:
            time_rerendering(root)
            return 0
        results = [meets_targets(root, *each) for each in (("hdf5-gzip", EPISODES), ("hdf5-raw", EPISODES), ("av1", 2))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
