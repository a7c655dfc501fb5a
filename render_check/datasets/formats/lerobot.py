"""LeRobot v2.0, v2.1 and v3.0, with videos or with pictures in its tables."""

from __future__ import annotations

import contextlib
import json
import math
from functools import partial
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from render_check.datasets.arrays import find_state, is_colour
from render_check.datasets.decoding import decode_pictures, decode_video, is_jpeg
from render_check.datasets.format import Entry, Episode, Format, StoredCamera, Unreadable, check_file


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
    keys = {
        kind: [key for key, each in info["features"].items() if each["dtype"] == kind] for kind in ("video", "image")
    }
    count = 0
    for index, table, videos in (_episodes_v3 if version == "v3.0" else _episodes_v2)(root, info, keys["video"]):
        count += 1
        where = {"videos": videos, "images": keys["image"], "root": str(root)}
        yield Entry(index, (table, *(video[0] for video in videos.values())), where)
    if count < info.get("total_episodes", 0):
        raise Unreadable(f"meta/info.json says {info['total_episodes']} episodes, and only {count} are listed")


def _episodes_v2(root: Path, info: Any, videos: list[str]) -> Iterator[tuple[int, str, dict[str, Any]]]:
    check_file(listing := root / "meta/episodes.jsonl")
    for line in filter(bytes.strip, listing.read_bytes().splitlines()):
        index = json.loads(line)["episode_index"]
        path = partial(_inside, root, episode_index=index, episode_chunk=index // info["chunks_size"])
        yield index, path(info["data_path"]), {key: [path(info["video_path"], video_key=key)] for key in videos}


def _episodes_v3(root: Path, info: Any, videos: list[str]) -> Iterator[tuple[int, str, dict[str, Any]]]:
    import pyarrow.parquet as pq

    def path(template: str, row: dict[str, Any], part: str, **more: str) -> str:
        return _inside(
            root, template, chunk_index=row[f"{part}/chunk_index"], file_index=row[f"{part}/file_index"], **more
        )

    def video(row: dict[str, Any], key: str) -> list[Any]:
        # Half a frame early, so that no rounding of a timestamp moves a frame into the next episode.
        times = (row[f"videos/{key}/{end}_timestamp"] - 0.5 / info["fps"] for end in ("from", "to"))
        return [path(info["video_path"], row, f"videos/{key}", video_key=key), *times]

    for file in sorted(root.glob("meta/episodes/*/*.parquet")):
        check_file(file)
        listing = pq.ParquetFile(file)
        columns = [
            name for name in listing.schema_arrow.names if name.startswith(("episode_index", "data/", "videos/"))
        ]
        for row in listing.read(columns, use_threads=False).to_pylist():
            yield row["episode_index"], path(info["data_path"], row, "data"), {key: video(row, key) for key in videos}


def _batches(file: Any, episode: Any, columns: list[str]) -> Iterator[Any]:
    """The episode's rows, by its own column: the ranges in the metadata have been wrong."""
    import pyarrow.compute as pc

    indexes = [
        file.read_row_group(group, ["episode_index"], use_threads=False)[0] for group in range(file.num_row_groups)
    ]
    groups = [group for group, column in enumerate(indexes) if pc.any(pc.equal(column, episode)).as_py()]
    for batch in file.iter_batches(256, groups, [*columns, "episode_index"], use_threads=False) if groups else ():
        if (mine := batch.filter(pc.equal(batch["episode_index"], episode))).num_rows:
            yield mine


def _pictures(file: Any, entry: Entry, key: str) -> Iterator[bytes]:
    for batch in _batches(file, entry.name, [key]):
        for picture in batch[key].to_pylist():
            yield (picture and (picture["bytes"] or Path(entry.where["root"], picture["path"]).read_bytes())) or b""


@contextlib.contextmanager
def _open(entry: Entry) -> Iterator[Episode]:
    import pyarrow.parquet as pq

    check_file(entry.files[0])
    with open(entry.files[0], "rb") as opened:
        file = pq.ParquetFile(opened)
        names = [name for name in file.schema_arrow.names if name not in entry.where["images"]]
        wanted = [name for name in names if name.startswith(("observation.state", "state", "action"))]
        batches = list(_batches(file, entry.name, wanted))
        if not (rows := sum(batch.num_rows for batch in batches)):
            raise Unreadable(f"{entry.files[0]} has no row of this episode")
        tables = {name: np.array([row for batch in batches for row in batch[name].to_pylist()]) for name in wanted}
        episode = Episode({}, *find_state(tables))
        for key, (video, *times) in entry.where["videos"].items():
            episode.cameras[key] = StoredCamera(
                partial(decode_video, video, *times or (0, math.inf)), True, rows, _is_slot(key)
            )
        for key in entry.where["images"]:
            read = partial(_pictures, file, entry, key)
            episode.cameras[key] = StoredCamera(partial(_decoded, read), is_jpeg(next(read())), rows, _is_slot(key))
        episode.not_scanned = [key for key in episode.cameras if not is_colour(key)]
        episode.cameras = {key: camera for key, camera in episode.cameras.items() if is_colour(key)}
        yield episode


def _decoded(read: Any) -> Any:
    return decode_pictures(read())


def _is_slot(key: str) -> bool:
    """As in the datasets that were converted from RLDS."""
    return key.rstrip("0123456789").endswith("image_")


ROWS = (Format("LeRobot", ("pyarrow", "av"), lambda path: (path / "meta/info.json").is_file(), _list, _open),)
