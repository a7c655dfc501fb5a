"""Finding the lists of frames in the wrappers through which the present render was called."""

from __future__ import annotations

import dis
import linecache
import re
import sys
from collections import deque
from dataclasses import dataclass
from types import FrameType
from typing import Any

from render_check.contexts import sites
from render_check.contexts.references import self_of
from render_check.findings import Site

_METHODS = re.compile(r"_*(step|reset|render|observ|capture|record|get_obs).*")
_LEAST_FRAME_BYTES = 16 * 16 * 3


@dataclass(frozen=True)
class KeptFrames:
    # As in "Recorder.frames".
    holder: str
    frames: int
    bytes_each: int
    site: Site | None


def find_kept_frames() -> list[KeptFrames]:
    wrappers = []
    frame: FrameType | None = sys._current_frames().get(sites.acting_thread())
    while frame:
        wrappers += [self_of(frame)] if _METHODS.fullmatch(frame.f_code.co_name) else []
        frame = frame.f_back
    return kept_by(wrappers)


def kept_by(wrappers: list[Any]) -> list[KeptFrames]:
    found: dict[int, KeptFrames] = {}
    # A wrapper may leave the keeping to a recorder of its own.
    for holder in (each for wrapper in wrappers for each in (wrapper, *_values(wrapper))):
        for name, value in list(getattr(holder, "__dict__", {}).items()):
            is_unbounded = isinstance(value, list) or (isinstance(value, deque) and value.maxlen is None)
            if is_unbounded and value and id(value) not in found and (size := _frame_bytes(value[-1])):
                count = sum(map(len, value)) if isinstance(value[-1], list) else len(value)
                found[id(value)] = KeptFrames(f"{type(holder).__name__}.{name}", count, size, _adding(holder, name))
    return list(found.values())


def _values(holder: Any) -> list[Any]:
    return [each for each in getattr(holder, "__dict__", {}).values() if not isinstance(each, (type, type(sys)))]


def _frame_bytes(value: Any, depth: int = 0) -> int:
    """Of a frame, of the frames in an observation or a transition, or of one frame of a clip."""
    if hasattr(type(value), "nbytes") and hasattr(type(value), "ndim"):
        return int(value.nbytes) if value.ndim >= 2 and value.nbytes >= _LEAST_FRAME_BYTES else 0
    parts = value.values() if isinstance(value, dict) else value[-1:] if isinstance(value, list) else value
    is_container = depth < 3 and isinstance(value, (dict, list, tuple))
    return sum(_frame_bytes(each, depth + 1) for each in parts) if is_container else 0


def _adding(holder: Any, name: str) -> Site | None:
    """The line of its class that adds to the list."""
    adds = re.compile(rf"\.{re.escape(name)}\b.*(\.append\(|\.extend\(|\+=)")
    for method in (method for kind in type(holder).__mro__ for method in vars(kind).values()):
        code = getattr(method, "__code__", None) if isinstance(method, type(_adding)) else None
        if code and name in code.co_names:
            lines = sorted({line for _, line in dis.findlinestarts(code) if line})
            if line := next((each for each in lines if adds.search(linecache.getline(code.co_filename, each))), None):
                return sites.site_at("kept here", (code.co_filename, line, code.co_name))
    return None
