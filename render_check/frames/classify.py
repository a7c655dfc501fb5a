"""Naming what is wrong with a frame that is already known to be wrong. Nothing here decides a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Tuple

import numpy as np

from render_check.frames import pixels, turns
from render_check.frames.measure import DIFFERING_LEVELS, EXACT_LEVELS, dead_mask, nearly_equal
from render_check.frames.pixels import Mask, Rgb
from render_check.wording import counted

Name = Tuple[str, str]  # a finding's code, and what was seen

# A step this large between neighbours is rare in a rendering and common in garbage.
_HARSH_STEP = 96
_MOST_SIDE = 256


@dataclass(frozen=True)
class CandidateFrame:
    """Another frame that this one may have been mistaken for."""

    code: str
    label: str
    image: Rgb


@dataclass(frozen=True)
class _Pair:
    reference: Rgb
    observed: Rgb

    @cached_property
    def difference(self) -> Rgb:
        return pixels.difference(self.reference, self.observed)

    @cached_property
    def wrong(self) -> Mask:
        clearly = self.difference > DIFFERING_LEVELS
        return clearly if clearly.any() else self.difference > EXACT_LEVELS

    @cached_property
    def edges(self) -> tuple[Rgb, Rgb]:
        return pixels.edge_strength(self.reference), pixels.edge_strength(self.observed)

    def explained_by(self, changed: Rgb) -> bool:
        return bool(pixels.difference(self.reference, changed).mean() < turns.EXPLAINS * self.difference.mean())


def name_fault(reference: Rgb, observed: Rgb, candidates: Iterable[CandidateFrame] = ()) -> Name:
    pair = _Pair(reference, observed)
    name = _blank(pair) or _earlier_frame(observed, candidates)
    return name or next(filter(None, (namer(pair) for namer in _NAMERS)), None) or _differs(pair)


def _blank(pair: _Pair, least: float = 0.98) -> Name | None:
    for code, mask in (("black", pixels.black_mask), ("white", pixels.white_mask)):
        share, usual = mask(pair.observed).mean(), mask(pair.reference).mean()
        if share >= least and 1 - share < (1 - usual) / 2:
            return code, f"{share:.0%} of the frame is {code}, against {usual:.0%} of the reference"
    if pixels.is_flat(pair.observed) and not pixels.is_flat(pair.reference):
        return "flat", f"the whole frame is the colour {tuple(pair.observed[0, 0].tolist())}"
    return None


def _mostly_blank(pair: _Pair) -> Name | None:
    return _blank(pair, least=0.7)


def _earlier_frame(observed: Rgb, candidates: Iterable[CandidateFrame]) -> Name | None:
    for other in candidates:
        for image, how in ((observed, ""), (observed[::-1], ", upside down")):
            # The allocator keeps its own records in the first and last bytes of a reused buffer.
            if nearly_equal(image[1:-1], other.image[1:-1]):
                return other.code, f"the frame is {other.label}{how}"
    return None


def _turned_or_swapped(pair: _Pair) -> Name | None:
    step = max(1, max(pair.observed.shape) // _MOST_SIDE)
    middle = (slice((side - 1) % step // 2, None, step) for side in pair.observed.shape[:2])
    reference, observed = np.stack([pair.reference, pair.observed])[(slice(None), *middle)]
    table = turns.differences(observed, reference[None])
    if turn := table.turn():
        return "flipped", f"the frame is {turns.TURNS[turn]}"
    order = turns.ORDERS[table.order(0, 0)]
    if pair.explained_by(pair.observed[..., np.argsort(order)]):
        return "channels-swapped", f"the channels are in the order {''.join('RGB'[each] for each in order)}"
    return None


def _partly_written(pair: _Pair) -> Name | None:
    """All that is right lies in one rectangle at a corner, and nearly all outside it is wrong."""
    # Where the reference is itself black, a black pixel may or may not have been written.
    unwritten = pair.wrong | pixels.black_mask(pair.observed)
    bad_rows, bad_columns = unwritten.mean(axis=1) > 0.9, unwritten.mean(axis=0) > 0.9
    written = np.outer(~bad_rows, ~bad_columns)
    at_an_edge = all(np.count_nonzero(np.diff(bad)) <= 1 for bad in (bad_rows, bad_columns))
    if (
        at_an_edge
        and written.any()
        and pair.wrong[~written].sum() > 0.5 * (~written).sum()
        and pair.wrong[written].mean() < 0.02
    ):
        return "partly-written", f"only {written.mean():.0%} of the frame was drawn"
    return None


def _dead(pair: _Pair) -> Name | None:
    stuck = pixels.stuck_mask(pair.observed)
    dead = dead_mask(pair.observed, pair.difference)
    if not dead.any() or (pair.wrong & ~stuck).sum() > max(0.1 * dead.sum(), 0.001 * dead.size):
        return None
    from scipy import ndimage  # slow to import

    blocks = ndimage.binary_opening(dead, np.ones((3, 3)))
    if blocks.sum() > dead.sum() / 2:
        return (
            "dead-blocks",
            f"{dead.sum()} pixels are blank in {counted(ndimage.label(blocks)[1], 'block')}, {where(dead)}",
        )
    return "dead-pixels", f"{counted(dead.sum(), 'pixel is', 'pixels are')} stuck at black or white, {where(dead)}"


def _noise(pair: _Pair) -> Name | None:
    usual, harsh = ((edges > _HARSH_STEP).mean() for edges in pair.edges)
    rougher = pair.edges[1].mean() > 2 * pair.edges[0].mean() + 4 and pair.wrong.mean() > 0.2
    if harsh > 2 * usual + 0.1 or rougher:
        return "noise", f"noise or uninitialised memory: {pair.wrong.mean():.0%} of the pixels are wrong"
    return None


def _objects_missing(pair: _Pair) -> Name | None:
    """Outlines that the reference has are gone, and few new ones have come."""
    before, after = (edges > DIFFERING_LEVELS for edges in pair.edges)
    lost, gained = (before & ~after).sum(), (after & ~before).sum()
    if lost > 1.5 * gained + 2:
        return "objects-missing", f"objects or textures are missing: {_extent(pair)}"
    return None


def _wrong_scene(pair: _Pair) -> Name | None:
    def hue(image: Rgb) -> pixels.Array:
        return np.asarray(image / (image.sum(axis=2, keepdims=True) + 1.0))

    recoloured = pair.wrong & (np.abs(hue(pair.reference) - hue(pair.observed)).sum(axis=2) > 0.15)
    # A picture that has lost its colours has lost its textures, not gained another's.
    colourful = np.ptp(pair.observed, axis=2).mean() > np.ptp(pair.reference, axis=2).mean() / 2
    if recoloured.mean() > 0.35 and colourful and pair.edges[1].max() > DIFFERING_LEVELS:
        return "wrong-scene", f"a clean picture of another scene, or with its textures: {_extent(pair)}"
    return None


def _differs(pair: _Pair) -> Name:
    return "differs", _extent(pair)


def _extent(pair: _Pair) -> str:
    return f"{pair.wrong.sum()} pixels ({pair.wrong.mean():.1%}) differ, {where(pair.wrong)}"


def where(mask: Mask) -> str:
    rows, columns = np.nonzero(mask)
    if not len(rows):
        return "by very little"
    if np.ptp(rows) > 0.8 * mask.shape[0] and np.ptp(columns) > 0.8 * mask.shape[1]:
        return "all over the frame"
    return f"in rows {rows.min()}-{rows.max()}, columns {columns.min()}-{columns.max()}"


# From the most specific evidence to the least.
_NAMERS: tuple[Callable[[_Pair], Name | None], ...] = (
    _turned_or_swapped,
    _partly_written,
    _dead,
    _mostly_blank,
    _noise,
    _wrong_scene,
    _objects_missing,
)
