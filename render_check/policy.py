"""What is an error, what is a warning, and what is let pass, in `guard` and `FrameChecker`.

The checks only gather `Evidence`. `decide` goes down `CASES`, and the first case that applies gives the outcome.
Nothing else changes a finding's severity, and nothing here has state or needs GL.

    >>> decide(Evidence("black", blank=True, steady=True))
    'error'
    >>> decide(Evidence("black", blank=True, steady=True, drawn_so=True))
    'warning'
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Literal, NamedTuple

Outcome = Literal["error", "warning", "ignore"]
# What an array is for. A goal is a picture that may be absent, and an unknown array may not be a picture at all.
Role = Literal["camera", "goal", "unknown"]

# A flicker of the lights, or a pass through a wall, is over sooner than this many frames.
LONG_BLANK_RUN = 16
# A right frame in a twin's context, a renderer that is harmed but has not yet drawn, and one that is not on EGL.
_NO_WRONG_FRAME_YET = ("borrowed-context", "freed-under-other", "not-covered")


@dataclass(frozen=True)
class Evidence:
    """All that is known about one finding."""

    code: str

    # Whether the user has silenced its code.
    silenced: bool = False

    # For a finding of the monitor, the state checks, the tracing or a canary: whether it is proven, and whether
    # protection has prevented it.
    from_renderer: bool = False
    proven: bool = False
    repaired: bool = False

    # The image: all black or all zeros; past the user's `max_blank`; NaN where there can be none; beyond any texture.
    blank: bool = False
    over_limit: bool = False
    impossible_values: bool = False
    strong_noise: bool = False

    # Its place in a frame stack: an older frame that was judged when it was new, or the zeros that follow a reset.
    judged_before: bool = False
    padding: bool = False

    # Its past. `steady`: the last pictures were evenly lit. `faded`: the last one was already nearly blank.
    steady: bool = False
    faded: bool = True
    blank_run: int = 0
    # Its number in the episode, from 1, if the episode has had no good picture yet; otherwise 0.
    opening_frame: int = 0
    # How many blank frames the first episode began with.
    usual_opening_blanks: int = 0

    # What only `guard` knows: about the env, and about the rendering that was done in the same call.
    role: Role = "camera"
    ends_episode: bool = False
    declared_delay: int = 0
    renderer_at_fault: bool = False
    renderer_ran: bool = False
    drawn_so: bool = False
    # Whether the renderer drew the same frame again, of a state that was checked; and whether tracing has found why
    # this image looks wrong.
    nothing_moved_in_view: bool = False
    explained: bool = False
    # Whether the image is the checked state's own picture, from a renderer that has passed a canary and drawn well
    # before.
    vouched_for: bool = False


class Case(NamedTuple):
    outcome: Outcome
    when: str
    applies: Callable[[Evidence], object]


def _opens_as_usual(seen: Evidence) -> bool:
    # One black frame after each reset is also a well-known fault, so it takes more of them, or a sound renderer.
    believable = seen.usual_opening_blanks > 1 or seen.renderer_ran
    return seen.blank and 0 < seen.opening_frame <= seen.usual_opening_blanks and believable


CASES = (
    Case("ignore", "Its code is in `ignore=`", lambda seen: seen.silenced),
    Case("ignore", "Protection has prevented the fault", lambda seen: seen.repaired),
    Case("error", "The monitor, a canary, a redrawn state or the tracing has proven a fault", lambda seen: seen.proven),
    Case(
        "ignore", "A context was mishandled, and no frame is wrong yet", lambda seen: seen.code in _NO_WRONG_FRAME_YET
    ),
    Case("warning", "One of those suspects a fault", lambda seen: seen.from_renderer),
    Case("ignore", "The image is an older frame of a stack", lambda seen: seen.judged_before),
    Case("ignore", "The image is the zeros that fill a stack after a reset", lambda seen: seen.padding),
    Case(
        "ignore",
        "The image is blank while `DelayObservation` has none to give",
        lambda seen: seen.blank and 0 < seen.opening_frame <= seen.declared_delay,
    ),
    Case(
        "ignore",
        "A goal image is blank or stands still",
        lambda seen: seen.role == "goal" and (seen.blank or seen.code == "stale"),
    ),
    Case(
        "ignore",
        "The frame stands still because what moves is out of view",
        lambda seen: seen.code == "stale" and seen.nothing_moved_in_view,
    ),
    Case("error", "The pixels look wrong, and the renderer is at fault", lambda seen: seen.renderer_at_fault),
    Case(
        "ignore",
        "The view is empty or finely patterned, and the state, the tracing and a canary all vouch for it",
        lambda seen: seen.vouched_for and seen.code in ("flat", "noise") and not seen.strong_noise,
    ),
    Case("warning", "The array may not be a picture", lambda seen: seen.role == "unknown"),
    Case("warning", "An episode's last observation is blank", lambda seen: seen.blank and seen.ends_episode),
    Case("error", "The frame is past `max_blank`", lambda seen: seen.over_limit),
    Case("warning", "The episode opens with blank frames, as the first one did", _opens_as_usual),
    Case("warning", "A sound renderer really drew this, as from inside a wall", lambda seen: seen.drawn_so),
    Case(
        "error", "A colour frame holds NaN, or a steady depth stream turns all NaN", lambda seen: seen.impossible_values
    ),
    Case("error", "The frame is blank after five evenly lit ones", lambda seen: seen.blank and seen.steady),
    Case(
        "error",
        f"{LONG_BLANK_RUN} frames in a row are blank, and the picture did not fade out first",
        lambda seen: seen.blank_run >= LONG_BLANK_RUN and not seen.faded,
    ),
    Case(
        "error",
        "Strong noise begins within an episode, where it cannot be a new texture",
        lambda seen: seen.strong_noise and not seen.opening_frame,
    ),
    Case("ignore", "The pixels look odd, and the tracing has already said why", lambda seen: seen.explained),
    Case("warning", "The pixels look wrong in any other way", lambda seen: True),
)


def decide(evidence: Evidence) -> Outcome:
    return next(case.outcome for case in CASES if case.applies(evidence))
