"""The first step of the fit: how well one picture fits each of several of its size, under each turn and channel order.

A picture is split into its brightness, which says how it is turned, and its tints, which say the order of its channels.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from render_check.frames.pixels import Array

# A turn, another order or another candidate explains a picture if it leaves no more than this share of the difference.
# Less will do where there is other evidence, or where much must be left over.
EXPLAINS, SOMEWHAT_EXPLAINS = 0.5, 0.8
# Of a picture's contrast. A smaller difference of tints is white balance, or a video's rounding.
_LEAST_TINT = 0.05
# In levels, so that the grain of a bare picture is not blown up.
_LEAST_CONTRAST = 2


class Turn(NamedTuple):
    upside_down: bool = False
    mirrored: bool = False
    # Rows and columns exchanged, after the two flips.
    transposed: bool = False

    def of(self, pictures: Array) -> Array:
        """Shaped (..., height, width, channels)."""
        flipped = pictures[..., :: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1, :]
        return flipped.swapaxes(-2, -3) if self.transposed else flipped

    def __str__(self) -> str:
        if self.transposed:
            return "turned by a quarter" if self.upside_down != self.mirrored else "mirrored along a diagonal"
        return ("as it is", "upside down", "mirrored", "turned by 180 degrees")[self.upside_down + 2 * self.mirrored]


# The plainest first.
TURNS = [Turn(*reversed(flags)) for flags in itertools.product((False, True), repeat=3)]
RGB, BGR = (0, 1, 2), (2, 1, 0)
ORDERS = [RGB, BGR, *(order for order in itertools.permutations(RGB) if order not in (RGB, BGR))]


class Differences(NamedTuple):
    """Root mean squares, between pictures whose brightness and contrast were made equal. Unrelated ones have 1.4."""

    # Shaped (candidates, turns), and (candidates, turns, orders).
    brightness: Array
    tints: Array

    @property
    def whole(self) -> Array:
        return np.asarray(np.hypot(self.brightness[..., None], self.tints))

    def turn(self, explains: float = EXPLAINS) -> int:
        """The plainest in TURNS, for the candidate that fits best."""
        return plainest(self.whole.min((0, 2)), explains)

    def order(self, candidate: int, turn: int) -> int:
        tints = self.tints[candidate, turn]
        return plainest(tints) if tints[0] > _LEAST_TINT else 0


def plainest(differences: Array, explains: float = EXPLAINS) -> int:
    """The first, unless another explains the picture; and of those that are about as good, again the first."""
    best = differences.min()
    if best >= explains * differences[0]:
        return 0
    return int(np.argmax(differences[1:] <= best + (differences[0] - best) / 20)) + 1


def levelled(pictures: Array) -> Array:
    """Each of unit contrast around 0."""
    values = pictures.astype(np.float32)
    values -= values.mean((-1, -2, -3), keepdims=True)
    return np.asarray(values / np.maximum(values.std((-1, -2, -3), keepdims=True), _LEAST_CONTRAST))


def differences(observed: Array, candidates: Array) -> Differences:
    """Of a picture of byte levels from some others, each as it is turned. Quarter turns count only for squares."""
    turns = TURNS if observed.shape[0] == observed.shape[1] else TURNS[:4]
    own, others = levelled(observed), levelled(candidates)
    # Turning the one picture back is less work than turning all the others.
    back = np.stack([Turn(*turn[:2]).of(own.swapaxes(0, 1) if turn.transposed else own) for turn in turns])
    a, b = (each.reshape(len(each), -1, 3).astype(np.float64) for each in (others, back))
    (bright_a, tint_a), (bright_b, tint_b) = ((x.mean(2), x - x.mean(2, keepdims=True)) for x in (a, b))
    count = a.shape[1]
    brightness = (bright_a**2).mean(1)[:, None] + (bright_b[0] ** 2).mean() - 2 * bright_a @ bright_b.T / count
    products = np.tensordot(tint_a, tint_b, (1, 1)).transpose(0, 2, 1, 3) / (3 * count)
    alike = products[..., np.array(ORDERS), np.arange(3)].sum(-1)
    tints = (tint_a**2).mean((1, 2))[:, None, None] + (tint_b[0] ** 2).mean() - 2 * alike
    return Differences(np.sqrt(brightness.clip(0)), np.sqrt(tints.clip(0)))
