"""How a camera's picture moves along an episode: with which joints, at what rate, and where it skips."""

from __future__ import annotations

import numpy as np

from render_check.frames.pixels import Array, Mask
from render_check.scanning.course import STILL_PIXELS
from render_check.scanning.summary import StreamSummary

# A slow camera gives a new frame at least this often, in steps.
_LONGEST_HOLD = 10
# A held frame changes by less than this share of the steps on both sides. A slow camera holds so many, so often.
_HELD, _LEAST_HELD_SHARE, _LEAST_HOLDS = 0.2, 0.3, 5
# A lost frame about doubles a step.
_SKIP = 1.6
_BEATS = 24


def runs(mask: Mask) -> list[tuple[int, int]]:
    """The first and last place of each stretch that is true."""
    bounds = np.flatnonzero(np.diff(np.concatenate([[False], mask, [False]]))).tolist()
    return [(first, end - 1) for first, end in zip(bounds[::2], bounds[1::2])]


def add_pace(stream: StreamSummary, steps: Array, changes: Array, state: Array | None) -> None:
    """`steps` are in levels and `changes` in pixels, from each frame to the next."""
    if len(steps) < _LEAST_HOLDS:
        return
    stream.rhythm = [round(float(each.mean()), 2) for each in np.array_split(steps, min(_BEATS, len(steps)))]
    moves = steps * (changes > 2 * STILL_PIXELS)
    stream.held_share, stream.held_steps = _holds(changes)
    near = np.maximum(steps[:-2], steps[2:])
    if (ratios := moves[1:-1] / np.maximum(near, np.median(steps) + 1e-3)).max() > _SKIP:
        stream.skip = int(ratios.argmax()) + 2
    if state is not None and len(state) > len(steps) and steps.std():
        travel = np.abs(np.diff(state[: len(steps) + 1, :128], axis=0))
        covariances = (steps - steps.mean()) @ (travel - travel.mean(0)) / len(steps)
        stream.follows = (covariances / (steps.std() * np.maximum(travel.std(0), 1e-12))).round(2).tolist()


def _holds(steps: Array) -> tuple[float, int]:
    """From the changed pixels, which a video's key frames disturb less than they do the mean."""
    moves = steps * (steps > 2 * STILL_PIXELS)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(moves, _LONGEST_HOLD), 2 * _LONGEST_HOLD + 1)
    beside = np.minimum(around[:, :_LONGEST_HOLD].max(1), around[:, -_LONGEST_HOLD:].max(1))
    # A pause begins and ends gently, and a held frame lies between two full steps.
    holds = [
        last - first + 1
        for first, last in runs(steps < _HELD * beside)
        if first and last + 1 < len(steps)
        if steps[first : last + 1].max() < _HELD * min(moves[first - 1], moves[last + 1])
    ]
    share = sum(holds) / max(int(np.count_nonzero(beside)), 1)
    if len(holds) < _LEAST_HOLDS or share < _LEAST_HELD_SHARE:
        return 0, 0
    return round(float(share), 2), int(np.median(holds))
