"""Prove that headless MuJoCo rendering is correct, and find the code that corrupts frames."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from render_check.contexts.protection import Protection, protect
    from render_check.findings import Finding, InputError, RenderFault, RenderWarning, Site
    from render_check.frames.judge import Comparison, compare
    from render_check.hook.guard import guard
    from render_check.likeness.comparing import ParityResult
    from render_check.likeness.parity import parity
    from render_check.scanning.results import ScanResult
    from render_check.scanning.run import scan
    from render_check.streams.checker import FrameChecker

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Finding",
    "FrameChecker",
    "InputError",
    "ParityResult",
    "Protection",
    "RenderFault",
    "RenderWarning",
    "ScanResult",
    "Site",
    "compare",
    "guard",
    "parity",
    "protect",
    "scan",
]

# Loaded on first use, so that importing the package costs nothing and touches no GL.
_HOMES = {
    "Comparison": "frames.judge",
    "Finding": "findings",
    "FrameChecker": "streams.checker",
    "InputError": "findings",
    "ParityResult": "likeness.comparing",
    "Protection": "contexts.protection",
    "RenderFault": "findings",
    "RenderWarning": "findings",
    "ScanResult": "scanning.results",
    "Site": "findings",
    "compare": "frames.judge",
    "guard": "hook.guard",
    "parity": "likeness.parity",
    "protect": "contexts.protection",
    "scan": "scanning.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
