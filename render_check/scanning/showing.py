"""Fetching the pictures that go with a scan's first findings."""

from __future__ import annotations

import itertools
from typing import Iterator, NamedTuple

from render_check.datasets.finding_datasets import Dataset
from render_check.datasets.format import EpisodeName
from render_check.findings import Finding
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Timeouts
from render_check.scanning.jobs import TIMEOUT
from render_check.scanning.results import DatasetResult, ScanResult, Shown, Tile
from render_check.scanning.store import Store
from render_check.scanning.worker import PictureRead

_MOST_SHOWN, _MOST_TILES = 24, 600


class _Pair(NamedTuple):
    """A bad frame, and what is shown beside it: a picture, or the episode and frame to read one from."""

    frame: int
    caption: str = ""
    picture: str = ""
    source: tuple[EpisodeName, int] | None = None


def _tiles(result: ScanResult, store: Store) -> Iterator[Tile]:
    """Of the episodes that have findings, and of others from all over each dataset."""
    named = {(found.dataset, found.episode) for found in result.findings}
    for place, dataset in enumerate(result.datasets):
        numbers = store.numbers(place)
        odd = [number for number, name in zip(numbers, dataset.episodes) if (dataset.name, name) in named]
        for number in sorted({*odd[:_MOST_SHOWN], *numbers[:: len(numbers) // (3 * _MOST_SHOWN) + 1]}):
            episode = store.get(place, number)
            yield from (
                Tile(dataset.name, key, episode.name, each.view) for key, each in episode.streams.items() if each.view
            )


def add_evidence(result: ScanResult, datasets: list[Dataset], store: Store, launcher: Launcher) -> None:
    """A dataset that cannot be read from here gets no pictures."""
    result.sheet = list(itertools.islice(_tiles(result, store), _MOST_TILES))
    places = {dataset.name: place for place, dataset in enumerate(datasets) if dataset.entries}
    framed = [each for each in enumerate(result.findings) if each[1].first is not None and each[1].dataset in places]
    wanted, pairs = [], []
    for index, found in sorted(framed, key=lambda each: each[1].severity)[:_MOST_SHOWN]:
        assert found.episode is not None
        place = places[found.dataset]
        dataset, judged = datasets[place], result.datasets[place]
        numbers = dict(zip(judged.episodes, store.numbers(place)))
        drawn = store.get(place, numbers[found.episode]).streams[found.key].drawn
        pair = _choose_pair(found, drawn, judged, result.findings)
        pairs.append((index, pair))
        for episode, frame in ((found.episode, pair.frame), pair.source or (found.episode, 0)):
            wanted.append((dataset.format, dataset.entries[numbers[episode]], found.key, frame))
    if not wanted:
        return
    outcome = launcher.run("render_check.scanning.worker:read_pictures", wanted, Timeouts(TIMEOUT))
    outcome.discard()
    read = {each.number: each.picture for each in outcome.of(PictureRead)}
    for turn, (index, pair) in enumerate(pairs):
        if observed := read.get(2 * turn):
            good = read.get(2 * turn + 1, "") if pair.source else pair.picture
            result.evidence.append(Shown(index, pair.frame, observed, good, pair.caption))


def _choose_pair(found: Finding, drawn: tuple[int, str] | None, judged: DatasetResult, every: list[Finding]) -> _Pair:
    assert found.episode is not None
    first, last = found.first or 0, found.last or 0
    if drawn and first <= drawn[0] <= last:
        return _Pair(drawn[0], "Its state, rendered again", picture=drawn[1])
    middle = (first + last) // 2
    if (spare := _spare_frame(found, every, judged.frames[judged.episodes.index(found.episode)])) >= 0:
        return _Pair(middle, f"Frame {spare}, which is sound", source=(found.episode, spare))
    for name in judged.sound_episodes:
        if name != found.episode:
            return _Pair(middle, f"Frame 0 of episode {name}, which is sound", source=(name, 0))
    return _Pair(middle)


def _spare_frame(found: Finding, findings: list[Finding], frames: int) -> int:
    """A frame next to the finding's that no finding covers, or -1."""
    stream = found.dataset, found.episode, found.key
    ranges = [(each.first, each.last) for each in findings if (each.dataset, each.episode, each.key) == stream]
    for frame in ((found.first or 0) - 1, (found.last or 0) + 1):
        if 0 <= frame < frames and not any((first or 0) <= frame <= (last or 0) for first, last in ranges):
            return frame
    return -1
