"""Pointing a recorded model's paths, which are those of the recorder's machine, at the assets on this one."""

from __future__ import annotations

import functools
import importlib.util
import os
from pathlib import PurePosixPath
from xml.etree import ElementTree

from render_check.datasets.format import Unreadable

_PACKAGES = ("robosuite", "robocasa", "libero", "mimicgen")
# Folders that have been renamed between versions.
_RENAMED = {"mounts": "bases", "bases": "mounts", "chiliocosm": "libero"}


@functools.lru_cache(maxsize=None)
def installed_folders() -> tuple[str, ...]:
    """Found without importing them."""
    specs = filter(None, map(importlib.util.find_spec, _PACKAGES))
    return tuple(folder for spec in specs for folder in spec.submodule_search_locations or ())


@functools.lru_cache(maxsize=4096)
def _find(path: str, folders: tuple[str, ...]) -> str | None:
    """The longest end of the path that exists in one of the folders."""
    parts = PurePosixPath(os.path.normpath(path.replace("\\", "/"))).parts[path.startswith("/") :]
    ends = (each[start:] for start in range(len(parts)) for each in (parts, [_RENAMED.get(p, p) for p in parts]))
    places = (os.path.join(folder, *end) for end in ends for folder in folders)
    return path if os.path.isabs(path) and os.path.isfile(path) else next(filter(os.path.isfile, places), None)


def with_local_assets(model: str, folders: tuple[str, ...]) -> str:
    if not model.lstrip().startswith("<"):
        raise Unreadable("it names its model and does not hold it; give the model with --model")
    root = ElementTree.fromstring(model)
    for element in root.iterfind(".//asset/*[@file]"):
        path = element.attrib["file"]
        if not (found := _find(path, (*folders, *installed_folders()))):
            raise Unreadable(f"the asset {path} was not found; install its library, or give its folder with --assets")
        element.set("file", os.path.abspath(found))
    return ElementTree.tostring(root, encoding="unicode")
