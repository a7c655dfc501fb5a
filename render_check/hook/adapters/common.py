"""What the adapters share."""

from __future__ import annotations

from typing import Any

import numpy as np

from render_check.findings import Finding
from render_check.frames.arrays import on_host
from render_check.hook.core import Guard

FLAG = "render_fault"


def flagged(guard: Guard, info: Any, index: int | None = None) -> Any:
    """Under on_fault="flag", a copy of `info` that says whether this frame is bad. It is there at every step."""
    return {**info, FLAG: is_bad(guard.flagged, index)} if guard.sets_flag else info


def is_bad(errors: list[Finding], index: int | None) -> bool:
    """A fault that cannot be placed in a batch counts against all of it."""
    return any(index is None or found.index in (None, index) for found in errors)


def holds_final_observation(info: Any) -> bool:
    """Whether the env has already reset, and has moved the last observation of the episode into `info`."""
    infos = info if isinstance(info, (list, tuple)) else [info]
    return any(key in each for each in infos if hasattr(each, "keys") for key in ("final_obs", "final_observation"))


def envs_to_reset(options: Any, count: int) -> Any:
    """A flag for each env if `reset(options=...)` names some, as gymnasium's and ManiSkill's batches allow."""
    options = options if hasattr(options, "get") else {}
    if options.get("env_idx") is not None:
        return np.isin(np.arange(count), on_host(options["env_idx"]))
    return True if options.get("reset_mask") is None else options["reset_mask"]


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
