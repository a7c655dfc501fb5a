"""What is usual in a dataset, from a sample of its episodes, and how one stretch of frames is unlike that."""

from __future__ import annotations

from collections import Counter
from typing import Callable, NamedTuple

import numpy as np

from render_check.frames.pixels import Array
from render_check.scanning.summary import EpisodeSummary, Look, StreamSummary, unpack

MOST_FELLOWS = 48
# Distances are between small pictures whose brightness and contrast have been made equal. Unrelated ones are 1.4 apart.
_PLAINLY_APART, _ALIKE, _NEARLY_EQUAL = 0.35, 0.7, 0.3
# A transform explains a look if it brings it this much closer. Less will do once another camera has shown it.
_CLOSER, _SOMEWHAT_CLOSER = 0.5, 0.8
_LEAST_SHARE_IN_FAVOUR = 0.4
# Below this mean difference between red and blue, in levels, only a small object has a colour, and it may have any.
_LEAST_TINT, _SURE_TINT = 0.15, 1.5

TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "upside down": lambda pictures: pictures[..., ::-1, :],
    "upside down, and perhaps mirrored too": lambda pictures: pictures[..., ::-1, ::-1],
    "mirrored": lambda pictures: pictures[..., ::-1],
}


class Unlike(NamedTuple):
    # One of TRANSFORMS, "swapped colours", or "camera".
    how: str
    is_sure: bool
    camera: str = ""


def _pictures(look: Look) -> Array:
    both = np.stack([unpack(look.start), unpack(look.mean)])
    both -= both.mean(1, keepdims=True)
    return np.asarray(both / np.maximum(both.std(1, keepdims=True), 2)).reshape(2, 3, 8, 8)


def _distances(pictures: Array, others: Array) -> Array:
    """To each of the others: of the starts or of the means, whichever are nearer."""
    return np.asarray(np.sqrt(((others - pictures) ** 2).mean((2, 3, 4))).min(1))


def distance(a: Look, b: Look) -> float:
    return float(_distances(_pictures(a), _pictures(b)[None])[0])


def main_look(stream: StreamSummary) -> Look | None:
    return max(stream.looks, key=lambda look: look.last - look.first, default=None)


class CameraFellows:
    """One camera, in the sampled episodes."""

    def __init__(self, streams: dict[int, StreamSummary]) -> None:
        self.streams = streams
        looks = {number: look for number, stream in streams.items() if (look := main_look(stream))}
        self.numbers, self.looks = np.array(list(looks), int), list(looks.values())
        self.pictures = np.array([_pictures(look) for look in self.looks]).reshape(-1, 2, 3, 8, 8)
        self.usual_step, self.usual_change, self.moving_share = (
            float(np.percentile([getattr(stream, name) for stream in streams.values()] or [0], share))
            for name, share in (("usual_step", 75), ("usual_change", 75), ("moving_share", 60))
        )
        self.edges, self.black = (
            float(np.median([getattr(look, name) for look in self.looks] or [0])) for name in ("edges", "black")
        )
        nearest = [np.sort(_distances(each, self.pictures))[1:2] for each in self.pictures]
        self._usual_distance = float(np.percentile(np.concatenate(nearest), 75)) if len(nearest) > 3 else None

    def distances(self, pictures: Array, number: int) -> Array:
        return _distances(pictures, self.pictures[self.numbers != number])

    def nearest(self, look: Look, number: int) -> float | None:
        distances = self.distances(_pictures(look), number)
        return float(distances.min()) if len(distances) else None

    def is_far(self, look: Look, number: int) -> bool:
        """From all the others, while they are near to each other."""
        usual, nearest = self._usual_distance, self.nearest(look, number)
        return usual is not None and nearest is not None and nearest > max(_ALIKE, 4 * usual)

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

    def unlike(self, key: str, look: Look, number: int, seen_elsewhere: set[str]) -> Unlike | None:
        """`seen_elsewhere` is how the episode's other cameras have been found to differ."""
        own, pictures = self.of(key), _pictures(look)
        plain = own.distances(pictures, number)
        if len(plain) < 2:
            return None
        ways = [(Unlike(how, True), own.distances(turn(pictures), number)) for how, turn in TRANSFORMS.items()]
        for other, fellows in self._cameras.items():
            if other != key and other.startswith("next") == key.startswith("next"):
                ways.append((Unlike("camera", True, other), fellows.distances(pictures, number)))
        found = []
        for unlike, changed in (each for each in ways if len(each[1]) > 1):
            closer = _SOMEWHAT_CLOSER if unlike.how in seen_elsewhere else _CLOSER
            before = plain if len(changed) == len(plain) and not unlike.camera else np.median(plain)
            in_favour = (changed < closer * before) & (before > _PLAINLY_APART) & (changed < _ALIKE / closer / 2)
            # Those that it resembles as it is. With itself, they must be the fewer.
            alike = (
                np.count_nonzero(plain < max(_NEARLY_EQUAL, np.median(changed[in_favour]))) if in_favour.any() else 0
            )
            is_many = in_favour.mean() >= _LEAST_SHARE_IN_FAVOUR or (changed[in_favour] < _NEARLY_EQUAL).sum() > 1
            if is_many and in_favour.sum() >= max(2, alike + 1):
                is_sure = in_favour.sum() > alike + 1 and unlike.how != "mirrored"
                # A scene that is nearly symmetric fits several, and the plainest is meant.
                bias = 1.0 if unlike.how in ("upside down", "camera") else 1.3
                found.append((bias * np.median(changed[in_favour]), unlike._replace(is_sure=bool(is_sure))))
        return min(found)[1] if found else self._swapped_colours(own, look, number, "swapped colours" in seen_elsewhere)

    @staticmethod
    def _swapped_colours(own: CameraFellows, look: Look, number: int, is_expected: bool) -> Unlike | None:
        """Judged by those episodes that are nearest to it if red and blue are not told apart."""
        pictures, others = _pictures(look), np.flatnonzero(own.numbers != number)
        plain, swapped = (own.distances(each, number) for each in (pictures, pictures[:, ::-1]))
        votes, tints = [], []
        for place in np.argsort(np.minimum(plain, swapped))[:8]:
            other = own.looks[others[place]]
            as_is = abs(look.warm - other.warm) + abs(look.cool - other.cool)
            exchanged = abs(look.warm - other.cool) + abs(look.cool - other.warm)
            is_like = min(plain[place], swapped[place]) < _ALIKE * (2 if is_expected else 1)
            votes.append(is_like and exchanged < (_SOMEWHAT_CLOSER if is_expected else 0.4) * as_is)
            tints.append(as_is / 2)
        if np.mean(votes) < 0.7 or np.median(tints) < _LEAST_TINT:
            return None
        return Unlike("swapped colours", bool(is_expected or np.median(tints) > _SURE_TINT))
