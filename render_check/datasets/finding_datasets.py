"""From the paths that the user gives to the datasets in them, and their episodes."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from render_check.datasets.format import Entry, Format, check_file, in_number_order
from render_check.datasets.formats import all_formats
from render_check.datasets.hub_cache import local_path
from render_check.datasets.libraries import describe_error, require_installed
from render_check.files import MAX_WALKED, identity
from render_check.findings import InputError
from render_check.wording import counted

MOST_EPISODES = 1_000_000
_RECORDING = re.compile(
    r"\.(mcap|bag|db3|tar|tgz|gz|zip|array_?record.*|tfrecords?|npy|pkl|pickle|parquet|rrd|lmdb|mdb|svo2?)"
)
# A smaller file of those kinds holds settings or statistics.
_LEAST_BYTES = 64_000


@dataclass
class Dataset:
    # As the reports give it: the path as it was typed, with the split if there are several.
    name: str
    path: Path
    format: str
    entries: list[Entry] = field(default_factory=list)
    # Why some or all of it cannot be read.
    problems: list[str] = field(default_factory=list)


def find_datasets(paths: list[Path], *, absolute: bool = False) -> list[Dataset]:
    """With `absolute`, the episodes can be read from any working folder."""
    datasets, seen = [], set()
    for root in map(local_path, paths):
        if not root.exists():
            raise InputError(f"{root} does not exist")
        gathered: dict[tuple[str, Path], list[Path]] = {}
        problems: list[str] = []
        unknown: list[Path] = []
        for kind, path in _recognised(root, problems, unknown):
            home = {"alone": path, "folder": path.parent, "tree": root}[kind.gathers] if path != root else root
            gathered.setdefault((kind.name, home), []).append(path)
        found = [each for (name, home), files in gathered.items() for each in _listed(name, home, files, absolute)]
        if found and unknown:
            suffixes = ", ".join(sorted({each.suffix for each in unknown}))
            problems.append(
                f"{counted(len(unknown), 'file')} may be of an unknown format ({suffixes}), such as {unknown[0]}"
            )
        found += [Dataset(str(root), root, "folder", [], problems)] if problems else []
        if not found:
            names = ", ".join(each.name for each in all_formats().values())
            raise InputError(f"{root} holds no dataset of a known format; those are {names}")
        for each in found:
            if (key := (identity(each.path), each.format, each.name[len(str(each.path)) :])) not in seen:
                seen.add(key)
                datasets.append(each)
    if sum(len(each.entries) for each in datasets) > MOST_EPISODES:
        raise InputError(f"that is past the limit of {MOST_EPISODES:,} episodes; scan a part of it at a time")
    return datasets


def _recognised(root: Path, problems: list[str], unknown: list[Path]) -> Iterator[tuple[Format, Path]]:
    waiting, entered, count = [root], set(), 0
    while waiting:
        path = waiting.pop()
        if not (path.is_dir() or path.is_file() or not path.exists()):
            continue  # a pipe would never end
        if kind := next((each for each in all_formats().values() if each.recognises(path)), None):
            yield kind, path
        elif path.is_file():
            unknown += [path] * bool(_RECORDING.fullmatch(path.suffix.lower()) and path.stat().st_size > _LEAST_BYTES)
        elif path.is_dir() and identity(path) not in entered:
            entered.add(identity(path))
            try:
                names = [name for name in os.listdir(path) if name[0] != "." and name != "render-check-out"]
            except OSError as error:
                problems.append(f"cannot read {path}: {error.strerror}")
                continue
            if (count := count + len(names)) > MAX_WALKED:
                raise InputError(f"{root} is past the limit of {MAX_WALKED:,} files and folders")
            waiting += [path / name for name in sorted(names, key=in_number_order, reverse=True)]


def _listed(name: str, home: Path, files: list[Path], absolute: bool) -> list[Dataset]:
    kind, entries, problems = all_formats()[name], [], []
    try:
        require_installed(kind.needs)
        if kind.gathers == "alone" and not home.is_dir():
            check_file(home)
        place = Path.absolute if absolute else Path
        for entry in kind.list_episodes(place(home), list(map(place, files))):
            entries.append(entry)
            if len(entries) > MOST_EPISODES:
                break
    except Exception as error:  # each library has errors of its own for a damaged file
        problems.append(describe_error(error, kind.needs))
    if not entries and not problems and kind.gathers != "tree":
        problems.append("it holds no episode")
    splits = list(dict.fromkeys(entry.split for entry in entries)) or [""] * bool(problems)
    return [
        Dataset(
            str(home) + f":{split}" * (len(splits) > 1),
            home,
            name,
            [entry for entry in entries if entry.split == split],
            problems if split == splits[-1] else [],
        )
        for split in splits
    ]
