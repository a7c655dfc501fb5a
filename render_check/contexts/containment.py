"""Keeping a failure of the monitor's own code from the program that it watches.

Through a contained wrapper the program gets the library's result or the library's exception, and otherwise only the
RenderFault that protection raises on purpose. Anything else is recorded as `check-failed`.
"""

from __future__ import annotations

import threading
from typing import Any, Callable

from render_check.contexts.state import State
from render_check.findings import RenderFault

Call = Callable[..., Any]


class _Calls(threading.local):
    # What the library has returned or raised so far in this thread's innermost call.
    outcomes: list[Any] | None = None


def contained(
    state: State, name: str, make: Callable[[Call], Call], *, repeatable: bool = False
) -> Callable[[Call], Call]:
    """`make` turns a library's function into a checked one. A `repeatable` one is called again after a failure."""

    def wrap(original: Call) -> Call:
        calls = _Calls()

        def library(*args: Any, **kwargs: Any) -> Any:
            outcomes = calls.outcomes
            assert outcomes is not None
            try:
                outcomes.append(original(*args, **kwargs))
            except Exception as error:
                outcomes.append(error)
                raise
            return outcomes[-1]

        library.__name__ = name
        checked = make(library)

        def call(*args: Any, **kwargs: Any) -> Any:
            outer = calls.outcomes
            outcomes = calls.outcomes = []
            try:
                return checked(*args, **kwargs)
            except RenderFault:
                raise
            except Exception as error:
                if outcomes and outcomes[-1] is error:
                    raise
                if outcomes and isinstance(outcomes[-1], Exception):
                    raise outcomes[-1] from None
                # First, so that wrong arguments get the library's own complaint and are not taken for our failure.
                result = outcomes[-1] if outcomes and not repeatable else original(*args, **kwargs)
                state.failed(f"the watch on {name}", error)
                return result
            finally:
                calls.outcomes = outer
                outcomes.clear()  # an exception in it would keep this frame, and the renderer, alive

        return call

    return wrap
