"""Finding the way in which a state's picture best fits the stored frames: as it is, turned, recoloured or late."""

from __future__ import annotations

from collections import Counter

import numpy as np
from PIL import Image

from render_check.frames.pixels import Array, Rgb
from render_check.frames.turns import BGR, ORDERS, SOMEWHAT_EXPLAINS, TURNS, Turn, differences, plainest
from render_check.scanning.summary import Rerendered

MOST_LAG = 6
LAGS = sorted(range(-MOST_LAG, MOST_LAG + 1), key=abs)
GOOD_FIT = 0.8
_SIDE, _LEVELS = 64, 128
# Of the mean brightness, to which both pictures have been scaled.
_DIFFERENT_LEVEL = 0.2
# Two frames tell a lag only if this many of their pixels differ.
_LEAST_MOVED = 6


def reduced(frame: Rgb) -> Array:
    """Small, and of unit brightness, so that neither the size nor the strength of the lights counts."""
    picture = Image.fromarray(np.ascontiguousarray(frame)).resize((_SIDE, _SIDE), Image.Resampling.BOX)
    levels = np.asarray(picture, np.float32)
    return np.asarray(levels / max(levels.mean(), 1), np.float16)


def _edges(picture: Array) -> Array:
    steps = np.abs(np.diff(picture, axis=0))[:, 1:] + np.abs(np.diff(picture, axis=1))[1:]
    # The root, so that a few strong edges do not outweigh the rest.
    return np.asarray(np.sqrt(steps.max(2))).ravel()


def _agreement(a: Array, b: Array) -> float:
    a, b = _edges(a), _edges(b)
    if max(a.std(), b.std()) < 0.03:
        return 1.0  # both are bare
    return float(((a - a.mean()) * (b - b.mean())).mean() / max(a.std() * b.std(), 1e-6))


def _error(a: Array, b: Array) -> float:
    return float(((a - b) ** 2).mean())


def _differing(a: Array, b: Array) -> float:
    return float((np.abs(a - b).max(2) > _DIFFERENT_LEVEL).mean())


def match(frame: int, drawn: Array, stored: dict[int, Array]) -> Rerendered:
    near = {lag: stored[frame + lag].astype(np.float32) for lag in LAGS if frame + lag in stored}
    table = differences(_LEVELS * drawn.astype(np.float32), _LEVELS * np.stack(list(near.values())))
    # Another MuJoCo's lights and textures leave much over under every turn, so a turn need not explain much.
    turn = plainest(table.whole.min((0, 2))[:4], SOMEWHAT_EXPLAINS)
    is_swapped = ORDERS[table.order(int(table.whole[:, turn].min(1).argmin()), turn)] == BGR
    (down, across, _), drawn = TURNS[turn], TURNS[turn].of(drawn.astype(np.float32))[..., :: -1 if is_swapped else 1]
    errors = {each: _error(drawn, picture) for each, picture in near.items()}
    lag = min(errors, key=errors.__getitem__)
    # If the picture is one frame's, it is nearer to that by about as much as the two frames are apart, whatever else
    # differs in its look. And the stored frame at the end of the range may only be on the way to the right one.
    rivals = [each for each in ((0,) if lag else (1, -1)) if each in near]
    is_telling = bool(rivals) and all(
        _differing(near[each], near[lag]) * _SIDE**2 >= _LEAST_MOVED
        and errors[each] - errors[lag] > 0.6 * _error(near[each], near[lag])
        for each in rivals
    )
    is_at_end = lag and lag + np.sign(lag) not in near and errors[lag] > 0.2 * errors[0]
    fitted = near[lag if is_telling else 0]
    agreement = _agreement(drawn, fitted)
    # A late picture of one of the last states was never stored, so nothing can be said of those.
    if (is_at_end or not is_telling) and frame + MOST_LAG not in stored:
        for earlier in (each for each in near if each > 0):
            agreement = max(agreement, _agreement(drawn, near[earlier]))
    return Rerendered(
        frame,
        down,
        across,
        bool(is_swapped),
        "",
        lag if is_telling and not is_at_end else None,
        round(_differing(drawn, fitted), 4),
        round(agreement, 3),
    )


def moving_alike(pairs: list[tuple[Rerendered, Array]], stored: dict[int, Array]) -> float | None:
    """How the changes from one sampled frame to the next agree, from -1 to 1. None if the states move too little."""
    drawn = [Turn(fit.upside_down, fit.mirrored).of(each).astype(np.float32).mean(2) for fit, each in pairs]
    # A lag that only some samples have is the nearest that another movement happens to come.
    lag, count = Counter(fit.lag or 0 for fit, _ in pairs).most_common(1)[0]
    lag *= 2 * count > len(pairs)
    own = [stored.get(fit.frame + lag, stored[fit.frame]).astype(np.float32).mean(2) for fit, _ in pairs]
    a, b = (np.diff(each, axis=0) for each in (drawn, own))
    if np.count_nonzero(np.abs(a) > _DIFFERENT_LEVEL) < 4 * _LEAST_MOVED * len(a) or len(a) < 2:
        return None
    return round(float((a * b).sum() / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-6)), 2)


def is_plainly_better(fit: Rerendered, other: Rerendered) -> bool:
    return fit.edges_agree > max(other.edges_agree + 0.2, 0.5)
