"""The verdict on one series: a pure function of its numbers. docs/memory.md explains the method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Growth = Literal["leak", "flat", "levelled-off", "held-until-gc", "held-until-reset", "too-short"]

# With fewer, a warm-up and three separate rises cannot be told apart.
MIN_SAMPLES = 16
# The share of a run in which anything may grow: imports, shaders and caches.
_WARM_UP = 0.25
# One step is an allocation and two may be chance.
_MIN_RISES = 3
# A rate that falls to this share of itself from one quarter of the run to the next is a cache filling up.
_SLOWING = 0.65
# Growth that is not sustained, and within this many times the resolution, is the allocator's jitter.
_JITTER = 4
# A collection or a reset that gives back this share of the growth has explained it.
_COLLECTED = 0.67
_FIT_POINTS = 64
# The driver and the kernel keep up to this share of a memory from any program.
_FULL = 0.05
# A climb begins and ends this share of its height from its foot and its top, clear of the jitter at both.
_CLIMB_MARGIN = 0.05


@dataclass(frozen=True)
class Trend:
    """Rates are in the series' units of y for each unit of x."""

    verdict: Growth
    rate: float = 0.0
    uncertainty: float = 0.0
    # The slowest steady leak that this run would have shown. None if it could have shown none.
    smallest_visible: float | None = None
    # The line that was fitted: x and y at its start, then at its end.
    fit: tuple[float, float, float, float] | None = None
    # Why a steady climb ended, if it did: the memory was full, or it is not known that it was not.
    ended: Literal["", "full", "unknown"] = ""


def lower_envelope(x: ArrayLike, y: ArrayLike, most: int) -> tuple[Floats, Floats]:
    """At most so many points, each the lowest of its stretch. Unlike every n-th, it makes no ramp out of saw teeth."""
    xs, ys = np.asarray(x, float), np.asarray(y, float)
    if len(ys) <= most:
        return xs, ys
    edges = np.linspace(0, len(ys), most + 1).astype(int)
    lowest = [start + int(ys[start:end].argmin()) for start, end in zip(edges, edges[1:])]
    return xs[lowest], ys[lowest]


def judge_trend(
    x: ArrayLike,
    y: ArrayLike,
    resolution: float,
    *,
    after_reset: float | None = None,
    after_collect: float | None = None,
    may_exit: bool = False,
    size: float | None = None,
    may_be_smaller: bool = False,
) -> Trend:
    """`x` ascends. Growth up to `resolution` over the whole run is not worth a word.

    `after_reset` and `after_collect` are more readings, taken after an env's reset and then after gc.collect(). With
    `may_exit`, the program may have started or ended within the series. y cannot pass `size`, and with
    `may_be_smaller` it may have a lower limit that is not known.
    """
    xs, ys = np.asarray(x, float), np.asarray(y, float)
    if len(ys) < MIN_SAMPLES or xs[-1] <= xs[0]:
        return Trend("too-short")
    # One failed reading must not pass for memory that was given back.
    ys = _median_of_three(ys)
    trend = _judge(xs, ys, resolution)
    if may_exit and trend.verdict != "leak":
        alive = _while_alive(ys)
        enough = len(xs[alive]) >= 0.7 * MIN_SAMPLES and np.ptp(xs[alive]) > 0
        trend = _judge(xs[alive], ys[alive], resolution) if enough else Trend("too-short")
        if trend.verdict != "leak" and _grew_until_restart(xs[alive], ys[alive], resolution):
            trend = replace(trend, verdict="too-short")
        if trend.verdict != "leak" and enough:
            trend = _climb_to_limit(xs[alive], ys[alive], resolution, size, may_be_smaller) or trend
    releases: dict[Growth, float | None] = {"held-until-reset": after_reset, "held-until-gc": after_collect}
    for verdict, after in releases.items():
        if after is not None and trend.fit and trend.verdict in ("leak", "too-short"):
            growth = ys[-1] - trend.fit[1]
            if growth > resolution and ys[-1] - after >= _COLLECTED * growth:
                return replace(trend, verdict=verdict)
    return trend


