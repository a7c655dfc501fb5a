"""`render_check.guard()`."""

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

from render_check.contexts.collector import collector_paused
from render_check.frames.kinds import Kind
from render_check.hook.options import GuardOptions, OnFault

Env = TypeVar("Env")

# (a module that is loaded if the user has such an env, the class in it, our adapter's module and its wrapper).
# Vector envs come first, since gymnasium 0.29's are also Envs.
_ADAPTERS = (
    ("gymnasium.vector", "VectorEnv", "gym_vector", "GuardedVectorEnv"),
    ("gymnasium", "Env", "gym_env", "GuardedEnv"),
    ("stable_baselines3.common.vec_env", "VecEnv", "sb3", "GuardedVecEnv"),
    ("torchrl.envs", "EnvBase", "torch_rl", "guarded_env"),
    ("dm_env", "Environment", "dm", "GuardedEnvironment"),
    ("robosuite.environments.base", "MujocoEnv", "robo", "GuardedRobosuite"),
    ("robosuite.wrappers", "Wrapper", "robo", "GuardedRobosuite"),
    ("dm_control.mujoco", "Physics", "renderers", "GuardedPhysics"),
    ("mujoco", "Renderer", "renderers", "GuardedRenderer"),
)


def guard(
    env: Env,
    *,
    on_fault: OnFault = GuardOptions.on_fault,
    keys: Sequence[str] | None = None,
    layout: str | Mapping[str, str] | None = None,
    kind: Kind | Mapping[str, Kind] | None = None,
    max_blank: float | None = None,
    canary_every: int | None = GuardOptions.canary_every,
    evidence_dir: str | os.PathLike[str] | None = GuardOptions.evidence_dir,
    max_evidence_mb: float = GuardOptions.max_evidence_mb,
) -> Env:
    """Wrap an env or a renderer, so that a bad frame is stopped before it is returned.

    Args:
        env: A gymnasium env or vector env, a dm_env or robosuite env, a Stable-Baselines3 VecEnv, a TorchRL env,
            a mujoco.Renderer or a dm_control Physics.
        on_fault: "raise" a RenderFault, "warn", "flag" it in `info`, "repair" as `protect()` does, or a function that
            is given the RenderFault.
        keys: The observation's images, with nested keys joined by "/". Found by their shape if left out.
        layout: Their axes, as in "CHW" or "THWC" (T a stack, N a batch), for all or by key.
        kind: "colour", "depth" or "segmentation", for all or by key.
        max_blank: Treat a frame with more than this share of black, or of white, as a fault.
        canary_every: Frames between renders of a saved scene, or None for none.
        evidence_dir: Where the pictures of a fault go, or None to save none.
        max_evidence_mb: No more is saved once that folder holds this much.

    The wrapper's `render_guard.counters` is a dict for your logger, and `render_guard.streams` says what is checked.
    """
    options: dict[str, Any] = {name: value for name, value in locals().items() if name != "env"}
    for library, name, adapter, wrapper in _ADAPTERS:
        family = getattr(sys.modules.get(library), name, None)
        if family is not None and isinstance(env, family):
            with collector_paused():
                module = importlib.import_module(f"render_check.hook.adapters.{adapter}")
                return cast(Env, getattr(module, wrapper)(env, **options))
    raise TypeError(
        f"cannot guard a {type(env).__name__}. Give a gymnasium, dm_env, robosuite, Stable-Baselines3 or TorchRL env, "
        "a mujoco.Renderer or a Physics; for frames from anything else, use render_check.FrameChecker."
    )
