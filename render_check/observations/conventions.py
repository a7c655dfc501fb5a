"""What may be meant about a stream, and is told all the same: how it is turned, its colours, and its camera."""

from __future__ import annotations

import re
from typing import Iterator

from render_check.findings import Finding
from render_check.frames.turns import Turn
from render_check.observations import faults
from render_check.observations.trace import Trace
from render_check.sim.viewpoints import Viewpoint

# Words that many cameras' names share.
_VAGUE_WORDS = {"cam", "camera", "image", "rgb", "depth", "view", "pixels", "robot"}
# A key with one of these holds an earlier frame on purpose.
_PAST_WORDS = {"prev", "previous", "last", "past", "history", "delayed", "initial", "first", "start"}
_RIDING_WORDS = {"wrist", "hand", "gripper", "eef", "ego", "egocentric", "onboard"}
# A turn is told after this many frames, as it may yet be one that is drawn at random. Mirroring often is.
_TURN_TOLD, _MIRROR_TOLD = 5, 12
# The cosine from which a side of the picture points up or down in the world.
_STEEP = 0.3


def of_way(trace: Trace, key: str, viewpoint: Viewpoint, *, is_upside_down: bool) -> Iterator[Finding]:
    """`is_upside_down` says that the env's library gives its frames with the lowest row first."""
    assert trace.way
    turn, change, habits = trace.way.fit.turn, trace.way.change, trace.habits
    is_only_mirrored = turn == Turn(mirrored=True)
    if not habits.has_seen("turn") and trace.fitted >= (_MIRROR_TOLD if is_only_mirrored else _TURN_TOLD):
        yield from filter(None, [_of_turn(turn, viewpoint, is_upside_down)])
    if change and not (change == "BGR" and ("bgr" in words(key) or habits.has_seen("colours"))):
        yield faults.of_change(change)
    yield from filter(None, [_of_name(key, viewpoint)])


def _of_turn(turn: Turn, viewpoint: Viewpoint, is_upside_down: bool) -> Finding | None:
    # Such a library's frames as they come, and with the half turn that OpenVLA and openpi give them.
    if is_upside_down and not turn.transposed and turn.upside_down != turn.mirrored:
        return None
    top, right = viewpoint.upwards or (0, 0)
    up = (right if turn.mirrored else -right) if turn.transposed else -top if turn.upside_down else top
    if sum(turn) % 2:
        return (
            faults.turned(str(turn)) if turn.transposed else faults.mirrored(upside_down=turn.upside_down and up <= 0)
        )
    if turn.transposed:
        return None if up > _STEEP else faults.turned(str(turn))
    return faults.on_its_head(viewpoint.name, was_turned=turn.upside_down) if up < -_STEEP else None


def _of_name(key: str, viewpoint: Viewpoint) -> Finding | None:
    """Only if the key plainly names a camera of the model, and has less in common with the one that drew."""
    own_words = set(words(key))

    def likeness(name: str) -> tuple[int, int]:
        own, short = set(words(name)), set(words(name.rpartition("/")[2])) - _VAGUE_WORDS
        return int(bool(short) and short <= own_words), len((own & own_words) - _VAGUE_WORDS)

    named, drawn = max(viewpoint.names, key=likeness, default=""), viewpoint.name
    if likeness(named)[0] and not named.isdigit() and likeness(named)[1] > likeness(drawn)[1]:
        return faults.wrong_camera(named, f"the camera {drawn!r}" if drawn else "the free camera")
    return None


def says_it_rides(key: str, viewpoint: Viewpoint) -> bool:
    return not _RIDING_WORDS.isdisjoint(word.rstrip("0123456789") for word in words(f"{key} {viewpoint.name}"))


def says_it_is_past(key: str) -> bool:
    return not _PAST_WORDS.isdisjoint(words(key))


def words(name: str) -> list[str]:
    """With their numbers, which tell robot0 from robot1."""
    return re.findall(r"[a-z]+\d*|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
