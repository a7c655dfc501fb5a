"""The part of a simulator's state that decides its picture: saving it, restoring it, and making ever new ones."""

from __future__ import annotations

from typing import Any, Dict, List

import numpy as np

# By MjData's field, as plain lists. Golden folders store these.
State = Dict[str, List[float]]
_FIELDS = ("qpos", "mocap_pos", "mocap_quat")


def save_state(data: Any) -> State:
    return {name: getattr(data, name).ravel().tolist() for name in _FIELDS}


def restore_state(data: Any, state: State) -> bool:
    """False, with nothing changed, if the state is of another model. Call mj_forward afterwards."""
    fits = all(np.size(state[name]) == getattr(data, name).size for name in _FIELDS)
    for name in _FIELDS if fits else ():
        getattr(data, name).flat = state[name]
    return fits


def positions_in(states: Any, model: Any) -> Any:
    """Of recorded rows that hold qpos, perhaps with the time before it and qvel after it. None for another model's."""
    starts = {model.nq + model.nv: 0, 1 + model.nq + model.nv: 1, 1 + model.nq + model.nv + model.na: 1, model.nq: 0}
    return (
        states[:, starts[states.shape[1]] :][:, : model.nq] if states.ndim == 2 and states.shape[1] in starts else None
    )


def joint_fractions(pose: int, joints: int) -> list[float]:
    """Where in its range each joint stands. The steps are irrational, so no two poses are alike."""
    return [(pose * (0.6180339887 + 0.4142135624 * joint) + 0.37 * joint + 0.2) % 1 for joint in range(joints)]
