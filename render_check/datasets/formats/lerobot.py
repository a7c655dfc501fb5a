"""LeRobot v2.0, v2.1 and v3.0, with videos or with pictures in its tables."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
from functools import partial
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from render_check.datasets.arrays import find_state, is_slot
from render_check.datasets.decoding import decode_pictures, is_jpeg
from render_check.datasets.format import Entry, Episode, Format, Remark, StoredCamera, Unreadable, check_file
from render_check.datasets.stretches import Clip, settle
from render_check.datasets.video_frames import seconds_of, video_at
from render_check.frames.kinds import kind_from_name
from render_check.frames.pixels import Array

_Listed = Iterator["tuple[int, str, dict[str, Clip]]"]


def _inside(root: Path, template: str, **fields: Any) -> str:
    # Only plain fields, since a template comes with the dataset and format() can reach into objects.
    if any(mark in field.partition("}")[0] for field in template.split("{")[1:] for mark in ".["):
        raise Unreadable(f"the path {template!r} in meta/info.json is not understood")
    return str(root / template.format(**fields))


def _list(root: Path, _files: list[Path]) -> Iterator[Entry]:
    try:
        yield from _entries(root)
    except (KeyError, TypeError, ValueError) as error:
        raise Unreadable(f"a file in {root / 'meta'} is not as LeRobot writes it: {error!r}") from error


def _entries(root: Path) -> Iterator[Entry]:
    check_file(root / "meta/info.json")
    info = json.loads((root / "meta/info.json").read_bytes())
    version = info.get("codebase_version")
    if version not in ("v2.0", "v2.1", "v3.0"):
        raise Unreadable(f"it is LeRobot {version}, and only v2.0, v2.1 and v3.0 can be read")
    features = {key: each for key, each in info["features"].items() if each["dtype"] in ("video", "image")}
    videos = [key for key, each in features.items() if each["dtype"] == "video"]
    kinds = {key: _kind(key, each) for key, each in features.items()}
    shared = {"root": str(root), "fps": info["fps"], "kinds": kinds, "statistics": _statistics(root, list(features))}
    listed, problem = [], None
    try:
        for each in (_episodes_v3 if version == "v3.0" else _episodes_v2)(root, info, videos):
            listed.append(each)
    except Exception as error:  # the episodes before it are still scanned
        problem = error
    every = [clip for _, _, clips in listed for clip in clips.values()]
    settle(every, 1.5 / info["fps"])
    unused = [] if problem else sorted(set(map(str, _visible(root, "videos/**/*.mp4"))) - {each.file for each in every})
    for index, table, clips in listed:
        where = {**shared, "clips": {key: vars(each) for key, each in clips.items()}, "unused": unused}
        yield Entry(index, (table, *(each.file for each in clips.values())), where)
        unused = []
    if problem:
        raise problem
    if len(listed) < info.get("total_episodes", 0):
        raise Unreadable(f"meta/info.json says {info['total_episodes']} episodes, and only {len(listed)} are listed")


def _visible(root: Path, pattern: str) -> list[Path]:
    """macOS puts a `._` file beside each file that it copies to another kind of disk."""
    return sorted(each for each in root.glob(pattern) if not each.name.startswith("."))


def _kind(key: str, feature: dict[str, Any]) -> str:
    details = {**(feature.get("video_info") or {}), **(feature.get("info") or {})}
    is_depth = details.get("is_depth_map") or details.get("video.is_depth_map")
    return "depth" if is_depth else kind_from_name(key) or "colour"


def _statistics(root: Path, keys: list[str]) -> dict[str, list[float]]:
    """By camera, the means and then the deviations of its channels."""
    stored = json.loads(path.read_bytes()) if (path := root / "meta/stats.json").is_file() else {}
    usable = (key for key in keys if {"mean", "std"} <= set(stored.get(key) or ()))
    return {
        key: [*map(float, np.ravel(stored[key]["mean"])), *map(float, np.ravel(stored[key]["std"]))] for key in usable
    }


def _episodes_v2(root: Path, info: Any, videos: list[str]) -> _Listed:
    check_file(listing := root / "meta/episodes.jsonl")
    for line in filter(bytes.strip, listing.read_bytes().splitlines()):
        index = json.loads(line)["episode_index"]
        path = partial(_inside, root, episode_index=index, episode_chunk=index // info["chunks_size"])
        clips = {key: Clip(index, path(info["video_path"], video_key=key)) for key in videos}
        yield index, path(info["data_path"]), clips


def _episodes_v3(root: Path, info: Any, videos: list[str]) -> _Listed:
    import pyarrow.parquet as pq

    def path(template: str, row: dict[str, Any], part: str, **more: str) -> str:
        numbers = {name: row[f"{part}/{name}"] for name in ("chunk_index", "file_index")}
        return _inside(root, template, **numbers, **more)

    def clip(row: dict[str, Any], key: str) -> Clip:
        start, end = (row[f"videos/{key}/{each}_timestamp"] for each in ("from", "to"))
        return Clip(row["episode_index"], path(info["video_path"], row, f"videos/{key}", video_key=key), start, end)

    for file in _visible(root, "meta/episodes/*/*.parquet"):
        check_file(file)
        listing = pq.ParquetFile(file)
        columns = [
            each for each in listing.schema_arrow.names if each.startswith(("episode_index", "data/", "videos/"))
        ]
        for row in listing.read(columns, use_threads=False).to_pylist():
            yield row["episode_index"], path(info["data_path"], row, "data"), {key: clip(row, key) for key in videos}


class _Table:
    """One file of rows. Each episode's are found by their own column, as the ranges in the metadata have been wrong."""

    def __init__(self, path: str, *_stamp: int) -> None:
        import pyarrow.parquet as pq

        self._file = file = pq.ParquetFile(path)
        self.names = file.schema_arrow.names
        numbers = [
            name for name in self.names if name.startswith(("observation.state", "state", "action", "timestamp"))
        ]
        self._numbers = file.read([*numbers, "episode_index"], use_threads=False)
        episodes = self._numbers["episode_index"].to_numpy()
        self._order = np.argsort(episodes, kind="stable")
        self._sorted = episodes[self._order]
        self._starts = np.cumsum([0, *(file.metadata.row_group(each).num_rows for each in range(file.num_row_groups))])

    def rows_of(self, episode: Any) -> Array:
        return np.asarray(self._order[self._sorted.searchsorted(episode) : self._sorted.searchsorted(episode, "right")])

    def numbers(self, rows: Array) -> dict[str, Array]:
        own = self._numbers.slice(rows[0], rows[-1] - rows[0] + 1).take(rows - rows[0])
        return {name: np.array(own[name].to_pylist()) for name in own.column_names}

    def pictures(self, rows: Array, key: str, root: str) -> Iterator[bytes]:
        for group in np.unique(self._starts.searchsorted(rows, "right") - 1).tolist():
            first = self._starts[group]
            for batch in self._file.iter_batches(256, [group], [key], use_threads=False):
                for picture in batch[key].take(rows[(rows >= first) & (rows < first + len(batch))] - first).to_pylist():
                    yield (picture and (picture["bytes"] or Path(root, picture["path"]).read_bytes())) or b""
                if (first := first + len(batch)) > rows[-1]:
                    return


