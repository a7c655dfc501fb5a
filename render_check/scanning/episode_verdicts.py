"""All that is wrong with one episode: within its streams, and beside the other episodes. A pure function."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, NamedTuple

import numpy as np

from render_check.datasets.libraries import not_read
from render_check.findings import Finding, finding
from render_check.scanning import stream_verdicts
from render_check.scanning.advice import LEAVE_OUT, with_advice
from render_check.scanning.fellows import Fellows, Unlike
from render_check.scanning.rerender_verdicts import Conventions
from render_check.scanning.stream_verdicts import at
from render_check.scanning.summary import EpisodeSummary, StreamSummary, Stretch, unpack
from render_check.streams.changes import ABRUPT

# The first frame is the last episode's if it is this much nearer to that one's end than to its own next frame.
_LEFT_OVER, _LEAST_JUMP = 0.3, 6
_SHARED = "nearly every episode has this, so it may be how the dataset was made"


class Neighbours(NamedTuple):
    previous: EpisodeSummary | None
    following: EpisodeSummary | None


def judge_episode(
    episode: EpisodeSummary, neighbours: Neighbours, fellows: Fellows, conventions: Conventions
) -> list[Finding]:
    findings = [replace(not_read(why), key=key or "") for key, why in episode.problems]
    if not episode.streams and not findings:
        findings.append(finding("not-read", "it has no images", severity="warning"))
    findings += _of_books(episode, fellows)
    used = [key for key in episode.streams if not stream_verdicts.is_unused(key, episode, fellows)]
    unlike = _unlike_fellows(episode, [key for key in used if not episode.streams[key].is_depth], fellows)
    for key in used:
        stream, usual = episode.streams[key], fellows.of(key)
        is_read = all(camera != key for camera, _ in episode.problems)
        before, after = (each.streams.get(key) if each else None for each in neighbours)
        # In the order in which they explain a frame, since each frame keeps only its first error.
        candidates = [
            *(_of_length(stream) if is_read else ()),
            *_of_opening(stream, before),
            *_of_closing(stream, after),
            *(each for each in stream_verdicts.of_spans(stream, usual) if each.code != "same-picture"),
            *stream_verdicts.of_stills(key, episode, fellows),
        ]
        if not stream.is_depth:
            candidates += [
                *(each for each in stream_verdicts.of_spans(stream, usual) if each.code == "same-picture"),
                *(_of_unlike(look, how, stream.is_slot and key[-1].isdigit()) for look, how in unlike[key]),
                *stream_verdicts.of_cuts(stream, episode.number, usual, has_table=episode.activity is not None),
                *conventions.judge(key, episode),
                *_of_look(stream, episode.number, key, fellows),
            ]
        if stream.held_share:
            message = f"about {min(stream.held_share, 0.9):.0%} of the frames only repeat the one before"
            candidates.append(at(0, stream.frames - 1, "slow-camera", message, is_sure=False))
        for found in _distinct(candidates):
            if stream_verdicts.is_shared(found, stream, usual):
                found = replace(found, severity="warning", cause=_SHARED)
            findings.append(replace(with_advice(found, episode, usual), key=key))
    return [replace(found, episode=episode.name) for found in findings]


def _of_books(episode: EpisodeSummary, fellows: Fellows) -> Iterator[Finding]:
    for each in (each for each in episode.remarks if not each.is_dataset_wide):
        yield replace(finding(each.code, each.message, severity="error" if each.is_error else "warning"), key=each.key)
    for key in fellows.usual_keys if episode.streams else ():
        if key not in episode.streams and not any(each.is_slot for each in fellows.of(key).streams.values()):
            message = "the other episodes have this camera, and this one has no frames of it"
            yield replace(finding("missing-camera", message, fix=LEAVE_OUT), key=key)


def is_dataset_wide(found: Finding) -> bool:
    return found.cause == _SHARED


def _of_length(stream: StreamSummary) -> Iterator[Finding]:
    if stream.rows and stream.frames < stream.rows:
        message = f"the video has {stream.frames} frames, and the table has {stream.rows} rows"
        if stream.skip is None or not stream.is_timed:
            yield at(stream.frames, stream.rows - 1, "short-video", message)
        else:
            yield at(stream.skip, stream.rows - 1, "short-video", f"{message}; it seems to skip at frame {stream.skip}")


def _of_closing(stream: StreamSummary, following: StreamSummary | None) -> Iterator[Finding]:
    if len(stream.looks) > 1 and following and following.looks and (cut := (last := stream.looks[-1]).cut):
        to_next, to_own = (
            np.abs(unpack(last.start) - unpack(each)).mean()
            for each in (following.looks[0].start, stream.looks[-2].mean)
        )
        is_cut = cut.abruptness >= ABRUPT and not cut.state_jumps and cut.relation in ("", "fewer things")
        if is_cut and to_next < _LEFT_OVER / 2 * to_own and last.last - last.first < stream.frames / 4:
            yield at(last.first, last.last, "wrong-video", "the last frames are the first of the next episode")


def _of_opening(stream: StreamSummary, previous: StreamSummary | None) -> Iterator[Finding]:
    if stream.opening and stream.opening_jump >= _LEAST_JUMP and previous and previous.closing:
        apart = np.count_nonzero(np.abs(unpack(stream.opening) - unpack(previous.closing)) > stream.threshold)
        if apart <= _LEFT_OVER * stream.opening_jump:
            yield at(0, 0, "previous-episode", "the first frame is the last one of the episode before")


def _unlike_fellows(
    episode: EpisodeSummary, keys: list[str], fellows: Fellows
) -> dict[str, list[tuple[Stretch, Unlike]]]:
    """Twice over, since what one camera shows for certain makes it likely in the others."""
    found: dict[str, list[tuple[Stretch, Unlike]]] = {}
    seen: set[str] = set()
    for _ in range(2):
        for key in keys:
            judged = ((look, fellows.unlike(key, look, episode.number, seen)) for look in episode.streams[key].looks)
            found[key] = [(look, how) for look, how in judged if how]
        if not (seen := {how.how for each in found.values() for _, how in each if how.is_sure}):
            break
    return found


def _of_unlike(look: Stretch, unlike: Unlike, is_numbered_slot: bool) -> Finding:
    if unlike.how == "camera":
        code, message = "wrong-camera", f"the frames look like those of {unlike.camera} in the other episodes"
    elif unlike.how == "swapped colours":
        code, message = "channels-swapped", "red and blue are exchanged, beside the other episodes"
    else:
        code, message = "flipped", f"the frames are {unlike.how}, beside the other episodes"
    # Which camera fills which slot may differ from one episode to the next.
    return at(look.first, look.last, code, message, is_sure=unlike.is_sure and not (unlike.camera and is_numbered_slot))


def _of_look(stream: StreamSummary, number: int, key: str, fellows: Fellows) -> Iterator[Finding]:
    if stream.looks and all(fellows.of(key).is_far(look, number) for look in stream.looks):
        message = "the episode looks unlike all the others, which look alike"
        yield at(0, stream.frames - 1, "odd-episode", message, is_sure=False)
    elif stream.looks and stream.view and (how := fellows.of(key).views.oddness(stream.view, number)):
        yield at(0, stream.frames - 1, "odd-episode", f"beside the other episodes, {how}", is_sure=False)


def _distinct(candidates: list[Finding]) -> list[Finding]:
    """Without those whose frames are mostly explained already, and with neighbours of one kind joined."""
    kept: list[Finding] = []
    for found in sorted(candidates, key=lambda each: each.severity):
        frames = _frames(found)
        covered = sum(
            len(range(max(frames.start, _frames(each).start), min(frames.stop, _frames(each).stop))) for each in kept
        )
        if covered <= len(frames) / 2 and not (covered and found.severity == "warning"):
            kept.append(found)
    joined: list[Finding] = []
    for found in sorted(kept, key=lambda each: each.first or 0):
        last = joined[-1] if joined else None
        if last and last.message == found.message and _frames(last).stop >= _frames(found).start:
            joined[-1] = replace(last, last=max(_frames(last).stop, _frames(found).stop) - 1)
        else:
            joined.append(found)
    return joined


def _frames(found: Finding) -> range:
    return range(found.first or 0, (found.last or 0) + 1)
