"""What stands in for a library's function. It binds, pickles and copies as that function does."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
from types import FunctionType, MethodType, ModuleType
from typing import Any, Callable

from render_check.contexts.references import entry_point


class OnLoad:
    """It is pickled as a call, and loads as that call's result."""

    def __init__(self, call: Callable[..., Any], *args: Any) -> None:
        self._reduced = call, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


def _by_name(holder: Any) -> Any:
    """Pickle refuses a module, and a class that something else has taken the place of."""
    if isinstance(holder, ModuleType):
        return OnLoad(importlib.import_module, holder.__name__)
    if isinstance(holder, type):
        return OnLoad(getattr, OnLoad(importlib.import_module, holder.__module__), holder.__qualname__)
    return holder


class Replacement(functools.partial):  # type: ignore[type-arg]
    """`call`, in place of `original`, which is `holder`'s attribute `name`. Its pickle only looks that name up."""

    __wrapped__: Any
    _place: tuple[Any, str]
    # Kept here, since a renderer may be closed after Python has emptied this module on its way out.
    _method_type, _function_type = MethodType, FunctionType

    @classmethod
    def of(cls, original: Any, call: Callable[..., Any], holder: Any, name: str) -> Replacement:
        replacement = cls(entry_point(call))
        vars(replacement).update(__wrapped__=original, __name__=name, _place=(holder, name))
        with contextlib.suppress(Exception):  # PyOpenGL's function objects load on a touch, and may be absent
            functools.update_wrapper(replacement, original, updated=())
        return replacement

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: Any, _owner: Any = None) -> Any:
        """A compiled function that is kept in a class is no method of it."""
        binds = isinstance(self._place[0], type) or isinstance(self.__wrapped__, self._function_type)
        return self._method_type(self, instance) if binds and instance is not None else self

    def __reduce__(self) -> tuple[Any, ...]:
        holder, name = self._place
        return getattr, (_by_name(holder), name)

    def __copy__(self) -> Replacement:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if isinstance(self._place[0], (type, ModuleType)):
            return self
        return getattr(copy.deepcopy(self._place[0], memo), self._place[1])

    def __repr__(self) -> str:
        return repr(self.__wrapped__)
