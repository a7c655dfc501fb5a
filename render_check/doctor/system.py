"""The facts that can be read without loading anything: packages, vendor files and device files."""

from __future__ import annotations

import contextlib
import grp
import json
import os
import shutil
import stat
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from render_check.doctor import installed
from render_check.doctor.facts import LIBSTDCXX, VENDOR_FILES, VENDOR_FOLDERS, Facts, Library, Node, VendorFile
from render_check.environment import package_versions

LIBRARY_FOLDERS = [f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib"]
_GLVND_FOLDERS = ["/etc/glvnd/egl_vendor.d", "/usr/share/glvnd/egl_vendor.d"]
# Where drivers put theirs, which the system's glvnd does not read.
_OTHER_FOLDERS = [f"{top}/share/glvnd/egl_vendor.d" for top in ("/usr/local", "/usr/local/nvidia")]
# Under a conda prefix: those that its own glvnd reads, and the one that mesalib uses, which it does not.
_CONDA_FOLDERS = ("etc/glvnd/egl_vendor.d", "usr/share/glvnd/egl_vendor.d")
_MESALIB_FOLDER = "share/glvnd/egl_vendor.d"
# Not the display chip of a server's management board, or a virtual machine's.
_GPU_DRIVERS = ("amdgpu", "radeon", "i915", "xe", "nouveau", "nvidia")
# runtime: its variable and its file. An image may keep the marks of the tool that built it, so Docker is last.
_RUNTIMES = {
    "apptainer": ("SINGULARITY_CONTAINER", "/.singularity.d"),
    "kubernetes": ("KUBERNETES_SERVICE_HOST", ""),
    "podman": ("", "/run/.containerenv"),
    "docker": ("", "/.dockerenv"),
}


def read_system(variables: Mapping[str, str]) -> Facts:
    packages, active, nodes = package_versions(), _vendor_paths(variables), _nodes()
    prefixes = filter(None, (sys.prefix, variables.get("CONDA_PREFIX")))
    conda_folders = [f"{prefix}/{folder}" for prefix in prefixes for folder in (*_CONDA_FOLDERS, _MESALIB_FOLDER)]
    known = _files_in(_GLVND_FOLDERS + _OTHER_FOLDERS + conda_folders)
    runtime = next((name for name, (mark, file) in _RUNTIMES.items() if mark in variables or os.path.exists(file)), "")
    installer = "apt" if shutil.which("apt-get") else "dnf" if shutil.which("dnf") else ""
    return Facts(
        dict(variables),
        packages,
        _unmet(packages),
        vendor_files=list(map(read_vendor_file, active)),
        other_vendor_files=[read_vendor_file(path) for path in known if path not in active],
        nodes=nodes,
        container=bool(runtime) or "NVIDIA_VISIBLE_DEVICES" in variables,
        runtime=runtime,
        installer=installer,
        driver_packages=installed.driver_packages(installer),
        fedora=installed.fedora_release() if installer == "dnf" else 0,
        not_from_pip=installed.not_from_pip(packages),
        conda=Path(sys.prefix, "conda-meta").is_dir(),
        root=os.geteuid() == 0,
        system_libstdcxx=next(filter(os.path.exists, (f"{folder}/{LIBSTDCXX}" for folder in LIBRARY_FOLDERS)), ""),
    )


def with_conda_folders(facts: Facts) -> Facts:
    """Only the libEGL that really loaded tells whether a conda prefix's vendor files are read."""
    prefix = Path(facts.libraries.get("libEGL.so.1", Library()).path).parent.parent
    if not prefix.is_absolute() or not (prefix / "conda-meta").is_dir():
        return facts
    active = _vendor_paths(facts.variables, [f"{prefix}/{folder}" for folder in _CONDA_FOLDERS])
    known = [*_files_in([f"{prefix}/{_MESALIB_FOLDER}"]), *(each.path for each in facts.other_vendor_files)]
    others = [read_vendor_file(path) for path in dict.fromkeys(known) if path not in active]
    return replace(facts, vendor_files=list(map(read_vendor_file, active)), other_vendor_files=others)


def _unmet(packages: dict[str, str]) -> list[tuple[str, str]]:
    names = {canonicalize_name(name): name for name in packages}
    unmet = []
    for package in packages:
        for text in metadata.requires(package) or ():
            with contextlib.suppress(InvalidRequirement):
                wanted = Requirement(text)
                name = names.get(canonicalize_name(wanted.name))
                applies = wanted.marker is None or wanted.marker.evaluate({"extra": ""})
                if name and applies and not wanted.specifier.contains(packages[name], prereleases=True):
                    unmet.append((package, f"{name}{wanted.specifier}"))
    return unmet


def _files_in(folders: list[str]) -> list[str]:
    found = []
    for folder in dict.fromkeys(filter(None, folders)):
        with contextlib.suppress(OSError):
            found += sorted(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".json"))
    return found


def _vendor_paths(variables: Mapping[str, str], own_folders: Sequence[str] = ()) -> list[str]:
    """As glvnd finds them. Either variable replaces the usual folders, even when it is empty."""
    if VENDOR_FILES in variables:
        return list(filter(None, variables[VENDOR_FILES].split(":")))
    usual = [*own_folders, *_GLVND_FOLDERS]
    return _files_in(variables[VENDOR_FOLDERS].split(":") if VENDOR_FOLDERS in variables else usual)


def read_vendor_file(path: str) -> VendorFile:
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
            nodes.append(read_node(path))
    return nodes


def read_node(path: Path) -> Node:
    status = path.stat()
    try:
        group = grp.getgrgid(status.st_gid).gr_name
    except KeyError:
        group = str(status.st_gid)
    link = Path("/sys/class/drm", path.name, "device/driver")
    driver = "nvidia" if path.name.startswith("nvidia") else link.resolve().name
    owner_may, group_may, others_may = (stat.filemode(status.st_mode)[at:].startswith("rw") for at in (1, 4, 7))
    in_group = status.st_gid in (os.getegid(), *os.getgroups())
    return Node(
        str(path),
        group,
        os.access(path, os.R_OK | os.W_OK, effective_ids=True),
        driver if driver in _GPU_DRIVERS else "",
        mode_allows=owner_may if status.st_uid == os.geteuid() else group_may if in_group else others_may,
        group_may_open=group_may,
    )
