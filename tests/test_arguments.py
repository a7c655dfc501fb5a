import shutil

import pytest

from render_check.cli.main import main
from render_check.codes import CODES
from render_check.goldens.scenes import SCENES, shipped_folder
from render_check.matrix.patterns import PATTERNS
from render_check.renderers.table import APIS


def refusal(capsys, *arguments):
    assert main([str(argument) for argument in arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "help"),
    [
        ("--backend glfw", "osmesa"),
        ("--api dm-control", "did you mean dm_control"),
        ("--pattern threads,", "forkserver"),
        ("--scene moon", "workshop"),
        ("--frames 0", "from 1 to"),
        ("--workers 1000", "from 1 to 64"),
        ("--timeout nan", "positive"),
        ("--size 9000x9000", "4096"),
        ("--device gpu", "'all'"),
        ("--backend osmesa --device 0", "--backend egl"),
        ("--env Hopper-v5", "gym:Ant-v5"),
        ("--env dm_control:walker", "walker/walk"),
        ("--env absent.py:make", "not a file"),
        ("--env gym:Ant-v5 --env-arg oops", "KEY=VALUE"),
        ("--env gym:Ant-v5 --api raw", "cannot go with"),
        ("--seed 3", "need --env"),
        ("--pattern reset-collect", "needs --env"),
        ("golden record --env gym:Ant-v5", "--golden DIR"),
        ("--stric", "--strict"),
        ("chekc", "compare"),
        ("compare only-one.png", "OBSERVED"),
        ("golden", "action"),
        ("--golden /no/such/folder", "golden record"),
        ("--json /proc/report.json", "cannot write"),
        ("--out /proc/out", "--out"),
    ],
)
def test_a_bad_argument_gets_one_line_with_the_way_out(capsys, monkeypatch, arguments, help):
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    assert help in refusal(capsys, *arguments.split())


def test_a_windowed_mujoco_gl_is_named(capsys, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    assert "MUJOCO_GL is 'glfw'" in refusal(capsys)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("manifest.json", lambda content: content[:200], "damaged"),
        ("manifest.json", lambda content: b"[]", "damaged"),
        ("manifest.json", lambda content: content.replace(b'"format": 1', b'"format": 99'), "upgrade"),
        (
            "manifest.json",
            lambda content: content.replace(b'"scene_digest": "', b'"scene_digest": "x'),
            "another version",
        ),
        ("images/workshop-160x120-0-*", lambda content: content + b"!", "not the file that was recorded"),
        ("images/workshop-160x120-0-*", lambda content: content[:999], "truncated"),
    ],
)
@pytest.mark.thorough
def test_damaged_goldens_are_bad_input_and_not_a_fault(tmp_path, capsys, file, change, cause):
    folder = shutil.copytree(shipped_folder(), tmp_path / "golden")
    for path in folder.glob(file):
        path.write_bytes(change(path.read_bytes()))
    assert cause in refusal(capsys, "--backend", "egl", "--golden", folder)


def test_list_has_a_line_for_everything(capsys):
    assert main(["list"]) == 0
    names = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert names >= {*PATTERNS, *APIS, *SCENES, *CODES}
