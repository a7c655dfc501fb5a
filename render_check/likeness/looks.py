"""How the colours of one camera differ between the two sides: their order, their scale, the lighting and textures."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from render_check.findings import Finding, finding
from render_check.frames.pixels import Array, neighbourhood_range
from render_check.frames.scales import known_scale, scale_mistake, scale_words
from render_check.frames.turns import EXPLAINS, ORDERS, RGB, plainest
from render_check.likeness import fixes
from render_check.likeness.aligning import SIDE, Alignment, CameraPictures, aligned, blurred, details, pair_likeness
from render_check.likeness.profiles import Sample

_MOST_PAIRED = 6
# In levels: the tints that tell an order of channels, and the difference at which a pixel has another look.
_LEAST_TINT, _OTHER_LOOK = 1.5, 14
# The share of what stands still that must look different, and the least change of brightness that is told.
_CHANGED_SHARE, _BRIGHTER = 0.06, 0.1
# A change of the lights stays within this factor. Beyond it, or with black no longer black, the scale has changed.
_MOST_LIGHT = 3
# A vivid colour is a marker if it fills this share of nearly every picture of one side.
_VIVID, _MARKER_SHARE = 30, 0.001


class Colouring:
    def __init__(self, trained: CameraPictures, evaluated: CameraPictures, alignment: Alignment) -> None:
        self._trained, self._evaluated, self._alignment = trained.sample, evaluated.sample, alignment
        ours, its = aligned(trained, evaluated, alignment.way)
        table = pair_likeness(details(its.mean(3)), details(ours.mean(3)))
        self._all = ours, its
        # The pictures of the scene that both sides have most of.
        its, row = its[np.argsort(-table.max(1))[:_MOST_PAIRED]], table[table.max(1).argmax()]
        ours = ours[np.argsort(-row)[: min(_MOST_PAIRED, np.count_nonzero(row >= 0.75 * row.max()))]]
        self._paired = ours
        self._spreads = [np.median(np.abs(each - np.median(each, 0)), 0).max(2) for each in (ours, its)]
        self._lights = ours.mean((1, 2, 3))
        self._ours, its = np.median(ours, 0), np.median(its, 0)
        self.order = _order(self._ours, its) or _order_of_things(*self._all)
        self._its = its[..., np.argsort(self.order)]
        # From the evaluation's levels to the training's, for each channel.
        self.gains, self.offsets = _lines(self._its, self._ours)

    def findings(self, *, trained_is_raw: bool, evaluated_is_raw: bool, is_exact: bool) -> Iterator[Finding]:
        if self.order != RGB:
            message = f"the channels are in the order {''.join('RGB'[each] for each in self.order)}"
            yield finding("channels-swapped", message, fix=f"Apply `{fixes.reordering(self._evaluated, self.order)}`.")
        ours, its = (_scale_of(each) for each in (self._trained, self._evaluated))
        # What the training's black and white come to in the evaluation's values.
        blacks = its[0] - self.offsets / self.gains * its[1] / 255
        spans = its[1] / self.gains
        if abs(np.log(spans.mean() / ours[1])) > np.log(_MOST_LIGHT) or abs(blacks.mean() - ours[0]) > 0.3 * ours[1]:
            yield from self._of_scale(ours, blacks, spans, trained_is_raw, evaluated_is_raw)
        else:
            yield from self._of_look((self._its * its[1] / 255 + its[0] - ours[0]) * 255 / ours[1], is_exact)
            yield from self._of_markers()

    def _of_scale(self, ours: tuple[float, float], blacks: Array, spans: Array, *are_raw: bool) -> Iterator[Finding]:
        known = known_scale(float(blacks.mean()), float(spans.mean())) if ours in ((0, 1), (0, 255)) else None
        blacks, spans = (blacks, spans) if known is None else (np.full(3, known[0]), np.full(3, known[1]))
        now, was = (
            scale_words(*each) or "from 0 to 255" for each in ((float(blacks.mean()), float(spans.mean())), ours)
        )
        is_mistake = bool(scale_mistake(float(blacks.mean()), float(spans.mean())))
        is_byte = [raw and each.dtype.endswith("uint8") for raw, each in zip(are_raw, (self._trained, self._evaluated))]
        # Every loader and every preprocessor turns bytes into values from 0 to 1, and some go further.
        if any(is_byte) and {now, was} == {"from 0 to 1", "from 0 to 255"}:
            return
        gains = ours[1] / spans
        code = fixes.rescaling(self._evaluated, gains.tolist(), (ours[0] - blacks * gains).round(4).tolist())
        message = f"the values are {now}, with black at {blacks.mean():.3g} and white at {(blacks + spans).mean():.3g}"
        message += f"; in training they ran from {ours[0]:.3g} to {sum(ours):.3g}"
        if any(is_byte) and not is_mistake:
            fix = "That is right if both are scaled alike before the policy. Compare the loader with the preprocessor."
            yield finding("badly-scaled", message, severity="warning", fix=fix)
        else:
            yield finding("badly-scaled", message, fix=f"Scale them as in training, which comes to `{code}`.")

    def _of_look(self, its: Array, is_exact: bool) -> Iterator[Finding]:
        """`its` is in the training's levels."""
        ours = self._ours
        if self._trained.is_grey or self._evaluated.is_grey:
            ours, its = ours.mean(2, keepdims=True), its.mean(2, keepdims=True)
        still = np.maximum(*self._spreads) < _OTHER_LOOK / 2
        if still.mean() < EXPLAINS / 2:
            return
        changed, light = (
            _is_beyond(its, ours)[still].mean(),
            np.median((its.sum(2) + 9)[still] / (ours.sum(2) + 9)[still]),
        )
        # Augmentation makes the training's own pictures differ as much.
        usual = 0 if is_exact else max(_is_beyond(each, self._ours)[still].mean() for each in self._paired)
        is_lit_otherwise = abs(np.log(light)) > _BRIGHTER + 2 * self._lights.std() / max(self._lights.mean(), 1)
        if not is_lit_otherwise and changed < usual + (_CHANGED_SHARE / 2 if is_exact else _CHANGED_SHARE):
            return
        message = f"{changed:.0%} of the picture has other colours or textures"
        if is_lit_otherwise:
            message = f"the pictures are {abs(light - 1):.0%} {'brighter' if light > 1 else 'darker'}"
        message += ", and the shapes are in place"
        fix = "Use the lights, the textures and the MuJoCo version that the training data was recorded with."
        if is_exact or self._alignment.is_one_scene:
            yield finding("look-changed", message, fix=fix)
        else:
            yield finding("look-changed", f"{message}; it may be another task's scene", severity="warning", fix=fix)

    def _of_markers(self) -> Iterator[Finding]:
        ours, its = _vivid_hues(self._all[0]), _vivid_hues(self._all[1][..., np.argsort(self.order)])
        if self._evaluated.markers and not self._trained.markers and _are_only_in(its, ours):
            message = f"only the evaluation shows markers, such as {self._evaluated.markers[0]}"
            yield finding("markers-shown", message, fix="Switch them off; in robosuite, take off VisualizationWrapper.")
            return
        for side, own, other in (("the evaluation", its, ours), ("the training data", ours, its)):
            if _are_only_in(own, other):
                message = f"only {side} always shows something vivid and small, which may be a marker or an object"
                fix = "If it is a marker, such as a gripper's line, show it on both sides or on neither."
                yield finding("markers-shown", message, severity="warning", fix=fix)


