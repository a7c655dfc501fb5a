"""The fit that relates two pictures: a turn, a rectangle and its filter, the colours, and what is left over.

All pictures are height x width x channels. Which of several sources a picture shows is then one question: which of them
leaves least over.
"""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import Iterable, NamedTuple, Sequence

import numpy as np

from render_check.frames import placing
from render_check.frames.arrays import is_one_colour
from render_check.frames.colours import ROUNDING, Colours, fit_colours
from render_check.frames.pixels import Array
from render_check.frames.placing import WHOLE, Rectangle
from render_check.frames.resampling import AREA, FILTERS, NEAREST, SMOOTH, Filter, inside, resampled, shrunk, weights
from render_check.frames.turns import RGB, SOMEWHAT_EXPLAINS, TURNS, Turn, plainest

# A picture is compared at no more than this many rows and columns. Which ones, moves on with a phase.
_MOST_LINES = 96
_THUMBNAIL, _CELLS = 32, 12
# The filter of a crop reached no further than the crop, and a later JPEG smears padding, over this many pixels.
_MARGIN = 2
_MOST_COLOUR_SAMPLES = 1500
# In levels. A pixel that is further off counts no more, so that a blanked block does not decide between two fits.
_PLAINLY_WRONG = 24
# Of a thumbnail's contrast. A chequered floor has many rectangles that fit this roughly, so more starts are then tried.
_ROUGH = 0.1


