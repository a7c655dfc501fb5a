"""What the adapters share."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from render_check.envs import inside
from render_check.findings import Finding
from render_check.frames.arrays import on_host
from render_check.hook.core import Guard
from render_check.observations.final_observations import final_observations

FLAG = "render_fault"


def flagged(guard: Guard, info: Any, index: int | None = None) -> Any:
    """Under on_fault="flag", a copy of `info` that says whether this frame is bad. It is there at every step."""
    return {**info, FLAG: is_bad(guard.flagged, index)} if guard.sets_flag else info


def is_bad(errors: list[Finding], index: int | None) -> bool:
    """A fault that cannot be placed in a batch counts against all of it."""
    return any(index is None or found.index in (None, index) for found in errors)


def flagged_for_each(guard: Guard, info: Any, count: int | None) -> Any:
    """As `flagged`, in whichever form a batch of `count` envs has given its `info`."""
    if not guard.sets_flag or (count is None and hasattr(info, "keys")):
        return flagged(guard, info)
    if isinstance(info, dict):
        bad = [is_bad(guard.flagged, index) for index in range(count or 0)]
        return {**info, FLAG: np.array(bad), f"_{FLAG}": np.ones(len(bad), bool)}
    infos = [flagged(guard, each, index) for index, each in enumerate(info)]
    return np.array(infos) if isinstance(info, np.ndarray) else infos


def resets_at_once(env: Any, info: Any) -> bool:
    """Of gymnasium's envs: whether the step that ends an episode returns the next one's first frame."""
    vector = sys.modules["gymnasium"].vector
    if not isinstance(env, vector.VectorEnv):
        return bool(inside.batch_size(env) or final_observations(info))
    mode = (getattr(env, "metadata", None) or {}).get("autoreset_mode")
    # It always does in 0.29.
    return (
        getattr(mode, "value", mode) == "SameStep"
        or not hasattr(vector, "VectorWrapper")
        or bool(final_observations(info))
    )


def envs_named(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[int]:
    """If a batch's `reset` or `step` was given the numbers of some envs, as LIBERO's and Tianshou's may be."""
    numbers = args[0] if args else kwargs.get("id")
    return np.ravel(numbers).tolist() if isinstance(numbers, (int, list, np.ndarray)) else []


def envs_to_reset(options: Any, count: int) -> Any:
    """A flag for each env if `reset(options=...)` names some, as gymnasium's and ManiSkill's batches allow."""
    options = options if hasattr(options, "get") else {}
    if options.get("env_idx") is not None:
        return np.isin(np.arange(count), on_host(options["env_idx"]))
    return True if options.get("reset_mask") is None else options["reset_mask"]
