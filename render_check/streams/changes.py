"""What a sudden change between two frames of one camera is called. A simulator's picture does not jump by itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from render_check.frames import turns
from render_check.frames.pixels import Array
from render_check.streams.rules import Symptom
from render_check.streams.sketch import FAINT, PIXELS, SIDE, distance

# A jump is this many times the usual step, and so many times that it can be no movement.
JUMP, ABRUPT = 2.5, 5
# The usual step is never taken for less than this, in levels.
LEAST_STEP = 0.05
# A band is blank from this many lines of the grid on. It makes the frame blacker by at least half of that.
_BAND = 3
BLACKER = _BAND / SIDE / 2
# Two frames that share less of their colours may be of two scenes, and surely are.
SOME_OTHER_COLOURS, OTHER_COLOURS = 0.75, 0.45
# A picture with less than this share of another's detail has lost something.
FEWER_EDGES = 0.8


# By `Jump.relation`. Stored shards hold these keys. Damage lasts for as long as it can be seen.
RELATIONS = {
    "upside down": Symptom("flipped", "the picture has turned upside down", is_event=True),
    "mirrored": Symptom("flipped", "the picture is suddenly mirrored", is_event=True),
    "turned": Symptom("flipped", "the picture is suddenly turned", is_event=True),
    "swapped colours": Symptom("channels-swapped", "the colour channels are suddenly exchanged", is_event=True),
    "blank rows": Symptom("partly-written", "a band of the frame is blank"),
    "dead channel": Symptom("black", "one channel of the three is all black"),
}
_OTHER_SCENE = Symptom("wrong-scene", "the picture jumps to other colours or textures", is_event=True)
_FEWER_THINGS = Symptom("objects-missing", "objects vanish from the picture", is_event=True)


@dataclass(frozen=True)
class Jump:
    """How a frame differs from the one before, where that is far more than usual."""

    abruptness: float
    # The share of the colours that both have, and of the simpler one's details that stay in place.
    shared_colours: float
    kept_details: float
    # One of RELATIONS, "lighting", "gradual", "fewer things" or "".
    relation: str
    state_jumps: bool = False

    @property
    def symptom(self) -> Symptom | None:
        if self.relation in RELATIONS:
            return RELATIONS[self.relation]
        if self.relation in ("lighting", "gradual") or self.state_jumps or self.abruptness < ABRUPT:
            return None
        return _OTHER_SCENE if self.shared_colours < SOME_OTHER_COLOURS else _FEWER_THINGS if self.relation else None


def as_picture(grid: Array) -> Array:
    return np.moveaxis(grid.reshape(*grid.shape[:-1], SIDE, SIDE), -3, -1)


def small(grids: Array) -> Array:
    """The mean of each 4x4 block of grids shaped (count, 3, PIXELS), as (count, 3 * 8 * 8)."""
    rows = grids.reshape(len(grids), 3 * SIDE // 4, 4, SIDE).astype(np.uint16)
    sums = (rows[:, :, 0] + rows[:, :, 1] + rows[:, :, 2] + rows[:, :, 3]).reshape(len(grids), -1, 4)
    return np.asarray((sums[..., 0] + sums[..., 1] + sums[..., 2] + sums[..., 3]) >> 4, np.uint8)


def edges(grid: Array) -> float:
    """How much detail one frame has, whatever its brightness."""
    levels = as_picture(grid).astype(np.float32)
    steps = np.abs(np.diff(levels, axis=0)).mean() + np.abs(np.diff(levels, axis=1)).mean()
    return round(float(steps / max(levels.max(), 2 * FAINT)), 5)


def has_state_jumped(states: Array) -> bool:
    """At the last of these, as when a recording runs across a reset."""
    steps = np.abs(np.diff(states, axis=0)).max(1, initial=0)
    return len(steps) > 2 and bool(steps[-1] > ABRUPT * steps[:-1].max() + LEAST_STEP)


def jump_between(before: Array, after: Array, abruptness: float) -> Jump:
    """Of two grids."""
    details = [
        distance(each, np.median(each, 1, keepdims=True).astype(np.uint8)).max(0) > 5 * FAINT
        for each in (before, after)
    ]
    simpler, stays = min(details, key=np.count_nonzero), distance(before, after).max(0) <= 3 * FAINT
    kept = float(stays[simpler].mean()) if simpler.any() else 0.0
    relation = (
        _damage(before, after)
        or _damage(after, before)
        or (_turn_or_light(before, after) if abruptness >= JUMP else "")
    )
    if not relation and _has_lost_things(before, after):
        relation = "fewer things"
    return Jump(round(float(abruptness), 1), round(_shared_colours(before, after), 3), round(kept, 3), relation)


def damage(before: Array, after: Array) -> Symptom | None:
    return RELATIONS.get(_damage(before, after))


def _damage(before: Array, after: Array) -> str:
    # Through a video a dead channel keeps a trace of the others at their edges.
    was_lit, is_lit = (before > 2 * FAINT).mean(1), (after > FAINT).mean(1)
    if ((is_lit < BLACKER) & (was_lit > 2 * is_lit + BLACKER)).sum() == 1 and is_lit.max() > was_lit.max() / 2:
        return "dead channel"
    pair = as_picture(np.stack([before, after]))
    for old, new in (pair, pair[:, ::-1], pair.swapaxes(1, 2), pair.swapaxes(1, 2)[:, ::-1]):
        was, band = _lines_of(old, new[0, 0]), _lines_of(new, new[0, 0])
        if was + _BAND <= band < SIDE - 1:
            lost, changed = (
                distance(old[each], new[each]).mean() for each in (slice(was, band), slice(band + 1, None))
            )
            # A sky comes into view as the rest of the picture moves too.
            if lost > FAINT and changed < turns.EXPLAINS * lost and not _turn(before, after):
                return "blank rows"
    return ""


def _lines_of(picture: Array, colour: Array) -> int:
    """From the top, the rows that have this colour all along."""
    return int(np.append(distance(picture, colour).max((1, 2)) <= FAINT // 2, False).argmin())


def _turn(before: Array, after: Array) -> int:
    # Flipping moves the grid by a pixel, so that is judged on small pictures.
    blocks = np.moveaxis(small(np.stack([before, after])).reshape(2, 3, 8, 8), 1, -1)
    return turns.differences(blocks[1], blocks[:1]).turn()


def _turn_or_light(before: Array, after: Array) -> str:
    if turn := _turn(before, after):
        return str(turns.TURNS[turn]) if turn < 3 else "turned"
    if turns.differences(as_picture(after), as_picture(before)[None]).order(0, 0):
        return "swapped colours"
    # Each channel by itself, as a lamp has a colour.
    a, b = (each / np.maximum(each.mean(1, keepdims=True), 1) for each in (before, after))
    is_light = np.abs(a - b).mean() * max(before.mean(), after.mean()) < 0.3 * distance(before, after).mean()
    return "lighting" if is_light else ""


def _has_lost_things(before: Array, after: Array) -> bool:
    """Where the picture has changed, most of its detail has gone, and most of it has not changed."""
    changed = (distance(before, after).max(0) > FAINT).reshape(SIDE, SIDE)
    old, new = (
        np.abs(np.gradient(as_picture(each).astype(np.float32), axis=(0, 1))).sum((0, 3)) for each in (before, after)
    )
    around = (
        changed | np.roll(changed, 1, 0) | np.roll(changed, -1, 0) | np.roll(changed, 1, 1) | np.roll(changed, -1, 1)
    )
    return bool(_BAND <= changed.sum() < PIXELS / 2 and new[around].sum() < turns.EXPLAINS * old[around].sum())


def _shared_colours(a: Any, b: Any) -> float:
    """A colour counts as shared if the other frame has it in the same coarse bin, under either of two binnings."""
    scale, shares = 256 / max(int(a.max()), int(b.max()), 4 * FAINT), []
    for shift in (0, 0.5):
        bins = ((each * scale / 52 + shift).astype(int) for each in (a, b))
        counts = [np.bincount(red * 36 + green * 6 + blue, minlength=216) for red, green, blue in bins]
        shares.append(np.minimum(*counts).sum() / PIXELS)
    return float(max(shares))
