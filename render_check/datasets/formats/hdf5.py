"""HDF5: a group for each episode, as robomimic, LIBERO and Minari write it, or a file for each, as ALOHA does."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from render_check.datasets.arrays import episode_of
from render_check.datasets.format import Entry, Episode, Format, StoredScene, check_file, in_number_order

_SUFFIXES = (".hdf5", ".h5", ".hdf")
_OBSERVATIONS = re.compile(r"(obs|observations?)/(images/)?")


def _open_file(path: Path | str) -> Any:
    import h5py

    check_file(path)
    # A lock would fail on many network disks, and would keep the recorder out.
    return h5py.File(path, "r", locking=False)


def _groups(file: Any) -> list[str]:
    top = file["data"] if hasattr(file.get("data"), "keys") else file
    numbered = (name for name in top if name[-1].isdigit() and hasattr(top.get(name), "keys"))
    return [f"{top.name}/{name}".lstrip("/") for name in sorted(numbered, key=in_number_order)]


def _is_one_episode(path: Path) -> bool:
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        return False
    try:
        with _open_file(path) as file:
            return not _groups(file) and "data" not in file
    except Exception:  # it is reported when it is read
        return bool(re.fullmatch(r"episode_?\d+", path.stem))


def list_groups(path: Path, _files: list[Path]) -> Iterator[Entry]:
    with _open_file(path) as file:
        for group in _groups(file):
            has_model = "model_file" in file[group].attrs and "states" in file[group]
            yield Entry(group.rpartition("/")[2], (str(path),), {"group": group}, has_model)


@contextlib.contextmanager
def open_group(entry: Entry) -> Iterator[Episode]:
    with _open_file(entry.files[0]) as file:
        group, arrays = file[entry.where.get("group", "/")], {}

        def note(name: str, item: Any) -> None:
            if hasattr(item, "dtype") and not name.startswith(("infos/", "env_states/")):
                arrays[_OBSERVATIONS.sub("", name, 1) if _OBSERVATIONS.match(name) else name] = item

        group.visititems(note)
        episode = episode_of(arrays, blue_first=bool(file.attrs.get("compress", False)))
        if entry.has_model:
            episode.scene = _scene(group, arrays)
        yield episode


def _scene(group: Any, arrays: dict[str, Any]) -> StoredScene:
    model = group.attrs["model_file"]
    is_libero = not {"problem_info", "bddl_file_name"}.isdisjoint(group.parent.attrs)
    arm = np.asarray(arrays["joint_states"]) if is_libero and "joint_states" in arrays else None
    return StoredScene(
        np.asarray(group["states"]), model.decode() if isinstance(model, bytes) else model, is_libero, arm
    )


ROWS = (
    Format(
        "ALOHA",
        ("h5py",),
        _is_one_episode,
        lambda _path, files: [Entry(file.stem, (str(file),)) for file in files],
        open_group,
        gathers="folder",
    ),
    Format(
        "robomimic or LIBERO",
        ("h5py",),
        lambda path: path.suffix.lower() in _SUFFIXES and path.name != "main_data.hdf5" and not path.is_dir(),
        list_groups,
        open_group,
    ),
)
