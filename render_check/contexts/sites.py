"""Where in the user's code something happened. Only strings are kept, so no frame or object stays alive."""

from __future__ import annotations

import os
import sys
import threading
from types import FrameType
from typing import Optional, Tuple

from render_check.findings import Site

Place = Tuple[str, int, str]  # file, line, function
# The user's frames from the innermost out, the library call that they led to, and whether the collector was running.
Trace = Tuple[Tuple[Place, ...], Optional[Place], bool]

_USER, _INSTALLED, _RENDERING, _PLUMBING = range(4)
# By name, because these are often installed from a clone and then look like the user's own code.
_RENDERING_PACKAGES = frozenset({"mujoco", "dm_control", "gymnasium", "gym", "robosuite", "shimmy"})
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_USER_FRAMES = 3

_kinds: dict[str, int] = {}
# A thread that works on another's behalf, as dm_control's does on OSMesa, maps to that other thread.
working_for: dict[int, int] = {}
_collecting_thread: int | None = None


def note_collection(phase: str, _info: object) -> None:
    """A gc callback. Under the collector the stack names an innocent line, and the report must say so."""
    global _collecting_thread
    _collecting_thread = threading.get_ident() if phase == "start" else None


def acting_thread() -> int:
    thread = threading.get_ident()
    return working_for.get(thread, thread)


def capture(skip: int = 0) -> Trace:
    """`skip` is how many of the callers are known to be ours: each frame that is looked at costs a microsecond."""
    thread = threading.get_ident()
    frame: FrameType | None
    if thread in working_for:
        thread = working_for[thread]
        frame = sys._current_frames().get(thread)
    else:
        frame = sys._getframe(skip).f_back
    users: list[Place] = []
    installed = library = None
    while frame is not None:
        code = frame.f_code
        file = code.co_filename
        kind = _kinds.get(file)
        if kind is None:
            kind = _kinds[file] = _classify(file, str(frame.f_globals.get("__name__")))
        if kind == _USER:
            users.append((file, frame.f_lineno, code.co_name))
            if len(users) == _USER_FRAMES:
                break
        elif kind == _INSTALLED and installed is None:
            installed = (file, frame.f_lineno, code.co_name)
        elif kind == _RENDERING and library is None:
            library = (file, frame.f_lineno, code.co_name)
        frame = frame.f_back
    return tuple(users) or ((installed,) if installed else ()), library, thread == _collecting_thread


def _classify(file: str, module: str) -> int:
    package = module.partition(".")[0]
    if package in _RENDERING_PACKAGES:
        return _RENDERING
    if package in ("render_check", "OpenGL") or file.startswith("<frozen"):
        return _PLUMBING
    if "/site-packages/" in file or "/dist-packages/" in file:
        return _INSTALLED
    return _PLUMBING if file.startswith(_STANDARD_LIBRARY) else _USER


def to_site(role: str, trace: Trace) -> Site | None:
    users, library, collecting = trace
    place = users[0] if users else library
    if place is None:
        return None
    spell = "{}:{} in {}".format
    via = spell(library[0].rpartition("-packages/")[2], *library[1:]) if library and users else ""
    role += ", by the garbage collector" if collecting else ""
    return Site(role, *place, callers=tuple(spell(*each) for each in users[1:]), library=via)
