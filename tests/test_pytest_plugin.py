"""The plugin, in real pytest runs."""

import subprocess
import sys

import numpy as np
import pytest
from conftest import clean_environment, require, run_python

FRAMES = """
import os
import numpy as np, pytest
from render_check.goldens.scenes import scene_path
from render_check.renderers.classic import MujocoAdapter

@pytest.mark.parametrize("scene", ["terrain", "workshop"], ids=["a/b", "a b"])
def test_scene(golden_frame, scene):
    view = MujocoAdapter(str(scene_path(scene)), (160, 120))
    view.set_pose(0)
    golden_frame(view.draw("rgb"))
    golden_frame(view.draw("depth"), "depth")
    view.close()
"""
FAULTS = """
import subprocess, sys
import gymnasium

def play(close_other):
    train, other = (gymnasium.make(name, render_mode="rgb_array") for name in ("Hopper-v5", "Ant-v5"))
    for env in (train, other):
        env.reset(), env.render()
        if not close_other:
            env.close()
    if close_other:
        other.close()
        train.render()

def test_broken(): play(True)
def test_sound(): play(False)
def test_broken_again(): play(True)
def test_broken_child(): subprocess.run([sys.executable, "-c", "import test_it; test_it.play(True)"], check=True)
"""


def run_pytest(folder, *arguments, python=sys.executable, **variables):
    command = [python, "-m", "pytest", "-q", "-rA", "-p", "no:cacheprovider", *arguments]
    environment = clean_environment(MUJOCO_GL="egl", **variables)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.thorough
def test_goldens_are_recorded_compared_and_updated_under_xdist(tmp_path):
    (tmp_path / "test_it.py").write_text(FRAMES)
    assert "2 failed" in (out := run_pytest(tmp_path)) and "--render-update" in out
    assert "2 passed" in run_pytest(tmp_path, "--render-update", "-n2")
    goldens = {path: path.read_bytes() for path in (tmp_path / "goldens/test_it").iterdir()}
    assert sorted(path.suffix for path in goldens) == [".npy", ".npy", ".png", ".png"]
    assert "2 passed" in run_pytest(tmp_path)
    assert "2 failed" in (out := run_pytest(tmp_path, "-n2", LP_PERF="no_tex")) and "diff.png" in out
    assert len(list(tmp_path.glob("render-check-out/**/diff.png"))) == 2
    assert all(path.read_bytes() == content for path, content in goldens.items())


@pytest.mark.parametrize("workers", [[], ["-n2"]])
@pytest.mark.thorough
def test_the_monitor_fails_just_the_tests_with_a_fault(tmp_path, workers):
    (tmp_path / "test_it.py").write_text(FAULTS)
    out = run_pytest(tmp_path, "--render-monitor", *workers)
    assert "3 failed, 1 passed" in out and "PASSED test_it.py::test_sound" in out and "test_it.py:13 in play" in out


def layouts(rgb):
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, "uint8")])
    plain = [rgb, rgba, rgb[..., 0], rgb[..., :1], rgb[None], rgb.transpose(2, 0, 1), rgba.transpose(2, 0, 1)]
    return [*plain, *(each / 255 for each in plain), rgb.astype("float16"), rgb / 127.5 - 1, rgb.astype("int32")]


def both_in_all_layouts(sound, blank):
    blanks = layouts(blank)
    return [(frame, blanks[index]) for index, frame in enumerate(layouts(sound))]


def record(folder, frames, *arguments):
    np.savez(folder / "frames.npz", *frames)
    (folder / "test_it.py").write_text(
        "import numpy, pytest\nFRAMES = dict(numpy.load('frames.npz'))\n"
        "@pytest.mark.parametrize('name', FRAMES)\ndef test_it(golden_frame, name): golden_frame(FRAMES[name])"
    )
    summary = run_pytest(folder, "--tb=no", *arguments).splitlines()[-1].partition(" in ")[0]
    return summary, {path.name: path.read_bytes() for path in folder.glob("goldens/test_it/*")}


@pytest.mark.thorough
def test_no_blank_frame_is_recorded_and_every_dark_one_is(tmp_path):
    shape = (24, 32)
    box = np.zeros(shape, "uint8")
    box[6:15, 8:20] = 1
    speck = np.zeros(shape, "uint8")
    speck[3, 3] = 1
    picture, black = np.dstack([box] * 3), np.zeros((*shape, 3), "uint8")
    dither = np.random.default_rng(0).integers(0, 3, black.shape, "uint8")
    ramp = np.linspace(0, 1, box.size).reshape(shape)
    pairs = [
        *both_in_all_layouts(picture * 200, black),
        *both_in_all_layouts(picture * 8, black),
        *both_in_all_layouts(picture * 8 + 120, black + 255),
        *both_in_all_layouts(picture * 90, black + np.uint8([200, 30, 90])),
        *both_in_all_layouts(picture * 90, dither),
        *both_in_all_layouts(picture * 90, 255 - dither),
        (picture * 90, picture * 3),
        (picture * 4.7 - 2.1, black - np.array([2.1, 2.0, 1.8])),
        (picture / 2, black + np.nan),
        (np.where(picture, ramp[..., None], np.nan), np.where(picture, 0.5, np.nan)),
        (np.float32(0.99 + ramp / 1000), np.ones(shape, "float32")),
        (np.uint16(box * 3) + 900, np.zeros(shape, "uint16")),
        (box * 2, box * 0),
        (np.float32(2 + box / 1000), np.full(shape, 50, "float32")),
        (np.where(box, 1.5, np.inf), np.full(shape, np.inf)),
        (np.where(box, 1.5, np.nan), np.full(shape, np.nan)),
        (speck, speck * 0 + 1),
        (box > 0, box > 1),
        (np.dstack([box, box * 6]).astype("int32") - 1, np.full((*shape, 2), -1, "int32")),
    ]
    sound, blank = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    assert record(tmp_path, blank, "--render-update") == (f"{len(pairs)} failed", {})
    summary, goldens = record(tmp_path, sound, "--render-update")
    assert (summary, len(goldens)) == (f"{len(pairs)} passed", len(pairs))
    assert record(tmp_path, blank, "--render-update") == (f"{len(pairs)} failed", goldens)
    for path in tmp_path.glob("goldens/test_it/*.npy"):
        stored, given = np.load(path), sound[int(path.stem.rpartition("_")[2].rstrip("]"))]
        assert (stored.dtype, stored.shape, stored.tobytes()) == (given.dtype, given.shape, given.tobytes())


