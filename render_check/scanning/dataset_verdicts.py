"""What is wrong with a dataset as a whole, and between the datasets of one scan."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Iterator

import numpy as np

from render_check.datasets.format import EpisodeName
from render_check.findings import Finding, finding
from render_check.grouping import grouped
from render_check.scanning.fellows import Fellows, main_look
from render_check.scanning.pace import runs

_CONVENTIONS = ("flipped", "channels-swapped", "wrong-camera")
_LEAST_GROUP, _MOST_RANGES = 3, 6
# Stated statistics are from a sample of the frames. A mean is wrong by this much, and a deviation by this factor.
_OTHER_MEAN, _OTHER_DEVIATION = 0.1, 2


def of_groups(findings: list[Finding], episodes: list[EpisodeName]) -> Iterator[Finding]:
    whole = (each for each in findings if each.code in _CONVENTIONS and each.severity == "error" and each.first == 0)
    for (key, message), own in grouped(whole, lambda each: (each.key, each.message)).items():
        names = {each.episode for each in own}
        if _LEAST_GROUP <= len(names) < len(episodes):
            is_odd = np.array([each in names for each in episodes])
            odd, usual = (_ranges(each, episodes) for each in (is_odd, ~is_odd))
            yield replace(finding("two-conventions", f"in episodes {odd} {message}, which are {usual}"), key=key)


def _ranges(chosen: np.ndarray, episodes: list[EpisodeName]) -> str:
    ranges = [str(episodes[a]) if a == b else f"{episodes[a]} to {episodes[b]}" for a, b in runs(chosen)]
    return ", ".join(ranges[:_MOST_RANGES]) + " and more" * (len(ranges) > _MOST_RANGES)


def of_statistics(fellows: Fellows) -> Iterator[Finding]:
    for key in fellows.usual_keys:
        streams = [each for each in fellows.of(key).streams.values() if each.statistics and not each.is_depth]
        if not streams or len(stated := streams[0].stated or ()) != len(streams[0].statistics):
            continue
        means, deviations = np.array([each.statistics for each in streams]).reshape(-1, 2, 3).swapaxes(0, 1)
        mean, deviation = means.mean(0), np.sqrt(np.square(deviations).mean(0) + means.var(0))
        factors = np.maximum(stated[3:], 1e-9) / np.maximum(deviation, 1e-9)
        if np.abs(stated[:3] - mean).max() > _OTHER_MEAN or np.abs(np.log(factors)).min() > np.log(_OTHER_DEVIATION):
            told = [", ".join(f"{value:.3g}" for value in each) for each in (stated[:3], stated[3:], mean, deviation)]
            message = "meta/stats.json has the mean ({}) and the std ({}), and the frames have ({}) and ({})"
            yield replace(finding("wrong-statistics", message.format(*told), severity="warning"), key=key)


class FirstCameras:
    """By key, the first dataset of a scan that has such a camera. The later ones are held against it."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, Fellows]] = {}

    def judge(self, name: str, fellows: Fellows) -> Iterator[Finding]:
        for key in filter(None, fellows.usual_keys):
            first_name, first = self._first.setdefault(key, (name, fellows))
            streams = [each for each in fellows.of(key).streams.values() if not each.is_depth][:8]
            if first is fellows or not streams:
                continue
            ways = Counter(first.unlike(key, look, -1, set()) for look in map(main_look, streams) if look)
            for way, count in ways.most_common(1):
                if way and way.is_sure and count > max(len(streams) / 2, 1):
                    how = f"from the camera {way.camera}" if way.camera else way.how
                    message = f"beside those of {first_name}, its frames are {how}"
                    fix = (
                        "Convert one of them before you train on both. `render-check parity` prints the line that does."
                    )
                    yield replace(finding("two-conventions", message, severity="warning", fix=fix), key=key)
