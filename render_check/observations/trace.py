"""One picture of one stream: the way to it from the reads, and which read each new image is.

The way is learned once. Later frames get the test of `points.py`, and are examined whole if they fail it, at an
episode's start, and within a share of the time.
"""

from __future__ import annotations

import itertools
import math
from collections import deque
from dataclasses import replace
from typing import Hashable, Iterable, Iterator, NamedTuple

import numpy as np

from render_check.frames.arrays import is_one_colour
from render_check.frames.colours import ROUNDING
from render_check.frames.pixels import Array
from render_check.frames.turns import EXPLAINS, SOMEWHAT_EXPLAINS, TURNS
from render_check.observations.candidates import MOST_RIVALS, Candidates
from render_check.observations.habits import Habits
from render_check.observations.points import Points
from render_check.observations.reads import Read
from render_check.observations.residues import Residue
from render_check.observations.ways import Way, any_way, departures_between, whole_way
from render_check.time_share import TimeShare

# A way that leaves more than rounding over counts only after this many frames have come by it.
_TRIAL = 3
_PHASES = 4
# The share of the time for the search for a way, and how many are made whatever they cost.
_SEARCH_SHARE, _FREE_SEARCHES = 0.02, 4
# Over this many first frames, the way may still be one that fits only roughly.
_FIRST_FRAMES = 12
# Of the contrast, outside the patch and without the grain.
_MOST_UNEXPLAINED = 0.25
# Times what is usually left over.
_FAR_WORSE = 4
# The number of frames by which what is usually left over is known.
_LATELY = 32
# Of the picture. A cut-out does not excuse this much of something else.
_OVERLAY = 0.05
# Times the detail of a bare scene. A view with less does not show all of a lossy way's colours.
_SPARSE = 2


class Match(NamedTuple):
    """None stands for an image that is like no read."""

    residue: Residue | None
    # By kind, how it departs from the usual way.
    departures: dict[str, Hashable]
    # An earlier read that part of it shows.
    partly: Read | None = None


