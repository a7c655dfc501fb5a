"""`run` checks at each render that the picture shows the state, on every way to render MuJoCo."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from conftest import ROOT, clean_environment, run_program, run_python, stack_python
from PIL import Image

PROGRAM = ROOT / "tests/programs/states.py"
LINES = PROGRAM.read_text().splitlines()
thorough = pytest.mark.thorough
STACKS = [
    pytest.param(rig, stack, id=f"{rig}-{stack}", marks=[pytest.mark.xdist_group(f"{rig}-{stack}"), *marks])
    for rig, stack, *marks in [
        ("mujoco", "newest"),
        ("dm_control", "newest"),
        ("gymnasium", "newest"),
        ("raw", "2022"),
        ("raw", "newest", thorough),
        ("dm_control", "2022", thorough),
        ("mujoco", "py38", thorough),
        ("gymnasium", "py38", thorough),
        ("robosuite", "robosuite", thorough),
    ]
]
# By case: the code, and words of its cause or message.
ANYWHERE = {
    "joint_set": ("poses-not-updated", "the joints of body 'arm' were set"),
    "joint_set_while_moving": ("poses-not-updated", "the joints of body 'ball' were set"),
    "mocap_moved": ("poses-not-updated", "the mocap body 'hand'"),
    "body_moved_in_model": ("poses-not-updated", "body 'post' was moved in the model"),
    "camera_moved_in_model": ("poses-not-updated", "camera 'front' was moved"),
    "geom_moved_in_model": ("poses-not-updated", "geom 2 was moved in the model"),
    "site_moved_in_model": ("poses-not-updated", "site 'target' was moved in the model"),
    "never_computed": ("poses-not-updated", "only the background"),
    "lights_left_out": ("poses-not-updated", "light 0 was left out"),
    "camera_left_out": ("poses-not-updated", "camera 'front' was left out"),
    "not_finite": ("state-not-finite", "NaN"),
}
WITH_OWN_SCENE = {
    "scene_kept": ("scene-not-updated", "changed after the scene was last updated"),
    "texture_painted": ("asset-not-uploaded", "texture 'tiles'"),
    "terrain_raised": ("asset-not-uploaded", "hfield 'hill'"),
    "mesh_stretched": ("asset-not-uploaded", "mesh 'wedge'"),
}


def python_of(stack):
    return sys.executable if stack == "newest" else stack_python(stack)


@functools.lru_cache(maxsize=None)
def watched(rig, stack, group):
    with tempfile.TemporaryDirectory() as folder:
        return run_program(Path(folder), PROGRAM, rig, group, python=python_of(stack), MUJOCO_GL="egl")


def by_case(run):
    found = {}
    for each in run.report["findings"]:
        site = each["sites"][0]
        places = "{file}:{line} in {function}".format(**site), *site["callers"]
        case = next(place.split()[-1] for place in places if place.startswith(str(PROGRAM)))
        found.setdefault(case, []).append(each)
    return found


@pytest.mark.parametrize(("rig", "stack"), STACKS)
@pytest.mark.thorough
def test_each_mistake_gets_its_code_its_cause_and_the_line_that_made_it(rig, stack):
    run = watched(rig, stack, "mistakes")
    expected = {**ANYWHERE, **(WITH_OWN_SCENE if rig in ("raw", "mujoco") else {})}
    findings = by_case(run)
    assert {case: [each["code"] for each in found] for case, found in findings.items()} == {
        case: [code] for case, (code, _) in expected.items()
    }, run.err
    assert run.code == 1
    for case, (code, words) in expected.items():
        (found,) = findings[case]
        assert words in found["cause"] + found["message"]
        assert found["severity"] == ("warning" if code == "asset-not-uploaded" else "error")
        assert "protect" not in found["fix"]
        if case not in ("lights_left_out", "texture_painted"):  # these write through a name that is computed
            line = found["sites"][1]["line"]
            assert LINES[line - 1].endswith("# changed")
            assert code == "state-not-finite" or f"after line {line} of states.py" in found["fix"]
    assert (findings["joint_set"][0]["step"], findings["joint_set"][0]["count"]) == (2, 3)


@pytest.mark.parametrize(("rig", "stack"), STACKS)
@pytest.mark.thorough
def test_the_printed_fix_mends_each_mistake(rig, stack):
    run = watched(rig, stack, "mended")
    assert (run.code, run.codes()) == (0, []), run.err
    assert run.report["checks"]["state"] == run.report["frames"] >= 2 * len(ANYWHERE)


@pytest.mark.parametrize(("rig", "stack"), STACKS)
@pytest.mark.thorough
def test_deliberate_things_stay_quiet(rig, stack):
    run = watched(rig, stack, "deliberate")
    assert (run.code, run.codes()) == (0, []), run.err
    assert run.report["checks"]["state"] > 150


@pytest.mark.parametrize("group", ["mistakes", "deliberate"])
@pytest.mark.parametrize(("rig", "stack"), [STACKS[0], STACKS[3]])
@pytest.mark.thorough
def test_watching_changes_no_frame_and_no_state(rig, stack, group, tmp_path):
    command, environment = [python_of(stack), PROGRAM, rig, group], clean_environment(MUJOCO_GL="egl")
    plain = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert plain.stdout.split()[-1] == watched(rig, stack, group).out.split()[-1]


def test_both_pictures_are_saved_and_the_verdict_says_what_was_checked(tmp_path):
    run = run_program(tmp_path, PROGRAM, "mujoco", "mistakes", "joint_set", MUJOCO_GL="egl")
    expected, drawn = (
        Image.open(next(tmp_path.rglob(f"poses-not-updated/{name}.png"))) for name in ("golden", "observed")
    )
    assert expected.size == drawn.size == (64, 64) and expected.tobytes() != drawn.tobytes()
    assert "against the state in 4 frames. Not checked: the observations" in run.report["headline"]


def test_a_frame_that_an_envs_constructor_draws_too_early_is_only_warned_about(tmp_path):
    (tmp_path / "train.py").write_text(
        "import rigs\n"
        "class Env(rigs.Renderer):\n"
        "    reset = rigs.Rig.forward\n"
        "    def __init__(self):\n"
        "        super().__init__(rigs.xml())\n"
        "        self.shape = self.frame().shape\n"
        "Env().close()\n"
    )
    run = run_program(tmp_path, "train.py", MUJOCO_GL="egl", PYTHONPATH=PROGRAM.parent)
    assert (run.code, run.codes()) == (0, ["poses-not-updated"]) and "while the env is being made" in run.err


@thorough
def test_the_frames_that_robosuite_draws_to_try_its_sensors_are_no_fault(tmp_path):
    (tmp_path / "train.py").write_text(
        "import robosuite\nrobosuite.make('Lift', robots='Panda', camera_heights=64, camera_widths=64).close()\n"
    )
    run = run_program(tmp_path, "train.py", python=python_of("robosuite"), MUJOCO_GL="egl")
    assert (run.code, run.codes()) == (0, []) and run.report["frames"], run.err


@pytest.mark.thorough
def test_ignore_silences_one_code_and_no_other(tmp_path):
    program = PROGRAM, "mujoco", "mistakes", "joint_set", "not_finite"
    run = run_program(tmp_path, "--ignore", "poses-not-updated", *program, MUJOCO_GL="egl")
    assert (run.code, run.codes()) == (1, ["state-not-finite"]) and "poses-not-updated" not in run.err
    run = run_program(tmp_path, "--ignore", "poses-not-updated,state-not-finite", *program, MUJOCO_GL="egl")
    assert (run.code, run.report["ignored"]) == (0, ["poses-not-updated", "state-not-finite"])
    run = run_program(tmp_path, "--ignore", "poses", *program)
    assert run.code == 2 and "poses" in run.err


@pytest.mark.parametrize("stack", ["newest", pytest.param("robosuite", marks=thorough)])
@pytest.mark.thorough
def test_tendons_cloth_sleep_lenses_and_scenes_that_are_posed_in_turn(stack):
    cases = ["tendon", "cloth", "moved_before_the_first_frame", "posed_in_turn", "copied_poses_that_stay_behind"]
    cases += ["lenses", *["asleep"] * (stack == "newest")]
    run_python(f"import stagings\nfor case in {cases}: getattr(stagings, case)()", python_of(stack))
