"""What to do about a finding of a scan. That depends on how much it touches, and on where it probably came from."""

from __future__ import annotations

from dataclasses import replace

from render_check.findings import Finding
from render_check.scanning.fellows import CameraFellows
from render_check.scanning.summary import EpisodeSummary

LEAVE_OUT = "Leave the episode out, as --keep does."
_CONVERT = (
    "The pictures are all there. Convert them to the way of the other episodes, or else leave them out with --keep."
)
_BY_CODE = {
    "flipped": _CONVERT,
    "channels-swapped": _CONVERT,
    "wrong-camera": "Give each camera's frames its right key. USB cameras get new numbers when they are plugged in.",
    "same-picture": "The recorder has read one camera twice. Check each camera's index or name.",
    "short-video": f"The recorder or a conversion has lost frames. Encode it again if the source remains. {LEAVE_OUT}",
    "undecodable": "Copy or download the file again.",
    "lagging": "Shift the frames against the rows by that many steps, or render them again from the states.",
    "odd-episode": "Look at it on the contact sheet that --html writes. It is kept, as the variety may be meant.",
}
_WITH_OWN_FIX = ("wrong-video", "slow-camera")
_UNPROVEN = "Look at these frames on the page that --html writes. The episode is kept."


def with_advice(found: Finding, episode: EpisodeSummary, usual: CameraFellows) -> Finding:
    return found if found.code in _WITH_OWN_FIX else replace(found, fix=_advice(found, episode, usual))


def _advice(found: Finding, episode: EpisodeSummary, usual: CameraFellows) -> str:
    if found.last == 0 and max(each.frames for each in episode.streams.values()) > 1:
        return "Only the first frame is bad, so dropping the episode's first row saves it."
    if found.code == "flipped" and episode.is_upright:
        return "Turn the frames over. robomimic flips them itself, so leave robosuite's IMAGE_CONVENTION at 'opengl'."
    if found.code in _BY_CODE or found.severity == "warning":
        return _BY_CODE.get(found.code, _UNPROVEN)
    if len(usual.streams) > 1 and not usual.usual_change and found.code in ("black", "stale"):
        return "This camera shows nothing new in any episode. If the policy does not use it, pass --skip-camera KEY."
    if any(each.rerendered for each in episode.streams.values()):
        return "The states are stored, so render the frames again from them, with render_check.guard() around the env."
    return f"{LEAVE_OUT} For a real camera, check its cable and its power. In a simulator, use render_check.guard()."
