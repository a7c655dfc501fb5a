"""HDF5: a group for each episode, as robomimic, LIBERO and Minari write it, or a file for each, as ALOHA does."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import re
from pathlib import Path
from typing import Any, Iterator
from xml.etree import ElementTree

import numpy as np

from render_check.datasets.arrays import episode_of
from render_check.datasets.format import Entry, Episode, Format, StoredScene, Unreadable, check_file, in_number_order

_SUFFIXES = (".hdf5", ".h5", ".hdf")
_MOST_DEPTH = 6
_OBSERVATIONS = re.compile(r"(obs|observations?)/(images/)?")


def _open_file(path: Path | str) -> Any:
    import h5py

    if importlib.util.find_spec("hdf5plugin"):
        importlib.import_module("hdf5plugin")  # which registers Blosc, Zstandard and other filters
    check_file(path)
    # A lock would fail on many network disks, and would keep the recorder out.
    return h5py.File(path, "r", locking=False)


def _groups(file: Any) -> list[str]:
    top = file["data"] if hasattr(file.get("data"), "keys") else file
    # A link that leads nowhere is an episode that cannot be read.
    groups = [name for name in top if not hasattr(top.get(name), "dtype")]
    if not any(name[-1].isdigit() for name in groups):
        return []
    episodes = (name for name in groups if top is not file or re.search(r"\d", name))
    return [f"{top.name}/{name}".lstrip("/") for name in sorted(episodes, key=in_number_order)]


def _arrays(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Through links too, which h5py's own walk passes over."""
    for name in group if prefix.count("/") < _MOST_DEPTH and prefix not in ("infos/", "env_states/") else ():
        if (item := group.get(name)) is None:
            raise Unreadable(f"{prefix}{name} is a link that leads nowhere")
        if hasattr(item, "keys"):
            yield from _arrays(item, f"{prefix}{name}/")
        elif hasattr(item, "shape"):
            _check_filters(item)
            yield _OBSERVATIONS.sub("", prefix + name, 1) if _OBSERVATIONS.match(prefix + name) else prefix + name, item


def _check_filters(array: Any) -> None:
    import h5py

    properties = array.id.get_create_plist()
    if not all(h5py.h5z.filter_avail(properties.get_filter(at)[0]) for at in range(properties.get_nfilters())):
        raise Unreadable(f"{array.name} is compressed with a filter that h5py lacks; pip install hdf5plugin")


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
            has_model = "model_file" in getattr(file.get(group), "attrs", ()) and "states" in file[group]
            yield Entry(group.rpartition("/")[2], (str(path),), {"group": group}, has_model)


@contextlib.contextmanager
def open_group(entry: Entry) -> Iterator[Episode]:
    with _open_file(entry.files[0]) as file:
        arrays = dict(_arrays(group := file[entry.where.get("group", "/")]))
        episode = episode_of(arrays, blue_first=bool(file.attrs.get("compress", False)))
        if "states" in arrays and len(arrays["states"].shape) == 2 and not entry.has_model:
            episode.scene = StoredScene(np.asarray(arrays["states"]))
        if entry.has_model:
            episode.scene = _scene(group, arrays)
        yield episode


def _scene(group: Any, arrays: dict[str, Any]) -> StoredScene:
    model = group.attrs["model_file"]
    is_libero = not {"problem_info", "bddl_file_name"}.isdisjoint(group.parent.attrs)
    arm = np.asarray(arrays["joint_states"]) if is_libero and "joint_states" in arrays else None
    text = _with_cameras(model.decode() if isinstance(model, bytes) else model, _described(group, "ep_meta"))
    # robomimic turns the frames of robosuite, its first type of env, upright.
    is_upright = not is_libero and _described(group.parent, "env_args").get("type") == 1
    return StoredScene(np.asarray(group["states"]), text, is_libero, arm, is_upright)


def _described(group: Any, name: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads(group.attrs.get(name, "{}")))
    return {}


def _with_cameras(model: str, details: dict[str, Any]) -> str:
    """RoboCasa stores the source's model, and apart from it the cameras that really drew."""
    if not (cameras := details.get("cam_configs")):
        return model
    root = ElementTree.fromstring(model)
    for camera in root.iter("camera"):
        own = cameras.get(camera.get("name"), {})
        camera.attrib.update({name: " ".join(map(str, own[name])) for name in ("pos", "quat") if name in own})
        camera.attrib.update({name: str(value) for name, value in own.get("camera_attribs", {}).items()})
    return ElementTree.tostring(root, "unicode")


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
