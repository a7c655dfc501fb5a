"""Looking inside the user's env for its simulator, without importing or waking anything."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Callable

from render_check.envs.attributes import attribute
from render_check.envs.families import all_families
from render_check.envs.family import EnvFamily
from render_check.sim.updates import state_bytes

# The attributes by which wrappers and vector envs lead inwards, and those that go on to the simulator and its renderer.
_TO_ENV = ("env", "_env", "venv", "base_env", "gym_env")
_TO_SIMULATOR = ("physics", "_physics", "sim", "data", "_data", "mujoco_renderer", "renderer", "_renderer", "viewer")
_INWARD = (*_TO_ENV, *_TO_SIMULATOR, "_render_context_offscreen", "con", "_mjr_context")
_MOST_SEARCHED = 2000


class Holder:
    """Something to look into, for an env or a renderer that is replaced, or that keeps its MjData elsewhere."""

    def __init__(self, env: Any = None) -> None:
        self.env, self.data = env, None


def _inside(outer: Any, names: tuple[str, ...] = _INWARD, seen: set[int] | None = None) -> Iterator[Any]:
    """By way of __dict__, because a wrapper's __getattr__ may warn, or call into another process."""
    seen = seen or set()
    seen.add(id(outer))
    yield outer
    attributes = _attributes(outer)
    for name in names:
        inner = attributes.get(name)
        if (inner := inner() if type(inner) is weakref.ref else inner) is not None and id(inner) not in seen:
            yield from _inside(inner, names, seen)


def _attributes(holder: Any) -> dict[str, Any]:
    own = attribute(holder, "__dict__", {})
    if "_guarded" in own:
        return {"env": own["_guarded"]}
    return {**own, **own["_modules"]} if isinstance(own.get("_modules"), dict) else own  # as in a PyTorch module


def layers(env: Any) -> Iterator[Any]:
    """The env, and each that it wraps."""
    return _inside(env, _TO_ENV)


def channels(env: Any) -> Iterator[tuple[Any, str]]:
    """A vector env whose members are in worker processes, and its method that calls one of theirs."""
    for each in layers(env):
        for pipes, method in (("parent_pipes", "call"), ("remotes", "env_method")):
            if pipes in _attributes(each) and hasattr(type(each), method):
                yield each, method


def members(env: Any) -> list[Any]:
    """Of a vector env, as far as they are in this process."""
    lists = (_attributes(each).get(name) for each in layers(env) for name in ("envs", "_envs", "workers"))
    return next((each for each in lists if isinstance(each, list)), [])


def batch_size(env: Any) -> int | None:
    counts = (attribute(attribute(env, "unwrapped", env), name) for name in ("num_envs", "env_num", "n_envs"))
    return next((count for count in counts if isinstance(count, int)), None)


def _with_first_member(env: Any) -> list[Any]:
    return [each for member in (env, *members(env)[:1]) for each in _inside(member)]


def _is_mujoco_data(value: Any) -> bool:
    return type(value).__name__ == "MjData" and type(value).__module__.startswith("mujoco")


def positions(env: Any) -> Any:
    """MuJoCo's qpos; for a vector env, a list of them. None if there is none to be had."""
    if found := [positions(member) for member in members(env)]:
        return found if all(each is not None and each.shape == found[0].shape for each in found) else None
    return next((each.qpos for each in _inside(env) if _is_mujoco_data(each)), None)


def _datas_in(env: Any) -> Iterator[Any]:
    """Each MjData, under whatever names a home-made env keeps it."""
    found, seen = [env], {id(env)}
    for each in found:
        if _is_mujoco_data(each):
            yield each
        elif len(found) <= _MOST_SEARCHED:
            for value in each if isinstance(each, list) else _attributes(each).values():
                if id(value) not in seen and not isinstance(value, (type, ModuleType, str, float)):
                    seen.add(id(value))
                    found.append(value)


def uses_mujoco(env: Any) -> bool:
    return next(_datas_in(env), None) is not None


def originals_of(env: Callable[[], Any], data: Any) -> list[Any]:
    """The other MjData of its env that have the same state."""
    for member in members(env()) or [env()]:
        datas = list(_datas_in(member))
        if any(each is data for each in datas):
            return [each for each in datas if each is not data and state_bytes(each) == state_bytes(data)]
    return []


def index_of_data(env: Any, data: Any) -> int | None:
    """Which member of a vector env holds this MjData, if one alone does."""
    holders = [index for index, member in enumerate(members(env)) if any(each is data for each in _datas_in(member))]
    return holders[0] if len(holders) == 1 else None


def holds_renderer(env: Any, context: Any) -> bool:
    """Whether this MjrContext is the env's own, or a member's."""
    for each in (each for member in (env, *members(env)) for each in _inside(member)):
        of_dm_control = getattr(_attributes(each).get("_contexts"), "mujoco", None)
        if each is context or (of_dm_control is not None and of_dm_control.ptr is context):
            return True
    return False


def index_of(env: Any, context: Any) -> int | None:
    """Which member of a vector env holds this MjrContext."""
    holders = (index for index, member in enumerate(members(env)) if holds_renderer(member, context))
    return None if context is None else next(holders, None)


def named_camera(env: Any) -> tuple[Any, str] | None:
    """The model and the camera's name, where the env was given one as gymnasium's are."""
    holders = map(_attributes, _with_first_member(env))
    named = (each for each in holders if "mujoco_renderer" in each and isinstance(each.get("camera_name"), str))
    return next(((each["model"], each["camera_name"]) for each in named if "model" in each), None)


def has_camera_settings(env: Any) -> bool:
    """Whether one of gymnasium's envs was given other settings for the free camera than its class has anyway."""
    for each in _with_first_member(env):
        settings = _attributes(_attributes(each).get("mujoco_renderer")).get("default_cam_config")
        usual = inspect.signature(type(each).__init__).parameters.get("default_camera_config") if settings else None
        if usual is not None:
            return settings is not usual.default and repr(settings) != repr(usual.default)
    return False


def upside_down_family(env: Any) -> EnvFamily | None:
    """The env's own family, or that of one which it wraps, if that renders upside down."""
    inner = _with_first_member(env)
    return next((family for family in all_families() if family.upside_down and any(map(family.holds, inner))), None)


def families_within(env: Any) -> list[EnvFamily]:
    inner = list(layers(env))
    return [family for family in all_families() if any(map(family.holds, inner))]


def ends_only_at_reset(env: Any) -> bool:
    return any(family.ends_only_at_reset for family in families_within(env))


def declared_delay(env: Any) -> int:
    """The steps for which gymnasium's DelayObservation gives zeros after each reset."""
    wrappers = (each for each in _with_first_member(env) if type(each).__name__.startswith("DelayObservation"))
    return sum(vars(each)["delay"] for each in wrappers)
