"""For `guard(env, like=...)`: holding an env's first observations against the training side."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from render_check.findings import Finding
from render_check.likeness.comparing import compare_profiles
from render_check.likeness.differences import of_stack
from render_check.likeness.gathering import Gatherer
from render_check.likeness.sides import side_of

# The first observation is compared. The order of a stack shows by this one.
_STACK_IS_KNOWN = 6
# What the guard cannot tell by itself is meant or not, and the training side settles.
_CONVENTIONS = ("flipped", "channels-swapped", "badly-scaled", "wrong-camera", "markers-shown", "camera-not-moving")


class Expectation:
    def __init__(self, like: Any) -> None:
        self._trained, self._gatherer = side_of(like, "like").profile, Gatherer("the env", is_raw=True)
        self._pairs: dict[str, str] = {}
        self._calls = 0
        # The keys that are as in training.
        self._settled: set[str] = set()

    def settles(self, found: Finding) -> bool:
        return found.key in self._settled and found.code in _CONVENTIONS and found.severity == "warning"

    def check(self, observation: Any, batch_axes: int) -> list[Finding]:
        if self._calls > _STACK_IS_KNOWN:
            return []
        self._gatherer.add(observation, 0, self._calls, batch_axes=batch_axes, is_kept=not self._calls)
        self._calls += 1
        if self._calls > _STACK_IS_KNOWN:
            cameras = self._gatherer.profile().cameras
            pairs = ((key, self._trained.cameras[own]) for key, own in self._pairs.items() if key in cameras)
            return [
                replace(each, key=key, dataset=self._trained.name)
                for key, trained in pairs
                for each in of_stack(trained, cameras[key])
            ]
        if self._calls > 1:
            return []
        result = compare_profiles(self._trained, self._gatherer.profile(), {})
        self._pairs = {each.key: each.trained_key for each in result.cameras if each.key and each.trained_key}
        self._settled = {each.key for each in result.cameras if each.status == "same"}
        return [replace(each, dataset=self._trained.name) for each in result.findings]
