"""Every way in has the same rules, so the same frames get the same code."""

import json
import shutil
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from conftest import ROOT, run_python

from render_check import FrameChecker, guard, scan

pytestmark = pytest.mark.xdist_group("scan")
NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


def with_nan(frame, _):
    frame = frame.copy()
    frame[30, 41] = np.nan
    return frame


# Each is given the frame and the last good one.
FAULTS = {
    "black": ("black", lambda frame, _: 0 * frame),
    "nearly black": ("black", lambda frame, _: NOISE % 4),
    "white": ("white", lambda frame, _: 0 * frame + 255),
    "grey": ("flat", lambda frame, _: 0 * frame + 128),
    "one colour": ("flat", lambda frame, _: 0 * frame + np.uint8([20, 200, 90])),
    "noise": ("noise", lambda frame, _: NOISE),
    "grey noise": ("noise", lambda frame, _: NOISE[..., [0, 0, 0]]),
    "some rows of noise": ("noise", lambda frame, _: np.concatenate([frame[:20], NOISE[20:40], frame[40:]])),
    "lower rows lost": ("partly-written", lambda frame, _: np.concatenate([frame[:40], 0 * frame[40:]])),
    "a dead channel": ("black", lambda frame, _: frame * np.uint8([1, 0, 1])),
    "frozen": ("stale", lambda _, last: last),
    "upside down": ("flipped", lambda frame, _: frame[::-1]),
    "blue first": ("channels-swapped", lambda frame, _: frame[..., ::-1]),
    "one NaN": ("not-finite", with_nan),
}


class Replay(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, frames, states):
        self.rows = ({"front_image": frame, "state": state} for frame, state in zip(frames, states))

    def reset(self, **_):
        return next(self.rows), {}

    def step(self, action):
        return next(self.rows), 0, False, False, {}


def codes_by_way(frames, states, path):
    checker, faults = FrameChecker(), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        env = guard(Replay(frames, states), on_fault=faults.append, evidence_dir=None)
        env.reset()
        for _ in frames[1:]:
            env.step(0)
    warned = {str(each.message).split("[")[1].split("]")[0] for each in caught}
    np.savez(path, front_image=frames, state=states)
    return {
        "FrameChecker": {found.code for frame, state in zip(frames, states) for found in checker.check(frame, state)},
        "guard": warned | {found.code for fault in faults for found in fault.findings},
        "scan": {found.code for found in scan(path).findings},
    }


@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_the_guard_and_the_scan_give_the_same_frames_the_same_code(recorded, tmp_path, fault):
    frames = recorded["front"][0] / np.float32(255) if fault == "one NaN" else recorded["front"][0].copy()
    code, spoil = FAULTS.get(fault, (None, lambda frame, _: frame))
    frames[12:] = [spoil(frame, frames[11]) for frame in frames[12:]]
    codes = codes_by_way(frames, recorded["states"][0], tmp_path / "run.npz")
    assert codes == dict.fromkeys(codes, {code} - {None})


NEW_RULE = """

@rule("white", "a new rule sees level {now.level:.0f}")
def glare(now: Measures, usual: Measures) -> Any:
    return now.level > usual.level + 40
"""


@pytest.mark.thorough
def test_a_new_rule_is_one_function_in_one_file_and_every_way_in_has_it(recorded, tmp_path):
    shutil.copytree(ROOT / "render_check", tmp_path / "render_check")
    with open(tmp_path / "render_check/streams/rules.py", "a") as rules:
        rules.write(NEW_RULE)
    frames = recorded["front"][0] // 2
    frames[12:] += 100
    np.save(tmp_path / "frames.npy", frames)
    program = f"""
        import json, sys
        sys.path[:0] = {str(tmp_path)!r}, {str(ROOT / "tests")!r}
        import numpy as np
        from test_one_verdict import codes_by_way
        frames = np.load({str(tmp_path / "frames.npy")!r})
        codes = codes_by_way(frames, np.arange(len(frames))[:, None] / 9, {str(tmp_path / "run.npz")!r})
        print(json.dumps({{way: sorted(found) for way, found in codes.items()}}))
    """
    codes = json.loads(run_python(program, sys.executable).stdout)
    assert codes == {way: ["white"] for way in codes}