def part_in_leak(x: ArrayLike, y: ArrayLike, leak: Trend) -> Trend | None:
    """How one part of a sum grew, past its own warm-up, while the sum leaked. None if it did not."""
    xs, ys = np.asarray(x, float), np.asarray(y, float)
    if leak.fit is None:
        return None
    during = (xs >= max(leak.fit[0], xs[0] + _WARM_UP * (xs[-1] - xs[0]))) & (xs <= leak.fit[2])
    if during.sum() < MIN_SAMPLES / 2:
        return None
    xs, ys = xs[during], _median_of_three(ys)[during]
    trend = _fit(_Floor.under(xs, ys), ys, xs[0], xs[-1], "leak")
    return replace(trend, smallest_visible=leak.smallest_visible) if trend.rate > 0 else None


def _grew_until_restart(x: Floats, y: Floats, resolution: float) -> bool:
    """Whether a third of the series is one steady climb that ends in a fall: a long tooth, or a leak and a crash."""
    falls = np.flatnonzero(y[:-2] - y[2:] > np.ptp(y) / 2) + 1
    start, stop = max(zip([0, *falls], [*falls, len(y)]), key=lambda ends: ends[1] - ends[0])
    if not len(falls) or stop - start < max(MIN_SAMPLES, 0.3 * len(y)) or x[stop - 1] <= x[start + 1]:
        return False
    return _judge(x[start + 1 : stop], y[start + 1 : stop], max(resolution, np.ptp(y) / 10)).verdict == "leak"


def _climb_to_limit(x: Floats, y: Floats, resolution: float, size: float | None, may_be_smaller: bool) -> Trend | None:
    """A leak that has nothing left to take levels off just as a cache does."""
    margin = _CLIMB_MARGIN * np.ptp(y)
    top = int(np.argmax(y >= y.max() - margin))
    foot = int(np.flatnonzero(np.r_[True, y[1:top] <= y.min() + margin])[-1])
    if top - foot < MIN_SAMPLES or x[top - 1] <= x[foot] or np.median(y[top:]) < y.max() - 4 * margin:
        return None
    climb = _judge(x[foot:top], y[foot:top], resolution)
    if climb.verdict != "leak":
        return None
    if size and size - y.max() <= max(_FULL * size, np.diff(y[foot : top + 1]).max()):
        # Loading a large model into all of a GPU looks the same, at a program's start.
        return replace(climb, verdict="leak" if x[top] - x[0] > _WARM_UP * np.ptp(x) else "too-short", ended="full")
    has_rested = x[-1] - x[top] > x[top] - x[foot]
    return None if has_rested or (size and not may_be_smaller) else replace(climb, verdict="too-short", ended="unknown")


def _while_alive(y: Floats) -> slice:
    """Without the idle readings at either end, and without the fall as the program exits."""
    start, stop = 0, len(y)
    busy = np.flatnonzero(y > y.min() + 0.1 * np.ptp(y))
    # A brief burst in a long series is no program's whole life.
    if len(busy) >= min(MIN_SAMPLES, len(y) / 4) and y.min() <= np.median(y[busy]) / 2:
        start, stop = int(busy[0]), int(busy[-1]) + 1
    quarter = max(1, (stop - start) // 4)
    ending = y[stop - quarter : stop]
    fall = ending.max() - ending[-1]
    if fall > 0.1 * np.ptp(y[start:stop]):
        stop -= quarter - 1 - int(np.flatnonzero(ending >= ending.max() - 0.1 * fall)[-1])
    return slice(start, stop)


@dataclass(frozen=True)
class _Floor:
    """At each x, the least that was in use from then on: what was never given back. It can only rise."""

    x: Floats
    y: Floats

    @classmethod
    def under(cls, x: Floats, y: Floats) -> _Floor:
        return cls(x, np.minimum.accumulate(y[::-1])[::-1])

    def at(self, where: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(where, float), self.x, self.y))


