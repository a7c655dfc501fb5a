"""What an env's library and wrappers say about its pictures, as plain values that a worker can send."""

from __future__ import annotations

from typing import Any, NamedTuple

from render_check.envs import inside


class EnvFacts(NamedTuple):
    # Whether its library gives frames with the lowest row first, and how to get a fresh one there.
    is_upside_down: bool = False
    fix_for_lag: str = ""
    # For how many steps a wrapper holds its observations back.
    delay: int = 0
    # Whether it was given settings for the free camera.
    has_camera_settings: bool = False


def facts_of(env: Any) -> EnvFacts:
    family = inside.upside_down_family(env)
    fix = family.fix_for_lag if family else ""
    return EnvFacts(bool(family), fix, inside.declared_delay(env), inside.has_camera_settings(env))
