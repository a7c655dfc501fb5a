"""A few numbers for every frame of one camera, taken window by window."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from render_check.frames.pixels import Array
from render_check.scanning.sampling import PIXELS, SIDE, Window
from render_check.scanning.summary import Cut

# A pixel has changed if it differs by a tenth of the picture's range of levels, but within these bounds. The least is
# for lossless frames and for lossy ones, as is the level up to which a pixel is black.
_LEAST_CHANGE, _MOST_CHANGE = (3, 6), 24
_BLACK = (2, 8)
# A frozen picture may still flicker in this many of the sampled pixels.
STILL_PIXELS = 3
LONG_STEP = 5
# A cut changes this many pixels, and this many times as much as the steps around it.
_CUT_PIXELS, CUT_ABRUPTNESS = 8, 2.5
_MOST_CUTS = 64


def changed(a: Array, b: Array, threshold: Any) -> Array:
    """The number of pixels that differ, in grids shaped (..., 3, SIDE, SIDE)."""
    return _count(_distance(a, b), threshold)


def _distance(a: Array, b: Array) -> Array:
    return _top(np.maximum(a, b) - np.minimum(a, b))


def _top(grid: Array) -> Array:
    """The largest of each pixel's channels, in a row for each frame."""
    top = np.maximum(np.maximum(grid[..., 0, :, :], grid[..., 1, :, :]), grid[..., 2, :, :])
    return np.asarray(top.reshape(*top.shape[:-2], PIXELS))


def _count(values: Array, threshold: Any) -> Array:
    return np.asarray((values > np.asarray(threshold)[..., None]).view(np.uint8).sum(-1, dtype=np.uint16), np.int32)