def _judge(x: Floats, y: Floats, resolution: float) -> Trend:
    first = int(np.searchsorted(x, x[0] + _WARM_UP * (x[-1] - x[0]), side="right")) - 1
    warmed = y[first:].min() - y[0]
    x, y = x[first:], y[first:]
    floor = _Floor.under(x, y)
    swing = _largest_fall(y)
    # Teeth whose troughs all lie on one line hide much less than their height.
    noise = max(resolution, float(np.clip(3 * _largest_fall(lower_envelope(x, y, 8)[1]), 0.25 * swing, 1.5 * swing)))
    marks = np.linspace(x[0], x[-1] - _unfinished_tooth(floor, y, swing), 4)
    growth, span = np.diff(floor.at(marks)), marks[-1] - marks[0]
    verdict = _name_growth(floor, marks, noise, resolution) if growth.sum() > noise else "flat"
    if verdict == "flat" and warmed > max(_JITTER * resolution, swing):
        verdict = "levelled-off"
    steady = 0.5 * growth[1:].min() <= growth[0] <= 1.5 * growth[1:].max()
    start = marks[2] if verdict == "levelled-off" and growth.sum() > noise else marks[0 if steady else 1]
    visible = noise if verdict == "leak" else max(noise, growth.sum() if verdict == "flat" else 3 * growth[2])
    return replace(_fit(floor, y, start, marks[-1], verdict), smallest_visible=float(visible / span))


def _largest_fall(y: Floats) -> float:
    return float((np.maximum.accumulate(y) - y).max())


def _unfinished_tooth(floor: _Floor, y: Floats, swing: float) -> float:
    """How much of the end to leave out: what rose there has not had its usual time to come down."""
    if swing <= 0.1 * (floor.y[-1] - floor.y[len(y) // 3]):
        return 0.0
    troughs = np.flatnonzero(y == floor.y)
    high = np.flatnonzero(y - floor.y > swing / 2)
    after = np.searchsorted(troughs, high)
    teeth = floor.x[troughs[after]] - np.where(after > 0, floor.x[troughs[after - 1]], floor.x[0])
    return float(min(teeth.max(initial=0), np.ptp(floor.x) / 3))


def _name_growth(floor: _Floor, marks: Floats, noise: float, resolution: float) -> Growth:
    early, middle, late = np.diff(floor.at(marks))
    span, top = marks[-1] - marks[0], float(floor.at(marks[-1]))
    # When the floor passed each of a ladder of levels. Levels that one step passed count once.
    rung = max(noise / 4, (middle + late) / 20)
    levels = top - rung * (np.arange(min(200, (top - floor.y[0]) // rung)) + 0.5)
    rises = floor.x[np.unique(np.searchsorted(floor.y, levels))]
    usual_gap, quiet = np.diff(rises).max(initial=0), marks[-1] - rises[-1]
    stopped = quiet > max(2 * usual_gap, span / 8)
    # In a staircase, one step more or less in a quarter says nothing about its rate.
    jumps = np.diff(floor.y[floor.x >= marks[1]], prepend=floor.at(marks[1]))
    allowed = late + jumps.max() - np.median(jumps)
    slowing = allowed < _SLOWING * middle or (allowed < 0.85 * middle and allowed < 0.5 * early)
    sustained = min(middle, late) > noise / 4 and middle + late > noise * 2 / 3 and middle >= late / 4
    in_two_steps = np.sort(np.diff(floor.y))[-2:].sum() > 0.9 * np.ptp(floor.y)
    if len(rises) >= _MIN_RISES and sustained and not (stopped or slowing or in_two_steps):
        return "leak"
    if early + middle + late <= _JITTER * resolution:
        return "flat"
    faded = slowing and late <= max(noise / 3, 0.1 * early)
    return "levelled-off" if stopped or faded or middle + late <= noise else "too-short"


def _fit(floor: _Floor, y: Floats, start: float, end: float, verdict: Growth) -> Trend:
    """The median of the slopes between all pairs of points (Theil-Sen), which a few odd readings cannot move."""
    grid = np.linspace(start, end, _FIT_POINTS)
    level = floor.at(grid)
    one, other = np.triu_indices(_FIT_POINTS, 1)
    rate = float(np.median((level[other] - level[one]) / (grid[other] - grid[one])))
    base = float(np.median(level - rate * (grid - start)))
    # Neighbouring readings are not independent, so a standard error would flatter. This is the tilt that their
    # scatter leaves room for.
    scatter = np.interp(grid, floor.x, y) - rate * grid
    uncertainty = float(np.ptp(np.percentile(scatter, [10, 90])) / (end - start))
    return Trend(verdict, rate, uncertainty, fit=(float(start), base, float(end), base + rate * float(end - start)))


def _median_of_three(ys: Floats) -> Floats:
    """Not SciPy's filter, whose import takes longer than most verdicts."""
    return np.asarray(np.median([np.r_[ys[:1], ys[:-1]], ys, np.r_[ys[1:], ys[-1:]]], axis=0))