class Trace:
    def __init__(self) -> None:
        self._searching, self._searches = TimeShare(_SEARCH_SHARE, _FREE_SEARCHES), 0
        # That is done only once, or random flips would never let a way settle.
        self._was_turn_put_right = False
        self._start()

    def _start(self) -> None:
        self.way: Way | None = None
        self.camera: object = None
        self.habits, self.fitted = Habits(), 0
        # What may be left over: in any one value, in a pixel's brightness, and on average.
        self._lately: deque[tuple[float, float]] = deque(maxlen=_LATELY)
        self._peak = self._brightness_peak = self._mean = 0.0
        self._richness: deque[float] = deque(maxlen=_LATELY)
        # The first image that came by the way, and the latest that was examined.
        self._examples: list[Residue] = []
        self._other_ways: list[Way] = []
        self._shifts: set[tuple[int, int]] = {(0, 0)}
        self._points: dict[int, Points] = {}
        self._phase, self._has_failed = 0, False

    @property
    def is_settled(self) -> bool:
        return self.fitted >= _TRIAL or (self.fitted > 0 and self.began_exact)

    @property
    def began_exact(self) -> bool:
        return bool(self._examples and self._examples[0].is_exact)

    @property
    def is_exact(self) -> bool:
        """Whether the way repeats the pipeline, but for rounding."""
        return bool(self.fitted and not self.is_loose)

    @property
    def is_loose(self) -> bool:
        """Whether so much is left over that a few points say little."""
        return max(self._peak, self._brightness_peak) > 8 * ROUNDING

    @property
    def is_guess(self) -> bool:
        """A few things on a bare background fit roughly in many ways, so there only a lasting exact way is proof."""
        richness = min([*self._richness, *(each.richness for each in self._examples[:1])], default=1)
        return self._is_rough and richness < 1

    @property
    def _is_rough(self) -> bool:
        return self.is_loose or self.habits.is_seen

    @property
    def _far_worse(self) -> float:
        return _FAR_WORSE * (self._brightness_peak + 2 * ROUNDING)

    @property
    def _varies(self) -> bool:
        return self.habits.has_seen("place") or self.habits.has_seen("colours")

    @property
    def has_quick_test(self) -> bool:
        return bool(self.way and self.way.is_plain and self.is_settled and set(self.habits.kinds) <= {"place"})

    def passes(self, read: Read, image: Array, memory: Array, frame: int) -> bool:
        """The quick test."""
        phase = frame % _PHASES
        if phase not in self._points:
            assert self.way
            shifts = np.array(sorted(self._shifts)) if len(self._shifts) > 1 else None
            self._points[phase] = Points(self.way.fit, phase, shifts)
        return self._points[phase].passes(read.content, image, memory, self._peak + ROUNDING)

    def is_earlier(self, image: Array, candidates: Candidates) -> bool:
        """Whether it is plainly a read of an earlier call."""
        nearest = self.way and self._nearest(self.way, image, candidates)
        return bool(nearest and self._is_clean(nearest) and candidates.age_of(nearest.read))

    def match(self, image: Array, candidates: Candidates, *, was_lost: bool = False) -> Match | None:
        """None if there was no time to search. If its env's last image `was_lost`, that search stands for this one."""
        best = None
        for stage, ways in enumerate(self._known_ways(image, candidates)):
            best = self._best(best, ways, image, candidates)
            # Where place or colours vary, the usual way can seem to fit as well as any has.
            may_stop = stage or not self._varies
            if best and (best.is_exact or (may_stop and self._is_enough(best, candidates, stage))):
                break
        else:
            if not is_one_colour(image) and self._may_search(best):
                best = self._best(best, self._search(image, candidates), image, candidates)
                self._has_failed = not _fits(best)
            elif not (
                is_one_colour(image) or (was_lost and self.is_settled) or (best and self._mixed(best, candidates))
            ):
                return None
        if best is None or not _fits(best):
            return Match(None, {"other": None})
        if self._has_outgrown_its_start(best) and self._searching.is_due():
            self._start()
            return self.match(image, candidates)
        if self._is_chance(best, candidates):
            return Match(None, {"other": None})
        if self._puts_the_first_turn_right(best):
            self._start()
            self._was_turn_put_right = True
        self._richness.append(best.richness)
        # In a grey scene, another order of the channels adds little to what is usually left over.
        if best.way is self.way and self.is_settled and best.peak > self._peak and not best.patch.any():
            best = best if best.is_exact else best.in_its_order()
        plain = best.way._replace(is_recoloured=False)
        if not self.way or (
            best.way is not self.way and not self.habits.has("colours") and self._suits_the_past(plain)
        ):
            self._adopt(best := best.by(plain))
        return self._described(best, candidates)

    def _has_outgrown_its_start(self, residue: Residue) -> bool:
        """What was fitted roughly to a sparse first view is learned anew once the camera shows much more."""
        first = self._examples[0].richness if self._examples and self._is_rough else math.inf
        return first < _SPARSE and residue.richness > 1.5 * max(first, 1)

    def _is_chance(self, residue: Residue, candidates: Candidates) -> bool:
        """Whether it fits so much worse, or so much less of the picture, than this stream's images do."""
        if not self.way:
            return False
        usual, fit = self.way._replace(is_recoloured=False), residue.way.fit
        if self.is_settled and fit.covered < EXPLAINS * usual.fit.covered:
            return True
        typical = sorted(each[0] for each in self._lately)[len(self._lately) // 2] if self._lately else math.inf
        is_far_worse = residue.rest > _FAR_WORSE * (typical + 2 * ROUNDING) and residue.patch.any()
        if is_far_worse and not self._mixed(residue, candidates):
            return True
        # With a free choice of place and colours, a blank image fits any bare stretch of the render.
        is_moved = residue.way.shape == usual.shape and fit.rectangle != usual.fit.rectangle
        is_free = self._varies and not residue.is_exact
        return is_free and residue.lacks_details_of(residue.by(usual) if is_moved else residue)

    def _puts_the_first_turn_right(self, residue: Residue) -> bool:
        """Whether an early image has another turn than the first, of which a part was left out."""
        if not self._examples or self.fitted >= _FIRST_FRAMES or self._was_turn_put_right:
            return False
        first = self._examples[0]
        return first.way.fit.turn != residue.way.fit.turn and bool(first.patch.any())

    def learn_from(self, residue: Residue, departures: dict[str, Hashable]) -> None:
        """Of a frame that has passed."""
        assert self.way
        # A way that leaves much of the image out is not to be relied on.
        counts = self.is_settled or residue.patch.mean() < (0.35 if residue.patch_is_block else 0.1)
        self.fitted, self.camera, self._phase = self.fitted + bool(counts), residue.read.camera, self._phase + 1
        # Otherwise a fault that is not yet proved would soon count as usual.
        self._lately.append((residue.rest, min(residue.worst, self._far_worse) if self._lately else residue.worst))
        self._mean = max(each[0] for each in self._lately)
        self._brightness_peak = sorted(each[1] for each in self._lately)[len(self._lately) * 3 // 4]
        self._peak = self._peak if residue.patch.any() else max(self._peak, residue.peak)
        self._has_failed = False
        if not departures or not self._examples:
            self._examples[bool(self._examples) :] = [residue.kept()]
        if "place" in departures:
            self._note_shift(residue.way)

    def _note_shift(self, other: Way) -> None:
        """By whole pixels of the picture. All shifts within the furthest that were seen are then tried."""
        assert self.way
        ours, its = np.array(self.way.fit.rectangle), np.array(other.fit.rectangle)
        shift = (ours - its) * np.repeat(self.way.fit.size / (ours[1::2] - ours[::2]), 2)
        whole = round(shift[0]), round(shift[2])
        if np.abs(shift - np.repeat(whole, 2)).max() < 1e-3 and whole not in self._shifts:
            seen = np.array([*self._shifts, whole])
            if (np.ptp(seen, axis=0) < np.array(self.way.fit.size) // 3).all():
                spans = (range(low, high + 1) for low, high in zip(seen.min(0), seen.max(0)))
                self._shifts, self._points = set(itertools.product(*spans)), {}  # type: ignore[arg-type]

    def _adopt(self, residue: Residue) -> None:
        self.way, self.camera, self._points, self._shifts = residue.way, residue.read.camera, {}, {(0, 0)}
        self._peak = self._brightness_peak = self._mean = 0
        self._lately.clear()
        self.habits.restart()
        if not self.is_settled:
            self.fitted, self._examples = 0, []

    def _suits_the_past(self, way: Way) -> bool:
        """Whether the frames so far fit this way as well, as those of a bare, grey or symmetric scene fit several."""
        if not self.way or (way.shape, way.mistake) != (self.way.shape, self.way.mistake):
            return not self.is_settled
        usual, has_size = self.way, way.fit.has_size_of(self.way.fit)
        # A rough first way may have hidden that the place varies.
        may_move = self.habits.has_seen("place") or (self.is_loose and not has_size)

        def cost(way: Way, example: Residue) -> float:
            places = way.fit.shifted(way.source_of(example.read), example.image) if may_move else []
            return min(example.by(way._replace(fit=fit)).mean for fit in (way.fit, *places))

        is_only_moved = may_move and has_size and departures_between(usual, way).keys() <= {"place"}
        if way.fit.colours.order != usual.fit.colours.order and not self._varies:
            residues = (each.by(way) for each in self._examples)
            if any(each.in_its_order() is not each for each in residues):
                return False
        return not is_only_moved and all(
            cost(way, each) <= cost(usual, each) / SOMEWHAT_EXPLAINS + 0.05 for each in self._examples
        )

    def _known_ways(self, image: Array, candidates: Candidates) -> Iterator[Iterable[Way]]:
        """To try, in stages with the cheapest first."""
        usual = self.way
        yield [usual, *self._other_ways] if usual else []
        if is_one_colour(image):
            return
        own = usual and self._own(usual, candidates)
        yield self._adapted(usual, own, image) if usual and own else []
        # The place and the colours that suit this step's read need not suit the one that the image really is.
        others: Iterable[Read] = candidates.likeliest(3) if self._varies else ()
        others = [read for read in others if own and read.camera == own.camera and read.content != own.content]
        yield (way for read in others for way in self._adapted(usual, read, image)) if usual else []

    def _best(self, best: Residue | None, ways: Iterable[Way], image: Array, candidates: Candidates) -> Residue | None:
        for residue in filter(None, (self._nearest(way, image, candidates) for way in ways)):
            best = residue if best is None or _cost(residue) < 0.9 * _cost(best) else best
            if best.is_exact:
                break
        return best

    def _may_search(self, best: Residue | None) -> bool:
        """A surprise is looked into at once: any in a steady stream, and in another an image that nothing fits."""
        is_steady = not self.habits.kinds and not self._other_ways
        is_surprise = not self._has_failed and (is_steady or not (_fits(best) or self.habits.has("other")))
        is_early = 0 < self.fitted < _FIRST_FRAMES > self._searches
        return self._searching.is_due() or (self.is_settled and is_surprise) or is_early

    def _search(self, image: Array, candidates: Candidates) -> list[Way]:
        self._searches += 1
        with self._searching.spent():
            way = whole_way(image, list(candidates)[: 2 * MOST_RIVALS])
            cameras, turns = list({read.camera: read for read in reversed(candidates.latest)}.values()), TURNS
            if self.way and self.is_settled:
                cameras = [read for read in cameras if read.camera == self.camera] or cameras
                turns = list(dict.fromkeys([self.way.fit.turn, *TURNS]))
            way = way or any_way(image, cameras, turns)
        return [way] if way else []

    def _adapted(self, usual: Way, read: Read, image: Array) -> Iterator[Way]:
        """At the place and in the colours that suit this image."""
        source, picture, habits = usual.source_of(read), usual.picture_of(image), self.habits
        turns = [usual.fit.turn, *(each.fit.turn for each in self._other_ways if habits.has_seen("turn"))]
        # In a nearly symmetric scene, what the first way leaves out may be all that tells its sides apart.
        if habits.has_seen("patch") and self.fitted < _FIRST_FRAMES:
            turns += [TURNS[0], turns[0]._replace(mirrored=not turns[0].mirrored)]
        for fit in (replace(usual.fit, turn=turn) for turn in dict.fromkeys(turns)):
            places = [] if habits.has("place") else [fit]
            places += fit.shifted(source, picture) if habits.has_seen("place") or self.fitted < _FIRST_FRAMES else []
            for each in {each.rectangle: each for each in places}.values():
                if each is not fit and not habits.has("colours"):
                    yield usual._replace(fit=each)
                if (recoloured := each.recoloured(source, picture)).share_left_over < 1:
                    yield usual._replace(fit=recoloured, is_recoloured=usual.shape[2] == 3)

    def _own(self, way: Way, candidates: Candidates) -> Read | None:
        alike = [read for read in candidates.latest if read.shape == way.shape]
        return next((read for read in alike if read.camera == self.camera), alike[0] if alike else None)

    def _nearest(self, way: Way, image: Array, candidates: Candidates) -> Residue | None:
        """The read that the image should be, unless it is plainly another."""
        own = self._own(way, candidates) or next((read for read in candidates if read.shape == way.shape), None)
        if own is None or min(len(each.places) for each in way.fit.lines(self._phase)) < 3:
            return None
        best = Residue(way, own, image, self._phase)
        if best.is_exact or is_one_colour(image):
            return best
        is_doubted = not self._is_clean(best) and not (self.habits.has("patch") and best.patch_is_blank)
        is_doubted &= way is self.way or not self._varies
        rivals = [
            read
            for read in (candidates if is_doubted else candidates.likeliest(2))
            if read.shape == own.shape and read.content != own.content and (is_doubted or read.camera == own.camera)
        ]
        first, is_cut_out = best, self.habits.has_seen("patch")
        for other in (first.of(read) for read in rivals):
            if other.mean < best.mean and first.loses_to(other, self._brightness_peak, is_cut_out=is_cut_out):
                best = other
                if best.is_exact:
                    break
        return best

    def _is_clean(self, residue: Residue) -> bool:
        return residue.is_exact or (residue.mean <= 1.5 * self._mean + ROUNDING / 2 and not residue.patch.any())

    def _is_enough(self, residue: Residue, candidates: Candidates, stage: int) -> bool:
        """Whether the way is right, so that no other need be sought, even if part of the image is not this read."""
        if self._varies and stage == 1 and residue.worst > self._far_worse:
            return False
        if self._is_clean(residue):
            return True
        if residue.rest > 1.5 * self._mean + ROUNDING or (not stage and self.fitted < _FIRST_FRAMES):
            return False
        is_known = self.habits.has("patch") or self.habits.has("blend") or not self._searching.is_due()
        return (
            residue.patch_is_blank
            or (is_known and not self.habits.has("place"))
            or bool(self._mixed(residue, candidates))
        )

    def _mixed(self, residue: Residue, candidates: Candidates) -> tuple[str, Read] | None:
        reads = itertools.chain(*candidates.by_age[: 2 if self._is_clean(residue) else None])
        for read in reads:
            is_other = read.camera == residue.read.camera and read.content != residue.read.content
            if is_other and (kind := residue.mixture(residue.of(read), self._brightness_peak)):
                return kind, read
        return None

    def _described(self, residue: Residue, candidates: Candidates) -> Match:
        assert self.way
        departures = {} if residue.way is self.way else departures_between(self.way, residue.way)
        if departures.keys() & {"turn", "scale", "order"}:
            self._other_ways = [residue.way, *(each for each in self._other_ways if each is not residue.way)][
                : len(TURNS)
            ]
        if residue.read.camera != self.camera and any(each.camera == self.camera for each in candidates.by_age[0]):
            departures["camera"] = residue.read.camera
        if residue.is_exact:
            return Match(residue, departures)
        mixed = self._mixed(residue, candidates)
        if mixed and mixed[0] == "partly":
            return Match(residue, departures, mixed[1])
        if mixed and not (self.habits.has("patch") and residue.patch_is_blank):
            departures["blend"] = None
        elif residue.patch.any():
            departures.update(dict.fromkeys(["patch", "overlay"] if residue.foreign > _OVERLAY else ["patch"]))
        elif self.way.fit.is_pixel_for_pixel and not departures and self.began_exact:
            # A cut-out over a dark place, or a faint jitter, leaves as little as grain does.
            departures[next(filter(self.habits.has, ("patch", "colours")), "grain")] = None
        return Match(residue, departures)


def _fits(residue: Residue | None) -> bool:
    return bool(residue and residue.share <= _MOST_UNEXPLAINED and residue.patch.mean() <= EXPLAINS * 1.2)


def _cost(residue: Residue) -> float:
    return residue.rest + 16 * float(residue.patch.mean()) + ROUNDING / 10
