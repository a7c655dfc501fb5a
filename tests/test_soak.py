"""`render-check soak`, on real Mesa, with faults planted at known frames."""

import json
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from conftest import ROOT, clean_environment, read_report, require, run_cli, run_python, wait_until

from render_check.soak import proof
from render_check.soak.timeline import Point, Timeline
from render_check.soak.verdicts import meaning

QUICK = ("soak", "--scene", "terrain", "--size", "97x61")
ENVS = """
import itertools, numpy as np

class Counter:
    def __init__(self, bad=0, seeded=True, always=None):
        self.bad, self.seeded, self.always = bad, seeded, always
    def reset(self, seed=0):
        self.random = np.random.default_rng(seed if self.seeded else None)
        return self.step(0)[0]
    def step(self, action):
        picture = self.random.integers(60, 200, (4, 4, 3), np.uint8).repeat(8, 0).repeat(8, 1)
        if self.always is not None:
            picture = np.indices(picture.shape).sum(0).astype(np.uint8) * self.always
        return picture * np.uint8(next(CALLS) != self.bad), 0.0, False, {}
    class action_space:
        sample = staticmethod(lambda: 0)

CALLS = itertools.count(1)
"""


def planted(cli, plant, *arguments, **variables):
    return cli(*QUICK, *arguments, PLANT=plant, PYTHONPATH=ROOT / "tests/programs/plant", **variables)


def first_fault(run):
    (result,) = run.report["results"]
    return result["status"], result["findings"][0]["code"], result["checks"]["first_fault_frame"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("soak")
    return folder, run_cli(folder, *QUICK, "--seconds", 3, "--workers", 2, "--html", "soak.html")


def test_a_sound_soak_says_what_its_pass_means_and_leaves_nothing(sound):
    folder, run = sound
    checks = run.result("mujoco", "soak")["checks"]
    frames = f"{checks['checked']:,}"
    assert run.code == 0 and checks["faulty"] == 0 and checks["checked"] > 2 * checks["states"] > 0
    assert f"no fault in {frames} frames, so fewer than 3 in {frames} at 95% confidence, if faults" in run.out
    assert checks["renderers"] >= 4 and checks["ray_checks"] and checks["references"]
    page = (folder / "soak.html").read_text()
    assert all(title in page for title in ("time for a frame", "wrong frames so far", "egl:0: RAM"))
    assert not (folder / "render-check-out").exists()


@pytest.mark.parametrize(
    ("plant", "code", "lasts"),
    [
        ("pixel 501", "differs", False),
        ("textures 502", None, True),
        ("noise 503", "noise", True),
        ("stuck 504", None, True),
    ],
)
@pytest.mark.thorough
def test_a_fault_is_found_at_its_frame(cli, plant, code, lasts):
    run, frame = planted(cli, plant, "--frames", 900), int(plant.split()[1])
    status, found, first = first_fault(run)
    # The frame of that number may have been one of depth, which these leave alone.
    assert (run.code, status) == (1, "corrupt") and first in (frame, frame + 1) and code in (None, found)
    result = run.result("mujoco", "soak")
    assert result["checks"]["faulty"] > 300 if lasts else result["checks"]["faulty"] == 1
    assert f"frame {first}" in run.report["headline"] and result["pictures"] and len(result["findings"]) <= 8


@pytest.mark.slow
def test_one_wrong_pixel_in_twenty_thousand_frames(cli):
    run = planted(cli, "pixel 13001", "--frames", 20_000)
    assert first_fault(run)[2] in (13001, 13002) and run.result("mujoco", "soak")["checks"]["faulty"] == 1


@pytest.mark.thorough
def test_a_driver_that_was_never_right_and_one_whose_depth_is_wrong(cli):
    run = cli(*QUICK, "--frames", 50, LP_PERF="no_tex")
    assert run.code == 1 and first_fault(run)[2] == 1 and run.result("mujoco", "soak")["checks"]["fault_rate"] == 1
    assert first_fault(planted(cli, "depth 1", "--frames", 50))[:2] == ("corrupt", "depth-mismatch")


@pytest.mark.thorough
@pytest.mark.parametrize(("plant", "status"), [("stall 300", "hang"), ("crash 300", "crash")])
def test_a_stall_or_a_crash_ends_every_worker_and_has_stacks(cli, plant, status):
    run = planted(cli, plant, "--seconds", 300, "--timeout", 4, "--workers", 2)
    assert (run.code, first_fault(run)) == (1, (status, status, 300)) and run.report["seconds"] < 100
    assert "in spoiled" in run.result("mujoco", "soak")["stacks"] and run.report["complete"]


@pytest.mark.thorough
def test_a_leak_fails_it(cli):
    run = planted(cli, "leak 1", "--seconds", 14)
    assert run.code == 1 and run.codes("mujoco", "soak") == ["leak"]


@pytest.mark.thorough
def test_a_leak_stops_it_before_the_machine_is_full(cli):
    run = planted(cli, "leak 1", "--frames", 8000, FREE_RAM="60000000")
    assert run.code in (1, 3) and "half of the RAM that was free has gone" in run.out
    assert 600 <= run.result("mujoco", "soak")["frames"] < 8000


@pytest.mark.thorough
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_readable_result_and_no_process(tmp_path, number):
    path = tmp_path / "soak.json"
    command = [sys.executable, "-m", "render_check", *QUICK, "--seconds", "300", "--json", path]
    soak = subprocess.Popen(command, cwd=tmp_path, env=clean_environment(), stdout=subprocess.DEVNULL)
    wait_until(lambda: path.exists() and any(each["frames"] for each in json.loads(path.read_text())["results"]))
    children = psutil.Process(soak.pid).children(recursive=True)
    soak.send_signal(number)
    assert soak.wait(30) in (128 + number, -signal.SIGKILL)
    report = read_report(path)
    assert (report["complete"], report["exit_code"], report["results"][0]["status"]) == (False, 3, "skipped")
    assert "so far, no fault in" in report["headline"]
    assert run_cli(tmp_path, "report", path, "--html", "page.html", report=False).code == 3
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in children))


