"""A copy of an MjvScene that is safe on every MuJoCo.

`copy.copy` is not: in MuJoCo 3.1 to 3.4 it takes the sizes of a scene's flex arrays from uninitialised memory, and so
crashes or raises according to what was in the heap.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

_SETTINGS = ("nlight", "enabletransform", "translate", "rotate", "scale", "stereo", "flags", "framewidth", "framergb")
# Each takes some tens of microseconds to copy.
_MOST_GEOMS = 1000


def copy_scene(scene: Any, model: Any) -> Any:
    """The camera, lights and rigid geoms. Skins and flexes are left out, as their vertices are kept elsewhere."""
    mujoco = sys.modules["mujoco"]
    soft = {int(getattr(mujoco.mjtGeom, name, -1)) for name in ("mjGEOM_SKIN", "mjGEOM_FLEX")}
    geoms = [geom for geom in scene.geoms[: min(scene.ngeom, _MOST_GEOMS)] if int(geom.type) not in soft]
    twin = mujoco.MjvScene(model, len(geoms) + 1)
    for name in _SETTINGS:
        if hasattr(scene, name):
            setattr(twin, name, getattr(scene, name))
    twin.ngeom = len(geoms)
    for sources, targets in (
        (geoms, twin.geoms),
        (scene.lights[: scene.nlight], twin.lights),
        (scene.camera, twin.camera),
    ):
        for source, target in zip(sources, targets):
            copy_fields(source, target)
    return twin


def copy_fields(source: Any, target: Any) -> None:
    """Into one of MuJoCo's plain structs. The source may be of a subclass with more fields, as dm_control's are."""
    for name in _writable_fields(target.__class__):
        setattr(target, name, getattr(source, name))


@functools.lru_cache(maxsize=None)
def _writable_fields(struct: type) -> tuple[str, ...]:
    return tuple(name for name in dir(struct) if getattr(getattr(struct, name), "fset", None))
