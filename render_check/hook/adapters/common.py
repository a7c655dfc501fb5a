"""What the adapters share."""

from typing import Any

from render_check.findings import Finding
from render_check.hook.core import Guard

FLAG = "render_fault"


def flagged(guard: Guard, info: Any, index: int | None = None) -> Any:
    """Under on_fault="flag", a copy of `info` that says whether this frame is bad. It is there at every step."""
    return {**info, FLAG: is_bad(guard.flagged, index)} if guard.flags else info


def is_bad(errors: list[Finding], index: int | None) -> bool:
    """A fault that cannot be placed in a batch counts against all of it."""
    return any(index is None or found.index in (None, index) for found in errors)


def any_true(value: Any) -> bool:
    return bool(value.any() if hasattr(value, "any") else value)


class Forwarding:
    """A wrapper that passes on whatever it does not have itself."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)


class Restorable:
    """For wrappers that forward attributes: unpickling must not ask the env, which is not there yet, for this."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)
