"""--env and --model on the real libraries, and the user's own goldens."""

import importlib.util
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, run_python, stack_python

FACTORIES = ROOT / "tests/programs/factories.py"
REQUIRED = "recreate,threads,fork,spawn,forkserver"
WALKER = ("--env", "dm_control:walker/walk")


def installed(package, path):
    return Path(importlib.util.find_spec(package).origin).parent / path


def statuses(run):
    return {result["pattern"]: result["status"] for result in run.report["results"]}


@pytest.mark.thorough
def test_a_gymnasium_env_passes_what_is_required_and_shows_its_real_hazards(cli):
    run = cli("--env", "gym:Hopper-v5", "--frames", "1")
    assert run.code == 0 and {statuses(run)[name] for name in ["single", *REQUIRED.split(",")]} == {"ok"}
    assert {statuses(run)[name] for name in ("interleave", "close-other", "deepcopy")} == {"corrupt"}
    assert run.result("env", "threads")["frames"] == 2 * 2, "render() and the model's camera, in two threads"
    words = shlex.split(run.result("env", "close-other")["command"])
    assert cli(*words[words.index("--backend") :]).code == 1


@pytest.mark.thorough
def test_a_dm_control_env_and_one_camera(cli):
    run = cli(
        "--env", "dm_control:cheetah/run", "--camera", "back", "--seed", "5", "--pattern", "threads,foreign-context"
    )
    assert statuses(run) == {"single": "ok", "threads": "ok", "foreign-context": "corrupt"}
    run = cli("--env", "dm_control:cheetah/run", "--camera", "top")
    assert run.code == 2 and "choose from side, back" in run.err


@pytest.mark.slow
def test_robosuites_hard_reset_is_found(cli):
    arguments = (
        "--env",
        "robosuite:Lift",
        "--camera",
        "agentview_image",
        "--frames",
        "1",
        "--pattern",
        "reset-collect",
    )
    run = cli(*arguments, "--protect", python=stack_python("robosuite"))
    result = run.result("env", "reset-collect")
    assert (result["status"], result["protection"]) == ("corrupt", "cured") and "hard_reset=False" in run.out


@pytest.mark.thorough
def test_a_factory_in_its_own_wrappers_names_the_users_line(cli):
    run = cli("--env", f"{FACTORIES}:wrapped_hopper", "--env-arg", "stack=3", "--pattern", "spawn,close-remake")
    assert statuses(run) == {"single": "ok", "spawn": "ok", "close-remake": "corrupt"} and "guarded.py" in run.out


def painter(cli, *arguments):
    words = [word for argument in arguments for word in ("--env-arg", argument)]
    return cli("--env", "factories:Painter", *words, "--pattern", "threads,interleave", PYTHONPATH=FACTORIES.parent)


@pytest.mark.thorough
def test_an_env_without_mujoco_is_checked_and_one_that_does_not_repeat_is_never_corrupt(cli):
    assert painter(cli).code == 0
    assert statuses(painter(cli, "blank_in_threads=True"))["threads"] == "corrupt"
    grainy = painter(cli, "grain=4")
    assert (grainy.code, grainy.codes("env", "single")) == (0, ["not-repeatable"])
    assert statuses(painter(cli, "grain=4", "blank_in_threads=true"))["threads"] == "corrupt"
    wild = painter(cli, "grain=90")
    assert (wild.code, statuses(wild)["threads"]) == (3, "skipped") and "not comparable" in wild.out


@pytest.mark.parametrize(
    ("factory", "code", "told"),
    [
        ("raises", 2, "in raises"),
        ("absent", 2, "no attribute 'absent'"),
        ("blind", 2, "gives no image"),
        ("hangs", 3, "in hangs"),
    ],
)
@pytest.mark.thorough
def test_a_bad_factory_gets_a_clear_message_with_its_own_traceback(cli, factory, code, told):
    run = cli("--env", f"{FACTORIES}:{factory}", "--timeout", "8")
    assert run.code == code and told in run.out + run.err and len(run.out + run.err) < 10_000


