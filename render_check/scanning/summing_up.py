"""From an episode's frames to its summary."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Callable

import numpy as np

from render_check.datasets.format import Episode
from render_check.datasets.libraries import describe_error
from render_check.frames.pixels import Array, Mask
from render_check.scanning.course import STILL_PIXELS, Course
from render_check.scanning.pace import add_pace, runs
from render_check.scanning.sampling import windows
from render_check.scanning.summary import EpisodeSummary, Span, Still, StreamSummary, Stretch, pack
from render_check.streams.changes import ABRUPT, JUMP, edges, has_state_jumped
from render_check.streams.sketch import FAINT

# A picture that has stood still, or repeated another camera's, for fewer steps than this is a dropped frame at most.
_LEAST_STEPS = 3
# In levels a step. No movement changes a pixel's tint so much all the time, in this share of the picture.
_NOISY_TINT, _NOISY_SHARE = 40, 0.02
# Of the steps of a frozen video, those in which its encoder refines the picture.
_MOST_STIRRING = 0.3
_MOST_SPANS, _MOST_LOOKS = 200, 12
# Noise turns back at every other step, and what moves goes on.
_LEAST_SMOOTHNESS = -0.25


def sum_up(episode: Episode, summary: EpisodeSummary, on_progress: Callable[[], None]) -> None:
    state, measured = _without_clocks(episode.state), {}
    if state is not None and len(state) > 1:
        summary.state_step = _rounded(np.median(np.abs(np.diff(state, axis=0)), axis=0))
    if episode.actions is not None:
        summary.activity = _activity(episode.actions)
    summary.not_scanned, summary.remarks = episode.not_scanned, episode.remarks
    for key, camera in episode.cameras.items():
        course = Course(lossy=camera.lossy)
        try:
            for window in windows(camera.chunks()):
                course.add(window)
                on_progress()
        except Exception as error:  # each library has errors of its own for a damaged file
            summary.problems.append((key, describe_error(error)))
        stream = StreamSummary(course.frames, camera.rows, camera.is_slot, view=course.view, stated=camera.statistics)
        summary.streams[key], stream.is_depth, stream.is_timed = stream, course.is_depth, camera.is_timed
        for at in course.jumps.keys() & episode.resets:
            course.jumps[at] = replace(course.jumps[at], relation="", state_jumps=True)
        if course.frames:
            is_picture = _fill_in(stream, course, state, episode.actions)
            measured.update({} if stream.is_depth else {key: (course, is_picture)})
    for key, other in itertools.permutations(measured, 2):
        if key.startswith("next") == other.startswith("next"):
            summary.streams[key].spans += _duplicates(*measured[key], measured[other][0], other)


def _without_clocks(state: Array | None) -> Array | None:
    """A value that rises evenly, such as the time, moves nothing."""
    if state is None or len(state) < 3:
        return state
    state = np.nan_to_num(state)
    steps = np.diff(state, axis=0)
    return np.where((steps.min(0) > 0) & (np.ptp(steps, axis=0) < 1e-3 * steps.min(0)), 0, state)


def _activity(actions: Array) -> float:
    return float(np.median(np.abs(np.diff(np.nan_to_num(actions), axis=0)).mean(1))) if len(actions) > 1 else 0.0


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.3g}") for value in values[:128].tolist()]


def _fill_in(stream: StreamSummary, seen: Course, state: Array | None, actions: Array | None) -> Mask:
    """Returns which frames are pictures."""
    stream.spans, is_picture = _spans(seen)
    if (seen.flicker > _NOISY_TINT * seen.frames).mean() > _NOISY_SHARE and not stream.spans and seen.frames > FAINT:
        stream.spans.append(Span("noise", 0, seen.frames - 1, is_total=True))
    means, squares = seen.moments / seen.frames
    stream.statistics = _rounded(np.r_[means, np.sqrt(np.maximum(squares - means**2, 0))] / 255)
    add_pace(stream, seen["step"][1:], seen["change"][1:], state)
    stream.stills = _stills(seen, is_picture, state, actions)
    stream.looks = _looks(seen, is_picture, state)
    is_usual = is_picture & np.roll(is_picture, 1)
    is_usual[[0, *seen.jumps]] = False
    stream.usual_step = float(np.percentile(seen["change"][is_usual], 75)) if is_usual.any() else 0.0
    stream.usual_change = float(np.median(seen["long_change"])) if len(seen["long_change"]) else 0.0
    stream.moving_share, stream.threshold = round(float(seen.ever_changed.mean()), 3), int(seen["threshold"][0])
    stream.closing = pack(seen.closing.mean(0)) if is_picture[-1] else ""
    if 1 in seen.jumps and is_picture[0]:
        first, second = (seen.grids[at].mean(0) for at in (0, 1))
        stream.opening, stream.opening_jump = pack(first), int((np.abs(first - second) > stream.threshold).sum())
    return is_picture


def _spans(seen: Course) -> tuple[list[Span], Mask]:
    step, contrast, spans, is_picture = seen["step"], seen["contrast"], [], np.ones(seen.frames, bool)
    least_contrast = max(2 * FAINT, np.percentile(contrast, 75) / 2)

    def is_jump(at: int, beside: int) -> bool:
        """From a picture that had not faded, and had not come close to a surface."""
        if not 0 <= beside < seen.frames or contrast[beside] <= least_contrast:
            return False
        onward = min(max(2 * beside - at + (beside < at), 1), seen.frames - 1)
        if cut := seen.jumps.get(max(at, beside)):
            return cut.relation != "gradual"
        return bool(step[max(at, beside)] > JUMP * step[onward])

    for first, last, symptom in seen.runs:
        # Frames that flicker between a picture and none make no jump, as every step is large.
        flickers = (
            symptom.is_blank and last - first < 2 and contrast[max(first - 1, 0) : last + 2].max() > least_contrast
        )
        is_sudden = is_jump(first, first - 1) or is_jump(last, last + 1) or flickers
        spans.append(Span(symptom.code, first, last, bool(is_sudden), symptom.is_total))
        is_picture[first : last + 1] = False
    if len(spans) > _MOST_SPANS:
        spans[_MOST_SPANS - 1 :] = [replace(spans[_MOST_SPANS - 1], last=spans[-1].last)]
    return spans, is_picture


def _stills(seen: Course, is_picture: Mask, state: Array | None, actions: Array | None) -> list[Still]:
    near, exact = (runs(mask & is_picture) for mask in (seen["drift"] >= 0, seen["repeats"]))
    stills = []
    for start, last in sorted({*near, *exact}):
        first = max(start - 1, 0)
        if last - first < _LEAST_STEPS or seen["stirs"][first + 1 : last + 1].mean() > _MOST_STIRRING:
            continue
        grid = seen.grids[max(at for at in seen.grids if at <= first)]
        stills.append(
            Still(
                first,
                last,
                is_exact=bool(seen["repeats"][first + 1 : last + 1].all()),
                drift=int(seen["drift"][start : last + 1].max()),
                edges=edges(grid),
                after_cut=first in seen.jumps and seen.jumps[first].relation != "gradual",
                entry=int(seen["change"][first]),
                ends_with_jump=_is_jump(seen, last + 1) if last + 2 < seen.frames and is_picture[last + 1] else None,
                travel=[] if state is None else _travel(state[first : last + 1]),
                activity=0.0 if actions is None else _activity(actions[first : last + 1]),
            )
        )
    return sorted(stills, key=lambda still: still.first - still.last)[:_MOST_LOOKS]


def _is_jump(seen: Course, at: int) -> bool:
    """A picture that was frozen catches up in one step. Something that comes back into view does so bit by bit."""
    return bool(seen["change"][at] > 2 * STILL_PIXELS and seen["step"][at] > 1.3 * seen["step"][at + 1 : at + 3].mean())


def _travel(states: Array) -> list[float]:
    if len(states) < 3:
        return []
    steps = np.diff(states, axis=0)
    smoothness = (steps[1:] * steps[:-1]).sum(0) / np.maximum((steps * steps).sum(0), 1e-30)
    return _rounded(np.abs(states - states[0]).max(0) * (smoothness > _LEAST_SMOOTHNESS))


def _looks(seen: Course, is_picture: Mask, state: Array | None) -> list[Stretch]:
    looks = []
    # A smaller jump may be a camera's quick turn, or a key frame of a video.
    parting = (
        at for at, cut in seen.jumps.items() if cut.symptom or cut.relation == "lighting" or cut.abruptness >= ABRUPT
    )
    bounds = sorted({0, *parting, seen.frames})
    for first, end in zip(bounds, bounds[1:]):
        if not len(pictures := np.flatnonzero(is_picture[first:end]) + first):
            continue
        grid, smalls = seen.grids[first], seen["small"][pictures]
        # A jump out of a blank frame says nothing about the scene.
        cut = seen.jumps.get(first) if is_picture[first - 1] and is_picture[first] else None
        if cut and state is not None and first < len(state):
            cut = replace(cut, state_jumps=cut.state_jumps or has_state_jumped(state[max(first - 4, 0) : first + 1]))
        tint = smalls[:, :64].astype(np.float32) - smalls[:, 128:]
        warm, cool = (round(float((side * tint - 3).clip(0).mean()), 3) for side in (1, -1))
        black = round(float(seen["black"][pictures].mean()), 3)
        start, last = int(pictures[0]), int(pictures[-1])
        looks.append(Stretch(start, last, pack(smalls[0]), pack(smalls.mean(0)), edges(grid), black, warm, cool, cut))
    if len(looks) > _MOST_LOOKS:
        looks[_MOST_LOOKS - 1 :] = [replace(looks[_MOST_LOOKS - 1], last=looks[-1].last)]
    return looks


def _duplicates(seen: Course, is_picture: Mask, other: Course, key: str) -> list[Span]:
    count = min(seen.frames, other.frames)
    a, b = (each["small"][:count].astype(np.int16) for each in (seen, other))
    alike = (np.abs(a - b).max(1) <= np.maximum(seen["threshold"][:count] // 6, 1)) & is_picture[:count]
    spans = [Span("duplicate", *run, other=key) for run in runs(alike) if run[1] - run[0] + 1 >= _LEAST_STEPS]
    # Two cameras that face the same bare wall are alike too.
    return [span for span in spans if np.ptp(a[span.first]) > 4 * seen["threshold"][span.first]][:_MOST_LOOKS]
