"""The renderers' own objects. They have no wrapper class, so most get a proxy that passes for them."""

from __future__ import annotations

import copy
import weakref
from functools import partial
from typing import Any

from render_check.contexts.references import entry_point
from render_check.contexts.replacement import Replacement
from render_check.envs.inside import Holder
from render_check.hook import guard as guard_module
from render_check.hook.core import Guard
from render_check.hook.pickling import where_installed
from render_check.observations.options import GuardOptions
from render_check.renderers.sapien import inspect_picture


class _Proxy:
    env: Any
    render_guard: Guard

    def __init__(self, wrapped: Any, **options: Any) -> None:
        # Not the proxy itself: a cycle would delay the renderer's end.
        inside = Holder(wrapped)
        vars(self).update(
            env=wrapped, _inside=inside, render_guard=Guard(GuardOptions(**options), inside, is_env=False)
        )

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.env)  # for isinstance

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        value = getattr(self.env, name)
        # Not methods of ours, since an old Renderer has no close() and callers ask.
        if name in ("close", "free"):
            return Replacement.of(value, partial(self.render_guard.closing, value), self, name)
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.env, name, value)

    def __reduce_ex__(self, _protocol: Any) -> tuple[Any, ...]:
        return where_installed(_rebuild, self.env, vars(self.render_guard.options), otherwise=self.env)

    def __copy__(self) -> Any:
        return _rebuild(copy.copy(self.env), vars(self.render_guard.options))

    def _render(self, camera: Any, *args: Any, **kwargs: Any) -> Any:
        guard = self.render_guard
        guard.count_step()
        frame = guard.watch(self.env.render, *args, **kwargs)
        # Each camera is a stream of its own.
        guard.inspect(
            frame, f"render() of camera {camera if isinstance(camera, str) or hasattr(camera, '__index__') else 'free'}"
        )
        return frame


def _rebuild(wrapped: Any, options: dict[str, Any]) -> Any:
    return guard_module.guard(wrapped, **options)


class GuardedRenderer(_Proxy):
    @entry_point
    def update_scene(self, data: Any, camera: Any = -1, *args: Any, **kwargs: Any) -> None:
        vars(self)["_camera"], self._inside.data = camera, weakref.ref(data)
        guard = self.render_guard
        guard.watch(self.env.update_scene, data, camera, *args, **kwargs)
        guard.inspect(None, "update_scene()")

    @entry_point
    def render(self, *args: Any, **kwargs: Any) -> Any:
        return self._render(vars(self).get("_camera", -1), *args, **kwargs)

    def __enter__(self) -> GuardedRenderer:
        self.env.__enter__()
        return self

    @entry_point
    def __exit__(self, *exception: Any) -> Any:
        return self.render_guard.closing(self.env.__exit__, *exception)


class GuardedPhysics(_Proxy):
    @entry_point
    def render(self, height: int = 240, width: int = 320, camera_id: Any = -1, *args: Any, **kwargs: Any) -> Any:
        return self._render(camera_id, height, width, camera_id, *args, **kwargs)


class GuardedCamera(_Proxy):
    """SAPIEN's."""

    @entry_point
    def take_picture(self) -> None:
        guard = self.render_guard
        guard.count_step()
        guard.watch(self.env.take_picture)
        guard.inspect(None, "take_picture()")

    @entry_point
    def get_picture(self, name: str) -> Any:
        picture = self.env.get_picture(name)
        inspect_picture(self.render_guard, self.env, name, picture)
        return picture


def guard_in_place(holder: Any, **options: Any) -> Any:
    """For an object that is rendered by functions or by other objects, which would go round a proxy.

    The watch on its library finds the guard on it. The guard does not refer back, so the object ends as it would.
    """
    vars(holder)["render_guard"] = Guard(GuardOptions(**options), None, is_env=False)
    return holder
