"""Naming each way in which one camera's pictures differ between the two sides, once they have been aligned."""

from __future__ import annotations

import math
from typing import Iterator

import numpy as np

from render_check.findings import Finding, Severity, finding
from render_check.frames.pixels import Array
from render_check.frames.placing import WHOLE, Rectangle
from render_check.frames.turns import Turn
from render_check.likeness import fixes
from render_check.likeness.aligning import FLAT, Alignment, CameraPictures, overlap
from render_check.likeness.profiles import Sample

# Of the side: an edge that lies this near to another is the same.
_SAME_EDGE = 0.012
_SAME_ASPECT = 0.03
# In metres and in degrees.
_SAME_PLACE, _SAME_ANGLE = 0.002, 0.2


def of_turn(turn: Turn, evaluated: Sample) -> Iterator[Finding]:
    if turn != Turn():
        yield finding("flipped", f"the pictures are {turn}", fix=f"Apply `{fixes.turning(evaluated, turn)}`.")


def of_framing(trained: CameraPictures, evaluated: CameraPictures, alignment: Alignment) -> Iterator[Finding]:
    turn, rectangle, sample = alignment.way.turn, alignment.way.rectangle, evaluated.sample
    if rectangle == WHOLE:
        return
    size = (sample.width, sample.height) if turn.transposed else (sample.height, sample.width)
    ours, its = overlap(rectangle)
    # How far the evaluation's edges lie within the training's.
    within = np.subtract(rectangle, WHOLE) * (1, -1, 1, -1)
    shows_more, shows_less = within.min() < -_SAME_EDGE, within.max() > _SAME_EDGE
    lengths = "{:.0%} of the height and {:.0%} of the width".format
    if shows_more and not shows_less:
        is_padded = _is_flat_outside(turn.of(evaluated.colours), its)
        message = "the pictures are padded: the view fills " if is_padded else "the view is wider: training showed "
        fix = f"Apply `{fixes.cropping(sample, its, size)}`" + ("." if is_padded else ", or narrow the field of view.")
        yield finding("framing-changed", message + lengths(*np.diff(its)[::2]), fix=fix)
    elif shows_less and not shows_more and _is_flat_outside(trained.colours, ours):
        level = float(np.median(_outside(trained.colours, ours)))
        value = 0 if level < FLAT else sample.black[0] + level / 255 * (sample.white[0] - sample.black[0])
        fix = f"Apply `{fixes.padding(sample, ours, size, value)}`."
        yield finding(
            "framing-changed",
            f"training's pictures were padded: the view filled {lengths(*np.diff(ours)[::2])}",
            fix=fix,
        )
    elif not shows_more:
        fix = "Take out the crop or the zoom, or give the camera the field of view that it had in training."
        yield finding("framing-changed", f"the view is narrower: it shows {lengths(*np.diff(ours)[::2])}", fix=fix)
    else:
        down, across = ((rectangle[at] + rectangle[at + 1]) / 2 - 0.5 for at in (0, 2))
        message = (
            f"the view has moved {abs(across):.0%} of its width to the {'right' if across > 0 else 'left'} "
            f"and {abs(down):.0%} of its height {'down' if down > 0 else 'up'}"
        )
        yield finding("camera-moved", message)


def _outside(pictures: Array, rectangle: Rectangle) -> Array:
    centres = (np.arange(pictures.shape[1]) + 0.5) / pictures.shape[1]
    rows, columns = ((centres > rectangle[at] - 0.03) & (centres < rectangle[at + 1] + 0.03) for at in (0, 2))
    return np.asarray(pictures[:, ~np.outer(rows, columns)])


def _is_flat_outside(pictures: Array, rectangle: Rectangle) -> bool:
    values = _outside(pictures, rectangle)
    return bool(values.size and values.std((0, 1)).max() < FLAT)


def of_pose(trained: Sample, evaluated: Sample) -> Iterator[Finding]:
    """Where both sides know their camera: its place on its body, its turn as a quaternion, and its field of view."""
    if not trained.pose or not evaluated.pose:
        return
    ours, its = np.array(trained.pose), np.array(evaluated.pose)
    metres, degrees = np.linalg.norm(ours[:3] - its[:3]), math.degrees(2 * math.acos(min(abs(ours[3:7] @ its[3:7]), 1)))
    if metres > _SAME_PLACE or degrees > _SAME_ANGLE:
        place, turn = (", ".join(f"{each:.6g}" for each in values) for values in (ours[:3], ours[3:7]))
        message = f"the camera stands {100 * metres:.1f} cm from where it stood, and is turned by {degrees:.1f} degrees"
        yield finding("camera-moved", message, fix=f"Set its model.cam_pos to ({place}), and its cam_quat to ({turn}).")
    if abs(ours[7] - its[7]) > _SAME_ANGLE:
        message = f"the field of view is {its[7]:.4g} degrees, and was {ours[7]:.4g}"
        yield finding("framing-changed", message, fix=f"Set the camera's model.cam_fovy to {ours[7]:.6g}.")


def of_form(trained: Sample, evaluated: Sample, alignment: Alignment, *, are_final: bool) -> Iterator[Finding]:
    """`are_final` says that both sides are what a policy gets, so that nothing will yet make them alike."""
    severity: Severity = "error" if are_final else "warning"
    size = (evaluated.width, evaluated.height) if alignment.way.turn.transposed else (evaluated.height, evaluated.width)
    sizes, resize = (
        f"{size[1]}x{size[0]}, and were {trained.width}x{trained.height}",
        f"{trained.width}x{trained.height}",
    )
    if (
        alignment.way.rectangle == WHOLE
        and abs(math.log(size[1] / size[0] * trained.height / trained.width)) > _SAME_ASPECT
    ):
        fix = f"Resize them to {resize}, unless the policy resizes both sides to one size."
        yield finding("wrong-shape", f"the pictures are stretched: they are {sizes}", severity=severity, fix=fix)
    if are_final and ("C" in trained.layout and "C" in evaluated.layout) and trained.layout[-1] != evaluated.layout[-1]:
        message = f"the axes are {evaluated.layout[-3:]}, and were {trained.layout[-3:]}"
        yield finding("wrong-shape", message, severity="warning", fix="Move the channels with transpose or permute.")
    if (
        evaluated.is_grey != trained.is_grey
        and np.ptp((evaluated if trained.is_grey else trained).pictures, axis=3).max() > 2 * FLAT
    ):
        message = (
            "the pictures are in colour, and were grey"
            if trained.is_grey
            else "the pictures are grey, and were in colour"
        )
        yield finding("wrong-shape", message, severity=severity, fix="Convert both sides to grey, or neither.")
    if are_final and trained.stacked != evaluated.stacked:
        message = f"{evaluated.stacked} frames are stacked, and {trained.stacked} were"
        yield finding("wrong-shape", message, severity="warning", fix=f"Stack {trained.stacked} frames.")
    yield from of_stack(trained, evaluated)


def of_stack(trained: Sample, evaluated: Sample) -> Iterator[Finding]:
    if trained.newest and evaluated.newest and trained.newest != evaluated.newest:
        message = f"the newest frame of the stack comes {evaluated.newest}, and came {trained.newest}"
        yield finding("stack-reversed", message, fix=f"Apply `{fixes.reversing_stack(evaluated)}`.")
