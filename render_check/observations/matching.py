"""The ways in which an observed image can be a frame that was read back. All images are height x width x channels.

A picture can fit several, as when it is symmetric or grey, so all that fit are returned, the innocent ones first.
"""

from __future__ import annotations

import itertools
from typing import Callable, Iterator, NamedTuple

import numpy as np

from render_check.frames.pixels import Array
from render_check.observations.reads import Read

# In levels: the rounding of floats, and that of a conversion to grey bytes.
_ROUNDING, _GREY_ROUNDING = 0.6, 1.6
# What the 255 levels may span in floats. Outside this they were divided, or multiplied, by 255 once too often.
_LEAST_SPAN, _MOST_SPAN = 0.02, 10_000
_SAMPLED_ROWS = 10
_AXIS_ORDERS = (0, 1, 2), (2, 0, 1)
_DEPTH_ROUNDING = 2e-3


class Convention(NamedTuple):
    upside_down: bool = False
    mirrored: bool = False
    # "", or what happened to the values or their order: a key of `faults.BY_CHANGE`.
    change: str = ""

    def __str__(self) -> str:
        words = ["upside down"] * self.upside_down + ["mirrored"] * self.mirrored + [self.change] * bool(self.change)
        return " and ".join(words) or "as rendered"


class Match(NamedTuple):
    convention: Convention
    # From the read's values to the image's, or None if they are the same; and how far off that may be.
    convert: Callable[[Array, Read], Array] | None = None
    tolerance: float = 0.0

    def fits(self, image: Array, read: Read) -> bool:
        """The cheap test of every frame, on a few rows."""
        pixels, step = read.pixels, max(1, len(image) // _SAMPLED_ROWS)
        if pixels.shape[:2] != image.shape[:2] or self.convention.change == "reshaped":
            return False
        rows = _oriented(pixels, self.convention)[::step]
        if self.convert is None:
            return rows.tobytes() == image[::step].tobytes()
        return _close(self.convert(rows, read), image[::step], self.tolerance)


def _oriented(pixels: Array, convention: Convention) -> Array:
    pixels = pixels[::-1] if convention.upside_down else pixels
    return pixels[:, ::-1] if convention.mirrored else pixels


def _close(expected: Array, image: Array, tolerance: float) -> bool:
    return expected.shape == image.shape and bool(np.abs(expected - image.astype(np.float64)).max() <= tolerance)


def matches(image: Array, read: Read) -> list[Match]:
    """Empty too if the frame is one colour, since that shows nothing of what became of it."""
    pixels = read.pixels
    if (pixels == pixels[0, 0]).all() or (read.projection and image.shape[2] != 1):
        return []
    found = []
    with np.errstate(all="ignore"):
        for convention in _ORIENTATIONS if pixels.shape[:2] == image.shape[:2] else ():
            source = _oriented(pixels, convention)
            for change, convert, tolerance in (_depth_ways if read.projection else _colour_ways)(image, source, read):
                if _close(convert(source, read) if convert else source, image, tolerance):
                    found.append(Match(convention._replace(change=change), convert, tolerance))
        if not found and not read.projection and _is_reshaped(image, pixels):
            found.append(Match(Convention(change="reshaped")))
    return found


_ORIENTATIONS = [Convention(upside_down, mirrored) for mirrored in (False, True) for upside_down in (False, True)]


def _colour_ways(
    image: Array, source: Array, _read: Read
) -> Iterator[tuple[str, Callable[[Array, Read], Array] | None, float]]:
    if image.shape[2] == 1:
        yield from _as_grey(image, source)
    elif image.dtype.kind != "f":
        yield "", None if image.dtype == np.uint8 else lambda rows, _: rows, 0
        yield "BGR", lambda rows, _: rows[..., ::-1], 0
        yield "multiplied by 255 again", lambda rows, _: rows * np.uint8(255), 0
        yield "cast to zero", lambda rows, _: rows // 255, 0
    else:
        yield from _as_floats(image, source, "", slice(None))
        yield from _as_floats(image, source, "BGR", slice(None, None, -1))


def _sample(image: Array) -> Array:
    return image.reshape(-1, image.shape[2])[:: image[..., 0].size // 1000 | 1].astype(np.float64)


def _scaling(span: float, change: str) -> str:
    return "divided by 255 again" if span < _LEAST_SPAN else "multiplied by 255 again" if span > _MOST_SPAN else change


def _as_floats(
    image: Array, source: Array, change: str, order: slice
) -> Iterator[tuple[str, Callable[[Array, Read], Array], float]]:
    """Each channel scaled and shifted, as every normalisation does."""
    x, y = _sample(source[..., order]), _sample(image)
    slopes = ((x - x.mean(0)) * (y - y.mean(0))).mean(0) / x.var(0)
    if np.isnan(slopes).all():
        return
    slopes = np.where(np.isnan(slopes), np.nanmean(slopes), slopes)
    offsets = y.mean(0) - slopes * x.mean(0)
    if slopes.min() > slopes.max() / 2 > 0:
        yield (
            _scaling(255 * slopes.max(), change),
            lambda rows, _: rows[..., order] * slopes + offsets,
            _ROUNDING * slopes.max(),
        )


def _as_grey(image: Array, source: Array) -> Iterator[tuple[str, Callable[[Array, Read], Array], float]]:
    x, y = _sample(source), _sample(image)
    if np.isfinite(y).all():
        weights = np.linalg.lstsq(x - x.mean(0), y - y.mean(0), rcond=1e-6)[0]
        offset, slope = y.mean(0) - x.mean(0) @ weights, float(weights.sum())
        if slope > 0 and np.ptp(y) > 8 * slope:
            yield _scaling(255 * slope, ""), lambda rows, _: rows @ weights + offset, _GREY_ROUNDING * slope


def _metres(rows: Array, read: Read) -> Array:
    assert read.projection
    return read.projection.metres(rows)


def _depth_ways(image: Array, source: Array, read: Read) -> Iterator[tuple[str, Callable[[Array, Read], Array], float]]:
    """Relative to the image, so that the far plane's rounding does not count; hence the ratios."""
    assert read.projection
    if image.dtype.kind != "f":
        return
    to_metres = read.projection._replace(is_reversed=False, is_orthographic=False).metres
    yield "", lambda rows, _: rows, 1e-6
    yield "", lambda rows, _: 1 - rows, 1e-6
    for change, convert in (
        ("", _metres),
        ("converted twice", lambda rows, read: to_metres(_metres(rows, read).clip(0, 1))),
        ("converted twice", lambda rows, read: to_metres(_metres(rows, read))),
    ):
        expected = convert(source, read)
        # Near the far plane float32 is too coarse to compare, so those pixels are left out.
        near = _metres(source, read) < read.projection.far / 4
        if near.any() and np.quantile(np.abs(image[near] / expected[near] - 1), 0.98) < _DEPTH_ROUNDING:
            yield change, convert, np.inf


def _is_reshaped(image: Array, pixels: Array) -> bool:
    """Whether its values are the frame's in the same order in memory, under other axes."""
    if image.size != pixels.size:
        return False
    pairs = itertools.product(_AXIS_ORDERS, _AXIS_ORDERS, (pixels, pixels[::-1]))
    return any(
        np.corrcoef(image.transpose(ours).reshape(-1)[::7], frame.transpose(its).reshape(-1)[::7])[0, 1] > 0.9999
        for ours, its, frame in pairs
        # Under the same axes, a close match is only a frame in which little has moved.
        if ours != its or image.shape != pixels.shape
    )
