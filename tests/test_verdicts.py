"""Verdicts and scheduling on scripted observations, for what no Mesa machine can be made to do."""

import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from render_check.devices.targets import Target
from render_check.findings import Exit
from render_check.goldens.reference import open_goldens
from render_check.goldens.scenes import DEFAULT_SCENES, DEFAULT_SIZE, shipped_folder
from render_check.isolation import channel
from render_check.isolation.events import Done, Sent
from render_check.isolation.launcher import Outcome
from render_check.matrix import scene_run
from render_check.matrix.case_runner import CaseRunner
from render_check.matrix.collector import ResultCollector
from render_check.matrix.events import FrameDrawn
from render_check.matrix.options import Options
from render_check.matrix.patterns import PATTERNS
from render_check.matrix.record import refuse_picture
from render_check.matrix.results import MatrixReport

GOLDENS = open_goldens(shipped_folder())
GPU = Target("egl", 0, "NVIDIA Corporation", "NVIDIA H200", "4.6.0 NVIDIA 580", "4.2.0", variables={"MUJOCO_GL": "egl"})
MESA = Target("osmesa", None, "Mesa", "llvmpipe", "4.5 Mesa 22.3.6", "4.2.0", variables={"MUJOCO_GL": "osmesa"})


def pictures(scene):
    return GOLDENS.frames(GOLDENS.of_scene(scene)[0], DEFAULT_SIZE)


class ScriptedLauncher:
    """Each case draws poses 0 and 1 as the goldens have them, unless `script` changes the frames or hangs."""

    def __init__(self, folder, script):
        self.folder, self.script = folder, script
        self.cancelled = threading.Event()
        self.calls = []

    def run(self, entry, case, timeouts, environment, on_idle):
        folder, scene = Path(tempfile.mkdtemp(dir=self.folder)), case.drawn.of(0)
        self.calls.append(case.pattern)
        facts = {"pattern": case.pattern, "api": case.api, "backend": environment["MUJOCO_GL"]}
        facts.update(scene=scene, quick="GALLIVM_PERF" in environment)
        shots = self.script(list(pictures(scene).items()), self.calls, facts)
        if shots is None:
            return Outcome(folder, [], None, "no progress for 30 s", {}, "", 0, 0)
        events = [*(FrameDrawn(scene, pose, channel.store(folder, frame)) for pose, frame in shots), Done()]
        return Outcome(folder, [Sent(event, "the main thread", 1) for event in events], 0, None, {}, "", 0, 0)


@pytest.fixture
def matrix(tmp_path):
    def run(script=lambda shots, *_: shots, target=GPU, **options):
        options, report = Options(**{"apis": ("mujoco",), **options}), MatrixReport({}, complete=True)
        launcher = ScriptedLauncher(tmp_path, script)
        collector = ResultCollector(report, options, tmp_path, lambda *_: None)
        scene_run.SceneRun(target, options, CaseRunner(launcher, 4, 30), GOLDENS, collector).run()
        return report, {result.pattern: result for result in report.results}, launcher

    return run


@pytest.mark.parametrize(("target", "together"), [(MESA, True), (GPU, False)], ids=["software", "gpu"])
def test_cases_run_side_by_side_in_software_and_one_at_a_time_on_a_gpu(matrix, target, together):
    meeting, met = threading.Barrier(2, timeout=60 if together else 1), []

    def wait_for_the_other(shots, _, case):
        if case["pattern"] != "single":
            try:
                meeting.wait()
                met.append(True)
            except threading.BrokenBarrierError:
                met.append(False)
        return shots

    report, _, _ = matrix(wait_for_the_other, target, patterns=("recreate", "threads"), jobs=4)
    assert (met, report.exit_code) == ([together] * 2, Exit.SOUND)


@pytest.mark.parametrize("fastest", DEFAULT_SCENES)
@pytest.mark.parametrize(("spoiled", "named"), [(DEFAULT_SCENES, "workshop"), (("terrain", "gallery"), "terrain")])
def test_of_runs_that_fail_alike_the_first_planned_is_reported_whichever_ends_first(matrix, fastest, spoiled, named):
    def black(shots, _, case):
        time.sleep(0 if case["scene"] == fastest else 0.2)
        return [(pose, frame * (case["scene"] not in spoiled)) for pose, frame in shots]

    control = matrix(black, MESA, patterns=("single",), jobs=4)[1]["single"]
    assert (control.status, control.failed_runs) == ("corrupt", len(spoiled))
    assert control.findings[0].message.startswith(f"{named} at") and f"--scene {named}" in control.command
    shown = np.asarray(Image.open(control.images["golden"]))
    assert any(np.array_equal(shown, GOLDENS.frames(look, DEFAULT_SIZE)[0]) for look in GOLDENS.of_scene(named))


def test_on_a_gpu_fork_hazards_do_not_run(matrix):
    report, results, launcher = matrix(jobs=4)
    risky = {name for name in PATTERNS if name.startswith("fork-")}
    assert report.exit_code == Exit.SOUND
    assert set(launcher.calls) == set(Options().pattern_names()) - risky
    assert risky and {results[name].findings[0].code for name in risky} == {"skipped"}
    assert all("--allow-gpu-stall" in results[name].findings[0].fix for name in risky)
    assert matrix(patterns=("fork-inherited",))[0].exit_code == Exit.UNCHECKED
    assert set(matrix(allow_gpu_stall=True)[2].calls) == set(Options().pattern_names())
    assert max(plan.workers for plan, _ in Options(full=True).plans(hardware=True)) <= 3


