"""The pixel rules. Every command that judges a picture without a reference has all of them, in this order.

A rule is one function. It is given the measures of many pictures, over a batch or over time, and the largest measures
of the pictures that passed before each, which are NaN until one has. It only says what it sees; `policy.py` and the
scan decide how much that counts. What a sudden change between two frames is called is in `changes.py`.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

from render_check.frames.pixels import Array
from render_check.streams.sketch import FAINT, Measures

# Cameras that ride on the robot swing the black and white shares widely, so only a larger jump is suspect.
_BLANK_JUMP = 0.45
# Small pictures of a checked floor are rough too, so noise is a rise both by a margin and by a factor.
ROUGHER, _TIMES_ROUGHER = 0.15, 1.6
_UNRELATED, _PATCHY = 0.75, 0.8
# The most colourful healthy stream seen has 0.06 of its steps clashing.
_COLOURFUL = 0.06

Test = Callable[[Measures, Measures], Any]


class Symptom(NamedTuple):
    code: str
    # Formatted with the measures as `now`.
    message: str
    # The picture shows nothing at all; no change of view could explain it; it is past the user's `max_blank`.
    is_blank: bool = False
    is_total: bool = False
    is_over_limit: bool = False
    # It is told once, and the stream then goes on from the new picture.
    is_event: bool = False
    fix: str = ""

    @property
    def may_be_damage(self) -> bool:
        """Whether the picture before may tell more exactly what has become of this one."""
        return self.code == "black" and not self.is_blank


SYMPTOMS: list[Symptom] = []
_TESTS: list[Test] = []


def rule(code: str, message: str, *, is_blank: bool = False, is_total: bool = False) -> Callable[[Test], Test]:
    def add(test: Test) -> Test:
        SYMPTOMS.append(Symptom(code, message, is_blank, is_total or is_blank))
        _TESTS.append(test)
        return test

    return add


def broken_rules(now: Array, usual: Array) -> Array | None:
    """For each row of measures, the place in SYMPTOMS of the first that it shows, or -1. None if all rows pass."""
    if len(now) == 1:  # plain numbers are twenty times as quick as arrays of one
        pair = Measures(*now[0].tolist()), Measures(*usual[0].tolist())
        return next((np.array([place]) for place, test in enumerate(_TESTS) if test(*pair)), None)
    pair = Measures(*now.T), Measures(*usual.T)
    broken = np.array([test(*pair) for test in _TESTS])
    return np.where(broken.any(0), broken.argmax(0), -1) if broken.any() else None


def _is_first(usual: Measures) -> Any:
    return usual.level != usual.level


@rule("not-finite", "{now.not_finite:.1%} of the values are not finite", is_total=True)
def not_finite(now: Measures, _usual: Measures) -> Any:
    return now.not_finite > 0


@rule("black", "the frame is all black", is_blank=True)
def all_black(now: Measures, _usual: Measures) -> Any:
    return (now.black == 1) & (now.sharpest < FAINT)


@rule("white", "the frame is all white")
def all_white(now: Measures, _usual: Measures) -> Any:
    return (now.white == 1) & (now.sharpest < FAINT)


@rule("flat", "the frame has no edges: one colour, or only the background")
def flat(now: Measures, _usual: Measures) -> Any:
    return now.sharpest < FAINT


def _is_rougher(now: Any, usual: Any, margin: float = ROUGHER) -> Any:
    return (now > usual + margin) & (now > usual * _TIMES_ROUGHER)


_NOISE = "the frame looks like noise or uninitialised memory: {now.harsh:.0%} of its steps are harsh"


@rule("noise", _NOISE, is_total=True)
def plain_noise(now: Measures, usual: Measures) -> Any:
    """Grey noise, and any that has been through a video, has no colours to clash."""
    clashes = (now.clashing > ROUGHER) & (_is_first(usual) | _is_rougher(now.clashing, usual.clashing, _COLOURFUL))
    return clashes | ((now.unrelated > _UNRELATED) & (_is_first(usual) | (now.unrelated > usual.unrelated + ROUGHER)))


@rule("noise", "the frame looks like noise that was resized: no part of it is like the next", is_total=True)
def resized_noise(now: Measures, usual: Measures) -> Any:
    return (now.patchy > _PATCHY) & (_is_first(usual) | (now.patchy > usual.patchy + ROUGHER))


RESIZED_NOISE = SYMPTOMS[-1]


@rule("noise", _NOISE)
def rougher_than_usual(now: Measures, usual: Measures) -> Any:
    return _is_rougher(now.harsh, usual.harsh) | _is_rougher(now.clashing, usual.clashing, _COLOURFUL)


@rule("noise", "some rows of the frame look like noise or uninitialised memory")
def rows_of_noise(now: Measures, usual: Measures) -> Any:
    return _is_rougher(now.harsh_row, usual.harsh_row, 2 * ROUGHER)


@rule("black", "{now.black:.0%} of the frame is black")
def mostly_black(now: Measures, usual: Measures) -> Any:
    return now.black > usual.black + _BLANK_JUMP


@rule("white", "{now.white:.0%} of the frame is white")
def mostly_white(now: Measures, usual: Measures) -> Any:
    return now.white > usual.white + _BLANK_JUMP
