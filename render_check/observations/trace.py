"""What has been learned of one picture of one stream: the way to it from the reads, and how far that can be trusted.

The way is learned once. Later frames get the test of `points.py`. They go through `matching.py` if they fail it, at an
episode's start, and within a share of the time.
"""

from __future__ import annotations

from collections import deque
from typing import Hashable

from render_check.frames.colours import ROUNDING
from render_check.frames.pixels import Array
from render_check.frames.turns import TURNS
from render_check.observations.habits import Habits
from render_check.observations.leftovers import LATELY, Leftovers
from render_check.observations.points import Points, Shifts
from render_check.observations.reads import Read
from render_check.observations.residues import Residue
from render_check.observations.ways import Way
from render_check.time_share import TimeShare

# A way that leaves more than rounding over counts only after this many frames have come by it.
_TRIAL = 3
_PHASES = 4
# The share of the time for the search for a way, and how many are made whatever they cost.
_SEARCH_SHARE, _FREE_SEARCHES = 0.02, 4
# Over this many first frames, the way may still be one that fits only roughly.
FIRST_FRAMES = 12


class Trace:
    def __init__(self) -> None:
        self.searching, self.searches = TimeShare(_SEARCH_SHARE, _FREE_SEARCHES), 0
        # That is done only once, or random flips would never let a way settle.
        self.was_turn_put_right = False
        self.habits = Habits()
        self.start_again()

    def start_again(self) -> None:
        self.way: Way | None = None
        self.camera: object = None
        self.habits, self.leftovers, self.fitted = Habits(self.habits), Leftovers(), 0
        self.richness: deque[float] = deque(maxlen=LATELY)
        # The first image that came by the way, and the latest that was examined.
        self.examples: list[Residue] = []
        self.other_ways: list[Way] = []
        self._shifts = Shifts()
        self._points: dict[int, Points] = {}
        self.phase, self.has_search_failed, self._other_sizes = 0, False, 0

    @property
    def is_settled(self) -> bool:
        return self.fitted >= _TRIAL or (self.fitted > 0 and self.began_exact)

    @property
    def is_young(self) -> bool:
        return self.fitted < FIRST_FRAMES

    @property
    def began_exact(self) -> bool:
        return bool(self.examples and self.examples[0].is_exact)

    @property
    def is_exact(self) -> bool:
        """Whether the way repeats the pipeline, but for rounding."""
        return bool(self.fitted and not self.leftovers.is_loose)

    @property
    def is_rough(self) -> bool:
        return self.leftovers.is_loose or self.habits.is_seen

    @property
    def is_guess(self) -> bool:
        """A few things on a bare background fit roughly in many ways, so there only a lasting exact way is proof."""
        if not self.is_rough:
            return False
        richness = min([*self.richness, *(each.richness for each in self.examples[:1])], default=1)
        return richness < 1 or self.leftovers.is_far_off

    @property
    def varies(self) -> bool:
        return self.habits.has_seen("place") or self.habits.has_seen("colours")

    @property
    def size_varies(self) -> bool:
        """Of the rectangle. A rough fit gets that wrong now and then."""
        return self._other_sizes > max(2, self.fitted / 2)

    @property
    def has_quick_test(self) -> bool:
        is_steady = set(self.habits.kinds) <= {"place"} and not self.size_varies
        return bool(self.way and self.way.is_plain and self.is_settled and is_steady)

    def passes(self, read: Read, image: Array, memory: Array, frame: int) -> bool:
        """The quick test."""
        phase = frame % _PHASES
        if phase not in self._points:
            assert self.way
            self._points[phase] = Points(self.way.fit, phase, self._shifts)
        return self._points[phase].passes(read.content, image, memory, self.leftovers.peak + ROUNDING)

    def adopt(self, residue: Residue) -> None:
        self.way, self.camera, self._points, self._shifts = residue.way, residue.read.camera, {}, Shifts()
        self.leftovers = Leftovers(self.leftovers if self.is_settled else None)
        self.habits.restart()
        if self.is_settled:  # this image may be a faulty one, so an earlier one says what is usual
            self.leftovers.add(residue if self.varies else self.examples[-1].by(residue.way))
        else:
            self.fitted, self.examples = 0, []

    def remember(self, other: Way) -> None:
        self.other_ways = [other, *(each for each in self.other_ways if each is not other)][: len(TURNS)]

    def learn_from(self, residue: Residue, departures: dict[str, Hashable]) -> None:
        """Of a frame that has passed."""
        # A way that leaves much of the image out is not to be relied on.
        counts = self.is_settled or residue.patch.mean() < (0.35 if residue.patch_is_block else 0.1)
        self.fitted, self.camera, self.phase = self.fitted + bool(counts), residue.read.camera, self.phase + 1
        self.leftovers.add(residue)
        self.has_search_failed = False
        if not departures or not self.examples:
            self.examples[bool(self.examples) :] = [residue.kept()]
        if self.way and "place" in departures:
            self._other_sizes += not residue.way.fit.has_size_of(self.way.fit)
            if self._shifts.add(self.way.fit, residue.way.fit):
                self._points = {}
