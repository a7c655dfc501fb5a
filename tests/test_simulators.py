"""The guard on simulators that are not MuJoCo. RENDER_CHECK_PYTHON_* names a Python for each slow test."""

import json
import subprocess
import sys

import pytest
from conftest import ROOT, clean_environment, optional_python, require, run_program

ARMS = ROOT / "tests/programs/arms"
FAULTS = {
    "pybullet_arm": {
        "stale reset": "previous-episode",
        "other client": "wrong-env",
        "up vector": "state-not-finite",
        "dead block": "dead-blocks",
    },
    "isaac_arm": {
        "default pose": "camera-not-moving",
        "no forward": "previous-episode",
        "own buffer": "reused-buffer",
        "exchanged of many": "wrong-env",
        "none of many": None,
    },
    "mjlab_arm": {"no forward": "poses-not-updated", "no sense": "scene-not-updated", "own buffer": "reused-buffer"},
    "genesis_arm": {"stale reset": "previous-episode", "neighbours": "wrong-env"},
}
BATCH = """
import numpy as np

class Batch:
    def __init__(self, num_envs=2, width=64, height=64):
        self.num_envs, self.scene = num_envs, np.ones(30_000_000, np.uint8)
        self.bodies, self.buffers = np.ones((num_envs, 2_000_000), np.uint8), np.ones((num_envs, height, width, 20))
        self.action_spec = np.zeros(1), np.ones(1)
        self.seen = []

    def reset(self):
        return {"rgb": np.uint8(self.buffers[..., :3])}

    def step(self, action):
        self.seen.append(self.buffers[0, :32].copy())
        return self.reset(), 0, False, False, {}
"""


def python_for(program):
    if program == "pybullet_arm":
        if sys.version_info >= (3, 12):
            pytest.importorskip("pybullet")  # which has no wheel there
        require("pybullet")
        return sys.executable
    return optional_python(program.partition("_")[0])


@pytest.mark.parametrize(
    "program",
    [pytest.param(each, marks=pytest.mark.thorough if "pybullet" in each else pytest.mark.slow) for each in FAULTS],
)
def test_each_fault_is_raised_and_the_sound_env_is_proved_and_unchanged(program, tmp_path):
    command = [python_for(program), ARMS / f"{program}.py", *FAULTS[program]]
    done = subprocess.run(command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    same, sound, *faulty = (json.loads(each[each.index('{"') :]) for each in done.stdout.splitlines() if '{"' in each)
    assert same["is_unchanged"] and (sound["raised"], sound["warnings"], sound["statuses"]) == (None, [], ["proved"])
    assert {each["fault"]: each["raised"] for each in faulty} == FAULTS[program]


@pytest.mark.thorough
def test_run_counts_another_simulators_frames_and_state_checks(tmp_path):
    run = run_program(tmp_path, ARMS / "pybullet_arm.py", "--steps", 5, python=python_for("pybullet_arm"))
    assert run.code == 0 and run.report["frames"] >= run.report["checks"]["state"] > 30


def test_memory_splits_a_batch_s_cost_and_says_how_many_envs_fit(cli, tmp_path):
    (tmp_path / "batch.py").write_text(BATCH)
    run = cli("memory", "--env", "batch.py:Batch", "--only", "capacity", "--size", "64x64", "--ram", "1GB")
    (cost,) = (each for each in run.report["capacity"][0]["batch"] if each["quantity"] == "ram")
    assert run.code == 0 and f"num_envs={cost['fit']} fits" in run.out
    assert (cost["scene"], cost["each_env"], cost["each_camera"]) == pytest.approx((30e6, 2.67e6, 0.667e6), rel=0.15)


@pytest.mark.thorough
def test_a_list_of_frames_is_named_whatever_has_drawn_them(cli, tmp_path):
    (tmp_path / "batch.py").write_text(BATCH)
    run = cli("memory", "--env", "batch.py:Batch", "--only", "step", "--seconds", "1")
    assert run.codes()[0] == "kept-frames" and "Batch.seen" in run.report["findings"][0]["cause"]


@pytest.mark.slow
def test_a_second_env_of_isaac_lab_is_skipped_with_the_reason(cli):
    options = "--env", f"{ARMS}/isaac_arm.py:Arms", "--pattern", "single,interleave", "--timeout", "300"
    run = cli(*options, python=python_for("isaac_arm"))
    assert run.code != 1 and "one env in a process" in str(run.result("env", "interleave")["findings"])
