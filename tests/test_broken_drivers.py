"""Drivers that really misrender, and goldens that cannot settle it."""

import json
import shutil

import pytest

from render_check.goldens.scenes import shipped_folder

ONE_CASE = ("--backend", "egl", "--api", "mujoco", "--pattern", "recreate")


@pytest.mark.parametrize(
    "variables",
    [
        {"LP_PERF": "no_tex"},
        {"LP_PERF": "no_depth"},
        {"LP_PERF": "no_blend"},
        {"LP_PERF": "no_linear"},
        {"LP_PERF": "no_mipmap"},
        {"LP_NO_RAST": "1"},
    ],
    ids=str,
)
@pytest.mark.thorough
def test_the_driver_is_blamed_and_no_pattern(cli, variables):
    run = cli(*ONE_CASE, **variables)
    assert (run.code, run.result("mujoco", "single")["status"]) == (1, "corrupt")
    assert "driver-fault" in run.codes("mujoco", "single") and "the driver misrenders" in run.out
    assert run.result("mujoco", "recreate")["status"] == "skipped"


@pytest.mark.parametrize(
    "variables", [{"GALLIUM_DRIVER": "softpipe"}, {"MESA_EXTENSION_OVERRIDE": "-GL_ARB_clip_control"}], ids=str
)
@pytest.mark.thorough
def test_other_sound_drivers_pass(cli, variables):
    assert cli(*ONE_CASE, **variables).code == 0


@pytest.fixture
def old_goldens(tmp_path):
    """The shipped set, as if the installed MuJoCo had come out after it."""
    folder = shutil.copytree(shipped_folder(), tmp_path / "old")
    manifest = json.loads((folder / "manifest.json").read_text())
    for look in manifest["looks"]:
        look["mujoco_versions"] = ["2.2.0"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


@pytest.mark.thorough
def test_a_newer_mujoco_that_draws_the_same_passes(cli, old_goldens):
    assert cli(*ONE_CASE, "--golden", old_goldens).code == 0


@pytest.mark.thorough
def test_a_new_look_is_never_a_silent_pass_and_mesa_cannot_vouch_for_mesa(cli, old_goldens):
    run = cli(*ONE_CASE, "--golden", old_goldens, LP_PERF="no_mipmap")
    assert (run.code, run.codes("mujoco", "single")) == (3, ["unknown-look"])
    assert run.result("mujoco", "recreate")["status"] == "ok"
    assert "broken driver" in run.out and "golden record" in run.out


@pytest.mark.thorough
def test_wrong_geometry_is_a_fault_on_any_mujoco(cli, old_goldens):
    run = cli(*ONE_CASE, "--golden", old_goldens, LP_PERF="no_depth")
    assert run.code == 1 and "depth-mismatch" in run.codes("mujoco", "single")


@pytest.mark.thorough
def test_recording_round_trip_and_refusals(cli, tmp_path):
    folder = tmp_path / "my goldens"
    record = ("golden", "record", "--golden", folder, "--scene", "terrain")
    check = ("--golden", folder, "--scene", "terrain", "--api", "mujoco", "--pattern", "single")
    assert cli(*record, LP_NO_RAST="1").code == 1 and not folder.exists()
    assert cli(*record).code == 0
    manifest = (folder / "manifest.json").read_text()
    assert "llvmpipe" in json.loads(manifest)["looks"][0]["recorded"]["renderer"]
    assert cli(*check).code == 0
    refused = cli(*record, LP_PERF="no_linear")
    assert (refused.code, (folder / "manifest.json").read_text()) == (2, manifest) and "--force" in refused.err
    assert cli(*record, "--force", LP_PERF="no_linear").code == 0
    assert cli(*check).code == 1