def small(grid: Array) -> Array:
    """The mean of each 4x4 block."""
    rows = grid.reshape(len(grid), 3 * SIDE // 4, 4, SIDE).astype(np.uint16)
    sums = (rows[:, :, 0] + rows[:, :, 1] + rows[:, :, 2] + rows[:, :, 3]).reshape(len(grid), -1, 4)
    return np.asarray((sums[..., 0] + sums[..., 1] + sums[..., 2] + sums[..., 3]) >> 4, np.uint8)


def edges(grid: Array) -> float:
    """How much detail one frame has, whatever its brightness."""
    levels = grid.astype(np.float32)
    steps = np.abs(np.diff(levels, axis=1)).mean() + np.abs(np.diff(levels, axis=2)).mean()
    return round(float(steps / max(levels.max(), 16)), 5)


class Measures:
    def __init__(self, *, lossy: bool) -> None:
        self._lossy = lossy
        self._parts: dict[str, list[Array]] = defaultdict(list)
        self._tail: Array | None = None
        self._anchor: Array | None = None
        self.frames = 0
        self.cuts: dict[int, Cut] = {}
        # The grids of the first frame, of each cut and of where the picture stops; and of the last frame.
        self.grids: dict[int, Array] = {}
        self.closing: Array = np.zeros(0)
        self.ever_changed = np.zeros(PIXELS, bool)

    def __getitem__(self, name: str) -> Array:
        parts = self._parts[name]
        parts[:] = [np.concatenate(parts)] if len(parts) > 1 else parts
        return parts[0]

    def add(self, window: Window) -> None:
        grid, count = window.grid, len(window.grid)
        # Each frame has LONG_STEP before it, which at the start are the first again.
        joined = np.concatenate([grid[[0] * LONG_STEP] if self._tail is None else self._tail, grid])
        before, top = joined[LONG_STEP - 1 : -1], _top(grid)
        brightest = top.max(1)
        threshold = ((brightest - top.min(1)) // 10).clip(_LEAST_CHANGE[self._lossy], _MOST_CHANGE)
        distance = _distance(grid, before)
        change, step = _count(distance, threshold), distance.sum(1, dtype=np.uint32) / PIXELS
        long_change = changed(grid[::LONG_STEP], joined[:count:LONG_STEP], threshold[::LONG_STEP])
        self.ever_changed |= distance.max(0) > threshold.max()
        values = {
            "small": small(grid),
            "black": 1 - _count(top, np.uint8(_BLACK[self._lossy])) / PIXELS,
            "brightest": brightest,
            "contrast": _contrast(grid, top),
            "roughness": _roughness(grid[:, 1, ::2, ::2], window.neighbours),
            "threshold": threshold,
            "change": change,
            "step": step,
            "long_change": long_change[self._tail is None :],
            "drift": self._drifts(grid, before, change, threshold, window.repeats),
            **{name: getattr(window, name) for name in ("repeats", "undecodable", "not_finite")},
        }
        for name, value in values.items():
            self._parts[name].append(value)
        self.grids.setdefault(0, grid[0].copy())
        self._find_cuts(grid, before, change, step, threshold)
        self._tail, self.closing = joined[-LONG_STEP:].copy(), grid[-1].copy()
        self.frames += count

    def _drifts(self, grid: Array, before: Array, change: Array, threshold: Array, repeats: Array) -> Array:
        """For a frame that stands still, its change since the picture stopped. For any other, -1."""
        drifts, last = np.full(len(grid), -1, np.int16), -1
        for at in np.flatnonzero(change <= STILL_PIXELS).tolist():
            if self._anchor is None or at != last + 1:
                self._anchor = before[at]
            is_repeat = repeats[at] and at and drifts[at - 1] >= 0
            drift = drifts[at - 1] if is_repeat else changed(grid[at], self._anchor, threshold[at])
            drifts[at], last = (drift, at) if drift <= STILL_PIXELS else (-1, -2)
            if at and drifts[at - 1] < 0 <= drifts[at] and len(self.grids) < 4 * _MOST_CUTS:
                self.grids[self.frames + at - 1] = before[at].copy()
        self._anchor = self._anchor if last == len(grid) - 1 else None
        return drifts

    def _find_cuts(self, grid: Array, before: Array, change: Array, step: Array, threshold: Array) -> None:
        first = int(not self.frames)  # the very first frame has no step
        if len(step) - first < 2:
            return
        padded = np.pad(step[first:], 3, constant_values=np.nan)
        around = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 7)[:, [0, 1, 2, 4, 5, 6]], 1)
        known = np.isfinite(around).sum(1)
        # The upper of the middle two, so that a robot which only starts to move makes no cut.
        usual = np.take_along_axis(around, np.minimum(known // 2, known - 2).clip(0)[:, None], 1)[:, 0]
        abruptness = step[first:] / np.maximum(usual, 0.05)
        for at in (np.flatnonzero((abruptness >= CUT_ABRUPTNESS) & (change[first:] >= _CUT_PIXELS)) + first).tolist():
            if len(self.cuts) < _MOST_CUTS:
                self.cuts[self.frames + at] = _cut(before[at], grid[at], abruptness[at - first], threshold[at])
                self.grids[self.frames + at] = grid[at].copy()


def _contrast(grid: Array, top: Array) -> Array:
    green = grid[:, 1].reshape(len(grid), PIXELS)
    return np.asarray(np.maximum(top.max(1) - top.min(1), green.max(1) - green.min(1)))


def _roughness(pixels: Array, neighbours: Array) -> Array:
    """How unlike its neighbours a pixel is, beside any other pixel: about 1 in noise, and under 0.5 in a picture."""
    values = pixels.reshape(len(pixels), 1, -1).astype(np.float32)
    steps = np.abs(neighbours.reshape(len(pixels), 2, -1) - values).mean(2).min(1)
    spread = np.abs(values[:, 0] - np.roll(values[:, 0], 87, 1)).mean(1)
    # Faint grain, as in a dark photograph, is not what is meant.
    return np.asarray(np.where(steps > 12, steps / np.maximum(spread, 1), 0))


def _cut(before: Array, after: Array, abruptness: float, threshold: int) -> Cut:
    a, b = before.astype(np.float32), after.astype(np.float32)
    apart, relation = np.abs(a - b).mean(), ""
    # Flipping moves the grid by a pixel, so that is judged on the small pictures.
    blocks = small(np.stack([before, after, after[:, ::-1]])).astype(np.float32)
    if np.abs(blocks[0] - blocks[2]).mean() < 0.35 * np.abs(blocks[0] - blocks[1]).mean():
        relation = "upside down"
    elif np.abs(a - b[::-1]).mean() < 0.35 * apart:
        relation = "swapped colours"
    elif abs(_blank_rows(after) - _blank_rows(before)) >= SIDE / 5 and _upper_rows_stay(before, after, threshold):
        relation = "blank rows"
    elif np.abs(a / max(a.mean(), 1) - b / max(b.mean(), 1)).mean() * max(a.mean(), b.mean()) < 0.3 * apart:
        relation = "lighting"
    details = [
        _distance(each, np.median(each, (1, 2), keepdims=True).astype(np.uint8)) > 40 for each in (before, after)
    ]
    simpler, stays = min(details, key=np.count_nonzero), _distance(before, after) <= threshold
    kept = float(stays[simpler].mean()) if simpler.any() else 0.0
    return Cut(round(float(abruptness), 1), round(_shared_colours(before, after), 3), round(kept, 3), relation)


def _blank_rows(grid: Array) -> int:
    """The rows of one colour that reach the top or the bottom."""
    bands = ((np.abs(rows.astype(int) - rows[:, :1, :1]).max((0, 2)) <= 2) for rows in (grid, grid[:, ::-1]))
    return max(int(np.append(band, False).argmin()) for band in bands)


def _upper_rows_stay(before: Array, after: Array, threshold: int) -> bool:
    rows = (_distance(before, after).reshape(SIDE, SIDE) > threshold).mean(1)
    return bool(min(rows[:3].mean(), rows[-3:].mean()) < 0.2 and max(rows[:3].mean(), rows[-3:].mean()) > 0.6)


def _shared_colours(a: Array, b: Array) -> float:
    """A colour counts as shared if the other frame has it in the same coarse bin, under either of two binnings."""
    scale, shares = 256 / max(int(a.max()), int(b.max()), 32), []
    for shift in (0, 0.5):
        bins = ((each.reshape(3, -1) * scale / 52 + shift).astype(int) for each in (a, b))
        counts = [np.bincount(red * 36 + green * 6 + blue, minlength=216) for red, green, blue in bins]
        shares.append(np.minimum(*counts).sum() / PIXELS)
    return float(max(shares))
