"""Looking inside the user's env for its simulator, without importing or waking anything."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from render_check.envs.families import all_families

# The attributes by which wrappers, vector envs and the libraries lead inwards.
_INWARD = ("env", "_env", "venv", "_physics", "sim", "data", "_data", "mujoco_renderer", "viewer", "con")
_MAX_DEPTH = 40


def _inside(outer: Any, depth: int = 0) -> Iterator[Any]:
    """By way of __dict__, because a wrapper's __getattr__ may warn, or call into another process."""
    yield outer
    attributes = getattr(outer, "__dict__", {})
    for name in _INWARD if depth < _MAX_DEPTH else ():
        if attributes.get(name) is not None:
            yield from _inside(attributes[name], depth + 1)


def _members(env: Any) -> list[Any]:
    """Of a vector env in this process."""
    lists = (getattr(each, "__dict__", {}).get("envs") for each in _inside(env))
    return next((each for each in lists if isinstance(each, list)), [])


def positions(env: Any) -> Any:
    """MuJoCo's qpos; for a vector env, a list of them. None if there is none to be had."""
    if members := _members(env):
        found = [positions(member) for member in members]
        return found if all(each is not None and each.shape == found[0].shape for each in found) else None
    data = (
        each for each in _inside(env) if type(each).__name__ == "MjData" and type(each).__module__.startswith("mujoco")
    )
    return next((each.qpos for each in data), None)


def index_of(env: Any, context: Any) -> int | None:
    """Which member of a vector env holds this MjrContext."""
    members = _members(env) if context is not None else []
    return next(
        (index for index, member in enumerate(members) if any(each is context for each in _inside(member))), None
    )


def named_camera(env: Any) -> tuple[Any, str] | None:
    """The model and the camera's name, where the env was given one as gymnasium's are."""
    holders = (getattr(each, "__dict__", {}) for member in (env, *_members(env)[:1]) for each in _inside(member))
    named = (each for each in holders if "mujoco_renderer" in each and isinstance(each.get("camera_name"), str))
    return next(((each["model"], each["camera_name"]) for each in named if "model" in each), None)


def renders_upside_down(env: Any) -> bool:
    """Whether that is the convention of its library, or of one that it wraps."""
    inner = [each for member in (env, *_members(env)[:1]) for each in _inside(member)]
    return any(family.holds(each) for family in all_families() if family.upside_down for each in inner)


def declared_delay(env: Any) -> int:
    """The steps for which gymnasium's DelayObservation gives zeros after each reset."""
    wrappers = (each for member in (env, *_members(env)[:1]) for each in _inside(member))
    return sum(vars(each)["delay"] for each in wrappers if type(each).__name__.startswith("DelayObservation"))
