"""What is left of an image when a read is taken off it by some way, and what that says."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from render_check.frames.colours import ROUNDING, bent
from render_check.frames.pixels import Array, Mask, neighbourhood_range
from render_check.frames.resampling import shrunk
from render_check.frames.turns import EXPLAINS, SOMEWHAT_EXPLAINS
from render_check.observations.reads import Read
from render_check.observations.ways import Way

# In levels, what no filter or JPEG adds to a patch of 3x3 pixels; and the same as multiples of what is left over in
# most of the picture, and of the contrast in that patch.
_PATCH, _TIMES_USUAL, _OF_CONTRAST = 6, 4, 0.4
# A JPEG keeps brightness far better than tints, so that is what is compared.
_BRIGHTNESS = np.array([0.299, 0.587, 0.114], np.float32)
# Two frames are told apart by pixels that together differ by this many times the worst that is usually left over.
_APART = 4
_CELLS = 12
# In levels. What leaves more over in most pixels is no longer a picture with grain.
_MOST_GRAIN = 16
# Of the pixels, fewer than this have any contrast around them in a scene that is little but its background;
# or fewer than this along one axis.
_BARE, _BARE_AXIS = 0.08, 0.025
# Of a render's detail, a cut-out and a crop leave more than this.
_LEAST_DETAIL = 1 / 3
# Of the contrast, outside the patch and without the grain.
_MOST_UNEXPLAINED = 0.25
# In levels; and for a faint scene, of the contrast.
_FAR_OFF, _FAR_OFF_SHARE = 7, 0.1
# Of the rectangle around it, what a block of noise fills.
_SOLID = 0.9
# In levels. Noise has some 75 between neighbours, and keeps this many when it is enlarged threefold.
_NOISY_STEP = 16


class Usual(NamedTuple):
    """What is left over in a stream's sound images."""

    # In a pixel's brightness.
    peak: float
    # Sums of `Residue.misfit`. The least is the way's own, and no chance.
    least_misfit: float
    misfit: float
    is_cut_out: bool

    def is_outdone(self, gain: float, misfit: float) -> bool:
        """Whether another read explains far more of an image than it leaves over, or than chance does."""
        return gain + self.least_misfit > self.misfit and gain > _APART * (misfit - self.least_misfit)


