"""Verdicts on the user's own env, whose only reference is its own seeded control."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from render_check.findings import Finding, finding
from render_check.frames.judge import judge
from render_check.grouping import grouped
from render_check.isolation.launcher import Outcome
from render_check.matrix.events import ChecksDone, MonitorFound, StateRedrawn
from render_check.matrix.verdicts import (
    Frame,
    References,
    Verdict,
    causes,
    distance,
    frames_of,
    judge_ending,
    judge_pattern,
    same_frame,
    skipped,
)
from render_check.streams.checker import FrameChecker

# Mean levels. An env that differs from itself by more than this could hide a wrong frame in its own variety.
_MOST_NOISE = 12.0
# Two runs only sample the noise, so a frame gets several times what they showed.
_NOISE_FACTOR, _NOISE_FLOOR = 3.0, 0.5
# What the monitor says of contexts while every frame is still right. The hazards are there to test those.
_CONTEXT_REMARKS = ("borrowed-context", "freed-under-other", "not-covered", "context-after-fork", "wrong-thread")
_BROKEN = ("black", "noise", "not-finite")
_GARBAGE = ("black", "white", "flat", "noise")


@dataclass(frozen=True)
class Repeatability:
    # The largest mean difference between two seeded runs; 0 if they were the same.
    noise: float = 0.0

    @property
    def comparable(self) -> bool:
        return self.noise <= _MOST_NOISE

    def remark(self) -> list[Finding]:
        if not self.noise:
            return []
        how = "frames are judged with that noise" if self.comparable else "that is too much to compare frames"
        message = f"it does not repeat under a seed: two runs differ by {self.noise:.2g} levels on average, and {how}"
        return [finding("not-repeatable", message, severity="warning")]


def measure_noise(first: References, again: list[Frame]) -> float:
    pairs = [(first.get(frame.key), frame) for frame in again]
    return max((np.inf if a is None else 0.0 if same_frame(a, b) else distance(a, b) for a, b in pairs), default=0.0)


def judge_env_control(outcome: Outcome) -> Verdict:
    """With no golden, a control is wrong if the monitor says so, or if every picture of it is blank."""
    frames = frames_of(outcome)
    verdict = replace(judge_ending(outcome), frames=len(frames))
    if verdict.status != "ok":
        return verdict
    seen = causes(outcome)
    if not seen and all(np.ptp(frame.load()) == 0 for frame in frames):
        seen = [replace(found, severity="error") for found in FrameChecker(layout="HWC").check(frames[0].load())]
    seen = seen or _bad_after_the_reset(frames)
    suspected = {(each.finding.code, each.finding.key): each.finding for each in reversed(outcome.of(MonitorFound))}
    warnings = [
        found for found in suspected.values() if found.severity == "warning" and found.code not in _CONTEXT_REMARKS
    ]
    return replace(
        verdict,
        status="corrupt" if seen else "ok",
        findings=seen + warnings[::-1],
        evidence=next(((each.expected.load(), each.drawn.load()) for each in outcome.of(StateRedrawn)), None),
        checks=next((vars(done) for done in outcome.of(ChecksDone)), {}),
    )


def _bad_after_the_reset(frames: list[Frame]) -> list[Finding]:
    """A stream that opens with a picture and never has another repeats faithfully, and is still wrong."""
    for stream, (first, *later) in grouped(frames, lambda frame: frame.stream).items():
        checker = FrameChecker(layout="HWC")
        if len(later) > 1 and not checker.check(first.load()):
            findings = [[each for each in checker.check(frame.load()) if each.code in _BROKEN] for frame in later]
            if all(findings):
                message = f"{stream}: after every step, {findings[0][0].message}"
                return [replace(findings[0][0], severity="error", key=stream, message=message)]
    return []


def judge_env_pattern(outcome: Outcome, references: References, repeatability: Repeatability) -> Verdict:
    """A difference is corruption only where chance cannot explain it."""
    frames = frames_of(outcome)
    if any(frame.key not in references for frame in frames):
        return skipped("not comparable: the env gave other images than in the control")
    verdict = judge_pattern(outcome, references)
    if verdict.status != "corrupt":
        return verdict
    pairs = [(references[frame.key], frame) for frame in frames]
    wrong = [(a, b) for a, b in pairs if not same_frame(a, b)]
    if causes(outcome) or (not repeatability.noise and any(a.positions == b.positions for a, b in wrong)):
        return verdict
    ending = replace(judge_ending(outcome), frames=len(frames))
    beyond = [(a, b) for a, b in wrong if distance(a, b) > _NOISE_FACTOR * repeatability.noise + _NOISE_FLOOR]
    for pair in filter(None, (a.rgb_beside(b) for a, b in beyond if repeatability.comparable)):
        if (found := judge(*pair, exact=True).findings[0]).code in _GARBAGE:
            return replace(verdict, findings=[found, *ending.findings], evidence=pair)
    if ending.status != "ok" or (not beyond and repeatability.noise and repeatability.comparable):
        return ending
    return skipped("not comparable: the env did not repeat its seeded episode")
