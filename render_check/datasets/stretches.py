"""The books of videos that hold many episodes: which stretch each episode has to itself."""

from __future__ import annotations

import bisect
from dataclasses import dataclass

from render_check.grouping import grouped


@dataclass
class Clip:
    episode: int
    file: str
    # In seconds, as the dataset lists them.
    start: float = 0.0
    end: float = 0.0
    # Where the next episode's frames begin, and an earlier episode that has some of the same frames.
    next_start: float | None = None
    shared_with: int | None = None


def settle(clips: list[Clip], slack: float) -> None:
    """Of two that claim the same frames, the later episode is in the wrong, as it is after a merge."""
    for own in grouped(clips, lambda each: each.file).values():
        starts: list[float] = []
        settled: list[Clip] = []
        for clip in sorted(own, key=lambda each: each.episode):
            at = bisect.bisect(starts, clip.start)
            for other in settled[max(at - 1, 0) : at + 1]:
                if min(clip.end, other.end) - max(clip.start, other.start) > slack:
                    clip.shared_with = other.episode
            if clip.shared_with is None:
                starts.insert(at, clip.start)
                settled.insert(at, clip)
        for clip, following in zip(settled, settled[1:]):
            clip.next_start = following.start
