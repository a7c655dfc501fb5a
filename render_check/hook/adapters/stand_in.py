"""A wrapper that passes for the env that it guards, and checks the frames that any of its methods return.

Its helpers are not methods, because each name that it has hides the env's attribute of that name.
"""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
from typing import Any

from render_check.contexts.replacement import Replacement
from render_check.hook.core import Guard
from render_check.hook.guard import guard
from render_check.hook.methods import call_method
from render_check.hook.pickling import where_installed


class StandIn:
    """It has the original's attributes and class. It keeps the original as `_guarded`, or else as `env`."""

    render_guard: Guard

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return original_of(self).__class__ if "render_guard" in vars(self) else type(self)  # for isinstance

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "render_guard" not in vars(self):
            raise AttributeError(name)
        value = getattr(original_of(self), name)
        return Replacement.of(value, functools.partial(call, self, name), self, name) if _is_method(value) else value

    def __setattr__(self, name: str, value: Any) -> None:
        if _is_own(self, name):
            super().__setattr__(name, value)
        else:
            setattr(original_of(self), name, value)

    def __delattr__(self, name: str) -> None:
        if _is_own(self, name):
            super().__delattr__(name)
        else:
            delattr(original_of(self), name)

    def __dir__(self) -> list[str]:
        return sorted({*dir(original_of(self)), *dir(type(self)), *vars(self), "render_guard"})

    def __reduce_ex__(self, _protocol: Any) -> tuple[Any, ...]:
        kind = type(self)
        return where_installed(_restore, kind.__module__, kind.__name__, vars(self), otherwise=original_of(self))

    def __copy__(self) -> Any:
        return guard(copy.copy(original_of(self)), **vars(self.render_guard.options))


def _restore(module: str, name: str, attributes: dict[str, Any]) -> Any:
    return with_attributes(getattr(importlib.import_module(module), name), attributes)


def with_attributes(kind: type, attributes: dict[str, Any]) -> Any:
    """It takes that very dict, which is still being filled if the env refers back to its wrapper."""
    wrapper: Any = object.__new__(kind)
    object.__setattr__(wrapper, "__dict__", attributes)
    return wrapper


def original_of(wrapper: StandIn) -> Any:
    own = vars(wrapper)
    return own["_guarded"] if "_guarded" in own else own["env"]


def call(wrapper: StandIn, name: str, /, *args: Any, **kwargs: Any) -> Any:
    original = original_of(wrapper)
    result = call_method(wrapper.render_guard, name, getattr(original, name), args, kwargs)
    return wrapper if result is original else result


def _is_method(value: Any) -> bool:
    return inspect.ismethod(value) and not inspect.isclass(value.__self__)


def _is_own(wrapper: StandIn, name: str) -> bool:
    """The guard is set last, so what is set before it is the wrapper's own."""
    return "render_guard" not in vars(wrapper) or name in vars(wrapper) or hasattr(type(wrapper), name)
