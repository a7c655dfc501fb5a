"""How one camera's pictures lie on another's, where the two share no state: by the detail that both have in place.

Objects stand elsewhere in each episode, so no fixed likeness means "the same". A difference is claimed only where
undoing it makes the two sides about as alike as each is to itself.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from render_check.frames import placing
from render_check.frames.pixels import Array
from render_check.frames.placing import WHOLE, Rectangle
from render_check.frames.resampling import SMOOTH, inside, resampled, weights
from render_check.frames.turns import TURNS, Turn
from render_check.likeness.profiles import Sample

SIDE = 64
# In levels of a picture of usual contrast. Stronger detail counts no more, so that one object cannot outvote a room.
_FAINT_DETAIL = 0.06
_NEAREST, _MOST_SCENES = 3, 3
# Two sides show one view from this likeness on, and surely do at this share of each one's likeness to itself.
SOME_LIKENESS, AS_ALIKE = 0.3, 0.8
# Another way is the better if it leaves no more than this share of what is unlike, and gains at least this much.
_LEAVES, _GAINS = 0.8, 0.03
# Of the side. A smaller shift or zoom is within what resizing and rounding do.
_LEAST_MOVE = 0.012
_ZOOMS = np.geomspace(0.6, 1 / 0.6, 41).round(3).tolist()
# In levels: how much padding may vary, and the difference of shade that counts in full.
FLAT, _SHADE = 4, 3


class Framing(NamedTuple):
    """The evaluation's pictures, once turned, show this rectangle of the training's."""

    likeness: float
    turn: Turn = Turn()
    rectangle: Rectangle = WHOLE


class Alignment(NamedTuple):
    way: Framing
    # How alike the pictures of one side are, on the side where that is less.
    own_likeness: float
    # Turns that fit about as well.
    doubts: list[Turn]

    @property
    def is_found(self) -> bool:
        return self.way.likeness >= SOME_LIKENESS

    @property
    def is_close(self) -> bool:
        return self.is_found and self.way.likeness >= AS_ALIKE * self.own_likeness

    @property
    def is_one_scene(self) -> bool:
        """So much is in place that what differs in colour is not merely something else."""
        return self.is_close and self.way.likeness >= 2 * SOME_LIKENESS


@functools.lru_cache(maxsize=None)
def _blur(side: int, width: float) -> Array:
    shares = np.exp(-0.5 * np.square(np.subtract.outer(np.arange(side), np.arange(side)) / width))
    return np.asarray(shares / shares.sum(1, keepdims=True), np.float32)


def blurred(values: Array, width: float) -> Array:
    """Over the last two axes."""
    return np.asarray(_blur(values.shape[-2], width) @ values @ _blur(values.shape[-1], width).T)


class CameraPictures:
    """A camera's, all of one square size."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.episodes = sample, np.array(sample.episodes)
        self.colours = np.stack([part_of(each, WHOLE) for each in sample.pictures])
        self.greys = self.colours.mean(3)
        self.details = details(self.greys)
        table = pair_likeness(self.details, self.details)
        table[self.episodes[:, None] == self.episodes] = np.nan
        firsts = table[np.array(sample.frames) == 0]
        self.own_likeness = _mean_of_nearest(firsts) if np.isfinite(firsts).any() else 1.0

    @functools.cached_property
    def least_move(self) -> float:
        """Of the side. A random shift in training, or a wrist that starts anywhere, moves its own pictures so far."""
        spectra = np.fft.rfft2(self.details[self.scenes()[0]])
        peaks = np.fft.irfft2(spectra * spectra[0].conj()).reshape(len(spectra), -1).argmax(1)
        shifts = (np.array(np.divmod(peaks, SIDE)) + SIDE // 2) % SIDE
        return _LEAST_MOVE + float(np.diff(np.percentile(shifts, (10, 90), axis=1), axis=0).max()) / SIDE

    def scenes(self) -> list[Array]:
        """The numbers of the pictures of each of its main scenes."""
        table, left = pair_likeness(self.details, self.details), np.ones(len(self.greys), bool)
        found: list[Array] = []
        while left.any() and len(found) < _MOST_SCENES:
            alike = (table > min(self.own_likeness, 0.9) * 0.6) & left & left[:, None]
            found.append(np.flatnonzero(alike[alike.sum(1).argmax()] | (left & ~alike.any())))
            left[found[-1]] = False
        return found


def part_of(picture: Array, rectangle: Rectangle) -> Array:
    down, across = (weights(rectangle[2 * at], rectangle[2 * at + 1], SIDE, picture.shape[at], SMOOTH) for at in (0, 1))
    return resampled(picture, down, across)


def overlap(rectangle: Rectangle) -> tuple[Rectangle, Rectangle]:
    """What both show, as a rectangle of the training's picture and of the evaluation's."""
    shared = np.clip(rectangle, 0, 1)
    starts, lengths = np.repeat(rectangle[::2], 2), np.repeat(np.diff(rectangle)[::2], 2)
    return tuple(shared.tolist()), tuple(((shared - starts) / lengths).tolist())


def details(greys: Array) -> Array:
    """What is finer than lighting and coarser than a video's grain, whatever the brightness and the contrast."""
    contrast = np.maximum(greys.std((-1, -2), keepdims=True), 1e-3)
    return np.asarray(np.tanh((blurred(greys, 0.7) - blurred(greys, 2.5)) / (_FAINT_DETAIL * contrast + 1)))


def pair_likeness(a: Array, b: Array) -> Array:
    a, b = (each.reshape(len(each), -1) for each in (a, b))
    return np.asarray(a @ b.T / np.maximum(np.outer(*(np.linalg.norm(each, axis=1) for each in (a, b))), 1e-6))


def _mean_of_nearest(table: Array) -> float:
    nearest = np.sort(np.nan_to_num(table, nan=-2))[:, -_NEAREST:]
    return float(nearest[nearest > -2].mean())


def aligned(trained: CameraPictures, evaluated: CameraPictures, way: Framing) -> tuple[Array, Array]:
    """The pictures of both sides, cut to what both show."""
    turned = way.turn.of(evaluated.colours)
    if way.rectangle == WHOLE:
        return trained.colours, turned
    ours, its = overlap(way.rectangle)
    return (
        np.stack([part_of(each, ours) for each in trained.sample.pictures]),
        np.stack([part_of(way.turn.of(each), its) for each in evaluated.sample.pictures]),
    )


def likeness(trained: CameraPictures, evaluated: CameraPictures, turn: Turn, rectangle: Rectangle = WHOLE) -> Framing:
    if rectangle == WHOLE:
        ours, its = trained.details, turn.of(evaluated.details[..., None])
    else:
        ours, its = (details(each.mean(3)) for each in aligned(trained, evaluated, Framing(0, turn, rectangle)))
    return Framing(_mean_of_nearest(pair_likeness(its, ours)), turn, rectangle)


def is_better(way: Framing, than: Framing) -> bool:
    return 1 - way.likeness < _LEAVES * (1 - than.likeness) and way.likeness > than.likeness + _GAINS


def align(trained: CameraPictures, evaluated: CameraPictures) -> Alignment:
    own = min(trained.own_likeness, evaluated.own_likeness)
    ways = [likeness(trained, evaluated, turn) for turn in TURNS]
    best = max(ways)
    if best.likeness < own - _GAINS:
        placed = [_placed(trained, evaluated, turn) for turn in TURNS]
        # A camera that moves is elsewhere in each episode, and some rectangle then always fits a little better.
        better, enough = max(placed), max(AS_ALIKE**2 * own, SOME_LIKENESS, (own + 2 * best.likeness) / 3)
        if better.likeness > enough and is_better(better, best):
            ways, best = placed, better
    chosen = next(way for way in ways if not is_better(best, way))
    rivals = [way for way in ways if way.turn != chosen.turn and not is_better(chosen, way)]
    for way in rivals:
        if _shading_for(way, chosen, trained, evaluated) > 2 * SOME_LIKENESS:
            chosen, rivals = way, [each for each in (chosen, *rivals) if each != way]
            break
    doubts = [way.turn for way in rivals if _shading_for(chosen, way, trained, evaluated) < 1.5 * SOME_LIKENESS]
    return Alignment(chosen, own, doubts)


def align_by_motion(trained: CameraPictures, evaluated: CameraPictures) -> Alignment | None:
    """For the same states on both sides: by what varies between them, which no new floor or wall disturbs."""
    ours, its = (each.details - each.details.mean(0) for each in (trained, evaluated))
    ways = [Framing(float(pair_likeness(turn.of(its[..., None]), ours).diagonal().mean()), turn) for turn in TURNS]
    best = max(ways)
    is_clear = best.likeness > 1.5 * SOME_LIKENESS and all(is_better(best, way) for way in ways if way != best)
    return Alignment(best, best.likeness, []) if is_clear and len(ours) > 2 else None


def _shading_for(way: Framing, rival: Framing, trained: CameraPictures, evaluated: CameraPictures) -> float:
    """Where the shapes are symmetric the light seldom is. This is 1 if it falls as `way` has it, and -1 for `rival`."""
    probe = np.arange(4).reshape(2, 2, 1)
    between = next(each for each in TURNS if np.array_equal(each.of(way.turn.of(probe)), rival.turn.of(probe)))
    greys = [each.mean(3, keepdims=True) for each in aligned(trained, evaluated, way)]
    ours, its = (np.tanh((each - between.of(each)) / _SHADE) for each in greys)
    table = pair_likeness(its, ours)
    return _mean_of_nearest(table) - max(_mean_of_nearest(-table), 0)


def _unpadded(pictures: CameraPictures, turn: Turn) -> Array:
    """The rectangle within the borders that are of one colour in all pictures."""
    stack, edges = turn.of(np.stack(pictures.sample.pictures[:8])).astype(np.float32), []
    for axis, others in ((1, (0, 2, 3)), (2, (0, 1, 3))):
        is_border = np.abs(stack - stack[0, 0, 0]).mean(others) < FLAT / 2
        margin = min(is_border.argmin(), is_border[::-1].argmin())
        # The line that the border ends in is partly of its colour.
        spread = np.abs(stack - stack[0, 0, 0]).mean(others)[margin : margin + 2]
        share = (margin + bool(margin) * max(1 - spread[0] / max(spread[-1], 1), 0)) / stack.shape[axis]
        edges += [share, 1 - share]
    return np.array(edges)


def _centred(height: float, width: float) -> Rectangle:
    return 0.5 - height / 2, 0.5 + height / 2, 0.5 - width / 2, 0.5 + width / 2


def _likeness_of_two(source: Array, seen: Array, rectangle: Rectangle) -> float:
    parts = (part_of(each[..., None], part)[None, ..., 0] for each, part in zip((source, seen), overlap(rectangle)))
    return float(pair_likeness(*map(details, parts))[0, 0])


def _placed(trained: CameraPictures, evaluated: CameraPictures, turn: Turn) -> Framing:
    seen = turn.of(np.median(evaluated.greys[evaluated.scenes()[0]], 0)[..., None])[..., 0]
    sources = [np.median(trained.greys[each], 0) for each in trained.scenes()]
    (_, start), source = max(
        ((placing.coarse_rectangle(each, seen), each) for each in sources), key=lambda each: each[0]
    )
    zoom = max(_ZOOMS, key=lambda each: _likeness_of_two(source, seen, _centred(each, each)))
    found = [likeness(trained, evaluated, turn, _centred(zoom, zoom))]
    for rectangle in dict.fromkeys([start, WHOLE]):
        # First by brightness, which leads from far off, and then by detail, which lighting does not mislead.
        rectangle = placing.refined(source, placing.thumbnail(seen, SIDE // 4, SIDE // 4), rectangle)[1]
        fine = placing.thumbnail(details(seen), SIDE // 2, SIDE // 2)
        rectangle = placing.refined(details(source), fine, rectangle)[1]
        shares = [inside(rectangle[2 * at], rectangle[2 * at + 1], SIDE).mean() for at in (0, 1)]
        if min(shares) > 0.4 and min(np.diff(rectangle)[::2]) > 0.3:
            is_moved = np.abs(np.subtract(rectangle, WHOLE)).max() > trained.least_move
            found.append(likeness(trained, evaluated, turn, rectangle if is_moved else WHOLE))
    best = max(found)
    if best.rectangle == WHOLE or best.likeness < SOME_LIKENESS:
        return best
    # A plain scene leaves some edges loose, so what pipelines really do is taken wherever it fits as well.
    padded = np.diff(_unpadded(trained, Turn()))[::2] / np.diff(_unpadded(evaluated, turn))[::2]
    height, width = np.diff(best.rectangle)[::2].tolist()
    zooms = [(height + width) / 2 * each for each in (0.97, 0.985, 1, 1.015, 1.03)] + [height, width]
    for sizes in ([padded.tolist()], [(each, each) for each in zooms], [(height, 1), (1, width)], [(height, width)]):
        usual = max(likeness(trained, evaluated, turn, _centred(*each)) for each in sizes)
        if usual.likeness > best.likeness - _GAINS / 2:
            return (
                usual
                if np.abs(np.subtract(usual.rectangle, WHOLE)).max() > _LEAST_MOVE
                else usual._replace(rectangle=WHOLE)
            )
    return best
