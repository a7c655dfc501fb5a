"""What a shard's report carries so that `merge` can judge all the episodes together, and that merging."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any, Iterable

from render_check.datasets.finding_datasets import Dataset, find_datasets
from render_check.documents import Document, refusing_damage
from render_check.findings import Finding, InputError, finding
from render_check.scanning.settings import Settings
from render_check.scanning.store import Store
from render_check.scanning.summary import EpisodeSummary


def shard_field(shard: tuple[int, int], datasets: list[Dataset], settings: Settings, store: Store) -> dict[str, Any]:
    return {
        "index": shard[0],
        "count": shard[1],
        "settings": asdict(settings),
        "datasets": [
            {
                "name": each.name,
                "path": str(each.path),
                "format": each.format,
                "episodes": len(each.entries),
                "problems": each.problems,
            }
            for each in datasets
        ],
        "summaries": [
            [store.get(place, number).to_json() for number in store.numbers(place)] for place in range(len(datasets))
        ],
    }


def gather(reports: Iterable[tuple[str, Document]], store: Store) -> tuple[list[Dataset], Settings, list[Finding]]:
    """Put the shards' summaries into the store. The findings are about shards that are missing."""
    plan, seen = None, set()
    for name, document in reports:
        with refusing_damage(name):
            if not document["complete"]:
                continue
            if not (shard := document.get("shard")):
                raise InputError(f"{name} is of a whole scan, and only those made with --shard can be merged")
            own = shard["count"], shard["settings"], shard["datasets"]
            if own != (plan := plan or own):
                raise InputError(f"{name} is a shard of another scan: its paths, options or number of shards differ")
            seen.add(shard["index"])
            for place, summaries in enumerate(shard["summaries"]):
                for summary in summaries:
                    store.add(place, EpisodeSummary.from_json(summary).to_json())
    if plan is None:
        raise InputError("none of these shards has finished")
    count, settings, described = plan
    missing = ", ".join(str(index) for index in range(count) if index not in seen)
    gaps = [finding("incomplete", f"no finished report of shard {missing} of {count}", severity="warning")]
    return list(map(_dataset, described)), Settings(**settings), gaps if missing else []


def _dataset(described: dict[str, Any]) -> Dataset:
    """With its entries if it can be read from here, so that the page can show its frames."""
    dataset = Dataset(described["name"], Path(described["path"]), described["format"], [], described["problems"])
    for each in find_datasets([dataset.path]) if dataset.path.exists() and described["episodes"] else ():
        if each.name == dataset.name and len(each.entries) == described["episodes"]:
            dataset.entries = each.entries
    return dataset
