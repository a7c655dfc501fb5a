"""What is an error, what is a warning, and what is let pass, for every command that watches frames as they come.

The checks only answer the questions of `Evidence`. The first row of `CASES` that applies gives the outcome.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Iterable, Literal

from render_check.findings import Finding
from render_check.streams.rules import Symptom

Outcome = Literal["error", "warning", "ignore"]
# A right frame in a twin's context, a renderer that is harmed but has not yet drawn, and one that is not on EGL.
_NO_WRONG_FRAME_YET = ("borrowed-context", "freed-under-other", "not-covered")


@dataclass(frozen=True)
class Evidence:
    # The user has silenced its code, or protection has prevented it.
    is_silenced: bool = False
    # By the monitor, by drawing again, or by the tracing.
    is_proven: bool = False
    # Such as a stack's padding, a declared delay, a goal image that stands still, or the checked state's own picture.
    is_expected: bool = False
    # In the same call.
    renderer_is_at_fault: bool = False
    # Such as an episode's last observation, an array that may be no picture, or what a sound renderer really drew.
    may_be_meant: bool = False
    # It is beyond anything that the stream's own past, or the user's `max_blank`, leaves room for.
    breaks_with_past: bool = False


CASES: tuple[tuple[str, Outcome], ...] = (
    ("is_silenced", "ignore"),
    ("is_proven", "error"),
    ("is_expected", "ignore"),
    ("renderer_is_at_fault", "error"),
    ("may_be_meant", "warning"),
    ("breaks_with_past", "error"),
)
OTHERWISE: Outcome = "warning"


def decide(evidence: Evidence) -> Outcome:
    return next((outcome for question, outcome in CASES if getattr(evidence, question)), OTHERWISE)


@dataclass(frozen=True)
class Suspect:
    """A finding whose severity is still to be decided."""

    finding: Finding
    evidence: Evidence
    # Of a picture: where it is in the arranged array, what it looks like, for how many frames it has been blank, and
    # whether its episode opens with as many blank frames as the first one did.
    place: tuple[Any, ...] = ()
    symptom: Symptom | None = None
    blank_run: int = 0
    opens_as_usual: bool = False
    # Whether it is a colour picture of one value throughout or of noise, and whether none before it has passed.
    is_void: bool = False
    is_from_start: bool = False

    def knowing(self, **answers: Any) -> Suspect:
        """An answer that is yes already stays so."""
        return replace(self, evidence=replace(self.evidence, **{name: True for name, yes in answers.items() if yes}))


def of_witness(found: Finding, *, is_silenced: bool = False) -> Suspect:
    """For a finding of the monitor, the state checks, a canary or the tracing, which say how sure they are."""
    return Suspect(
        found, Evidence(is_silenced, is_proven=found.severity == "error", is_expected=found.code in _NO_WRONG_FRAME_YET)
    )


def verdicts(suspects: Iterable[Suspect]) -> list[Suspect]:
    """Those that the policy does not let pass, with its severity."""
    outcomes = [(each, decide(each.evidence)) for each in suspects]
    return [
        replace(each, finding=replace(each.finding, severity=outcome))
        for each, outcome in outcomes
        if outcome != "ignore"
    ]
