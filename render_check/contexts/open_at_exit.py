"""Explaining the traceback of a renderer whose destructor runs after Python has shut EGL and its modules down."""

from __future__ import annotations

import atexit
import sys
from typing import Any

from render_check.contexts.state import State

_MESSAGE = "a renderer was still open at exit, and the traceback from its destructor is harmless"
_LIBRARIES = ("mujoco", "dm_control", "robosuite", "gym", "gymnasium")


def explain_open_renderers(state: State) -> None:
    """Call this early, so that it runs after the program's own exit handlers, which may close them."""
    atexit.register(state.own_work("the watch on renderers at exit")(_prepare), state)


def _prepare(state: State) -> None:
    """No file can be written by the time of the traceback, so the finding is written now and only counted then."""
    owner = next((each for each in state.owners.values() if not each.freed and not each.inherited), None)
    if owner is None:
        return
    counts, counter = state.journal.record_in_advance("open-at-exit", _MESSAGE, (("created here", owner.created),))

    # Its defaults outlive this module's globals.
    def hook(unraisable: Any, previous: Any = sys.unraisablehook, libraries: Any = _LIBRARIES) -> None:
        traceback = unraisable.exc_traceback
        while traceback and not counts[counter]:
            for library in libraries:
                if f"/{library}/" in traceback.tb_frame.f_code.co_filename:
                    counts[counter] = 1
            traceback = traceback.tb_next
        previous(unraisable)

    sys.unraisablehook = hook
