"""Sharing a scan's episodes out over a Ray cluster, whose nodes must all see the dataset under the same path."""

from __future__ import annotations

import threading
from typing import Any

from render_check.cluster.ray_engine import POLL_SECONDS, connect
from render_check.findings import CannotCheck
from render_check.isolation.launcher import Cancelled
from render_check.scanning.jobs import LocalEngine, OnSummary, batches, start_launcher
from render_check.scanning.settings import Settings
from render_check.scanning.summary import EpisodeSummary
from render_check.scanning.worker import Task

# What is scanned comes back only with its batch, and is lost with it.
_LEAST_BATCHES_FOR_A_CORE = 2


def scan_here(tasks: list[Task], settings: Settings) -> list[dict[str, Any]]:
    summaries: list[dict[str, Any]] = []
    with start_launcher(task.format for task in tasks) as launcher:
        LocalEngine(launcher, 1)(tasks, settings, lambda _task, summary: summaries.append(summary))
    return summaries


class RayEngine:
    def __init__(self, address: str, cancelled: threading.Event) -> None:
        self._address, self._cancelled = address, cancelled

    def __call__(self, tasks: list[Task], settings: Settings, on_summary: OnSummary) -> None:
        ray, pending = connect(self._address, cancelled=self._cancelled), {}
        try:
            resources = ray.cluster_resources()
            if not (cores := int(resources.get("CPU", 0))):
                raise CannotCheck("the Ray cluster has no cores to scan with")
            for batch in batches(tasks, cores * _LEAST_BATCHES_FOR_A_CORE):
                # A task draws only on a GPU that Ray has given it, and four at most share one.
                gpus = 0.25 * bool(resources.get("GPU") and any(task.wants_gl(settings) for task in batch))
                job = ray.remote(scan_here).options(
                    name="render-check scan", num_gpus=gpus, scheduling_strategy="SPREAD"
                )
                pending[job.remote(batch, settings)] = batch
            while pending:
                if self._cancelled.is_set():
                    raise Cancelled
                for ready in ray.wait(list(pending), timeout=POLL_SECONDS)[0]:
                    batch = pending.pop(ready)
                    try:
                        summaries = ray.get(ready)
                    except ray.exceptions.RayError as error:
                        why = f"its Ray task failed: {str(error).strip().splitlines()[-1]}"
                        summaries = [
                            EpisodeSummary(t.number, t.entry.name, problems=[(None, why)]).to_json() for t in batch
                        ]
                    for task, summary in zip(batch, summaries):
                        on_summary(task, summary)
        finally:
            for reference in pending:
                ray.cancel(reference, force=True)
            ray.shutdown()
