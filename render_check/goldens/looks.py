"""Setting frames of a reference scene against its goldens, of which each range of MuJoCo versions has its own look."""

from __future__ import annotations

from dataclasses import dataclass

from render_check.findings import Finding, finding
from render_check.frames.judge import Comparison, judge
from render_check.frames.pixels import Rgb, is_flat
from render_check.goldens.reference import Goldens
from render_check.sim.cameras import Size

# For a renderer that has no OSMesa to turn to.
OTHER_DRIVER = "Try a job on another GPU or driver version, and report the fault to the driver's maker."


@dataclass(frozen=True)
class LookVerdict:
    # With the look that matches, or else with the nearest. Empty if this size has no goldens.
    comparisons: list[Comparison]
    # The most telling of those that fail.
    mismatch: Comparison | None
    # Whether a MuJoCo that the goldens do not cover could explain that.
    may_be_new: bool


def judge_look(goldens: Goldens, scene: str, size: Size, drawn: dict[int, Rgb], mujoco: str) -> LookVerdict:
    """`drawn` has the frames by pose."""
    comparisons = closest_look(goldens, scene, size, drawn)
    mismatches = [each for each in comparisons if not each.ok]
    worst = next(iter(sorted(mismatches, key=_is_garbage, reverse=True)), None)
    may_be_new = worst is not None and not _is_garbage(worst) and not goldens.covers(scene, mujoco)
    return LookVerdict(comparisons, worst, may_be_new)


def closest_look(goldens: Goldens, scene: str, size: Size, drawn: dict[int, Rgb]) -> list[Comparison]:
    candidates = []
    for look in goldens.of_scene(scene):
        comparisons = [judge(golden, drawn[pose]) for pose, golden in goldens.frames(look, size).items()]
        if all(comparisons):
            return comparisons
        candidates.append(comparisons)
    return max(candidates, key=lambda comparisons: sum(each.ssim for each in comparisons))


def driver_fault(reason: str, fix: str = "") -> Finding:
    return finding("driver-fault", f"{reason}: the driver is at fault, and no pattern is", fix=fix)


def _is_garbage(mismatch: Comparison) -> bool:
    """No version of MuJoCo would choose to draw these, so they are never put down to a new look."""
    return is_flat(mismatch.observed) or mismatch.findings[0].code in ("noise", "partly-written")
