"""Reading what `reset` and `step` return, in any of the usual forms."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from render_check.frames.finder import leaves


class Moment(NamedTuple):
    """What `step` returned, in the same terms for every library."""

    observation: Any
    # Whether the caller must reset before the next step.
    needs_reset: bool = False
    # Whether the env has begun an episode by itself.
    is_first: bool = False
    # The flags that say an episode has ended, each for the env or for every member of a batch.
    endings: tuple[Any, ...] = ()
    info: Any = None


def is_info(value: Any) -> bool:
    """Of one env, or one for each of a batch."""
    return isinstance(value, dict) or (is_list(value) and len(value) > 0 and isinstance(value[0], dict))


def is_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1)


def read_reset(result: Any) -> Any:
    """An observation, alone, in a time step or with an info."""
    if isinstance(result, tuple) and len(result) == 2 and is_info(result[1]) and not hasattr(result, "_fields"):
        return result[0]
    return _observation_in(result)


def _observation_in(result: Any) -> Any:
    """An observation may have a field `obs` too, and then has no reward beside it."""
    names = (name for name in ("observation", "obs") if hasattr(result, name) and hasattr(result, "reward"))
    return getattr(result, next(names, "observation"), result)


def read_step(result: Any) -> Moment:
    """Four values or five, a time step as dm_env's, or an observation that holds its own flags as Dreamer's does."""
    if hasattr(result, "first"):
        return Moment(result.observation, is_first=_is_true(result.first()))
    if isinstance(result, (tuple, list)) and len(result) in (4, 5) and not hasattr(result, "step_type"):
        endings = tuple(result[2:-1])
        return Moment(result[0], any(map(_is_true, endings)), False, endings, result[-1])
    if isinstance(result, dict):
        return Moment(result, _is_true(result.get("is_last")), _is_true(result.get("is_first")))
    return Moment(_observation_in(result), _is_true(getattr(result, "done", False)))


def _is_true(flag: Any) -> bool:
    """A batch's flags do not count, as it resets its members by itself."""
    return flag is True or (flag is not False and np.isscalar(flag) and bool(flag))


def as_batch(observation: Any) -> Any:
    """A list with an observation for each env, as one whose arrays have an axis for the envs."""
    if not is_list(observation) or not len(observation):
        return observation
    members, batch = [dict(leaves(each)) for each in observation], {}
    for index, member in enumerate(members):
        for key, array in member.items():
            if not all(isinstance(other.get(key), np.ndarray) and other[key].shape == array.shape for other in members):
                batch[f"{index}/{key}".rstrip("/")] = array[None]  # as when the envs are of different tasks
            elif not index:
                batch[key] = np.stack([other[key] for other in members])
    return batch