def test_after_a_hang_the_control_runs_again_and_the_run_goes_on(matrix):
    report, results, launcher = matrix(lambda shots, calls, case: None if case["pattern"] == "rebind" else shots)
    assert launcher.calls[launcher.calls.index("rebind") + 1] == "single"
    assert (results["rebind"].status, results["copy"].status, report.exit_code) == ("hang", "ok", Exit.SOUND)


def test_a_device_that_stops_ends_the_run_and_names_the_case(matrix):
    report, results, launcher = matrix(lambda shots, calls, case: None if "rebind" in calls else shots)
    assert launcher.calls[-2:] == ["rebind", "single"] and results["copy"].status == "skipped"
    assert [found.code for found in report.findings] == ["device-stopped"]
    assert report.exit_code == Exit.FAULT and "stopped rendering after mujoco rebind" in report.findings[0].message


def test_a_fault_in_one_repeat_of_many_is_a_fault(matrix):
    def stale_once(shots, calls, case):
        return [shots[0], (1, shots[0][1])] if calls.count("threads") == 3 and case["pattern"] == "threads" else shots

    report, results, _ = matrix(stale_once, patterns=("threads",), repeat=5)
    threads = results["threads"]
    assert (threads.status, threads.failed_runs, threads.runs, threads.findings[0].code) == ("corrupt", 1, 5, "stale")
    assert report.exit_code == Exit.FAULT


@pytest.mark.parametrize(("options", "code"), [({}, 0), ({"strict": True}, 1), ({"patterns": ("copy",)}, 1)])
def test_a_hazard_decides_only_when_named_or_strict(matrix, options, code):
    def black(shots, calls, case):
        return [(pose, frame * 0) for pose, frame in shots] if case["pattern"] == "copy" else shots

    assert matrix(black, **options)[0].exit_code == code


def test_quick_shaders_are_only_for_patterns_on_llvmpipe_and_never_make_one_fail(matrix):
    seen = []

    def wrong_if_quick(shots, _, case):
        seen.append((case["pattern"], case["quick"]))
        return darker(shots) if case["quick"] else shots

    _, results, _ = matrix(wrong_if_quick, MESA, patterns=("threads", "copy"))
    assert {result.status for result in results.values()} == {"ok"}
    assert {pattern for pattern, quick in seen if quick} == {"threads", "copy"}
    seen.clear()
    matrix(wrong_if_quick, GPU, patterns=("threads",))
    assert seen and not any(quick for _, quick in seen)


def test_a_control_that_does_not_repeat_is_the_drivers_fault(matrix):
    _, results, _ = matrix(lambda shots, *_: [*shots, (0, shots[0][1] ^ 4)])
    assert [found.code for found in results["single"].findings] == ["unstable", "driver-fault"]


@pytest.mark.parametrize("pattern", ["single", "threads"])
@pytest.mark.parametrize("change", [lambda frame: frame[1:], lambda frame: frame[..., :1]], ids=["short", "grey"])
def test_a_frame_of_another_shape_is_corrupt(matrix, pattern, change):
    def reshaped(shots, _, case):
        return [(pose, change(frame)) for pose, frame in shots] if case["pattern"] == pattern else shots

    report, results, _ = matrix(reshaped, patterns=("threads",))
    assert (report.exit_code, results[pattern].findings[0].code) == (Exit.FAULT, "wrong-shape")


def darker(shots):
    return [(pose, (frame * 0.85).astype(np.uint8)) for pose, frame in shots]


def test_one_api_that_draws_wrongly_is_not_the_drivers_fault(matrix):
    script = lambda shots, _, case: darker(shots) if case["api"] == "raw" else shots  # noqa: E731
    _, results, _ = matrix(script, apis=("mujoco", "raw"), patterns=("single",))
    assert results["single"].findings[-1].code == "library-fault"


@pytest.mark.parametrize(
    ("second_driver_draws", "exit_code", "code"),
    [
        (darker, Exit.SOUND, "new-look"),
        (lambda shots: shots, Exit.FAULT, "driver-fault"),
        (lambda shots: darker(darker(shots)), Exit.UNCHECKED, "unknown-look"),
        (lambda shots: None, Exit.UNCHECKED, "unknown-look"),
    ],
)
def test_an_independent_driver_settles_a_new_look(matrix, monkeypatch, second_driver_draws, exit_code, code):
    monkeypatch.setattr(scene_run, "independent_driver", lambda *_: MESA)
    report, results, _ = matrix(
        lambda shots, _, case: (darker if case["backend"] == "egl" else second_driver_draws)(shots),
        target=replace(GPU, mujoco="99.0.0"),
        patterns=("single",),
    )
    assert (report.exit_code, results["single"].findings[-1].code) == (exit_code, code)


def test_recording_refuses_an_unstable_picture():
    first = pictures("terrain")[0]
    assert refuse_picture(first, first.copy(), "terrain") is None
    assert refuse_picture(first, first ^ 4, "terrain").code == "unstable"
