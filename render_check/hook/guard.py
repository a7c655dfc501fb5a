"""`render_check.guard()`."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

from render_check.contexts.collector import collector_paused
from render_check.envs.families import family_of
from render_check.frames.kinds import Kind
from render_check.observations.options import GuardOptions, OnFault

Env = TypeVar("Env")

# By family, the wrapper that its own library expects. Any other family gets the plain one.
_WRAPPERS = {
    "gymnasium vector": "gym_vector:GuardedVectorEnv",
    "gymnasium": "gym_env:GuardedEnv",
    "Stable-Baselines3": "sb3:GuardedVecEnv",
    "TorchRL": "torch_rl:guarded_env",
    "dm_env": "dm:GuardedEnvironment",
    "robosuite": "robo:GuardedRobosuite",
    "Physics": "renderers:GuardedPhysics",
    "mujoco.Renderer": "renderers:GuardedRenderer",
    "SAPIEN camera": "renderers:GuardedCamera",
    "watched in place": "renderers:guard_in_place",
}


def guard(
    env: Env,
    *,
    on_fault: OnFault = GuardOptions.on_fault,
    keys: Sequence[str] | None = None,
    layout: str | Mapping[str, str] | None = None,
    kind: Kind | Mapping[str, Kind] | None = None,
    max_blank: float | None = None,
    ignore: Sequence[str] = (),
    like: str | os.PathLike[str] | None = None,
    canary_every: int | None = GuardOptions.canary_every,
    evidence_dir: str | os.PathLike[str] | None = GuardOptions.evidence_dir,
    max_evidence_mb: float = GuardOptions.max_evidence_mb,
) -> Env:
    """Wrap an env or a renderer, so that a bad frame is stopped before it is returned.

    Args:
        env: Any object with `reset` and `step`, single or batched. Or a renderer: a mujoco.Renderer, a dm_control
            Physics, a SAPIEN scene or camera, a Filament Renderer or a MuJoCo Warp RenderContext.
        on_fault: "raise" a RenderFault, "warn", "flag" it in `info`, "repair" as `protect()` does, or a function that
            is given the RenderFault.
        keys: The observation's images, with nested keys joined by "/". Found by their shape if left out.
        layout: Their axes, as in "CHW" or "THWC" (T a stack, N a batch), for all or by key.
        kind: "colour", "depth" or "segmentation", for all or by key.
        max_blank: Treat a frame with more than this share of black, or of white, as a fault.
        ignore: Finding codes that you have judged, and want neither raised nor warned about.
        like: The dataset that the policy was trained on, or its saved profile. An env that is unlike it is a fault.
        canary_every: Frames between renders of a saved scene, or None for none.
        evidence_dir: Where the pictures of a fault go, or None to save none.
        max_evidence_mb: No more is saved once that folder holds this much.

    The wrapper's `render_guard.counters` is a dict for your logger, and `render_guard.streams` says what is checked.
    """
    options: dict[str, Any] = {name: value for name, value in locals().items() if name != "env"}
    with collector_paused():
        try:
            family = family_of(env)
        except TypeError as error:
            others = "guard also takes a mujoco.Renderer or the like, and render_check.FrameChecker takes bare frames"
            raise TypeError(f"{error}. {others}.") from None
        module, wrapper = _WRAPPERS.get(family.name, "plain:guarded_env").split(":")
        return cast(
            Env, getattr(importlib.import_module(f"render_check.hook.adapters.{module}"), wrapper)(env, **options)
        )
