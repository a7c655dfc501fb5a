"""Installed versions that are known to corrupt frames silently, and the patterns that show it."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from render_check.devices.backends import BACKENDS
from render_check.doctor.facts import Facts
from render_check.findings import Finding, finding


@dataclass(frozen=True)
class _Known:
    package: str
    # From the oldest to the newest version on which it was seen.
    versions: str
    backends: tuple[str, ...]
    effect: str
    # The arguments that show it.
    shown_by: str


_KNOWN = (
    _Known(
        "dm-control",
        "<1.0.6",
        ("egl",),
        "frames freeze when an old Physics is collected",
        "--api dm_control --pattern gc-other",
    ),
    _Known(
        "dm-control",
        "<=1.0.54",
        ("egl",),
        "frames go wrong once other code makes its context current",
        "--api dm_control --pattern foreign-context",
    ),
    _Known(
        "gymnasium",
        ">=0.29,<=1.4.0",
        BACKENDS,
        "an env draws black, or with another's textures, beside a second env",
        "--api gymnasium --pattern interleave,close-other,gc-other",
    ),
    _Known(
        "mujoco",
        ">=2.3.7,<=3.3.7",
        ("osmesa",),
        "frames go stale when another Renderer is closed or collected",
        "--api mujoco --pattern close-other,gc-other,rebind",
    ),
    _Known(
        "mujoco",
        ">=2.3.7,<=4.2.0",
        BACKENDS,
        "a Renderer draws garbage once its copy is dropped",
        "--api mujoco --pattern copy",
    ),
    _Known(
        "robosuite",
        "==1.5.2",
        BACKENDS,
        "frames turn to noise after a hard reset",
        "--env robosuite:Lift --pattern reset-collect",
    ),
)


def known_faults(facts: Facts) -> list[Finding]:
    return [
        finding(
            "known-fault",
            f"{known.package} {version}: {known.effect}",
            severity="warning",
            cause=f"render-check {known.shown_by}",
        )
        for known in _KNOWN
        if (version := facts.packages.get(known.package))
        and facts.backend in known.backends
        and SpecifierSet(known.versions).contains(version, prereleases=True)
    ]
