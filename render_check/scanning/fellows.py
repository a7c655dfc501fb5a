"""What is usual in a dataset, from a sample of its episodes, and how one stretch of frames is unlike that."""

from __future__ import annotations

from collections import Counter
from typing import Callable, NamedTuple

import numpy as np

from render_check.frames.pixels import Array
from render_check.frames.turns import EXPLAINS, ORDERS, SOMEWHAT_EXPLAINS, TURNS, differences, plainest
from render_check.scanning.summary import EpisodeSummary, StreamSummary, Stretch, unpack
from render_check.scanning.views import Views

MOST_FELLOWS = 48
# As `turns.Differences` has them.
_PLAINLY_APART, _ALIKE = 0.35, 0.7
# Below this mean difference between red and blue, in levels, only a small object has a colour, and it may have any.
_LEAST_TINT, _SURE_TINT = 0.15, 1.5
_NO_WORSE = 1.15


class Unlike(NamedTuple):
    # A turn in words, "swapped colours", or "camera".
    how: str
    is_sure: bool
    camera: str = ""


def _pictures(look: Stretch) -> Array:
    return np.moveaxis(np.stack([unpack(look.start), unpack(look.mean)]).reshape(2, 3, 8, 8), 1, -1)


def _differences(pictures: Array, others: Array) -> Array:
    """Shaped (others, turns, orders): of the starts or of the means, whichever are nearer."""
    if not len(others):
        return np.zeros((0, len(TURNS), len(ORDERS)))
    return np.asarray(np.minimum(*(differences(pictures[at], others[:, at]).whole for at in (0, 1))))


def distance(a: Stretch, b: Stretch) -> float:
    return float(_differences(_pictures(a), _pictures(b)[None])[0, 0, 0])


def main_look(stream: StreamSummary) -> Stretch | None:
    return max(stream.looks, key=lambda look: look.last - look.first, default=None)


class CameraFellows:
    """One camera, in the sampled episodes."""

    def __init__(self, streams: dict[int, StreamSummary]) -> None:
        self.streams = streams
        looks = {number: look for number, stream in streams.items() if (look := main_look(stream))}
        self.numbers, self.looks = np.array(list(looks), int), list(looks.values())
        self.pictures = np.array([_pictures(look) for look in self.looks]).reshape(-1, 2, 8, 8, 3)
        self.usual_step, self.usual_change, self.moving_share = (
            float(np.percentile([getattr(stream, name) for stream in streams.values()] or [0], share))
            for name, share in (("usual_step", 75), ("usual_change", 75), ("moving_share", 60))
        )
        self.edges, self.black = (
            float(np.median([getattr(look, name) for look in self.looks] or [0])) for name in ("edges", "black")
        )
        nearest = [np.sort(_differences(each, self.pictures)[:, 0, 0])[1:2] for each in self.pictures]
        self.views = Views({number: each.view for number, each in streams.items() if each.view and each.looks})
        self._usual_distance = float(np.percentile(np.concatenate(nearest), 75)) if len(nearest) > 3 else None

    def differences(self, pictures: Array, number: int) -> Array:
        return _differences(pictures, self.pictures[self.numbers != number])

    def nearest(self, look: Stretch, number: int) -> float | None:
        distances = self.differences(_pictures(look), number)[:, 0, 0]
        return float(distances.min()) if len(distances) else None

    def is_far(self, look: Stretch, number: int) -> bool:
        """From all the others, while they are near to each other."""
        usual, nearest = self._usual_distance, self.nearest(look, number)
        return usual is not None and nearest is not None and nearest > max(_ALIKE, 4 * usual)

    def follows(self, size: int) -> Array | None:
        """How its picture goes with each value of a state of that size."""
        known = [each.follows for each in self.streams.values() if len(each.follows) == size]
        return np.asarray(np.median(known, 0)) if size and len(known) > 1 else None

    def share_with(self, test: Callable[[StreamSummary], bool]) -> float:
        return float(np.mean([test(stream) for stream in self.streams.values()] or [False]))


