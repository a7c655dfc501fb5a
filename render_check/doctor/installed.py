"""What the package managers say is installed. Nothing is changed."""

from __future__ import annotations

import subprocess
from collections.abc import Iterable
from importlib import metadata

_QUERY_SECONDS = 10


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_QUERY_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def driver_packages(installer: str) -> dict[str, str]:
    """NVIDIA's packages, with their versions."""
    if installer == "apt":
        columns = "--showformat=${db:Status-Status} ${Package} ${Version}\n"
        text = _output("dpkg-query", "--show", columns, "libnvidia-*", "libcuda1")
    elif installer == "dnf":
        text = _output("rpm", "--query", "--all", "--queryformat=installed %{NAME} %{VERSION}-%{RELEASE}\n", "*nvidia*")
    else:
        return {}
    rows = map(str.split, text.splitlines())
    return {row[1]: row[2] for row in rows if len(row) == 3 and row[0] == "installed"}


def fedora_release() -> int:
    release = _output("rpm", "--eval", "%{?fedora}").strip()
    return int(release) if release.isdecimal() else 0


def not_from_pip(packages: Iterable[str]) -> list[str]:
    """Those from conda, the system or a checkout, which pip would replace with another build."""
    return [
        name
        for name, package in ((name, metadata.distribution(name)) for name in packages)
        if (package.read_text("INSTALLER") or "").strip().lower().partition(" ")[0] not in ("pip", "uv", "poetry")
        or package.read_text("direct_url.json")
    ]
