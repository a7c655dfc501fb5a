"""Seeking the way and the read that explain one image best, with the cheapest tries first."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Iterable, Iterator

from render_check.frames.arrays import is_one_colour
from render_check.frames.colours import ROUNDING
from render_check.frames.pixels import Array
from render_check.frames.turns import TURNS
from render_check.observations.candidates import MOST_RIVALS, Candidates
from render_check.observations.reads import Read
from render_check.observations.residues import Residue
from render_check.observations.trace import FIRST_FRAMES, Trace
from render_check.observations.ways import Way, any_way, whole_way


class Search:
    def __init__(self, trace: Trace, image: Array, candidates: Candidates) -> None:
        self._trace, self._image, self._candidates = trace, image, candidates
        self._is_blank, self._tries_every_read = is_one_colour(image), False
        self._usual = trace.leftovers.usual(is_cut_out=trace.habits.has_seen("patch"))
        self.best: Residue | None = None

    def run(self, *, was_lost: bool) -> bool:
        """False if there was no time for it. If its env's last image `was_lost`, that search stands for this one."""
        trace = self._trace
        for stage, ways in enumerate(self._known_ways()):
            self._try(ways)
            # Where place or colours vary, the usual way can seem to fit as well as any has.
            may_stop = stage or not trace.varies
            if self.best and (self.best.is_exact or (may_stop and self._is_enough(self.best, stage))):
                return True
        if self._is_blank:
            return True
        if self._may_seek_new_way():
            self._try(self._new_ways())
            trace.has_search_failed = not (self.best and self.best.fits)
            return True
        return bool((was_lost and trace.is_settled) or (self.best and self.mixture_in(self.best)))

    def nearest(self, way: Way) -> Residue | None:
        """The read that the image should be, unless it is plainly another."""
        trace, candidates = self._trace, self._candidates
        own = self._own(way) or next((read for read in candidates if read.shape == way.shape), None)
        if own is None or min(len(each.places) for each in way.fit.lines(trace.phase)) < 3:
            return None
        best = Residue(way, own, self._image, trace.phase)
        if best.is_exact or self._is_blank:
            return best
        leftovers = trace.leftovers
        is_only_cut_out = trace.habits.has("patch") and best.patch_is_blank and leftovers.is_usual_outside_patch(best)
        is_doubted = not leftovers.is_clean(best) and not is_only_cut_out
        is_doubted &= way is trace.way or not trace.varies or self._tries_every_read
        rivals = [
            read
            for read in (candidates if is_doubted else candidates.likeliest(2))
            if read.shape == own.shape and read.content != own.content and (is_doubted or read.camera == own.camera)
        ]
        first = best
        for other in (first.of(read) for read in rivals):
            if other.mean < best.mean and first.loses_to(other, self._usual):
                best = other
                if best.is_exact:
                    break
        return best

    def mixture_in(self, residue: Residue) -> tuple[str, Read] | None:
        """If the image is made of this read and another of its camera: how, and that other read."""
        leftovers = self._trace.leftovers
        for read in itertools.chain(*self._candidates.by_age[: 2 if leftovers.is_clean(residue) else None]):
            is_other = read.camera == residue.read.camera and read.content != residue.read.content
            if is_other and (kind := residue.mixture(residue.of(read), self._usual)):
                return kind, read
        return None

    def _try(self, ways: Iterable[Way]) -> None:
        for residue in filter(None, map(self.nearest, ways)):
            if self.best is None or _cost(residue) < 0.9 * _cost(self.best):
                self.best = residue
            if self.best.is_exact:
                break

    def _known_ways(self) -> Iterator[Iterable[Way]]:
        """In stages."""
        trace, usual = self._trace, self._trace.way
        if not usual:
            return
        yield [usual, *trace.other_ways]
        if self._is_blank:
            return
        own = self._own(usual)
        yield self._adapted(usual, own) if own else []
        # The place and the colours that suit this step's read need not suit the one that the image really is.
        if own and self.best and (trace.varies or trace.is_young):
            others = [read for read in self._candidates if read.camera == own.camera and read.content != own.content]
            likeliest, best = list(self._candidates.likeliest(2)), self.best
            if best.way.shape == own.shape and others:
                likeliest.append(min(others[: 2 * MOST_RIVALS], key=lambda read: best.of(read).mean))
            self._tries_every_read = True
            yield (way for read in others if read in likeliest for way in self._adapted(usual, read))

    def _adapted(self, usual: Way, read: Read) -> Iterator[Way]:
        """At the place and in the colours that suit this image."""
        trace, habits = self._trace, self._trace.habits
        source, picture = usual.source_of(read), usual.picture_of(self._image)
        turns = [usual.fit.turn, *(each.fit.turn for each in trace.other_ways if habits.has_seen("turn"))]
        # In a nearly symmetric scene, what the first way leaves out may be all that tells its sides apart.
        if habits.has_seen("patch") and trace.is_young:
            turns += [TURNS[0], turns[0]._replace(mirrored=not turns[0].mirrored)]
        for fit in (replace(usual.fit, turn=turn) for turn in dict.fromkeys(turns)):
            places = [] if habits.has("place") else [fit]
            if trace.size_varies:
                places += fit.stretched(source, picture)
            elif habits.has_seen("place") or trace.is_young:
                places += fit.shifted(source, picture)
            for each in {each.rectangle: each for each in places}.values():
                if each is not fit and not habits.has("colours"):
                    yield usual._replace(fit=each)
                if (recoloured := each.recoloured(source, picture)).share_left_over < 1:
                    yield usual._replace(fit=recoloured, is_recoloured=usual.shape[2] == 3)

    def _is_enough(self, residue: Residue, stage: int) -> bool:
        """Whether the way is right, so that no other need be sought, even if part of the image is not this read."""
        trace, habits, leftovers = self._trace, self._trace.habits, self._trace.leftovers
        if trace.varies and stage == 1 and residue.worst > leftovers.far_worse:
            return False
        if leftovers.is_clean(residue):
            return True
        if not leftovers.is_usual_outside_patch(residue) or (not stage and trace.is_young):
            return False
        is_known = habits.has("patch") or habits.has("blend") or not trace.searching.is_due()
        return residue.patch_is_blank or (is_known and not habits.has("place")) or bool(self.mixture_in(residue))

    def _may_seek_new_way(self) -> bool:
        """A surprise is looked into at once: any in a steady stream, and in another an image that nothing fits."""
        trace = self._trace
        is_steady = not trace.habits.kinds and not trace.other_ways
        is_unheard_of = not ((self.best and self.best.fits) or trace.habits.has("other"))
        is_surprise = not trace.has_search_failed and (is_steady or is_unheard_of)
        is_deciding = trace.habits.has_just_departed
        is_early = 0 < trace.fitted < FIRST_FRAMES > trace.searches
        return trace.searching.is_due() or (trace.is_settled and is_surprise) or is_early or is_deciding

    def _new_ways(self) -> list[Way]:
        trace, candidates = self._trace, self._candidates
        trace.searches += 1
        with trace.searching.spent():
            way = whole_way(self._image, list(candidates)[: 2 * MOST_RIVALS])
            cameras, turns = list({read.camera: read for read in reversed(candidates.latest)}.values()), TURNS
            if trace.way and trace.is_settled:
                cameras = [read for read in cameras if read.camera == trace.camera] or cameras
                turns = list(dict.fromkeys([trace.way.fit.turn, *TURNS]))
            way = way or any_way(self._image, cameras, turns)
        return [way] if way else []

    def _own(self, way: Way) -> Read | None:
        alike = [read for read in self._candidates.latest if read.shape == way.shape]
        return next((read for read in alike if read.camera == self._trace.camera), alike[0] if alike else None)


def _cost(residue: Residue) -> float:
    return residue.rest + 16 * float(residue.patch.mean()) + ROUNDING / 10
