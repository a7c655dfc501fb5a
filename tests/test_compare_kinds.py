"""compare() on segmentations, grey pictures and RGB-D."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_frame_checker import PICTURE
from test_frame_layouts import quick

from render_check import InputError, compare

ids = st.integers(0, 2**31 - 1)


def segmentation(label, with_type=None, shift=0):
    image = np.full((48, 48), -1, np.int32)
    image[10 + shift : 30 + shift, 10:30] = label
    return image if with_type is None else np.dstack([image, np.where(image >= 0, with_type, -1).astype(np.int32)])


@quick
@given(ids, st.one_of(st.integers(1, 400).map(lambda times: 211 * times), st.integers(1, 70000)), st.booleans())
@pytest.mark.thorough
def test_different_ids_never_compare_equal(label, apart, exact):
    other = (label + apart) % 2**31
    assert compare(segmentation(label), segmentation(label), exact=exact).ok
    assert not compare(segmentation(label), segmentation(other), exact=exact).ok
    assert not compare(segmentation(label, 5), segmentation(other, 5), exact=exact).ok


def test_an_id_and_a_type_cannot_cancel_out():
    assert not compare(segmentation(1003, 5), segmentation(3, 6)).ok


def test_an_object_whose_id_has_the_backgrounds_colour_is_still_seen():
    assert not compare(segmentation(210), segmentation(210, shift=1), exact=True).ok
    assert not compare(segmentation(210), segmentation(-1)).ok


@pytest.mark.parametrize("spell", [np.uint8, np.int64, lambda grey: grey / 255])
def test_a_dark_grey_photograph_is_no_segmentation(spell):
    dark = PICTURE[..., 1] // 10 + 2
    assert compare(spell(dark), spell(dark + 1)).ok and not compare(spell(dark), spell(dark[::-1] * 3)).ok


def test_small_byte_ids_are_still_ids_and_kind_settles_large_ones():
    small, large = (np.uint8(segmentation(label) + 1) for label in (4, 99))
    assert not compare(small, small + (small > 0)).ok
    assert compare(large, large + (large > 0)).ok and not compare(large, large + (large > 0), kind="segmentation").ok
    with pytest.raises(InputError, match="choose from"):
        compare(small, small, kind="ids")


def test_the_depth_of_rgb_d_is_compared():
    reference = np.dstack([PICTURE / 255, 1.3 + PICTURE[..., 0] / 77.7])
    observed = reference.copy()
    assert compare(reference, observed).ok
    observed[40:80, 40:80, 3] = 0
    assert compare(reference, observed).findings[0].message.startswith("channel 3")


@pytest.mark.thorough
def test_the_command_takes_a_kind(cli, tmp_path):
    for name, label in (("a.npy", 100), ("b.npy", 101)):
        np.save(tmp_path / name, np.uint8(segmentation(label) + 1))
    assert cli("compare", "a.npy", "b.npy").code == 0
    assert cli("compare", "a.npy", "b.npy", "--kind", "segmentation").code == 1
