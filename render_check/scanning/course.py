"""The course of one camera through an episode: the rules' symptoms, and what only hindsight can add to them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np

from render_check.frames.pixels import Array
from render_check.scanning.sampling import Window
from render_check.streams import changes
from render_check.streams.over_time import OverTime
from render_check.streams.rules import Symptom
from render_check.streams.sketch import BLACK, FAINT, PIXELS, STEP, distance, measure

# A pixel has changed if it differs by a tenth of the picture's range of levels, but by at least this much in lossless
# frames and in lossy ones.
_LEAST_CHANGE = 3, 6
# A frozen picture may still flicker in this many of the grid's pixels.
STILL_PIXELS = 3
LONG_STEP = 5
_MOST_JUMPS = 64


def _changed(a: Array, b: Array, threshold: Array) -> Array:
    """The number of pixels that differ, in grids shaped (..., 3, PIXELS)."""
    return np.asarray(np.count_nonzero(distance(a, b).max(-2) > threshold[..., None], axis=-1))


def _goes_on(grids: Array, before: Array, at: int) -> bool:
    """Whether this step and the one before change different parts alike, as a hand does that comes over the lens."""
    if not 0 < at < len(grids):
        return False
    first, second = (distance(grids[each], before[each]).max(0) > 3 * FAINT for each in (at - 1, at))
    return bool(min((first & ~second).mean(), (second & ~first).mean()) > (first | second).mean() / 4 > 0.1)


class Course:
    def __init__(self, *, lossy: bool) -> None:
        self._lossy, self._rules = lossy, OverTime()
        self._parts: dict[str, list[Array]] = defaultdict(list)
        self._tail: Array | None = None
        self._anchor: Array | None = None
        self.frames = 0
        # Each is the first and last frame of a run with one symptom.
        self.runs: list[tuple[int, int, Symptom]] = []
        self.jumps: dict[int, changes.Jump] = {}
        # The grids of the first frame, of each jump and of where the picture stops; and of the last frame.
        self.grids: dict[int, Array] = {}
        self.closing: Array = np.zeros(0)
        self.ever_changed = np.zeros(PIXELS, bool)
        self.view, self.is_depth = "", False
        # Sums over the frames: of each channel's levels and their squares, and of how each pixel's tint changes.
        self.moments, self.flicker = np.zeros((2, 3)), np.zeros(PIXELS)

    def __getitem__(self, name: str) -> Array:
        parts = self._parts[name]
        parts[:] = [np.concatenate(parts)] if len(parts) > 1 else parts
        return parts[0]

    def add(self, window: Window) -> None:
        grids, count = window.sketch.grids, len(window.repeats)
        # Each frame has LONG_STEP before it, which at the start are the first again.
        joined = np.concatenate([grids[[0] * LONG_STEP] if self._tail is None else self._tail, grids])
        before, grids = joined[LONG_STEP - 1 : -1], joined[LONG_STEP:]
        measures, contrast = measure(window.sketch, before), np.ptp(grids.max(1), axis=1)
        threshold = (contrast // 10).clip(_LEAST_CHANGE[self._lossy], 3 * FAINT)
        moved = distance(grids, before).max(1)
        change = np.count_nonzero(moved > threshold[:, None], axis=1)
        self.ever_changed |= moved.max(0) > threshold.max()
        long_change = _changed(grids[::LONG_STEP], joined[:count:LONG_STEP], threshold[::LONG_STEP])
        self.view, self.is_depth = self.view or window.view, window.sketch.parts[0].kind == "depth"
        some = grids[..., ::3].astype(np.float32)
        self.moments += some.mean(2).sum(0), np.square(some).mean(2).sum(0)
        self.flicker += np.abs(
            np.diff(joined[LONG_STEP - 1 :, 0].astype(np.int16) - joined[LONG_STEP - 1 :, 1], axis=0)
        ).sum(0)
        values = {
            "small": changes.small(grids),
            "black": measures[:, BLACK],
            "step": measures[:, STEP],
            "contrast": contrast,
            "threshold": threshold,
            "change": change,
            "long_change": long_change[self._tail is None :],
            "drift": self._drifts(grids, before, change, threshold, window.repeats),
            "repeats": window.repeats,
            "stirs": window.stirs,
        }
        for name, value in values.items():
            self._parts[name].append(value)
        symptoms = self._rules.symptoms(measures, grids)
        symptoms.update(
            dict.fromkeys(np.flatnonzero(window.undecodable).tolist(), Symptom("undecodable", "", is_total=True))
        )
        for at, symptom in sorted(symptoms.items()):
            goes_on = self.runs and self.runs[-1][1] == self.frames + at - 1 and self.runs[-1][2].code == symptom.code
            first, _, opening = self.runs.pop() if goes_on else (self.frames + at, 0, symptom)
            self.runs.append((first, self.frames + at, symptom if symptom.is_total else opening))
        self.grids.setdefault(0, grids[0].copy())
        self._find_jumps(grids, before, change, measures[:, STEP])
        self._tail, self.closing = joined[-LONG_STEP:].copy(), grids[-1].copy()
        self.frames += count

    def _drifts(self, grids: Array, before: Array, change: Array, threshold: Array, repeats: Array) -> Array:
        """For a frame that stands still, its change since the picture stopped. For any other, -1."""
        drifts, last = np.full(len(grids), -1, np.int16), -1
        for at in np.flatnonzero(change <= STILL_PIXELS).tolist():
            if self._anchor is None or at != last + 1:
                self._anchor = before[at]
            is_repeat = repeats[at] and at and drifts[at - 1] >= 0
            drift = drifts[at - 1] if is_repeat else _changed(grids[at], self._anchor, np.asarray(threshold[at]))
            drifts[at], last = (drift, at) if drift <= STILL_PIXELS else (-1, -2)
            if at and drifts[at - 1] < 0 <= drifts[at] and len(self.grids) < 4 * _MOST_JUMPS:
                self.grids[self.frames + at - 1] = before[at].copy()
        self._anchor = self._anchor if last == len(grids) - 1 else None
        return drifts

    def _find_jumps(self, grids: Array, before: Array, change: Array, step: Array) -> None:
        """Beside the steps after it too, so that a robot which only starts to move makes none."""
        first = int(not self.frames)  # the very first frame has no step
        if len(step) - first < 2:
            return
        padded = np.pad(step[first:], 3, constant_values=np.nan)
        around = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 7)[:, [0, 1, 2, 4, 5, 6]], 1)
        known = np.isfinite(around).sum(1)
        usual = np.take_along_axis(around, np.minimum(known // 2, known - 2).clip(0)[:, None], 1)[:, 0]
        abruptness = step[first:] / np.maximum(usual, changes.LEAST_STEP)
        for at in (np.flatnonzero((abruptness >= changes.JUMP) & (change[first:] > 2 * STILL_PIXELS)) + first).tolist():
            if len(self.jumps) < _MOST_JUMPS:
                jump = changes.jump_between(before[at], grids[at], abruptness[at - first])
                is_gradual = jump.relation in ("", "fewer things") and any(
                    _goes_on(grids, before, each) for each in (at, at + 1)
                )
                self.jumps[self.frames + at] = replace(jump, relation="gradual") if is_gradual else jump
                self.grids[self.frames + at] = grids[at].copy()
