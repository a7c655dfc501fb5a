"""From raw readings to a judged series, and from that to its finding."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from render_check.findings import Finding, finding
from render_check.memory import formatting
from render_check.memory.results import COUNT_RESOLUTION, COUNTED, REPORT_POINTS, Series
from render_check.memory.trend import MIN_SAMPLES, judge_trend, lower_envelope, part_in_leak

# In a whole program, logs and statistics grow by this much without it ever mattering.
_LEAST_BYTES, _LEAST_SHARE = 8e6, 0.01
# A part of a total's leak counts at this share of the fastest part, if such parts make up this share of the total.
_SHARE_OF_FASTEST, _SHARE_OF_TOTAL = 0.25, 0.5
_WHY_UNSETTLED = {
    "": "it rose, and may be a warm-up, a long saw tooth or a leak",
    "full": "it rose steadily until the memory was full, early in the run, as a leak or a large model does",
    "unknown": "it rose steadily for most of the run and then stopped, as at a buffer's end or at the memory's limit",
}
_FIX_FOR_CLIMB = (
    "Measure it for longer, or where it has more room. For a log, give the size with --ram or --gpu-memory."
)


def judged(
    of: str,
    quantity: str,
    per: str,
    x: ArrayLike,
    y: ArrayLike,
    *,
    least_bytes: float | None = None,
    after_reset: float | None = None,
    after_collect: float | None = None,
    may_exit: bool = False,
    size: float | None = None,
    may_be_smaller: bool = False,
) -> Series:
    values = np.asarray(y, float)
    if least_bytes is None:
        least_bytes = max(_LEAST_BYTES, _LEAST_SHARE * float(np.median(values)))
    resolution = COUNT_RESOLUTION if quantity in COUNTED else least_bytes
    trend = judge_trend(
        x,
        values,
        resolution,
        after_reset=after_reset,
        after_collect=after_collect,
        may_exit=may_exit,
        size=size,
        may_be_smaller=may_be_smaller,
    )
    shown_x, shown_y = lower_envelope(x, values, REPORT_POINTS)
    return Series(of, quantity, per, shown_x.round(3).tolist(), shown_y.tolist(), trend)


def with_room(series: Series, room: float | None, seconds_each: float | None = None) -> Series:
    """`room` is what was left at the end, and `seconds_each` how long one unit of x takes."""
    if room is None or series.trend.verdict != "leak" or series.trend.rate <= 0:
        return series
    room = 0 if series.trend.ended else room
    until, seconds_each = max(0.0, room) / series.trend.rate, 1.0 if series.per == "second" else seconds_each
    return replace(series, until_full=until, seconds_until_full=seconds_each and until * seconds_each)


def leaking_parts(total: Series, parts: list[Series]) -> list[Series]:
    """Those of a total's parts that leak, the fastest first."""
    leaks = [part for part in parts if part.trend.verdict == "leak"]
    if total.trend.verdict == "leak" and not _explain(leaks, total):
        leaks += [part for part in _parts_behind(total, parts) if all(part.of != leak.of for leak in leaks)]
    return sorted(leaks, key=lambda part: -part.trend.rate)


def _explain(parts: list[Series], total: Series) -> bool:
    return sum(part.trend.rate for part in parts) >= _SHARE_OF_TOTAL * total.trend.rate


def _parts_behind(total: Series, parts: list[Series]) -> list[Series]:
    """A part lives for less time than the total, so one slow spell can unsettle its verdict and not the total's."""
    rising = [replace(part, trend=trend) for part in parts if (trend := part_in_leak(part.x, part.y, total.trend))]
    fastest = max((part.trend.rate for part in rising), default=0)
    behind = [part for part in rising if part.trend.rate >= _SHARE_OF_FASTEST * fastest]
    room = total.until_full and total.until_full * total.trend.rate
    return [with_room(part, room) for part in behind] if _explain(behind, total) else []


def growth_finding(series: Series, code: str = "leak", cause: str = "") -> Finding:
    return finding(code, f"{series.of}: {formatting.name(series)} up by {formatting.growth(series)}", cause=cause)


def too_short_finding(series: Series, fix: str = "") -> Finding:
    few = f"{len(series.x)} readings are too few; it takes {MIN_SAMPLES} while the program runs"
    why = _WHY_UNSETTLED[series.trend.ended] if series.trend.fit else few
    fix = _FIX_FOR_CLIMB if series.trend.ended else fix
    what = formatting.name(series) + (f" over {series.per}s" if series.rendering is not None else "")
    return finding("too-short", f"{series.of}: {what}: {why}", severity="warning", fix=fix)


def unattributed(problem: str, *, device_wide: bool) -> Finding:
    message = (
        "GPU memory is device-wide, with other programs' in it: the driver lists none of these processes"
        if device_wide
        else f"GPU memory was not measured ({problem or 'NVML shows none in use'})"
    )
    return finding("not-measured", message, severity="warning")


def device_wide_finding(series: Series, after_exit: float | None, code: str = "leak", cause: str = "") -> Finding:
    """Growth of a whole device is the program's own if the device got it back as the program ended."""
    fit = series.trend.fit
    if fit and after_exit is not None and after_exit <= fit[1]:
        return growth_finding(series, code, cause)
    return replace(growth_finding(series, cause="this program, or another one on the same GPU"), severity="warning")
