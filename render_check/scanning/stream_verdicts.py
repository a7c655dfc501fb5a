"""What is wrong within one camera's frames of one episode, given what is usual for that camera."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from render_check.codes import CODES
from render_check.findings import Finding, finding
from render_check.scanning.fellows import CameraFellows, Fellows, distance
from render_check.scanning.summary import EpisodeSummary, Span, Still, StreamSummary, Stretch
from render_check.streams.changes import ABRUPT, FEWER_EDGES, OTHER_COLOURS, SOME_OTHER_COLOURS, Jump
from render_check.streams.history import NEARLY_BLACK

# A frozen picture has drifted by less than this share of what five usual steps change.
_MOST_DRIFT = 0.1
# The state has moved if this share of its live values went twice their usual step, and one of them this far.
_MOVED_SHARE, _LEAST_TRAVEL = 0.4, 0.02
# Steps. Actions say less than a state does, as a robot can push against a wall.
_LEAST_FROZEN, _LEAST_FROZEN_BY_ACTIONS = 4, 7
# A camera in which more of the picture than this ever changes is itself moving.
FIXED_CAMERA = 0.5
_KEPT_DETAILS = 0.25
_NEARLY_ALL = 0.8
# The correlation between the steps of a picture and those of a joint that carries its camera.
_LEAST_FOLLOWING = 0.3
_SPANS = {
    "undecodable": "the pictures cannot be decoded",
    "not-finite": "the frames hold NaN or infinity",
    "black": "the frames are black",
    "white": "the frames are white",
    "flat": "the frames have no edges",
    "noise": "the frames are noise",
    "partly-written": "a band of the frames is blank",
}


def at(first: int, last: int, code: str, message: str, *, is_sure: bool = True, cause: str = "") -> Finding:
    found = finding(code, message, severity="error" if is_sure else "warning", cause=cause)
    return replace(found, first=first, last=last)


def is_black_throughout(stream: StreamSummary) -> bool:
    return any(each.kind == "black" and each.last - each.first + 1 == stream.frames for each in stream.spans)


def is_unused(key: str, episode: EpisodeSummary, fellows: Fellows) -> bool:
    """A numbered slot for a camera that was not there, beside one that was."""
    stream = episode.streams[key]
    has_other = any(other.looks and not is_black_throughout(other) for other in episode.streams.values())
    is_always = fellows.of(key).share_with(is_black_throughout) == 1 and len(fellows.sample) > 1
    return is_black_throughout(stream) and has_other and key[-1:].isdigit() and (stream.is_slot or is_always)


def of_spans(stream: StreamSummary, usual: CameraFellows) -> Iterator[Finding]:
    for span in stream.spans:
        # Depth is flat in front of a wall, and rough where a real sensor has holes.
        if (not stream.is_depth or (span.is_total and span.kind != "flat")) and (
            found := _of_span(span, stream, usual)
        ):
            yield found
    # A scene on a black ground is nearly black in the other episodes too.
    if usual.black < _NEARLY_ALL and len(stream.looks) == 1 and stream.looks[0].black >= NEARLY_BLACK and usual.looks:
        yield at(0, stream.frames - 1, "black", _SPANS["black"])


def _of_span(span: Span, stream: StreamSummary, usual: CameraFellows) -> Finding | None:
    """The rules have said what the frames look like. Hindsight says whether the scene can have done that by itself."""
    first, last, is_whole = span.first, span.last, span.last - span.first + 1 == stream.frames
    if span.kind == "duplicate":
        return at(first, last, "same-picture", f"the frames are the same as those of {span.other}")
    is_rare = usual.share_with(lambda other: _has(other, span.kind)) <= 0.5 or len(usual.streams) == 1
    if span.kind in ("black", "white", "flat"):
        # A picture fades in the dark, and as a camera that moves comes close to a surface.
        is_fault = span.is_sudden or is_whole
        is_sure = (
            (span.kind == "black" and span.is_total)
            or (span.is_sudden and is_rare)
            or usual.moving_share < FIXED_CAMERA
        )
    else:
        # What is a little rough in most episodes is a texture.
        is_sure = span.is_total or (is_rare and (span.is_sudden or is_whole)) or span.kind == "partly-written"
        is_fault = is_sure or is_rare or span.is_sudden
    message = _SPANS.get(span.kind) or CODES[span.kind][0].lower()
    return at(first, last, span.kind, message, is_sure=is_sure or len(usual.streams) == 1) if is_fault else None


def _has(stream: StreamSummary, kind: str) -> bool:
    return any(span.kind == kind for span in stream.spans)


def of_stills(key: str, episode: EpisodeSummary, fellows: Fellows) -> Iterator[Finding]:
    stream, usual = episode.streams[key], fellows.of(key)
    for still in stream.stills:
        is_frozen = still.is_exact or (still.drift <= _MOST_DRIFT * usual.usual_change and usual.usual_change >= 5)
        is_held = still.last - still.first <= stream.held_steps + 1 and stream.held_share > 0
        if (
            not is_frozen
            or is_held
            or (stream.is_depth and not (still.is_exact and usual.usual_change))
            or _rests(still, usual, episode, fellows)
        ):
            continue
        if not (mover := _what_moves(still, episode, fellows)):
            continue
        is_whole = still.last - still.first + 1 == stream.frames
        # The picture of something that has left the view fades out, and has less in it than usual.
        is_abrupt = still.after_cut or bool(still.ends_with_jump)
        is_full = still.ends_with_jump is None and still.edges >= FEWER_EDGES * usual.edges
        stops_dead = is_full and (is_whole or still.entry > max(0.25 * usual.usual_step, 5))
        if not (is_abrupt or stops_dead or (is_whole and usual.moving_share < FIXED_CAMERA)):
            continue
        # Where this camera never shows any movement and another does, it may only look elsewhere.
        is_blind = not usual.usual_change and any(fellows.of(other).usual_change for other in episode.streams)
        is_blind &= not (is_whole and mover == "state")
        is_sure = not is_blind and (mover == "state" or is_abrupt or usual.usual_change >= 5 or still.is_exact)
        first = still.first + (not still.after_cut and not is_whole)
        cut = next((look.cut for look in stream.looks if look.first == still.first), None)
        if (cut and cut.relation == "fewer things") or (not still.first and still.edges < FEWER_EDGES * usual.edges):
            message = f"the frames show only the background, while the {mover} changed"
            yield at(still.first, still.last, "objects-missing", message, is_sure=is_sure)
        else:
            yield at(first, still.last, "stale", f"the picture is frozen, while the {mover} changed", is_sure=is_sure)


def _rests(still: Still, usual: CameraFellows, episode: EpisodeSummary, fellows: Fellows) -> bool:
    """Whether the joints that move this camera's picture in the other episodes are at rest, as an idle arm's are."""
    follows, steps = usual.follows(len(still.travel)), fellows.state_step(episode)
    if follows is None or still.after_cut or still.ends_with_jump or usual.moving_share < FIXED_CAMERA:
        return False
    leading = follows >= max(follows.max() * _NEARLY_ALL, _LEAST_FOLLOWING)
    return bool(leading.any() and (np.array(still.travel)[leading] <= 2 * steps[leading]).all())


def _what_moves(still: Still, episode: EpisodeSummary, fellows: Fellows) -> str:
    steps = still.last - still.first
    if still.travel:
        travel, usual = np.array(still.travel), fellows.state_step(episode)
        live = usual > 1e-3 * usual.max()
        has_moved = live.any() and (travel[live] > 2 * usual[live]).mean() >= _MOVED_SHARE
        return "state" if has_moved and steps >= _LEAST_FROZEN and travel.max() > _LEAST_TRAVEL else ""
    is_active = still.activity > 0.3 * fellows.activity > 0
    return "actions" if is_active and steps >= _LEAST_FROZEN_BY_ACTIONS else ""


def of_cuts(stream: StreamSummary, number: int, usual: CameraFellows, *, has_table: bool) -> Iterator[Finding]:
    """A simulator's picture does not jump. One side of a jump is wrong: the later, unless the fellows say otherwise."""
    good: Stretch | None = None
    wrong: Finding | None = None
    for place, look in enumerate(stream.looks):
        before, after = stream.looks[place - 1], stream.looks[place + 1 : place + 2]
        if wrong and good and distance(look, good) >= 0.7 * distance(before, good) and not _undoes(look, before):
            wrong = replace(wrong, last=look.last)
            continue
        if wrong:
            yield wrong
            good, wrong = look, None
            continue
        found = look.cut and place and _of_cut(look.cut, before, look, after, has_table=has_table)
        if not found:
            good = look
        elif _is_opening_wrong(before, look, number, usual) and place == 1:
            good = look
            yield replace(found, first=before.first, last=before.last)
        else:
            wrong = found
    if wrong:
        yield wrong


