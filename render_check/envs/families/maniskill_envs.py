"""ManiSkill. Its envs are gymnasium's, whose row drives them, so this one only makes them and says how they end."""

from __future__ import annotations

from typing import Any

from render_check.envs.family import Catalogue, EnvFamily
from render_check.sim.cameras import Size


def _make(name: str, size: Size, _seed: int, keywords: dict[str, Any]) -> Any:
    import gymnasium

    # Without the last, a reset takes some of its randomness from the episodes before.
    usual = {"obs_mode": "rgb", "sensor_configs": {"width": size[0], "height": size[1]}, "enhanced_determinism": True}
    return gymnasium.make(name, **{**usual, **keywords})


ROWS = (
    EnvFamily(
        "ManiSkill",
        classes=("mani_skill.envs.sapien_env:BaseEnv",),
        ends_only_at_reset=True,
        catalogue=Catalogue(
            ("maniskill", "mani_skill"),
            "PickCube-v1",
            "mani_skill.envs",
            _make,
            rendering_off=("obs_mode=state", "render_backend=none"),
            needs_gl=False,
            renderer="sapien",
        ),
    ),
)
