"""From what a soak's workers have told to findings, and to the sentence that says what the soak has shown."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from render_check.findings import Finding, finding
from render_check.frames.classify import CandidateFrame, name_fault
from render_check.frames.convert import to_rgb_pair
from render_check.frames.pixels import Rgb
from render_check.goldens.looks import OTHER_DRIVER, judge_look
from render_check.goldens.reference import Goldens
from render_check.soak.events import FROM_THE_START, FirstLook, WrongFrame

_FIX_FOR_ENV = "Run `render-check --env` on it, and `render-check soak` without it, to tell its code from the driver."


def judge_wrong_frame(event: WrongFrame, *, of_env: bool) -> tuple[Finding, tuple[Rgb, Rgb] | None]:
    right, wrong, pair = event.right.load(), event.wrong.load(), None
    code, seen = "wrong-shape", f"the frame is {wrong.dtype} {list(wrong.shape)}"
    if (right.shape, right.dtype) == (wrong.shape, wrong.dtype) and event.right != event.wrong:
        pair, earlier = to_rgb_pair(right, wrong), []
        if event.before and event.before.shape == right.shape:
            earlier = [
                CandidateFrame("stale", "a stale copy of the one before", to_rgb_pair(right, event.before.load())[1])
            ]
        code, seen = name_fault(*pair, earlier)
    cause = (
        "the renderer went bad, and stayed so" if event.lasts else "the same state was drawn rightly before or after"
    )
    which = f"from frame {event.frame:,} on" if event.lasts else f"frame {event.frame:,}"
    found = finding(
        code, f"{which}, in {event.stream}: {seen}", cause=cause, fix=_FIX_FOR_ENV if of_env else OTHER_DRIVER
    )
    return replace(found, key=event.stream, step=event.frame, time=round(max(0.0, event.seconds), 3)), pair


def judge_first_look(event: FirstLook, goldens: Goldens, version: str) -> tuple[Finding | None, tuple[Rgb, Rgb] | None]:
    drawn = {pose: image.load() for pose, image in event.poses.items()}
    height, width = next(iter(drawn.values())).shape[:2]
    look = judge_look(goldens, event.scene, (width, height), drawn, version)
    if look.mismatch is None:
        return None, None
    seen = look.mismatch.findings[0]
    message = f"from frame {event.frame:,} on, {event.scene} differs from its golden: {seen.message}"
    found = finding(seen.code, message, cause=FROM_THE_START, fix=OTHER_DRIVER)
    if look.may_be_new:
        found = finding("unknown-look", f"{message}. No golden covers MuJoCo {version}", severity="warning")
    return replace(found, key=event.scene, step=event.frame, time=0.0), (
        look.mismatch.reference,
        look.mismatch.observed,
    )


def meaning(checks: dict[str, Any]) -> str:
    """Of a soak's counts, for one device or added up."""
    frames, faulty = int(checks["checked"]), int(checks["faulty"])
    if faulty:
        rate = f"1 in {frames / faulty:,.0f}" if frames >= 10 * faulty else f"{min(1, faulty / max(1, frames)):.0%}"
        return f"{faulty:,} of {frames:,} frames were wrong, which is {rate}"
    if not frames:
        return "no frame was proved"
    return f"no fault in {frames:,} frames, so fewer than 3 in {frames:,} at 95% confidence, if faults are independent"
