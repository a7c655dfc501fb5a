"""A whole scan, from the paths to the result."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Callable, Literal

from render_check.datasets.finding_datasets import Dataset, find_datasets
from render_check.envs.spec import parse_model
from render_check.findings import InputError
from render_check.scanning.concluding import conclude
from render_check.scanning.dataset_verdicts import FirstCameras
from render_check.scanning.jobs import Engine, LocalEngine, start_launcher
from render_check.scanning.results import ScanResult
from render_check.scanning.settings import DEFAULT_RERENDER, Settings
from render_check.scanning.store import Store, place_for
from render_check.scanning.worker import Task

_MOST_DEFAULT_JOBS = 8
# Called with the episodes that are done, all of them, and a remark.
Progress = Callable[[int, int, str], None]


def default_jobs() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_DEFAULT_JOBS)


def make_settings(
    rerender: int | str | None, assets: Sequence[os.PathLike[str] | str], model: Any, skipped: Sequence[str]
) -> Settings:
    if not (rerender in (None, "all") or (isinstance(rerender, int) and rerender >= 0)):
        raise InputError(f"rerender is {rerender!r}; give a number of frames for each episode, or 'all'")
    if missing := [folder for folder in assets if not os.path.isdir(folder)]:
        raise InputError(f"{missing[0]} is not a folder of assets")
    frames = None if rerender == "all" else DEFAULT_RERENDER if rerender is None else int(rerender)
    is_asked = frames != 0 and bool(rerender or assets or model)
    source = parse_model(os.fspath(model)).source if model else ""
    return Settings(
        frames,
        is_asked,
        tuple(map(os.path.abspath, assets)),
        source,
        (skipped,) if isinstance(skipped, str) else tuple(skipped),
    )


def tasks_of(datasets: list[Dataset], shard: tuple[int, int] | None = None) -> list[Task]:
    """A shard is one stretch of them, so that it reads few of the files that episodes share."""
    tasks = [
        Task(place, number, dataset.format, entry)
        for place, dataset in enumerate(datasets)
        for number, entry in enumerate(dataset.entries)
    ]
    index, count = shard or (0, 1)
    return tasks[index * len(tasks) // count : (index + 1) * len(tasks) // count]


def scan_tasks(tasks: list[Task], settings: Settings, store: Store, engine: Engine, progress: Progress) -> int:
    """Returns how many were taken over from an earlier scan that was stopped."""
    left = store.left_to_do(tasks)
    done = [len(tasks) - len(left)]

    def on_summary(task: Task, summary: dict[str, Any]) -> None:
        store.add(task.dataset, summary)
        done[0] += 1
        progress(done[0], len(tasks), "")

    engine(left, settings, on_summary)
    return len(tasks) - len(left)


def result_of(datasets: list[Dataset], store: Store, settings: Settings) -> ScanResult:
    result, cameras = ScanResult(), FirstCameras()
    for place, dataset in enumerate(datasets):
        judged, findings = conclude(place, dataset, store, settings, cameras)
        result.datasets.append(judged)
        result.findings += findings
    return result


def scan(
    path: str | os.PathLike[str],
    *,
    rerender: int | Literal["all"] | None = None,
    assets: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    skip_cameras: Sequence[str] = (),
) -> ScanResult:
    """Find the corrupt frames in a recorded dataset. It is only read, and in other processes.

    Args:
        path: A dataset, a video, or a folder that holds several of them.
        rerender: How many frames of each episode to render again from their states: a number, 0 or "all".
        assets: A folder with the meshes and textures of the dataset's own model, if its library is not installed.
        model: An MJCF, URDF or MJB file, for a dataset that holds states and no model.
        jobs: How many processes read at once. By default, one for each core up to 8.
        skip_cameras: The keys of cameras that are not to be checked, as the policy does not use them.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs!r}; give 1 or more")
    paths, settings = [Path(path)], make_settings(rerender, [assets] if assets else [], model, skip_cameras)
    datasets = find_datasets(paths)
    launcher = start_launcher(dataset.format for dataset in datasets)
    with launcher, contextlib.closing(Store(place_for(paths, settings, None))) as store:
        scan_tasks(tasks_of(datasets), settings, store, LocalEngine(launcher, jobs or default_jobs()), lambda *_: None)
        result = result_of(datasets, store, settings)
        store.discard()
    return result
