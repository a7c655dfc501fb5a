"""The headless backends, and how a device of one is named."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

BACKENDS = ("egl", "osmesa")
_SOFTWARE = re.compile(r"llvmpipe|softpipe|swrast|swiftshader|\bswr\b|software|basic render", re.IGNORECASE)


def is_hardware(renderer: str) -> bool:
    return not _SOFTWARE.search(renderer)


def driver_of(device: Mapping[str, Any]) -> str:
    """Only OpenGL's version does not say what it is the version of."""
    return f"OpenGL {device['gl_version']}" if device["gl_version"][:1].isdigit() else str(device["gl_version"])


def place_of(record: Mapping[str, Any]) -> str:
    """As "egl:0" or "osmesa", for anything that has a `backend` and a `device`. Stored baselines hold these."""
    return str(record["backend"]) if record["device"] is None else f"{record['backend']}:{record['device']}"


def where_checked(environment: Mapping[str, Any]) -> str:
    """For the end of a verdict, which must not read as one on a GPU if it is not."""
    on_gpu = any(device["hardware"] for device in environment.get("devices", []))
    return "" if on_gpu else " in software; no GPU was checked"
