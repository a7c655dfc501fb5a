"""The plugin, in real pytest runs."""

import subprocess
import sys

import pytest
from conftest import clean_environment

FRAMES = """
import os
import numpy as np, pytest
from render_check.matrix.scenes import scene_path
from render_check.matrix.worker.views import RendererView

@pytest.mark.parametrize("scene", ["terrain", "workshop"], ids=["a/b", "a b"])
def test_scene(golden_frame, scene):
    view = RendererView(str(scene_path(scene)), (160, 120))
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


def run_pytest(folder, *arguments, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-rA", "-p", "no:cacheprovider", *arguments]
    environment = clean_environment(MUJOCO_GL="egl", **variables)
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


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
def test_the_monitor_fails_just_the_tests_with_a_fault(tmp_path, workers):
    (tmp_path / "test_it.py").write_text(FAULTS)
    out = run_pytest(tmp_path, "--render-monitor", *workers)
    assert "3 failed, 1 passed" in out and "PASSED test_it.py::test_sound" in out and "test_it.py:13 in play" in out


def test_a_black_frame_is_never_recorded(tmp_path):
    test = "import numpy\ndef test_it(golden_frame): golden_frame(numpy.zeros((32, 32, 3), 'uint8'))"
    (tmp_path / "test_it.py").write_text(test)
    assert "all one colour" in run_pytest(tmp_path, "--render-update") and not (tmp_path / "goldens").exists()


def test_unused_it_loads_nothing(tmp_path):
    test = "import sys\ndef test_it(): print(sorted(m for m in sys.modules if m.startswith(('render_check', 'numpy'))))"
    (tmp_path / "test_it.py").write_text(test)
    assert "['render_check', 'render_check.pytest_plugin']" in run_pytest(tmp_path)
