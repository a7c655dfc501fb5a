"""Prove that headless MuJoCo rendering is correct, and find the code that corrupts frames."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from render_check.contexts.protection import Protection, protect
    from render_check.findings import Finding, InputError, RenderFault, Site
    from render_check.frames.judge import Comparison, compare

__version__ = "0.1.0"
__all__ = ["Comparison", "Finding", "InputError", "Protection", "RenderFault", "Site", "compare", "protect"]

# Loaded on first use, so that importing the package costs nothing and touches no GL.
_HOMES = {
    "Comparison": "frames.judge",
    "Finding": "findings",
    "InputError": "findings",
    "Protection": "contexts.protection",
    "RenderFault": "findings",
    "Site": "findings",
    "compare": "frames.judge",
    "protect": "contexts.protection",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
