"""The ways from a frame that was read back to an observed image: a fit, after one of a few well-known mistakes."""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import Callable, Iterable, Iterator, NamedTuple

import numpy as np

from render_check.frames.arrays import is_one_colour
from render_check.frames.fit import ROUNDING, Fit, fit, fit_rectangle
from render_check.frames.pixels import Array
from render_check.frames.turns import RGB
from render_check.observations.reads import Read

# What the 255 levels may span in floats. Outside this they were divided, or multiplied, by 255 once too often.
_LEAST_SPAN, _MOST_SPAN = 0.02, 10_000
# Of the contrast. A resize or a JPEG leaves less over than this.
_MOST_LEFT_OVER = 0.12
# In levels.
FLOAT_ERROR = 1e-3
_AXIS_ORDERS = (0, 1, 2), (2, 0, 1)

Source = Callable[[Read], Array]


class Way(NamedTuple):
    fit: Fit
    source_of: Source
    # The shape of the reads that it starts from.
    shape: tuple[int, ...]
    # "", or a key of `faults.BY_CHANGE`.
    mistake: str = ""

    def error(self, read: Read, image: Array, frame: int | None) -> float:
        if read.shape != self.shape:
            return math.inf
        return self.fit.error(self.source_of(read), _relative(image) if read.projection else image, frame)

    @property
    def change(self) -> str:
        span = 255 * self.fit.gain
        if self.mistake or self.shape[2] == 1:
            return self.mistake
        if not _LEAST_SPAN <= span <= _MOST_SPAN:
            return "divided by 255 again" if span < _LEAST_SPAN else "multiplied by 255 again"
        return "" if self.fit.order in (None, RGB) else "BGR"

    def __str__(self) -> str:
        words = str(self.fit), self.change if self.change != "BGR" else ""
        return words[1] if words[1] and words[0] == "as rendered" else " and ".join(filter(None, words))


def exact_way(image: Array, reads: list[Read], *, with_mistakes: bool) -> Way | None:
    """From the first of the reads that the image is pixel for pixel."""
    for read in _telling(image, reads):
        for mistake, source_of in _depth_sources(read) if read.projection else _colour_sources(image, read):
            if with_mistakes or not mistake:
                found = fit(source_of(read), _relative(image) if read.projection else image)
                # In depth, another unit is an offset, and any other gain is another formula.
                is_like = found and (not read.projection or abs(found.gain - 1) < _LEAST_SPAN)
                if (
                    found
                    and is_like
                    and found.left_over <= _rounding(found, image)
                    and found.share_left_over < _MOST_LEFT_OVER
                ):
                    return Way(found, source_of, read.shape, mistake)
    return None


def _rounding(found: Fit, image: Array) -> float:
    """Bytes that keep their colours and their scale have not been rounded."""
    is_copy = image.dtype == np.uint8 and found.order is not None and abs(found.gain - 1) < _LEAST_SPAN
    return FLOAT_ERROR if is_copy else ROUNDING


def resized_way(image: Array, reads: list[Read]) -> Way | None:
    fits = [(fit_rectangle(read.pixels, image), read) for read in _telling(image, reads) if not read.projection]
    best, read = min(fits, key=lambda each: each[0].share_left_over, default=(None, None))
    return Way(best, _as_read, read.shape) if best and read and best.share_left_over < _MOST_LEFT_OVER else None


def _telling(image: Array, reads: Iterable[Read]) -> Iterator[Read]:
    """A frame of one colour shows nothing of what became of it."""
    for read in reads:
        is_depth = image.shape[2] == 1 and image.dtype.kind == "f"
        if (is_depth or not read.projection) and not is_one_colour(read.pixels):
            yield read


def _as_read(read: Read) -> Array:
    return read.pixels


def _colour_sources(image: Array, read: Read) -> Iterator[tuple[str, Source]]:
    yield "", _as_read
    if image.dtype == np.uint8:
        yield "multiplied by 255 again", lambda read: read.pixels * np.uint8(255)
    for ours, its, rows in (
        itertools.product(_AXIS_ORDERS, _AXIS_ORDERS, (1, -1)) if image.size == read.pixels.size else ()
    ):
        if ours != its or image.shape != read.shape:
            yield "reshaped", partial(_reshaped, image.transpose(ours).shape, np.argsort(ours), its, rows)


def _reshaped(shape: tuple[int, ...], back: Array, axes: tuple[int, ...], rows: int, read: Read) -> Array:
    return read.pixels[::rows].transpose(axes).reshape(shape).transpose(back)


def _relative(depth: Array) -> Array:
    """In steps of a hundredth of itself, so that the far plane counts no more than what is near."""
    return np.asarray(100 * np.log(np.abs(depth).clip(1e-12, 1e12)))


def _metres(read: Read) -> Array:
    assert read.projection
    return read.projection.metres(read.pixels)


def _depth_sources(read: Read) -> Iterator[tuple[str, Source]]:
    assert read.projection
    again = read.projection._replace(is_reversed=False, is_orthographic=False).metres
    yield "", lambda read: _relative(read.pixels)
    yield "", lambda read: _relative(1 - read.pixels)
    yield "", lambda read: _relative(_metres(read))
    yield "converted twice", lambda read: _relative(again(_metres(read).clip(0, 1)))
    yield "converted twice", lambda read: _relative(again(_metres(read)))
