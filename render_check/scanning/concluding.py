"""From the stored summaries of a dataset to its findings. It gives the same, however the scan was shared out."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Iterator

from render_check.datasets.finding_datasets import Dataset
from render_check.datasets.libraries import not_read
from render_check.findings import Finding, finding
from render_check.grouping import spread
from render_check.scanning import stream_verdicts
from render_check.scanning.copies import Copies
from render_check.scanning.dataset_verdicts import FirstCameras, of_groups, of_statistics
from render_check.scanning.episode_verdicts import Neighbours, is_dataset_wide, judge_episode
from render_check.scanning.fellows import MOST_FELLOWS, Fellows
from render_check.scanning.rerender_verdicts import Conventions
from render_check.scanning.results import DatasetResult
from render_check.scanning.settings import Settings
from render_check.scanning.store import Store
from render_check.scanning.summary import EpisodeSummary
from render_check.wording import counted


class _Tally:
    """What the episodes allowed to be checked."""

    def __init__(self) -> None:
        self.episodes = self.with_motion = self.rerendered = self.rerendered_frames = 0
        self.not_scanned: set[str] = set()
        self.unused: Counter[str] = Counter()
        self.not_rerendered: Counter[str] = Counter()

    def add(self, episode: EpisodeSummary, fellows: Fellows) -> None:
        frames = sum(len(stream.rerendered) for stream in episode.streams.values())
        self.episodes += bool(episode.streams)
        self.with_motion += bool(episode.streams and (episode.state_step or episode.activity is not None))
        self.rerendered, self.rerendered_frames = self.rerendered + bool(frames), self.rerendered_frames + frames
        self.not_scanned.update(episode.not_scanned)
        self.unused.update(key for key in episode.streams if stream_verdicts.is_unused(key, episode, fellows))
        self.not_rerendered.update(filter(None, [episode.not_rerendered]))

    def checked(self) -> Iterator[str]:
        yield from ["each frame's pixels"] * bool(self.episodes)
        yield from ["frozen pictures"] * bool(self.with_motion)
        yield from ["each episode beside the others"] * (self.episodes > 2)
        yield from [f"{self.rerendered_frames:,} frames against their states, rendered again"] * bool(self.rerendered)

    def not_checked(self, settings: Settings) -> Iterator[str]:
        if missing := self.episodes - self.with_motion:
            yield f"frozen pictures{self._in(missing)}, as there is no state or action"
        if 0 < self.episodes <= 2:
            yield "each episode beside the others, as that takes three"
        if missing := self.episodes - self.rerendered:
            usual = "there is no model; --model gives one" if settings.rerender != 0 else "--rerender is 0"
            why = next((why for why, _ in self.not_rerendered.most_common(1)), usual)
            yield f"lag, exchanged videos, and the picture against the state{self._in(missing)}, as {why}"
        if self.not_scanned:
            yield f"{', '.join(sorted(self.not_scanned))}, as only a camera's colour and depth are scanned"
        if settings.skipped:
            yield f"{', '.join(settings.skipped)}, as you asked"
        for key, count in self.unused.items():
            yield f"{key}{self._in(count)}, where it is black and taken for an unused slot"

    def _in(self, count: int) -> str:
        return f" in {counted(count, 'episode')}" * (count < self.episodes)


def _with_neighbours(episodes: Iterator[EpisodeSummary]) -> Iterator[tuple[EpisodeSummary, Neighbours]]:
    previous, episode = None, next(episodes, None)
    while episode:
        following = next(episodes, None)
        beside = (each if each and abs(each.number - episode.number) == 1 else None for each in (previous, following))
        yield episode, Neighbours(*beside)
        previous, episode = episode, following


def conclude(
    place: int, dataset: Dataset, store: Store, settings: Settings, first_cameras: FirstCameras
) -> tuple[DatasetResult, list[Finding]]:
    numbers, result, tally = store.numbers(place), DatasetResult(dataset.name, dataset.format), _Tally()
    sample = [store.get(place, numbers[each]) for each in spread(len(numbers), MOST_FELLOWS)]
    fellows, conventions, copies = Fellows(sample), Conventions(sample), Copies()
    findings = list(map(not_read, dataset.problems))
    shared: dict[tuple[str, str], Finding] = {}
    cameras: dict[str, None] = {}
    for episode, neighbours in _with_neighbours(store.get(place, number) for number in numbers):
        own = [*judge_episode(episode, neighbours, fellows, conventions), *copies.judge(episode)]
        for found in filter(is_dataset_wide, own):
            first = shared.get((found.code, found.key))
            shared[found.code, found.key] = replace(first, count=first.count + 1) if first else found
        findings += [found for found in own if not is_dataset_wide(found)]
        findings += [
            finding(each.code, each.message, severity="warning") for each in episode.remarks if each.is_dataset_wide
        ]
        result.episodes.append(episode.name)
        result.frames.append(max((max(each.frames, each.rows or 0) for each in episode.streams.values()), default=0))
        tally.add(episode, fellows)
        cameras.update(dict.fromkeys(episode.streams))
    unsound = {found.episode for found in findings if found.severity == "error" or found.code == "not-read"}
    result.sound_episodes = [name for name in result.episodes if name not in unsound]
    findings = [
        *of_groups(findings, result.episodes),
        *findings,
        *of_statistics(fellows),
        *first_cameras.judge(dataset.name, fellows),
    ]
    findings += [*shared.values(), *conventions.remarks()]
    if settings.must_rerender and tally.rerendered < tally.episodes:
        why = next((why for why, _ in tally.not_rerendered.most_common(1)), "it holds no model")
        message = (
            f"{counted(tally.episodes - tally.rerendered, 'episode was', 'episodes were')} not rendered again: {why}"
        )
        findings.append(finding("incomplete", message, severity="warning", fix="Mend that, or pass --rerender 0."))
    result.cameras, result.checked = list(cameras), list(tally.checked())
    result.not_checked = list(tally.not_checked(settings))
    return result, [replace(found, dataset=dataset.name) for found in findings]
