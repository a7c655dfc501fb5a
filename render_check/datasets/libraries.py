"""The libraries that read datasets. One that is missing or broken says nothing about the data."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Iterable

from render_check.datasets.format import Unreadable
from render_check.findings import Finding, finding

# Problems are stored as text, so this is how one of a library is known.
_NEEDS = "reading it needs "
_FIX = 'The data may be sound. In a clone of render_check, run pip install ".[scan]" with this Python.'


def require_installed(modules: Iterable[str]) -> None:
    """Imports none of them, which would slow a scan's start."""
    for module in modules:
        try:
            is_installed = importlib.util.find_spec(module) is not None
        except ImportError:  # its parent package is missing
            is_installed = False
        if not is_installed:
            raise Unreadable(f"{_NEEDS}{module}, which is not installed")


def require_working(modules: Iterable[str]) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:  # one that was built for another NumPy may raise anything
            raise Unreadable(_does_not_import(module, error)) from error


def _does_not_import(module: str, error: BaseException) -> str:
    return f"{_NEEDS}{module}, which does not import: {' '.join(str(error).split())}"


def describe_error(error: BaseException, needs: Iterable[str] = ()) -> str:
    """`needs` are the modules that may have failed to import on the way to it."""
    try:
        require_installed(needs)
        require_working(needs)
    except Unreadable as broken:
        return str(broken)
    if isinstance(error, ImportError):
        return _does_not_import(error.name or "a library", error)
    text = " ".join(str(error).split())
    return text if isinstance(error, Unreadable) else f"{type(error).__name__}: {text}"


def is_of_library(problem: str) -> bool:
    return _NEEDS in problem


def not_read(problem: str) -> Finding:
    return finding("not-read", problem, severity="warning", fix=_FIX if is_of_library(problem) else "")
