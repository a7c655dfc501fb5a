"""What each picture of a stream has shown lately, as arrays. Each has its own past, so that none excuses another."""

from __future__ import annotations

from typing import Any

import numpy as np

from render_check.frames.pixels import Array
from render_check.streams.sketch import BLACK, LEVEL, Measures

# After this many pictures of even brightness, an all-black one cannot be the scene's own doing.
STEADY_FRAMES = 5
_EVEN = 0.6
# A flicker of the lights, or a pass through a wall, is over sooner than this many frames.
LONG_BLANK_RUN = 16
# A picture that is this black, or has dimmed to this share, was about to vanish by itself.
NEARLY_BLACK, _FADED = 0.97, 0.1
# What a stream did between one and two times this many frames ago is forgotten, so that the rules do not weaken.
_MEMORY = 1000
_COUNTS = ("passed", "age", "blank_run", "first_blanks")
_FLAGS = ("is_opening", "is_in_noise", "is_padding")


class History:
    # The pictures that have passed; the frames of the episode, if none has yet; and the blank frames in a row up to
    # now, and before the very first that passed.
    passed: Array
    age: Array
    blank_run: Array
    first_blanks: Array
    is_opening: Array
    is_in_noise: Array
    is_padding: Array

    def __init__(self, pictures: int, parts: int) -> None:
        vars(self).update({name: np.zeros(pictures, bool if name in _FLAGS else int) for name in (*_COUNTS, *_FLAGS)})
        self.is_opening[:], self.is_settled = True, False
        self.recent = np.zeros((STEADY_FRAMES, pictures, len(Measures._fields)))
        # Of the last picture that passed. Pictures that did not pass at their last look are `pending`.
        self.grids: Any = None
        self.pending = np.ones(pictures, bool)
        self.frames = 0
        # By part, the largest measures among the pictures that passed: lately, and in the stretch before too.
        self._lately, self._usual = np.full((2, parts, len(Measures._fields)), np.nan)

    def usual(self, pictures: int) -> Array:
        """A row for each picture of some envs."""
        repeats = pictures // len(self._usual)
        return self._usual if repeats == 1 else np.tile(self._usual, (repeats, 1))

    def regrouped(self, parts: list[int], *, keeps_usual: bool) -> History:
        """For the same stream described anew. `parts` has the old part that each new one lies in."""
        rows = (np.arange(0, len(self.passed), len(self._usual))[:, None] + parts).ravel()
        new = History(len(rows), len(parts))
        vars(new).update({name: getattr(self, name)[rows] for name in (*_COUNTS, *_FLAGS)})
        new.recent, new.frames = self.recent[:, rows], self.frames
        if keeps_usual:
            new._lately, new._usual = self._lately[parts], self._usual[parts]
        return new

    def begin_episode(self, pictures: Array) -> None:
        # Noise that outlasts a reset did not come with that episode's textures.
        self.is_opening |= pictures & ~self.is_in_noise
        self.age[pictures], self.is_settled = 0, False

    def add(
        self, rows: Any, measures: Array, grids: Array, failed: Array | None, blank: Any = False, noise: Any = False
    ) -> None:
        """Of the pictures at `rows`. `failed` says which are not to be learned from, or is None if all have passed."""
        self.frames += 1
        if failed is not None or not self.is_settled:
            good = np.ones(len(measures), bool) if failed is None else ~failed
            is_first = good & (self.passed[rows] == 0)
            blanks = np.minimum(self.blank_run[rows], self.age[rows])
            self.first_blanks[rows] = np.where(is_first, blanks, self.first_blanks[rows])
            self.is_opening[rows] &= ~good
            self.is_padding[rows] &= ~good
            self.is_in_noise[rows], self.blank_run[rows] = ~good & noise, (self.blank_run[rows] + 1) * blank
            self.age[rows] += ~good
            self.passed[rows] += good
            self.pending[rows] = ~good | (self.passed[rows] <= 2 * STEADY_FRAMES)
            self.is_settled = not self.pending.any() and not self.is_opening.any()
        if self.grids is None:
            self.grids = np.zeros((len(self.passed), *grids.shape[1:]), np.uint8)
        self.recent[:-1, rows] = self.recent[1:, rows] if failed is None else self._moved_on(rows, failed)
        if failed is None:
            self.recent[-1, rows], self.grids[rows] = measures, grids
        else:
            passed = np.arange(len(self.passed))[rows][~failed]
            self.recent[-1, passed], self.grids[passed] = measures[~failed], grids[~failed]
            measures = np.where(failed[:, None], np.nan, measures)
        is_one = len(measures) == len(self._usual)
        largest = measures if is_one else np.fmax.reduce(measures.reshape(-1, *self._usual.shape))
        np.fmax(self._lately, largest, out=self._lately)
        np.fmax(self._usual, largest, out=self._usual)
        if self.frames % _MEMORY == 0:
            self._usual = np.where(np.isnan(self._lately), self._usual, self._lately)
            self._lately = np.full_like(self._lately, np.nan)

    def _moved_on(self, rows: Any, failed: Array) -> Array:
        return np.where(failed[:, None], self.recent[:-1, rows], self.recent[1:, rows])

    def is_established(self, picture: int) -> bool:
        return bool(self.passed[picture] >= STEADY_FRAMES)

    def is_steady(self, picture: int) -> bool:
        levels, black = self.recent[:, picture, LEVEL], self.recent[:, picture, BLACK]
        return self.is_established(picture) and levels.min() > _EVEN * levels.max() and black.max() < NEARLY_BLACK

    def had_faded(self, picture: int) -> bool:
        levels, black = self.recent[:, picture, LEVEL], self.recent[:, picture, BLACK]
        return bool(levels.any() and (black.max() > NEARLY_BLACK or levels[levels > 0].min() <= _FADED * levels.max()))