class Lines(NamedTuple):
    """The rows or the columns of the picture that are compared, and the weights of the source's for each."""

    places: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Fit:
    source_size: tuple[int, ...]
    size: tuple[int, ...]
    turn: Turn
    rectangle: Rectangle
    filter: Filter
    colours: Colours
    # A mean, in the source's levels and as a share of the source's contrast.
    left_over: float = 0
    share_left_over: float = 0

    @property
    def turned_size(self) -> tuple[int, ...]:
        return self.source_size[::-1] if self.turn.transposed else self.source_size

    @functools.cached_property
    def is_pixel_for_pixel(self) -> bool:
        edges = np.array(self.rectangle) * np.repeat(self.turned_size, 2)
        return bool(np.abs([*(edges - edges.round()), *(edges[1::2] - edges[::2] - self.size)]).max() < 1e-6)

    @property
    def covered(self) -> float:
        """The share of the picture that is no padding."""
        spans = self.rectangle[:2], self.rectangle[2:]
        return math.prod((min(end, 1) - max(start, 0)) / (end - start) for start, end in spans)

    def has_size_of(self, other: Fit) -> bool:
        return bool(np.allclose(*(np.diff(each.rectangle)[::2] for each in (self, other))))  # type: ignore[arg-type]

    def lines(self, phase: int = 0) -> tuple[Lines, Lines]:
        margin, spans = _MARGIN * (not self.is_pixel_for_pixel), (self.rectangle[:2], self.rectangle[2:])
        down, across = (
            _lines(*span, count, side, self.filter, margin, phase % -(-count // _MOST_LINES))
            for span, count, side in zip(spans, self.size, self.turned_size)
        )
        return down, across

    def sampled(self, source: Array, phase: int = 0) -> Array:
        """The source at the picture's lines, in its own colours."""
        down, across = self.lines(phase)
        if self.is_pixel_for_pixel:
            rows = self.turn.of(source).take(down.weights.argmax(1), 0)
            return np.asarray(rows.take(across.weights.argmax(1), 1), np.float32)
        # Turning the weights is less work than turning the source.
        rows, columns = (across.weights, down.weights) if self.turn.transposed else (down.weights, across.weights)
        rows, columns = rows[:, :: 1 - 2 * self.turn.upside_down], columns[:, :: 1 - 2 * self.turn.mirrored]
        values = resampled(source, np.ascontiguousarray(rows), np.ascontiguousarray(columns))
        values = values.clip(0, 255) if source.dtype == np.uint8 else values
        return values.swapaxes(0, 1) if self.turn.transposed else values

    def seen(self, picture: Array, phase: int = 0) -> Array:
        down, across = self.lines(phase)
        return picture[down.places].take(across.places, 1).astype(np.float32)

    def recoloured(self, source: Array, picture: Array) -> Fit:
        """The same place, with the colours that fit best."""
        x, y = self.sampled(source), self.seen(picture)
        if min(y.shape[:2]) < 2 or is_one_colour(y):
            return replace(self, left_over=math.inf, share_left_over=math.inf)
        # Flat stretches say no more than their edges do, and may have been blanked or have burnt out.
        lit = y.sum(2)
        telling = np.flatnonzero((lit != np.roll(lit, 1, 0)) & (lit != np.roll(lit, 1, 1)))
        telling = telling if len(telling) > _THUMBNAIL else np.arange(lit.size)
        x, y = (each.reshape(lit.size, -1) for each in (x, y))
        some = telling[:: len(telling) // _MOST_COLOUR_SAMPLES + 1]
        colours = fit_colours(x[some], y[some], may_be_normalised=picture.dtype.kind == "f")
        if not colours.gain > 0:
            return replace(self, left_over=math.inf, share_left_over=math.inf)
        wrong = np.fmin(np.abs(colours.of(x) - y) / colours.gain, _PLAINLY_WRONG)
        # Where the filter is not quite right, edges alone give too little contrast.
        if wrong.mean() > ROUNDING and len(near := np.flatnonzero(wrong.max(1) < _PLAINLY_WRONG)) > _THUMBNAIL:
            near = near[:: len(near) // _MOST_COLOUR_SAMPLES + 1]
            other = fit_colours(x[near], y[near], may_be_normalised=picture.dtype.kind == "f")
            others = np.fmin(np.abs(other.of(x) - y) / max(other.gain, 1e-12), _PLAINLY_WRONG)
            colours, wrong = (other, others) if others.mean() < wrong.mean() else (colours, wrong)
        left = float(wrong.mean())
        contrast = max(float(np.minimum(np.abs(x - x.sum(0) / len(x)), _PLAINLY_WRONG).mean()), 1e-9)
        share = left / contrast
        if left > 4 * ROUNDING:  # grain evens out over cells
            a, b = (shrunk(each.reshape(*lit.shape, -1), _CELLS, _CELLS).sum(2).ravel() for each in (colours.of(x), y))
            share = min(share, 2 - 2 * _correlation(a, b))
        return replace(self, colours=colours, left_over=left, share_left_over=share)

    def shifted(self, source: Array, picture: Array) -> list[Fit]:
        """The same fit at the places that suit this picture best, as after a random crop."""
        ours, seen = _grey(self.turn.of(source)), _grey(picture)
        rectangles = [placing.shifted(ours, seen, self.rectangle)]
        if not self.is_pixel_for_pixel:
            thumbnail = placing.thumbnail(seen, *_cells(seen))
            found = placing.refined(ours, thumbnail, rectangles[0], keeps_size=True, rounds=3)[1]
            size = self.rectangle[1] - self.rectangle[0], self.rectangle[3] - self.rectangle[2]
            corners = placing.snapped(found, ours.shape, seen.shape)
            rectangles = [(top, top + size[0], left, left + size[1]) for top, _, left, _ in corners]
        return [replace(self, rectangle=each) for each in dict.fromkeys(rectangles)]

    def stretched(self, source: Array, picture: Array) -> list[Fit]:
        """The same with any size too, as after a random resized crop."""
        ours, seen = _grey(self.turn.of(source)), _grey(picture)
        thumbnail = placing.thumbnail(seen, *_cells(seen))
        found = placing.refined(ours, thumbnail, placing.coarse_rectangle(ours, thumbnail)[1])[1]
        return [replace(self, rectangle=each) for each in placing.snapped(found, ours.shape, seen.shape)]

    def __str__(self) -> str:
        words = [str(self.turn) if self.turn != Turn() else ""]
        edges = np.array(self.rectangle) * (1, -1, 1, -1) + (0, 1, 0, 1)
        words += ["cropped" if edges.max() > 0.005 else "", "padded" if edges.min() < -0.005 else ""]
        if not self.is_pixel_for_pixel or self.size != self.turned_size:
            words.append(f"{'' if self.is_pixel_for_pixel else 'resized '}to {self.size[1]}x{self.size[0]}")
        order = self.colours.order
        if self.colours.is_mixture:
            words.append("grey" if self.colours.is_grey else "recoloured")
        words.append("".join("RGB"[each] for each in order) if order and order != RGB else "")
        return ", ".join(filter(None, words)) or "as rendered"


@functools.lru_cache(maxsize=256)
def _lines(start: float, end: float, count: int, side: int, how: Filter, margin: int, phase: int) -> Lines:
    within = inside(start, end, count, margin)
    within[: margin * (start > 1e-6)] = within[count - margin * (end < 1 - 1e-6) :] = False
    if how in NEAREST:  # where two pixels are equally near, each library's rounding decides
        centres = (start + (np.arange(count) + how.centre) * (end - start) / count) * side
        is_tie = np.abs(centres - centres.round()) < 1e-4
        within &= ~is_tie | (is_tie.mean() > 0.4)
    places = np.flatnonzero(within)[phase :: -(-count // _MOST_LINES)]
    return Lines(places, weights(start, end, count, side, how, places))


def _grey(picture: Array) -> Array:
    return np.nan_to_num(picture.astype(np.float32) @ np.ones(picture.shape[2], np.float32), posinf=0, neginf=0)


def _correlation(a: Array, b: Array) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b) / max(math.sqrt(float(a @ a) * float(b @ b)), 1e-30)


def _cells(grey: Array) -> list[int]:
    return [min(_THUMBNAIL, max(side // 2, 2)) for side in grey.shape]


def _unfitted(source: Array, picture: Array, turn: Turn, rectangle: Rectangle = WHOLE) -> Fit:
    colours = Colours(None, np.zeros((source.shape[2], picture.shape[2])), np.zeros(1), 1)
    return Fit(source.shape[:2], picture.shape[:2], turn, rectangle, AREA, colours)


def plainest_fit(fits: Iterable[Fit], explains: float = SOMEWHAT_EXPLAINS) -> Fit:
    """They come with the plainest first. No more are made once one leaves only rounding over."""
    tried = []
    for each in fits:
        tried.append(each)
        if each.left_over < ROUNDING / 2:
            break
    return tried[plainest(np.minimum([each.left_over for each in tried], _PLAINLY_WRONG) + ROUNDING / 10, explains)]


def fit_whole(source: Array, picture: Array) -> Fit | None:
    """Pixel for pixel, under the plainest turn that fits. None if their sizes or their looks allow no such fit."""
    if not (turns := [turn for turn in TURNS if turn.of(source).shape[:2] == picture.shape[:2]]):
        return None
    own, seen = (shrunk(_grey(each)[..., None], _THUMBNAIL, _THUMBNAIL) for each in (source, picture))
    fits = []
    for turn in turns:
        if _correlation(seen.ravel(), turn.of(own).ravel()) > SOMEWHAT_EXPLAINS:
            fits.append(fit := _unfitted(source, picture, turn).recoloured(source, picture))
            # In a bare scene every turn leaves little over on average, so it is the worst pixel that tells.
            wrong = (
                np.abs(fit.colours.of(fit.sampled(source)) - fit.seen(picture)) if fit.left_over < ROUNDING else None
            )
            if wrong is not None and wrong.max() <= 4 * ROUNDING * fit.colours.gain:
                return fit
    return plainest_fit(fits) if fits else None


def fit_rectangle(sources: Sequence[Array], picture: Array, turns: Sequence[Turn] = TURNS) -> tuple[int, Fit]:
    """Through any resize, crop or padding, from the source that fits best. It takes some hundredths of a second."""
    crops: dict[int, list[Fit]] = {}
    for number, source in enumerate(sources):
        if min(spare := np.subtract(source.shape[:2], picture.shape[:2])) >= 0:
            (top, left), (bottom, right) = np.divide([spare // 2, spare // 2 + picture.shape[:2]], source.shape[:2])
            middle = _unfitted(source, picture, turns[0], (top, bottom, left, right))
            crops[number] = [each.recoloured(source, picture) for each in (middle, *middle.shifted(source, picture))]
            crop = plainest_fit(crops[number])
            if max(crop.left_over, crop.share_left_over * _PLAINLY_WRONG) < ROUNDING / 2:
                return number, crop
    seen, greys = _grey(picture), [_grey(each)[..., None] for each in sources]
    small = [placing.thumbnail(each[..., 0], *(min(side, 4 * _THUMBNAIL) for side in each.shape[:2])) for each in greys]
    thumbnail, pairs = placing.thumbnail(seen, *_cells(seen)), list(itertools.product(range(len(sources)), turns))
    turned = [np.ascontiguousarray(turn.of(small[number][..., None])[..., 0]) for number, turn in pairs]
    coarse = [placing.coarse_rectangle(each, thumbnail) for each in turned]
    # A blanked block can mislead the coarse search, so the whole of the plainest is always tried too.
    starts = [(at, coarse[at][1]) for at in sorted(np.argsort([-score for score, _ in coarse])[:4])]
    starts = list(dict.fromkeys([(0, WHOLE), *starts]))
    found = [placing.refined(turned[at], thumbnail, start) for at, start in starts]
    if min(left for left, _ in found) > _ROUGH:
        starts += [(0, each) for each in placing.SLIGHT_CROPS]
        found += [placing.refined(turned[0], thumbnail, each) for each in placing.SLIGHT_CROPS]
    best = plainest(np.array([left for left, _ in found]) + 1e-3, SOMEWHAT_EXPLAINS)
    (number, turn), rectangle = pairs[starts[best][0]], found[best][1]
    source, ours = sources[number], np.ascontiguousarray(turn.of(greys[number])[..., 0])
    rectangles = [WHOLE, *placing.snapped(rectangle, ours.shape, seen.shape)]
    fit = _with_best_filter(_unfitted(source, picture, turn), rectangles, source, picture)
    if fit.left_over > ROUNDING / 2:
        finer = placing.thumbnail(seen, *(min(side, 2 * _MOST_LINES // 3) for side in seen.shape))
        rectangle = placing.refined(ours, finer, rectangle, SMOOTH if finer.shape == seen.shape else AREA)[1]
        others = [
            each for each in (*placing.snapped(rectangle, ours.shape, seen.shape), rectangle) if each not in rectangles
        ]
        fit = plainest_fit([fit, _with_best_filter(fit, others or [rectangle], source, picture)])
        # Thumbnails of a nearly symmetric scene do not tell its sides apart.
        flips = (
            replace(fit, turn=each).recoloured(source, picture) for each in turns if each.transposed == turn.transposed
        )
        fit = plainest_fit([fit, *flips], 0.95)
    plain = crops.get(number, [])
    if fit.turn != turns[0]:  # a symmetric scene fits as well at the opposite place
        places = (each.rectangle for each in replace(fit, turn=turns[0]).shifted(source, picture))
        plain.append(_with_best_filter(replace(fit, turn=turns[0]), [WHOLE, *places], source, picture))
    return number, functools.reduce(lambda first, other: plainest_fit([first, other], 0.95), [*plain, fit])


def _with_best_filter(start: Fit, rectangles: list[Rectangle], source: Array, picture: Array) -> Fit:
    def left_by(fit: Fit) -> float:
        """On a fine pattern, the gain that was fitted under one filter has made up for that filter's softness."""
        ours, seen = fit.colours.of(fit.sampled(source)), fit.seen(picture)
        own, wrong = ours - ours.mean((0, 1)), ours - seen
        regained = wrong - wrong.mean((0, 1)) - own * (own * wrong).sum() / max(np.square(own).sum(), 1e-12)
        return float(min(np.fmin(np.abs(each), _PLAINLY_WRONG * fit.colours.gain).mean() for each in (wrong, regained)))

    def best_at(rectangle: Rectangle) -> Fit:
        fit = replace(start, rectangle=rectangle, filter=SMOOTH).recoloured(source, picture)
        if fit.is_pixel_for_pixel or not math.isfinite(fit.left_over):
            return fit
        left = [left_by(replace(fit, filter=each)) for each in FILTERS]
        return replace(fit, filter=FILTERS[int(np.argmin(left))]).recoloured(source, picture)

    return plainest_fit(map(best_at, dict.fromkeys(rectangles)), 0.9)
