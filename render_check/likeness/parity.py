"""`render_check.parity()`."""

from __future__ import annotations

from typing import Any, Mapping

from render_check.datasets.format import StoredScene
from render_check.envs.attributes import attribute
from render_check.envs.running import RunningEnv
from render_check.likeness.comparing import ParityResult, compare_profiles, without
from render_check.likeness.playing import Played, play
from render_check.likeness.sides import Side, side_of


def parity(trained_on: Any, evaluated_on: Any, *, keys: Mapping[str, str] | None = None) -> ParityResult:
    """Say how the pictures of an evaluation differ from those that the policy was trained on.

    Args:
        trained_on: The path of a dataset or of a saved profile, an env, or any iterable of observations or batches,
            such as a DataLoader. An env is reset and stepped a few times.
        evaluated_on: The same for the other side.
        keys: From a training camera to the evaluation's, where names and pictures leave a doubt. An empty string
            leaves that camera out.
    """
    trained = Side(_played(trained_on, {}).profile, {}) if _is_env(trained_on) else side_of(trained_on, "trained_on")
    if _is_env(evaluated_on):
        evaluated = _played(evaluated_on, trained.states)
    else:
        evaluated = Played(side_of(evaluated_on, "evaluated_on").profile, None)
    profile, pairs = without(trained.profile, keys or {})
    return compare_profiles(profile, evaluated.profile, pairs, evaluated.redrawn)


def _is_env(source: Any) -> bool:
    return all(callable(attribute(source, name)) for name in ("reset", "step"))


def _played(env: Any, states: dict[int, StoredScene]) -> Played:
    return play(RunningEnv.around(env), f"the {type(env).__name__}", states)
