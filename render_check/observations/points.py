"""The test that every frame gets once its way is known: some hundreds of points, in a handful of array operations."""

from __future__ import annotations

import itertools
import math

import numpy as np

from render_check.frames.fit import Fit
from render_check.frames.pixels import Array

# The points lie on a grid, so that any square of a hundredth of the picture holds one. It is as fine as this many
# looks at the read allow.
_LEAST_SIDE, _MOST_SIDE, _LOOKS = 11, 32, 6000
# The points by which a shift is found, and how many of the likeliest shifts are then tried at all points.
_FEW, _LIKELY = 48, 3
_SUDDEN = 2
_EITHER_SIDE = np.arange(_FEW) % 2 * 3


class Shifts:
    """By which a picture lies from its usual fit: whole pixels of its own, or of the source if it was cropped first."""

    def __init__(self) -> None:
        self._seen: tuple[set[tuple[int, ...]], ...] = {(0, 0)}, {(0, 0)}

    def add(self, usual: Fit, other: Fit) -> bool:
        """Whether there are now others to try."""
        before, ours = self._span(), np.array(usual.rectangle)
        scales = usual.size / (ours[1::2] - ours[::2]), np.array(usual.turned_size)
        for seen, scale, sides in zip(self._seen, scales, (usual.size, usual.turned_size)):
            shift = (ours - other.rectangle) * np.repeat(scale, 2)
            whole = round(shift[0]), round(shift[2])
            is_near = (np.ptp([*seen, whole], axis=0) < np.array(sides) // 3).all()
            if is_near and np.abs(shift - np.repeat(whole, 2)).max() < 1e-3:
                seen.add(whole)
        return self._span() != before

    def _span(self) -> tuple[bool, list[range]]:
        is_of_source = len(self._seen[1]) > len(self._seen[0])
        return is_of_source, [range(min(each), max(each) + 1) for each in zip(*self._seen[is_of_source])]

    def to_try(self) -> tuple[Array, Array]:
        """The rows and columns of all within the furthest that were seen: in the picture, and in the source."""
        is_of_source, spans = self._span()
        shifts, none = np.array(list(itertools.product(*spans))), np.zeros((1, 2), int)
        return (none, -shifts) if is_of_source else (shifts, none)


class Points:
    def __init__(self, fit: Fit, phase: int, shifts: Shifts) -> None:
        self._shifts, source_shifts = shifts.to_try()
        lines, channels = fit.lines(phase), len(fit.colours.offset)
        reach = [int(np.count_nonzero(each.weights, 1).max()) for each in lines]
        mixed = 1 if fit.colours.order else 3
        side = int(np.clip(math.sqrt(_LOOKS / (reach[0] * reach[1] * mixed)), _LEAST_SIDE, _MOST_SIDE))
        places, taps, weights = [], [], []
        for axis, (own, count) in enumerate(zip(lines, reach)):
            low, high = self._shifts[:, axis].min(), self._shifts[:, axis].max()
            usable = np.flatnonzero((own.places + low >= 0) & (own.places + high < fit.size[axis]))
            steps = np.arange(side) + (phase * 0.618034 + 0.5) % 1
            chosen = usable[(steps * len(usable) / side).astype(int)]
            nearest = np.argsort(-np.abs(own.weights[chosen]), 1)[:, :count]
            places.append(own.places[chosen])
            taps.append(nearest)
            weights.append(np.take_along_axis(own.weights[chosen], nearest, 1))
        # Where each pixel of the turned source is in the read, whose lowest row comes first.
        pixels = fit.turn.of(np.arange(math.prod(fit.source_size)).reshape(*fit.source_size, 1)[::-1])[..., 0]
        row, column = np.divmod(np.arange(side * side), side)
        channel = (row + column) % channels
        shares = fit.colours.matrix.T[channel]
        sources = np.argsort(-np.abs(shares), 1)[:, :mixed]
        at = 3 * pixels[taps[0][row, :, None], taps[1][column, None, :]][..., None] + sources[:, None, None]
        weight = (weights[0][row, :, None] * weights[1][column, None, :])[..., None]
        weight = weight * np.take_along_axis(shares, sources, 1)[:, None, None]
        self._taps, self._weights = at.reshape(len(at), -1), weight.reshape(len(at), -1).astype(np.float32)
        if at.size == len(at):
            self._taps, self._weights = self._taps[:, 0], self._weights[:, 0]
        self._looks: tuple[float, float] | None = None
        self._offset, self._gain = fit.colours.offset[channel], fit.colours.gain
        self._place = places[0][row], places[1][column], channel
        self._source_moves = 3 * source_shifts @ (pixels[1, 0] - pixels[0, 0], pixels[0, 1] - pixels[0, 0])
        self._strides: tuple[int, ...] = ()
        # A sharp filter overshoots, and bytes are then cut off.
        self._white = (fit.colours.offset + 255 * fit.colours.matrix.sum(0))[channel] if weight.min() < 0 else None

    def passes(self, content: bytes, image: Array, memory: Array, tolerance: float) -> bool:
        """At the shift that fits best. `memory` has the image's values in the order in which they lie."""
        if image.strides != self._strides:
            self._lay_out(image)
        read = np.frombuffer(content, np.uint8)
        taps = self._moved_taps(read, memory) if len(self._source_moves) > 1 else self._taps
        taken = read.take(taps, mode="clip")
        expected = taken * self._weights if taken.ndim == 1 else np.einsum("ij,ij->i", taken, self._weights)
        # A render that has suddenly become darker, brighter, flatter or rougher is for the pixel rules.
        light = float(expected @ expected)
        before, self._looks = self._looks, (light, light - float(expected[3:] @ expected[:-3]))
        if before and not all(old <= _SUDDEN * new and new <= _SUDDEN * old for old, new in zip(before, self._looks)):
            return False
        expected += self._offset
        if self._white is not None:
            expected = expected.clip(self._offset, self._white)
        at = self._at
        if len(self._moves) > 1:
            few = _standing_out(expected)
            wrong = np.abs(memory.take(self._moves[:, None] + at[few]) - expected[few]).sum(1)
            places = self._moves[wrong.argsort()[:_LIKELY], None] + at
            at = places[np.abs(memory.take(places) - expected).sum(1).argmin()]
        expected -= memory.take(at)
        return bool(np.maximum.reduce(np.abs(expected, out=expected)) <= tolerance * self._gain)

    def _moved_taps(self, read: Array, memory: Array) -> Array:
        """To where the crop lies: first by one pixel of the read for each of a few points, and then by all of them."""
        seen = memory.take(self._at) - self._offset
        few = _standing_out(seen)
        taps, weights = (each.reshape(len(seen), -1)[few] for each in (self._taps, self._weights))
        rough = read.take(self._source_moves[:, None] + taps[:, 0], mode="clip") * weights.sum(1)
        moves = self._source_moves[np.abs(rough - seen[few]).sum(1).argsort()[: _LIKELY**2]]
        close = np.einsum("mij,ij->mi", read.take(moves[:, None, None] + taps, mode="clip"), weights)
        return np.asarray(self._taps + moves[np.abs(close - seen[few]).sum(1).argmin()])

    def _lay_out(self, image: Array) -> None:
        order = np.argsort([-abs(each) for each in image.strides], kind="stable")
        places = np.arange(image.size).reshape([image.shape[each] for each in order]).transpose(np.argsort(order))
        self._at, self._strides = places[self._place], image.strides
        self._moves = self._shifts @ (places[1, 0, 0], places[0, 1, 0])


def _standing_out(values: Array) -> Array:
    """The points that differ most from their neighbours, which settle where the picture lies."""
    return np.argpartition(np.abs(values[3:] - values[:-3]), -_FEW)[-_FEW:] + _EITHER_SIDE
