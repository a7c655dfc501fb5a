"""The inputs of the speed benchmark. Each is made once in its folder, and kept."""

from __future__ import annotations

import datetime
import multiprocessing
import shutil
from pathlib import Path
from typing import Any, Callable, Iterator

import av
import h5py
import numpy as np
from PIL import Image

from render_check.frames.pixels import Array

FRAMES = 300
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


def write_pairs(folder: Path, count: int) -> None:
    """Each observed frame is a level brighter, as another driver's may be."""
    for side, more in ("reference", 0), ("observed", 1):
        (folder / side).mkdir()
        for number, frame in zip(range(count), rendered(480, 640)):
            Image.fromarray(frame.clip(0, 254) + np.uint8(more)).save(folder / side / f"{number}.png", compress_level=1)


def write_log(folder: Path, rows: int) -> None:
    start = datetime.datetime(2025, 1, 1)
    lines = (f"{start + datetime.timedelta(seconds=n)}, {5000 + n // 10 + n % 7} MiB\n" for n in range(rows))
    (folder / "log.csv").write_text("timestamp, memory.used [MiB]\n" + "".join(lines))


def made(root: Path, write: Callable[..., None], *arguments: Any) -> Path:
    if not (folder := root / "-".join(map(str, (write.__name__, *arguments)))).is_dir():
        folder.mkdir(parents=True)
        # In a process of its own, because one that has used EGL must not fork on a shared GPU.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write, (folder, *arguments))
    return folder
