"""Minari, with its HDF5 or its Arrow storage."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from render_check.datasets.arrays import episode_of
from render_check.datasets.format import Entry, Episode, Format, check_file, in_number_order
from render_check.datasets.formats import hdf5

_HDF5 = "main_data.hdf5"


def _storage(path: Path) -> Path:
    return path / "data" if (path / "data").is_dir() else path


def _main_file(path: Path) -> Path:
    return path if path.name == _HDF5 else _storage(path) / _HDF5


def _arrow_files(path: Path) -> list[Path]:
    files = (file for suffix in ("arrow", "parquet") for file in _storage(path).glob(f"[0-9]*/part-0.{suffix}"))
    return sorted(files, key=in_number_order)


def _list_arrow(path: Path, _files: list[Path]) -> Iterator[Entry]:
    space = json.loads(json.loads((_storage(path) / "metadata.json").read_bytes())["observation_space"])
    return (Entry(int(file.parent.name), (str(file),), {"space": space}) for file in _arrow_files(path))


def _arrays(name: str, column: Any, space: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    import pyarrow as pa

    if pa.types.is_struct(column.type):
        parts = space.get("subspaces", {})
        for place, (field, inner) in enumerate(zip(column.type, column.flatten())):
            part = parts[place] if isinstance(parts, list) else parts.get(field.name, {})
            yield from _arrays(f"{name}/{field.name}".replace("observations/", "", 1), inner, part)
    elif pa.types.is_fixed_size_list(column.type):
        yield name, column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), *space.get("shape", [-1]))
    else:
        yield name, np.asarray(column.to_numpy(zero_copy_only=False))


@contextlib.contextmanager
def _open_arrow(entry: Entry) -> Iterator[Episode]:
    from pyarrow import dataset

    check_file(file := entry.files[0])
    table = dataset.dataset(file, format=Path(file).suffix[1:]).to_table(["observations", "actions"])
    spaces = {"observations": entry.where["space"], "actions": {}}
    columns = (_arrays(name, table[name].combine_chunks(), space) for name, space in spaces.items())
    yield episode_of({key: array for column in columns for key, array in column})


ROWS = (
    Format(
        "Minari",
        ("h5py",),
        lambda path: _main_file(path).is_file(),
        lambda path, files: hdf5.list_groups(_main_file(path), files),
        hdf5.open_group,
    ),
    Format(
        "Minari in Arrow",
        ("pyarrow",),
        lambda path: (_storage(path) / "metadata.json").is_file() and bool(_arrow_files(path)),
        _list_arrow,
        _open_arrow,
    ),
)
