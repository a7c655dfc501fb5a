"""Whether two pictures are the same, to within what sound drivers do differently.

The limits sit between real pairs that must match and real faults; docs/measurements.md has the method.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from render_check.frames.pixels import Mask, Rgb, black_mask, difference, excess, stuck_mask, white_mask

# One driver repeats itself exactly, or by report to within one level.
EXACT_LEVELS = 2
# A few frames only sample the noise.
_NOISE_MARGIN = 1.5

# A pixel "differs" when it lies this far outside the other image's 3x3 range.
DIFFERING_LEVELS = 24
# Multisampling scatters such pixels along edges, in clumps of up to five. A missing part is one larger patch.
MAX_PATCH_PIXELS = 11
MAX_DIFFERING_PIXELS = 24
MAX_DIFFERING_SHARE = 0.001
# No edge sample is this far off, so three such pixels are a small object that is missing or out of place.
GLARING_LEVELS = 100
MAX_GLARING_PIXELS = 2
# A pure black or white pixel this far from all its neighbours in the reference is dead.
DEAD_LEVELS = 48
# Mipmaps shift whole areas by up to 13 levels. A patch just beyond that is a lost shadow or reflection.
FAINT_LEVELS = 14
MAX_FAINT_PATCH_PIXELS = 40
# A tint or gamma error moves a channel's mean; rounding moves it by about one level.
MAX_MEAN_SHIFT = 4.0
# The share of black, or of white, may differ this much from the reference's own, as dark areas round either way.
MAX_BLANK_SHIFT = 0.1
MIN_SSIM = 0.96
MIN_REGION_SSIM = 0.7
REGION_SIDE = 16
# As Wang and others defined SSIM, with scikit-image's window.
_SSIM_WINDOW, _SSIM_FLOORS = 7, ((0.01 * 255) ** 2, (0.03 * 255) ** 2)


@dataclass(frozen=True)
class Likeness:
    ssim: float
    worst_region_ssim: float
    differing_pixels: int
    # Each limit that was passed, in words. Empty when the pictures match.
    exceeded: tuple[str, ...]


def nearly_equal(a: Rgb, b: Rgb) -> bool:
    return a.shape == b.shape and bool(difference(a, b).max() <= EXACT_LEVELS)


def same_within_noise(a: Rgb, b: Rgb, noise: float) -> bool:
    """`noise` is the mean difference that was measured between a renderer's own frames of one state, if it has any.

    Noise is spread evenly, so the limits for two sound drivers must hold too, which a wrong patch would break.
    """
    if nearly_equal(a, b) or not noise or a.shape != b.shape:
        return nearly_equal(a, b)
    return bool(difference(a, b).mean() <= _NOISE_MARGIN * noise and not measure(a, b).exceeded)


def dead_mask(observed: Rgb, beyond: Rgb) -> Mask:
    return (beyond > DEAD_LEVELS) & stuck_mask(observed)


def measure(reference: Rgb, observed: Rgb) -> Likeness:
    if np.array_equal(reference, observed):
        return Likeness(1.0, 1.0, 0, ())
    beyond = excess(reference, observed)
    ssim, worst_region = _ssim(reference, observed)
    differing = int((beyond > DIFFERING_LEVELS).sum())
    share = int(MAX_DIFFERING_SHARE * beyond.size)
    shift = float(np.abs(reference.mean(axis=(0, 1)) - observed.mean(axis=(0, 1))).max())
    ceilings = [
        ("differing pixels", differing, max(MAX_DIFFERING_PIXELS, share)),
        ("differing pixels in one patch", _largest_patch(beyond > DIFFERING_LEVELS), MAX_PATCH_PIXELS),
        ("glaringly wrong pixels", (beyond > GLARING_LEVELS).sum(), MAX_GLARING_PIXELS),
        ("dead pixels", dead_mask(observed, beyond).sum(), 0),
        (
            "faintly wrong pixels in one patch",
            _largest_patch(beyond > FAINT_LEVELS),
            max(MAX_FAINT_PATCH_PIXELS, share),
        ),
        ("shift in mean colour", shift, MAX_MEAN_SHIFT),
        ("change in black share", abs(black_mask(observed).mean() - black_mask(reference).mean()), MAX_BLANK_SHIFT),
        ("change in white share", abs(white_mask(observed).mean() - white_mask(reference).mean()), MAX_BLANK_SHIFT),
    ]
    floors = [("SSIM", ssim, MIN_SSIM), ("SSIM of the worst region", worst_region, MIN_REGION_SSIM)]
    exceeded = [f"{name} {round(value, 2):g} (at most {limit:g})" for name, value, limit in ceilings if value > limit]
    exceeded += [f"{name} {value:.3f} (at least {limit:g})" for name, value, limit in floors if value < limit]
    return Likeness(ssim, worst_region, differing, tuple(exceeded))


def _largest_patch(mask: Mask) -> int:
    from scipy import ndimage

    labels, count = ndimage.label(mask, structure=np.ones((3, 3)))
    return int(np.bincount(labels.ravel())[1:].max()) if count else 0


def _ssim(reference: Rgb, observed: Rgb) -> tuple[float, float]:
    """SSIM of the whole picture, and of its worst region. Not scikit-image's, whose wheels lag behind new Pythons."""
    from scipy import ndimage

    mean = functools.partial(ndimage.uniform_filter, size=_SSIM_WINDOW)
    padding = [(0, max(0, _SSIM_WINDOW - side)) for side in reference.shape[:2]]
    twice_unbiased, inner = 2 / (1 - _SSIM_WINDOW**-2), slice(_SSIM_WINDOW // 2, -(_SSIM_WINDOW // 2))
    local: Any = np.float32(0)
    for channel in range(3):
        a, b = (np.pad(image[..., channel], padding, mode="edge").astype(np.float32) for image in (reference, observed))
        mean_a, mean_b = mean(a), mean(b)
        product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
        brightness = (2 * product + _SSIM_FLOORS[0]) / (squares + _SSIM_FLOORS[0])
        shared = twice_unbiased * (mean(a * b) - product) + _SSIM_FLOORS[1]
        apart = twice_unbiased / 2 * (mean(a * a + b * b) - squares) + _SSIM_FLOORS[1]
        local = local + brightness * shared / apart / 3
    return float(local[inner, inner].mean(dtype=np.float64)), float(ndimage.uniform_filter(local, REGION_SIDE).min())