class Fellows:
    def __init__(self, sample: list[EpisodeSummary]) -> None:
        self.sample = sample
        keys = dict.fromkeys(key for episode in sample for key in episode.streams)
        self._cameras = {
            key: CameraFellows({each.number: each.streams[key] for each in sample if key in each.streams})
            for key in keys
        }
        # Those that most episodes have.
        read = [each for each in sample if each.streams]
        self.usual_keys = [key for key, each in self._cameras.items() if 2 * len(each.streams) > len(read)]
        self.activity = float(np.percentile([each.activity or 0 for each in sample] or [0], 75))
        sizes = Counter(len(each.state_step) for each in sample)
        self._state_steps = {
            size: np.percentile([each.state_step for each in sample if len(each.state_step) == size], 75, axis=0)
            for size in sizes
            if size
        }

    def of(self, key: str) -> CameraFellows:
        return self._cameras.get(key) or CameraFellows({})

    def state_step(self, episode: EpisodeSummary) -> Array:
        return np.asarray(self._state_steps.get(len(episode.state_step), episode.state_step))

    def unlike(self, key: str, look: Stretch, number: int, seen_elsewhere: set[str]) -> Unlike | None:
        """`seen_elsewhere` is how the episode's other cameras have been found to differ."""
        own, pictures = self.of(key), _pictures(look)
        table = own.differences(pictures, number)
        if len(plain := table[:, 0, 0]) < 2:
            return None
        ways = [(Unlike(str(TURNS[turn]), True), table[:, turn, 0], plain) for turn in (1, 2, 3)]
        for other, fellows in self._cameras.items():
            if other != key and other.startswith("next") == key.startswith("next"):
                ways.append(
                    (Unlike("camera", True, other), fellows.differences(pictures, number)[:, 0, 0], np.median(plain))
                )
        found = []
        for unlike, changed, before in ways:
            explains = SOMEWHAT_EXPLAINS if unlike.how in seen_elsewhere else EXPLAINS
            in_favour = changed[
                (changed < explains * before) & (before > _PLAINLY_APART) & (changed < _PLAINLY_APART / explains)
            ]
            # Those that it resembles as it is. With itself, they must be the fewer.
            alike = np.count_nonzero(plain < max(_PLAINLY_APART, np.median(in_favour))) if len(in_favour) else 0
            is_many = 3 * len(in_favour) > len(changed) or np.count_nonzero(in_favour < _PLAINLY_APART) > 1
            # Of two groups of one size, as after a merge, the one that the dataset begins with sets the convention.
            is_fewer = len(in_favour) > alike + 1 or (
                alike > 0 and not unlike.camera and changed[0] < plain[0] and number > own.numbers[0]
            )
            if is_many and len(in_favour) >= max(2, alike + 1) and (is_fewer or not alike or unlike.camera):
                is_sure = is_fewer and unlike.how != "mirrored"
                found.append((np.median(in_favour), unlike._replace(is_sure=bool(is_sure))))
        if found:
            return found[plainest(np.array([2, *(each for each, _ in found)]), 1) - 1][1]
        return self._swapped_colours(own, look, number, table[:, 0, :2], "swapped colours" in seen_elsewhere)

    @staticmethod
    def _swapped_colours(
        own: CameraFellows, look: Stretch, number: int, table: Array, is_expected: bool
    ) -> Unlike | None:
        """A small object is elsewhere in each episode, so the nearest episodes vote on the share of red and blue."""
        others, nearness = [own.looks[at] for at in np.flatnonzero(own.numbers != number)], table.min(1)
        nearest = np.argsort(nearness)[:8]
        tints = np.array([(others[at].warm, others[at].cool) for at in nearest])
        as_is, exchanged = (np.abs(tints - each).sum(1) for each in ((look.warm, look.cool), (look.cool, look.warm)))
        is_like = nearness[nearest] < _ALIKE * (1 + is_expected)
        votes = is_like & (exchanged < (SOMEWHAT_EXPLAINS if is_expected else EXPLAINS) * as_is)
        # A white balance shifts those shares too, but leaves each tint where it was.
        votes &= table[nearest, 1] < _NO_WORSE * table[nearest, 0]
        if votes.mean() < _ALIKE or (tint := np.median(as_is) / 2) < _LEAST_TINT:
            return None
        return Unlike("swapped colours", bool(is_expected or tint > _SURE_TINT))