def _is_beyond(picture: Array, other: Array) -> Array:
    return np.asarray(np.abs(picture - np.clip(picture, *neighbourhood_range(other))).max(2) > _OTHER_LOOK)


def _scale_of(sample: Sample) -> tuple[float, float]:
    return sample.black[0], sample.white[0] - sample.black[0]


def _order(ours: Array, its: Array) -> tuple[int, ...] | None:
    """By how the tints vary over the picture, which neither lighting nor a normalisation changes."""
    a, b = (each - each.mean((0, 1)) for each in (ours, its))
    b = b * a.std() / max(b.std(), 1e-6)
    a, b = (each - each.mean(2, keepdims=True) for each in (a, b))
    if min(np.abs(a).mean(), np.abs(b).mean()) < _LEAST_TINT / 2:
        return None
    return ORDERS[plainest(np.array([np.abs(a[..., order] - b).mean() for order in ORDERS]), 0.65)]


def _order_of_things(*sides: Array) -> tuple[int, ...]:
    """In a grey room, by the tints of the things that lie about, and roughly where they lie."""
    a, b = (blurred(np.moveaxis((each - each.mean(3, keepdims=True)).mean(0), 2, 0), SIDE / 10) for each in sides)
    fits = pair_likeness(np.stack([a[list(order)] for order in ORDERS]), b[None])[:, 0]
    is_vivid = all(_vivid_hues(each).max(1).min() > _MARKER_SHARE / 2 for each in sides)
    return ORDERS[plainest(1 - fits, 0.3)] if is_vivid else RGB


def _lines(x: Array, y: Array) -> tuple[Array, Array]:
    """From the spread of each channel's values, which holds where the pictures do not match pixel for pixel."""
    a, b = (np.percentile(each, np.arange(4, 100, 4), axis=(0, 1)) for each in (x, y))
    gains = np.maximum(b.std(0), 0.1) / np.maximum(a.std(0), 0.1)
    return gains, b.mean(0) - gains * a.mean(0)


def _vivid_hues(pictures: Array) -> Array:
    """For each picture, the share of its pixels in which each channel stands out above the others, or below them."""
    others = [np.delete(pictures, channel, 3) for channel in range(3)]
    above = [pictures[..., channel] - each.max(3) for channel, each in enumerate(others)]
    below = [each.min(3) - pictures[..., channel] for channel, each in enumerate(others)]
    return np.stack([(each > _VIVID).mean((1, 2)) for each in (*above, *below)], 1)


def _are_only_in(own: Array, other: Array) -> bool:
    is_small = (own > _MARKER_SHARE) & (own < 30 * _MARKER_SHARE)
    return bool(((is_small.mean(0) > 0.8) & (other.max(0) < _MARKER_SHARE / 4)).any())
