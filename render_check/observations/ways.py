"""The ways from a frame that was read back to an observed image: a fit, around one of a few well-known mistakes."""

from __future__ import annotations

import itertools
from typing import Callable, Hashable, Iterator, NamedTuple, Sequence

import numpy as np

from render_check.frames.arrays import is_one_colour
from render_check.frames.colours import ROUNDING
from render_check.frames.fit import Fit, fit_rectangle, fit_whole
from render_check.frames.pixels import Array
from render_check.frames.scales import scale_mistake, scale_words
from render_check.frames.turns import RGB, TURNS, Turn
from render_check.observations.habits import MIRRORED
from render_check.observations.reads import Read

# Of the contrast. A picture that leaves more over is not taken for a copy of the render.
_MOST_LEFT_OVER = 0.6
# In depth, another unit is an offset, and any other gain is another formula.
_GAIN_OF_DEPTH = 0.02
# Integers with fewer levels from black to white have lost the picture, as after a division by 255 and a cast.
_FEWEST_LEVELS = 4
# In levels, how far two ways' colours may be apart and still be the same.
_SAME_COLOURS = 3


def _as_it_is(image: Array) -> Array:
    return image


def _as_read(read: Read) -> Array:
    return read.pixels


class Way(NamedTuple):
    fit: Fit
    # The shape of the reads that it starts from, and the two pictures that the fit is between.
    shape: tuple[int, ...]
    source_of: Callable[[Read], Array] = _as_read
    picture_of: Callable[[Array], Array] = _as_it_is
    # "", or a key of `faults.BY_CHANGE`.
    mistake: str = ""
    # Whether its colours were fitted to one image of a stream whose colours vary.
    is_recoloured: bool = False

    @property
    def is_plain(self) -> bool:
        return self.source_of is _as_read and self.picture_of is _as_it_is

    @property
    def change(self) -> str:
        """A key of `faults.BY_CHANGE`, or "" for colours that are as they should be."""
        colours = self.fit.colours
        if self.mistake or self.shape[2] == 1:
            return self.mistake
        return scale_mistake(float(colours.offset.mean()), 255 * colours.gain) or (
            "" if colours.order in (None, RGB) else "BGR"
        )

    def __str__(self) -> str:
        colours, words = self.fit.colours, str(self.fit)
        scale = self.mistake or (
            "" if self.shape[2] == 1 else scale_words(float(colours.offset.mean()), 255 * colours.gain)
        )
        return ", ".join(filter(None, (words, scale)))


def departures_between(usual: Way, other: Way) -> dict[str, Hashable]:
    """By kind, a value that is the same whenever the departure is."""
    ours, its = usual.fit, other.fit
    departures: dict[str, Hashable] = {}
    if its.turn != ours.turn:
        is_mirrored = its.turn == ours.turn._replace(mirrored=not ours.turn.mirrored)
        departures["turn"] = MIRRORED if is_mirrored else its.turn
    if (np.abs(np.subtract(its.rectangle, ours.rectangle)) * np.repeat(ours.size, 2)).max() > 0.6:
        departures["place"] = tuple(np.round(np.multiply(its.rectangle, np.repeat(ours.size, 2))).tolist())
    gains, orders = its.colours.gain / ours.colours.gain, {its.colours.order or RGB, ours.colours.order or RGB}
    if other.mistake != usual.mistake or not 1 / 8 < gains < 8:
        departures["scale"] = other.change
    elif len(orders) > 1 and its.colours.order:
        departures["order"] = its.colours.order
    elif other.shape == usual.shape:
        corners = 255 * np.eye(4, usual.shape[2], dtype=np.float32)
        apart = (its.colours.of(corners) - ours.colours.of(corners)) / ours.colours.gain
        if np.abs(apart).max() > _SAME_COLOURS:
            departures["colours"] = round(20 * gains), its.colours.order
    return departures


def whole_way(image: Array, reads: Sequence[Read]) -> Way | None:
    """From the first of the reads that the image is, pixel for pixel and but for rounding."""
    for read in _telling(image, reads):
        for way in _attempts(image, read):
            found = fit_whole(way.source_of(read), way.picture_of(image))
            if found and found.left_over <= ROUNDING and _is_like(found, read, image):
                return way._replace(fit=found)
    return None


def any_way(image: Array, reads: Sequence[Read], turns: Sequence[Turn] = TURNS) -> Way | None:
    """Through any resize, crop or padding, from the read that fits best."""
    telling = list(_telling(image, reads))
    for is_depth in (False, True):
        alike = [read for read in telling if bool(read.projection) == is_depth]
        ways = []
        for way in itertools.islice(_attempts(image, alike[0]), 2) if alike else ():
            number, found = fit_rectangle([way.source_of(read) for read in alike], way.picture_of(image), turns)
            if _is_like(found, alike[number], image):
                ways.append(way._replace(fit=found, shape=alike[number].shape))
                if not is_depth or found.left_over <= ROUNDING:
                    break
        if ways:
            return min(ways, key=lambda each: each.fit.left_over)
    return None


def _is_like(found: Fit, read: Read, image: Array) -> bool:
    if image.dtype.kind != "f" and 255 * found.colours.gain < _FEWEST_LEVELS:
        return False
    return found.share_left_over < _MOST_LEFT_OVER and (
        not read.projection or abs(found.colours.gain - 1) < _GAIN_OF_DEPTH
    )


def _telling(image: Array, reads: Sequence[Read]) -> Iterator[Read]:
    """A frame of one colour shows nothing of what became of it."""
    may_be_depth = image.shape[2] == 1 and image.dtype.kind == "f" and not image.min() < 0 < image.max()
    for read in reads:
        if (may_be_depth or not read.projection) and min(read.shape[:2]) > 4 and not is_one_colour(read.pixels):
            yield read


def _attempts(image: Array, read: Read) -> Iterator[Way]:
    """Each still lacks its fit."""
    blank = Way(None, read.shape)  # type: ignore[arg-type]
    if not read.projection:
        yield blank
        if image.dtype == np.uint8:
            yield blank._replace(picture_of=lambda image: image * np.uint8(255), mistake="multiplied by 255 again")
        return
    again = read.projection._replace(is_reversed=False, is_orthographic=False).metres
    sources: list[tuple[str, Callable[[Read], Array]]] = [
        ("", lambda read: _relative(_metres(read))),
        ("", lambda read: _relative(read.pixels)),
        ("", lambda read: _relative(1 - read.pixels)),
        ("converted twice", lambda read: _relative(again(_metres(read).clip(0, 1)))),
        ("converted twice", lambda read: _relative(again(_metres(read)))),
    ]
    yield from (blank._replace(source_of=source, picture_of=_relative, mistake=mistake) for mistake, source in sources)


def _relative(depth: Array) -> Array:
    """In steps of a hundredth of itself, so that the far plane counts no more than what is near."""
    return np.asarray(100 * np.log(np.abs(depth).clip(1e-12, 1e12)))


def _metres(read: Read) -> Array:
    assert read.projection
    return read.projection.metres(read.pixels)
