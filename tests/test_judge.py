"""Each named fault, planted in each golden, must fail at the shipped limits; what sound drivers do must pass."""

import numpy as np
import pytest
from PIL import Image

import render_check
from render_check.frames.classify import CandidateFrame, name_fault
from render_check.frames.judge import judge
from render_check.goldens.reference import open_goldens
from render_check.goldens.scenes import DEFAULT_SIZE, SIZES, shipped_folder
from render_check.sim import geometry

GOLDENS = open_goldens(shipped_folder())
EVERY_GOLDEN = [
    pytest.param(look, size, pose, id=f"{look.scene}-{look.recorded['mujoco']}-{size[0]}x{size[1]}-{pose}")
    for look in GOLDENS.looks
    for size in SIZES
    for pose in (0, 1)
]


def overwritten(image, region, value):
    image = image.copy()
    image[region] = value
    return image


def block(image):
    height, width = image.shape[:2]
    return np.s_[height // 2 : height // 2 + 4, width // 2 : width // 2 + 4]


def brightest(image):
    return np.unravel_index(image.max(axis=2).argmax(), image.shape[:2])


def planted(golden):
    random = np.random.default_rng(0)
    yield "black", np.zeros_like(golden)
    yield "white", np.full_like(golden, 255)
    yield "flat", np.full_like(golden, (90, 120, 60))
    yield "noise", random.integers(0, 256, golden.shape, np.uint8)
    yield "noise", np.resize(np.array([0, 0, 255, 127, 0, 255, 255, 16], np.uint8), golden.shape)
    yield "flipped", golden[::-1]
    yield "flipped", golden[:, ::-1]
    yield "channels-swapped", golden[..., ::-1]
    yield "channels-swapped", golden[..., [1, 2, 0]]
    yield "partly-written", overwritten(golden, np.s_[: len(golden) // 3], 0)
    yield "partly-written", overwritten(golden, np.s_[:, -golden.shape[1] // 4 :], 0)
    yield "dead-pixels", overwritten(golden, brightest(golden), 0)
    yield "dead-blocks", overwritten(golden, block(golden), 0)


@pytest.mark.parametrize(("look", "size", "pose"), EVERY_GOLDEN)
@pytest.mark.thorough
def test_each_planted_fault_fails_and_is_named(look, size, pose):
    frames = GOLDENS.frames(look, size)
    golden = frames[pose]
    for code, observed in planted(golden):
        result = render_check.compare(golden, observed)
        assert (result.ok, [found.code for found in result.findings]) == (False, [code])
    earlier = frames[1 - pose]
    assert not judge(golden, earlier).ok
    assert name_fault(golden, earlier, [CandidateFrame("stale", "an earlier one", earlier)])[0] == "stale"
    for other in GOLDENS.looks:
        if other.scene != look.scene:
            result = render_check.compare(golden, GOLDENS.frames(other, size)[pose])
            assert not result.ok
            assert size != DEFAULT_SIZE or result.findings[0].code == "wrong-scene"


@pytest.mark.parametrize(("look", "size", "pose"), [p for p in EVERY_GOLDEN if p.values[1] == DEFAULT_SIZE])
def test_subtle_faults_fail_and_rounding_passes(look, size, pose):
    golden = GOLDENS.frames(look, size)[pose]
    shifted = lambda change: np.clip(golden.astype(int) + change, 0, 255).astype(np.uint8)  # noqa: E731
    patch = np.zeros(golden.shape, int)
    patch[100:114, 20:34] = -20
    assert not render_check.compare(golden, shifted(patch)).ok, "a faint shadow"
    assert not render_check.compare(golden, shifted([7, 0, 0])).ok, "a tint"
    assert not render_check.compare(golden, overwritten(golden, block(golden), golden[block(golden)] ^ 128)).ok
    assert not render_check.compare(golden, np.roll(golden, 3, axis=1)).ok
    rounded = shifted(np.random.default_rng(1).integers(-1, 2, golden.shape))
    assert render_check.compare(golden, rounded).findings == []
    assert render_check.compare(golden, rounded, exact=True).ok
    assert not render_check.compare(golden, overwritten(golden, (5, 5), golden[5, 5] ^ 4), exact=True).ok


def square_at(left, colour=(220, 60, 40)):
    return overwritten(np.full((120, 160, 3), (60, 90, 140), np.uint8), np.s_[40:60, left : left + 20], colour)


def test_an_edge_moved_by_one_pixel_is_not_counted_and_by_three_is():
    assert render_check.compare(square_at(50), square_at(51)).differing_pixels == 0
    assert render_check.compare(square_at(50), square_at(53)).differing_pixels > 0


def test_a_colour_change_at_equal_brightness_is_seen():
    assert not render_check.compare(square_at(50, (200, 60, 60)), square_at(50, (60, 131, 60))).ok


def test_mostly_black_pictures_are_judged_against_their_own_black():
    dark = overwritten(np.zeros((120, 160, 3), np.uint8), np.s_[50:56, 70:76], 200)
    assert render_check.compare(dark, dark.copy()).ok
    assert render_check.compare(dark, np.zeros_like(dark)).findings[0].code == "black"


def test_a_failed_comparison_is_falsy():
    assert not render_check.compare(square_at(50), square_at(90))


@pytest.mark.parametrize(
    "spell",
    [
        lambda image: image / 255,
        lambda image: image.astype(np.float32),
        lambda image: image.astype(np.int64),
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.transpose(2, 0, 1),
        lambda image: np.dstack([image, np.full(image.shape[:2], 255, np.uint8)]),
        lambda image: image[None],
        lambda image: Image.fromarray(image).quantize(),
    ],
)
def test_other_spellings_of_a_picture_are_the_same_picture(spell):
    assert render_check.compare(square_at(50), spell(square_at(50))).ssim == 1
    assert render_check.compare(spell(square_at(50)), square_at(50)).ssim == 1
    assert not render_check.compare(spell(square_at(50)), spell(square_at(90))).ok


def test_depth_is_judged_on_its_own_scale_even_under_a_far_sky():
    depth = np.tile(np.linspace(1, 3, 64, dtype=np.float32), (64, 1))
    depth[:10] = 500
    assert render_check.compare(depth, depth * 1.0005).ok
    assert not render_check.compare(depth, overwritten(depth, np.s_[30:40, 40:50], 1.5)).ok
    assert not render_check.compare(depth, overwritten(depth, np.s_[:10, :20], 5)).ok, "a wall beyond the rest"
    codes = [found.code for found in render_check.compare(depth, overwritten(depth, (20, 3), np.nan)).findings]
    assert "not-finite" in codes


@pytest.mark.parametrize("dtype", [np.int32, np.uint8])
def test_neighbouring_segmentation_ids_are_different_objects(dtype):
    ids = np.zeros((40, 40), dtype)
    assert not render_check.compare(overwritten(ids, np.s_[5:15, 5:15], 7), overwritten(ids, np.s_[5:15, 5:15], 8)).ok


def test_images_smaller_than_the_ssim_window_are_judged():
    tiny = square_at(50)[38:42, 48:52]
    assert render_check.compare(tiny, tiny + 1).ok
    assert not render_check.compare(tiny, tiny[::-1]).ok


@pytest.mark.parametrize(
    "bad", [np.zeros(5), np.zeros((0, 0, 3)), np.zeros((9, 9, 9)), [["a"]], None, square_at(0)[1:]]
)
def test_what_is_not_a_comparable_image_is_refused(bad):
    with pytest.raises(render_check.InputError):
        render_check.compare(square_at(0), bad)


def test_geometry_checks_fire_on_wrong_depth_and_ids_and_forgive_an_edge():
    geom = overwritten(np.zeros((40, 40), int), np.s_[10:20, 10:20], 1)
    depth = np.where(geom, 1.0, 2.0)
    rays = geometry.Rays(depth, geom, np.ones(geom.shape, bool), stride=1, density=1)
    assert geometry.judge_depth(rays, np.roll(depth, 1, axis=0) * 1.005) is None
    assert geometry.judge_segmentation(rays, np.roll(geom, 1, axis=0)) is None
    for wrong in (depth * 1.03, np.full_like(depth, 2), np.full_like(depth, np.nan)):
        assert geometry.judge_depth(rays, wrong).code == "depth-mismatch"
    assert geometry.judge_segmentation(rays, np.zeros_like(geom)).code == "segmentation-mismatch"


@pytest.mark.parametrize("shape", [(7, 9, 3), (64, 48, 3)])
def test_ssim_is_that_of_scikit_image(shape):
    from skimage.metrics import structural_similarity

    random = np.random.default_rng(0)
    a = random.integers(0, 200, shape, np.uint8)
    b = a + random.integers(0, 56, shape, np.uint8)
    assert judge(a, b).ssim == pytest.approx(structural_similarity(a, b, channel_axis=2), abs=1e-4)
