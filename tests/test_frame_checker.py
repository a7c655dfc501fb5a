"""The pixel rules: for each, a test that it fires and a test that it stays quiet."""

import numpy as np
import pytest
from conftest import require

from render_check import FrameChecker, InputError
from render_check.goldens.reference import open_goldens
from render_check.goldens.scenes import DEFAULT_SIZE, shipped_folder

GOLDENS = open_goldens(shipped_folder())
PICTURE = GOLDENS.frames(GOLDENS.of_scene("terrain")[0], DEFAULT_SIZE)[0]
NOISE = np.random.default_rng(0).integers(0, 256, PICTURE.shape, np.uint8)
GARBAGE = np.resize(np.array([0, 0, 255, 127, 0, 255, 255, 16], np.uint8), PICTURE.shape)
HALF_WRITTEN = PICTURE * (np.arange(120) < 90)[:, None, None].astype(np.uint8)


def moving(step):
    return np.roll(PICTURE, step, axis=1)


def verdicts(findings):
    return [(found.severity, found.code) for found in findings]


def started(spell=lambda frame: frame, **options):
    checker = FrameChecker(**options)
    assert [found for step in range(8) for found in checker.check(spell(moving(step)))] == []
    return checker


SPELLINGS = {
    "HWC": lambda frame: frame,
    "flipped strides": lambda frame: frame[::-1],
    "CHW": lambda frame: frame.transpose(2, 0, 1),
    "RGBA": lambda frame: np.dstack([frame, np.full(frame.shape[:2], 255, np.uint8)]),
    "grey": lambda frame: frame[..., 1],
    "grey with an axis": lambda frame: frame[None, ..., 1],
    "unit floats": lambda frame: frame / np.float32(255),
    "centred floats": lambda frame: frame / 127.5 - 1,
    "floats to 255": lambda frame: frame.astype(np.float16),
    "channel stack": lambda frame: np.concatenate([0 * frame, 0 * frame, frame], axis=2).transpose(2, 0, 1),
    "padded stack": lambda frame: np.stack([0 * frame, 0 * frame, frame]),
    "padded grey stack": lambda frame: np.dstack([0 * frame, frame[..., 1]]),
    "batch": lambda frame: np.stack([PICTURE, frame, PICTURE]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_layout_passes_when_healthy_and_is_flagged_when_not(name):
    spell = SPELLINGS[name]
    checker = started(spell)
    assert checker.check(spell(0 * PICTURE))
    assert [found.code for found in checker.check(spell(NOISE))] == ["noise"]
    assert checker.check(spell(PICTURE)) == []


@pytest.mark.parametrize(
    ("frame", "verdict"),
    [
        (0 * PICTURE, ("error", "black")),
        (NOISE, ("error", "noise")),
        (GARBAGE, ("error", "noise")),
        (0 * PICTURE + 255, ("warning", "white")),
        (0 * PICTURE + np.arange(160, dtype=np.uint8)[:, None], ("warning", "flat")),
        (HALF_WRITTEN, ("warning", "partly-written")),
    ],
)
def test_each_fault_is_named_and_never_learned(frame, verdict):
    checker = started()
    assert [verdicts(checker.check(frame)) for _ in range(50)] == [[verdict]] * 50


@pytest.mark.parametrize("frame", [0 * PICTURE, NOISE, GARBAGE])
def test_a_stream_that_is_bad_from_the_start_is_suspected_and_then_refused(frame):
    checker = FrameChecker()
    assert [checker.check(frame)[0].severity for _ in range(20)] == ["warning"] * 15 + ["error"] * 5


def test_black_is_only_suspected_in_a_stream_that_goes_dark_by_itself():
    checker = FrameChecker()
    for brightness in np.linspace(1, 0.2, 20):
        assert checker.check((PICTURE * brightness).astype(np.uint8)) == []
    assert verdicts(checker.check(0 * PICTURE)) == [("warning", "black")]


def test_noise_that_begins_with_an_episode_may_be_a_texture():
    checker = started()
    assert verdicts(checker.check(NOISE, new_episode=True) + checker.check(NOISE)) == [("warning", "noise")] * 2


def test_a_small_object_on_black_passes_unless_a_fixed_limit_is_set():
    frames = [np.zeros((84, 84, 3), np.uint8) for _ in range(30)]
    for step, frame in enumerate(frames):
        frame[40:42, step : step + 2] = 200
    checker = FrameChecker()
    assert [found for frame in frames for found in checker.check(frame)] == []
    assert verdicts(FrameChecker(max_blank=0.5).check(frames[0])) == [("error", "black")]


def test_a_still_picture_is_stale_only_while_the_state_moves():
    at_rest, frozen, unknown = started(), started(), started()
    assert [found for _ in range(60) for found in at_rest.check(PICTURE, np.ones(3)) + unknown.check(PICTURE)] == []
    assert {found.code for step in range(10) for found in frozen.check(PICTURE, [step / 10])} == {"stale"}


def test_depth_and_segmentation_have_their_own_rules():
    depth, ids = FrameChecker(), FrameChecker()
    ramp = np.tile(np.linspace(1, 3, 64, dtype=np.float32), (64, 1))
    sky, labels = np.where(ramp > 2.5, np.inf, ramp), (ramp > 2).astype(np.int32)
    assert [found for _ in range(8) for found in depth.check(sky) + ids.check(labels)] == []
    as_garbage = NOISE.ravel()[: 64 * 64 * 4]
    assert depth.check(0 * ramp)[0].code == "black" and depth.check(ramp * np.nan)[0].code == "not-finite"
    assert depth.check(np.nan_to_num(as_garbage.view(np.float32)).reshape(64, 64))[0].code == "noise"
    assert ids.check(as_garbage.view(np.int32).reshape(64, 64))[0].code == "noise"


def test_one_nan_in_a_colour_frame_is_an_error():
    checker, frame = started(SPELLINGS["unit floats"]), PICTURE / np.float32(255)
    frame[1, 1] = np.nan
    assert verdicts(checker.check(frame)) == [("error", "not-finite")]


def test_a_stack_is_known_by_its_shift_so_later_padding_passes():
    checker = FrameChecker()
    for step in range(8):
        assert checker.check(np.stack([moving(step + age) for age in range(3)])) == []
    assert checker.check(SPELLINGS["padded stack"](PICTURE)) == []


def test_an_arm_that_leaves_a_black_sky_is_no_partly_written_frame():
    def under_sky(frame, arm=True):
        frame = frame.copy()
        frame[:40] = 0
        frame[:40, 70:78] = 200 * arm
        return frame

    checker = started(under_sky, max_blank=0.9)  # so that every frame is read whole
    assert checker.check(under_sky(moving(8), arm=False)) == []
    assert verdicts(started(under_sky).check(under_sky(HALF_WRITTEN))) == [("warning", "partly-written")]


@pytest.mark.thorough
def test_a_batch_names_the_bad_image_in_numpy_and_in_torch():
    require("torch")
    import torch

    for convert in (np.asarray, torch.from_numpy):
        spell = lambda frame, convert=convert: convert(np.stack([PICTURE, PICTURE, frame]).transpose(0, 3, 1, 2))  # noqa: E731
        assert [(found.code, found.index) for found in started(spell).check(spell(0 * PICTURE))] == [("black", 2)]


@pytest.mark.parametrize("envs", [1, 3, 100])
@pytest.mark.parametrize("spelling", ["HWC", "CHW", "grey with an axis", "unit floats"])
@pytest.mark.thorough
def test_a_batch_on_a_gpu_gets_numpys_verdicts_and_a_large_one_is_not_copied(envs, spelling):
    require("torch")
    import torch
    from programs.gpu_tensor import USE, GpuTensor

    def batch(frame):
        return np.stack([SPELLINGS[spelling](each) for each in [PICTURE] * (envs - 1) + [frame]])

    def on_gpu(frame):
        return torch.from_numpy(batch(frame)).as_subclass(GpuTensor)

    for bad in (0 * PICTURE, NOISE, GARBAGE, HALF_WRITTEN):
        ours, numpys = (started(spell).check(spell(bad)) for spell in (on_gpu, batch))
        assert ours == numpys and (ours or bad is not NOISE)
    random = np.random.default_rng(0)
    grain = [random.integers(0, 3, PICTURE.shape, np.uint8) for _ in range(40)]
    frames = [
        torch.from_numpy(np.stack([SPELLINGS[spelling](PICTURE // 2 + each)] * envs)).as_subclass(GpuTensor)
        for each in grain
    ]
    checker = FrameChecker()
    assert not any(map(checker.check, frames))
    USE.clear()
    assert not any(map(checker.check, frames))
    assert envs < 100 or 0 < USE["values"] < sum(each.numel() for each in frames) / 5
    assert USE["waits"] <= 3 * len(frames)


@pytest.mark.parametrize(
    "bad",
    [
        lambda: FrameChecker(layout="XYZ"),
        lambda: FrameChecker(layout="HW").check(PICTURE),
        lambda: FrameChecker().check([1, 2]),
    ],
)
def test_what_is_no_image_is_refused(bad):
    with pytest.raises(InputError):
        bad()


@pytest.mark.parametrize("top", range(3, 420, 47))
def test_no_lasting_band_of_noise_lies_between_the_sampled_rows(top):
    def large(frame):
        return frame.repeat(4, 0).repeat(4, 1)

    checker, found = started(large), []
    for step in range(8, 22):
        frame = large(moving(step))
        frame[top : top + 8] = np.random.default_rng(step).integers(0, 256, (8, 640, 3))
        found += checker.check(frame)
    assert {each.code for each in found} == {"noise"}


@pytest.mark.parametrize("name", ["HWC", "CHW", "unit floats", "grey"])
def test_a_freeze_takes_six_equal_frames_in_every_layout(name):
    checker = FrameChecker()
    found = [checker.check(SPELLINGS[name](moving(min(step, 30))), np.array([step])) for step in range(40)]
    assert [bool(each) for each in found].index(True) == 30 + 5


def test_the_description_prints_what_the_stream_was_taken_for():
    checker = FrameChecker()
    assert checker.description is None
    checker.check(SPELLINGS["channel stack"](PICTURE))
    assert "9x120x160 uint8 as CHW" in str(checker.description)
    assert "a stack of 3 with the newest last" in str(checker.description)


def test_a_very_dim_scene_is_a_picture_and_faint_grain_is_not():
    assert verdicts(started(lambda frame: frame // 36, max_blank=0.9).check(NOISE % 4)) == [("error", "black")]


def test_three_grey_frames_that_open_with_zeros_are_a_stack_from_their_first_move():
    checker, frames = FrameChecker(), [0 * PICTURE[..., 1]] * 2 + [moving(step)[..., 1] for step in range(6)]
    assert not any(checker.check(np.stack(frames[at : at + 3]), new_episode=at == 0) for at in range(6))
