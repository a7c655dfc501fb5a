"""The last observations of episodes, which an env that resets by itself moves into `info`."""

from __future__ import annotations

from typing import Any

import numpy as np

from render_check.envs.results import is_list
from render_check.frames.arrays import is_numpy
from render_check.frames.finder import leaves

_KEYS = ("final_obs", "final_observation", "terminal_observation")


def final_observations(info: Any) -> dict[int | None, Any]:
    """By the index of their env. Under None is one that is of the whole env, or of the whole batch."""
    if is_list(info) or isinstance(info, tuple):
        return {index: final for index, each in enumerate(info) for final in final_observations(each).values()}
    final: Any = next((info[key] for key in _KEYS if key in info), None) if hasattr(info, "keys") else None
    finals = enumerate(final) if is_list(final) else [(None, final)]
    return {index: each for index, each in finals if each is not None}


def put_in_place(observation: Any, finals: dict[int | None, Any]) -> tuple[dict[str, Any], dict[int | None, Any]]:
    """Arrays like the observation's that hold only the finals, and by env what a wrapper has made unlike them."""
    arrays, before = dict(leaves(observation)), {}
    unlike: dict[int | None, Any] = {}
    for index, final in finals.items():
        for key, array in leaves(final):
            whole: Any = arrays.get(key)
            if index is None and whole is not None and whole.shape == array.shape:
                before[key] = array
            elif index is not None and is_numpy(whole) and (whole.shape[1:], whole.dtype) == (array.shape, array.dtype):
                if key not in before:
                    before[key] = np.zeros(whole.shape, whole.dtype)
                before[key][index] = array
            else:
                unlike.setdefault(index, {})[key] = array
    return before, unlike
