"""The doctor's diagnosis for the other commands."""

from __future__ import annotations

import os
from dataclasses import asdict

from render_check.devices.backends import BACKENDS
from render_check.doctor.examine import examine
from render_check.doctor.gather import Probing
from render_check.doctor.layers import without_home
from render_check.findings import CannotCheck, Finding


def diagnose_backend(backend: str | None) -> list[Finding]:
    """The causes, when a command that sets the backend itself could not start it, or not on the GPU."""
    backend = next(name for name in (backend, os.environ.get("MUJOCO_GL"), "egl") if name in BACKENDS)
    try:
        found = examine({**os.environ, "MUJOCO_GL": backend, "PYOPENGL_PLATFORM": backend}, Probing(apis=["mujoco"]))
    except CannotCheck:
        return []
    return [Finding.from_json(without_home(asdict(each))) for each in found.findings if each.severity == "error"]


def with_causes(findings: list[Finding], backend: str | None) -> list[Finding]:
    stuck = any(found.code in ("backend-unavailable", "no-gpu") and found.severity == "error" for found in findings)
    return diagnose_backend(backend) + findings if stuck else findings
