"""diffusion-policy's replay buffer: zarr arrays of all steps, and the ends of the episodes."""

from __future__ import annotations

import contextlib
import importlib.util
from pathlib import Path
from typing import Any, Iterator

from render_check.datasets.arrays import Rows, episode_of
from render_check.datasets.format import Entry, Episode, Format, Unreadable


@contextlib.contextmanager
def _group(path: Path | str) -> Iterator[Any]:
    import zarr

    if importlib.util.find_spec("imagecodecs"):
        importlib.import_module("imagecodecs.numcodecs").register_codecs(verbose=False)
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(zarr.storage.ZipStore(path, mode="r")) if Path(path).is_file() else str(path)
        try:
            yield zarr.open_group(store, mode="r")
        except ValueError as error:
            if "imagecodecs" in str(error):
                raise Unreadable("its pictures are compressed with imagecodecs; pip install imagecodecs") from error
            raise


def _without_pickle(array: Any) -> Any:
    codecs = getattr(array, "metadata", None) or (array.filters, array.compressor)
    if "pickle" in repr(codecs).lower():
        raise Unreadable(f"{array.name} is stored as a pickle, which is never opened")
    return array


def _list(path: Path, _files: list[Path]) -> Iterator[Entry]:
    with _group(path) as root:
        ends = [int(end) for end in _without_pickle(root["meta/episode_ends"])[:]]
    for index, (start, stop) in enumerate(zip([0, *ends], ends)):
        yield Entry(index, (str(path),), {"start": start, "stop": stop})


@contextlib.contextmanager
def _open(entry: Entry) -> Iterator[Episode]:
    start, stop = entry.where["start"], entry.where["stop"]
    with _group(entry.files[0]) as root:
        arrays = {key: _without_pickle(array) for key, array in root["data"].arrays() if array.dtype.kind in "fiu"}
        if short := [key for key, array in sorted(arrays.items()) if array.shape[0] < stop]:
            raise Unreadable(f"data/{short[0]} ends before this episode does")
        yield episode_of({key: Rows(array, start, stop) for key, array in sorted(arrays.items())})


def _recognises(path: Path) -> bool:
    return (path / "meta/episode_ends").is_dir() or path.name.lower().endswith(".zarr.zip")


ROWS = (Format("diffusion-policy zarr", ("zarr",), _recognises, _list, _open),)
