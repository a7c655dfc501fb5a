"""The verdict on the user's goldens, with what changed, where in the picture, and whether the geometry did."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from render_check.findings import Finding, finding
from render_check.frames.convert import to_rgb_pair
from render_check.frames.judge import Comparison, compare
from render_check.frames.measure import FAINT_LEVELS
from render_check.frames.pixels import Array, difference
from render_check.goldens.user_env import UserEnvGoldens
from render_check.isolation.launcher import Outcome
from render_check.matrix.events import GeometrySeen, StatesDrawn
from render_check.matrix.user_env_verdicts import judge_env_control
from render_check.matrix.verdicts import Verdict, frames_of
from render_check.sim.geometry import same_depth

_DRAWING_PARTS = ("MuJoCo", "device", "driver")
# A geom is named if it holds this share of the changed pixels.
_NAMED_SHARE = 0.15


def judge_goldens(outcome: Outcome, goldens: UserEnvGoldens, stack: dict[str, str]) -> Verdict:
    verdict = judge_env_control(outcome)
    if verdict.status != "ok":
        return verdict
    drawn = {frame.key: frame.load() for frame in frames_of(outcome)}
    geometry = {(seen.stream, seen.pose): seen for seen in outcome.of(GeometrySeen)}
    restored = all(states.restored for states in outcome.of(StatesDrawn))
    findings: dict[str, Finding] = {}
    evidence, lowest = None, 1.0
    for (stream, pose), (image, depth) in goldens.frames.items():
        now = drawn.get((stream, pose))
        if now is None or now.shape != image.shape:
            findings.setdefault(
                stream, finding("missing-image", f"there is no longer an image {stream!r} of shape {image.shape}")
            )
            continue
        result = compare(image, now)
        lowest = min(lowest, result.ssim)
        if not result.ok and stream not in findings:
            evidence = evidence or to_rgb_pair(image, now)
            event = geometry.get((stream, pose))
            agrees = None if event is None or depth is None else same_depth(depth, event.depth.load())
            parts = _changed_geoms(result, event.geoms.load(), event.names) if event else []
            findings[stream] = _explain(stream, result, agrees, parts, restored, goldens.stack, stack)
    checks = {"golden_frames": len(goldens.frames), "ssim": lowest}
    return replace(
        verdict,
        status="corrupt" if findings else "ok",
        findings=list(findings.values()),
        evidence=evidence,
        checks=checks,
    )


def _changed_geoms(result: Comparison, geoms: Array, names: list[str]) -> list[str]:
    change = difference(result.reference, result.observed)
    rows, columns = np.nonzero(change > min(FAINT_LEVELS, int(change.max()) // 2))
    hits = geoms[rows * geoms.shape[0] // change.shape[0], columns * geoms.shape[1] // change.shape[1]]
    counts = Counter(names[hit] if hit >= 0 else "the sky" for hit in hits)
    return [name for name, count in counts.most_common(3) if count >= _NAMED_SHARE * len(hits)]


def _explain(
    stream: str,
    result: Comparison,
    agrees: bool | None,
    parts: list[str],
    restored: bool,
    then: dict[str, str],
    now: dict[str, str],
) -> Finding:
    changed = {name: f"{name} {then[name]} -> {now[name]}" for name in then if now.get(name, then[name]) != then[name]}
    suspects = " or the ".join(name for name in _DRAWING_PARTS if name in changed)
    seen, where = result.findings[0], " and ".join(parts) or "the picture"
    extent = seen.message.rpartition(": ")[2]
    cause = f"since the recording: {'; '.join(changed.values()) or 'no version, driver or device has changed'}"
    if agrees:
        blame = f" with {suspects if 'MuJoCo' in changed else 'the ' + suspects}" if suspects else ""
        message = f"{stream}: the look of {where} changed{blame}, while the geometry did not ({extent})"
        return finding("look-changed", message, expected=seen.expected, cause=cause)
    if agrees is None:
        doubt = (
            "the geometry was not measured"
            if restored
            else "no simulator state was restored, so physics may be the cause"
        )
        return replace(seen, message=f"{stream}: {seen.message}; {doubt}", cause=cause)
    state = "in the same simulator state" if restored else "and the recorded state no longer fits the model"
    message = f"{stream}: the geometry changed around {where}, {state} ({extent})"
    return finding("geometry-changed", message, expected=seen.expected, cause=cause)
