"""The README's examples, run as they are written."""

import os
import re
import subprocess
import sys

import datasets
import pytest
from conftest import ROOT, clean_environment, stack_python

README = (ROOT / "README.md").read_text()
# The set-up commands above this point install things.
EXAMPLES = README[README.index("If rendering does not start") :]
TRAIN, REPLAY, GUARDED = re.findall(r"```python\n(.*?)```", EXAMPLES, re.DOTALL)


@pytest.fixture(params=["newest", "py38"])
def python(request):
    return sys.executable if request.param == "newest" else stack_python(request.param)


def run(folder, python, *command):
    (folder / "train.py").write_text(TRAIN)
    (folder / "replay.py").write_text(REPLAY)
    path = f"{os.path.dirname(python)}:{os.environ['PATH']}"
    environment = clean_environment(MUJOCO_GL="egl", PATH=path)
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("line", re.findall(r"^render-check .*", EXAMPLES, re.MULTILINE), ids=lambda line: line[13:30])
@pytest.mark.thorough
def test_each_command_exits_as_it_says(tmp_path, python, line, request):
    if " scan " in line:
        python = sys.executable  # the older stack has no readers
        episodes = request.getfixturevalue("episodes_of")()
        episodes[2]["wrist"][9:13] = 0
        (tmp_path / "data/lift").mkdir(parents=True)
        datasets.robomimic(tmp_path / "data/lift", episodes)
    done = run(tmp_path, python, "bash", "-c", line)
    assert done.returncode == ("# exits 1" in line), done.stdout + done.stderr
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
