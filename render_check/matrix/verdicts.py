"""From what a worker observed to a verdict on that run. No GL, and no processes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Dict, Tuple

from render_check.findings import Finding, Status, finding
from render_check.frames.classify import CandidateFrame, name_fault
from render_check.frames.convert import to_rgb_pair
from render_check.frames.measure import same_within_noise
from render_check.frames.pixels import Array, Rgb, difference
from render_check.isolation.channel import StoredArray
from render_check.isolation.events import ChildDied, Done, Event, Failed, Phase
from render_check.isolation.exits import describe_exit
from render_check.isolation.launcher import Outcome
from render_check.matrix.events import FrameDrawn, MonitorFound, NotTested

# Naming a frame costs milliseconds, and the first few wrong ones tell the story.
_MAX_NAMED_FRAMES = 4
_MAX_CANDIDATES = 16


@dataclass(frozen=True)
class Frame:
    """A frame that a case drew, with who drew it and what they were doing."""

    stream: str
    pose: int
    pixels: StoredArray
    positions: list[float] | None
    sender: str
    phase: str

    @property
    def key(self) -> tuple[str, int]:
        return self.stream, self.pose

    def rgb_beside(self, other: Frame) -> tuple[Rgb, Rgb] | None:
        """This frame as the reference and the other, both in 8-bit RGB. None if they are of different kinds."""
        if (self.pixels.shape, self.pixels.dtype) != (other.pixels.shape, other.pixels.dtype):
            return None
        return to_rgb_pair(self.load(), other.load())

    def load(self) -> Array:
        return self.pixels.load()


# The control's frames, by `Frame.key`.
References = Dict[Tuple[str, int], Frame]


@dataclass(frozen=True)
class Verdict:
    status: Status
    findings: list[Finding] = field(default_factory=list)
    frames: int = 0
    phase: str = ""
    stacks: str = ""
    # The reference, and the first wrong frame.
    evidence: tuple[Rgb, Rgb] | None = None
    checks: dict[str, Any] = field(default_factory=dict)


def skipped(reason: str, fix: str = "") -> Verdict:
    return Verdict("skipped", [finding("skipped", reason, severity="warning", fix=fix)])


def _with_phases(outcome: Outcome) -> Iterator[tuple[Event, str, str]]:
    """Each event, with the thread or process that it is about and what that was doing at the time."""
    phases: dict[str, str] = {}
    for event, sender, _ in outcome.events:
        if isinstance(event, Phase):
            phases[sender] = event.text
        who = event.name if isinstance(event, ChildDied) else sender
        yield event, who, phases.get(who, "starting")


def frames_of(outcome: Outcome, mode: str = "rgb") -> list[Frame]:
    return [
        Frame(event.stream, event.pose, event.pixels, event.positions, who, phase)
        for event, who, phase in _with_phases(outcome)
        if isinstance(event, FrameDrawn) and event.mode == mode
    ]


def judge_ending(outcome: Outcome) -> Verdict:
    """How the run ended, whatever it drew."""
    timeline = list(_with_phases(outcome))
    names = {sent.pid: sent.sender for sent in reversed(outcome.events)}
    stacks = "\n".join(f"Process {pid}, {names.get(pid, 'starting')}:\n{text}" for pid, text in outcome.stacks.items())
    for event, who, phase in timeline:
        if isinstance(event, ChildDied):
            message = f"{who} {describe_exit(event.returncode)} while {phase}"
            return Verdict("crash", [finding("crash", message)], phase=phase, stacks=stacks)
    last = "{1} was {2}".format(*timeline[-1]) if timeline else "it was starting"
    if outcome.hang:
        return Verdict("hang", [finding("hang", f"{outcome.hang}, while {last}")], phase=last, stacks=stacks)
    if outcome.returncode or not outcome.of(Done):
        message = f"the process {describe_exit(outcome.returncode or 0)} while {last}"
        return Verdict("crash", [finding("crash", message)], phase=last, stacks=stacks)
    for event, who, phase in timeline:
        if isinstance(event, Failed) and "OnlyOneEnv: " in event.summary:
            return skipped(event.summary.partition("OnlyOneEnv: ")[2])
        if isinstance(event, Failed):
            message = f"{event.summary}, while {who} was {phase}"
            return Verdict("error", [finding("exception", message)], phase=phase, stacks=event.traceback)
    return Verdict("ok")


def judge_pattern(outcome: Outcome, references: References, noise: float = 0.0) -> Verdict:
    """Every frame against the control's frame of the same pose: near-exactly, or within the control's own `noise`."""
    frames = frames_of(outcome)
    ending = replace(judge_ending(outcome), frames=len(frames))
    wrong = [index for index, frame in enumerate(frames) if not same_frame(references[frame.key], frame, noise)]
    if not wrong:
        untested = [event.reason for event in outcome.of(NotTested)] + ["it drew no frame"] * (not frames)
        return skipped(untested[0]) if untested and ending.status == "ok" else ending
    named: dict[str, Finding] = {}
    evidence = None
    for index in wrong[:_MAX_NAMED_FRAMES]:
        frame = frames[index]
        if pair := references[frame.key].rgb_beside(frame):
            found = finding(*name_fault(*pair, _candidates(frames, index, references)))
            evidence = evidence or pair
        else:
            found = finding("wrong-shape", f"the frame is {frame.pixels.dtype} {list(frame.pixels.shape)}")
        count = "" if named else f"; {len(wrong)} of {len(frames)} frames are wrong"
        message = f"{found.message}, while {frame.sender} was {frame.phase}{count}"
        named.setdefault(
            found.code, replace(found, message=message, expected="the control's frame of the same pose", step=index + 1)
        )
    # Wrong frames were handed over with no exception, whatever happened afterwards.
    findings = [*named.values(), *ending.findings]
    return replace(ending, status="corrupt", findings=findings, phase=frames[wrong[0]].phase, evidence=evidence)


def causes(outcome: Outcome) -> list[Finding]:
    """What the monitor saw go wrong: the first error of each kind."""
    found = [event.finding for event in outcome.of(MonitorFound)]
    return list({each.code: each for each in reversed(found) if each.severity == "error"}.values())[::-1]


def distance(reference: Frame, frame: Frame) -> float:
    """In levels, on average."""
    pair = reference.rgb_beside(frame)
    return math.inf if pair is None else float(difference(*pair).mean())


def same_frame(reference: Frame, frame: Frame, noise: float = 0.0) -> bool:
    if reference.pixels == frame.pixels:
        return True
    pair = reference.rgb_beside(frame)
    return pair is not None and same_within_noise(*pair, noise)


def _candidates(frames: list[Frame], index: int, references: References) -> Iterator[CandidateFrame]:
    frame = frames[index]
    for earlier in reversed(frames[max(0, index - _MAX_CANDIDATES) : index]):
        pair = references[frame.key].rgb_beside(earlier)
        if pair is None or earlier.key == frame.key:
            continue
        if earlier.stream == frame.stream:
            yield CandidateFrame("stale", "a stale copy of an earlier one", pair[1])
        else:
            yield CandidateFrame("wrong-scene", f"one of another scene, {earlier.stream}", pair[1])
