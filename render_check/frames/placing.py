"""Finding the rectangle of one grey picture that another shows, whatever their sizes, brightness and contrast."""

from __future__ import annotations

import functools
from typing import Tuple

import numpy as np

from render_check.frames.pixels import Array
from render_check.frames.resampling import AREA, Filter, inside, weights

# Top, bottom, left and right, as shares of the source. What lies outside 0 to 1 is padding.
Rectangle = Tuple[float, float, float, float]
WHOLE: Rectangle = (0, 1, 0, 1)
SLIGHT_CROPS: list[Rectangle] = [
    (top, top + 0.9, left, left + 0.9) for top in (0.01, 0.05, 0.09) for left in (0.01, 0.05, 0.09)
]
# The coarse search compares thumbnails of this side, cut from a source of that side.
_COARSE, _COARSE_SOURCE = 16, 48
# The lengths that it tries along each axis. Those over 1 are padded.
_LENGTHS = (1, 0.94, 0.875, 0.8, 0.72, 0.64, 0.56, 0.5, 1.07, 8 / 7, 1.25, 4 / 3, 1.5, 16 / 9)
# A shift is looked for this far each way, as a share of the side, at so many places and by so many points,
# of which so many are kept.
_FURTHEST_SHIFT, _SHIFTS, _POINTS, _KEPT = 0.15, 25, 160, 136
# Where those places are more than a pixel apart, this many of the best are looked at more closely.
_BEST_SHIFTS = 6


def thumbnail(grey: Array, height: int, width: int) -> Array:
    return np.asarray(weights(0, 1, height, grey.shape[0]) @ grey @ weights(0, 1, width, grey.shape[1]).T)


@functools.lru_cache(maxsize=1)
def _spans() -> tuple[list[tuple[float, float]], Array, Array]:
    """Along one axis: the spans, the weights of their cells, and which of those are not padding."""
    spans = [(0.0, 1.0), *((shift, 1 + shift) for shift in (-0.1, -0.05, 0.05, 0.1))]
    for length in _LENGTHS[1:]:
        places = np.linspace(0, 1, 2 * round((1 - length) * 10) + 1 if length < 0.9 else 3)
        spans += [((1 - length) * at, (1 - length) * at + length) for at in places]
    within = np.array([inside(*span, _COARSE) for span in spans], np.float32)
    return spans, np.array([weights(*span, _COARSE, _COARSE_SOURCE) for span in spans]) * within[..., None], within


def coarse_rectangle(source: Array, picture: Array) -> tuple[float, Rectangle]:
    """The best of some thousands, after its correlation. The sums for all of them are a few products of matrices."""
    spans, cells, within = _spans()
    ours, seen = (
        (thumb := thumbnail(each, side, side)) - thumb.mean()
        for each, side in ((source, _COARSE_SOURCE), (picture, _COARSE))
    )

    def pairs(a: Array, b: Array) -> Array:
        return np.asarray(a.reshape(len(a), -1) @ b.reshape(len(b), -1).T)

    rows, count = cells @ ours, pairs(within.sum(1), within.sum(1))
    total, seen_total = pairs(rows.sum(1), cells.sum(1)), within @ seen @ within.T
    spread = pairs(rows.swapaxes(1, 2) @ rows, cells.swapaxes(1, 2) @ cells) - total**2 / count
    seen_spread = within @ seen**2 @ within.T - seen_total**2 / count
    # A rectangle that leaves most of the picture's contrast on the padding has explained little.
    least = [max(np.square(each).mean() * _COARSE**2 / 50, 1e-12) for each in (ours, seen)]
    scale = np.sqrt(np.maximum(spread, least[0]) * np.maximum(seen_spread, least[1]))
    scores = (pairs(rows, seen @ cells) - total * seen_total / count) / scale
    # Where an axis shows nothing, as along a horizon, all of it is the plainest answer.
    is_whole = np.arange(len(spans)) == 0
    row, column = np.unravel_index((scores + 1e-3 * (1 * is_whole[:, None] + is_whole)).argmax(), scores.shape)
    return float(scores[row, column]), (*spans[row], *spans[column])


