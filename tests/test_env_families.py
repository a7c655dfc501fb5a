"""The architecture page's example of a new env family, put into a copy of the package as the page says."""

import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, clean_environment, read_report

# A library of its own, with a reset that takes no seed and a step that returns a named pair.
TOYSIM = """
import collections, hazards, mujoco, numpy as np
Result = collections.namedtuple("Result", "observation finished")

class Env:
    def __init__(self, task, width, height):
        self.model = mujoco.MjModel.from_xml_string(hazards.BALL)
        self.data, self.renderer = mujoco.MjData(self.model), mujoco.Renderer(self.model, height, width)
        self.seed(0)
    def seed(self, seed):
        self.random = np.random.default_rng(seed)
    def reset(self):
        self.data.qpos[:] = self.random.uniform(-0.5, 0.5)
        return self.observe()
    def step(self, action):
        self.data.qpos += 0.2 * action
        return Result(self.observe(), abs(self.data.qpos[0]) > 1)
    def observe(self):
        mujoco.mj_forward(self.model, self.data)
        self.renderer.update_scene(self.data, 0)
        return {"pixels": self.renderer.render()}
    def close(self):
        self.renderer.close()
"""


@pytest.fixture(scope="module")
def python_with_the_family(tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    page = (ROOT / "docs/architecture.md").read_text()
    ((source, name),) = re.findall(r"```python\n(# (render_check/envs/families/\w+\.py)\n.*?)```", page, re.DOTALL)
    shutil.copytree(ROOT / "render_check", folder / "render_check")
    (folder / "golden").symlink_to(ROOT / "golden")
    (folder / name).write_text(source)
    (folder / "toysim.py").write_text(TOYSIM)
    environment = clean_environment(PYTHONPATH=f"{folder}:{ROOT}/tests/programs", MUJOCO_GL="egl")

    def run(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return folder

    return run


@pytest.mark.thorough
def test_guard_takes_it(python_with_the_family):
    program = """
import pytest, render_check, toysim
env = render_check.guard(toysim.Env("Reach", 48, 48))
env.reset()
assert env.step(1).observation["pixels"].any() and env.render_guard.counters["frames"] == 2
env.renderer._gl_context = None
other = toysim.Env("Reach", 48, 48)
other.close()
assert pytest.raises(render_check.RenderFault, env.step, 1).value.step == 2
"""
    python_with_the_family("-c", program)


@pytest.mark.thorough
def test_the_matrix_takes_it(python_with_the_family):
    folder = python_with_the_family(
        "-m", "render_check", "--env", "toysim:Reach", "--pattern", "threads", "--json", "m.json"
    )
    results = read_report(folder / "m.json")["results"]
    assert [(result["status"], result["frames"] > 0) for result in results] == [("ok", True)] * 2


@pytest.mark.thorough
def test_memory_takes_it(python_with_the_family):
    arguments = "memory", "--env", "toysim:Reach", "--only", "step", "--seconds", "1", "--json", "memory.json"
    assert read_report(python_with_the_family("-m", "render_check", *arguments) / "memory.json")["series"]