def _undoes(look: Stretch, before: Stretch) -> bool:
    return bool(look.cut and before.cut and look.cut.relation and look.cut.relation == before.cut.relation)


def _is_opening_wrong(opening: Stretch, later: Stretch, number: int, usual: CameraFellows) -> bool:
    near_opening, near_later = usual.nearest(opening, number), usual.nearest(later, number)
    if near_opening is None or near_later is None or 0.5 < near_later / max(near_opening, 1e-3) < 2:
        return opening.last == 0 and later.last > 2
    return near_later < near_opening


def _of_cut(cut: Jump, before: Stretch, look: Stretch, after: list[Stretch], *, has_table: bool) -> Finding | None:
    following = after[0].cut if after else None
    comes_back = bool(following and following.abruptness >= ABRUPT and not following.state_jumps)
    has_less = comes_back and look.edges < FEWER_EDGES * min(before.edges, after[0].edges)
    if not (
        symptom := cut.symptom
        or (replace(cut, relation="fewer things").symptom if has_less and not cut.relation else None)
    ):
        return None
    # A lone video may be cut together from several scenes, and then nothing stays in its place.
    is_other_scene = cut.shared_colours < OTHER_COLOURS and (has_table or cut.kept_details >= _KEPT_DETAILS)
    if symptom.code == "objects-missing" and not comes_back:
        return None  # something may have been taken away
    is_sure = is_other_scene or symptom.code != "wrong-scene"
    return at(look.first, look.last, symptom.code, symptom.message, is_sure=is_sure)


def is_shared(found: Finding, stream: StreamSummary, usual: CameraFellows) -> bool:
    """Whether nearly every episode has the same, so that it is the way in which the dataset was made."""
    if len(usual.streams) < 3:
        return False
    if found.code == "slow-camera":
        return usual.share_with(lambda other: other.held_share > 0) >= 0.5
    if found.code == "short-video" and not stream.is_timed:  # a camera with a rate of its own
        return usual.share_with(lambda other: other.frames < _NEARLY_ALL * (other.rows or 0)) >= _NEARLY_ALL
    if found.code in ("black", "white", "flat") and found.first == found.last and found.last in (0, stream.frames - 1):

        def has_it(other: StreamSummary) -> bool:
            frame = other.frames - 1 if found.last else 0
            return any(span.first == span.last == frame and span.kind == found.code for span in other.spans)

        return usual.share_with(has_it) >= _NEARLY_ALL

    def jumps(other: StreamSummary) -> bool:
        return any(look.cut and look.cut.shared_colours < SOME_OTHER_COLOURS for look in other.looks)

    return found.code == "wrong-scene" and usual.share_with(jumps) >= _NEARLY_ALL
