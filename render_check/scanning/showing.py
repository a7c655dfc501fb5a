"""Fetching the pictures that go with a scan's first findings."""

from __future__ import annotations

from typing import Any

from render_check.datasets.finding_datasets import Dataset
from render_check.findings import Finding
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Timeouts
from render_check.scanning.jobs import TIMEOUT
from render_check.scanning.results import ScanResult, Shown
from render_check.scanning.store import Store
from render_check.scanning.worker import PictureRead

_MOST_SHOWN = 24


def add_evidence(result: ScanResult, datasets: list[Dataset], store: Store, launcher: Launcher) -> None:
    """A dataset that cannot be read from here gets no pictures."""
    places = {dataset.name: place for place, dataset in enumerate(datasets) if dataset.entries}
    framed = [each for each in enumerate(result.findings) if each[1].first is not None and each[1].dataset in places]
    wanted: list[Any] = []
    plans = []
    for index, found in sorted(framed, key=lambda each: each[1].severity)[:_MOST_SHOWN]:
        place = places[found.dataset]
        dataset, judged = datasets[place], result.datasets[place]
        numbers = dict(zip(judged.episodes, store.numbers(place)))
        number, first, last = numbers[found.episode], found.first or 0, found.last or 0  # type: ignore[index]
        frame, drawn = (first + last) // 2, store.get(place, number).streams[found.key].drawn
        good, caption = (number, 0), ""
        if drawn and first <= drawn[0] <= last:
            frame, caption = drawn[0], "Its state, rendered again"
        elif (spare := _spare_frame(found, result.findings, judged.frames[judged.episodes.index(found.episode)])) >= 0:  # type: ignore[arg-type]
            good, caption = (number, spare), f"Frame {spare}, which is sound"
        elif other := [name for name in judged.sound_episodes if name != found.episode][:1]:
            good, caption = (numbers[other[0]], 0), f"Frame 0 of episode {other[0]}, which is sound"
        plans.append((index, frame, drawn[1] if drawn and drawn[0] == frame and caption[:3] == "Its" else "", caption))
        wanted += [(dataset.format, dataset.entries[at], found.key, its) for at, its in ((number, frame), good)]
    if not wanted:
        return
    outcome = launcher.run("render_check.scanning.worker:read_pictures", wanted, Timeouts(TIMEOUT))
    outcome.discard()
    read = {each.number: each.picture for each in outcome.of(PictureRead)}
    for turn, (index, frame, picture, caption) in enumerate(plans):
        if observed := read.get(2 * turn):
            good_picture = picture or (read.get(2 * turn + 1, "") if caption else "")
            result.evidence.append(Shown(index, frame, observed, good_picture, caption))


def _spare_frame(found: Finding, findings: list[Finding], frames: int) -> int:
    """A frame next to the finding's that no finding covers, or -1."""
    stream = found.dataset, found.episode, found.key
    ranges = [(each.first, each.last) for each in findings if (each.dataset, each.episode, each.key) == stream]
    for frame in ((found.first or 0) - 1, (found.last or 0) + 1):
        if 0 <= frame < frames and not any((first or 0) <= frame <= (last or 0) for first, last in ranges):
            return frame
    return -1
