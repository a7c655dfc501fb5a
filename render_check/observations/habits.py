"""Telling augmentation from a fault. What a stream does at times from its start is a habit; all else is a change."""

from __future__ import annotations

import math
from collections import Counter
from typing import Hashable, Mapping, NamedTuple

# The frames within which a kind of departure from the usual way must first show. Each time that it has been excused
# doubles that. Most of the kinds that no fault looks like get longer, as they may be drawn only now and then.
_TRIAL, _LONGER_TRIALS = 10, {"colours": 64, "grain": 64, "place": 10, "blend": 32}
# The value of a "turn" that only exchanges left and right, which is what random flips do. In one stream of 500, they
# keep to one side for ten frames.
MIRRORED, _MIRROR_TRIAL = "mirrored", 32
# The kinds with a longer trial may also be drawn once an episode, and have then shown within this many.
_EPISODES = 5
# Nothing that is drawn at random comes out the same this many times in a row.
_LASTING = 12
# A first run of departures is a change once the odds against it, after so many frames with none, are this long.
_ODDS = 2000
# A fit beneath augmentation fails now and then, so another kind counts only after this many frames in a row.
_FAILURES = 8


class _Run(NamedTuple):
    first_frame: int
    # How often its kind had been excused before that frame.
    earlier: int
    frames: int = 0
    # How many of its last frames had this value.
    alike: int = 0
    value: Hashable = None
    is_change: bool = False


class Habits:
    """Of one picture of a stream, over all its envs."""

    def __init__(self, earlier: Habits | None = None) -> None:
        """What was seen against an `earlier` way may have been that way's error, or may be drawn again at any time."""
        self._formerly: set[str] = earlier._seen if earlier else set()
        self._frames = self._episodes = 0
        # The frames before anything was excused.
        self._steady_frames = 0
        self._was_matched = False
        self._excused: Counter[str] = Counter()
        self._before: Counter[str] = Counter()
        self._runs: dict[int, dict[str, _Run]] = {}

    def has(self, kind: str) -> bool:
        return self._excused[kind] > 1

    def has_seen(self, kind: str) -> bool:
        return self._excused[kind] > 0

    @property
    def is_seen(self) -> bool:
        """Whether any departure has been excused that can be told apart."""
        return bool(self._seen)

    @property
    def _seen(self) -> set[str]:
        return {kind for kind, count in self._excused.items() if count and kind != "other"} | self._formerly

    @property
    def kinds(self) -> list[str]:
        return [kind for kind, count in self._excused.items() if count > 1]

    @property
    def has_just_departed(self) -> bool:
        """For the first time, so that the next few frames decide between a habit and a change."""
        return self._steady_frames > 3 and self.is_seen and 0 < self._frames - self._steady_frames < _FAILURES

    def restart(self) -> None:
        """The first few frames no longer count as having kept to the usual way, as a better one has been found."""
        self._frames *= self._frames >= _TRIAL

    def end_frame(self, *, opened_episode: bool) -> None:
        """A frame counts only if it was held against a way, since the way may be found late."""
        self._frames, self._episodes = self._frames + self._was_matched, self._episodes + opened_episode
        self._was_matched = False
        self._before = self._excused.copy() if self._excused else self._before

    def changes(
        self, env: int, departures: Mapping[str, Hashable], *, opens_episode: bool, is_sure: bool, is_grain: bool
    ) -> list[str]:
        """Those of this frame's departures that are no habit. Each has a value, or None if it has no identity.

        The fit `is_sure` if it has explained the image but for rounding. What `is_grain` may be chance.
        """
        runs, self._was_matched = {}, True
        if not any(self._excused.values()):
            self._steady_frames = self._frames
        for kind, value in departures.items():
            if opens_episode and self._episodes < _EPISODES and kind in _LONGER_TRIALS:
                self._before[kind] = self._excused[kind] = max(self._excused[kind], _LASTING)
            run = self._runs.get(env, {}).get(kind) or _Run(self._frames, self._before[kind])
            alike = run.alike + 1 if value is not None and value == run.value else 1
            run = run._replace(frames=run.frames + 1, alike=alike, value=value)
            runs[kind] = run._replace(is_change=run.is_change or self._is_change(kind, run, is_sure, is_grain))
            self._excused[kind] += not runs[kind].is_change
        self._runs[env] = runs
        return [kind for kind, run in runs.items() if run.is_change]

    def change_has_lasted(self, env: int) -> int:
        return max((run.frames for run in self._runs.get(env, {}).values() if run.is_change), default=0)

    def pass_frame(self) -> None:
        """In place of `changes` and `end_frame`, for one that has passed the quick test in every env."""
        self._frames += 1
        self._runs.clear()

    def _is_change(self, kind: str, run: _Run, is_sure: bool, is_grain: bool) -> bool:
        is_augmented = any(count for other, count in self._excused.items() if other != kind)
        may_have_failed = (is_grain and kind in ("patch", "blend")) or (is_augmented and not is_sure)
        if kind == "other" and run.frames >= max(_FAILURES, 4 * run.earlier) and run.first_frame:
            return True
        # What has begun together with it is no sign of augmentation, but may be why a first few fits fail.
        is_first = not is_grain and run.first_frame <= self._steady_frames
        if run.earlier >= _LASTING or (may_have_failed and run.frames < (_FAILURES // 2 if is_first else _FAILURES)):
            return False
        trial = _MIRROR_TRIAL if run.value == MIRRORED else _LONGER_TRIALS.get(kind, _TRIAL)
        is_late = run.first_frame >= trial << run.earlier and kind not in self._formerly
        is_sudden = (
            not run.earlier
            and min(run.first_frame, run.frames) > 3
            and math.comb(run.first_frame + run.frames, run.frames) > _ODDS
        )
        is_lasting = run.alike >= max(_LASTING, _LONGER_TRIALS.get(kind, 0) // 2)
        return is_late or is_sudden or (is_lasting and run.earlier + run.frames - run.alike < 2)
