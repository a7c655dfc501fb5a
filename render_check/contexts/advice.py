"""What a fix adds for the library in use, so that nobody is told to call what their library does not have."""

from __future__ import annotations

from dataclasses import replace

from render_check.findings import Finding

_MISPLACED = ("no-context", "wrong-context", "borrowed-context", "unwritten")
_FORKED = ("inherited-context", "context-after-fork")

# Each row has codes, the role of a site, how the path of that site's library call begins, and the advice.
_ADVICE = (
    (
        _MISPLACED,
        "",
        "gymnasium/envs/mujoco/",
        "In gymnasium, that is env.unwrapped.mujoco_renderer.viewer.make_context_current().",
    ),
    (_MISPLACED, "", "gym/envs/mujoco/", "In gym, that is env.unwrapped.viewer.opengl_context.make_current()."),
    (_MISPLACED, "", "robosuite/", "For this env, that is env.sim._render_context_offscreen.gl_ctx.make_current()."),
    (_FORKED, "forked", "gymnasium/vector/", 'For AsyncVectorEnv, pass context="spawn".'),
    (_FORKED, "forked", "gym/vector/", 'For AsyncVectorEnv, pass context="spawn".'),
    (_FORKED, "forked", "stable_baselines3/", 'For SubprocVecEnv, pass start_method="spawn".'),
    (
        ("freed-under-other",),
        "the other was created",
        "robosuite/",
        "If there is only one env, its hard reset is the cause: pass hard_reset=False.",
    ),
    (
        ("viewport-too-large",),
        "",
        "gymnasium/envs/mujoco/",
        "A gymnasium env may overwrite the XML's values, so set them on env.unwrapped.model after the env is made.",
    ),
)


def for_library(found: Finding) -> str:
    """Empty if there is nothing to add."""
    for codes, role, library, advice in _ADVICE:
        site = next((site for site in found.sites if site.role.startswith(role)), None)
        if found.code in codes and site and site.library.rpartition(" > ")[2].startswith(library):
            return advice
    return ""


def with_advice(found: Finding) -> Finding:
    return replace(found, fix=f"{found.fix} {for_library(found)}".rstrip())
