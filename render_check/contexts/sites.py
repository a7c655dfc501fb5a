"""Where in the user's code something happened. Only strings are kept, so no frame or object stays alive."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import threading
from pathlib import PurePath
from types import FrameType
from typing import NamedTuple, Tuple

from render_check.findings import Site

Place = Tuple[str, int, str]  # file, line, function


class CallStack(NamedTuple):
    # The user's frames, from the innermost out.
    users: tuple[Place, ...]
    # What they led to: the innermost frames of any other package, and of a simulation library.
    installed: Place | None
    library: Place | None
    collecting: bool


_USER, _INSTALLED, _LIBRARY, _PLUMBING = range(4)
# By name, because people keep their own scripts inside clones of these.
_LIBRARIES = (
    *("mujoco", "dm_control", "gymnasium", "gym", "robosuite", "shimmy", "stable_baselines3", "libero.libero"),
    *("sapien", "mani_skill", "mujoco_warp"),
)
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_USER_FRAMES = 3

_kinds: dict[str, int] = {}
# By file: its path from its package's name on.
_short_paths: dict[str, str] = {}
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


def capture(skip: int = 0) -> CallStack:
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
        elif kind == _INSTALLED and installed is None and not users:
            installed = (file, frame.f_lineno, code.co_name)
        elif kind == _LIBRARY and library is None:
            library = (file, frame.f_lineno, code.co_name)
        frame = frame.f_back
    return CallStack(tuple(users), installed, library, thread == _collecting_thread)


def _classify(file: str, module: str) -> int:
    path = PurePath(file)
    depth = min(module.count(".") + 1 + (path.name == "__init__.py"), len(path.parts))
    _short_paths[file] = "/".join(path.parts[-depth:])
    if any(f"{module}.".startswith(f"{name}.") for name in _LIBRARIES):
        return _LIBRARY
    if module.partition(".")[0] in ("render_check", "OpenGL") or file.startswith("<frozen"):
        return _PLUMBING
    if "/site-packages/" in file or "/dist-packages/" in file:
        return _INSTALLED
    if file.startswith(_STANDARD_LIBRARY):
        return _PLUMBING
    return _INSTALLED if depth > 1 and not _holds_program(PurePath(*path.parts[:-depth])) else _USER


def _holds_program(folder: PurePath) -> bool:
    """Whether a package in this folder is of the program's own project, and not an editable install of another."""
    project = PurePath(os.path.abspath(folder.parent if folder.name == "src" else folder))
    with contextlib.suppress(OSError):
        main = getattr(sys.modules.get("__main__"), "__file__", None) or "main.py"
        return any(project in PurePath(os.path.abspath(each)).parents for each in (main, "main.py"))
    return True


def to_site(role: str, trace: CallStack) -> Site | None:
    place = next(filter(None, (*trace.users, trace.installed, trace.library)), None)
    if place is None:
        return None
    through = filter(None, (trace.installed if trace.users else None, trace.library))
    library = " > ".join(f"{_short_paths[file]}:{line} in {function}" for file, line, function in through)
    callers = tuple(f"{_cell(file) or file}:{line} in {function}" for file, line, function in trace.users[1:])
    return site_at(role + ", by the garbage collector" * trace.collecting, place, callers, library)


def site_at(role: str, place: Place, callers: tuple[str, ...] = (), library: str = "") -> Site:
    file, line, function = place
    cell = _cell(file)
    # A cell is in no file, so nobody could look its source up later.
    source = linecache.getline(file, line).strip() if cell else ""
    return Site(role, cell or file, line, function, callers, library, source)


def _cell(file: str) -> str | None:
    """As IPython names it in a traceback."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    number = getattr(getattr(shell, "compile", None), "_filename_map", {}).get(file)
    return None if number is None else f"Cell In[{number}]"
