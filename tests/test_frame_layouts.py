"""Whatever the layout, type and size, a healthy stream passes and a fault in any of its cameras is an error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from test_frame_checker import NOISE, PICTURE, moving, started, verdicts

from render_check import FrameChecker, InputError

quick = settings(max_examples=80, deadline=None, derandomize=True, database=None)
TYPES = {
    "bytes": lambda array: array,
    "unit floats": lambda array: array / np.float32(255),
    "floats to 255": lambda array: array.astype(np.float32),
    "centred floats": lambda array: array / 127.5 - 1,
}
sizes = st.tuples(st.integers(24, 70), st.integers(24, 70))


def camera(seed, size, *, grey=False):
    """A function from the step to a shaded picture with boxes in it, which pans."""
    random = np.random.default_rng(seed)
    scene = ndimage.zoom(random.uniform(70, 180, (4, 8, 3)), (size[0] / 4, 200 / 8, 1), order=1)
    for left in range(0, 200, 7):
        top = random.integers(0, size[0] - 4)
        scene[top : top + random.integers(4, 14), left : left + random.integers(4, 14)] += random.choice([-55, 55])
    scene = scene.clip(10, 245).astype(np.uint8)[..., : 1 if grey else 3]
    return lambda step: scene[:, step : step + size[1]]


def join(images, how):
    if how == "axis":
        return np.stack([image[..., 0] if image.shape[2] == 1 else image for image in images])
    joined = np.concatenate(images, axis=2)
    return joined if how == "HWC" else joined.transpose(2, 0, 1)


def spoil(image, fault):
    return 0 * image if fault == "black" else np.random.default_rng(0).integers(0, 256, image.shape, np.uint8)


joins, types, faults = (st.sampled_from(each) for each in (["HWC", "CHW", "axis"], list(TYPES), ["black", "noise"]))


@quick
@given(sizes, st.integers(1, 4), st.booleans(), joins, types, faults, st.integers(0, 3), st.integers(0, 999))
def test_a_fault_in_any_one_of_several_joined_cameras_is_an_error(size, count, grey, how, dtype, fault, which, seed):
    cameras, checker = [camera(seed + number, size, grey=grey) for number in range(count)], FrameChecker()
    for step in range(12):
        assert checker.check(TYPES[dtype](join([each(step) for each in cameras], how))) == []
    images = [each(12) for each in cameras]
    images[which % count] = spoil(images[which % count], fault)
    assert verdicts(checker.check(TYPES[dtype](join(images, how)))) == [("error", fault)]


@quick
@given(sizes, st.integers(2, 6), st.booleans(), joins, types, faults, st.booleans(), st.booleans(), st.booleans())
def test_a_stack_passes_through_resets_and_its_bad_frame_is_one_error(
    size, depth, grey, how, dtype, fault, zeros, newest_last, told
):
    show, checker = camera(depth, size, grey=grey), FrameChecker()

    def check(frames):
        frames = [TYPES[dtype](frame) for frame in frames]
        frames = ([0 * frames[0] if zeros else frames[0]] * depth + frames)[-depth:]
        return checker.check(join(frames if newest_last else frames[::-1], how), new_episode=told and is_first)

    for start in (0, 30, 60):
        episode = []
        for step in range(start, start + 9):
            is_first = step == start
            episode.append(show(step))
            assert check(episode) == []
    episode.append(spoil(show(0), fault))
    assert verdicts(check(episode)) == [("error", fault)]
    assert check([*episode, show(70)]) == []


@quick
@given(
    st.lists(st.integers(0, 20), max_size=5),
    st.sampled_from(["uint8", "int32", "float32", "float16", "bool", "uint16"]),
    st.sampled_from([0, 1, 300]),
)
def test_any_array_is_judged_or_clearly_refused_and_is_left_as_it_was(shape, dtype, scale):
    random, checker = np.random.default_rng(0), FrameChecker()
    for _ in range(3):
        array = np.asarray(random.random([min(side, 5) for side in shape[:-3]] + shape[-3:]) * scale).astype(dtype)
        kept = array.copy()
        try:
            assert all(found.fix for found in checker.check(array, random.random(3)))
        except InputError as error:
            assert "is not an image" in str(error)
        assert np.array_equal(array, kept)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("cameras", [1, 2, 3])
@pytest.mark.parametrize("channels", [slice(0, 3), slice(3, 4)])
def test_both_halves_of_rgb_d_are_checked(order, cameras, channels):
    def rgbd(step):
        depth = 1.5 + np.roll(camera(7, PICTURE.shape[:2], grey=True)(0), step, axis=0) / 99.7
        return np.dstack([moving(step) / 255, depth]).astype(np.float32)

    def observe(step):
        return np.dstack([np.roll(rgbd(step), 37 * number, axis=0) for number in range(cameras)])

    checker = FrameChecker()
    assert [found for step in range(10) for found in checker.check(observe(step).transpose(order))] == []
    bad = observe(10)
    bad[..., channels] = 0
    assert verdicts(checker.check(bad.transpose(order))) == [("error", "black")]


def test_a_camera_that_never_shows_anything_is_not_taken_for_padding_for_ever():
    checker = FrameChecker()
    seen = [verdicts(checker.check(np.dstack([0 * PICTURE, moving(step)]))) for step in range(30)]
    assert seen[0] == [] and seen[-1] == [("error", "black")]


def test_a_batch_whose_envs_run_a_step_apart_is_still_checked_whole():
    checker = FrameChecker()
    for step in range(10):
        batch = np.stack([moving(step + env) for env in range(4)])
        batch[1] *= step < 9
        found = checker.check(batch)
    assert verdicts(found) == [("error", "black")]


def test_a_still_stack_of_three_greys_is_not_one_colour_picture():
    grey, checker = PICTURE[..., 1], FrameChecker()
    assert [found for _ in range(8) for found in checker.check(np.stack([grey] * 3))] == []
    assert verdicts(checker.check(np.stack([grey, grey, 0 * grey]))) == [("error", "black")]


def test_one_dead_channel_of_a_colour_picture_is_suspected():
    assert verdicts(started().check(PICTURE * np.array([1, 0, 1], np.uint8))) == [("warning", "black")]


def test_a_red_picture_is_not_a_padded_stack():
    checker, red = FrameChecker(), np.array([1, 0, 0], np.uint8)
    assert [found for step in range(40) for found in checker.check(moving(step) * red)] == []


@pytest.mark.parametrize("spell", [lambda frame: frame[..., 1] / 255, lambda frame: frame @ [0.3, 0.59, 0.11] / 255])
def test_max_blank_holds_for_float_grey(spell):
    mostly_black = PICTURE * (np.arange(160) > 130)[:, None].astype(np.uint8)
    assert verdicts(started(spell, max_blank=0.5).check(spell(mostly_black))) == [("error", "black")]


@pytest.mark.parametrize("dimming", [9, 20, 60])
def test_grey_that_starts_dark_is_not_taken_for_ids_for_ever(dimming):
    checker = FrameChecker()
    for step in range(14):
        assert checker.check(moving(step)[..., 1] // (dimming if step < 6 else 1)) == []
    assert verdicts(checker.check(0 * PICTURE[..., 1])) == [("error", "black")]


def test_black_is_known_after_normalising_by_channel():
    def spell(frame):
        return (frame / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]

    checker = started(spell)
    assert [verdicts(checker.check(spell(0 * PICTURE))) for _ in range(3)] == [[("error", "black")]] * 3


def test_one_dim_frame_is_soon_forgotten():
    checker = started()
    for frame in [PICTURE // 2, *map(moving, range(6))]:
        assert checker.check(frame) == []
    assert verdicts(checker.check(0 * PICTURE)) == [("error", "black")]


def test_a_run_of_black_frames_is_an_error_in_a_flickering_stream_but_not_after_an_object_has_left():
    flickering, sparse = FrameChecker(), FrameChecker()
    for step in range(10):
        dot = np.zeros((64, 64, 3), np.uint8)
        dot[30:33, 50 + step : 53 + step] = 200
        assert flickering.check(moving(step) // (1 + step % 2)) + sparse.check(dot) == []
    assert [flickering.check(0 * PICTURE)[0].severity for _ in range(20)] == ["warning"] * 15 + ["error"] * 5
    assert {sparse.check(0 * dot)[0].severity for _ in range(40)} == {"warning"}


def test_a_rough_spell_does_not_blunt_the_noise_rule_for_ever():
    checker, small = FrameChecker(), lambda frame: frame[:48, :48]
    for share in np.linspace(0, 0.5, 30):
        rough = np.where(NOISE[..., :1] < 255 * share, NOISE[::-1], PICTURE)
        assert checker.check(small(rough)) == []
    assert [found for step in range(2100) for found in checker.check(small(moving(step % 2)))] == []
    assert verdicts(checker.check(small(rough))) == [("error", "noise")]


def test_a_reset_excuses_noise_in_its_own_env_alone():
    checker = FrameChecker(layout="NHWC")
    for step in range(8):
        checker.check(np.stack([moving(step)] * 3))
    found = checker.check(np.stack([NOISE, PICTURE, NOISE]), new_episode=[True, False, False])
    assert [(each.index, each.severity) for each in found] == [(0, "warning"), (2, "error")]
    found = checker.check(np.stack([NOISE, PICTURE, NOISE]), new_episode=True)
    assert [(each.index, each.severity) for each in found] == [(0, "warning"), (2, "error")]


def test_envs_at_rest_do_not_hide_a_frozen_one_and_every_bad_image_is_named():
    checker, batch, states = FrameChecker(layout="NHWC"), np.stack([PICTURE[:40, :40]] * 80), np.zeros((80, 2))
    for _ in range(10):
        states[77] += 0.1
        found = checker.check(batch, states)
    assert [(each.code, each.index) for each in found] == [("stale", 77)]
    assert [each.index for each in checker.check(0 * batch)] == list(range(80))
