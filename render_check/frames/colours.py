"""How the colours of one picture follow from another's: an order of channels or a mixture, a gain and an offset."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from render_check.frames.pixels import Array
from render_check.frames.turns import ORDERS, plainest

# In levels: what rounding leaves over, also that of a conversion to grey bytes.
ROUNDING = 0.6
# Every normalisation scales the channels alike, to within this.
_GAINS_APART = 0.25
# In levels. What is much further from a mixture of the channels than this is no other shade, but another thing.
_BENDING = 16
# Times the ratio of the two pictures' contrasts.
_MOST_GAIN = 4
_ORDERS = np.array(ORDERS)
_TURNS = np.eye(3)[_ORDERS].swapaxes(1, 2)


class Colours(NamedTuple):
    # None for grey, and for any other mixture of the channels.
    order: tuple[int, ...] | None
    # From the source's channels to the picture's, shaped (source's, picture's).
    matrix: Array
    offset: Array
    # Of the picture, for one level of the source.
    gain: float

    @property
    def is_mixture(self) -> bool:
        return self.order is None and len(self.matrix) == 3

    @property
    def is_grey(self) -> bool:
        """Whether all the picture's channels are the same mixture of a colour source's."""
        return self.is_mixture and bool(np.ptp(self.matrix, axis=1).max() < 0.1 * self.gain)

    def of(self, values: Array) -> Array:
        return np.asarray(values @ self.matrix + self.offset)


def fit_colours(x: Array, y: Array, *, may_be_normalised: bool) -> Colours:
    """`x` and `y` are rows of the two pictures' values at the same places. A minority of outliers does no harm."""
    x, y = x.astype(np.float64), np.nan_to_num(y.astype(np.float64), nan=0, posinf=0, neginf=0)
    keep = np.ones(len(x), bool)
    for _ in range(3):
        colours = _least_squares(x[keep], y[keep], may_be_normalised)
        wrong = np.abs(colours.of(x) - y).sum(1) / y.shape[1]
        near = wrong <= 3 * np.partition(wrong, len(wrong) // 2)[len(wrong) // 2] + 2 * abs(colours.gain)
        if np.count_nonzero(near != keep) <= len(keep) // 100:
            break
        keep = near
    return colours


def bent(expected: Array, seen: Array) -> Array:
    """Nearer to `seen` by a smooth change of each colour, as a turn of the hue or a gamma is. Both are in levels."""
    values, wrong = expected.reshape(-1, expected.shape[2]), np.nan_to_num(seen - expected).reshape(-1, seen.shape[2])
    values = (values - values.sum(0) / len(values)) / 128
    pairs = np.abs(values - np.roll(values, 1, 1))
    terms = np.hstack([np.ones_like(values[:, :1]), values, values * values, values * np.abs(values), pairs])
    some, aims = (each[:: len(terms) // 1000 | 1].astype(np.float64) for each in (terms, wrong))
    left = np.abs(aims).sum(1)
    for _ in range(3):
        trusted = some / (1 + np.square(left / (3 * _BENDING)))[:, None] ** 2
        # A fit of nearly no gain has huge levels, beside which a fixed damping would be lost in rounding.
        own = trusted.T @ some
        bend = np.linalg.solve(own + np.eye(len(own)) * (1 / 20 + 1e-12 * own.trace()), trusted.T @ aims)
        left = np.abs(some @ bend - aims).sum(1)
    return np.asarray(expected + (terms @ bend.astype(np.float32)).reshape(seen.shape))


def _least_squares(x: Array, y: Array, may_be_normalised: bool) -> Colours:
    means = x.sum(0) / len(x), y.sum(0) / len(x)
    a, b = x - means[0], y - means[1]
    own, shared, spread = a.T @ a / len(x), a.T @ b / len(x), np.einsum("ij,ij->", b, b) / len(x)
    # What the source does not show, such as the tints of a grey scene, is taken to mix evenly.
    matrices = np.linalg.solve(own + np.eye(len(own)) * (own.trace() * 1e-7 + 1e-12), shared)[None]
    offsets, orders = means[1] - means[0] @ matrices, ORDERS if x.shape[1] == y.shape[1] == 3 else []
    if orders:
        variances, products, levels = own.diagonal()[_ORDERS], shared[_ORDERS, range(3)], means[0][_ORDERS]
        # Bytes keep black at one level in each channel, and floats may have been normalised channel by channel.
        apart = [(each - each.sum() / 3) * (not may_be_normalised) for each in means]
        gains = (products.sum(1) + apart[0][_ORDERS] @ apart[1]) / max(own.trace() + apart[0] @ apart[0], 1e-9)
        gains = gains[:, None].repeat(3, 1)
        if may_be_normalised:
            reach = abs(gains) * _GAINS_APART
            gains = np.where(variances > 1, products / variances.clip(1), gains).clip(gains - reach, gains + reach)
        shifts = means[1] - levels * gains
        shifts = shifts if may_be_normalised else shifts.sum(1, keepdims=True).repeat(3, 1) / 3
        matrices, offsets = np.vstack([_TURNS * gains[:, None], matrices]), np.vstack([shifts, offsets])
    left = spread + (matrices * (own @ matrices - 2 * shared)).sum((1, 2))
    left += np.square(means[0] @ matrices + offsets - means[1]).sum(1)
    contrast = math.sqrt(spread / max(own.trace(), 1e-9))
    # Where all tints are alike, a mixture can have any gain, and a huge one makes what is left over look small.
    if orders and matrices[-1].sum(0).mean() > _MOST_GAIN * contrast:
        left = left[:-1]
    best = plainest(np.sqrt(left.clip(0)) + contrast * ROUNDING + 1e-12)
    order, matrix, offset = [*orders, None][best], matrices[best], offsets[best]
    gain = float(matrix.sum(0).mean())
    if order and not may_be_normalised and abs(gain - 1) < 0.01 and np.abs(offset).max() < 1:
        matrix, offset, gain = matrix.round(), offset * 0, 1
    return Colours(order, matrix.astype(np.float32), offset.astype(np.float32), gain)
