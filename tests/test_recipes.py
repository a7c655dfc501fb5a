"""The recipes, run as they are written."""

import re
import subprocess
import sys

import pytest
from conftest import ROOT, clean_environment, optional_python, require, stack_python

RECIPES = dict(re.findall(r"^## (.*?)\n.*?```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S | re.M))
RECORD_PUSH = """
import numpy as np, pathlib
from lerobot.envs.metaworld import MetaworldEnv
from PIL import Image
env = MetaworldEnv("push-v3")
for episode in range(5):
    (folder := pathlib.Path(f"data/push/episode_{episode}/pixels")).mkdir(parents=True)
    frames = [env.reset(seed=100 + episode)[0], *(env.step(np.float32([1, 0, 0, 0]))[0] for _ in range(2))]
    for number, frame in enumerate(frames):
        Image.fromarray(frame["pixels"]).save(folder / f"{number:04}.png")
"""
# By a word of a recipe's heading, where it runs.
OTHER_PYTHONS = {"LeRobot": "lerobot", "Isaac": "isaac"}


def marks(heading):
    return pytest.mark.slow if heading.split()[0] in OTHER_PYTHONS else pytest.mark.thorough


@pytest.mark.parametrize("heading", [pytest.param(each, marks=marks(each)) for each in RECIPES])
def test_each_recipe_runs_and_has_its_frames_proved(heading, tmp_path):
    program, python = RECIPES[heading], sys.executable
    if name := OTHER_PYTHONS.get(heading.split()[0]):
        python = optional_python(name)
    elif "import robosuite" in program:
        python = stack_python("robosuite")
    elif "stable_baselines3" in program:
        require("stable_baselines3")
    (tmp_path / "recipe.py").write_text(program)
    (tmp_path / "my_task.py").write_text("import isaac_arm\nNAME = 'Arms-v0'")
    environment = clean_environment(MUJOCO_GL="egl", PYTHONPATH=ROOT / "tests/programs/arms")
    for arguments in [["-c", RECORD_PUSH]] * (name == "lerobot") + [["recipe.py"]]:
        done = subprocess.run([python, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert " is proved: " in done.stderr and "RenderWarning" not in done.stderr, done.stderr
