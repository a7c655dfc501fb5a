"""From what a worker observed to a verdict on that run. No GL, and no processes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from render_check.findings import Finding, Status, finding
from render_check.frames.convert import to_rgb_pair
from render_check.frames.judge import judge
from render_check.frames.measure import nearly_equal
from render_check.frames.naming import Lookalike
from render_check.frames.pixels import Array, Rgb
from render_check.isolation import channel
from render_check.isolation.exits import describe_exit
from render_check.isolation.launcher import Outcome

# Naming a frame costs milliseconds, and the first few wrong ones tell the story.
_MAX_NAMED_FRAMES = 4
_MAX_LOOKALIKES = 16


@dataclass(frozen=True)
class Frame:
    scene: str
    pose: int
    who: str
    phase: str
    folder: Path
    record: channel.Event
    # The simulator's positions, for a user's env that shows them.
    state: Any = None

    def rgb_beside(self, other: "Frame") -> tuple[Rgb, Rgb] | None:
        """This frame as the reference and the other, both in 8-bit RGB. None if they are of different kinds."""
        if any(self.record[key] != other.record[key] for key in ("shape", "dtype")):
            return None
        return to_rgb_pair(self.load(), other.load())

    def load(self) -> Array:
        return channel.load(self.folder, self.record)


References = dict[tuple[str, int], Frame]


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


def _with_phases(outcome: Outcome) -> Iterator[tuple[channel.Event, str]]:
    """Each event, with what its thread or process was doing at the time."""
    phases: dict[str, str] = {}
    for event in outcome.events:
        if event["kind"] == "phase":
            phases[event["who"]] = event["text"]
        yield event, phases.get(event["who"], "starting")


def frames_of(outcome: Outcome, mode: str = "rgb") -> list[Frame]:
    return [
        Frame(event["scene"], event["pose"], event["who"], phase, outcome.folder, event["array"], event.get("state"))
        for event, phase in _with_phases(outcome)
        if event["kind"] == mode
    ]


def judge_ending(outcome: Outcome) -> Verdict:
    """How the run ended, whatever it drew."""
    timeline = list(_with_phases(outcome))
    names = {event["pid"]: event["who"] for event, _ in reversed(timeline)}
    stacks = "\n".join(f"Process {pid}, {names.get(pid, 'starting')}:\n{text}" for pid, text in outcome.stacks.items())
    last = next(
        (f"{e['who']} was {phase}" for e, phase in reversed(timeline) if e["kind"] != "died"), "it was starting"
    )
    for event, phase in timeline:
        if event["kind"] == "died":
            message = f"{event['who']} {describe_exit(event['returncode'])} while {phase}"
            return Verdict("crash", [finding("crash", message)], phase=phase, stacks=stacks)
    if outcome.hang:
        return Verdict("hang", [finding("hang", f"{outcome.hang}, while {last}")], phase=last, stacks=stacks)
    if outcome.returncode or not outcome.of_kind("done"):
        message = f"the process {describe_exit(outcome.returncode or 0)} while {last}"
        return Verdict("crash", [finding("crash", message)], phase=last, stacks=stacks)
    for event, phase in timeline:
        if event["kind"] == "error":
            message = f"{event['summary']}, while {event['who']} was {phase}"
            return Verdict("error", [finding("exception", message)], phase=phase, stacks=event["traceback"])
    return Verdict("ok")


def judge_pattern(outcome: Outcome, references: References) -> Verdict:
    """Every frame against the control's frame of the same pose, near-exactly."""
    frames = frames_of(outcome)
    ending = replace(judge_ending(outcome), frames=len(frames))
    wrong = [index for index, frame in enumerate(frames) if not same_frame(references[frame.scene, frame.pose], frame)]
    if not wrong:
        untested = [event["reason"] for event in outcome.of_kind("untested")] + ["it drew no frame"] * (not frames)
        return skipped(untested[0]) if untested and ending.status == "ok" else ending
    named: dict[str, Finding] = {}
    evidence = None
    for index in wrong[:_MAX_NAMED_FRAMES]:
        frame = frames[index]
        if pair := references[frame.scene, frame.pose].rgb_beside(frame):
            found = judge(*pair, exact=True, lookalikes=_lookalikes(frames, index, references)).findings[0]
            evidence = evidence or pair
        else:
            found = finding("wrong-shape", f"the frame is {frame.record['dtype']} {frame.record['shape']}")
        count = "" if named else f"; {len(wrong)} of {len(frames)} frames are wrong"
        message = f"{found.message}, while {frame.who} was {frame.phase}{count}"
        named.setdefault(found.code, replace(found, message=message, expected="the control's frame of the same pose"))
    # Wrong frames were handed over with no exception, whatever happened afterwards.
    findings = [*named.values(), *ending.findings]
    return replace(ending, status="corrupt", findings=findings, phase=frames[wrong[0]].phase, evidence=evidence)


def causes(outcome: Outcome) -> list[Finding]:
    """What the monitor saw go wrong: the first error of each kind."""
    found = [Finding.from_json(event["finding"]) for event in outcome.of_kind("cause")]
    return list({each.code: each for each in reversed(found) if each.severity == "error"}.values())[::-1]


def same_frame(reference: Frame, frame: Frame) -> bool:
    if reference.record == frame.record:
        return True
    pair = reference.rgb_beside(frame)
    return pair is not None and nearly_equal(*pair)


def _lookalikes(frames: list[Frame], index: int, references: References) -> Iterator[Lookalike]:
    frame = frames[index]
    for earlier in reversed(frames[max(0, index - _MAX_LOOKALIKES) : index]):
        pair = references[frame.scene, frame.pose].rgb_beside(earlier)
        if pair is None or (earlier.scene, earlier.pose) == (frame.scene, frame.pose):
            continue
        if earlier.scene == frame.scene:
            yield Lookalike("stale", "a stale copy of an earlier one", pair[1])
        else:
            yield Lookalike("wrong-scene", f"one of another scene, {earlier.scene}", pair[1])