class Residue:
    """All values are in the render's levels, at the lines of the way's fit."""

    def __init__(self, way: Way, read: Read, image: Array, phase: int, seen: Array | None = None) -> None:
        self.way, self.read, self.image, self.phase = way, read, image, phase
        fit = way.fit
        self.seen = fit.seen(way.picture_of(image), phase) / fit.colours.gain if seen is None else seen
        self._drawn = fit.sampled(way.source_of(read), phase)
        self.expected = fit.colours.of(self._drawn) / fit.colours.gain
        if way.is_recoloured:
            self.expected = bent(self.expected, self.seen)
        self._wrong = np.abs(self.seen - self.expected)
        self.peak, self.mean = float(self._wrong.max()), float(self._wrong.sum()) / self._wrong.size
        if self.peak != self.peak:
            self.seen = np.nan_to_num(self.seen, nan=-1e4)
            self._wrong, self.peak, self.mean = np.abs(self.seen - self.expected), 1e4, 1e4

    def of(self, read: Read) -> Residue:
        return Residue(self.way, read, self.image, self.phase, self.seen)

    def by(self, way: Way) -> Residue:
        return Residue(way, self.read, self.image, self.phase)

    def kept(self) -> Residue:
        """With an image of its own, as the program's may be written over."""
        self.image = self.image.copy()
        return self

    @property
    def is_exact(self) -> bool:
        return self.peak <= 4 * ROUNDING

    @property
    def fits(self) -> bool:
        return bool(self.share <= _MOST_UNEXPLAINED and self.patch.mean() <= EXPLAINS * 1.2)

    @property
    def is_far_off(self) -> bool:
        """Whether edges are in the wrong places, as by a wrong way, or by one that misses a rotation."""
        return not self.is_exact and bool(self.misfit.mean() > _FAR_OFF**2 or self.share > _FAR_OFF_SHARE)

    @functools.cached_property
    def off(self) -> Array:
        """By pixel. What a brighter or darker copy has lost at either end does not count."""
        expected = self.expected.clip(self.seen.min(), self.seen.max()) if self._keeps_contrast else self.expected
        return _brightness(self.seen - expected)

    @property
    def _keeps_contrast(self) -> bool:
        return float(np.ptp(self.seen)) > EXPLAINS * float(np.ptp(self.expected))

    @functools.cached_property
    def usual(self) -> float:
        """What is left over in most of the picture."""
        sizes = np.abs(self.off[::2, ::2]).ravel()
        return float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2])

    @functools.cached_property
    def patch(self) -> Mask:
        """The pixels that are not the render's."""
        if self.is_exact:
            return np.zeros(self.seen.shape[:2], bool)
        sizes = np.abs(self.off)
        if self.way.fit.is_pixel_for_pixel and not self.way.is_recoloured and self._is_nearly_a_copy:
            return np.asarray(self._wrong.max(2) > _PATCH)
        low, high = neighbourhood_range(_brightness(self.expected))
        beyond = sizes - _OF_CONTRAST * (high - low) - _TIMES_USUAL * self.usual - _PATCH
        rows = beyond[:-2] + beyond[1:-1] + beyond[2:]
        return np.asarray(np.pad(rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] > 0, 1) & (beyond > 0))

    @property
    def _is_nearly_a_copy(self) -> bool:
        """Whether few values differ at all, beside a solid block, or those that have one colour, as a cut-out's do."""
        differs = self._wrong.max(2) > 4 * ROUNDING
        if differs.mean() < EXPLAINS and differs.sum() > _SOLID * differs.any(0).sum() * differs.any(1).sum():
            return True
        values = self.seen[differs]
        return bool(np.count_nonzero(np.abs(values - np.median(values, 0)) > ROUNDING) < self._wrong.size / 20)

    @functools.cached_property
    def rest(self) -> float:
        """The mean outside the patch."""
        patch = self.patch
        return float(self._wrong[~patch].mean()) if patch.any() and not patch.all() else self.mean

    @functools.cached_property
    def _detailed(self) -> Mask:
        return _has_contrast(self._drawn)

    def lacks_details_of(self, other: Residue) -> bool:
        """Whether it shows only a small part of the detail that the other's render has."""
        shown = self._detailed & _has_contrast(self.seen) & ~self.patch
        return bool(shown.mean() < _LEAST_DETAIL * other._detailed.mean())

    @property
    def is_anchored(self) -> bool:
        """Whether enough detail fits to show that the image lies where the way says."""
        return bool((self._detailed & ~self.patch).sum() > _APART * self.foreign * self.patch.size + 4 * _CELLS)

    @functools.cached_property
    def richness(self) -> float:
        """Below 1 the scene is bare. A horizon has contrast, but does not say where the picture lies along it."""
        values = _brightness(self._drawn)
        edges = min(float((np.abs(each[2:] - each[:-2]) > _PATCH).mean()) for each in (values, values.T))
        return min(float(self._detailed.mean()) / _BARE, edges / _BARE_AXIS)

    @property
    def worst(self) -> float:
        """In brightness, away from the patch, its ramp, and any more of a blank block that sharp edges have hidden."""
        away = ~neighbourhood_range(neighbourhood_range(self.patch)[1])[1] & ~self.blank if self.patch.any() else True
        return self.peak if self.is_exact else float(np.abs(self.off).max(initial=0, where=away))

    @functools.cached_property
    def share(self) -> float:
        """Of the contrast, what is left over outside the patch, in cells that are large enough to even out grain."""
        if self.is_exact:
            return 0
        wrong, expected = (
            shrunk(each, _CELLS, _CELLS) for each in ((self.off * ~self.patch)[..., None], self.expected)
        )
        # The mean of a cell keeps a little grain, which in a faint scene is much.
        grain = min(self.usual, _MOST_GRAIN) * _CELLS / math.sqrt(self.patch.size)
        contrast = max(float(np.abs(expected - expected.mean((0, 1))).mean()), _PATCH / 2)
        return max(float(np.abs(wrong).mean()) - grain, 0) / contrast

    @functools.cached_property
    def blank(self) -> Mask:
        """The pixels of the colour that a solid block of the patch has. A resize leaves a ramp around that."""
        values = _brightness(self.seen)
        own = values[self.patch]
        for level in (np.median(own), own.min(), own.max()) if len(own) > 3 else ():
            alike = np.abs(values - level) < 2 * _PATCH
            rows, columns = np.nonzero(block := alike & self.patch)
            is_solid = len(rows) > 0.7 * (np.ptp(rows) + 1) * (np.ptp(columns) + 1) if len(rows) > 3 else False
            if len(rows) > len(own) / 5 and (is_solid or neighbourhood_range(block)[0].any()):
                return np.asarray(alike)
        return np.zeros_like(self.patch)

    @property
    def patch_is_blank(self) -> bool:
        return bool(self.blank.any())

    @property
    def foreign(self) -> float:
        """The share of the picture that is in the patch and is no blank block, and so shows something else."""
        return float((self.patch & ~neighbourhood_range(self.blank)[1]).mean()) if self.patch.any() else 0

    @property
    def patch_is_block(self) -> bool:
        rows, columns = np.nonzero(self.patch)
        return self.patch_is_blank and bool(len(rows) > EXPLAINS * (np.ptp(rows) + 1) * (np.ptp(columns) + 1))

    @functools.cached_property
    def patch_is_noise(self) -> bool:
        """Whether it fills a rectangle, in which the image looks like noise and the render does not."""
        lines = [np.flatnonzero(each > each.max() / 2) for each in (self.patch.sum(1), self.patch.sum(0))]
        if min(map(len, lines)) < 4 or self.patch[np.ix_(*lines)].mean() < EXPLAINS:
            return False
        seen, drawn = (_usual_step(each[np.ix_(*lines)]) for each in (self.seen, self.expected))
        return seen > _NOISY_STEP + 2 * drawn

    @property
    def band(self) -> float:
        """Of the lines that are blank from side to side, the share that was not so in the render."""
        return max(float(np.sort(self.blank.all(axis) * self.patch.mean(axis))[-2]) for axis in (0, 1))

    def _gains(self, other: Residue, usual: Usual) -> tuple[Array, Array]:
        """By pixel, the square of how far the two reads differ; and how much nearer to the other the image is.

        A cut-out says nothing either way, though over a new thing it may look like the frame before.
        """
        shown: Mask | bool = True
        if usual.is_cut_out:
            shown = ~(self.blank | (neighbourhood_range(self.patch)[1] & neighbourhood_range(other.patch)[1]))
        own, others = (_brightness(each.seen - each.expected) * shown for each in (self, other))
        return np.square(own - others), np.square(own) - np.square(others)

    def loses_to(self, other: Residue, usual: Usual) -> bool:
        if other.is_exact:
            return not self.is_exact
        apart, nearer = self._gains(other, usual)
        gain = float(nearer.sum())
        return _is_decided(float(apart.sum()), gain, usual.peak) and usual.is_outdone(gain, float(other.misfit.sum()))

    @functools.cached_property
    def misfit(self) -> Array:
        """By pixel and in squares, what is left over outside the patch, as where the way misses a rotation or a blur.

        Moved edges are often like those of another frame, so that frame has to explain more than it leaves over. Each
        value is multiplied by its neighbours, so that grain cancels out.
        """
        off = self.off * ~(self.patch | self.blank)
        return np.asarray(off * (np.roll(off, 1, 0) + np.roll(off, 1, 1)) / 2)

    def in_its_order(self) -> Residue:
        """Or with red and blue exchanged, if the tints say so. A JPEG pales them, but never turns them round."""
        colours = self.way.fit.colours
        if not colours.order:
            return self
        exchanged = colours._replace(order=tuple(2 - each for each in colours.order), matrix=colours.matrix[::-1])
        other = self.by(self.way._replace(fit=replace(self.way.fit, colours=exchanged)))
        apart = float(np.square(self.expected - other.expected).sum())
        nearer = float((np.square(self._wrong) - np.square(other._wrong)).sum())
        return other if _is_decided(apart, 2 * nearer, self.peak / 2) else self

    def mixture(self, other: Residue, usual: Usual) -> str:
        """If the image is made of both reads, "blend" or "partly"."""
        blend, split = self._left_by_blend(other), self._left_by_split(other, usual)
        least = min(float(np.square(each._wrong).sum()) for each in (self, other))
        # The brighter of two frames of one moving thing is also a frame in two parts.
        if blend < EXPLAINS * least and split + ROUNDING * self._wrong.size > SOMEWHAT_EXPLAINS * blend:
            return "blend"
        # Beneath a cut-out, any frame may be the nearer.
        return "partly" if split < math.inf and not (self.patch & other.patch).any() else ""

    def _left_by_blend(self, other: Residue) -> float:
        """In squares, if the image is the brighter or the darker of the two at each pixel, or a mean of them."""
        a, b = self.expected, other.expected
        share = float(((self.seen - a) * (b - a)).sum() / max(float(np.square(b - a).sum()), 1e-9))
        blends = np.maximum(a, b), np.minimum(a, b), a + np.clip(share, 0.15, 0.85) * (b - a)
        return min(float(np.square(self.seen - each).sum()) for each in blends)

    def _left_by_split(self, other: Residue, usual: Usual) -> float:
        """The same, if all on one side of some row or column plainly shows the other read."""
        (apart, nearer), left = self._gains(other, usual), math.inf
        saved = (np.square(self._wrong) - np.square(other._wrong)).sum(2)
        for axis, way in itertools.product((0, 1), (1, -1)):
            sums = [np.cumsum(each.sum(axis)[::way]) for each in (apart, nearer, saved)]
            best = int(sums[1].argmax())
            if not _is_decided(sums[0][best], sums[1][best], usual.peak):
                continue
            own, others = (each.misfit.sum(axis)[::way] for each in (self, other))
            # A resize mixes the two along the seam.
            if usual.is_outdone(sums[1][best], others[: max(best - 1, 0)].sum() + own[best + 3 :].sum()):
                left = min(left, float(np.square(self._wrong).sum() - sums[2][best]))
        return left


