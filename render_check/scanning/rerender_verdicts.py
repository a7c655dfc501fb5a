"""Judging stored frames against their states drawn again, once what the whole dataset shares has been allowed for."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import replace
from typing import Iterator

import numpy as np

from render_check.findings import Finding, finding
from render_check.scanning.stream_verdicts import FIXED_CAMERA, at
from render_check.scanning.summary import EpisodeSummary, Rerendered
from render_check.wording import counted

# Edges agree this well in two pictures of one state, even if their lighting and textures differ.
SAME_SHAPES = 0.4
# In a dataset that is otherwise drawn alike, more than this share of differing pixels is a wrong frame.
_DIFFERING, _TIMES_USUAL = 0.015, 4
_OTHER_LOOK = 0.02
_MOVES_ALIKE = 0.7


class Conventions:
    """What most of the sampled episodes do."""

    def __init__(self, sample: list[EpisodeSummary]) -> None:
        by_key: dict[str, list[Rerendered]] = {}
        for episode in sample:
            for key, stream in episode.streams.items():
                by_key.setdefault(key, []).extend(stream.rerendered)
        self._frames = {key: frames for key, frames in by_key.items() if frames}
        fitting = [each for frames in self._frames.values() for each in frames if each.edges_agree >= SAME_SHAPES]
        self._orientation = {key: _most_common(map(_orientation, frames)) for key, frames in self._frames.items()}
        if any(episode.is_upright for episode in sample):
            self._orientation = dict.fromkeys(self._frames, (False, False))
        self._swapped = bool(_most_common(each.swapped_colours for each in fitting))
        # A picture that is taken after its row's action is a convention. One that is older than its row is not.
        self._lag = -1 if _most_common(each.lag for each in fitting if each.lag is not None) == -1 else 0
        self._is_replayed = any(episode.is_replayed for episode in sample)
        self._differing = {
            key: float(np.percentile([each.differing for each in frames], 60)) for key, frames in self._frames.items()
        }
        self._agreement = {
            key: float(np.median([each.edges_agree for each in frames])) for key, frames in self._frames.items()
        }
        self._shifted = [
            key for key, share in self._differing.items() if share > _OTHER_LOOK and self._agreement[key] >= SAME_SHAPES
        ]

    def remarks(self) -> Iterator[Finding]:
        """About the whole dataset."""
        if shifted := self._shifted:
            most = max(self._differing[key] for key in shifted)
            message = (
                f"the dataset looks different on this MuJoCo: {most:.0%} of the pixels differ, and the shapes do not"
            )
            fix = "A policy trained on it will meet that shift. Evaluate with the MuJoCo that recorded it."
            yield replace(finding("look-changed", message, severity="warning", fix=fix), key=shifted[0])
        if self._swapped:
            yield finding("channels-swapped", "the whole dataset has red and blue exchanged", severity="warning")
        if self._lag and not self._is_replayed:
            fix = "That is right if the pictures were taken after each action. Pair them with the next row's state."
            yield finding("lagging", "each picture shows the next row's state", severity="warning", fix=fix)

    def judge(self, key: str, episode: EpisodeSummary) -> Iterator[Finding]:
        stream = episode.streams[key]
        if key not in self._frames or not stream.rerendered:
            return
        # First, since a lag explains why the last states have no frame that fits.
        yield from self._lags(episode, key)
        verdicts = [(each, self._fault(key, each, stream.moving_share > FIXED_CAMERA)) for each in stream.rerendered]
        for fault, group in itertools.groupby(verdicts, lambda pair: pair[1]):
            frames = [each for each, _ in group]
            if fault:
                first, last = _reach(frames, stream.rerendered, stream.frames)
                # Replayed actions drift from the stored states, so there a difference alone proves nothing.
                is_sure = not (episode.is_replayed and fault[0] == "differs")
                yield at(first, last, *fault, is_sure=is_sure, cause="the stored states were rendered again")
        # The room may be right while the robot is another episode's. A camera that moves has shown that already.
        if stream.moves_alike is not None and stream.moves_alike < _MOVES_ALIKE and stream.moving_share <= FIXED_CAMERA:
            message, cause = "the frames do not move as their states do", "the stored states were rendered again"
            yield at(0, stream.frames - 1, "differs", message, is_sure=not episode.is_replayed, cause=cause)

    def _fault(self, key: str, frame: Rerendered, camera_moves: bool) -> tuple[str, str] | None:
        usual = self._agreement[key]
        if frame.edges_agree < (usual / 2 if usual >= SAME_SHAPES else SAME_SHAPES):
            # A camera that moves may see nothing but a surface which this MuJoCo draws in another way.
            return None if self._shifted and camera_moves else ("differs", "the frames do not show their states")
        if frame.camera:
            return "wrong-camera", f"the frames are from the camera {frame.camera}"
        if _orientation(frame) != self._orientation[key]:
            return (
                "flipped",
                "the frames are upside down or mirrored, against the convention of the dataset or its format",
            )
        if frame.swapped_colours and not self._swapped:
            return "channels-swapped", "red and blue are exchanged"
        differs = frame.differing > max(_DIFFERING, _TIMES_USUAL * self._differing[key])
        if differs and frame.edges_agree < 0.9 * usual and not self._shifted:
            return "differs", "the frames differ from their states' pictures"
        return None

    def _lags(self, episode: EpisodeSummary, key: str) -> Iterator[Finding]:
        """It takes two frames in a row that agree, or in replayed frames three."""
        stream = episode.streams[key]
        telling = [each for each in stream.rerendered if each.lag is not None and each.edges_agree >= SAME_SHAPES]
        for lag, group in itertools.groupby(telling, lambda each: (each.lag or 0) - self._lag):
            if lag and len(frames := list(group)) >= 2 + episode.is_replayed:
                # The late pictures of the last states were never stored, so those cannot end the lag.
                able = [each for each in telling if each.frame + (frames[0].lag or 0) < stream.frames]
                first, last = _reach(frames, able or frames, stream.frames)
                way = f"lag {counted(lag, 'step')} behind" if lag > 0 else f"are {counted(-lag, 'step')} ahead of"
                message = f"the frames {way} their states"
                yield at(
                    max(first, int(lag > 0)), last, "lagging", message, cause="the stored states were rendered again"
                )


def _orientation(frame: Rerendered) -> tuple[bool, bool]:
    return frame.upside_down, frame.mirrored


def _most_common(values: Iterator[object]) -> object:
    return next((value for value, _ in Counter(values).most_common(1)), None)


def _reach(some: list[Rerendered], sampled: list[Rerendered], count: int) -> tuple[int, int]:
    """Their frames, out to the episode's ends if no other sample lies beyond them."""
    return 0 if some[0] is sampled[0] else some[0].frame, count - 1 if some[-1] is sampled[-1] else some[-1].frame
