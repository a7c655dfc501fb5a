"""Which camera of the training data each of the evaluation's stands for: by name, and then by what they show."""

from __future__ import annotations

import re
from typing import Callable, Mapping

from render_check.findings import InputError
from render_check.frames.kinds import words_of

# Words that say where in an observation an image is, and not which camera it is.
_VAGUE = {"observation", "observations", "obs", "images", "image", "img", "pixels", "rgb", "cam", "camera", "render"}


def _telling(key: str) -> frozenset[str]:
    return frozenset({*words_of(key), *re.findall(r"(?<!robot)\d+", key)} - _VAGUE - {"robot"})


def by_name(trained: list[str], evaluated: list[str], given: Mapping[str, str]) -> dict[str, str]:
    """From the evaluation's key to the training's. `given` is the other way round, as the user writes it."""
    for ours, its in given.items():
        for key, keys, side in ((ours, trained, "training data"), (its, evaluated, "evaluation")):
            if key not in keys:
                raise InputError(f"the {side} has no camera {key!r}; choose from {', '.join(keys)}")
    pairs = {its: ours for ours, its in given.items()}
    tests: list[Callable[[str, str], bool]] = [
        str.__eq__,
        lambda a, b: bool(_telling(a)) and _telling(a) == _telling(b),
    ]
    for is_same in tests:
        for its in (each for each in evaluated if each not in pairs):
            alike = [ours for ours in trained if ours not in pairs.values() and is_same(ours, its)]
            pairs.update({its: alike[0]} if len(alike) == 1 else {})
    return pairs
