"""What the best fit of an image means: chance, a better way for its stream, or a departure from the usual way."""

from __future__ import annotations

import math
from typing import Hashable, NamedTuple

from render_check.frames.pixels import Array
from render_check.frames.turns import EXPLAINS, SOMEWHAT_EXPLAINS
from render_check.observations.candidates import Candidates
from render_check.observations.reads import Read
from render_check.observations.residues import Residue
from render_check.observations.search import Search
from render_check.observations.trace import Trace
from render_check.observations.ways import Way, departures_between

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


def match_of(trace: Trace, image: Array, candidates: Candidates, *, was_lost: bool = False) -> Match | None:
    """None if there was no time to search."""
    search = Search(trace, image, candidates)
    if not search.run(was_lost=was_lost):
        return None
    best = search.best
    if best is None or not best.fits:
        return Match(None, {"other": None})
    if _has_outgrown_its_start(trace, best) and trace.searching.is_due():
        trace.start_again()
        return match_of(trace, image, candidates)
    if _is_chance(trace, best, search):
        return Match(None, {"other": None})
    is_far_better = best.way is not trace.way and trace.leftovers.is_far_better(best)
    if _puts_the_first_turn_right(trace, best):
        trace.start_again()
        trace.was_turn_put_right = True
    elif is_far_better and trace.leftovers.is_far_off:
        trace.start_again()
    trace.richness.append(best.richness)
    # In a grey scene, another order of the channels adds little to what is usually left over.
    if best.way is trace.way and trace.is_settled and best.peak > trace.leftovers.peak and not best.patch.any():
        best = best if best.is_exact else best.in_its_order()
    plain = best.way._replace(is_recoloured=False)
    if not trace.way or (
        best.way is not trace.way and not trace.habits.has("colours") and _suits_the_past(trace, plain)
    ):
        trace.adopt(best := best.by(plain))
    elif is_far_better:
        trace.habits.restart()
    match = _described(trace, best, candidates, search)
    # Among images that fit nothing, one that fits badly and in an unheard-of way does so by chance.
    is_unheard_of = not all(map(trace.habits.has_seen, match.departures))
    if was_lost and trace.is_settled and is_unheard_of and not trace.leftovers.is_usual_outside_patch(best):
        return Match(None, {"other": None})
    return match


def is_earlier(trace: Trace, image: Array, candidates: Candidates) -> bool:
    """Whether it is plainly a read of an earlier call."""
    nearest = trace.way and Search(trace, image, candidates).nearest(trace.way)
    return bool(nearest and trace.leftovers.is_clean(nearest) and candidates.age_of(nearest.read))


def _has_outgrown_its_start(trace: Trace, residue: Residue) -> bool:
    """What was fitted roughly to a sparse first view is learned anew once the camera shows much more."""
    first = trace.examples[0].richness if trace.examples and trace.is_rough else math.inf
    return first < _SPARSE and residue.richness > 1.5 * max(first, 1)


def _puts_the_first_turn_right(trace: Trace, residue: Residue) -> bool:
    """Whether an early image has another turn than the first, of which a part was left out."""
    if not trace.examples or not trace.is_young or trace.was_turn_put_right:
        return False
    first = trace.examples[0]
    return first.way.fit.turn != residue.way.fit.turn and bool(first.patch.any()) and not residue.is_far_off


def _is_chance(trace: Trace, residue: Residue, search: Search) -> bool:
    """Whether it fits so much worse, or so much less of the picture, than this stream's images do."""
    if not trace.way:
        return False
    usual, fit = trace.way._replace(is_recoloured=False), residue.way.fit
    if trace.is_settled and fit.covered < EXPLAINS * usual.fit.covered:
        return True
    if trace.leftovers.is_far_worse_outside_patch(residue) and residue.patch.any() and not search.mixture_in(residue):
        return True
    # With a free choice of place and colours, a blank image fits any bare stretch of the render.
    is_moved = residue.way.shape == usual.shape and fit.rectangle != usual.fit.rectangle
    is_free = trace.varies and not residue.is_exact
    return is_free and residue.lacks_details_of(residue.by(usual) if is_moved else residue)


def _suits_the_past(trace: Trace, way: Way) -> bool:
    """Whether the frames so far fit this way as well, as those of a bare, grey or symmetric scene fit several."""
    if not trace.way or (way.shape, way.mistake) != (trace.way.shape, trace.way.mistake):
        return not trace.is_settled
    usual, has_size = trace.way, way.fit.has_size_of(trace.way.fit)
    # A rough first way may have hidden that the place varies.
    may_move = trace.habits.has_seen("place") or (trace.leftovers.is_loose and not has_size)

    def cost(way: Way, example: Residue) -> float:
        places = way.fit.shifted(way.source_of(example.read), example.image) if may_move else []
        return min(example.by(way._replace(fit=fit)).mean for fit in (way.fit, *places))

    is_only_moved = may_move and has_size and departures_between(usual, way).keys() <= {"place"}
    if way.fit.colours.order != usual.fit.colours.order and not trace.varies:
        residues = (each.by(way) for each in trace.examples)
        if any(each.in_its_order() is not each for each in residues):
            return False
    return not is_only_moved and all(
        cost(way, each) <= cost(usual, each) / SOMEWHAT_EXPLAINS + 0.05 for each in trace.examples
    )


def _described(trace: Trace, residue: Residue, candidates: Candidates, search: Search) -> Match:
    assert trace.way
    departures = {} if residue.way is trace.way else departures_between(trace.way, residue.way)
    if departures.keys() & {"turn", "scale", "order"}:
        trace.remember(residue.way)
    if residue.read.camera != trace.camera and any(each.camera == trace.camera for each in candidates.by_age[0]):
        departures["camera"] = residue.read.camera
    if residue.is_exact:
        return Match(residue, departures)
    mixed = search.mixture_in(residue)
    if mixed and mixed[0] == "partly":
        return Match(residue, departures, mixed[1])
    if mixed and not (trace.habits.has("patch") and residue.patch_is_blank):
        departures["blend"] = None
    elif residue.patch.any():
        departures.update(dict.fromkeys(["patch", "overlay"] if residue.foreign > _OVERLAY else ["patch"]))
    elif trace.way.fit.is_pixel_for_pixel and not departures and trace.began_exact:
        # A cut-out over a dark place, or a faint jitter, leaves as little as grain does.
        departures[next(filter(trace.habits.has, ("patch", "colours")), "grain")] = None
    return Match(residue, departures)
