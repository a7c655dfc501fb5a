"""`memory` says what holds the memory that grows: GL contexts that are never freed, or frames that a wrapper keeps."""

import sys

import pytest
from conftest import ROOT, run_cli

PROGRAMS = ROOT / "tests/programs"
RECORDER = """
import collections, time, ducks
import numpy as np

class Recorder:
    def __init__(self, limit=None):
        self.env, self.clip = ducks.Task(), collections.deque(maxlen=limit)
    def reset(self):
        return self.env.reset()
    def step(self, action):
        result = self.env.step(action)
        self.clip.append(np.tile(result[0]["rgb"], (4, 4, 1)))  # kept
        return result
"""
KEPT_AT = RECORDER.splitlines().index(next(line for line in RECORDER.splitlines() if line.endswith("# kept"))) + 1


def memory(folder, *arguments):
    words = "memory", "--json", folder / "report.json", *arguments
    return run_cli(folder, *words, report=False, MUJOCO_GL="egl", PYTHONPATH=PROGRAMS)


@pytest.mark.thorough
@pytest.mark.parametrize("closes", [False, True])
def test_a_command_is_told_how_many_contexts_are_alive_and_where_they_were_made(tmp_path, closes):
    (tmp_path / "train.py").write_text(
        "import time, mujoco, hazards\nmodel, kept = mujoco.MjModel.from_xml_string(hazards.BALL), []\n"
        "for _ in range(30):\n    kept.append(mujoco.Renderer(model, 64, 64))\n    hazards.film(kept[-1], 0)\n"
        f"    time.sleep(0.1)\n    {closes} and kept.pop().close()\n"
    )
    run = memory(tmp_path, "--interval", 0.1, "--", sys.executable, "train.py")
    (renderers,) = run.report["renderers"]
    assert (renderers["most_alive"], renderers["sites"][0]["line"]) == (1 if closes else 30, 4)
    causes = {found["cause"] for found in run.report["findings"] if found["code"] == "render-leak"}
    assert causes == (set() if closes else {f"30 GL contexts made at line 4 of {tmp_path}/train.py were never freed"})


@pytest.mark.thorough
def test_frames_that_a_wrapper_keeps_are_named_and_a_limit_ends_that(tmp_path):
    (tmp_path / "video.py").write_text(RECORDER)
    arguments = "--env", "video.py:Recorder", "--only", "step", "--seconds", 1
    run = memory(tmp_path, *arguments)
    found = run.report["findings"][0]
    assert (run.code, found["code"], found["sites"][0]["line"]) == (1, "kept-frames", KEPT_AT), run.out
    assert found["cause"].startswith("Recorder.clip keeps every frame")
    assert memory(tmp_path, *arguments, "--env-arg", "limit=5").code == 0


@pytest.mark.thorough
def test_they_are_named_in_a_command_that_is_too_short_for_a_verdict(tmp_path):
    (tmp_path / "video.py").write_text(RECORDER + "env = Recorder()\n[env.step(0) for _ in range(40)]\ntime.sleep(1)\n")
    run = memory(tmp_path, "--", sys.executable, "video.py")
    assert run.code == 3 and "kept-frames" in run.codes() and f"video.py:{KEPT_AT}" in run.err


def test_a_slow_env_gets_enough_readings_for_a_verdict(tmp_path, monkeypatch):
    from render_check.memory.trend import MIN_SAMPLES
    from render_check.memory.worker import loops

    clock = [0]
    monkeypatch.setattr(loops.time, "monotonic", lambda: clock[0])
    reading = {"ram": 1, "gpu": 0, "descriptors": 1, "threads": 1, "free_ram": 9, "devices": [], "descriptor_limit": 0}
    last = loops._loop(
        tmp_path,
        lambda: clock.insert(0, clock[0] + 30),
        lambda when, count, seconds: {**reading, "count": count},
        {"seconds": 4, "turns": 0, "phase": "reset"},
    )
    assert MIN_SAMPLES <= last["count"] < 24
