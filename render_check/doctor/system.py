"""The facts that can be read without loading anything: packages, vendor files and device files."""

import contextlib
import grp
import json
import os
import shutil
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from render_check.doctor.facts import LIBSTDCXX, VENDOR_FILES, VENDOR_FOLDERS, Facts, Node, VendorFile
from render_check.environment import package_versions

LIBRARY_FOLDERS = [f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib"]
_GLVND_FOLDERS = ["/etc/glvnd/egl_vendor.d", "/usr/share/glvnd/egl_vendor.d"]
# Where drivers and conda put theirs, which the system's glvnd does not read.
_OTHER_FOLDERS = [f"{top}/share/glvnd/egl_vendor.d" for top in ("/usr/local", "/usr/local/nvidia", sys.prefix)]
# Not the display chip of a server's management board, or a virtual machine's.
_GPU_DRIVERS = ("amdgpu", "radeon", "i915", "xe", "nouveau", "nvidia")
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")


def read_system(variables: Mapping[str, str]) -> Facts:
    packages, active = package_versions(), _vendor_paths(variables)
    return Facts(
        dict(variables),
        packages,
        _unmet(packages),
        vendor_files=list(map(_vendor_file, active)),
        other_vendor_files=[
            _vendor_file(path) for path in _files_in(_GLVND_FOLDERS + _OTHER_FOLDERS) if path not in active
        ],
        nodes=_nodes(),
        container=any(map(os.path.exists, _CONTAINER_MARKS))
        or any(name in variables for name in ("KUBERNETES_SERVICE_HOST", "NVIDIA_VISIBLE_DEVICES")),
        installer="apt" if shutil.which("apt-get") else "dnf" if shutil.which("dnf") else "",
        conda=Path(sys.prefix, "conda-meta").is_dir(),
        root=os.geteuid() == 0,
        system_libstdcxx=next(filter(os.path.exists, (f"{folder}/{LIBSTDCXX}" for folder in LIBRARY_FOLDERS)), ""),
    )


def _unmet(packages: dict[str, str]) -> list[tuple[str, str]]:
    versions = {canonicalize_name(name): version for name, version in packages.items()}
    unmet = []
    for package in packages:
        for text in metadata.requires(package) or ():
            with contextlib.suppress(InvalidRequirement):
                wanted = Requirement(text)
                version = versions.get(canonicalize_name(wanted.name))
                applies = wanted.marker is None or wanted.marker.evaluate({"extra": ""})
                if version and applies and not wanted.specifier.contains(version, prereleases=True):
                    unmet.append((package, f"{wanted.name}{wanted.specifier}"))
    return unmet


def _files_in(folders: list[str]) -> list[str]:
    found = []
    for folder in dict.fromkeys(filter(None, folders)):
        with contextlib.suppress(OSError):
            found += sorted(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".json"))
    return found


def _vendor_paths(variables: Mapping[str, str]) -> list[str]:
    """As glvnd finds them. Either variable replaces the usual folders, even when it is empty."""
    if VENDOR_FILES in variables:
        return list(filter(None, variables[VENDOR_FILES].split(":")))
    return _files_in(variables[VENDOR_FOLDERS].split(":") if VENDOR_FOLDERS in variables else _GLVND_FOLDERS)


def _vendor_file(path: str) -> VendorFile:
    try:
        return VendorFile(path, str(json.loads(Path(path).read_bytes())["ICD"]["library_path"]))
    except OSError as error:
        return VendorFile(path, error=error.strerror or "unreadable")
    except (ValueError, LookupError, TypeError):
        return VendorFile(path, error="not a valid vendor file")


def _nodes() -> list[Node]:
    nodes = []
    for path in sorted([*Path("/dev").glob("nvidia[0-9]*"), *Path("/dev/dri").glob("renderD*")]):
        with contextlib.suppress(OSError):
            owner = path.stat().st_gid
            try:
                group = grp.getgrgid(owner).gr_name
            except KeyError:
                group = str(owner)
            link = Path("/sys/class/drm", path.name, "device/driver")
            driver = "nvidia" if path.name.startswith("nvidia") else link.resolve().name
            allowed = os.access(path, os.R_OK | os.W_OK, effective_ids=True)
            nodes.append(Node(str(path), group, allowed, driver if driver in _GPU_DRIVERS else ""))
    return nodes
