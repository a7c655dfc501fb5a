"""One picture of one stream: the way to it from the reads, and which read each new image is.

The way is learned once, and later frames only get its cheap test. One that cannot be traced, as when it is augmented,
is no fault, and is tried again within a share of the time.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from render_check.contexts.collector import collector_paused
from render_check.frames.arrays import is_one_colour
from render_check.frames.fit import ROUNDING
from render_check.frames.pixels import Array
from render_check.frames.turns import EXPLAINS
from render_check.observations.reads import Read
from render_check.observations.ways import FLOAT_ERROR, Way, exact_way, resized_way
from render_check.time_share import TimeShare

# A way has held once this many frames in a row have come by it. Random mirroring is a common augmentation.
HELD = 12
# A way that resizes fits a wrong frame nearly as well, so it counts only after this many.
_TRIAL = 3
_SEARCH_SHARE = 0.02


class Candidates(NamedTuple):
    """The reads that an env's image may be."""

    # Its own, by call: this one's and then the earlier ones, each with the latest first.
    by_age: list[list[Read]]
    # The other envs', from this call.
    foreign: list[Read]


class Source(NamedTuple):
    read: Read
    # In calls. None if it is another env's.
    age: int | None
    # If the image did not come by the way that has held.
    other_way: Way | None = None


class Trace:
    def __init__(self) -> None:
        self.way: Way | None = None
        self.frames = self.held = self.zeros = 0
        self.was_traced = self.mirror_varies = False
        # How often it has lost a way that had not yet held, as one that is augmented at random does again and again.
        self._slips = 0
        self._usual_error = 0.0
        self._other_way: Way | None = None
        self._latest: Read | None = None
        self._latest_image: Array | None = None
        self._exact, self._resized = TimeShare(_SEARCH_SHARE, free=HELD), TimeShare(_SEARCH_SHARE, free=_TRIAL)

    @property
    def is_settled(self) -> bool:
        return self.way is not None and (self.way.fit.rectangle is None or self.held >= _TRIAL)

    @property
    def has_held(self) -> bool:
        return self.held >= HELD << min(self._slips, HELD)

    @property
    def is_regular(self) -> bool:
        return not self._slips or self.held >= _TRIAL

    def source_of(self, image: Array, candidates: Candidates) -> Source | None:
        source = self._by(self.way, image, candidates, self.frames) if self.way else None
        if source and self._latest and (source.age != 0 or source.read.camera_id != self._latest.camera_id):
            source = self._by_all_pixels(image, candidates)
        if source is None and not is_one_colour(image):
            source = self._by_another_way(image, candidates)
            if source is None and not self.has_held:
                self._slips, self.held = self._slips + bool(self.held and self.is_settled), 0
        if source and not source.other_way:
            self._latest = source.read
            self._latest_image = image.copy() if self.way and self.way.fit.rectangle else None
        return source

    def _by_all_pixels(self, image: Array, candidates: Candidates) -> Source | None:
        """Before another call or camera is named. One colour is like any empty view, so it can name neither."""
        assert self.way and self._latest
        if is_one_colour(image):
            own = [read for read in candidates.by_age[0] if read.camera_id == self._latest.camera_id]
            candidates = Candidates([own or candidates.by_age[0]], [])
        return self._by(self.way, image, candidates)

    def is_one_of(self, image: Array, reads: list[Read]) -> bool:
        return bool(self.way and self._by(self.way, image, Candidates([reads], [])))

    def _by(self, way: Way, image: Array, candidates: Candidates, frame: int | None = None) -> Source | None:
        """The read that fits best, and of those that fit alike the latest."""
        is_usual = way is self.way
        tolerance = max(3 * max(way.fit.left_over, self._usual_error * is_usual), ROUNDING / 10)
        tolerance += 3 * ROUNDING * bool(way.fit.rectangle)
        best, least = None, math.inf
        for age, reads in [*enumerate(candidates.by_age), (None, candidates.foreign)]:
            # An image that is not quite this call's may be more nearly the last one's.
            if least <= (tolerance if age != 1 else ROUNDING):
                break
            for read in reads:
                error = way.error(read, image, frame)
                # A blend of two frames is near to both. Only the very frame is one that came late.
                is_blend = age != 0 and not way.fit.rectangle and error > 3 * way.fit.left_over + FLOAT_ERROR
                if not is_blend and error < least * (1 if best and best.age == age else EXPLAINS):
                    best, least = Source(read, age), error
                    if not error:
                        break
        if least > tolerance:
            return None
        if is_usual and self.held < HELD:
            self._usual_error = max(self._usual_error, min(least, tolerance / 2))
        return best

    def _by_another_way(self, image: Array, candidates: Candidates) -> Source | None:
        way = self._other_way
        if not (source := way and self._by(way, image, candidates)):
            way = self._search(image, candidates)
            source = way and self._by(way, image, candidates)
        if not source or not way:
            return None
        old = self.way
        if old and self.is_settled and not self._is_also(way, old):
            if way.fit.rectangle and (way.fit.turn, way.change) == (old.fit.turn, old.change):
                return None  # some rectangle is always the nearest, so another one is no convention
            is_mirror = (
                way.change == old.change and way.fit.turn._replace(mirrored=old.fit.turn.mirrored) == old.fit.turn
            )
            if not (is_mirror and way.fit.turn != old.fit.turn and (self.mirror_varies or self.held < HELD)):
                self._other_way = way
                return source._replace(other_way=way)
            self.mirror_varies = True
        elif not self.is_settled:
            self.held = 0
        self.way, self._other_way, self._usual_error = way, old, 0
        return source

    def _is_also(self, new: Way, old: Way) -> bool:
        """Whether the last frame fitted the new way too, as a symmetric or a grey picture fits several."""
        if (
            not self._latest
            or new.shape != old.shape
            or new.mistake != old.mistake
            or bool(new.fit.rectangle) != bool(old.fit.rectangle)
        ):
            return False
        source = old.source_of(self._latest)
        if new.fit.rectangle:
            error = math.inf if self._latest_image is None else new.error(self._latest, self._latest_image, None)
            return error <= 3 * (new.fit.left_over + ROUNDING)
        return new.fit.error(source, old.fit.turn.of(source) @ old.fit.colours + old.fit.offset) <= 3 * ROUNDING

    def _search(self, image: Array, candidates: Candidates) -> Way | None:
        recent = [read for reads in candidates.by_age[:2] for read in reads]
        if self._exact.is_due():
            with self._exact.spent():
                every = [*(read for reads in candidates.by_age for read in reads), *candidates.foreign]
                way = exact_way(image, every, with_mistakes=False) or exact_way(image, recent, with_mistakes=True)
            if way:
                self._exact.renew()
                return way
        has_exact_way = self.way and not self.way.fit.rectangle
        if not has_exact_way and self._resized.is_due():
            with self._resized.spent(), collector_paused():  # it imports SciPy
                return resized_way(image, next(filter(None, candidates.by_age), []))
        return None