def refined(
    source: Array, picture: Array, start: Rectangle, how: Filter = AREA, *, keeps_size: bool = False, rounds: int = 8
) -> tuple[float, Rectangle]:
    """By Gauss-Newton steps in which outliers count for little. First comes what is left over, as a share."""
    moves = np.array([[1, 1, 0, 0], [0, 0, 1, 1]] if keeps_size else np.eye(4))
    rectangle, hair, left = np.array(start, float), 0.05 / max(picture.shape), 1.0

    def axis(rectangle: Array, at: int) -> Array:
        return weights(rectangle[2 * at], rectangle[2 * at + 1], picture.shape[at], source.shape[at], how)

    for _ in range(rounds):
        down, across = axis(rectangle, 0), axis(rectangle, 1)
        within = np.outer(*(inside(rectangle[2 * at], rectangle[2 * at + 1], picture.shape[at], 1) for at in (0, 1)))
        if within.sum() < picture.size / 4:
            return 2, start
        rows, columns = down @ source, source @ across.T
        now = rows @ across.T
        slopes = [
            (
                axis(rectangle + hair * move, 0) @ columns
                if move[:2].any()
                else rows @ axis(rectangle + hair * move, 1).T
            )
            - now
            for move in moves
        ]
        terms = np.stack([(now - now[within].mean()), *slopes, np.ones_like(now)], -1)[within].astype(float)
        seen, trust = picture[within], np.ones(len(terms))
        for _ in range(3):
            normal = terms.T @ (terms * trust[:, None])
            # An edge that nothing in the picture places stays where it is.
            normal[1:-1, 1:-1] += np.eye(len(moves)) * (normal.diagonal()[1:-1].max() / 1000)
            answer = np.linalg.lstsq(normal, terms.T @ (seen * trust), rcond=None)[0]
            wrong = np.abs(terms @ answer - seen)
            trust = 1 / (1 + np.square(wrong / (2 * np.median(wrong) + seen.std() / 10 + 1e-12)))
        if answer[0] <= 0:
            return 2, start
        left = float(wrong.mean() / max(np.abs(seen - seen.mean()).mean(), 1e-12))
        step = (answer[1:-1] / answer[0] * hair).clip(-1 / _COARSE, 1 / _COARSE) @ moves
        rectangle += step
        if np.abs(step).max() < hair / 2 or (rectangle[1::2] - rectangle[::2]).min() < 0.2:
            break
    return left, (rectangle[0], rectangle[1], rectangle[2], rectangle[3])


def shifted(source: Array, picture: Array, last: Rectangle) -> Rectangle:
    """A rectangle of the same size as `last`, to the source's nearest pixel or so, by points on the picture's edges."""
    steps = np.abs(picture - np.roll(picture, 1, 0)) + np.abs(picture - np.roll(picture, 1, 1))
    # The sharpest edges may be a cut-out's, so they count no more than others, and bare stretches count a little.
    chances = np.minimum(steps, 3 * steps.mean())
    total = np.cumsum(chances + chances.mean() / 4 + 1e-9, dtype=float)
    points = np.unravel_index(np.searchsorted(total, np.arange(_POINTS) * 0.618034 % 1 * total[-1]), picture.shape)
    seen, lengths = picture[points], np.diff(last)[::2] * source.shape

    def best_among(starts: list[Array], count: int) -> list[tuple[float, int, int]]:
        rows, columns = (
            (own[:, None] + (at + 0.5) * length / size).astype(int).clip(0, side - 1)
            for own, at, length, size, side in zip(starts, points, lengths, picture.shape, source.shape)
        )
        ours = source.take(rows[:, None] * source.shape[1] + columns).reshape(-1, _POINTS)
        each, aim = _standard(ours), _standard(seen)
        # A cut-out fits worst wherever the picture lies, and would draw it towards whatever has its colour.
        best = each[(each @ aim).argmax()]
        kept = np.abs(aim - best * (best @ aim)).argsort()[:_KEPT]
        scores = _standard(ours[:, kept]) @ _standard(seen[kept])
        return [
            (scores[at], starts[0][at // len(columns)], starts[1][at % len(columns)])
            for at in np.argsort(-scores)[:count]
        ]

    spare = source.shape - lengths
    reach = np.where(spare > 1, spare / 2 + 1, _FURTHEST_SHIFT * np.array(source.shape))
    strides = -(-2 * reach // (_SHIFTS - 1))
    starts = [
        round(room / 2) + step * np.arange(-(far // step), far // step + 1)
        for room, far, step in zip(spare, reach, strides)
    ]
    found = best_among(starts, 1 if strides.max() == 1 else _BEST_SHIFTS)
    if strides.max() > 1:
        around = [np.arange(1 - step, step) for step in strides]
        found = [best_among([top + around[0], left + around[1]], 1)[0] for _, top, left in found]
    top, left = np.divide(max(found)[1:], source.shape).tolist()
    return top, top + last[1] - last[0], left, left + last[3] - last[2]


def _standard(rows: Array) -> Array:
    """With a mean of 0 and a length of 1, so that the product of two is their correlation."""
    rows = rows - rows.mean(-1, keepdims=True)
    return np.asarray(rows / np.sqrt(np.einsum("...j,...j->...", rows, rows) + 1e-12)[..., None])


def snapped(rectangle: Rectangle, source: tuple[int, ...], picture: tuple[int, ...]) -> list[Rectangle]:
    """What a program may have meant: a crop of whole pixels before the resize, or one after it."""
    found, sides, counts = np.array(rectangle), np.repeat(source, 2), np.array(picture)
    resized = np.maximum((counts / (found[1::2] - found[::2])).round(), 1)
    first = (found[::2] * resized).round()
    after = np.stack([first, first + counts], 1).ravel() / resized.repeat(2)
    return [tuple(each.tolist()) for each in ((found * sides).round() / sides, after)]
