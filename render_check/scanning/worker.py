"""The jobs of a scan. Each has a process of its own, so a decoder or a driver that crashes loses one episode."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from render_check.contexts.pinning import pin_device
from render_check.datasets.format import Entry
from render_check.datasets.formats import all_formats
from render_check.datasets.libraries import describe_error, require_working
from render_check.isolation import channel
from render_check.isolation.events import Event, Phase
from render_check.scanning.evidence import read_picture
from render_check.scanning.rerendering import rerender
from render_check.scanning.settings import Settings
from render_check.scanning.summary import EpisodeSummary
from render_check.scanning.summing_up import sum_up

RENDERING = "rendering its states again"


@dataclass(frozen=True)
class Task:
    # The dataset's place among those of the scan, and the episode's among the dataset's.
    dataset: int
    number: int
    format: str
    entry: Entry
    # Why it is not to be rendered again, if it could have been.
    not_rerendered: str = ""

    def wants_gl(self, settings: Settings) -> bool:
        return settings.rerender != 0 and not self.not_rerendered and bool(self.entry.has_model or settings.model)


@dataclass(frozen=True)
class Scanned(Event):
    summary: dict[str, Any]


@dataclass(frozen=True)
class PictureRead(Event):
    number: int
    picture: str


def scan(folder: Path, arguments: tuple[list[Task], Settings]) -> None:
    with channel.reporting(folder):
        pin_device()
        for task in arguments[0]:
            channel.emit(folder, Scanned(_scan(folder, task, arguments[1]).to_json()))


def _scan(folder: Path, task: Task, settings: Settings) -> EpisodeSummary:
    summary = EpisodeSummary(task.number, task.entry.name, not_rerendered=task.not_rerendered)
    phase, due = "reading", time.monotonic() + 1

    def on_progress() -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + 1
            channel.emit(folder, Phase(phase))

    try:
        require_working(all_formats()[task.format].needs)
        with all_formats()[task.format].open(task.entry) as episode:
            episode.cameras = {key: each for key, each in episode.cameras.items() if key not in settings.skipped}
            episode.remarks = [each for each in episode.remarks if each.key not in settings.skipped]
            sum_up(episode, summary, on_progress)
            if task.wants_gl(settings) and not summary.problems:
                channel.emit(folder, Phase(phase := RENDERING))
                rerender(episode, summary, settings, on_progress)
    except Exception as error:  # each library has errors of its own for a damaged file
        if phase == RENDERING:
            summary.not_rerendered = describe_error(error)
        else:
            summary.problems.append((None, describe_error(error)))
    return summary


def read_pictures(folder: Path, wanted: list[tuple[str, Entry, str, int]]) -> None:
    for number, arguments in enumerate(wanted):
        with channel.reporting_errors(folder):
            channel.emit(folder, PictureRead(number, read_picture(*arguments)))
