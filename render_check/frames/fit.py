"""The fit that relates two pictures: a turn, a rectangle, the colours' order, gain and offset, and what is left over.

All pictures are height x width x channels. Which of several sources a picture shows is then one question: whose `error`
is least. Pictures of other sizes are compared as thumbnails, in which it does not matter what filter resized them.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Iterator, Tuple

import numpy as np

from render_check.frames.pixels import Array
from render_check.frames.turns import ORDERS, RGB, TURNS, Turn, plainest

# Top, bottom, left and right, as shares of the turned source. What lies outside 0 to 1 is padding.
Rectangle = Tuple[float, float, float, float]
WHOLE: Rectangle = (0, 1, 0, 1)
_THUMBNAIL = 32
# A frame's error is taken over one in this many rows, in turn.
_PHASES = 4
# In levels: what rounding leaves over, also that of a conversion to grey bytes.
ROUNDING = 0.6
# Every normalisation scales the channels alike, to within this.
_GAINS_APART = 0.1
# The lengths at which the search for a rectangle starts, along each axis. The last three are padded.
_LENGTHS = (1, 7 / 8, 3 / 4, 5 / 8, 1 / 2, 8 / 7, 4 / 3, 16 / 9)


@dataclass(frozen=True, eq=False)
class Fit:
    source_size: tuple[int, int]
    size: tuple[int, int]
    turn: Turn
    # None if the picture is the source pixel for pixel.
    rectangle: Rectangle | None
    # None for grey.
    order: tuple[int, ...] | None
    # From the source's channels to the picture's, shaped (source's, picture's).
    colours: Array
    offset: Array
    # In the source's levels, and as a share of the source's contrast.
    left_over: float
    share_left_over: float

    @functools.cached_property
    def gain(self) -> float:
        return float(self.colours.sum(0).mean())

    @functools.cached_property
    def _keeps_values(self) -> bool:
        return self.order == RGB and self.left_over == 0 and self.gain == 1

    def error(self, source: Array, picture: Array, frame: int | None = 0) -> float:
        """The cheap test, as a root mean square in the source's levels. Its rows move on with `frame`, or are all."""
        phase = None if frame is None else frame % _PHASES
        turned, rows = self.turn.of(source), slice(None) if phase is None else slice(phase, None, _PHASES)
        if source.shape[:2] != self.source_size or picture.shape != (*self.size, self.colours.shape[1]):
            return math.inf
        if self.rectangle:
            expected, seen = _thumbnails(turned, picture, self.rectangle, phase)
        else:
            expected, seen = turned[rows], picture[rows]
            if self._keeps_values and expected.tobytes() == seen.tobytes():
                return 0.0
        wrong = (
            expected.astype(np.float32).reshape(-1, len(self.colours)) @ self.colours + self.offset
        ).ravel() - seen.ravel()
        error = math.sqrt(np.square(wrong / self.gain).mean())
        return error if error == error else math.inf

    def __str__(self) -> str:
        words = [str(self.turn)] if self.turn != Turn() else []
        if self.rectangle:
            edges = np.array(self.rectangle) * (1, -1, 1, -1) + (0, 1, 0, 1)
            words += [
                word for word, holds in (("cropped", edges.max() > 0.01), ("padded", edges.min() < -0.01)) if holds
            ]
            words.append(f"to {self.size[1]}x{self.size[0]}" if self.size != self.source_size else "")
        words.append("grey" if self.order is None and len(self.colours) == 3 else "")
        words.append(
            "".join("RGB"[each] for each in self.order) if self.order not in (None, RGB) and self.order else ""
        )
        return ", ".join(filter(None, words)) or "as rendered"


