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
# Of the state's usual steps.
_SAME_STATE = 0.02


class _Seen(NamedTuple):
    name: EpisodeName
    rhythm: Array
    ends: Array
    state: Array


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
        )
        earlier = self._seen[tuple(each.frames for each in streams)]
        apart = np.abs(np.array([each.rhythm for each in earlier]).reshape(-1, len(own.rhythm)) - own.rhythm).sum(1)
        for at in np.flatnonzero(apart <= _SAME_RHYTHM * own.rhythm.sum()).tolist():
            if np.abs(earlier[at].ends - own.ends).mean() <= _SAME_END:
                yield from _of_pair(earlier[at], own)
                return
        earlier.append(own)


def _of_pair(first: _Seen, second: _Seen) -> Iterator[Finding]:
    if _is_near(first.state, second.state, _SAME_STATE):
        found = finding("duplicate-episode", f"it is a copy of episode {first.name}", severity="warning")
        yield replace(found, episode=second.name)
        return
    # One of the two is wrong. How the pictures move with the joints does not reliably tell which, so neither is kept.
    for own, other in ((first, second), (second, first)):
        message = f"it has the same frames as episode {other.name} and other states, so one of the two is wrong"
        yield replace(finding("wrong-video", message), episode=own.name)