@pytest.mark.thorough
def test_a_batch_is_not_recorded_with_a_blank_frame_in_it(tmp_path):
    batch = np.zeros((5, 24, 32, 3), "uint8")
    batch[:-1, 6:15] = 200
    batches = [batch, batch * 0, batch.transpose(0, 3, 1, 2) / 255, batch[..., 0], batch[:3, ..., 0] * 0]
    assert record(tmp_path, batches, "--render-update") == ("5 failed", {})


@pytest.mark.thorough
def test_real_depth_ids_and_a_dark_scene_are_recorded_and_an_empty_view_is_not(tmp_path):
    scene = """<mujoco><visual><headlight ambient=".04 .04 .04" diffuse=".02 .02 .02" specular="0 0 0"/></visual>
        <worldbody><camera pos="0 0 3"/><camera pos="0 0 -3"/><geom size=".5"/></worldbody></mujoco>"""
    run_python(f"""
        import mujoco, numpy
        model = mujoco.MjModel.from_xml_string({scene!r})
        data, renderer = mujoco.MjData(model), mujoco.Renderer(model, 48, 64)
        mujoco.mj_forward(model, data)
        frames = [], []
        for enable in (lambda: None, renderer.enable_depth_rendering, renderer.enable_segmentation_rendering):
            enable()
            for camera in (0, 1):
                renderer.update_scene(data, camera)
                frames[camera].append(renderer.render())
        numpy.savez({str(tmp_path / "real.npz")!r}, *frames[0], *frames[1])
        renderer.close()
    """)
    frames = list(np.load(tmp_path / "real.npz").values())
    assert frames[0].max() < 20
    summary, goldens = record(tmp_path, frames, "--render-update")
    assert summary == "3 failed, 3 passed"
    assert sorted(goldens) == ["test_it[arr_0].png", "test_it[arr_1].npy", "test_it[arr_2].npy"]


@pytest.mark.thorough
def test_a_black_tensor_is_not_recorded(tmp_path):
    require("torch")
    (tmp_path / "test_it.py").write_text(
        "import torch\ndef test_black(golden_frame): golden_frame(torch.zeros(1, 3, 24, 32))\n"
        "def test_ramp(golden_frame): golden_frame(torch.linspace(0, 1, 32).expand(1, 3, 24, 32))"
    )
    assert "the frame is blank" in run_pytest(tmp_path, "--render-update")
    assert [path.name for path in tmp_path.glob("goldens/test_it/*")] == ["test_ramp.npy"]


OLD = """
import os
import mujoco, numpy as np

def test_plain(): pass

class TestFrames:
    def test_ramp(self, golden_frame):
        golden_frame(np.dstack([np.mgrid[:32, :32][0] * 7] * 3).astype("uint8")[:: int(os.environ.get("STEP", 1))])

def test_freed_context():
    model, gl = mujoco.MjModel.from_xml_string("<mujoco/>"), mujoco.GLContext(16, 16)
    gl.make_current()
    context, scene = mujoco.MjrContext(model, 100), mujoco.MjvScene(model, 10)
    gl.free()
    mujoco.mjr_render(mujoco.MjrRect(0, 0, 16, 16), scene, context)
"""


@pytest.mark.thorough
def test_the_fixture_and_both_options_work_on_pytest_6(tmp_path, python_2022):
    (tmp_path / "test_it.py").write_text(OLD)
    assert "pytest 6." in run_pytest(tmp_path, "--version", python=python_2022)
    assert "3 passed" in run_pytest(tmp_path, "--render-update", python=python_2022)
    assert (tmp_path / "goldens/test_it/TestFrames.test_ramp.png").exists()
    out = run_pytest(tmp_path, "--render-monitor", python=python_2022, STEP="-1")
    assert "2 failed, 1 passed" in out and "[flipped]" in out and "[use-after-free]" in out
    assert list(tmp_path.glob("render-check-out/test_it.py/*/diff.png"))


def test_unused_it_loads_nothing(tmp_path):
    test = "import sys\ndef test_it(): print(sorted(m for m in sys.modules if m.startswith(('render_check', 'numpy'))))"
    (tmp_path / "test_it.py").write_text(test)
    assert "['render_check', 'render_check.pytest_plugin']" in run_pytest(
        tmp_path, "-p", "no:zarr"
    )  # zarr's loads numpy
