"""Not keeping the program's objects alive. A renderer that is freed late is freed under another's GL context."""

from __future__ import annotations

import functools
import sys
import weakref
from types import FrameType
from typing import Any, Callable, TypeVar, cast

from render_check.findings import InputError, RenderFault, RenderWarning

Function = TypeVar("Function", bound=Callable[..., Any])
_OUR_EXCEPTIONS = RenderFault, RenderWarning, InputError


def entry_point(function: Function) -> Function:
    """For each function that the program calls: an exception from it holds none of our frames' variables."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            del args, kwargs
            _release_frames(error)
            if isinstance(error, _OUR_EXCEPTIONS):
                raise error  # a bare `raise` would bring the old traceback back before Python 3.11
            raise

    return cast(Function, call)


def _release_frames(error: BaseException | None) -> None:
    """Our own exceptions name their places in words, and need no frames. The program's keep the frames that are its."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback = error.__traceback__
        if isinstance(error, _OUR_EXCEPTIONS):
            error.__traceback__ = None
        while traceback:
            if is_our_frame(traceback.tb_frame):
                _clear(traceback.tb_frame)
            traceback = traceback.tb_next
        error = error.__cause__ or error.__context__


def _clear(frame: FrameType) -> None:
    try:  # noqa: SIM105 - contextlib may be gone when the interpreter exits
        frame.clear()
    except RuntimeError:
        pass  # it is still running


def is_our_frame(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("render_check.")


def weakly(target: Any) -> Callable[[], Any]:
    """A weak reference, or for None and the few objects that allow none, a strong one."""
    try:
        return weakref.ref(target)
    except TypeError:
        return lambda: target


def self_of(frame: FrameType) -> Any:
    """Of a method. Before Python 3.13 a look at its variables leaves a copy of them all on the frame."""
    variables = frame.f_locals
    found = variables.get("self")
    # Held by the frame, by `variables` and by the call; any more, and it is the program's own `locals()`.
    if type(variables) is dict and sys.getrefcount(variables) <= 3:
        variables.clear()
    return found
