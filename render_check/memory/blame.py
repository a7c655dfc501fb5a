"""Putting each leak in its phase, and on the renderer or off it. A pure function of the loops' series."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from render_check.contexts.census import Counted
from render_check.findings import Finding, finding
from render_check.memory import formatting
from render_check.memory.holders import with_holder
from render_check.memory.results import Series
from render_check.memory.series import device_wide_finding, growth_finding, too_short_finding

PHASES = ("step", "reset", "cycle")
# A leak is put down to another loop's if that accounts for this share of it.
_EXPLAINED = 0.5
# NVIDIA's driver grows by some 180 MiB of RAM over its first 33 contexts, and then stops.
DRIVER_WARM_UP_CYCLES, DRIVER_WARM_UP_BYTES = 60, 250e6


@dataclass(frozen=True)
class Loop:
    """One phase of one env (or for cycles, of all in turn), with rendering on and off."""

    envs: tuple[str, ...]
    phase: str
    on: list[Series]
    # Empty where rendering cannot be turned off.
    off: list[Series] = field(default_factory=list)
    resets_each: float = 0.0
    counted: Counted = field(default_factory=Counted)
    # What the GPU had in use once the loop's process had ended.
    device_after: float | None = None


def _find(series: list[Series], quantity: str) -> Series | None:
    return next((each for each in series if each.quantity == quantity), None)


def _leak_rate(series: list[Series], quantity: str) -> float:
    found = _find(series, quantity)
    return found.trend.rate if found and found.trend.verdict == "leak" else 0.0


def allow_for_driver(loop: Loop) -> Loop:
    """RAM that grows only over a GPU driver's first contexts has not yet shown that it is a leak."""
    ram, contexts = _find(loop.on, "ram"), _find(loop.on, "contexts")
    if (
        loop.phase == "cycle"
        and ram
        and contexts
        and _find(loop.on, "gpu")
        and ram.trend.verdict == "leak"
        and ram.x[-1] * len(loop.envs) < DRIVER_WARM_UP_CYCLES
        and ram.y[-1] - ram.y[0] < DRIVER_WARM_UP_BYTES
        and not (_leak_rate(loop.off, "ram") or _leak_rate(loop.on, "contexts") or _leak_rate(loop.on, "gpu"))
    ):
        unsettled = replace(
            ram, trend=replace(ram.trend, verdict="too-short"), until_full=None, seconds_until_full=None
        )
        return replace(loop, on=[unsettled if series is ram else series for series in loop.on])
    return loop


def _explained_elsewhere(loop: Loop, quantity: str, loops: list[Loop]) -> bool:
    """Steps include the resets that end episodes, a reset draws a frame as a step does, and a cycle has one of each."""
    times = {"step": {"reset": loop.resets_each}, "reset": {"step": 1.0}, "cycle": {"step": 1.0, "reset": 1.0}}
    own = _leak_rate(loop.on, quantity)
    others = [other for other in loops if other.phase in times[loop.phase] and other.envs[0] in loop.envs]
    if loop.phase == "step" and loop.resets_each >= _EXPLAINED:
        return False  # nearly every step resets, and the two must not excuse each other
    return sum(times[loop.phase][other.phase] * _leak_rate(other.on, quantity) for other in others) >= _EXPLAINED * own


def _leak_finding(loop: Loop, series: Series) -> Finding:
    twin, code = _find(loop.off, series.quantity), "leak"
    cause = "rendering could not be turned off to compare" if not loop.off else "the loop without rendering is unclear"
    if _leak_rate(loop.off, series.quantity) >= _EXPLAINED * series.trend.rate:
        code, cause = "not-the-renderer", "not the renderer: it grows with rendering off too"
    elif _leak_rate(loop.on, "contexts"):
        code, cause = "render-leak", "GL contexts are made and never destroyed"
    elif loop.off and (twin is None or (twin.trend.smallest_visible or series.trend.rate) < series.trend.rate):
        code, cause = "render-leak", "rendering: the same loop without it does not grow so"
    if series.device_wide:
        found = device_wide_finding(series, loop.device_after, code, cause)
    else:
        found = growth_finding(series, code, cause)
    found = with_holder(found, series, loop.counted, contexts_leak=bool(_leak_rate(loop.on, "contexts")))
    return replace(found, key=loop.phase)


def blame(loops: list[Loop]) -> list[Finding]:
    findings, unsettled = [], []
    for loop in loops:
        for series in loop.on:
            if series.trend.verdict == "leak" and not _explained_elsewhere(loop, series.quantity, loops):
                findings.append(_leak_finding(loop, series))
            elif series.trend.verdict.startswith("held"):
                message = f"{series.of}: {formatting.name(series)} {formatting.verdict(series)}"
                findings.append(replace(finding(series.trend.verdict, message, severity="warning"), key=loop.phase))
            elif series.trend.verdict == "too-short" and (series.trend.fit or series.quantity == "ram"):
                unsettled.append(replace(too_short_finding(series, "Raise --seconds."), key=loop.phase))
    return findings if any(found.severity == "error" for found in findings) else findings + unsettled