def fit(source: Array, picture: Array) -> Fit | None:
    """Pixel for pixel, under the plainest turn that fits. None if their sizes allow no such fit."""
    step = max(1, picture.shape[0] * picture.shape[1] // _THUMBNAIL**2 // 4) | 1
    seen = picture.reshape(-1, picture.shape[2])[::step]
    fits = []
    for turn in TURNS:
        if (turned := turn.of(source)).shape[:2] == picture.shape[:2]:
            fits.append(_of_colours(source, picture, turn, None, turned.reshape(-1, source.shape[2])[::step], seen))
            if fits[-1].error(source, picture) == 0:
                break
    return _plainest_of(fits) if fits else None


def fit_rectangle(source: Array, picture: Array) -> Fit:
    """Through any resize, crop or padding. It takes some tenths of a second."""
    from scipy.optimize import least_squares  # slow to import

    def refined(turn: Turn, start: Rectangle) -> Iterator[Fit]:
        def wrong(rectangle: Array) -> Array:
            weights = _cells(grey.shape[:2], picture.shape[:2], tuple(rectangle))
            return _unexplained(weights[0] @ grey @ weights[1].T, seen, np.outer(*map(_is_inside, weights))).ravel()

        grey = turn.of(source).mean(2)
        seen = _thumbnails(picture, picture, WHOLE)[1].mean(2)
        found = least_squares(wrong, start, x_scale=0.01, diff_step=None, max_nfev=20).x
        sides = np.repeat(grey.shape, 2)
        for rectangle in (WHOLE, tuple(np.round(found * sides) / sides), tuple(found)):
            expected, cells = _thumbnails(turn.of(source), picture, rectangle)
            if expected.size:
                flat = (each.reshape(-1, each.shape[2]) for each in (expected, cells))
                yield _of_colours(source, picture, turn, rectangle, *flat)

    starts = sorted((_best_start(turn.of(source), picture), turn) for turn in TURNS)[:3]
    by_turn = [
        _plainest_of(list(refined(turn, start)), 0.9)
        for (_, start), turn in sorted(starts, key=lambda each: TURNS.index(each[1]))
    ]
    return _plainest_of(by_turn)


def _plainest_of(fits: list[Fit], *explains: float) -> Fit:
    return fits[plainest(np.array([each.left_over for each in fits]) + ROUNDING / 100, *explains)]


def _of_colours(source: Array, picture: Array, turn: Turn, rectangle: Rectangle | None, x: Array, y: Array) -> Fit:
    """`x` and `y` are rows of the two pictures' values at the same places."""
    x, y = x.astype(np.float64), np.nan_to_num(y.astype(np.float64), nan=0, posinf=0, neginf=0)
    across, seen, fits = x - x.mean(0), y - y.mean(0), []
    for order in ORDERS if y.shape[1] == x.shape[1] == 3 else [None]:
        if order is None:
            colours = np.linalg.lstsq(across, seen, rcond=1e-6)[0]
        else:
            # Bytes keep black at 0 in each channel alike, and floats may have been normalised.
            ordered, centre = x[:, order], (0 if picture.dtype.kind == "f" else None)
            own, other = ordered - ordered.mean(centre), y - y.mean(centre)
            gain = (own * other).sum() / max(np.square(own).sum(), 1e-9)
            gains = np.divide(
                (own * other).sum(0), np.square(own).sum(0), out=np.full(3, gain), where=own.any(0) & (centre == 0)
            )
            colours = np.eye(3)[:, order] * gains.clip(*sorted((gain * (1 - _GAINS_APART), gain * (1 + _GAINS_APART))))
        offset = (y - x @ colours).mean(0 if order is None or picture.dtype.kind == "f" else None) + np.zeros(
            y.shape[1]
        )
        gain = colours.sum(0).mean()
        left_over = round(math.sqrt(np.square(x @ colours + offset - y).mean()) / gain, 6) if gain > 0 else math.inf
        colours, offset = (
            (colours.round(), offset.round()) if not left_over and round(gain, 6) == 1 else (colours, offset)
        )
        sizes = source.shape[:2], picture.shape[:2]
        fits.append(
            Fit(*sizes, turn, rectangle, order, colours.astype(np.float32), offset.astype(np.float32), left_over, 0)
        )
        if not left_over:
            break
    best = _plainest_of(fits)
    return replace(best, share_left_over=best.left_over / max(float(across.std()), 1e-9))


def _weights(start: float, end: float, cells: int, side: int) -> Array:
    """The share of each cell that each pixel covers. Those of a cell that reaches outside add up to less than 1."""
    edges, pixels = np.linspace(start * side, end * side, cells + 1), np.arange(side)
    overlap = np.minimum(edges[1:, None], pixels + 1) - np.maximum(edges[:-1, None], pixels)
    return np.asarray(overlap.clip(0) * cells / max((end - start) * side, 1e-9))


def _is_inside(weights: Array) -> Array:
    return np.asarray(weights.sum(-1) > 0.999)


def _cells(source: tuple[int, ...], picture: tuple[int, ...], rectangle: tuple[float, ...]) -> list[Array]:
    counts = [min(_THUMBNAIL, max(side // 2, 2)) for side in picture]
    return [_weights(rectangle[2 * axis], rectangle[2 * axis + 1], counts[axis], source[axis]) for axis in (0, 1)]


@functools.lru_cache(maxsize=256)
def _shrinking(
    source: tuple[int, ...], picture: tuple[int, ...], rectangle: Rectangle, phase: int | None
) -> list[tuple[Array, ...]]:
    """For each of the two, the rows needed and the weights down and across. Cells of padding are left out."""
    both = _cells(source, picture, rectangle), _cells(picture, picture, WHOLE)
    rows, columns = (np.flatnonzero(_is_inside(each)) for each in both[0])
    rows = rows if phase is None else rows[phase::_PHASES]
    needed = [np.flatnonzero(down[rows].any(0)) for down, _ in both]
    return [
        (own, down[rows][:, own].astype(np.float32), across[columns].astype(np.float32))
        for own, (down, across) in zip(needed, both)
    ]


def _thumbnails(turned: Array, picture: Array, rectangle: Rectangle, phase: int | None = None) -> list[Array]:
    ways = _shrinking(turned.shape[:2], picture.shape[:2], rectangle, phase)
    return [
        across
        @ (down @ image[rows].astype(np.float32).reshape(len(rows), image[0].size)).reshape(len(down), *image.shape[1:])
        for image, (rows, down, across) in zip((turned, picture), ways)
    ]


def _unexplained(expected: Array, seen: Array, is_inside: Array) -> Array:
    """After the best gain and offset, as shares of the contrast, over the last two axes."""

    def levelled(values: Array) -> Array:
        count = np.maximum(is_inside.sum((-1, -2), keepdims=True), 1)
        centred = (values - (values * is_inside).sum((-1, -2), keepdims=True) / count) * is_inside
        return np.asarray(centred / np.maximum(np.sqrt(np.square(centred).sum((-1, -2), keepdims=True)), 1e-9))

    return levelled(expected) - levelled(seen)


def _best_start(turned: Array, picture: Array) -> tuple[float, Rectangle]:
    places = {length: (0.5,) if length >= 1 else np.linspace(0, 1, 5) for length in _LENGTHS}
    spans = [((1 - length) * at, (1 - length) * at + length) for length, some in places.items() for at in some]
    side = _THUMBNAIL // 2
    down, across = (np.array([_weights(*span, side, size) for span in spans]) for size in turned.shape[:2])
    expected = np.einsum("aiw,bjw->abij", down @ turned.mean(2), across, optimize=True)
    seen = _weights(0, 1, side, picture.shape[0]) @ picture.mean(2) @ _weights(0, 1, side, picture.shape[1]).T
    inside = _is_inside(down)[:, None, :, None] & _is_inside(across)[None, :, None, :]
    errors = np.square(_unexplained(expected, seen, inside)).sum((2, 3))
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    return float(errors.min()), (*spans[row], *spans[column])
