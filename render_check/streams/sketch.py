"""Reducing pictures of any kind and type to a sample of byte levels and a few measures, where the array lies.

A fixed grid shows how a picture changes from frame to frame. Rows of probes, each beside its right and lower neighbour,
show how rough it is. The probes move at each frame, so that no lasting damage can lie between them.
"""

from __future__ import annotations

import functools
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from render_check.frames.arrays import is_bytes, is_float, is_numpy, is_one_colour, on_host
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
# So few values are fetched from a GPU in one copy, in place of the two dozen kernels that would sum them up there.
_FEW_VALUES = 16_000
# The samples of so many pictures stay in a CPU's cache.
_IN_CACHE = 64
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
    not_finite: Any
    # In levels: the mean, the largest step between neighbours, and the mean change since an earlier picture.
    level: Any
    sharpest: Any
    step: Any


BLACK, _UNRELATED, NOT_FINITE, LEVEL, STEP = map(
    Measures._fields.index, ("black", "unrelated", "not_finite", "level", "step")
)
_VALUES = 3 * PIXELS
_OUT_OF = np.array(
    Measures(_VALUES, _VALUES, 3 * _PROBES, _PROBES, _PROBES_IN_A_ROW, _PROBES, _PROBES // 2 - 1, _VALUES, 1, _VALUES),
    np.float64,
)


class Sketch(NamedTuple):
    # Bytes, shaped (pictures, 3, SIDE * SIDE + 3 * probes). A picture of one channel has it three times.
    levels: Any
    # By picture, the measures that the whole of it had to be read for.
    read_whole: dict[int, dict[str, float]]

    @property
    def grids(self) -> Any:
        return self.levels[..., :PIXELS]


@functools.lru_cache(maxsize=64)
def _places(height: int, width: int, channels: int, parts: tuple[Part, ...]) -> tuple[Array, Array, Array]:
    """The rows to take, how far each moves in all, and the place of each sampled value among the rows taken."""
    rows, columns = (((np.arange(SIDE) + 0.5) * side / SIDE).astype(int) for side in (height, width))
    gap = (height - 1) / _PROBE_ROWS
    probe_rows = np.arange(_PROBE_ROWS) * gap
    # Each row has other columns than the rest.
    probe_columns = (np.arange(_PROBES).reshape(-1, _PROBE_ROWS).T * (width - 1) // _PROBES).ravel()
    own_row = SIDE + np.arange(_PROBE_ROWS).repeat(_PROBES_IN_A_ROW)
    y = np.concatenate([np.arange(SIDE).repeat(SIDE), own_row, own_row, own_row + _PROBE_ROWS])
    x = np.concatenate([np.tile(columns, SIDE), probe_columns, probe_columns + 1, probe_columns])
    widest = max(part.stop - part.start for part in parts)
    channel = np.array([np.resize(np.arange(part.start, part.stop), widest) for part in parts])
    moves = np.r_[np.zeros(SIDE), np.full(2 * _PROBE_ROWS, gap)]
    return np.r_[rows, probe_rows, probe_rows + 1], moves, ((y * width + x) * channels + channel[..., None]).ravel()


def sketch(view: Any, parts: tuple[Part, ...], frame: int | Array) -> Sketch:
    """Of an arranged array. `frame` is its number in the stream, or has a number for each place of its first axis."""
    height, width, channels = view.shape[-3:]
    rows, moves, places = _places(height, width, channels, parts)
    moved = (rows + moves * ((frame if isinstance(frame, int) else frame[:, None]) * _GOLDEN_RATIO % 1)).astype(int)
    if moved.ndim > 1:
        taken = view[np.arange(len(view))[:, None], moved]
    else:
        # take() is the quicker, but would first copy an array that lies in another order.
        taken = view.take(moved, -3) if is_numpy(view) and view.flags.c_contiguous else view[..., moved, :, :]
    taken = taken.reshape(-1, len(rows) * width * channels)
    if is_numpy(taken):
        values = taken.take(places, 1)
    else:
        values = taken[:, _on_device(height, width, channels, parts, taken.device)]
        values = on_host(values) if math.prod(values.shape) <= _FEW_VALUES else values
    values = values.reshape(len(taken), len(parts), -1, PIXELS + 3 * _PROBES)
    if not is_bytes(values) or any(part.kind != "colour" for part in parts):
        values = library_of(values).stack([to_levels(values[:, at], part) for at, part in enumerate(parts)], 1)
    levels = values.reshape(-1, *values.shape[2:])
    levels = levels if levels.shape[1] == 3 else levels[:, [0, 0, 0]]
    return Sketch(levels, _read_whole(view, parts, levels))


@functools.lru_cache(maxsize=64)
def _on_device(height: int, width: int, channels: int, parts: tuple[Part, ...], device: Any) -> Any:
    torch = sys.modules["torch"]
    return torch.as_tensor(
        _places(height, width, channels, parts)[2], device=device if torch.cuda.is_available() else None
    )


def library_of(array: Any) -> Any:
    return np if is_numpy(array) else sys.modules["torch"]


def _as(array: Any, name: str) -> Any:
    return array.astype(name) if is_numpy(array) else array.to(getattr(sys.modules["torch"], name))


def to_levels(values: Any, part: Part) -> Any:
    if part.kind == "colour" and is_bytes(values):
        return values
    library = library_of(values)
    with np.errstate(all="ignore"):
        if part.kind == "segmentation":
            # An id is a name and not a brightness: 0 is not black, and any change is as large as another.
            levels = _as(values, "int64") % 211 * 97 % 211 + 22
        elif part.kind == "depth":
            # Up and down again, so that a step of a quarter is harsh at any distance. Infinity is how some say "sky".
            logarithm = library.log(abs(_as(values, "float32")).clip(1e-30, 1e30))
            levels = (abs(logarithm * 4 * _HARSH % 440 - 220) + 2 * FAINT) * (values != 0)
        else:
            levels = (_as(values, "float32") - part.range[0]) * (255 / (part.range[1] - part.range[0])) + 0.5
        return _as(levels.clip(0, 255), "uint8")


def _read_whole(view: Any, parts: tuple[Part, ...], levels: Any) -> dict[int, dict[str, float]]:
    """A sparse picture and a blank one give the same sample, and a sample would miss a single NaN."""
    steps = distance(levels[:, 1, PIXELS : PIXELS + _PROBES], levels[:, 1, PIXELS + _PROBES : -_PROBES])
    doubted = {number for number, step in enumerate(_largest(steps).tolist()) if step <= 2 * FAINT}
    if is_float(view) and not math.isfinite(view.max()):
        odd = [
            (~library_of(view).isfinite(view[..., part.channels])).reshape(len(levels) // len(parts), -1)
            for part in parts
        ]
        doubted.update(np.flatnonzero(np.stack([on_host(each.any(1)) for each in odd], 1)).tolist())
    if not doubted:
        return {}
    leading = tuple(view.shape[:-3])
    places = {
        number: (np.unravel_index(number // len(parts), leading), parts[number % len(parts)]) for number in doubted
    }
    return {
        number: whole_measures(view[tuple(map(int, position))][..., part.channels], part)
        for number, (position, part) in places.items()
    }


def whole_measures(image: Any, part: Part) -> dict[str, float]:
    """Those that say whether one picture shows anything at all."""
    library, size, found = library_of(image), math.prod(image.shape), {}
    if is_float(image):
        invalid = image != image if part.kind == "depth" else ~library.isfinite(image)
        found["not_finite"] = int(library.count_nonzero(invalid)) / size
    levels = to_levels(image, part)
    brightest = int(levels.max())
    is_plain = is_one_colour(image)
    if brightest < FAINT and not is_plain and _has_shapes(levels):
        return {**found, "sharpest": FAINT}
    # Where black is not 0, zeros are still an unwritten buffer or padding, and never a picture.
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


def _has_shapes(levels: Any) -> bool:
    """A very dim scene has. Grain and specks cancel out within an eighth of the picture's side."""
    down, across = levels.shape[0] // 8, levels.shape[1] // 8
    if not down * across:
        return False
    blocks = _as(levels[: 8 * down, : 8 * across], "float32").reshape(8, down, 8, across, -1).mean((1, 3, 4))
    return bool(blocks.max() - blocks.min() > FAINT / 4)


def _largest(values: Any) -> Any:
    return np.maximum.reduce(values, -1) if is_numpy(values) else values.amax(-1)


def _sum(values: Any) -> Any:
    return np.add.reduce(values, -1, np.int32) if is_numpy(values) else values.sum(-1)


def _count(mask: Any) -> Any:
    """For each picture."""
    if not is_numpy(mask):
        return mask.flatten(1).sum(1)
    return [np.count_nonzero(each) for each in mask]


def distance(a: Any, b: Any) -> Any:
    library = library_of(a)
    return library.maximum(a, b) - library.minimum(a, b)


def measure(drawn: Sketch, earlier: Any) -> Array:
    """A row of `Measures` for each picture, on the host. `earlier` are the grids that each one's step is from."""
    levels, size = drawn.levels, _IN_CACHE if is_numpy(drawn.levels) else len(drawn.levels)
    blocks = [_totals(levels[at : at + size], earlier[at : at + size]) for at in range(0, len(levels), size)]
    measures = (blocks[0] if len(blocks) == 1 else np.concatenate(blocks)) / _OUT_OF
    # Faint grain, as in a dark photograph, is not what is meant.
    measures[:, _UNRELATED] /= np.maximum(measures[:, NOT_FINITE], 2 * FAINT)
    measures[:, NOT_FINITE] = 0
    for number, known in drawn.read_whole.items():
        for name, value in known.items():
            measures[number, Measures._fields.index(name)] = value
    return measures


def _totals(levels: Any, earlier: Any) -> Array:
    """In the order of `Measures`. In the place of `not_finite` is the distance between pixels that lie far apart."""
    count, grids = len(levels), levels[..., :PIXELS].reshape(len(levels), -1)
    probes = _as(levels[..., PIXELS:], "int16").reshape(count, 3, 3, _PROBES)
    steps = probes[:, :, 1:] - probes[:, :, :1]
    sizes, greens = abs(steps), probes[:, 1, 0]
    library, clash, (across, down) = library_of(levels), abs(steps[:, 0, 0] - steps[:, 1, 0]), _sum(sizes[:, 1]).T
    # Both ways, since an edge that runs along a row, or stripes across it, are no noise. Half will do if colours clash.
    both = library.minimum(sizes[:, 1, 0], sizes[:, 1, 1])
    rough = (both > _HARSH) | (library.minimum(both, clash) > _HARSH // 2)
    totals = Measures(
        black=_count(grids < FAINT),
        white=_count(grids > 255 - FAINT),
        harsh=_count(sizes[:, :, 0] > _HARSH),
        clashing=_count(clash > 3 * _HARSH // 2),
        harsh_row=_largest(_sum(rough.reshape(count, _PROBE_ROWS, -1))),
        unrelated=library.minimum(across, down),
        not_finite=_sum(abs(greens[:, : _PROBES // 2 - 1] - greens[:, _PROBES // 2 + 1 :])),
        level=_sum(grids),
        sharpest=_largest(sizes.reshape(count, -1)),
        step=_sum(distance(grids, earlier.reshape(count, -1))),
    )
    if is_numpy(levels):
        return np.array(totals).T
    return on_host(library.stack([each.long() for each in totals], 1))