@pytest.mark.thorough
def test_an_env_is_played_again_and_its_wrong_frame_is_found(cli, tmp_path):
    (tmp_path / "envs.py").write_text(ENVS)
    soak = ("soak", "--frames", 400, "--env", "envs.py:Counter")
    assert first_fault(cli(*soak, "--env-arg", "bad=222")) == ("corrupt", "black", 222)
    run = cli(*soak, "--env-arg", "seeded=False")
    assert run.code == 3 and "does not repeat under a seed" in run.out
    assert first_fault(cli(*soak, "--env-arg", "always=0")) == ("corrupt", "black", 1)
    run = cli(*soak, "--env-arg", "always=3")
    assert run.code == 3 and "never changes" in run.out
    run = cli(*soak, "--env-arg", "colour=red")
    assert run.code == 2 and "cannot be run" in run.err


@pytest.mark.thorough
def test_a_real_env_passes_and_is_held_against_the_rays(cli):
    run = cli("soak", "--frames", 30, "--env", "dm_control:cartpole/balance", "--size", 48, "--camera", "fixed")
    checks = run.result("env", "soak")["checks"]
    assert run.code == 0 and checks["ray_checks"] and checks["renderers"] > 1 and not checks["unproved"]


@pytest.mark.thorough
def test_the_shortest_soak_draws_new_states_of_every_scene(cli):
    run = cli(*QUICK, "--scene", "gallery", "--scene", "crowd", "--frames", 1)
    checks = run.result("mujoco", "soak")["checks"]
    assert (run.code, checks["renderers"], checks["states"]) == (0, 3, 3 * 16)


@pytest.mark.thorough
def test_baselines_and_merge_read_it(sound, cli, tmp_path):
    good = sound[0] / "report.json"
    run = planted(cli, "pixel 40", "--frames", 100, "--baseline", good)
    assert [(each["pattern"], each["now"]) for each in run.report["baseline"]["worse"]] == [("soak", "corrupt")]
    (tmp_path / "night").mkdir()
    (tmp_path / "report.json").rename(tmp_path / "night/a-soak.json")
    cli("--api", "mujoco", "--pattern", "single", "--scene", "terrain")
    (tmp_path / "report.json").rename(tmp_path / "night/matrix.json")
    merged = cli("merge", "night", "--html", "merged.html")
    ((gpu,),) = (node["gpus"] for node in merged.report["nodes"])
    assert (merged.code, gpu["status"]) == (1, "corrupt") and "data:image/png" in (tmp_path / "merged.html").read_text()
    assert merged.report["profiles"][gpu["profile"]] == [["mujoco", "single", "ok"], ["mujoco", "soak", "corrupt"]]
    assert meaning(run.report["results"][0]["checks"]) in merged.report["findings"][0]["message"]
    assert "no fault" not in merged.report["headline"]
    assert cli("merge", "night/matrix.json", good).code == 0


