"""Reducing pictures of any kind and type to a sample of byte levels and a few measures.

A fixed grid shows how a picture changes from frame to frame. Rows of probes, each beside its right and lower neighbour,
show how rough it is. The probes move at each frame, so that no lasting damage can lie between them.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from render_check.frames.arrays import is_bytes, is_float, is_one_colour
from render_check.frames.pixels import Array
from render_check.streams.spec import Part

SIDE = 32
PIXELS = SIDE * SIDE
_PROBE_ROWS, _PROBES_IN_A_ROW = 12, 40
_PROBES = _PROBE_ROWS * _PROBES_IN_A_ROW
# Levels nearer than this to 0 or 255 are black or white, and a smaller step is no edge. A video's blocks stay below it.
FAINT = 8
# A step between neighbours that is rare outside garbage. At a real edge the channels also move together.
_HARSH = 64
# Black that was normalised with a mean for each channel lands this near the bottom of the range.
_NORMALISED_BLACK = 25
# The samples of so many pictures stay in a CPU's cache.
_IN_CACHE = 64
# Of a picture that is otherwise black.
_MOST_SPECKS = 0.04
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Measures(NamedTuple):
    """Each has a value for every picture. All but the last three are shares."""

    black: Any
    white: Any
    harsh: Any
    # Of the steps, those at which the channels go different ways; and the rough pixels of the roughest row.
    clashing: Any
    harsh_row: Any
    # How unlike its neighbours a pixel is, beside any other pixel: about 1 in noise, and under a half in a picture.
    unrelated: Any
    # The same for points of the grid, at which distance a resize has not smoothed noise.
    patchy: Any
    not_finite: Any
    # In levels: the mean, the largest step between neighbours, and the mean change since an earlier picture.
    level: Any
    sharpest: Any
    step: Any


BLACK, NOT_FINITE, LEVEL, STEP = map(Measures._fields.index, ("black", "not_finite", "level", "step"))
_VALUES = 3 * PIXELS
_OUT_OF = np.array(
    Measures(_VALUES, _VALUES, 3 * _PROBES, _PROBES, _PROBES_IN_A_ROW, 1, 1, 1, _VALUES, 1, _VALUES), float
)
# Points of the grid are held against the next, and against those this many further on.
_FAR = 5
# A JPEG or a video keeps so much less of the tints of noise than of its brightness.
_TINTS_KEPT = 1.4


class Sketch(NamedTuple):
    # Bytes, shaped (pictures, 3, SIDE * SIDE + 3 * probes). A picture of one channel has it three times.
    levels: Array
    # By picture, the measures that the whole of it had to be read for.
    read_whole: dict[int, dict[str, float]]
    parts: tuple[Part, ...] = ()

    @property
    def grids(self) -> Array:
        return self.levels[..., :PIXELS]


@functools.lru_cache(maxsize=64)
def _layout(height: int, width: int) -> tuple[Array, Array, Array, Array]:
    """The rows to take, how far each moves in all, and each sampled pixel's row among those and its column."""
    rows, columns = (((np.arange(SIDE) + 0.5) * side / SIDE).astype(int) for side in (height, width))
    gap = (height - 1) / _PROBE_ROWS
    probe_rows = np.arange(_PROBE_ROWS) * gap
    # Each row has other columns than the rest.
    probe_columns = (np.arange(_PROBES).reshape(-1, _PROBE_ROWS).T * (width - 1) // _PROBES).ravel()
    own_row = SIDE + np.arange(_PROBE_ROWS).repeat(_PROBES_IN_A_ROW)
    y = np.concatenate([np.arange(SIDE).repeat(SIDE), own_row, own_row, own_row + _PROBE_ROWS])
    x = np.concatenate([np.tile(columns, SIDE), probe_columns, probe_columns + 1, probe_columns])
    moves = np.r_[np.zeros(SIDE), np.full(2 * _PROBE_ROWS, gap)]
    return np.r_[rows, probe_rows, probe_rows + 1], moves, y, x


@functools.lru_cache(maxsize=64)
def _places(height: int, width: int, channels: int, parts: tuple[Part, ...]) -> Array:
    """Of each sampled value, among the rows taken."""
    _, _, y, x = _layout(height, width)
    widest = max(part.stop - part.start for part in parts)
    channel = np.array([np.resize(np.arange(part.start, part.stop), widest) for part in parts])
    return np.asarray(((y * width + x) * channels + channel[..., None]).ravel())


def _rows(height: int, width: int, frame: int | Array) -> Array:
    rows, moves, _, _ = _layout(height, width)
    return np.asarray(rows + moves * ((frame if isinstance(frame, int) else frame[:, None]) * _GOLDEN_RATIO % 1), int)


def sketch_by_points(picture: Any, frame: int) -> Sketch:
    """Of one colour picture that gives single pixels through `at`, and is costly to read whole."""
    _, height, width, _ = picture.shape
    _, _, y, x = _layout(height, width)
    levels, parts = picture.at(_rows(height, width, frame).take(y), x)[None], (Part(0, 3),)
    return Sketch(levels, _read_whole(picture, parts, levels), parts)


def sketch(view: Array, parts: tuple[Part, ...], frame: int | Array) -> Sketch:
    """Of an arranged array. `frame` is its number in the stream, or has a number for each place of its first axis."""
    height, width, channels = view.shape[-3:]
    moved, places = _rows(height, width, frame), _places(height, width, channels, parts)
    if moved.ndim > 1:
        taken = view[np.arange(len(view))[:, None], moved]
    else:
        # take() is the quicker, but would first copy an array that lies in another order.
        taken = view.take(moved, -3) if view.flags.c_contiguous else view[..., moved, :, :]
    values = taken.reshape(-1, moved.shape[-1] * width * channels).take(places, 1)
    values = values.reshape(len(values), len(parts), -1, PIXELS + 3 * _PROBES)
    if not is_bytes(values) or any(part.kind != "colour" for part in parts):
        values = np.stack([to_levels(values[:, at], part) for at, part in enumerate(parts)], 1)
    levels = values.reshape(-1, *values.shape[2:])
    levels = levels if levels.shape[1] == 3 else levels[:, [0, 0, 0]]
    return Sketch(levels, _read_whole(view, parts, levels), parts)


def to_levels(values: Array, part: Part) -> Array:
    if part.kind == "colour" and is_bytes(values):
        return values
    with np.errstate(all="ignore"):
        if part.kind == "segmentation":
            # An id is a name and not a brightness: 0 is not black, and any change is as large as another.
            levels: Array = values.astype(np.int64) % 211 * 97 % 211 + 22
        elif part.kind == "depth":
            # Up and down again, so that a step of a quarter is harsh at any distance. Infinity is how some say "sky".
            logarithm = np.log(abs(values.astype(np.float32)).clip(1e-30, 1e30))
            levels = (abs(logarithm * 4 * _HARSH % 440 - 220) + 2 * FAINT) * (values != 0)
        else:
            levels = (values.astype(np.float32) - part.range[0]) * (255 / (part.range[1] - part.range[0])) + 0.5
        return np.asarray(levels.clip(0, 255), np.uint8)


def _read_whole(view: Array, parts: tuple[Part, ...], levels: Array) -> dict[int, dict[str, float]]:
    """A sparse picture and a blank one give the same sample, and a sample would miss a single NaN."""
    steps = distance(levels[:, 1, PIXELS : PIXELS + _PROBES], levels[:, 1, PIXELS + _PROBES : -_PROBES])
    doubted = {number for number, step in enumerate(_largest(steps, -1).tolist()) if step <= 2 * FAINT}
    if np.count_nonzero(is_lit := levels[:, 1, :PIXELS] > FAINT) <= is_lit.size - PIXELS * (1 - _MOST_SPECKS):
        doubted.update(np.flatnonzero(np.count_nonzero(is_lit, 1) <= PIXELS * _MOST_SPECKS).tolist())
    if view.dtype.kind == "f" and not math.isfinite(view.max()):
        odd = [~np.isfinite(view[..., part.channels]).all((-1, -2, -3)) for part in parts]
        doubted.update(np.flatnonzero(np.stack(odd, -1)).tolist())
    places = {
        each: (np.unravel_index(each // len(parts), view.shape[:-3]), parts[each % len(parts)]) for each in doubted
    }
    return {each: whole_measures(view[place][..., part.channels], part) for each, (place, part) in places.items()}


def whole_measures(image: Array, part: Part) -> dict[str, float]:
    """Those that say whether one picture shows anything at all."""
    found = {}
    if is_float(image):
        found["not_finite"] = float((np.isnan(image) if part.kind == "depth" else ~np.isfinite(image)).mean())
    levels = to_levels(image, part)
    brightest = int(levels.max())
    is_plain = is_one_colour(image)
    if brightest < FAINT and not is_plain and _has_shapes(levels):
        return {**found, "sharpest": FAINT}
    # Where black is not 0, zeros are still an unwritten buffer or padding, and never a picture.
    if part.kind == "colour" and _is_specks(levels):
        return {**found, "black": 1, "sharpest": 0}
    if brightest < FAINT or (is_plain and part.range[0] < 0 and (brightest < _NORMALISED_BLACK or not image.any())):
        return {**found, "black": 1, "sharpest": 0}
    if is_plain or part.kind != "colour":
        return {**found, "sharpest": 0 if is_plain else 255}
    sharpest = 0
    for a, b in ((levels[1:], levels[:-1]), (levels[:, 1:], levels[:, :-1])):
        if sharpest < FAINT:
            sharpest = max(sharpest, int(distance(a, b).max()))
    # In a dim picture the edges are smaller in proportion. A step of one level is rounding.
    return {**found, "sharpest": sharpest * max(1, 128 / brightest) if sharpest > 1 else 0}


def _is_specks(levels: Array) -> bool:
    """Black but for lone pixels. Those of a thing, however thin, lie beside each other."""
    lit = levels[..., levels.shape[2] // 2] > 2 * FAINT
    count = np.count_nonzero(lit)
    if not FAINT <= count <= lit.size * _MOST_SPECKS:
        return False
    pairs = lit[:-1, 1:-1] & (lit[1:, :-2] | lit[1:, 1:-1] | lit[1:, 2:] | lit[:-1, 2:])
    return bool(np.count_nonzero(pairs) < count / 4)


def _has_shapes(levels: Array) -> bool:
    """A very dim scene has. Grain and specks cancel out within an eighth of the picture's side."""
    down, across = levels.shape[0] // 8, levels.shape[1] // 8
    if not down * across:
        return False
    blocks = levels[: 8 * down, : 8 * across].reshape(8, down, 8, across, -1).mean((1, 3, 4))
    return bool(blocks.max() - blocks.min() > FAINT / 4)


_largest = np.maximum.reduce


def distance(a: Array, b: Array) -> Array:
    return np.asarray(np.maximum(a, b) - np.minimum(a, b))


def measure(drawn: Sketch, earlier: Array) -> Array:
    """A row of `Measures` for each picture. `earlier` are the grids that each one's step is from."""
    levels = drawn.levels
    blocks = [
        _totals(levels[at : at + _IN_CACHE], earlier[at : at + _IN_CACHE]) for at in range(0, len(levels), _IN_CACHE)
    ]
    measures: Array = (blocks[0] if len(blocks) == 1 else np.concatenate(blocks)) / _OUT_OF
    for at, part in enumerate(drawn.parts):
        if part.kind != "colour":  # its levels go up and down again, so that any slope is patchy
            measures[at :: len(drawn.parts), Measures._fields.index("patchy")] = 0
    for number, known in drawn.read_whole.items():
        for name, value in known.items():
            measures[number, Measures._fields.index(name)] = value
    return measures


def _count(mask: Array) -> list[Any]:
    return [np.count_nonzero(each) for each in mask]


def _sums(values: Array) -> Array:
    return np.asarray(np.add.reduce(values, -1, np.int32))


@functools.lru_cache(maxsize=1)
def _pairs() -> Array:
    """Places in a sample's greens, shaped (2, 5, count): probes that lie far apart, then near and far on the grid."""
    half = _PROBES // 2 - 1
    rows, columns = np.divmod(np.arange(half) * (SIDE - _FAR) ** 2 // half, SIDE - _FAR)
    points, probes = rows * SIDE + columns, PIXELS + np.arange(half)
    others = [points + each for each in (1, SIDE, _FAR, _FAR * SIDE)]
    return np.array([[probes, *[points] * 4], [probes + half + 2, *others]])


def _totals(levels: Array, earlier: Array) -> Array:
    """In the order of `Measures`."""
    count, grids = len(levels), levels[..., :PIXELS].reshape(len(levels), -1)
    probes = levels[..., PIXELS:].astype(np.int16).reshape(count, 3, 3, _PROBES)
    steps = probes[:, :, 1:] - probes[:, :, :1]
    sizes, clash, pairs = abs(steps), abs(steps[:, 0, 0] - steps[:, 1, 0]), levels[:, 1].take(_pairs(), 1)
    # Both ways, since an edge that runs along a row, or stripes across it, are no noise. Half will do if colours clash.
    both = np.minimum(sizes[:, 1, 0], sizes[:, 1, 1])
    rough = np.maximum(both, 2 * np.minimum(both, clash)) > _HARSH
    # Colour noise has unrelated channels, and a checked floor has not.
    reds, greens = (probes[:, channel, 0, : _PROBES // 2] - probes[:, channel, 0, _PROBES // 2 :] for channel in (0, 1))
    tints = _sums(abs(np.array([reds, greens, reds - greens]))).T.tolist()
    shares = [
        # Faint grain, as in a dark photograph, is not what is meant.
        (
            min(steps) / _PROBES / max(apart / pairs.shape[-1], 2 * FAINT),
            min(
                min(*tint[:2], _TINTS_KEPT * tint[2]) / max(tint[:2]) if tint[2] else 1,
                *(near / max(far, FAINT * pairs.shape[-1]) for near, far in zip(grid, grid[2:])),
            ),
        )
        for steps, (apart, *grid), tint in zip(
            _sums(sizes[:, 1]).tolist(), _sums(distance(pairs[:, 0], pairs[:, 1])).tolist(), tints
        )
    ]
    totals = Measures(
        black=_count(grids < FAINT),
        white=_count(grids > 255 - FAINT),
        harsh=_count(sizes[:, :, 0] > _HARSH),
        clashing=_count(clash > 3 * _HARSH // 2),
        harsh_row=_largest(_sums(rough.reshape(count, _PROBE_ROWS, -1)), -1),
        unrelated=[each[0] for each in shares],
        patchy=[each[1] for each in shares],
        not_finite=[0] * count,
        level=_sums(grids),
        sharpest=_largest(sizes.reshape(count, -1), -1),
        step=_sums(distance(grids, earlier.reshape(count, -1))),
    )
    return np.array(totals).T
