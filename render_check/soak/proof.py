"""From frames that were drawn more than once, to which of them are wrong. No GL, and no processes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Dict, NamedTuple

import numpy as np

from render_check.findings import Finding
from render_check.frames.convert import to_rgb_pair
from render_check.frames.measure import nearly_equal
from render_check.frames.pixels import Array
from render_check.sim.renders import Pictures
from render_check.streams.checker import FrameChecker

# By stream.
Images = Dict[str, Array]
# The state of the frame that recurs.
REFERENCE = -1
# With fewer states that disagree, a picture may stand still by chance beside a single wrong frame.
_LEAST_FOR_A_FREEZE = 3


class Drawn(NamedTuple):
    frame: int
    seconds: float
    state: int
    images: Images
    # Whatever shows that the simulator really was in the same state both times. Bytes, if it may not show all of it.
    witness: Any = None
    # What the pixel rules make of an env's frame.
    looks: tuple[Finding, ...] = ()


def differing_stream(a: Drawn, b: Drawn) -> str | None:
    for stream, image in a.images.items():
        other = b.images.get(stream)
        if other is None or (other.shape, other.dtype) != (image.shape, image.dtype):
            return stream
        if not np.array_equal(image, other, equal_nan=image.dtype.kind == "f"):
            pair = to_rgb_pair(image, other)
            # Where part of the state is hidden, it may have moved an edge.
            if Pictures(*pair).visibly_differ if isinstance(a.witness, bytes) else not nearly_equal(*pair):
                return stream
    return None


def same(a: Drawn, b: Drawn) -> bool:
    return differing_stream(a, b) is None


def pairs_of(block: Sequence[Drawn]) -> list[tuple[Drawn, Drawn]]:
    """The two frames of each state, in the order in which the second ones were drawn."""
    first: dict[int, Drawn] = {}
    return [(first[each.state], each) for each in block if first.setdefault(each.state, each) is not each]


def repeats_in(block: Sequence[Drawn]) -> set[int]:
    """The numbers of the frames that are the frame before, value for value, although the state has changed."""
    return {
        now.frame
        for before, now in zip(block, block[1:])
        if now.witness != before.witness
        and all(np.array_equal(image, before.images.get(name, ())) for name, image in now.images.items())
    }


def unproved_in(block: Sequence[Drawn], reference: Drawn) -> set[int]:
    """The numbers of the frames whose agreement shows nothing: their state did not recur, or the picture froze."""
    pairs = [*pairs_of(block), (reference, block[-1])]
    apart = {
        each.frame for pair in pairs if pair[0].witness != pair[1].witness for each in pair if each is not reference
    }
    stale = {each.frame for each in block if any(found.code == "stale" for found in each.looks)}
    return apart | (stale & repeats_in(block) if stale else set())


def wrong_by_their_looks(block: Sequence[Drawn]) -> list[tuple[Drawn, Finding]]:
    """The rules need some frames to be sure. Those that lead up to an error, with a warning of it, are wrong too."""
    wrong: list[tuple[Drawn, Finding]] = []
    errors: list[Finding] = []
    for drawn in reversed(block):
        later = {(found.key, found.code) for found in errors}
        errors = [found for found in drawn.looks if found.severity == "error" or (found.key, found.code) in later]
        if errors:
            wrong.append((drawn, replace(errors[0], severity="error")))
    return wrong[::-1]


def passing_faults(
    disagreeing: Sequence[tuple[Drawn, Drawn]], again: Mapping[int, Drawn], block: Sequence[Drawn] = ()
) -> list[tuple[Drawn, Drawn]]:
    """Each wrong frame with a right one, where the reference is right and `again` has the states a third time."""
    faults, frozen = [], repeats_in(block) if len(disagreeing) >= _LEAST_FOR_A_FREEZE else set()

    def doubts(drawn: Drawn) -> int:
        return _garbage_in(drawn) + (drawn.frame in frozen)

    for first, second in disagreeing:
        third = again[first.state]
        # A fault that has just begun is in the third too, and would outvote the one right frame.
        if third.witness != first.witness or doubts(second) > doubts(first):
            faults.append((second, first))
        else:
            faults += [(each, third) for each in (first, second) if not same(each, third)] or [(second, first)]
    return sorted(faults, key=lambda fault: fault[0].frame)


def first_of_lasting(block: Sequence[Drawn], again: Mapping[int, Drawn]) -> int:
    """The place in `block` at which a fault began that is still there, so that `again` shows how it looks.

    The block ends with its reference frame, which is wrong.
    """
    disagreeing = (
        second for first, second in pairs_of(block) if first.witness == second.witness and not same(first, second)
    )
    place = next(disagreeing, block[-1]).frame - block[0].frame
    while place and (same(before := block[place - 1], again[before.state]) or _garbage_in(before)):
        place -= 1
    # A picture that has stuck was right when it was first drawn.
    is_stuck = len(again) > 1 and all(same(block[-1], each) for each in again.values())
    return place + (is_stuck and place < len(block) - 1 and not _garbage_in(block[place]))


def blank_throughout(block: Sequence[Drawn]) -> Finding | None:
    """What the pixel rules make of it, if every image of every frame is one value."""
    images = [image for each in block for image in each.images.values()]
    is_blank = all(np.ptp(image) == 0 for image in images)
    return next(iter(FrameChecker(layout="HWC").check(images[0])), None) if is_blank else None


def _garbage_in(drawn: Drawn) -> int:
    found = (each for image in drawn.images.values() for each in FrameChecker(layout="HWC").check(image))
    return sum(each.code in ("black", "white", "flat", "noise", "not-finite") for each in found)
