"""What must hold of the judge and the stream finder for any input. Seeded, so that a failure repeats."""

import numpy as np
import pytest
from scipy import ndimage

import render_check
from render_check.frames.finder import leaves, looks_like_image

SEEDS = range(25)


def picture(random):
    """Smooth colours with a few sharp boxes, of any size."""
    height, width = random.integers(24, 130, 2)
    image = ndimage.zoom(random.uniform(40, 215, (4, 4, 3)), (height / 4, width / 4, 1), order=1)
    for _ in range(random.integers(6)):
        top, left = random.integers(0, 20, 2)
        image[top : top + random.integers(3, 30), left : left + random.integers(3, 30)] = random.uniform(40, 215, 3)
    return image.astype(np.uint8)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_judge_forgives_rounding_and_layout_and_never_a_foreign_patch(seed):
    random = np.random.default_rng(seed)
    reference = picture(random)
    kept = reference.copy()
    rounded = (reference + random.integers(-1, 2, reference.shape)).astype(np.uint8)
    for same in (reference, rounded, reference.transpose(2, 0, 1), reference / 255, np.asfortranarray(reference)):
        assert render_check.compare(reference, same).ok and render_check.compare(reference, same, exact=True).ok
    patched, (top, left) = reference.copy(), random.integers(0, 16, 2)
    patched[top : top + 8, left : left + 8] = random.choice([0, 255], 3)
    for one, other in ((reference, patched), (patched, reference)):
        result = render_check.compare(one, other)
        assert not result.ok and result.findings[0].fix and result.ssim < 1
    assert np.array_equal(reference, kept)


def nest(random, value, depth):
    """The value at some depth among things that are no images, and the path to it."""
    if not depth:
        return value, []
    inner, path = nest(random, value, depth - 1)
    others = [np.zeros(random.integers(1, 400)), np.zeros((4, 17), np.float32), np.zeros((500, 3)), "text", None, 1.5]
    items = [others[index] for index in random.integers(0, len(others), random.integers(4))]
    items.insert(place := random.integers(len(items) + 1), inner)
    if random.random() < 0.5:
        return tuple(items), [str(place), *path]
    return {f"k{index}": item for index, item in enumerate(items)}, [f"k{place}", *path]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_finder_finds_the_one_image_wherever_and_however_it_is_kept(seed):
    random = np.random.default_rng(seed)
    image = picture(random)
    for form in (image, image.transpose(2, 0, 1), image[..., 0], image / np.float32(255), np.stack([image] * 4)):
        observation, path = nest(random, form, random.integers(5))
        found = [(key, array) for key, array in leaves(observation) if looks_like_image(key, array, 0)]
        assert [key for key, _ in found] == ["/".join(path)] and found[0][1] is form
