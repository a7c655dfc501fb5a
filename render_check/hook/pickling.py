"""Pickling what `guard` returns, so that it still loads, unguarded, in a process that lacks render_check."""

from __future__ import annotations

from typing import Any, Callable

# Nothing of ours can run before the choice is made, so the choice is an expression in the pickle itself.
_CHOICE = (
    "getattr(__import__('importlib').import_module(module), name)(*arguments) "
    "if __import__('importlib.util').util.find_spec('render_check') else otherwise"
)


def where_installed(make: Callable[..., Any], *arguments: Any, otherwise: Any = None) -> tuple[Any, ...]:
    """For `__reduce__`. `make` is a function or class of ours, and `arguments` must load without render_check."""
    return eval, (
        _CHOICE,
        {"module": make.__module__, "name": make.__name__, "arguments": arguments, "otherwise": otherwise},
    )
