"""The README's examples, run as they are written."""

import os
import re
import subprocess
import sys

import datasets
import pytest
from conftest import ROOT, clean_environment, stack_python

README = (ROOT / "README.md").read_text()
GUARDED, TRAIN, REPLAY = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
COMMANDS = re.findall(r"^render-check .*", README, re.MULTILINE)
RECORD_LIFT = """
import h5py, numpy as np, robosuite
env = robosuite.make("Lift", robots="Panda", hard_reset=False, camera_heights=84, camera_widths=84)
with h5py.File("data/lift/image.hdf5", "w") as file:
    for episode in range(4):
        frames = [env.reset(), *(env.step(np.full(7, 0.3))[0] for _ in range(2))]
        file[f"data/demo_{episode}/obs/agentview_image"] = [each["agentview_image"][::-1] for each in frames]
"""


@pytest.fixture(params=["newest", "py38"])
def python(request):
    return sys.executable if request.param == "newest" else stack_python(request.param)


def run(folder, python, *command):
    (folder / "train.py").write_text(TRAIN)
    (folder / "replay.py").write_text(REPLAY)
    path = f"{os.path.dirname(python)}:{os.environ['PATH']}"
    environment = clean_environment(MUJOCO_GL="egl", PATH=path)
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: line[13:30])
@pytest.mark.thorough
def test_each_command_exits_as_it_says(tmp_path, line, request):
    python = sys.executable
    (tmp_path / "data/lift").mkdir(parents=True)
    if " scan " in line:
        episodes = request.getfixturevalue("episodes_of")()
        episodes[2]["wrist"][9:13] = 0
        datasets.robomimic(tmp_path / "data/lift", episodes)
    if " parity " in line:
        python = stack_python("robosuite")
        assert run(tmp_path, python, python, "-c", RECORD_LIFT).returncode == 0
    done = run(tmp_path, python, "bash", "-c", line)
    assert done.returncode == int(line.partition("# exits ")[2][:1] or 0), done.stdout + done.stderr
    assert " parity " not in line or "Apply `image = np.flip(image, (-3,))`." in done.stdout
    assert all(f".py:{number} " in done.stderr for number in re.findall(r"line (\d+)", line))


@pytest.mark.thorough
def test_the_fix_that_the_replay_gets_makes_it_sound(tmp_path, python):
    found = run(tmp_path, python, "render-check", "run", "replay.py").stderr
    fix = re.search(r"Call (mujoco.mj_forward.*) after line (\d+)", found)
    assert fix[0] in README
    lines = REPLAY.splitlines()
    lines.insert(int(fix[2]), f"    {fix[1]}")
    (tmp_path / "mended.py").write_text("\n".join(lines))
    assert run(tmp_path, python, "render-check", "run", "mended.py").returncode == 0


def test_the_guarded_loop_says_only_that_its_frames_are_proved(tmp_path, python):
    done = run(tmp_path, python, python, "-c", GUARDED)
    assert done.returncode == 0 and re.fullmatch(r"render_check: 'render\(\)' is proved: .*as rendered\n", done.stderr)


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text() if anchor else "", re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