@pytest.mark.thorough
def test_a_merged_pass_claims_no_more_than_its_shortest_soak(sound, cli, tmp_path):
    short = cli(*QUICK, "--frames", 1).report
    short["environment"]["host"] = "short"
    (tmp_path / "short.json").write_text(json.dumps(short))
    few, many = (report["results"][0]["checks"]["checked"] for report in (short, sound[1].report))
    merged = cli("merge", sound[0] / "report.json", "short.json")
    counts = sorted(gpu["soaked_frames"] for node in merged.report["nodes"] for gpu in node["gpus"])
    assert merged.code == 0 and counts == sorted([few, many]) and few != many
    assert f"2 of them passed a soak, the shortest with no fault in {counts[0]:,} frames" in merged.report["headline"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["--load", "cuda"], 3), (["--size", "50"], 2), (["--renderer", "warp"], 2), (["--expect-gpus", "2"], 2)],
)
@pytest.mark.thorough
def test_a_soak_that_cannot_be_as_asked_is_refused(cli, arguments, code):
    run = cli("soak", *arguments)
    assert run.code == code and "SOUND" not in run.out


@pytest.mark.thorough
def test_the_load_trains_until_it_is_stopped():
    """On the CPU, with only PyTorch's questions about the GPU answered for it."""
    require("torch")
    run_python("""
        import sys, time, pytest, torch
        from render_check.findings import CannotCheck
        from render_check.soak import load
        from render_check.soak.events import Counts
        with pytest.raises(CannotCheck, match="finds none"):
            load.Training(None, Counts())
        load._cuda_device, load._BATCH = lambda *_: "cpu", 4
        torch.cuda.mem_get_info = lambda device: (7e9, 80e9)
        with pytest.raises(CannotCheck, match="8 GB free"):
            load.Training(None, Counts(), workers=2)
        training = load.Training(None, counts := Counts())
        seeds = torch.get_rng_state()
        while counts.training_steps < 5 and not training.error:
            time.sleep(0.01)
        training.stop()
        assert not training.error and torch.equal(seeds, torch.get_rng_state())
        assert "torch._dynamo" not in sys.modules, "it brings Triton"
    """)


def picture(state, broken):
    return np.random.default_rng([state + 1, broken]).integers(90, 140, (4, 4, 3), np.uint8).repeat(6, 0).repeat(6, 1)


@pytest.mark.parametrize("order", [[0, 1, 0, 2, 1, 3, 2, 3], [0, 1, 2, 3, 0, 1, 2, 3]])
@pytest.mark.parametrize("place", range(9))
def test_the_first_frame_of_a_fault_is_found_wherever_in_a_block_it_is(order, place):
    def drawn(is_broken):
        states = [*order, proof.REFERENCE]
        return [proof.Drawn(100 + at, 0, state, {"": picture(state, is_broken(at))}) for at, state in enumerate(states)]

    assert (
        proof.first_of_lasting(drawn(lambda at: at >= place), {each.state: each for each in drawn(lambda _: 1)})
        == place
    )
    disagreeing = [pair for pair in proof.pairs_of(drawn(lambda at: at == place)) if not proof.same(*pair)]
    faults = proof.passing_faults(disagreeing, {each.state: each for each in drawn(lambda _: 0)})
    assert [wrong.frame for wrong, _ in faults] == [100 + place] * (place < 8)


def test_a_weeks_timeline_is_small_keeps_its_faults_and_sees_a_slowing():
    timeline, drawing = Timeline(), 0.0
    for tick in range(1, 60_001):
        drawing += 1 if tick < 40_000 else 4
        timeline.add(Point(10 * tick, 500 * tick, drawing, tick >= 777), 2e8, None)
    fields = timeline.fields()
    assert 50 < len(fields["seconds"]) <= 201 and fields["faulty_frames"][0] == 0 and fields["faulty_frames"][-1] == 1
    assert [each.code for each in timeline.findings("egl:0", renderers=99, on_gpu=True, one_scene=True)] == ["slowing"]