@pytest.mark.thorough
def test_models_as_mjcf_with_includes_urdf_and_mjb(cli, tmp_path):
    urdf, binary = tmp_path / "my arm é.URDF", tmp_path / "ant.mjb"
    urdf.write_text(
        '<robot name="arm"><link name="base"/><link name="arm"><collision><geometry><box size="1 .2 .2"/></geometry>'
        '</collision></link><joint name="j" type="continuous"><parent link="base"/><child link="arm"/></joint></robot>'
    )
    ant = installed("gymnasium", "envs/mujoco/assets/ant.xml")
    run_python(f"import mujoco; mujoco.mj_saveModel(mujoco.MjModel.from_xml_path({str(ant)!r}), {str(binary)!r}, None)")
    for model in (installed("dm_control", "suite/cartpole.xml"), urdf, binary):
        run = cli("--model", model, "--size", "64x48", "--frames", "1", "--pattern", "recreate,copy")
        assert statuses(run) == {"single": "ok", "recreate": "ok", "copy": "corrupt"}, run.out
    urdf.write_text("<mujoco><oops/></mujoco>")
    assert cli("--model", urdf).code == 2


@pytest.mark.thorough
def test_goldens_from_mujoco_3_3_say_that_the_floors_look_changed_and_not_the_geometry(cli):
    """The fixture is also a folder in format 1, which every later release must open."""
    run = cli(*WALKER, "--golden", ROOT / "tests/fixtures/walker-format-1", "--pattern", "golden")
    found = run.result("env", "golden")["findings"][0]
    assert (run.code, found["code"]) == (1, "look-changed") and "MuJoCo 3.3.0 -> " in found["cause"]
    assert "the look of floor changed with MuJoCo, while the geometry did not" in found["message"]


@pytest.mark.thorough
def test_own_goldens_forgive_new_physics_but_not_new_shapes_and_are_never_overwritten_unasked(cli, tmp_path):
    folder = tmp_path / "my goldens"
    subject = ("--env", f"{FACTORIES}:heavier_gravity", "--golden", folder)
    assert cli("golden", "record", *subject, "--seed", "3").code == 0
    manifest = (folder / "manifest.json").read_text()
    assert json.loads(manifest)["states"]["1"][0]["qpos"]
    assert cli("golden", "record", *subject).code == 2 and (folder / "manifest.json").read_text() == manifest
    check = (*subject, "--pattern", "golden")
    assert cli(*check, GRAVITY="-900").code == 0
    assert cli(*check, TORSO="0.2").codes("env", "golden")[0] == "geometry-changed"
    assert "--seed 3" in cli(*check, "--seed", "4").err
    assert "name it with --env" in cli("--golden", folder).err
    assert cli("golden", "record", *subject, "--force").code == 0


@pytest.mark.thorough
def test_an_env_that_does_not_repeat_is_not_recorded(cli, tmp_path):
    run = cli("golden", "record", "--env", f"{FACTORIES}:Painter", "--env-arg", "grain=9", "--golden", tmp_path / "g")
    assert (run.code, run.codes()) == (1, ["unstable"]) and not (tmp_path / "g").exists()


@pytest.mark.thorough
def test_a_case_whose_process_dies_is_a_crash(cli):
    run = cli("--env", f"{FACTORIES}:DiesInThreads", "--pattern", "threads", PYTHONPATH=FACTORIES.parent)
    assert (run.code, run.codes("env", "threads")) == (1, ["crash"])


def test_every_camera_of_a_joined_observation_is_a_stream_and_the_last_keeps_its_stored_name():
    from render_check.matrix.worker.sources import split_pictures

    joined = np.arange(32 * 32 * 6).reshape(32, 32, 6).astype(np.uint8)
    pictures = dict(split_pictures("eyes", joined))
    assert list(pictures) == ["eyes", "eyes from channel 0"]
    assert np.array_equal(np.dstack([pictures["eyes from channel 0"], pictures["eyes"]]), joined)