# A worker's episodes follow each other, and mostly share one file.
_table = functools.lru_cache(maxsize=1)(_Table)


@contextlib.contextmanager
def _open(entry: Entry) -> Iterator[Episode]:
    check_file(path := entry.files[0])
    status, where = os.stat(path), entry.where
    table = _table(path, status.st_size, status.st_mtime_ns)
    if not len(rows := table.rows_of(entry.name)):
        raise Unreadable(f"{path} has no row of this episode")
    numbers = table.numbers(rows)
    times = np.ravel(numbers["timestamp"]) if "timestamp" in numbers else np.arange(len(rows)) / where["fps"]
    episode = Episode({}, *find_state(numbers, len(rows)))
    for key, kind in where["kinds"].items():
        if kind == "segmentation":
            episode.not_scanned.append(key)
            continue
        details = {"rows": len(rows), "is_slot": is_slot(key), "kind": kind, "statistics": where["statistics"].get(key)}
        if key in where["clips"]:
            read = _video(episode, key, Clip(**where["clips"][key]), times.astype(float), where["fps"], kind)
            episode.cameras[key] = StoredCamera(read, lossy=True, is_timed=True, **details)
        else:
            contents = partial(table.pictures, rows, key, where["root"])
            episode.cameras[key] = StoredCamera(partial(_decoded, contents, kind), is_jpeg(next(contents())), **details)
    if unused := where["unused"]:
        message = f"no episode uses {len(unused):,} of the videos, such as {unused[0]}"
        episode.remarks.append(Remark("unused-video", "", message, is_dataset_wide=True))
    yield episode


def _video(episode: Episode, key: str, clip: Clip, times: Array, fps: float, kind: str) -> Any:
    """As LeRobot's loader takes them: by the clip's start and each row's timestamp, and never by the clip's end."""
    if (np.diff(times) < 0).any() or not np.isfinite(times).all():
        raise Unreadable("its timestamps do not rise")
    if clip.shared_with is not None:
        message = f"its stretch of {clip.file} is also that of episode {clip.shared_with}"
        episode.remarks.append(Remark("wrong-video", key, message, is_error=True))
    # A video that does not open is reported when it is read.
    with contextlib.suppress(Exception):
        surplus = round(((clip.next_start or seconds_of(clip.file)) - clip.start - times[-1]) * fps) - 1
        if surplus > 1 and clip.shared_with is None:
            message = f"the video goes on for {surplus:,} frames after the table's last row"
            episode.remarks.append(Remark("unused-video", key, message))
    end = (clip.next_start or math.inf) - 0.5 / fps
    return partial(video_at, clip.file, clip.start + times, 0.5 / fps, end, is_depth=kind == "depth")


def _decoded(contents: Any, kind: str) -> Any:
    return decode_pictures(contents(), is_depth=kind == "depth")


ROWS = (Format("LeRobot", ("pyarrow", "av"), lambda path: (path / "meta/info.json").is_file(), _list, _open),)