def resembles(image: Array, read: Read) -> bool:
    """In cells that even out grain, which may drown a faint scene. Floats may have been normalised, tints and all."""
    if read.projection or min(*image.shape[:2], *read.shape[:2]) < _CELLS:
        return False
    if image.shape == read.shape and image.dtype == np.uint8:  # a cut-out may be most of a bare scene's contrast
        differs = (image != read.pixels).any(2)
        if max(differs.any(axis).mean() for axis in (0, 1)) <= EXPLAINS:
            return True
    cells = [shrunk(np.nan_to_num(each.astype(np.float32)), _CELLS, _CELLS) for each in (image, read.pixels)]
    cells[1] = cells[1] if image.shape[2] == read.shape[2] else cells[1].mean(2, keepdims=True)
    a, b = (each - each.mean((0, 1) if image.dtype.kind == "f" else None) for each in cells)
    return bool(max((a * b).sum(), (a * b[::-1]).sum()) > EXPLAINS * np.linalg.norm(a) * np.linalg.norm(b) > 0)


def _is_decided(apart: float, nearer: float, usual_peak: float) -> bool:
    """If the image is the other read, `nearer` equals `apart`. If it is midway between the two, it is 0."""
    return apart > (_APART * max(usual_peak, _PATCH / 2)) ** 2 and nearer > 0.6 * apart


def _usual_step(values: Array) -> float:
    """Between neighbours, along the smoother axis. Text and lines have few large ones."""
    return min(float(np.median(np.abs(np.diff(values, axis=axis)))) for axis in (0, 1))


def _has_contrast(values: Array) -> Mask:
    low, high = neighbourhood_range(_brightness(values))
    return np.asarray(high - low > _PATCH)


def _brightness(values: Array) -> Array:
    return np.asarray(values @ _BRIGHTNESS if values.shape[2] == 3 else values[..., 0])
