"""A scan's findings as bars along each camera's frames, for the page."""

from __future__ import annotations

import itertools
import re
from typing import Any

from render_check.documents import Document
from render_check.grouping import grouped

_MOST_DATASETS, _MOST_MARKS, _MOST_BORDERS = 60, 1500, 120
# In percent, so that one frame among a million still shows.
_LEAST_WIDTH, _LABEL_WIDTH = 0.25, 5


def timelines(document: Document) -> list[dict[str, Any]]:
    """For each dataset, with those that have findings first."""
    numbered = grouped(enumerate(document["findings"]), lambda each: each[1].get("dataset"))
    shown = {each["finding"] for each in document.get("evidence", [])}
    datasets = sorted(document.get("datasets", []), key=lambda each: each["name"] not in numbered)
    tiles = grouped(document.get("sheet", []), lambda each: each["dataset"])
    return [
        {**_timeline(each, own, shown), "sheets": _sheets(tiles.get(each["name"], []), own)}
        for each in datasets[:_MOST_DATASETS]
        for own in [numbered.get(each["name"], [])]
    ]


def _sheets(tiles: list[Any], findings: list[tuple[int, Any]]) -> dict[str, list[Any]]:
    """By camera, each tile with the gravest finding about it."""
    ordered = sorted((found for _, found in findings), key=lambda each: each["severity"], reverse=True)
    gravest = {(each["episode"], each["key"]): each for each in ordered}
    marked = (
        {**tile, "found": gravest.get((tile["episode"], tile["key"])) or gravest.get((tile["episode"], ""))}
        for tile in tiles
    )
    return grouped(marked, lambda each: each["key"])


def _timeline(dataset: dict[str, Any], findings: list[tuple[int, Any]], shown: set[int]) -> dict[str, Any]:
    lengths = {name: max(frames, 1) for name, frames in zip(dataset["episodes"], dataset["frames"])}
    starts, total = dict(zip(lengths, itertools.accumulate(lengths.values(), initial=0))), sum(lengths.values())
    marks: dict[str, list[dict[str, Any]]] = {camera: [] for camera in dataset["cameras"]}
    for index, found in sorted(findings, key=lambda each: each[1]["severity"])[:_MOST_MARKS]:
        if found["episode"] not in starts:
            continue
        first, last = found["first"] or 0, lengths[found["episode"]] - 1 if found["last"] is None else found["last"]
        mark = {
            "left": round(100 * (starts[found["episode"]] + first) / total, 3),
            "width": round(max(100 * (last - first + 1) / total, _LEAST_WIDTH), 3),
            "found": found,
            "link": index if index in shown else None,
        }
        for camera in [found["key"]] if found["key"] in marks else marks:
            marks[camera].insert(0, mark)
    borders = [round(100 * start / total, 3) for start in starts.values()][1:] if len(starts) <= _MOST_BORDERS else []
    labels: list[tuple[float, Any]] = []
    for name, start in starts.items():
        if not labels or 100 * start / total - labels[-1][0] >= _LABEL_WIDTH:
            labels.append((round(100 * start / total, 3), re.sub(r"^\D+(?=\d+$)", "", str(name))))
    return {**dataset, "marks": marks, "borders": borders, "labels": labels}
