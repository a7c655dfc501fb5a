"""Asking an env for an attribute that it may lack. Dreamer's wrappers answer that with ValueError."""

from __future__ import annotations

from typing import Any


def attribute(holder: Any, name: str, default: Any = None) -> Any:
    try:
        return getattr(holder, name)
    except Exception:
        return default


def has(holder: Any, name: str) -> bool:
    return attribute(holder, name, has) is not has
