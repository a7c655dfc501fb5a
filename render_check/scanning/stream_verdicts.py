"""What is wrong within one camera's frames of one episode, given what is usual for that camera."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from render_check.findings import Finding, finding
from render_check.scanning.fellows import CameraFellows, Fellows, distance
from render_check.scanning.summary import Cut, EpisodeSummary, Look, Span, Still, StreamSummary

FIX = "Leave the episode out, as --keep does, or record it again with render_check.guard() around the env."
# A frozen picture has drifted by less than this share of what five usual steps change.
_MOST_DRIFT = 0.1
# The state has moved if this share of its live values went twice their usual step, and one of them this far.
_MOVED_SHARE, _LEAST_TRAVEL = 0.4, 0.02
# Steps. Actions say less than a state does, as a robot can push against a wall.
_LEAST_FROZEN, _LEAST_FROZEN_BY_ACTIONS = 4, 7
# A camera in which more of the picture than this ever changes is itself moving.
FIXED_CAMERA = 0.5
_FEWER_EDGES, _AS_MANY_EDGES = 0.8, 0.85
# Of a cut: how abrupt it must be to be no movement, and the shares of colours below which it is another scene.
_ABRUPT, _OTHER_COLOURS, _SOME_OTHER_COLOURS = 5, 0.45, 0.75
_KEPT_DETAILS = 0.25
_NEARLY_ALL = 0.8


def at(first: int, last: int, code: str, message: str, *, is_sure: bool = True, cause: str = "") -> Finding:
    found = finding(code, message, severity="error" if is_sure else "warning", cause=cause, fix=FIX)
    return replace(found, first=first, last=last)


def is_black_throughout(stream: StreamSummary) -> bool:
    return any(each.kind == "black" and each.last - each.first + 1 == stream.frames for each in stream.spans)


def is_unused(key: str, episode: EpisodeSummary, fellows: Fellows) -> bool:
    """A slot for a camera that was not there, beside one that was."""
    stream = episode.streams[key]
    has_other = any(other.looks and not is_black_throughout(other) for other in episode.streams.values())
    is_always = fellows.of(key).share_with(is_black_throughout) == 1 and len(fellows.sample) > 1
    return is_black_throughout(stream) and has_other and (stream.is_slot or is_always)


def of_spans(stream: StreamSummary, usual: CameraFellows) -> Iterator[Finding]:
    for span in stream.spans:
        if found := _of_span(span, stream, usual):
            yield found


def _of_span(span: Span, stream: StreamSummary, usual: CameraFellows) -> Finding | None:
    first, last, is_whole = span.first, span.last, span.last - span.first + 1 == stream.frames
    if span.kind == "undecodable":
        return at(first, last, "undecodable", "the pictures cannot be decoded")
    if span.kind == "not-finite":
        return at(first, last, "not-finite", "the frames hold NaN or infinity")
    if span.kind == "duplicate":
        return at(first, last, "same-picture", f"the frames are the same as those of {span.other}")
    if span.kind == "noise":
        is_texture = not span.is_total and usual.share_with(lambda other: _has(other, "noise")) > 0.5
        is_doubtful = is_whole and is_texture and len(usual.streams) > 1
        is_sure = span.is_total or span.is_sudden or not is_texture
        return None if is_doubtful else at(first, last, "noise", "the frames are noise", is_sure=is_sure)
    if span.kind == "black":
        # A dark scene stays dark, and is so in the other episodes too.
        is_wrong = span.is_sudden or (is_whole and (span.is_total or (bool(usual.looks) and usual.black < 0.85)))
        return at(first, last, "black", "the frames are black") if is_wrong else None
    is_rare = usual.share_with(lambda other: _has(other, "flat")) <= 0.5
    if span.is_sudden or is_whole:
        # A camera that moves may be close to a surface.
        is_sure = (usual.moving_share < FIXED_CAMERA and (is_rare or is_whole)) or (span.is_sudden and is_rare)
        return at(first, last, "flat", "the frames are one colour", is_sure=is_sure or len(usual.streams) == 1)
    return None


def _has(stream: StreamSummary, kind: str) -> bool:
    return any(span.kind == kind for span in stream.spans)


def of_stills(key: str, episode: EpisodeSummary, fellows: Fellows) -> Iterator[Finding]:
    stream, usual = episode.streams[key], fellows.of(key)
    for still in stream.stills:
        is_frozen = still.is_exact or (still.drift <= _MOST_DRIFT * usual.usual_change and usual.usual_change >= 5)
        if not is_frozen or not (mover := _what_moves(still, episode, fellows)):
            continue
        is_whole = still.last - still.first + 1 == stream.frames
        # The picture of something that has left the view fades out, and has less in it than usual.
        is_abrupt = still.after_cut or bool(still.ends_with_jump)
        is_full = still.ends_with_jump is None and still.edges >= _AS_MANY_EDGES * usual.edges
        stops_dead = is_full and (is_whole or still.entry > max(0.25 * usual.usual_step, 5))
        if not (is_abrupt or stops_dead or (is_whole and usual.moving_share < FIXED_CAMERA)):
            continue
        # Where this camera never shows any movement and another does, it may only look elsewhere.
        is_blind = not usual.usual_change and any(fellows.of(other).usual_change for other in episode.streams)
        is_sure = not is_blind and (mover == "state" or is_abrupt or usual.usual_change >= 5 or still.is_exact)
        first = still.first + (not still.after_cut and not is_whole)
        if still.edges < _FEWER_EDGES * usual.edges and (still.after_cut or not still.first):
            message = f"the frames show only the background, while the {mover} changed"
            yield at(still.first, still.last, "objects-missing", message, is_sure=is_sure)
        else:
            yield at(first, still.last, "stale", f"the picture is frozen, while the {mover} changed", is_sure=is_sure)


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
    good: Look | None = None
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


def _undoes(look: Look, before: Look) -> bool:
    return bool(look.cut and before.cut and look.cut.relation and look.cut.relation == before.cut.relation)


def _is_opening_wrong(opening: Look, later: Look, number: int, usual: CameraFellows) -> bool:
    near_opening, near_later = usual.nearest(opening, number), usual.nearest(later, number)
    if near_opening is None or near_later is None or 0.5 < near_later / max(near_opening, 1e-3) < 2:
        return opening.last == 0 and later.last > 2
    return near_later < near_opening


def _of_cut(cut: Cut, before: Look, look: Look, after: list[Look], *, has_table: bool) -> Finding | None:
    first, last = look.first, look.last
    if cut.relation == "upside down":
        return at(first, last, "flipped", "the frames are upside down, beside the rest of the episode")
    if cut.relation == "swapped colours":
        return at(first, last, "channels-swapped", "red and blue are exchanged, beside the rest of the episode")
    if cut.relation == "blank rows":
        return at(first, last, "partly-written", "a band of rows is blank")
    if cut.relation or cut.state_jumps or cut.abruptness < _ABRUPT:
        return None
    if cut.shared_colours < _SOME_OTHER_COLOURS:
        # A lone video may be cut together from several scenes, and then nothing stays in its place.
        is_sure = cut.shared_colours < _OTHER_COLOURS and (has_table or cut.kept_details >= _KEPT_DETAILS)
        return at(first, last, "wrong-scene", "the picture jumps to other colours or textures", is_sure=is_sure)
    comes_back = bool(after and after[0].cut and after[0].cut.abruptness >= _ABRUPT and not after[0].cut.state_jumps)
    if comes_back and look.edges < _FEWER_EDGES * min(before.edges, after[0].edges):
        return at(first, last, "objects-missing", "objects vanish, and then come back")
    return None


def is_shared(found: Finding, stream: StreamSummary, usual: CameraFellows) -> bool:
    """Whether nearly every episode has the same, so that it is the way in which the dataset was made."""
    if len(usual.streams) < 3:
        return False
    if found.code in ("black", "flat") and found.first == found.last and found.last in (0, stream.frames - 1):

        def has_it(other: StreamSummary) -> bool:
            frame = other.frames - 1 if found.last else 0
            return any(span.first == span.last == frame and span.kind == found.code for span in other.spans)

        return usual.share_with(has_it) >= _NEARLY_ALL

    def jumps(other: StreamSummary) -> bool:
        return any(look.cut and look.cut.shared_colours < _SOME_OTHER_COLOURS for look in other.looks)

    return found.code == "wrong-scene" and usual.share_with(jumps) >= _NEARLY_ALL
