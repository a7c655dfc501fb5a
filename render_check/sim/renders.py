"""The contract between any renderer and the checks at a render, and the one function that carries them out.

A renderer need not be MuJoCo's. It says whether what it was given is what should be shown, and draws both again apart
from the program's buffers. Nothing is reported unless the two pictures differ.
"""

from __future__ import annotations

import abc
import math
from typing import Callable, NamedTuple

import numpy as np

from render_check.findings import Finding
from render_check.frames.measure import DIFFERING_LEVELS
from render_check.frames.pixels import Rgb, difference
from render_check.time_share import TimeShare

# A picture visibly differs if this many of its pixels do. Fewer is an edge that moved by a hair.
_VISIBLE_PIXELS, _VISIBLE_SHARE = 6, 0.0005
# A suspicion that lasts is drawn again within this share of the time, so that it does not slow the program for good.
_SHARE, _FREE = 0.1, 8


class Pictures(NamedTuple):
    """With the top row first."""

    expected: Rgb
    drawn: Rgb

    @property
    def differing_pixels(self) -> int:
        return int(np.count_nonzero(difference(self.expected, self.drawn) > DIFFERING_LEVELS))

    @property
    def fewest_visible(self) -> int:
        return max(_VISIBLE_PIXELS, math.ceil(_VISIBLE_SHARE * self.drawn.size / 3))

    @property
    def visibly_differ(self) -> bool:
        return self.differing_pixels >= self.fewest_visible


class Render(abc.ABC):
    """One picture that the program has just had drawn."""

    @abc.abstractmethod
    def is_current(self) -> bool | None:
        """The cheap test: whether the renderer was given what should be shown. None if nothing is meant."""

    @abc.abstractmethod
    def draw_again(self) -> Pictures | None:
        """Leaving the program's buffers and state as they are. None if that cannot be done."""

    @abc.abstractmethod
    def explain(self, pictures: Pictures) -> Finding | None:
        """Why the two differ. None if that turns out to be no fault that can be told."""

    def differ(self, pictures: Pictures) -> bool:
        return pictures.visibly_differ


class Settled(Render):
    """One that needs no second picture, because its watch has already told what is wrong with it."""

    def is_current(self) -> bool:
        return True

    def draw_again(self) -> None:
        return None

    def explain(self, pictures: Pictures) -> None:
        return None


Report = Callable[[Finding, Pictures], None]


def redrawing_share() -> TimeShare:
    return TimeShare(_SHARE, _FREE)


def check_render(render: Render, share: TimeShare, report: Report, *, refuses_frames: bool) -> bool:
    """Returns whether the frame was checked. With `refuses_frames`, as under a guard, every wrong one is confirmed."""
    is_current = render.is_current()
    if is_current:
        share.renew()
    if is_current is not False or not share.is_due():
        return bool(is_current)
    with share.spent():
        pictures = render.draw_again()
    if pictures is None or not render.differ(pictures):
        return pictures is not None
    if found := render.explain(pictures):
        report(found, pictures)
    if refuses_frames:
        share.renew()
    return found is not None
