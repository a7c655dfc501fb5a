"""The doctor's diagnosis for the other commands."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict

from render_check.devices.backends import BACKENDS
from render_check.doctor.examine import examine
from render_check.doctor.gather import DEFAULT_TIMEOUT, Probing
from render_check.doctor.layers import without_home
from render_check.findings import CannotCheck, Finding
from render_check.renderers.table import CLASSIC, RENDERERS, Renderer


def diagnose_backend(backend: str | None) -> list[Finding]:
    """The causes, when a command that sets the backend itself could not start it, or not on the GPU."""
    backend = next(name for name in (backend, os.environ.get("MUJOCO_GL"), "egl") if name in BACKENDS)
    try:
        found = examine({**os.environ, "MUJOCO_GL": backend, "PYOPENGL_PLATFORM": backend}, Probing(apis=["mujoco"]))
    except CannotCheck:
        return []
    return [each for each in _errors(found.findings) if each.code != "gpu-unchecked"]


def with_causes(
    findings: list[Finding], backend: str | None, renderers: Sequence[Renderer] = (RENDERERS[CLASSIC],)
) -> list[Finding]:
    """Only where a renderer does not start at all. One dead device of several has its reason already."""
    errors = [each for each in findings if each.code in ("backend-unavailable", "no-gpu") and each.severity == "error"]
    causes: list[Finding] = []
    # A GPU that is dead must not be started again.
    for row in () if any(each.code == "gpu-unchecked" for each in findings) else renderers:
        starts = (*(f"{name} " for name in BACKENDS), "--require-gpu") if row.is_classic else (row.title,)
        if any(each.message.startswith(starts) or f"but {row.name}" in each.message for each in errors):
            causes += diagnose_backend(backend) if row.is_classic else diagnose_renderer(row)
    return causes + findings


def diagnose_renderer(renderer: Renderer) -> list[Finding]:
    from render_check.doctor.renderer_exam import RendererExam

    try:
        found = RendererExam(renderer, DEFAULT_TIMEOUT).examine(dict(os.environ)).findings
    except CannotCheck:
        return []
    return _errors(found)


def _errors(findings: list[Finding]) -> list[Finding]:
    return [Finding.from_json(without_home(asdict(each))) for each in findings if each.severity == "error"]
