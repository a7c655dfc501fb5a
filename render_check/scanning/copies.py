"""Episodes that have the same frames: duplicates, or one with another's videos."""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import replace
from typing import Any, Iterator, NamedTuple

import numpy as np

from render_check.datasets.format import EpisodeName
from render_check.findings import Finding, finding
from render_check.frames.pixels import Array
from render_check.scanning.summary import EpisodeSummary, unpack

# Of each length, an episode is held against so many before it.
_MOST_REMEMBERED = 200
# What encoding a video again may change: of the steps along an episode, and of the last frame in levels.
_SAME_RHYTHM, _SAME_END = 0.08, 1.5
# Of the state's usual steps; and how much better one state must go with the pictures than the other.
_SAME_STATE, _FITS_BETTER = 0.02, 0.05


class _Seen(NamedTuple):
    name: EpisodeName
    rhythm: Array
    ends: Array
    state: Array
    fit: float


def _is_near(a: Array, b: Array, share: float) -> bool:
    return a.shape == b.shape and bool(np.abs(a - b).sum() <= share * np.abs(a).sum())


class Copies:
    def __init__(self) -> None:
        self._seen: dict[Any, deque[_Seen]] = defaultdict(lambda: deque(maxlen=_MOST_REMEMBERED))

    def judge(self, episode: EpisodeSummary) -> Iterator[Finding]:
        """The finding may be about the earlier of the two."""
        streams = [each for each in episode.streams.values() if each.rhythm and each.closing and each.usual_change]
        if not streams:
            return
        own = _Seen(
            episode.name,
            np.concatenate([each.rhythm for each in streams]),
            np.concatenate([unpack(each.closing) for each in streams]).astype(np.int16),
            np.array(episode.state_step),
            sum(max(each.follows, default=0) for each in streams),
        )
        earlier = self._seen[tuple(each.frames for each in streams)]
        apart = np.abs(np.array([each.rhythm for each in earlier]).reshape(-1, len(own.rhythm)) - own.rhythm).sum(1)
        for at in np.flatnonzero(apart <= _SAME_RHYTHM * own.rhythm.sum()).tolist():
            if np.abs(earlier[at].ends - own.ends).mean() <= _SAME_END:
                yield self._of_pair(earlier[at], own)
                return
        earlier.append(own)

    @staticmethod
    def _of_pair(first: _Seen, second: _Seen) -> Finding:
        if _is_near(first.state, second.state, _SAME_STATE):
            found = finding("duplicate-episode", f"it is a copy of episode {first.name}", severity="warning")
            return replace(found, episode=second.name)
        wrong, right = sorted((second, first), key=lambda each: each.fit)
        message = f"its frames are those of episode {right.name}, and its states are not"
        is_sure = right.fit - wrong.fit > _FITS_BETTER
        return replace(finding("wrong-video", message, severity="error" if is_sure else "warning"), episode=wrong.name)
